//! The passes over the logs: one for the clocks if there are several hosts, then one for the tables.
//! Each replays all ranks, and then matches their messages.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rankscope_builder::matching::{
    DerivedQueues, Outcome, RankOperations, RunOperations, SpillFile,
};
use rankscope_trace::{Rank, TraceError, TraceWriter};
use rankscope_work::{Share, Steps, Task};
use serde::{Deserialize, Serialize};

use crate::MergeError;
use crate::logs::{LogFile, LogFolder};
use crate::replay::{Gathered, RankFacts, Sink, replay};
use crate::run::Run;

/// What every rank of a team must agree on.
#[derive(Default, Serialize, Deserialize)]
pub struct Input {
    /// The files of each process.
    pub processes: Vec<Vec<LogFile>>,
    pub derive_states: bool,
}

/// What is known once the large tables are written.
pub struct Merged {
    pub run: Run,
    pub ranks: Vec<RankFacts>,
    pub gathered: Gathered,
    pub derived_states: bool,
}

/// The costs are relative, for the estimate of the time.
#[derive(PartialEq)]
struct Purpose {
    name: &'static str,
    replay_cost: u64,
    matching_cost: u64,
}

const CLOCKS: Purpose = Purpose { name: "clocks", replay_cost: 4, matching_cost: 1 };
const TABLES: Purpose = Purpose { name: "tables", replay_cost: 7, matching_cost: 3 };

/// The tables are written beside the results of the steps.
pub fn staging<'a>(steps: &Steps<'a>) -> &'a Path {
    steps.folder.expect("a merge's steps have a folder")
}

/// The work that a team shares.
pub fn make_tables(folder: &LogFolder, input: &Input, steps: &Steps) -> Result<Merged, MergeError> {
    let mut run = Run::read(folder, &input.processes, steps)?;
    let parts = &run.parts();
    let has_several_hosts = run.clocks.hosts.len() > 1;
    let cost = |purpose: Purpose| purpose.replay_cost + purpose.matching_cost;
    let all_costs = cost(TABLES) + if has_several_hosts { cost(CLOCKS) } else { 0 };
    let total = all_costs * run.event_bytes(0..run.numbering.logs.len() as u32);
    steps.meter.inspect(|meter| meter.start(total));
    if has_several_hosts {
        let pass = Pass { run: &run, folder, steps, parts, purpose: CLOCKS, derive_states: false };
        let (_, gathered) = pass.perform()?;
        run.clocks.align(gathered.bounds);
    }
    let derive_states =
        input.derive_states || run.numbering.traced().any(|(_, log)| log.process.states_asked);
    let pass = Pass { run: &run, folder, steps, parts, purpose: TABLES, derive_states };
    let (ranks, gathered) = pass.perform()?;
    Ok(Merged { run, ranks, gathered, derived_states: derive_states })
}

struct Pass<'a> {
    run: &'a Run,
    folder: &'a LogFolder,
    steps: &'a Steps<'a>,
    parts: &'a [Range<u32>],
    purpose: Purpose,
    derive_states: bool,
}

type Replayed = (Vec<(RankFacts, RankOperations)>, Gathered);

impl Pass<'_> {
    fn perform(&self) -> Result<(Vec<RankFacts>, Gathered), MergeError> {
        let Purpose { name, replay_cost, matching_cost } = self.purpose;
        let tasks = self.tasks(replay_cost, true);
        let work = |part, share: &mut Share| self.replay_part(part, share);
        let replayed = self.steps.run(&format!("{name}-replay"), &tasks, work)?;
        let (ranks, of_replays): (Vec<_>, Vec<_>) = replayed.into_iter().unzip();
        let (facts, operations) = ranks.into_iter().flatten().unzip();

        let operations = RunOperations::new(operations);
        let spill_paths = (0..self.parts.len()).map(|part| self.spill_path(part));
        let spills = Vec::from_iter(spill_paths.clone().map(SpillFile::at));
        let tasks = self.tasks(matching_cost, false);
        let work = |part, share: &mut Share| self.match_part(part, &operations, &spills, share);
        let of_matches = self.steps.run(&format!("{name}-match"), &tasks, work)?;
        if self.steps.leads() {
            spill_paths.for_each(|path| drop(fs::remove_file(path)));
        }
        let mut gathered = Gathered::new(&self.run.clocks);
        of_replays.into_iter().chain(of_matches).for_each(|of_part| gathered.absorb(of_part));
        Ok((facts, gathered))
    }

    fn tasks(&self, cost: u64, reads_logs: bool) -> Vec<Task> {
        let task = |ranks: &Range<u32>| {
            let first_log = self.run.logs(ranks.clone()).next().filter(|_| reads_logs);
            let pack = first_log.and_then(|log| log.files[0].pack().cloned());
            Task { weight: cost * self.run.event_bytes(ranks.clone()), pack }
        };
        self.parts.iter().map(task).collect()
    }

    fn sink(&self, part: usize) -> Sink {
        let tables = (self.purpose == TABLES).then(|| TraceWriter::new(staging(self.steps), part));
        Sink::new(tables, &self.run.clocks)
    }

    fn spill_path(&self, part: usize) -> PathBuf {
        staging(self.steps).join(format!("{}-spill-{part}", self.purpose.name))
    }

    fn spill_failed(&self) -> impl Fn(io::Error) -> TraceError {
        |cause| TraceError::write(staging(self.steps), cause)
    }

    fn replay_part(&self, part: usize, share: &mut Share) -> Result<Replayed, MergeError> {
        let spill = SpillFile::create(self.spill_path(part)).map_err(self.spill_failed())?;
        let all_bytes = self.run.event_bytes(self.parts[part].clone());
        let mut sink = self.sink(part);
        let mut ranks = Vec::new();
        for rank in self.parts[part].clone().map(Rank) {
            let Some(log) = &self.run.numbering.logs[rank.index()] else {
                ranks.push(Default::default());
                continue;
            };
            let whole = log.with_blocks(self.folder)?;
            let log = whole.as_ref().unwrap_or(log);
            let on_read = |bytes| share.advance(bytes, all_bytes);
            let replayed = replay(self.run, rank, log, &spill, &mut sink, on_read);
            ranks.push(replayed.map_err(self.spill_failed())?);
        }
        Ok((ranks, sink.finish()?))
    }

    fn match_part(
        &self,
        part: usize,
        operations: &RunOperations,
        spills: &[SpillFile],
        share: &mut Share,
    ) -> Result<Gathered, MergeError> {
        const STRIDE: u64 = 1 << 16;
        let spill_of = |rank: Rank| &spills[self.parts.partition_point(|part| part.end <= rank.0)];
        let mut sink = self.sink(part);
        // The replay has taken the part's own number for the states that the library reported.
        let mut derived = TraceWriter::new(staging(self.steps), self.parts.len() + part);
        for dst in self.parts[part].clone().map(Rank) {
            let all = operations.receives(dst) * self.parts[part].len() as u64;
            let mut seen = 0_u64;
            let mut queues = DerivedQueues::default();
            let report = |outcome: Outcome| {
                seen += 1;
                if seen.is_multiple_of(STRIDE) {
                    share.advance(STRIDE, all);
                }
                if self.derive_states {
                    queues.add(&outcome);
                }
                sink.add_outcome(outcome, &self.run.clocks);
            };
            operations.match_destination(dst, spill_of, report).map_err(self.spill_failed())?;
            derived.states.extend(queues.into_rows(dst));
        }
        let mut gathered = sink.finish()?;
        derived.finish(&mut gathered.rows)?;
        Ok(gathered)
    }
}
