//! The manual's comparison: one run of 10 million calls under rankscope and under EZTrace.

use rankscope_tests::{Mpi, Sandbox, bytes_below, median};

const ROUNDS: u64 = 1_700_000;
const CALLS: f64 = (2 * 3 * ROUNDS) as f64;
const TURNS: usize = 5;

fn row(name: &str, unit: &str, [own, peer]: [f64; 2]) {
    println!("| {name} | {own:.1} {unit} | {peer:.1} {unit} | {:.1} |", peer / own);
}

fn main() {
    let (sandbox, mpi) = (Sandbox::with_timeout(1800), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "basics.c", "-O2");
    let mut times_s = [const { Vec::new() }; 3];
    for _ in 0..TURNS {
        sandbox.run("rm -rf trace app_trace");
        for (prefix, times_s) in
            ["", "rankscope record -o trace --", "eztrace -t openmpi"].iter().zip(&mut times_s)
        {
            let command = format!(
                "env OMPI_MCA_mpi_yield_when_idle=0 {} {prefix} ./app ring {ROUNDS}",
                mpi.run(2)
            );
            times_s.push(sandbox.measure(&command).1[0]);
        }
    }
    let [untraced_s, own_s, peer_s] = times_s.map(|times| median(&times));
    let turns = [(); 3].map(|()| {
        sandbox.run("rm -f trace/meta.json");
        let (summary, own) = sandbox.measure("rankscope summary --json trace");
        assert_eq!(summary.json()["messages"]["count"], 2 * ROUNDS);
        [own, sandbox.measure("sh -c 'otf2-print app_trace/eztrace_log.otf2 > /dev/null'").1]
    });
    let [own, peer] = [0, 1].map(|tool| [0, 1].map(|at| median(&turns.map(|turn| turn[tool][at]))));
    let per_call = |dir: &str, suffix| bytes_below(&sandbox.path(dir), suffix) as f64 / CALLS;

    println!("| | rankscope | EZTrace | Ratio |\n|---|--:|--:|--:|");
    row(&format!("The run, which takes {untraced_s:.1} s untraced"), "s", [own_s, peer_s]);
    row(
        "Written while it runs, for each call",
        "B",
        [per_call("trace/raw", ""), per_call("app_trace", "")],
    );
    row(
        "The tables, for each call",
        "B",
        [per_call("trace", ".parquet"), per_call("app_trace", "")],
    );
    row("From its end to a profile; or `otf2-print`", "s", [own[0], peer[0]]);
    row("Memory for that", "MiB", [own[1], peer[1]]);
}
