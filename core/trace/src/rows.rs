//! The rows of the tables, which `rankscope_schema` declares.

pub use rankscope_schema::TABLES;
use rankscope_text::paths::base_name;
use serde::{Deserialize, Serialize};

use crate::Name;
use crate::column::named_enums;
use crate::polls::SPIN_GAP_NS;
use crate::table::tables;
pub use crate::values::{FileName, Rank};

/// `MPI_ANY_SOURCE` or `MPI_ANY_TAG` in [`Call::peer`] and [`Call::tag`].
pub const ANY: i32 = -1;

rankscope_schema::with_tables!(tables);
rankscope_schema::with_enums!(named_enums);

impl Region {
    pub const USER: &str = "user";
    /// Named [`Region::FORK`], [`Region::PARALLEL`], [`Region::BARRIER`], [`Region::CRITICAL`],
    /// [`Region::TASKWAIT`] or [`Region::TASK`].
    pub const OPENMP: &str = "openmp";
    /// Named [`Region::FLUSH`], [`Region::PAUSED`] or [`Region::ENDED`].
    pub const TRACER: &str = "tracer";
    /// Another tool's word for time outside MPI in which the thread did no useful work.
    pub const STATE: &str = "state";

    /// Starting a team, where that took long. The thread's parallel region follows at once.
    pub const FORK: &str = "fork";
    /// One thread's share of a parallel region, its closing barrier included.
    pub const PARALLEL: &str = "parallel";
    pub const BARRIER: &str = "barrier";
    /// Waiting to enter a critical section.
    pub const CRITICAL: &str = "critical";
    pub const TASKWAIT: &str = "taskwait";
    /// Running tasks. A barrier or a task wait ends where one begins, and goes on as another row.
    pub const TASK: &str = "task";
    /// The tracer wrote its log.
    pub const FLUSH: &str = "flush";
    /// No thread of the rank recorded calls; always on thread 0.
    pub const PAUSED: &str = "paused";
    /// The thread has ended. The region ends when a new thread takes over its number.
    pub const ENDED: &str = "ended";
}

impl Collective {
    /// One of the program's own, whose function is not known.
    pub const USER_OPERATOR: &str = "a user-defined operator";
}

impl DeviceKind {
    /// It takes place on the host.
    pub fn is_call(self) -> bool {
        matches!(self, Self::Launch | Self::Wait)
    }
}

impl State {
    /// Receives that no message has matched yet.
    pub const POSTED_QUEUE: &str = "posted_queue";
    /// Messages that no receive has matched yet.
    pub const UNEXPECTED_QUEUE: &str = "unexpected_queue";
    pub const ACTIVE_REQUESTS: &str = "active_requests";
    pub const TRANSFERS: &str = "transfers";
}

impl SiteFrame {
    /// The shortest exact name: `halo.c:88`, or `app+0x1234` where no line is known.
    pub fn location(&self) -> String {
        let base = |path: Name| base_name(path.as_str());
        match (self.file, self.line) {
            (Some(file), Some(line)) => format!("{}:{line}", base(file)),
            _ if self.offset == 0 => base(self.module).to_owned(),
            _ => format!("{}+{:#x}", base(self.module), self.offset),
        }
    }
}
