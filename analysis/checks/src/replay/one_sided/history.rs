//! Remembers the accesses to each rank's memory that a later one may race with.

use std::collections::BTreeMap;
use std::ops::Range;

use iset::IntervalMap;
use rankscope_calls::predefined::family;
use rankscope_trace::Rank;
use rankscope_trace::rows::{Effect, WindowAccess, WindowMemory};
use rustc_hash::FxHashMap;

use super::order::Guard;
use crate::context::Context;

/// About a minute's work.
const MOST_STEPS: u64 = 2_000_000_000;

#[derive(Clone, Copy)]
struct Entry {
    index: usize,
    guard: Option<Guard>,
}

/// Between the accesses of two sites. The pair and the address are those of the first.
pub struct Race {
    pub pair: [usize; 2],
    pub address: u64,
    pub count: u64,
}

pub struct History<'a> {
    context: &'a Context<'a>,
    accesses: &'a [WindowAccess],
    memories: &'a FxHashMap<(u32, Rank), WindowMemory>,
    /// When a completion became known to a call that could tell other ranks.
    late: FxHashMap<(Rank, i64), i64>,
    /// By target: the reads, and the writes.
    known: FxHashMap<Rank, [IntervalMap<u64, Vec<Entry>>; 2]>,
    races: BTreeMap<[(Rank, Option<u32>); 2], Race>,
    steps: u64,
}

fn is_write(row: &WindowAccess) -> bool {
    matches!(row.effect, Effect::Write | Effect::AtomicWrite)
}

impl<'a> History<'a> {
    pub fn new(
        context: &'a Context,
        accesses: &'a [WindowAccess],
        memories: &'a FxHashMap<(u32, Rank), WindowMemory>,
        late: FxHashMap<(Rank, i64), i64>,
    ) -> Self {
        Self {
            context,
            accesses,
            memories,
            late,
            known: FxHashMap::default(),
            races: BTreeMap::new(),
            steps: 0,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps >= MOST_STEPS
    }

    pub fn races(self) -> impl Iterator<Item = Race> + use<> {
        self.races.into_values()
    }

    fn start(&self, row: &WindowAccess) -> Option<u64> {
        let Some(object) = row.object else { return Some(row.offset.cast_unsigned()) };
        let memory = self.memories.get(&(object, row.target))?;
        let offset = row.displacement.checked_mul(memory.unit.into())?.checked_add(row.offset)?;
        memory.base.checked_add_signed(offset)
    }

    /// No access comes before one that precedes it. `clock` is what its rank knows of the others.
    pub fn add(&mut self, index: usize, clock: &[i64], guard: Option<Guard>) {
        let row = &self.accesses[index];
        let Some(first) = self.start(row) else { return };
        let mut known = self.known.remove(&row.target).unwrap_or_default();
        for step in 0..row.count {
            let start = first.saturating_add(step.saturating_mul(row.stride));
            let piece = start..start.saturating_add(row.bytes);
            if piece.is_empty() || self.is_exhausted() {
                break;
            }
            self.add_piece(&mut known, piece, Entry { index, guard }, clock);
        }
        self.known.insert(row.target, known);
    }

    fn add_piece(
        &mut self,
        known: &mut [IntervalMap<u64, Vec<Entry>>; 2],
        piece: Range<u64>,
        new: Entry,
        clock: &[i64],
    ) {
        let (accesses, row) = (self.accesses, &self.accesses[new.index]);
        self.steps += 1;
        for rivals in &mut known[usize::from(!is_write(row))..] {
            let mut emptied = Vec::new();
            for (range, entries) in rivals.iter_mut(piece.clone()) {
                self.steps += entries.len() as u64;
                let covers = row.effect == Effect::Write
                    && row.object.is_some()
                    && piece.start <= range.start
                    && range.end <= piece.end;
                entries.retain(|&old| {
                    let is_ordered = self.precedes(&accesses[old.index], row, clock);
                    if !is_ordered && self.conflict([old, new], [range.start, piece.start]) {
                        let key = [old, new]
                            .map(|entry| (accesses[entry.index].rank, accesses[entry.index].site));
                        let race = Race {
                            pair: [old.index, new.index],
                            address: range.start.max(piece.start),
                            count: 0,
                        };
                        self.races.entry(key).or_insert(race).count += 1;
                    }
                    // Whatever races with it later races with this one too.
                    !(is_ordered && covers)
                });
                emptied.extend(entries.is_empty().then_some(range));
            }
            emptied.into_iter().for_each(|range| drop(rivals.remove(range)));
        }
        let entries = known[usize::from(is_write(row))].entry(piece).or_default();
        let kind = |entry: &Entry| {
            let row = &accesses[entry.index];
            (row.rank, row.object, row.effect, row.datatype, entry.guard)
        };
        match entries.iter_mut().find(|old| kind(old) == kind(&new)) {
            Some(old) if accesses[old.index].until_ns <= row.until_ns => *old = new,
            Some(_) => {}
            None => entries.push(new),
        }
    }

    fn precedes(&self, old: &WindowAccess, new: &WindowAccess, clock: &[i64]) -> bool {
        match old.rank == new.rank {
            true => old.until_ns <= new.from_ns,
            false => {
                *self.late.get(&(old.rank, old.until_ns)).unwrap_or(&old.until_ns)
                    <= clock[old.rank.index()]
            }
        }
    }

    /// One of them writes.
    fn conflict(&self, entries: [Entry; 2], starts: [u64; 2]) -> bool {
        let [old, new] = entries.map(|entry| &self.accesses[entry.index]);
        // The tracer and the race detector compare a rank's own accesses to its memory.
        let are_local = old.object.or(new.object).is_none();
        let exclude =
            |(a, b): (Guard, Guard)| a.window == b.window && (a.is_exclusive || b.is_exclusive);
        let is_locked_out =
            old.rank != new.rank && entries[0].guard.zip(entries[1].guard).is_some_and(exclude);
        let element = |row: &WindowAccess| {
            let (name, bytes) = self.context.signatures.first_element(row.datatype?)?;
            Some((family(&name), bytes))
        };
        let is_atomic =
            |row: &WindowAccess| matches!(row.effect, Effect::AtomicRead | Effect::AtomicWrite);
        let are_alike = || {
            element(old)
                .zip(element(new))
                .is_none_or(|(a, b)| a == b && starts[0].abs_diff(starts[1]).is_multiple_of(a.1))
        };
        !(are_local || is_locked_out || is_atomic(old) && is_atomic(new) && are_alike())
    }
}
