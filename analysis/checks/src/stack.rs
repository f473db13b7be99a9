//! The call path at which some threads of an unfinished run were last seen.

use rankscope_text::format::caller;
use rankscope_text::paths::base_name;
use rankscope_trace::{Name, Rank};
use serde::{Deserialize, Serialize};

use crate::words::{capitalised, distinct, in_words};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stack {
    pub ranks: Vec<Rank>,
    /// The numbers that these threads have in their ranks.
    pub threads: Vec<u32>,
    pub state: Activity,
    /// Innermost first.
    pub frames: Vec<StackFrame>,
    /// The threads were in different functions below these frames.
    pub varies: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Running,
    Blocked,
    InMpi,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StackFrame {
    pub function: Name,
    pub module: Option<Name>,
    /// Such as `solve.c:88`, if it is known and the same for all of the threads.
    pub line: Option<String>,
}

impl Stack {
    pub(crate) fn new(
        threads: &[(Rank, u32)],
        state: Activity,
        frames: Vec<StackFrame>,
        varies: bool,
    ) -> Self {
        let ranks = distinct(threads.iter().map(|thread| thread.0));
        Self {
            ranks,
            threads: distinct(threads.iter().map(|thread| thread.1)),
            state,
            frames,
            varies,
        }
    }

    /// Such as `Ranks 1 and 2, asleep outside MPI`.
    pub fn heading(&self) -> String {
        let threads = match self.threads[..] {
            [0] => String::new(),
            [thread] => format!(", thread {thread}"),
            _ => ", several threads".to_owned(),
        };
        let state = match self.state {
            Activity::Running => "running outside MPI",
            Activity::Blocked => "asleep outside MPI",
            Activity::InMpi => "waiting in MPI",
        };
        format!("{}{threads}, {state}", capitalised(in_words(&self.ranks)))
    }
}

impl StackFrame {
    /// Such as `solve (solve.c:88)` or `nanosleep (libc.so.6)`.
    pub fn describe(&self) -> String {
        let module = self.module.map(|module| base_name(module.as_str()));
        // A function without a name is called after its module already.
        let is_news =
            |module: &&str| !module.is_empty() && !self.function.starts_with(&format!("{module}+"));
        match self.line.as_deref().or(module.filter(is_news)) {
            Some(place) => format!("{} ({place})", caller(&self.function)),
            None => caller(&self.function),
        }
    }
}
