//! The sorts beside `sort_unstable`, and the 27-point exchange beside `MPI_Neighbor_alltoall`.

use rankscope_tests::{Mpi, Sandbox};
use serde_json::Value;

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().expect("the workload prints it")
}

fn main() {
    let sandbox = Sandbox::default();
    let launch = |ranks: usize, transport: &str| {
        let (run, yields) = (Mpi::OPEN_MPI.run(ranks), u8::from(ranks > 2));
        format!(
            "{run} --mca btl self,{transport} --mca mpi_yield_when_idle {yields} rankscope-workloads"
        )
    };
    println!(
        "{}",
        sandbox.run(&format!("{} sweep --keys 40M --repeats 9", launch(2, "vader"))).stdout
    );

    println!(
        "transport  ranks  speed-up at 8 B  wins at, B  loses from, B  auto over best, worst size"
    );
    for (transport, ranks) in [("tcp", 2), ("tcp", 8), ("vader", 2), ("vader", 8)] {
        let blocks = (3..18).map(|power| (1 << power).to_string()).collect::<Vec<_>>().join(",");
        let result =
            sandbox.json(&format!("{} stencil --block {blocks} --json", launch(ranks, transport)));
        let rows = result["measurements"].as_array().unwrap();
        let auto_over_best = rows.chunk_by(|a, b| a["bytes"] == b["bytes"]).map(|rows| {
            let [_mpi, straightforward, torus, auto] =
                [0, 1, 2, 3].map(|at| number(&rows[at], "time_s"));
            auto / straightforward.min(torus)
        });
        println!(
            "{transport:<9}  {ranks:>5}  {:>15.2}  {:>10}  {:>13}  {:>26.2}",
            number(&rows[2], "speedup"),
            result["crossover"]["wins_at_bytes"].to_string(),
            result["crossover"]["loses_from_bytes"].to_string(),
            auto_over_best.fold(0.0, f64::max)
        );
    }
}
