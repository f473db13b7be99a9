//! Finds what is wrong with a run: hangs, misuse, unsafe sends and races.
//!
//! A hang and what a run left open are found by streaming the tables. Unsafe sends and message
//! races need a [`replay`], which holds the run's messages and collectives in memory.
//!
//! A new check is a file with a function like [`leaks::check`], its entry in [`CHECKS`], and its [`Kind`].

mod context;
mod data_races;
mod hang;
mod leaks;
mod pending;
mod problem;
mod replay;
mod stack;
mod unmatched;
mod words;

pub use rankscope_graph::memory::MOST_ROWS as MOST_REPLAYED;
use rankscope_trace::{Ending, Trace, TraceError};

use self::context::Context;
pub use self::problem::{BlockedCall, Checked, Kind, Problem};
pub use self::stack::{Activity, Stack, StackFrame};

type Check = fn(&Context, &mut Checked) -> Result<(), TraceError>;

const CHECKS: &[Check] = &[unmatched::check, leaks::check, data_races::check, replay::check];

/// For where a check is not the main job: about a gigabyte, and a few seconds.
pub const MOST_REPLAYED_ASIDE: u64 = 20_000_000;

/// A trace with more than `most_replayed` calls is not replayed, and a note says so.
pub fn check(trace: &Trace, most_replayed: u64) -> Result<Checked, TraceError> {
    let mut context = Context::of(trace, most_replayed.min(MOST_REPLAYED))?;
    let meta = trace.meta();
    let mut checked =
        Checked { complete: meta.complete, warnings: meta.warnings.clone(), ..Checked::default() };
    let finalized = hang::explain(&context, &mut checked)?;
    // Whatever else is open in a run that hung or died follows from that.
    if checked.problems.is_empty() {
        context.finalized = finalized;
    }
    CHECKS.iter().try_for_each(|check| check(&context, &mut checked))?;
    let unknown = context.ranks_where(|_, info| info.ending == Ending::Unknown);
    if !unknown.is_empty() {
        let ranks = words::in_words(&unknown);
        checked.note(format!(
            "The trace does not show how {ranks} ended, so a hang or a leak there goes unseen."
        ));
    }
    checked.problems.sort_by_key(|problem| (problem.kind, !problem.first, problem.during.start_ns));
    Ok(checked)
}
