//! The passes over the logs: one for the clocks if there are several hosts, then one for the tables.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::ops::Range;
use std::path::Path;

use rankscope_trace::rows::{Matching, Members, Message, Object, SiteFrame};
use rankscope_trace::{Meta, Rank, Row, TraceError, write_table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::clock::Bounds;
use crate::describe::{Findings, describe};
use crate::logs::{Inventory, LogFile, Shelf};
use crate::matching::{
    DerivedQueues, Outcome, RankOperations, SpillFile, match_destination, sources_of,
};
use crate::replay::{Part, RankFacts, Sink, Tables, replay};
use crate::run::Run;
use crate::work::{Share, Steps, Task};
use crate::{MergeError, raw};

type Rows = BTreeMap<String, u64>;

/// A pass's name, and the relative cost of its replay and of its matching, for the time estimate.
type Costs = (&'static str, [u64; 2]);
const CLOCKS: Costs = ("clocks", [4, 1]);
const TABLES: Costs = ("tables", [7, 3]);

/// What every rank of a team must agree on.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// The files of each process.
    pub processes: Vec<Vec<LogFile>>,
    derive_states: bool,
}

/// What is known once the large tables are written.
pub struct Made {
    run: Run,
    findings: Findings,
    rows: Rows,
    derived_states: bool,
}

/// Writes the tables into the staging folder, and returns their description.
pub fn merge(
    dir: &Path,
    inventory: &Inventory,
    shelf: &Shelf,
    steps: &Steps,
    derive_states: bool,
) -> Result<Meta, MergeError> {
    let plan = Plan { processes: inventory.processes()?, derive_states };
    // Another build may make other tables.
    let build = std::env::current_exe().and_then(fs::metadata).map_or(0, |it| it.len());
    let key = format!(
        "{} {build} {} {derive_states}",
        env!("CARGO_PKG_VERSION"),
        inventory.fingerprint()
    );
    steps.prepare((!inventory.is_running()).then_some(&key))?;
    steps.team.map(|team| team.announce(&plan)).transpose()?;
    let Made { run, mut findings, mut rows, derived_states } =
        make_tables(dir, &plan, shelf, steps)?;
    steps.team.inspect(|team| team.dismiss());
    steps.forget()?;
    let out = steps.staging;
    rows.insert(SiteFrame::TABLE.to_owned(), write_table(out, run.sites.rows.iter().copied())?);
    rows.insert(Members::TABLE.to_owned(), write_table(out, run.comms.members.iter().copied())?);
    rows.insert(Object::TABLE.to_owned(), write_table(out, run.comms.objects.iter().copied())?);
    findings.bypassed = inventory.bypassed.len();
    Ok(Meta {
        rows,
        raw_fingerprint: inventory.fingerprint(),
        derived_states,
        emulated: raw::emulation_note(dir).exists(),
        exit_status: fs::read_to_string(raw::status_note(dir))
            .ok()
            .and_then(|it| it.trim().parse().ok()),
        ..describe(&run, &findings)
    })
}

/// The part that a team shares.
pub fn make_tables(
    dir: &Path,
    plan: &Plan,
    shelf: &Shelf,
    steps: &Steps,
) -> Result<Made, MergeError> {
    let mut run = Run::read(dir, &plan.processes, shelf, steps)?;
    let has_several_hosts = run.clocks.hosts.len() > 1;
    let costs = TABLES.1.iter().chain(CLOCKS.1.iter().filter(|_| has_several_hosts)).sum::<u64>();
    steps.meter.start(costs * run.event_bytes(0..run.numbering.logs.len() as u32));
    if has_several_hosts {
        let bounds = gather_bounds(&Pass::new(&run, shelf, steps, CLOCKS))?;
        run.clocks.align(bounds);
    }
    let derived_states =
        plan.derive_states || run.numbering.traced().any(|(_, log)| log.process.states_asked);
    let (findings, rows) = write_tables(&Pass::new(&run, shelf, steps, TABLES), derived_states)?;
    Ok(Made { run, findings, rows, derived_states })
}

struct Pass<'a> {
    run: &'a Run,
    shelf: &'a Shelf,
    steps: &'a Steps<'a>,
    parts: Vec<Range<u32>>,
    costs: Costs,
}

struct Replayed {
    facts: Vec<RankFacts>,
    operations: Vec<RankOperations>,
    sources: Vec<Vec<(Rank, usize)>>,
    /// By part.
    spills: Vec<SpillFile>,
}

impl<'a> Pass<'a> {
    fn new(run: &'a Run, shelf: &'a Shelf, steps: &'a Steps<'a>, costs: Costs) -> Self {
        Self { run, shelf, steps, parts: run.parts(), costs }
    }

    fn spill_path(&self, part: usize) -> std::path::PathBuf {
        self.steps.path(&format!("{}-spill-{part}", self.costs.0))
    }

    fn spill_failed(&self, cause: io::Error) -> TraceError {
        TraceError::write(self.steps.staging, cause)
    }

    fn replay_all<S: Sink, T: Serialize + DeserializeOwned + Send>(
        &self,
        open: impl Fn(usize) -> S + Sync,
        close: impl Fn(S) -> Result<T, TraceError> + Sync,
    ) -> Result<(Replayed, Vec<T>), MergeError> {
        let task = |ranks: &Range<u32>| Task {
            weight: self.costs.1[0] * self.run.event_bytes(ranks.clone()),
            pack: self.run.logs(ranks.clone()).next().and_then(|log| log.files[0].pack().cloned()),
        };
        let tasks = Vec::from_iter(self.parts.iter().map(task));
        let parts =
            self.steps.run(&format!("{}-replay", self.costs.0), &tasks, |part, share| {
                let spill =
                    SpillFile::create(self.spill_path(part)).map_err(|it| self.spill_failed(it))?;
                let (mut sink, mut replayed) = (open(part), Vec::new());
                let all_bytes = self.run.event_bytes(self.parts[part].clone());
                for rank in self.parts[part].clone().map(Rank) {
                    let Some(log) = &self.run.numbering.logs[rank.index()] else {
                        replayed.push(Default::default());
                        continue;
                    };
                    let whole = log.with_blocks(self.shelf)?;
                    let log = whole.as_ref().unwrap_or(log);
                    let result = replay(self.run, rank, log, &spill, &mut sink, |bytes| {
                        share.advance(bytes, all_bytes)
                    });
                    replayed.push(result.map_err(|cause| self.spill_failed(cause))?);
                }
                Ok((replayed, close(sink)?))
            })?;
        let (ranks, closed): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let (facts, operations): (Vec<_>, Vec<_>) = ranks.into_iter().flatten().unzip();
        let spills =
            (0..self.parts.len()).map(|part| SpillFile::at(self.spill_path(part))).collect();
        Ok((Replayed { sources: sources_of(&operations), facts, operations, spills }, closed))
    }

    /// The spill files go once every part is matched.
    fn match_all<T: Serialize + DeserializeOwned + Send>(
        &self,
        work: impl Fn(usize, &mut Share) -> Result<T, MergeError> + Sync,
    ) -> Result<Vec<T>, MergeError> {
        let weight = |ranks: &Range<u32>| self.costs.1[1] * self.run.event_bytes(ranks.clone());
        let tasks = Vec::from_iter(
            self.parts.iter().map(|ranks| Task { weight: weight(ranks), pack: None }),
        );
        let results = self.steps.run(&format!("{}-match", self.costs.0), &tasks, work)?;
        if self.steps.team.is_none_or(|team| team.leads()) {
            (0..self.parts.len()).for_each(|part| drop(fs::remove_file(self.spill_path(part))));
        }
        Ok(results)
    }

    fn match_rank(
        &self,
        replayed: &Replayed,
        (part, dst): (usize, u32),
        share: &mut Share,
        mut report: impl FnMut(Outcome),
    ) -> Result<(), TraceError> {
        const STRIDE: u64 = 1 << 16;
        let part_of = |rank: Rank| self.parts.partition_point(|part| part.end <= rank.0);
        let (receives, mut seen) = (replayed.operations[dst as usize].receives.records(), 0_u64);
        let all = receives * self.parts[part].len() as u64;
        let counting = |outcome: Outcome| {
            seen += 1;
            if seen.is_multiple_of(STRIDE) {
                share.advance(STRIDE, all);
            }
            report(outcome);
        };
        let (sources, spill_of) =
            (&replayed.sources[dst as usize], |rank| &replayed.spills[part_of(rank)]);
        match_destination(Rank(dst), sources, &replayed.operations, spill_of, counting)
            .map_err(|cause| self.spill_failed(cause))
    }
}

fn gather_bounds(pass: &Pass) -> Result<Bounds, MergeError> {
    let clocks = &pass.run.clocks;
    let (replayed, of_collectives) = pass.replay_all(|_| clocks.empty_bounds(), Ok)?;
    let of_messages = pass.match_all(|part, share| {
        let mut bounds = clocks.empty_bounds();
        for dst in pass.parts[part].clone() {
            pass.match_rank(&replayed, (part, dst), share, |outcome| {
                if let Outcome::Message { message, .. } = outcome
                    && let (Matching::Matched, Some(recv_ns)) = (message.matching, message.recv_ns)
                {
                    let [from, to] =
                        [message.src, message.dst].map(|it| clocks.host_of(it.index()));
                    bounds.add_message(from, message.send_ns, to, recv_ns);
                }
            })?;
        }
        Ok(bounds)
    })?;
    let mut all = clocks.empty_bounds();
    of_collectives.into_iter().chain(of_messages).for_each(|bounds| all.absorb(bounds));
    Ok(all)
}

fn write_tables(pass: &Pass, derive_states: bool) -> Result<(Findings, Rows), MergeError> {
    let out = pass.steps.staging;
    let (replayed, mut counted) = pass.replay_all(
        |part| Tables::new(out, part),
        |tables| {
            let mut rows = Rows::new();
            tables.finish(&mut rows).map(|()| rows)
        },
    )?;
    let matched = pass.match_all(|part, share| {
        let mut messages = Part::<Message>::new(out, part);
        let mut states = Part::new(out, pass.parts.len() + part);
        let (mut findings, mut rows) = (Findings::default(), Rows::new());
        for dst in pass.parts[part].clone() {
            let mut queues = DerivedQueues::default();
            pass.match_rank(&replayed, (part, dst), share, |outcome| {
                findings.count(&outcome);
                if derive_states {
                    queues.add(&outcome);
                }
                if let Outcome::Message { message, visible: true, .. } = outcome {
                    messages.push(message);
                }
            })?;
            queues.into_rows(Rank(dst)).for_each(|row| states.push(row));
        }
        messages.finish(&mut rows)?;
        states.finish(&mut rows)?;
        Ok((findings, rows))
    })?;
    let (mut findings, mut rows) =
        (Findings { ranks: replayed.facts, ..Findings::default() }, Rows::new());
    for (found, part_rows) in matched {
        findings.absorb(&found);
        counted.push(part_rows);
    }
    counted
        .into_iter()
        .flatten()
        .for_each(|(table, count)| *rows.entry(table).or_default() += count);
    Ok((findings, rows))
}
