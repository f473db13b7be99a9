//! How long or how large things are, rank by rank, in octaves.

use std::ops::Range;

use rankscope_trace::rows::{Call, Message};
use rankscope_trace::{Category, Rank, Trace, TraceError};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use rankscope_query::Window;
use rankscope_query::filter::{self, Filter};
use rankscope_query::names::Names;
use rankscope_query::scan::fold_chunks;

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
        if other.example.map(|it| it.0) > self.example.map(|it| it.0) {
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

/// A thread's first and last call in a chunk: the computation between chunks lies between those.
type Ends = FxHashMap<(Rank, u32), (Option<i64>, i64)>;

impl Histogram {
    /// Of what overlaps the window. Start-up and shutdown are left out.
    pub fn of(
        trace: &Trace,
        quantity: Quantity,
        window: Window,
        filter: &Filter,
    ) -> Result<Self, TraceError> {
        let mut all = Self::default();
        let add = |into: &mut Self, rank: Rank, thread, during: Window, value: u64, count| {
            if Window::lasting(during.start_ns, Some(during.length_ns())).overlaps(window)
                && filter.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank.0))
            {
                let bucket = Bucket {
                    count,
                    sum: value as f64 * count as f64,
                    example: Some((value, rank, thread, during)),
                };
                into.buckets.entry((rank, octave(value))).or_default().add(&bucket);
            }
        };
        let add_gap = |into: &mut Self, (rank, thread), gap: Window| {
            add(into, rank, thread, gap, gap.length_ns() as u64, 1)
        };
        if quantity == Quantity::MessageSize {
            let table = trace.table::<Message>()?;
            let digest = |chunk: &_| {
                let mut part = Self::default();
                table.scan_chunk(
                    chunk,
                    Some(&["src", "dst", "tag", "bytes", "send_ns"]),
                    |rows| {
                        for it in rows
                            .iter()
                            .filter(|it| filter.passes_message([it.dst.0; 2], it.tag, it.bytes))
                        {
                            add(
                                &mut part,
                                it.src,
                                0,
                                Window::lasting(it.send_ns, Some(0)),
                                it.bytes,
                                1,
                            );
                        }
                    },
                )?;
                Ok(part)
            };
            return fold_chunks(&table, digest, |part| all.absorb(&part)).map(|()| all);
        }
        let (table, names) = (trace.table::<Call>()?, Names::of(trace)?);
        let columns =
            [&["rank", "thread", "start_ns", "span_ns", "count", "depth"][..], &filter::COLUMNS]
                .concat();
        let digest = |chunk: &_| {
            let (mut part, mut ends, mut matcher) =
                (Self::default(), Ends::default(), filter.matcher(&names));
            table.scan_chunk(chunk, Some(&columns), |calls| {
                for call in calls.iter().filter(|call| call.depth == 0) {
                    let (passes, lane) = (matcher.passes(call), (call.rank, call.thread));
                    let during = Window::new(call.start_ns, call.end_ns().unwrap_or(call.start_ns));
                    if quantity == Quantity::Computation {
                        let last = ends.get(&lane).map(|ends| ends.1);
                        ends.entry(lane).or_insert((passes.then_some(call.start_ns), 0)).1 =
                            during.end_ns;
                        last.filter(|_| passes).into_iter().for_each(|ns| {
                            add_gap(&mut part, lane, Window::new(ns, call.start_ns))
                        });
                    } else if let Some(ns) = call
                        .duration_ns
                        .filter(|_| passes && names.category(call.function) != Category::Lifecycle)
                    {
                        add(
                            &mut part,
                            call.rank,
                            call.thread,
                            during,
                            ns.max(0) as u64 / call.count.max(1),
                            call.count,
                        );
                    }
                }
            })?;
            Ok((part, ends))
        };
        let mut last_ns = FxHashMap::default();
        fold_chunks(&table, digest, |(part, ends)| {
            all.absorb(&part);
            for (lane, (first_ns, end_ns)) in ends {
                if let Some((from_ns, to_ns)) = last_ns.insert(lane, end_ns).zip(first_ns) {
                    add_gap(&mut all, lane, Window::new(from_ns, to_ns));
                }
            }
        })?;
        Ok(all)
    }

    pub fn octaves(&self) -> Range<u32> {
        let octaves = || self.buckets.keys().map(|key| key.1);
        octaves().min().unwrap_or(0)..octaves().max().map_or(0, |last| last + 1)
    }

    fn absorb(&mut self, other: &Self) {
        other
            .buckets
            .iter()
            .for_each(|(&key, bucket)| self.buckets.entry(key).or_default().add(bucket));
    }
}
