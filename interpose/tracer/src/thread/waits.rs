//! A thread's OpenMP barriers and task waits, which end for as long as it runs a task there.
//!
//! Tasks may take well under a microsecond. So a short wait is taken back once it is over, and
//! lengthens the wait before it: the sums stay exact, and the log grows only with the time.

use rankscope_guest::os::clock;
use rankscope_rawlog::Written;
use rankscope_rawlog::event::{Marker, Scope};

use super::stream::Stream;

/// Waits that all lie within this are folded into one. It must stay under a millisecond, from which
/// on the analysis takes a wait to be a single one. ARM's counters run as slowly as 25 MHz.
const FOLDED_TICKS: u64 = if cfg!(target_arch = "aarch64") { 1 << 14 } else { 1 << 19 };

#[derive(Clone, Copy)]
pub struct Wait {
    /// [`Scope::Barrier`] or [`Scope::Taskwait`].
    pub scope: Scope,
    pub site: u32,
}

struct Logged {
    scope: Scope,
    begun: Written,
    ended: Written,
}

#[derive(Default)]
pub struct Waits {
    /// Also known during a pause.
    pub present: Option<Wait>,
    /// When the thread asked for a team that it has not entered yet.
    pub forking_since: Option<u64>,
    begun: Written,
    /// The one that may be lengthened.
    last: Option<Logged>,
}

impl Waits {
    pub fn log_beginning(&mut self, Wait { scope, site }: Wait, stream: &mut Stream) {
        self.begun =
            Marker::Enter { scope, key: 0, site }.encode(|words| stream.write(words, clock::ticks));
    }

    /// `task` is the site of the task that interrupts it, unless it is over.
    pub fn log_end(&mut self, wait: Wait, task: Option<u32>, stream: &mut Stream) {
        let now = clock::ticks();
        // Where threads meet, the moments count.
        let may_fold = task.is_some() || wait.scope != Scope::Barrier;
        if let Some(last) = &mut self.last
            && may_fold
            && now.saturating_sub(last.begun.ticks) < FOLDED_TICKS
            && stream.take_back(last.begun, [last.ended, self.begun])
        {
            // After a barrier's task has waited for its children, it is still that task that runs.
            let task = task.or((last.scope == Scope::Barrier).then_some(wait.site));
            let ticks = last.ended.ticks + now.saturating_sub(self.begun.ticks);
            last.ended = write_end(last.scope, task, ticks, stream);
        } else {
            let ended = write_end(wait.scope, task, now, stream);
            self.last = may_fold.then_some(Logged { scope: wait.scope, begun: self.begun, ended });
            stream.between_calls();
        }
    }
}

fn write_end(scope: Scope, task: Option<u32>, ticks: u64, stream: &mut Stream) -> Written {
    let marker = match task {
        Some(site) => Marker::Enter { scope: Scope::Task, key: 0, site },
        None => Marker::Leave { scope, key: 0 },
    };
    marker.encode(|words| stream.write(words, || ticks))
}
