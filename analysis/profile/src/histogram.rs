//! How long or how large things are, rank by rank, in octaves.

use std::ops::Range;

use rankscope_query::Window;
use rankscope_query::filter::Filter;
use rankscope_query::names::Names;
use rankscope_trace::{Category, Rank, Trace, view};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::Result;

view! { Message of messages { src, dst, tag, bytes, send_ns } }
view! {
    Call of calls {
        rank, thread, start_ns, span_ns, count, depth, function, site, duration_ns, bytes, peer, tag
    } with end_ns
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// The time between two calls. It counts if the second passes the filter.
    #[default]
    Computation,
    CallDuration,
    MessageSize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Bucket {
    pub count: u64,
    /// In nanoseconds or bytes.
    pub sum: f64,
    /// The largest, with its rank, thread and time.
    pub example: Option<(u64, Rank, u32, Window)>,
}

impl Bucket {
    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.sum += other.sum;
        if other.example.map(|(value, ..)| value) > self.example.map(|(value, ..)| value) {
            self.example = other.example;
        }
    }
}

/// Octave 0 holds the value 0, and octave k those from 2^(k − 1).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Histogram {
    pub buckets: FxHashMap<(Rank, u32), Bucket>,
}

pub fn octave(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// The least value of an octave.
pub fn octave_start(octave: u32) -> u64 {
    octave.checked_sub(1).map_or(0, |power| 1 << power.min(63))
}

/// Fills a histogram with what overlaps a window.
#[derive(Clone)]
struct Counter<'a> {
    window: Window,
    filter: &'a Filter,
    histogram: Histogram,
}

impl Histogram {
    /// Of what overlaps the window. Start-up and shutdown are left out.
    pub fn of(trace: &Trace, quantity: Quantity, window: Window, filter: &Filter) -> Result<Self> {
        let empty = Counter { window, filter, histogram: Self::default() };
        match quantity {
            Quantity::MessageSize => empty.count_messages(trace),
            _ => empty.count_calls(trace, quantity == Quantity::Computation),
        }
    }

    pub fn octaves(&self) -> Range<u32> {
        let octaves = || self.buckets.keys().map(|key| key.1);
        octaves().min().unwrap_or(0)..octaves().max().map_or(0, |last| last + 1)
    }
}

impl Counter<'_> {
    fn count_messages(&self, trace: &Trace) -> Result<Histogram> {
        let table = trace.table()?;
        let digest = |chunk: &_| {
            let mut part = self.clone();
            table.for_each_in(chunk, |&Message { src, dst, tag, bytes, send_ns }| {
                if self.filter.passes_message([dst.0; 2], tag, bytes) {
                    part.add((src, 0), Window::lasting(send_ns, Some(0)), bytes, 1);
                }
            })?;
            Ok(part)
        };
        let mut all = self.clone();
        table.fold_chunks(digest, |part| all.absorb(&part))?;
        Ok(all.histogram)
    }

    /// Their durations, or the gaps between them.
    fn count_calls(&self, trace: &Trace, of_gaps: bool) -> Result<Histogram> {
        let (table, names) = (trace.table::<Call>()?, Names::of(trace)?);
        let digest = |chunk: &_| {
            let mut part = self.clone();
            // Where a thread's first call starts and its last ends, for the gaps between chunks.
            let mut ends = FxHashMap::default();
            let mut matcher = self.filter.matcher(&names);
            table.for_each_batch(chunk, |calls| {
                for call in calls.iter().filter(|call| call.depth == 0) {
                    let (passes, lane) = (matcher.passes(call), (call.rank, call.thread));
                    let during = Window::new(call.start_ns, call.end_ns().unwrap_or(call.start_ns));
                    let start_ns = passes.then_some(call.start_ns);
                    if of_gaps {
                        let (_, last_ns) = ends.entry(lane).or_insert((start_ns, None));
                        part.add_gap(lane, last_ns.replace(during.end_ns), start_ns);
                    } else if let Some(ns) = call.duration_ns.filter(|_| passes)
                        && names.category(call.function) != Category::Lifecycle
                    {
                        part.add(lane, during, ns.max(0) as u64 / call.count.max(1), call.count);
                    }
                }
            })?;
            Ok((part, ends))
        };
        let mut all = self.clone();
        let mut last_ends = FxHashMap::default();
        table.fold_chunks(digest, |(part, ends)| {
            all.absorb(&part);
            for (lane, (first_ns, last_ns)) in ends {
                all.add_gap(lane, last_ends.insert(lane, last_ns).flatten(), first_ns);
            }
        })?;
        Ok(all.histogram)
    }

    fn add(&mut self, (rank, thread): (Rank, u32), during: Window, value: u64, count: u64) {
        let extent = Window::lasting(during.start_ns, Some(during.length_ns()));
        if extent.overlaps(self.window) && self.filter.has_rank(rank) {
            let example = Some((value, rank, thread, during));
            let bucket = Bucket { count, sum: value as f64 * count as f64, example };
            self.histogram.buckets.entry((rank, octave(value))).or_default().add(&bucket);
        }
    }

    fn add_gap(&mut self, lane: (Rank, u32), from_ns: Option<i64>, to_ns: Option<i64>) {
        if let (Some(from_ns), Some(to_ns)) = (from_ns, to_ns) {
            let gap = Window::new(from_ns, to_ns);
            self.add(lane, gap, gap.length_ns() as u64, 1);
        }
    }

    fn absorb(&mut self, other: &Self) {
        for (&key, bucket) in &other.histogram.buckets {
            self.histogram.buckets.entry(key).or_default().add(bucket);
        }
    }
}
