//! Finds what is wrong with a run: hangs, misuse, mismatched data, unsafe sends and races.
//!
//! A hang, messages' datatypes, epochs and what a run left open are checked by streaming the tables.
//! Collectives, unsafe sends and races need a [`replay`]. That streams too, until it suspects a fault.
//!
//! A new check is a file with a function like [`leaks::check`], its entry in [`CHECKS`], and its [`Kind`].

mod context;
mod data_races;
mod epochs;
mod handles;
mod hang;
mod joint_calls;
mod leaks;
mod messages;
mod misuse;
mod pending;
mod problem;
mod replay;
mod signatures;
mod stack;
mod threads;
mod unmatched;
mod windows;
mod words;

pub use rankscope_graph::memory::MOST_ROWS as MOST_REPLAYED;
use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Ending, Trace, TraceError};
use rankscope_work::stored::Slot;

use self::context::Context;
pub use self::context::Options;
pub use self::problem::{BlockedCall, Checked, Kind, Problem, UnfreedHandles};
pub use self::stack::{Activity, Stack, StackFrame};

type Check = fn(&Context, &mut Checked) -> Result<(), TraceError>;

const CHECKS: &[Check] = &[
    misuse::check,
    threads::check,
    messages::check,
    windows::check,
    joint_calls::check,
    unmatched::check,
    leaks::check,
    handles::check,
    data_races::check,
    replay::check,
];

/// For where a check is not the main job: about a gigabyte, and a few seconds.
pub const MOST_REPLAYED_ASIDE: u64 = 20_000_000;

/// A trace with more than `most_replayed` calls is not searched for the faults that need its graph in
/// memory, and a note says so. The result may be a stored one.
pub fn check(trace: &Trace, most_replayed: u64) -> Result<Checked, TraceError> {
    let slot = |most: u64| Slot::of([&**trace], &format!("check {most}"));
    let options = Options { most_replayed, is_hung: trace.meta().timed_out, only_errors: false };
    let checked = match slot(MOST_REPLAYED).get() {
        Some(checked) => checked,
        None => slot(most_replayed).get_or(|| check_with(trace, options))?,
    };
    Ok(Checked { warnings: trace.meta().warnings.clone(), ..checked })
}

pub fn check_with(trace: &Trace, options: Options) -> Result<Checked, TraceError> {
    let (mut context, meta) = (Context::of(trace, options)?, trace.meta());
    let mut checked =
        Checked { complete: meta.complete, warnings: meta.warnings.clone(), ..Checked::default() };
    let ends = hang::explain(&context, &mut checked)?;
    context.last_calls = ends.last_calls;
    // Whatever else is open in a run that hung or died follows from that.
    if checked.problems.is_empty() {
        context.finalized = ends.finalized;
    }
    CHECKS.iter().try_for_each(|check| check(&context, &mut checked))?;
    checked.drop_consequences();
    if checked.problems.is_empty() {
        checked.notes.extend(ends.doubt);
    }
    let unknown = context.ranks_where(|_, info| info.ending == Ending::Unknown);
    if !unknown.is_empty() {
        let ranks = words::in_words(&unknown);
        checked.note(format!(
            "The trace does not show how {ranks} ended, so a hang or a leak there goes unseen."
        ));
    }
    checked.problems.sort_by_key(|problem| (problem.kind, !problem.first, problem.during.start_ns));
    if !checked.problems.is_empty() {
        trace.table::<SiteFrame>()?.for_each(|frame| {
            if let (0, Some(place)) = (frame.depth, frame.file.zip(frame.line)) {
                checked.sources.entry(frame.location()).or_insert(place);
            }
        })?;
    }
    Ok(checked)
}
