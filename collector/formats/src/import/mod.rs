//! Makes a trace's tables from what a reader finds on each rank.

mod collectives;
mod describe;
mod rank;
mod sites;
mod traffic;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use rankscope_merge::Part;
use rankscope_merge::matching::{
    Outcome, RankOperations, SpillFile, match_destination, sources_of,
};
use rankscope_trace::rows::{
    Call, Matching, Members, Message, Object, Partner, Pending, Region, SiteFrame, State,
};
use rankscope_trace::{Host, Label, Meta, Rank, Row, TraceError, write_table};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub use self::collectives::Joining;
pub use self::rank::{Counter, RankBuilder, RankFacts, Slot, series_name};
pub use self::sites::Sites;
pub use self::traffic::Envelope;
use crate::FormatError;
use crate::sorter::{Batch, Sorter};

/// Far above any run, and low enough that a header cannot ask for much memory.
pub const MOST_RANKS: usize = 1 << 20;
pub const MOST_THREADS: usize = 1 << 12;
pub const MOST_LANES: usize = 1 << 22;
/// Calls inside calls.
pub const MOST_NESTED: usize = 64;
/// Leaves room for sums of times.
pub const LATEST_NS: i64 = 1 << 60;
const MOST_PARTS: usize = 16;

/// What a file's definitions say.
#[derive(Default)]
pub struct Outline {
    pub ranks: Vec<RankOutline>,
    pub hosts: Vec<Host>,
    pub programs: Vec<String>,
    /// Communicator 0 is the world.
    pub members: Vec<Members>,
    pub start_unix_ns: i64,
    pub last_ns: i64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub struct RankOutline {
    pub host: u32,
    pub threads: u32,
    pub program: u32,
}

impl Outline {
    pub fn add_comm(&mut self, comm: u32, side: u32, ranks: &[Rank]) {
        let created_by = if comm == 0 { "MPI_COMM_WORLD" } else { "" }.into();
        let mut position = 0;
        for run in ranks.chunk_by(|a, b| a.0 + 1 == b.0) {
            let (count, first) = (run.len() as u32, Some(run[0]));
            self.members.push(Members {
                comm,
                created_by,
                parent: None,
                side,
                position,
                count,
                first,
                stride: 1,
            });
            position += count;
        }
    }
}

/// The files of some consecutive ranks.
pub struct Tables<'a> {
    dir: &'a Path,
    calls: Part<'a, Call>,
    regions: Part<'a, Region>,
    states: Part<'a, State>,
    joinings: (Batch, &'a Sorter),
    spill: &'a SpillFile,
    functions: FxHashSet<Label>,
    ranks: Vec<(RankFacts, RankOperations)>,
}

type Rows = BTreeMap<String, u64>;

/// `read` builds the given ranks, in order. `frames` is asked afterwards.
pub fn import(
    outline: Outline,
    dir: &Path,
    read: impl Fn(Range<u32>, &mut Tables) -> Result<(), FormatError> + Sync,
    frames: impl FnOnce() -> Vec<SiteFrame>,
) -> Result<Meta, FormatError> {
    let (ranks, joinings) = (outline.ranks.len(), Sorter::create_in(dir)?);
    let spill = SpillFile::create_in(dir).map_err(|cause| TraceError::write(dir, cause))?;
    let count = ranks.clamp(1, MOST_PARTS);
    let parts: Vec<_> = (0..count)
        .map(|it| (ranks * it / count) as u32..(ranks * (it + 1) / count) as u32)
        .collect();
    let built = parts.par_iter().enumerate().with_max_len(1).map(|(number, ranks)| {
        let mut tables = Tables {
            dir,
            calls: Part::new(dir, number),
            regions: Part::new(dir, number),
            states: Part::new(dir, number),
            joinings: (Batch::default(), &joinings),
            spill: &spill,
            functions: FxHashSet::default(),
            ranks: Vec::new(),
        };
        read(ranks.clone(), &mut tables)?;
        let mut rows = Rows::new();
        joinings.add(&mut tables.joinings.0)?;
        tables.calls.finish(&mut rows)?;
        tables.regions.finish(&mut rows)?;
        tables.states.finish(&mut rows)?;
        Ok((tables.ranks, tables.functions, rows))
    });
    let (mut facts, mut operations, mut functions, mut counted) =
        (Vec::new(), Vec::new(), FxHashSet::default(), Vec::new());
    for (ranks, names, rows) in built.collect::<Result<Vec<_>, FormatError>>()? {
        for (of_rank, operated) in ranks {
            facts.push(of_rank);
            operations.push(operated);
        }
        functions.extend(names);
        counted.push(rows);
    }
    let (matched, collectives) = rayon::join(
        || match_all(dir, &parts, (&facts, &operations), &spill),
        || collectives::write(dir, &joinings, &facts),
    );
    let (matched, mut meta) = (matched?, describe::describe(&outline, &facts, functions));
    let (collectives, confused) = collectives?;
    describe::note_matching(&mut meta, matched.iter().map(|it| it.1), confused);
    counted.extend(matched.into_iter().map(|it| it.0).chain([collectives]));
    let small = [
        (SiteFrame::TABLE, write_table(dir, frames())?),
        (Members::TABLE, write_table(dir, outline.members)?),
        (Partner::TABLE, write_table::<Partner>(dir, [])?),
        (Object::TABLE, write_table::<Object>(dir, [])?),
        (Pending::TABLE, write_table::<Pending>(dir, [])?),
    ];
    let all =
        counted.into_iter().flatten().chain(small.map(|(table, rows)| (table.to_owned(), rows)));
    all.for_each(|(table, rows)| *meta.rows.entry(table).or_default() += rows);
    Ok(meta)
}

#[derive(Clone, Copy, Default)]
struct Oddities {
    uncertain: u64,
    backward: u64,
    receives_without_send: u64,
}

fn match_all(
    dir: &Path,
    parts: &[Range<u32>],
    (facts, operations): (&[RankFacts], &[RankOperations]),
    spill: &SpillFile,
) -> Result<Vec<(Rows, Oddities)>, TraceError> {
    let sources = sources_of(operations);
    let of_part = |(number, ranks): (usize, &Range<u32>)| {
        let (mut messages, mut odd, mut rows) =
            (Part::<Message>::new(dir, number), Oddities::default(), Rows::new());
        for dst in ranks.clone().map(Rank) {
            let report = |outcome: Outcome| match outcome {
                Outcome::ReceiveAlone { receive, .. } => {
                    odd.receives_without_send += u64::from(receive.has_ended())
                }
                Outcome::Message { mut message, .. } => {
                    // A receive whose end is not in the file may have taken an earlier message.
                    if facts[dst.index()]
                        .first_lost_receive
                        .is_some_and(|lost| message.recv_call > Some(lost))
                    {
                        message.matching = Matching::Uncertain;
                    }
                    odd.uncertain += u64::from(message.matching == Matching::Uncertain);
                    odd.backward +=
                        u64::from(message.recv_ns.is_some_and(|ns| ns < message.send_ns));
                    messages.push(message);
                }
            };
            match_destination(dst, &sources[dst.index()], operations, |_| spill, report)
                .map_err(|cause| TraceError::write(dir, cause))?;
        }
        messages.finish(&mut rows)?;
        Ok((rows, odd))
    };
    parts.par_iter().enumerate().with_max_len(1).map(of_part).collect()
}
