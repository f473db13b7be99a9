//! Measures the machine that a launcher's ranks run on, as far as their places allow.

mod path;
mod processor;
mod trials;

use rankscope_guest::mpi::World;
use rankscope_job::host;
use rankscope_models::median;
use rankscope_simulation::machine::{
    Calibration, CollectiveTimes, MEASURED_COLLECTIVES, PathTimes, Processor,
};

use self::path::{noise, repeats, typical};
use self::trials::{BUFFER_BYTES, Kind, Trial};
pub use self::trials::{Bench, rest};

const HOST_NAME_BYTES: usize = 64;
const ROUNDS: usize = 3;
const VERY_NOISY: f64 = 0.2;
const COLLECTIVE_S: f64 = 5e-3;
/// A run's computation differs by this much from the next one's, even on a quiet machine.
const LEAST_PROCESSOR_NOISE: f64 = 0.05;

/// The hosts' names, and each rank's place among them. All ranks call it.
pub fn places(world: &World) -> Option<(Vec<String>, Vec<u32>)> {
    let mut own = host::name().into_bytes();
    own.resize(HOST_NAME_BYTES, 0);
    let (mut hosts, mut nodes) = (Vec::new(), Vec::new());
    for name in
        world.all_gather(&own, &vec![HOST_NAME_BYTES as i32; world.size])?.chunks(HOST_NAME_BYTES)
    {
        let name = String::from_utf8_lossy(name).trim_end_matches('\0').to_owned();
        let node = hosts.iter().rposition(|known| *known == name).unwrap_or(hosts.len());
        hosts.extend((node == hosts.len()).then_some(name));
        nodes.push(node as u32);
    }
    Some((hosts, nodes))
}

/// On rank 0, while the others [follow](Bench::follow).
pub fn measure(bench: &mut Bench, hosts: Vec<String>, nodes: Vec<u32>) -> Calibration {
    let ranks_on = |node: u32| Vec::from_iter((0..nodes.len()).filter(|&rank| nodes[rank] == node));
    let (own, next) = (ranks_on(0), ranks_on(1));
    // The two ranks of a pair are far apart, as most are.
    let (low, high) = own.split_at(own.len().div_ceil(2));
    let mut path = |firsts: &[usize], seconds: &[usize]| {
        let pairs =
            Vec::from_iter(firsts.iter().zip(seconds).map(|(&first, &second)| [first, second]));
        (!pairs.is_empty()).then(|| path::measure(bench, &pairs))
    };
    let (within_node, network) = (path(low, high), path(&own, &next));
    let slowest = network.as_ref().or(within_node.as_ref());
    let collectives = slowest.map_or_else(Vec::new, |path| collectives(bench, path));

    let (cpus, ranks) = (host::cpus_online(), own.len() as u32);
    let notes = [
        (
            slowest.is_some_and(|path| path.bandwidth_noise > VERY_NOISY),
            "The times varied much, so predictions will have wide intervals. Calibrate again on idle nodes.",
        ),
        (
            network.is_none(),
            "All ranks were on one node, so [network] repeats [within_node]. To measure the network, start ranks on two nodes.",
        ),
        (
            within_node.is_none(),
            "Each rank had a node to itself, so the file describes runs with one rank on a node. Start as many on each as your runs have.",
        ),
    ];
    Calibration {
        mpi_library: bench.world.mpi.name(),
        cores_per_node: if network.is_some() { ranks } else { ranks.max(cpus) },
        processor: processor(bench, hosts, &own),
        nodes,
        within_node,
        network,
        collectives,
        notes: notes.into_iter().filter(|note| note.0).map(|note| note.1.to_owned()).collect(),
    }
}

fn alone(ranks: impl IntoIterator<Item = usize>) -> Vec<[usize; 2]> {
    ranks.into_iter().map(|rank| [rank; 2]).collect()
}

fn collectives(bench: &mut Bench, path: &PathTimes) -> Vec<CollectiveTimes> {
    let (size, largest) =
        (bench.world.size, path.sizes.last().map_or(0, |size| size.bytes as usize));
    let (ranks, most) = (alone(0..size), (largest.min(BUFFER_BYTES) / size).min(1 << 18));
    let mut of_one = |place: usize| {
        let sizes = [8, 1 << 10, 1 << 13, 1 << 16, 1 << 18]
            .into_iter()
            .filter(|&bytes| bytes <= most.max(8));
        let time = |bytes: usize| {
            let each_s = 4.0 * f64::from(size.ilog2()) * path.sizes[0].one_way_s
                + (bytes * size) as f64 / path.bandwidth_bytes_per_s;
            let trial = Trial {
                kind: Kind::Collective(place),
                bytes,
                repeats: repeats(each_s, COLLECTIVE_S),
                rest_s: 0.0,
            };
            (bytes as u64, median((0..ROUNDS).map(|_| typical(&bench.lead(trial, &ranks), 0))))
        };
        let times_s =
            if place == 0 { Vec::from_iter([0].map(time)) } else { sizes.map(time).collect() };
        CollectiveTimes::new(MEASURED_COLLECTIVES[place], times_s)
    };
    (0..MEASURED_COLLECTIVES.len()).map(&mut of_one).collect()
}

/// `own` are the ranks on the node of rank 0.
fn processor(bench: &mut Bench, hosts: Vec<String>, own: &[usize]) -> Processor {
    let trial = Trial { kind: Kind::Processor, bytes: 0, repeats: 3, rest_s: 0.0 };
    let mut rates = [Vec::new(), Vec::new()];
    for (busy, ranks) in (0..ROUNDS).flat_map(|_| [&own[..1], own].into_iter().enumerate()) {
        rates[busy].extend(bench.lead(trial, &alone(ranks.iter().copied())));
    }
    let rate =
        |place: usize| rates.each_ref().map(|all| median(all.iter().map(|both| both[place])));
    let noise = (2.0 * noise(rates[1].iter().map(|both| both[0]))).max(LEAST_PROCESSOR_NOISE);
    Processor {
        hosts,
        busy_ranks: own.len() as u32,
        operations_per_s: rate(0),
        memory_bytes_per_s: rate(1),
        noise,
    }
}
