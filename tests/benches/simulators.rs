//! `predict` beside SimGrid's replay (Debian's `libsimgrid-dev`), a million ranks, and a million jobs.

use std::fs;

use rankscope_tests::{Ring, Sandbox, simgrid};

const RANKS: u32 = 64;
const NETWORK: &str = "[network]\nlatency_s = 2e-5\nbandwidth_bytes_per_s = 1e8\n";

fn main() {
    let sandbox = Sandbox::with_timeout(600);
    fs::write(sandbox.path("free.toml"), NETWORK).unwrap();
    fs::write(sandbox.path("shared.toml"), format!("{NETWORK}[topology]\n")).unwrap();
    if sandbox.attempt("command -v smpirun").status == 0 {
        Ring::with_calls(200_000, RANKS).write(&sandbox.path("ring"));
        let peer =
            simgrid::prepare(&sandbox, &sandbox.open("ring"), RANKS, r#"bw="1e8Bps" lat="10us""#);
        let ((peer, [peer_s, _]), (own, [own_s, _])) = (
            sandbox.measure(&peer),
            sandbox.measure("rankscope predict ring --machine shared.toml --json"),
        );
        let expected_s = simgrid::time_s(&peer.stderr).unwrap();
        let ratio = own.json()["predicted_s"].as_f64().unwrap() / expected_s;
        println!(
            "200,000 calls with contention: {ratio:.3} times SimGrid's prediction, in {own_s:.2} s, {:.0} times as fast",
            peer_s / own_s
        );
    } else {
        println!("Skipped: SimGrid is not installed.");
    }
    let (_, [seconds, mebibytes]) = sandbox.measure(
        "rankscope predict --pattern stencil --ranks 1000000 --steps 10 --machine free.toml",
    );
    println!("A stencil of a million ranks and 10 steps: {seconds:.1} s, {mebibytes:.0} MiB");
    for policy in ["fcfs", "shortest-first", "easy", "conservative", "gang"] {
        let (_, [seconds, _]) = sandbox
            .measure(&format!("rankscope schedule --jobs 1000000 --nodes 1024 --policy {policy}"));
        println!("A million jobs, {policy}: {seconds:.1} s");
    }
}
