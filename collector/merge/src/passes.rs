//! The steps from the logs to the large tables. All ranks are replayed, and then their messages are matched.
//! On several hosts the replay has two halves, and a first matching between them gives the clocks.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rankscope_builder::matching::{RunOperations, SpillFile};
use rankscope_trace::{Rank, TraceError, TraceWriter};
use rankscope_work::{Share, Steps, Task};
use serde::{Deserialize, Serialize};

use crate::MergeError;
use crate::logs::{LogFile, LogFolder};
use crate::matching::{MatchingState, RankMatching};
use crate::parts::{self, Part};
use crate::replay::{CallRows, Gathered, Half, RankFacts, RankReplay, ReplayState, Replayed, Sink};
use crate::run::Run;
use crate::walk::{Output, Shelf};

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
    /// Of the spill files, what was in use.
    pub spilled_bytes: u64,
}

/// What the merges of a running job pass on.
pub struct Shelves {
    pub spill: Arc<SpillFile>,
    pub replays: Shelf<ReplayState, Replayed>,
    pub matchings: Shelf<MatchingState, ()>,
}

/// A step's name, and its relative cost, for the estimate of the time.
type Step = (&'static str, u64);

const REPLAY: Step = ("replay", 7);
const TRAFFIC: Step = ("traffic", 4);
const CLOCKS: Step = ("clocks", 1);
const TIMELINE: Step = ("timeline", 4);
const MESSAGES: Step = ("messages", 3);

/// The tables are written beside the results of the steps.
pub fn staging<'a>(steps: &Steps<'a>) -> &'a Path {
    steps.folder.expect("a merge's steps have a folder")
}

/// The work that a team shares.
pub fn make_tables(folder: &LogFolder, input: &Input, steps: &Steps) -> Result<Merged, MergeError> {
    let run = Run::read(folder, &input.processes, steps)?;
    let parts = &parts::of_run(&run);
    let passes = Passes { folder, steps, parts, shelves: None };
    let has_several_hosts = run.clocks.hosts.len() > 1;
    passes.perform(run, has_several_hosts, input.derive_states)
}

pub struct Passes<'a> {
    pub folder: &'a LogFolder,
    pub steps: &'a Steps<'a>,
    pub parts: &'a [Part],
    /// Only if the clocks are settled.
    pub shelves: Option<&'a Shelves>,
}

impl Passes<'_> {
    pub fn perform(
        &self,
        mut run: Run,
        aligns_clocks: bool,
        derive_states: bool,
    ) -> Result<Merged, MergeError> {
        let all_steps: &[Step] = if aligns_clocks {
            &[TRAFFIC, CLOCKS, TIMELINE, MESSAGES]
        } else {
            &[REPLAY, MESSAGES]
        };
        let total =
            all_steps.iter().map(|(_, cost)| cost).sum::<u64>() * run.event_bytes(run.ranks());
        self.steps.meter.inspect(|meter| meter.start(total));
        let spill = |part| {
            self.shelves.map_or_else(
                || SpillFile::at(self.spill_path(part)).into(),
                |kept| kept.spill.clone(),
            )
        };
        let spills = &Vec::from_iter((0..self.parts.len()).map(spill));

        let half = if aligns_clocks { Half::Traffic } else { Half::Both };
        let (mut ranks, mut gathered) = self.replay(&run, half, None)?;
        let operations = ranks.iter_mut().map(|rank| std::mem::take(&mut rank.operations));
        let operations = &RunOperations::new(operations.collect());
        if aligns_clocks {
            let mut bounds = std::mem::replace(&mut gathered.bounds, run.clocks.empty_bounds());
            bounds.absorb(self.matching(&run, Half::Traffic, operations, spills, false)?.bounds);
            run.clocks.align(bounds);
            let (timelines, more) = self.replay(&run, Half::Timeline, Some((&ranks, spills)))?;
            for (rank, timeline) in ranks.iter_mut().zip(timelines) {
                rank.facts = RankFacts { outside: rank.facts.outside, ..timeline.facts };
            }
            gathered.absorb(more);
        }
        let derived_states =
            derive_states || run.numbering.traced().any(|(_, log)| log.process.states_asked);
        gathered.absorb(self.matching(&run, Half::Both, operations, spills, derived_states)?);
        if self.steps.leads() {
            (0..self.parts.len()).for_each(|part| drop(fs::remove_file(self.spill_path(part))));
        }
        let ranks = ranks.into_iter().map(|rank| rank.facts).collect();
        Ok(Merged {
            run,
            ranks,
            gathered,
            derived_states,
            spilled_bytes: operations.spilled_bytes(),
        })
    }

    fn spill_path(&self, part: usize) -> PathBuf {
        staging(self.steps).join(format!("spill-{part}"))
    }

    /// Returns what each rank gives, and all that was gathered.
    fn run<T: Serialize + serde::de::DeserializeOwned + Send>(
        &self,
        run: &Run,
        (name, cost): Step,
        work: impl Fn(usize, &Share) -> Result<(Vec<T>, Vec<Gathered>), MergeError> + Sync,
    ) -> Result<(Vec<T>, Gathered), MergeError> {
        let task = |Part { ranks, .. }: &Part| {
            let pack = run.logs(ranks.clone()).next().and_then(|log| log.files[0].pack().cloned());
            let reads_logs = ![CLOCKS.0, MESSAGES.0].contains(&name);
            Task {
                weight: cost * run.event_bytes(ranks.clone()),
                pack: pack.filter(|_| reads_logs),
            }
        };
        let (mut ranks, mut gathered) = (Vec::new(), Gathered::new(&run.clocks));
        for (of_part, stretches) in
            self.steps.run(name, &Vec::from_iter(self.parts.iter().map(task)), work)?
        {
            ranks.extend(of_part);
            stretches.into_iter().for_each(|stretch| gathered.absorb(stretch));
        }
        Ok((ranks, gathered))
    }

    /// [`Half::Timeline`] takes the results of the other half, and its spill files.
    fn replay(
        &self,
        run: &Run,
        half: Half,
        traffic: Option<(&[Replayed], &[Arc<SpillFile>])>,
    ) -> Result<(Vec<Replayed>, Gathered), MergeError> {
        let step = match half {
            Half::Traffic => TRAFFIC,
            Half::Timeline => TIMELINE,
            Half::Both => REPLAY,
        };
        self.run(run, step, |number, share| {
            let (part, dir) = (&self.parts[number], staging(self.steps));
            let create = || SpillFile::create(self.spill_path(number)).map(Arc::new);
            let spill = match self.shelves {
                Some(kept) => Some(kept.spill.clone()),
                None => traffic
                    .is_none()
                    .then(create)
                    .transpose()
                    .map_err(|cause| TraceError::write(dir, cause))?,
            };
            let sink = |file: Option<usize>| {
                let mut sink = Sink::closed(half, &run.clocks);
                if let Some(file) = file {
                    sink.calls =
                        (half != Half::Traffic).then(|| CallRows::create(dir, file)).transpose()?;
                    (sink.tables, sink.spill) = (Some(TraceWriter::new(dir, file)), spill.clone());
                }
                Ok(sink)
            };
            let (output, all_bytes) =
                (Output { dir, sink: &sink }, run.event_bytes(part.ranks.clone()));
            let on_read = &|bytes| share.advance(bytes, all_bytes);
            let (mut ranks, mut shared) =
                (Vec::new(), sink(Some(part.files.start).filter(|_| part.files.len() == 1))?);
            for rank in part.ranks.clone().map(Rank) {
                let Some(log) = &run.numbering.logs[rank.index()] else {
                    ranks.push(Replayed::default());
                    continue;
                };
                let whole = log.with_blocks(self.folder)?;
                let bytes =
                    traffic.map(|(ranks, spills)| (&ranks[rank.index()].bytes, &*spills[number]));
                let walk = &RankReplay {
                    run,
                    rank,
                    log: whole.as_ref().unwrap_or(log),
                    half,
                    bytes,
                    on_read,
                };
                if shared.is_closed() {
                    let shelf = self.shelves.map(|kept| &kept.replays);
                    let (replayed, stretches) = output.in_stretches(walk, part, shelf, share)?;
                    return Ok((vec![replayed], stretches));
                }
                ranks.push(output.whole(walk, &mut shared)?);
            }
            Ok((ranks, vec![shared.finish()?]))
        })
    }

    fn matching(
        &self,
        run: &Run,
        half: Half,
        operations: &RunOperations,
        spills: &[Arc<SpillFile>],
        derives_states: bool,
    ) -> Result<Gathered, MergeError> {
        let (dir, clocks) = (staging(self.steps), &run.clocks);
        // The replay has taken the files' own numbers for the states that the library reported.
        let all_files = self.parts.last().map_or(0, |part| part.files.end);
        let sink = |file: Option<usize>| {
            let mut sink = Sink::closed(half, clocks);
            sink.tables = file.map(|file| TraceWriter::new(dir, file));
            sink.derived =
                file.filter(|_| derives_states).map(|file| TraceWriter::new(dir, all_files + file));
            Ok(sink)
        };
        let output = Output { dir, sink: &sink };
        let work = |number: usize, share: &Share| {
            let part = &self.parts[number];
            let all = part.ranks.clone().map(|dst| operations.receives(Rank(dst))).sum();
            let on_outcomes = &|count| share.advance(count, all);
            let mut walks = part.ranks.clone().map(|dst| RankMatching {
                dst: Rank(dst),
                operations,
                clocks,
                parts: self.parts,
                spills,
                on_outcomes,
            });
            if part.files.len() > 1
                && !derives_states
                && let Some(walk) = walks.next()
            {
                let shelf = self.shelves.map(|kept| &kept.matchings);
                return Ok((Vec::<()>::new(), output.in_stretches(&walk, part, shelf, share)?.1));
            }
            let mut shared = sink(Some(part.files.start))?;
            walks.try_for_each(|walk| output.whole(&walk, &mut shared))?;
            Ok((Vec::new(), vec![shared.finish()?]))
        };
        Ok(self.run(run, if half == Half::Traffic { CLOCKS } else { MESSAGES }, work)?.1)
    }
}
