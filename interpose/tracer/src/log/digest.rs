//! Adds up each full block instead of storing it: under `--profile`, and once the log has used its
//! share of the disk.

use rankscope_calls::{Category, FUNCTIONS};
use rankscope_rawlog::block::{FIRST_FILE_ONLY, Header, SAMPLES};
use rankscope_rawlog::definition::{Sum, Summed, Totals};
use rankscope_rawlog::event::{Entry, Event, Exit, Marker, Scope, is_idle};
use rankscope_rawlog::file_access::Amounts;
use rankscope_rawlog::sample::Sample;
use rankscope_rawlog::{Decoder, Record};
use rustc_hash::FxHashMap;

use super::payloads::Payloads;
use super::region_times::RegionTimes;

/// So many fit in a block, however large their numbers.
const SUMS_IN_PART: usize = 800;

/// Count, ticks and bytes, by kind, number and site.
#[derive(Clone, Default)]
struct Sums(FxHashMap<(Summed, u32, u32), [u64; 3]>);

impl Sums {
    fn add(&mut self, key: (Summed, u32, u32), values: [u64; 3]) {
        let sums = self.0.entry(key).or_default();
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum = sum.wrapping_add(value));
    }

    fn add_to_region(&mut self, name: u32, ticks: u64) {
        if ticks > 0 {
            self.add((Summed::Region, name, 0), [0, ticks, 0]);
        }
    }
}

#[derive(Clone, Default)]
struct Thread {
    next_block: u32,
    /// The calls in progress, with their start and where their words begin in `arguments`.
    open: Vec<(Entry, u64, usize)>,
    arguments: Vec<u64>,
    /// With its start.
    last_returned: (Entry, u64),
    /// Of the last entry or exit.
    last_ticks: u64,
    regions: RegionTimes,
    /// As [`Digest::from`].
    from: u64,
    payloads: Payloads,
    busy_ticks: u64,
    last_progress: u64,
}

/// What the totals must know of the time before them.
#[derive(Default)]
pub struct Past {
    pub is_paused: bool,
    /// The entry record of the call that made each persistent request.
    pub persistent: FxHashMap<u64, Vec<u64>>,
}

#[derive(Clone, Default)]
pub struct Digest {
    /// What began before these ticks is in the log, and is left out.
    pub from: u64,
    /// What each thread starts with.
    first_payloads: Payloads,
    sums: Sums,
    /// By stream.
    threads: FxHashMap<u32, (Decoder, Thread)>,
    next_sample_block: u32,
    /// When MPI was up. Sums of samples have no times, so those outside the run are left out.
    pub start: Option<u64>,
    /// When MPI was shut down. What is open then ends there.
    pub shutdown: Option<u64>,
}

impl Digest {
    pub fn new(from: u64, past: Past) -> Self {
        let mut digest = Self { from, start: Some(from), ..Self::default() };
        if past.is_paused {
            digest.sums.add(PAUSED, [1, from.wrapping_neg(), 0]);
        }
        for (request, record) in past.persistent {
            if let Some(Event::Entry(entry, arguments)) = Event::decode(&record) {
                let function = &FUNCTIONS[usize::from(entry.function)];
                let exit = Exit::words(0, request);
                digest.first_payloads.of(function, arguments, Exit::from_words(&exit));
            }
        }
        digest
    }

    pub fn add(&mut self, header: Header, payload: Vec<u8>) {
        if header.stream == SAMPLES {
            return self.add_samples(header, payload);
        }
        let (decoder, thread) = self.threads.entry(header.stream).or_insert_with(|| {
            let (from, payloads) = (self.from, self.first_payloads.clone());
            let regions = RegionTimes::new(from);
            (Decoder::default(), Thread { from, payloads, regions, ..Thread::default() })
        });
        if header.sequence < thread.next_block {
            return;
        }
        thread.next_block = header.sequence + 1;
        decoder.start_block(payload, header.ticks, false);
        while let Ok(Some(record)) = decoder.next_record() {
            thread.add(record, &mut self.sums);
        }
    }

    fn add_samples(&mut self, header: Header, payload: Vec<u8>) {
        if header.sequence < self.next_sample_block {
            return;
        }
        self.next_sample_block = header.sequence + 1;
        let mut decoder = Decoder::default();
        decoder.start_block(payload, header.ticks, false);
        while let Ok(Some(Record::Words { words, ticks })) = decoder.next_record() {
            let is_in_run = |sample: &Sample| {
                ticks >= self.from
                    && self.start.is_some_and(|start| sample.ticks >= start)
                    && self.shutdown.is_none_or(|end| sample.ticks < end)
            };
            if let Some(sample) = Sample::from_words(words, ticks).filter(is_in_run) {
                let kind = if sample.is_blocked { Summed::Blocked } else { Summed::Running };
                self.sums.add((kind, sample.path, sample.thread), [1, sample.microseconds, 0]);
            }
        }
    }

    /// The totals as they would be if the process ended now, with these blocks open.
    pub fn totals(&self, open: Vec<(Header, Vec<u8>)>, now: impl FnOnce() -> u64) -> Vec<Totals> {
        let mut last = self.clone();
        open.into_iter().for_each(|(header, payload)| last.add(header, payload));
        let stamp = now();
        let now = self.shutdown.unwrap_or(stamp);
        let (mut busy_ticks, mut last_progress) = (0, 0);
        for (_, thread) in last.threads.values_mut() {
            thread.end(now, &mut last.sums);
            busy_ticks = thread.busy_ticks.max(busy_ticks);
            last_progress = thread.last_progress.max(last_progress);
        }
        let threads = last.threads.keys().filter(|&&stream| stream < FIRST_FILE_ONLY).count();
        last.sums.add((Summed::Busiest, 0, 0), [threads as u64, busy_ticks, 0]);
        last.sums.add((Summed::LastProgress, 0, 0), [0, last_progress, 0]);
        if last.sums.0.get(&PAUSED).is_some_and(|[open, ..]| *open == 1) {
            last.sums.add(PAUSED, [0, now, 0]);
        }
        let mut sums = Vec::new();
        for ((kind, id, site), [count, ticks, bytes]) in last.sums.0 {
            sums.push(Sum { kind, id, site, count, ticks, bytes });
        }
        let parts = sums.len().div_ceil(SUMS_IN_PART) as u32;
        let part =
            |(part, sums): (u32, &[Sum])| Totals { ticks: stamp, part, parts, sums: sums.to_vec() };
        (0..).zip(sums.chunks(SUMS_IN_PART)).map(part).collect()
    }
}

/// Any thread may end a pause, and blocks come in any order, so this takes each start away and adds
/// each end. Its count is 1 during a pause.
const PAUSED: (Summed, u32, u32) = (Summed::Paused, 0, 0);

impl Thread {
    fn add(&mut self, record: Record, sums: &mut Sums) {
        let (words, ticks) = match record {
            Record::Words { words, ticks } => (words, ticks),
            Record::Fold { count, inside_ticks, .. } => {
                let values = [count.into(), inside_ticks.into(), 0];
                return self.count(self.last_returned, values, sums);
            }
        };
        match Event::decode(words) {
            Some(Event::Entry(entry, arguments)) => {
                self.last_ticks = ticks;
                self.open.push((entry, ticks, self.arguments.len()));
                self.arguments.extend_from_slice(arguments);
            }
            Some(Event::Exit(words)) => self.leave(Exit::from_words(words), ticks, sums),
            Some(Event::Marker(Marker::Abandoned)) => {
                self.leave(Exit::from_words(&Exit::words(Exit::LEFT, 0)), self.last_ticks, sums)
            }
            Some(Event::Marker(Marker::Enter { scope: Scope::User, key, .. })) => {
                self.regions.enter(key as u32, ticks);
                if ticks >= self.from {
                    sums.add((Summed::Region, key as u32, 0), [1, 0, 0]);
                }
            }
            Some(Event::Marker(Marker::Leave { scope: Scope::User, key })) => {
                self.regions.leave(key as u32, ticks, |name, ticks| sums.add_to_region(name, ticks))
            }
            Some(Event::Marker(Marker::Range { name, ticks: length })) if ticks >= self.from => {
                sums.add((Summed::Region, name, 0), [1, length.min(ticks - self.from), 0]);
            }
            Some(Event::Marker(Marker::File(access))) if ticks >= self.from => {
                let Amounts { count, inside_ticks, bytes, .. } = access.amounts;
                sums.add((Summed::File, access.purpose.code(), 0), [count, inside_ticks, bytes]);
            }
            Some(Event::Marker(Marker::Ended)) => self.end(ticks, sums),
            Some(Event::Marker(Marker::Paused(_))) if ticks < self.from => {}
            Some(Event::Marker(Marker::Paused(true))) => {
                sums.add(PAUSED, [1, ticks.wrapping_neg(), 0])
            }
            Some(Event::Marker(Marker::Paused(false))) => sums.add(PAUSED, [u64::MAX, ticks, 0]),
            _ => {}
        }
    }

    /// What is still open has lasted until `now`.
    fn end(&mut self, now: u64, sums: &mut Sums) {
        while !self.open.is_empty() {
            self.leave(None, now, sums);
        }
        self.regions.end_all(now, |name, ticks| sums.add_to_region(name, ticks));
    }

    fn leave(&mut self, exit: Option<Exit>, now: u64, sums: &mut Sums) {
        let Some((entry, start, first)) = self.open.pop() else { return };
        let function = &FUNCTIONS[usize::from(entry.function)];
        let moved = self.payloads.of(function, &self.arguments[first..], exit);
        let is_idle = is_idle(function, &self.arguments[first..], exit);
        self.arguments.truncate(first);
        (self.last_returned, self.last_ticks) = ((entry, start), now);
        if !is_idle {
            self.last_progress = exit.map_or(start, |_| now);
        }
        if start < self.from {
            return;
        }
        self.count((entry, start), [1, now.saturating_sub(start), moved.bytes], sums);
        if moved.is_foreign {
            sums.add((Summed::ForeignStarts, 0, 0), [1, 0, 0]);
        }
        if moved.messages > 0 && !entry.hidden {
            sums.add((Summed::Messages, 0, 0), [moved.messages, 0, moved.message_bytes]);
        }
    }

    fn count(&mut self, (entry, start): (Entry, u64), values: [u64; 3], sums: &mut Sums) {
        if entry.hidden || start < self.from {
            return;
        }
        sums.add((Summed::Call, entry.function.into(), entry.site), values);
        let category = FUNCTIONS[usize::from(entry.function)].category();
        if self.open.is_empty() && category != Category::Lifecycle {
            self.busy_ticks += values[1];
        }
    }
}
