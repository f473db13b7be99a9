//! Finds what is wrong with a run: hangs, misuse, unsafe sends and races.
//!
//! A hang and what a run left open are found by streaming the tables. Unsafe sends and message
//! races need a [`replay`], which holds the run's messages and collectives in memory.

mod context;
mod data_races;
mod hang;
mod leftovers;
mod litter;
mod problem;
mod replay;

use rankscope_text::format::count;
use rankscope_trace::rows::{Call, Collective, Message};
use rankscope_trace::{Ending, Trace, TraceError};
use serde::Serialize;

use self::context::Context;
use self::leftovers::Leftovers;
pub use self::problem::{BlockedCall, Kind, Problem};
use rankscope_query::selection::RankSet;

/// The most calls, messages or parts in collectives that a replay can number.
pub const MOST_REPLAYED: u64 = 250_000_000;

/// For where a check is not the main job: about a gigabyte, and a few seconds.
pub const MOST_REPLAYED_ASIDE: u64 = 20_000_000;

#[derive(Debug, Default, Serialize)]
pub struct Checked {
    pub complete: bool,
    /// The gravest first.
    pub problems: Vec<Problem>,
    /// How many more were silenced.
    pub ignored: usize,
    /// Where the ranks of an unfinished run are, unless a problem says so.
    pub whereabouts: Vec<String>,
    /// No rank of an unfinished run is outside MPI, or polls between stretches of work.
    pub stalled: bool,
    /// What could not be looked for, and why.
    pub notes: Vec<String>,
    pub warnings: Vec<rankscope_trace::Warning>,
}

impl Checked {
    /// Silences the problems of some kinds, sites or files. Returns the patterns that named none.
    pub fn ignore<'a>(&mut self, patterns: &[&'a str]) -> Vec<&'a str> {
        let is_unused = |pattern: &&str| !self.problems.iter().any(|it| it.is_named_by(pattern));
        let (unused, before) =
            (patterns.iter().copied().filter(is_unused).collect(), self.problems.len());
        self.problems.retain(|problem| !patterns.iter().any(|it| problem.is_named_by(it)));
        self.ignored += before - self.problems.len();
        unused
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }
}

/// A trace with more than `most_replayed` calls is not replayed, and a note says so.
pub fn check(trace: &Trace, most_replayed: u64) -> Result<Checked, TraceError> {
    let (context, meta) = (Context::of(trace)?, trace.meta());
    let leftovers = Leftovers::of(trace)?;
    let hang = hang::explain(&context, &leftovers)?;
    let mut checked = Checked {
        complete: meta.complete,
        warnings: meta.warnings.clone(),
        stalled: hang.stalled,
        whereabouts: hang.whereabouts,
        problems: hang.problems,
        notes: Vec::from_iter(hang.note),
        ..Checked::default()
    };
    // Whatever else is open in a run that hung or died follows from that.
    let finalized = if checked.problems.is_empty() { hang.finalized } else { Vec::new() };
    checked.problems.extend(litter::unmatched(&context, &leftovers, &finalized)?);
    checked.problems.extend(litter::leaks(&context, &leftovers, &finalized)?);
    checked.problems.extend(data_races::problems(meta));
    checked.notes.extend(data_races::note(meta).map(str::to_owned));

    let rows = [
        trace.table::<Call>()?.rows(),
        trace.table::<Message>()?.rows(),
        trace.table::<Collective>()?.rows(),
    ];
    match most_replayed.min(MOST_REPLAYED) {
        most if rows.iter().any(|&rows| rows > most) => checked.notes.push(format!(
            "Collectives, unsafe sends and message races were not checked: the trace has more than {} calls or messages. `rankscope check` takes up to {}.",
            count(most),
            count(MOST_REPLAYED)
        )),
        _ => replay::check(&context, &finalized, &mut checked)?,
    }
    let is_unknown = |&rank: &u32| meta.ranks[rank as usize].ending == Ending::Unknown;
    let unknown: RankSet = (0..meta.ranks.len() as u32).filter(is_unknown).collect();
    if unknown.count() > 0 {
        checked.notes.push(format!(
            "The trace does not show how {} ended, so a hang or a leak there goes unseen.",
            unknown.in_words()
        ));
    }
    checked.problems.sort_by_key(|it| (it.kind, !it.first, it.during.start_ns));
    Ok(checked)
}
