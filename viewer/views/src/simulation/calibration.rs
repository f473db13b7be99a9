//! What `calibrate` prints.

use itertools::chain;
use rankscope_display::table::Listing;
use rankscope_models::{Fit, Refusal};
use rankscope_simulation::machine::{Calibration, PathTimes, Processor};
use rankscope_text::format::{bandwidth, bytes, printable, round_bytes, seconds};

use crate::fit::sheets;
use crate::text::{WIDTH, hanging, notes, paragraphs};
use crate::words::counted;

/// `fits` are those of the paths that were measured, the one within a node first.
pub fn text(calibration: &Calibration, fits: &[Result<Fit, Refusal>]) -> String {
    let Calibration { mpi_library, nodes, processor, within_node, network, collectives, .. } =
        calibration;
    let &Processor { ref hosts, busy_ranks, operations_per_s, memory_bytes_per_s, .. } = processor;
    let rates = |[alone, busy]: [String; 2]| match busy_ranks {
        1 => alone,
        _ => format!("{alone} alone, {busy} for each of {busy_ranks} ranks"),
    };
    let (ranks, hosts) = (counted(nodes.len() as u64, "rank"), counted(hosts.len() as u64, "node"));
    let heading = vec![
        format!("Machine      {ranks} on {hosts}, with {}", printable(mpi_library)),
        format!(
            "Processor    {}",
            rates(operations_per_s.map(|rate| format!("{:.1} Gflop/s", rate / 1e9)))
        ),
        format!("Memory       {}", rates(memory_bytes_per_s.map(bandwidth))),
    ];
    let paths = [("Within a node", within_node), ("Between nodes", network)];
    let paths = paths.into_iter().filter_map(|(title, times)| Some((title, times.as_ref()?)));
    let paths = paths.zip(fits).flat_map(|((title, times), fit)| {
        let models = match fit {
            Ok(fit) => sheets::parameters(fit).lines(WIDTH),
            Err(refusal) => hanging("", &format!("No model fits: {refusal}"), WIDTH),
        };
        [path(title, times), models]
    });
    let ends = collectives
        .iter()
        .filter_map(|own| Some((&own.name, *own.times_s.first()?, *own.times_s.last()?)));
    let listing = Listing::of(ends)
        .text("Collective", |(name, ..)| name)
        .number("Smallest", |(_, (_, time_s), _)| seconds(time_s))
        .number("Largest", |(.., (size, time_s))| {
            format!("{} for {}", seconds(time_s), round_bytes(size))
        });
    paragraphs(chain!(
        [heading],
        paths,
        [listing.sheet().lines(WIDTH), notes(&calibration.notes, WIDTH)]
    ))
}

fn path(title: &str, times: &PathTimes) -> Vec<String> {
    let [send, receive] = times.overheads_s(&times.sizes[0]).map(seconds);
    let [poll, gap] = [times.poll_s, times.gap_s].map(seconds);
    let mut rates = format!(
        "{} in a stream one way, {} both ways",
        bandwidth(times.bandwidth_bytes_per_s),
        bandwidth(times.both_ways_bytes_per_s)
    );
    if times.pairs > 1 {
        rates += &format!(", {} for {} pairs", bandwidth(times.all_pairs_bytes_per_s), times.pairs);
    }
    if times.burst_bytes() > 0 {
        rates += &format!("; {} at once after a rest", bytes(times.burst_bytes()));
    }
    let progress = if times.progresses_outside_mpi {
        "also while their ranks compute"
    } else {
        "only inside MPI calls"
    };
    let facts = [
        ("Latency      ", seconds(times.sizes[0].one_way_s)),
        ("Bandwidth    ", rates),
        (
            "Overhead     ",
            format!("{send} to send, {receive} to receive, {poll} to poll, a gap of {gap}"),
        ),
        (
            "Eager limit  ",
            format!("{}; larger messages move {progress}", bytes(times.eager_limit_bytes)),
        ),
    ];
    chain!([title.to_owned()], facts.iter().flat_map(|(label, text)| hanging(label, text, WIDTH)))
        .collect()
}
