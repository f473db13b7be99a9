//! From the times that `calibrate` has measured to a machine file.

use std::path::Path;

use rankscope_calls::{Class, FUNCTIONS, Flow, Function};
use rankscope_models::{CacheLevel, Fit, Options, Point, Refusal, Test, median};
use serde::Serialize;
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{Array, Item, KeyMut};

use super::file::{MachineFile, ModelTable, ProcessorTable, SizeTable, TopologyTable, unlocated};
use super::save::SixDigits;
use super::values::{Bytes, Count, Rate, Seconds, Share, Table, Times};
use super::{Machine, Processor};
use crate::SimulationError;
use crate::collectives::{Algorithm, Member};
use crate::engine::{Op, Program, play};

/// Those with a root are each followed by a barrier, or the root would run ahead.
pub const MEASURED_COLLECTIVES: [Flow; 6] = [
    Flow::Barrier,
    Flow::Allreduce,
    Flow::Broadcast,
    Flow::Reduce,
    Flow::Allgather,
    Flow::Alltoall,
];
/// If an exchange takes this many times the processors' own work, they waited for the wire.
const WAITING: f64 = 2.5;
/// Of small messages and of the bandwidth: what the model misses even on a quiet machine.
const LEAST_NOISE: [f64; 2] = [0.1, 0.03];
const HEADING: &str =
    "# Measured by `rankscope calibrate`. The manual's page on predictions explains the keys.\n";

/// It serialises to the JSON of `rankscope calibrate`.
#[derive(Serialize)]
pub struct Calibration {
    pub mpi_library: String,
    /// Each rank's.
    pub nodes: Vec<u32>,
    pub cores_per_node: u32,
    pub processor: Processor,
    pub within_node: Option<PathTimes>,
    pub network: Option<PathTimes>,
    pub collectives: Vec<CollectiveTimes>,
    pub notes: Vec<String>,
}

/// Between rank 0 and one other.
#[derive(Default, Serialize)]
pub struct PathTimes {
    pub eager_limit_bytes: u64,
    /// From 0, rising.
    pub sizes: Vec<SizeTimes>,
    /// Between small messages in a stream.
    pub gap_s: f64,
    /// Of a poll that finds nothing.
    pub poll_s: f64,
    pub progresses_outside_mpi: bool,
    /// Of large messages: one way, and the sum of both ways.
    pub bandwidth_bytes_per_s: f64,
    pub both_ways_bytes_per_s: f64,
    /// The sums for so many pairs at once.
    pub pairs: usize,
    pub all_pairs_bytes_per_s: f64,
    pub all_pairs_both_ways_bytes_per_s: f64,
    pub bandwidth_noise: f64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct SizeTimes {
    pub bytes: u64,
    /// After a rest, of bytes that have just been written.
    pub one_way_s: f64,
    /// In MPI: for a receiver that waits, and for a message that has come.
    pub send_s: f64,
    pub receive_s: f64,
    /// Of one message each way.
    pub exchange_s: f64,
    /// How far the rounds differ, as a share.
    pub noise: f64,
}

#[derive(Serialize)]
pub struct CollectiveTimes {
    pub name: Test,
    #[serde(skip)]
    function: &'static Function,
    /// The bytes for each rank, and the time.
    pub times_s: Vec<(u64, f64)>,
}

impl CollectiveTimes {
    pub fn new(flow: Flow, times_s: Vec<(u64, f64)>) -> Self {
        let is_plain = |function: &&Function| {
            function.class == Class::Collective(flow)
                && function.is_blocking()
                && !function.has_varying_counts()
        };
        let function = FUNCTIONS.iter().find(is_plain).expect("each has a blocking form");
        Self { name: Test::new(function.name), function, times_s }
    }

    pub fn has_root(flow: Flow) -> bool {
        matches!(flow, Flow::Broadcast | Flow::Reduce)
    }
}

impl PathTimes {
    /// Hockney's and Gunawan-Cai's models of the one-way times, and a piecewise one.
    pub fn fit(&self, caches: &[CacheLevel]) -> Result<Fit, Refusal> {
        let point = |size: &SizeTimes| Point {
            bytes: size.bytes,
            ranks: None,
            time_s: size.one_way_s,
            measurements: 1,
        };
        Fit::of(
            self.sizes.iter().map(point).collect(),
            &Options { caches: caches.to_vec(), ..Options::default() },
        )
    }

    /// The work of the sender's and of the receiver's processor, as timed alone. A time that includes
    /// waiting, as all above the eager limit may, follows from the least cost of a byte below it. There,
    /// each side also sends and receives one empty message, for the rendezvous.
    fn own_work_s(&self, size: &SizeTimes) -> [f64; 2] {
        let (first, limit) = (&self.sizes[0], self.eager_limit_bytes);
        let sides: [fn(&SizeTimes) -> f64; 2] = [|size| size.send_s, |size| size.receive_s];
        sides.map(|of| {
            let telling =
                self.sizes.iter().filter(|other| (limit / 8 + 1..=limit).contains(&other.bytes));
            let slopes = telling.map(|other| (of(other) - of(first)).max(0.0) / other.bytes as f64);
            let line_s = of(first) + slopes.reduce(f64::min).unwrap_or(0.0) * size.bytes as f64;
            match size.bytes > limit {
                true if self.progresses_outside_mpi => 2.0 * of(first),
                true => line_s + first.send_s + first.receive_s,
                false if of(size) < WAITING * line_s => of(size),
                false => line_s,
            }
        })
    }

    fn waits_for_wire(&self, size: &SizeTimes) -> bool {
        size.exchange_s > WAITING * self.own_work_s(size).iter().sum::<f64>()
    }

    /// Whether a link, and not the processors, limits large messages.
    pub fn has_slow_link(&self) -> bool {
        self.sizes.last().is_some_and(|largest| self.waits_for_wire(largest))
    }

    /// What large messages are ahead of the stream, if a rest has come before.
    pub fn burst_bytes(&self) -> u64 {
        let ahead = |size: &SizeTimes| {
            size.bytes as f64
                - (size.one_way_s - self.sizes[0].one_way_s) * self.bandwidth_bytes_per_s
        };
        // The first sizes that exceed it tell it best, since the error of the bandwidth grows with the size.
        let within = self.sizes.iter().rposition(|size| ahead(size) > 0.6 * size.bytes as f64);
        let exceeding = self
            .sizes
            .iter()
            .skip(within.map_or(0, |place| place + 1))
            .filter(|size| size.bytes >= 1024);
        let mut bytes = Vec::from_iter(exceeding.take(3).map(ahead));
        bytes.extend(self.sizes.last().filter(|_| bytes.is_empty()).map(ahead));
        if self.has_slow_link() { median(bytes).max(0.0) as u64 } else { 0 }
    }

    /// The sender's and the receiver's overhead. They add up to an exchange, unless that waits for the wire.
    pub fn overheads_s(&self, size: &SizeTimes) -> [f64; 2] {
        let [send_s, receive_s] = self.own_work_s(size);
        let waits = self.has_slow_link() && self.waits_for_wire(size);
        let busy_s = if waits { send_s + receive_s } else { size.exchange_s };
        let send_s = busy_s * send_s / (send_s + receive_s);
        [send_s, (busy_s - send_s).min(size.one_way_s)]
    }

    fn table(&self, is_network: bool) -> ModelTable {
        let (latency_s, burst_bytes) = (self.sizes[0].one_way_s, self.burst_bytes());
        let rates = self.sizes.iter().map(|size| size.bytes as f64 / size.one_way_s);
        let best_rate = rates.fold(self.bandwidth_bytes_per_s, f64::max);
        let has_slow_link = self.has_slow_link();
        let rate = if has_slow_link { self.bandwidth_bytes_per_s } else { best_rate };
        let size = |size: &SizeTimes| {
            let on_wire_s = size.bytes.saturating_sub(burst_bytes) as f64 / rate;
            let extra_s = Seconds((size.one_way_s - latency_s - on_wire_s).max(0.0));
            let [send_s, receive_s] = self.overheads_s(size).map(|time_s| Some(Seconds(time_s)));
            unlocated(Table(SizeTable { bytes: Bytes(size.bytes), extra_s, send_s, receive_s }))
        };
        let link_rate = if is_network { self.link_bandwidth().unwrap_or(rate) } else { rate };
        let together = (self.all_pairs_both_ways_bytes_per_s.max(self.both_ways_bytes_per_s)
            / link_rate)
            .max(1.0);
        // Acknowledgements take a little of each direction.
        let together = if (1.8..2.0).contains(&together) { 2.0 } else { together };
        let in_a_row = (self.all_pairs_both_ways_bytes_per_s / link_rate).max(1.0);
        let takes_turns = is_network && has_slow_link && in_a_row < 0.9 * together;
        let of_sizes = median(self.sizes.iter().map(|size| size.noise));
        let noise =
            |measured: f64, least| Some(unlocated(Share((2.0 * measured).clamp(least, 1.0))));
        ModelTable {
            latency_s: Some(unlocated(Seconds(latency_s))),
            bandwidth_bytes_per_s: Some(unlocated(Rate(rate))),
            sizes: self.sizes.iter().map(size).collect(),
            eager_limit_bytes: Some(unlocated(Bytes(self.eager_limit_bytes))),
            gap_s: Some(unlocated(Seconds(self.gap_s))),
            poll_s: Some(unlocated(Seconds(self.poll_s))),
            progress_outside_mpi: Some(unlocated(self.progresses_outside_mpi)),
            together: has_slow_link.then(|| unlocated(Times(together))),
            together_in_a_row: takes_turns.then(|| unlocated(Times(in_a_row))),
            burst_bytes: (burst_bytes > 0).then(|| unlocated(Bytes(burst_bytes))),
            latency_noise: noise(of_sizes, LEAST_NOISE[0]),
            bandwidth_noise: if has_slow_link {
                noise(self.bandwidth_noise, LEAST_NOISE[1])
            } else {
                noise(of_sizes.max(self.bandwidth_noise), LEAST_NOISE[0])
            },
            ..ModelTable::default()
        }
    }

    /// Of a node's link, if several pairs get more than one.
    fn link_bandwidth(&self) -> Option<f64> {
        Some(self.all_pairs_bytes_per_s).filter(|&rate| rate > 1.1 * self.bandwidth_bytes_per_s)
    }
}

impl Calibration {
    pub fn machine_file(&self) -> Result<String, SimulationError> {
        let Processor { ref hosts, busy_ranks, operations_per_s, memory_bytes_per_s, noise } =
            self.processor;
        let borrowed = || {
            Some(ModelTable {
                borrowed: Some(unlocated(true)),
                ..self.within_node.as_ref()?.table(false)
            })
        };
        let link_bandwidth_bytes_per_s =
            self.network.as_ref().and_then(PathTimes::link_bandwidth).map(Rate);
        let mut file = MachineFile {
            cores_per_node: Some(Count(self.cores_per_node)),
            processor: Some(Table(ProcessorTable {
                hosts: hosts.clone(),
                busy_ranks: Count(busy_ranks),
                operations_per_s: operations_per_s.map(Rate),
                memory_bytes_per_s: memory_bytes_per_s.map(Rate),
                noise: Share(noise.min(1.0)),
            })),
            network: self
                .network
                .as_ref()
                .map(|times| times.table(true))
                .or_else(borrowed)
                .map(Table),
            within_node: self.within_node.as_ref().map(|times| Table(times.table(false))),
            topology: Some(Table(TopologyTable {
                link_bandwidth_bytes_per_s,
                ..TopologyTable::default()
            })),
            ..MachineFile::default()
        };
        let (mut machine, ranks) =
            (Machine::parse(&text(&file)?, Path::new("the calibration"))?, self.nodes.len() as u32);
        for &CollectiveTimes { ref name, function, ref times_s } in &self.collectives {
            let size = |&(bytes, time_s): &(u64, f64)| {
                let replay_s = |steps: u32| {
                    let left = vec![steps; ranks as usize];
                    play(
                        &machine,
                        &self.nodes,
                        &mut Loop { machine: &machine, function, block: bytes, left },
                    )
                    .ends_s[0]
                };
                // The first steps use up a link's burst.
                let replayed_s =
                    (replay_s(2 * Loop::STEPS) - replay_s(Loop::STEPS)) / f64::from(Loop::STEPS);
                let extra_s = Seconds((time_s - replayed_s).max(0.0));
                unlocated(Table(SizeTable { bytes: Bytes(bytes), extra_s, ..SizeTable::default() }))
            };
            let table = ModelTable {
                ranks: Some(Count(ranks)),
                sizes: times_s.iter().map(size).collect(),
                ..ModelTable::default()
            };
            file.collectives.0.insert(unlocated(name.to_string()), Table(table));
            // Later loops have barriers in them.
            machine = Machine::parse(&text(&file)?, &machine.path)?;
        }
        text(&file)
    }
}

/// The loop in which a collective was timed.
struct Loop<'a> {
    machine: &'a Machine,
    function: &'static Function,
    block: u64,
    /// Each rank's steps.
    left: Vec<u32>,
}

impl Loop<'_> {
    const STEPS: u32 = 32;
}

impl Program for Loop<'_> {
    fn starts_s(&self) -> Vec<f64> {
        vec![0.0; self.left.len()]
    }

    fn next(&mut self, actor: usize, _: f64, ops: &mut Vec<Op>) {
        let (step, size, position) = (self.left[actor], self.left.len() as u32, actor as u32);
        let own = Algorithm::of(self.function).map(|algorithm| (algorithm, self.block, ""));
        let barrier = self.function.flow().is_some_and(CollectiveTimes::has_root).then_some((
            Algorithm::Barrier,
            0,
            "barrier",
        ));
        for (number, (algorithm, block, test)) in
            (0..).zip(own.into_iter().chain(barrier)).filter(|_| step > 0)
        {
            let (instance, rank_at) = (u64::from(2 * step) + number, |position| position);
            Member { instance, rank_at, size, position, root: 0, block, ops }.add(
                algorithm,
                test,
                self.machine,
            );
        }
        self.left[actor] = step.saturating_sub(1);
    }
}

fn text(file: &MachineFile) -> Result<String, SimulationError> {
    let mut document = toml_edit::ser::to_document(file).map_err(|cause| {
        SimulationError::file(Path::new("the calibration"), cause, "run it again")
    })?;
    SixDigits.visit_document_mut(&mut document);
    Layout.visit_document_mut(&mut document);
    Ok(format!("{HEADING}{document}"))
}

/// Gives each table a heading, and each size a line.
struct Layout;

impl VisitMut for Layout {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut, item: &mut Item) {
        *item = std::mem::take(item).into_table().map_or_else(|other| other, Item::Table);
        item.as_table_mut()
            .into_iter()
            .for_each(|table| table.set_implicit(key.get() == "collectives"));
        visit_mut::visit_table_like_kv_mut(self, key, item);
    }

    fn visit_array_mut(&mut self, array: &mut Array) {
        if array.iter().all(|value| value.is_inline_table()) {
            array.iter_mut().for_each(|value| value.decor_mut().set_prefix("\n    "));
            array.set_trailing_comma(true);
            array.set_trailing("\n");
        }
    }
}
