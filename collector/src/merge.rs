//! The passes over the logs: one for the clocks if there are several hosts, then one for the tables.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;

use rankscope_trace::rows::{Matching, Members, Message, Object, SiteFrame};
use rankscope_trace::{Meta, Rank, Row, TraceError, write_table};
use rayon::prelude::*;

use crate::MergeError;
use crate::clock::Bounds;
use crate::describe::{Findings, describe};
use crate::logs::Inventory;
use crate::matching::{
    DerivedQueues, Outcome, RankOperations, SpillFile, match_destination, sources_of,
};
use crate::replay::{Part, RankFacts, Sink, Tables, replay};
use crate::run::Run;

type Rows = BTreeMap<String, u64>;

/// Writes the tables into the empty folder `out`, and returns their description.
pub fn merge(
    dir: &Path,
    inventory: &Inventory,
    out: &Path,
    derive_states: bool,
) -> Result<Meta, MergeError> {
    let mut run = Run::read(dir, inventory)?;
    let parts = run.parts();
    if run.clocks.hosts.len() > 1 {
        let bounds = gather_bounds(&Pass::new(&run, &parts, out)?)?;
        run.clocks.align(bounds);
    }
    let derive_states =
        derive_states || run.numbering.traced().any(|(_, log)| log.process.states_asked);
    let (mut findings, mut rows) = write_tables(&Pass::new(&run, &parts, out)?, derive_states)?;
    rows.insert(SiteFrame::TABLE.to_owned(), write_table(out, run.sites.rows.iter().copied())?);
    rows.insert(Members::TABLE.to_owned(), write_table(out, run.comms.members.iter().copied())?);
    rows.insert(Object::TABLE.to_owned(), write_table(out, run.comms.objects.iter().copied())?);
    findings.bypassed = inventory.bypassed.len();
    Ok(Meta {
        rows,
        raw_fingerprint: inventory.fingerprint(),
        derived_states: derive_states,
        emulated: crate::folder::emulation_note(dir).exists(),
        exit_status: std::fs::read_to_string(crate::folder::status_note(dir))
            .ok()
            .and_then(|it| it.trim().parse().ok()),
        ..describe(&run, &findings)
    })
}

struct Pass<'a> {
    run: &'a Run,
    parts: &'a [Range<u32>],
    out: &'a Path,
    spill: SpillFile,
}

struct Replayed {
    facts: Vec<RankFacts>,
    operations: Vec<RankOperations>,
    sources: Vec<Vec<(Rank, usize)>>,
}

impl<'a> Pass<'a> {
    fn new(run: &'a Run, parts: &'a [Range<u32>], out: &'a Path) -> Result<Self, TraceError> {
        Ok(Self {
            run,
            parts,
            out,
            spill: SpillFile::create_in(out).map_err(|cause| TraceError::write(out, cause))?,
        })
    }

    fn spill_failed(&self, cause: io::Error) -> TraceError {
        TraceError::write(self.out, cause)
    }

    /// Runs `work` on each part, in parallel, and keeps the results in order.
    fn each_part<T: Send>(
        &self,
        work: impl Fn(usize, Range<u32>) -> Result<T, TraceError> + Sync,
    ) -> Result<Vec<T>, TraceError> {
        self.parts
            .par_iter()
            .enumerate()
            .with_max_len(1)
            .map(|(number, ranks)| work(number, ranks.clone()))
            .collect()
    }

    fn replay_all<S: Sink, T: Send>(
        &self,
        open: impl Fn(usize) -> S + Sync,
        close: impl Fn(S) -> Result<T, TraceError> + Sync,
    ) -> Result<(Replayed, Vec<T>), TraceError> {
        let parts = self.each_part(|number, ranks| {
            let mut sink = open(number);
            let replayed: io::Result<Vec<_>> =
                ranks.map(|rank| replay(self.run, Rank(rank), &self.spill, &mut sink)).collect();
            Ok((replayed.map_err(|cause| self.spill_failed(cause))?, close(sink)?))
        })?;
        let (ranks, closed): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let (facts, operations): (Vec<_>, Vec<_>) = ranks.into_iter().flatten().unzip();
        let sources = sources_of(&operations);
        Ok((Replayed { facts, operations, sources }, closed))
    }

    fn match_rank(
        &self,
        replayed: &Replayed,
        dst: u32,
        report: impl FnMut(Outcome),
    ) -> Result<(), TraceError> {
        match_destination(
            Rank(dst),
            &replayed.sources[dst as usize],
            &replayed.operations,
            &self.spill,
            report,
        )
        .map_err(|cause| self.spill_failed(cause))
    }
}

fn gather_bounds(pass: &Pass) -> Result<Bounds, TraceError> {
    let clocks = &pass.run.clocks;
    let (replayed, of_collectives) = pass.replay_all(|_| clocks.empty_bounds(), Ok)?;
    let of_messages = pass.each_part(|_, ranks| {
        let mut bounds = clocks.empty_bounds();
        for dst in ranks {
            pass.match_rank(&replayed, dst, |outcome| {
                if let Outcome::Message { message, .. } = outcome
                    && let (Matching::Matched, Some(recv_ns)) = (message.matching, message.recv_ns)
                {
                    bounds.add_message(
                        clocks.host_of(message.src.index()),
                        message.send_ns,
                        clocks.host_of(dst as usize),
                        recv_ns,
                    );
                }
            })?;
        }
        Ok(bounds)
    })?;
    let mut all = clocks.empty_bounds();
    of_collectives.into_iter().chain(of_messages).for_each(|bounds| all.absorb(bounds));
    Ok(all)
}

fn write_tables(pass: &Pass, derive_states: bool) -> Result<(Findings, Rows), TraceError> {
    let (replayed, mut counted) = pass.replay_all(
        |number| Tables::new(pass.out, number),
        |tables| {
            let mut rows = Rows::new();
            tables.finish(&mut rows).map(|()| rows)
        },
    )?;
    let matched = pass.each_part(|number, ranks| {
        let mut messages = Part::<Message>::new(pass.out, number);
        let mut states = Part::new(pass.out, pass.parts.len() + number);
        let (mut findings, mut rows) = (Findings::default(), Rows::new());
        for dst in ranks {
            let mut queues = DerivedQueues::default();
            pass.match_rank(&replayed, dst, |outcome| {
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
