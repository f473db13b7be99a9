//! `fit` on a traced ping-pong, beside NetPIPE. A machine can change speed between runs, as when a
//! virtual one's cores move, so the two take turns and the median of the pairs' ratios is compared.

use rankscope_tests::{Mpi, Sandbox, median};
use serde_json::Value;

const TURNS: usize = 9;

/// The bytes and seconds of each size.
fn netpipe(sandbox: &Sandbox, launch: &str, flags: &str) -> Vec<[f64; 2]> {
    sandbox.run(&format!("{launch} NPopenmpi -p 0 {flags} -o np.out"));
    let row = |line: &str| {
        let numbers: Vec<f64> = line.split_whitespace().map(|word| word.parse().unwrap()).collect();
        // The time column has too few digits; the rate is in 2^20 bits per second.
        [numbers[0], numbers[0] * 8.0 / (numbers[1] * 1_048_576.0)]
    };
    sandbox.read("np.out").lines().map(row).collect()
}

fn main() {
    let sandbox = Sandbox::default();
    let launch = format!("{} --mca mpi_yield_when_idle 0", Mpi::OPEN_MPI.run(2));
    let (mut latencies, mut bandwidths) = (Vec::new(), Vec::new());
    println!(
        "{:>24} {:>24}\n{:>12}{:>12} {:>12}{:>12}",
        "latency, ns", "bandwidth, GB/s", "fit", "NetPIPE", "fit", "NetPIPE"
    );
    for _ in 0..TURNS {
        let small = netpipe(&sandbox, &launch, "-n 2000 -u 8");
        sandbox.run(&format!("rankscope record --force -- {launch} rankscope-workloads pingpong"));
        let large = netpipe(&sandbox, &launch, "-n 20 -l 2097152 -u 8388608");
        let fit: Value =
            serde_json::from_str(&sandbox.run("rankscope fit rankscope-trace --json").stdout)
                .unwrap();
        let best =
            fit["models"].as_array().unwrap().iter().find(|model| model["name"] == fit["best"]);
        let segments = best.unwrap()["segments"].as_array().unwrap();
        let latency = [
            segments[0]["latency_s"].as_f64().unwrap(),
            median(&small.iter().map(|[_, seconds]| *seconds).collect::<Vec<_>>()),
        ];
        let bandwidth = [
            segments.last().unwrap()["bandwidth_bytes_per_s"].as_f64().unwrap(),
            median(&large.iter().map(|[bytes, seconds]| bytes / seconds).collect::<Vec<_>>()),
        ];
        println!(
            "{:>12.0}{:>12.0} {:>12.2}{:>12.2}",
            latency[0] * 1e9,
            latency[1] * 1e9,
            bandwidth[0] / 1e9,
            bandwidth[1] / 1e9
        );
        latencies.push(latency[0] / latency[1]);
        bandwidths.push(bandwidth[0] / bandwidth[1]);
    }
    println!(
        "\nfit over NetPIPE, median of {TURNS}: latency {:.2}, bandwidth {:.2}",
        median(&latencies),
        median(&bandwidths)
    );
}
