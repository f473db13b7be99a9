//! A guess at the machine that recorded a trace, from the trace's quicker messages and calls.

use std::collections::BTreeMap;

use rankscope_query::seconds;
use rankscope_trace::{Category, Table, Trace, TraceError, View, view};
use rustc_hash::FxHashMap;

use super::{Machine, Placement, SizeCost, Sizes, Topology, Transport};

view! { Timed of messages { bytes, send_ns, recv_ns } }
view! { Sized of calls { function, bytes, duration_ns } }

/// Of each table.
const MOST_CHUNKS: usize = 8;

/// By the next power of two: the sizes and the times.
#[derive(Default)]
struct BySize(BTreeMap<u32, Vec<(i64, u64)>>);

impl BySize {
    fn add(&mut self, bytes: u64, ns: i64) {
        self.0.entry(u64::BITS - bytes.leading_zeros()).or_default().push((ns.max(0), bytes));
    }

    /// The lower quartile of each size, since the others include waiting.
    fn quick(self) -> BTreeMap<u32, (i64, u64)> {
        let quartile = |mut all: Vec<_>| {
            let place = all.len() / 4;
            *all.select_nth_unstable(place).1
        };
        self.0.into_iter().map(|(class, all)| (class, quartile(all))).collect()
    }
}

fn sample<V: View>(table: &Table<V>, mut visit: impl FnMut(&V)) -> Result<(), TraceError> {
    let step = table.chunks().len().div_ceil(MOST_CHUNKS).max(1);
    table.chunks().iter().step_by(step).try_for_each(|chunk| table.for_each_in(chunk, &mut visit))
}

impl Machine {
    /// With the ranks where they were. Without a `calibrated` one, it is a guess.
    pub fn that_recorded(trace: &Trace, calibrated: Option<&Self>) -> Result<Self, TraceError> {
        let own = calibrated.cloned().map_or_else(|| Self::guessed(trace), Ok)?;
        let placement = Placement::Listed(
            trace.meta().ranks.iter().map(|rank| rank.host.unwrap_or(0)).collect(),
        );
        let (nodes, topology, assumed) = (None, Topology::Flat, Vec::new());
        Ok(Self { placement, nodes, topology, cpu_speed: 1.0, assumed, ..own })
    }

    /// A message's time and those of its calls all include some waiting, so the least counts.
    fn guessed(trace: &Trace) -> Result<Self, TraceError> {
        let [mut messages, mut sends, mut receives] = <[BySize; 3]>::default();
        sample(&trace.table()?, |&Timed { bytes, send_ns, recv_ns }| {
            recv_ns
                .into_iter()
                .for_each(|recv_ns| messages.add(bytes, recv_ns.saturating_sub(send_ns)))
        })?;
        let functions = trace.meta().functions.iter();
        let categories =
            FxHashMap::from_iter(functions.map(|function| (function.name, function.category)));
        sample(&trace.table()?, |&Sized { function, bytes, duration_ns }| {
            match categories.get(&function).zip(duration_ns).filter(|_| bytes > 0) {
                Some((Category::Send, ns)) => sends.add(bytes, ns),
                Some((Category::Receive | Category::Wait | Category::SendReceive, ns)) => {
                    receives.add(bytes, ns)
                }
                _ => {}
            }
        })?;
        let (sends, receives) = (sends.quick(), receives.quick());
        let size = |(class, (one_way_ns, bytes)): (u32, (i64, u64))| {
            // A call with several messages has the sum of their bytes.
            let of = |calls: &BTreeMap<_, (i64, _)>| {
                calls.range(class..).next().map_or(0, |(_, call)| call.0)
            };
            let receive_ns = of(&receives).min(one_way_ns);
            let [send_s, receive_s] =
                [of(&sends).min(one_way_ns - receive_ns), receive_ns].map(seconds);
            SizeCost { bytes, extra_s: send_s + receive_s, send_s, receive_s }
        };
        let mut sizes = Vec::from_iter(messages.quick().into_iter().map(size));
        // Nothing is known of the larger messages of collectives.
        sizes.extend(
            sizes
                .last()
                .filter(|last| last.bytes < 1 << 60)
                .map(|&last| SizeCost { bytes: 1 << 60, ..last }),
        );
        let network = Transport {
            sizes: Sizes(sizes),
            assumed: Vec::new(),
            ..Transport::line(0.0, f64::INFINITY)
        };
        let path = "the machine that recorded the trace".into();
        Ok(Self { path, within_node: network.clone(), network, ..Self::default() })
    }
}
