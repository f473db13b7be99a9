//! `predict` beside SimGrid's replay (Debian's `libsimgrid-dev`), a million ranks, and a million jobs.

use std::fmt::Write;
use std::fs;

use rankscope_tests::{Recorded, Ring, Sandbox};

const RANKS: u32 = 64;
const NETWORK: &str = "[network]\nlatency_s = 2e-5\nbandwidth_bytes_per_s = 1e8\n";
/// No correction factors, no acknowledgements, eager sends, and our algorithm for the allreduce.
const SIMGRID: &str = "--cfg=network/model:CM02 --cfg=network/crosstraffic:0 --cfg=smpi/allreduce:rdb --cfg=smpi/async-small-thresh:65536";

/// A flop is a nanosecond.
fn write_for_simgrid(sandbox: &Sandbox, trace: &Recorded) {
    for rank in 0..RANKS {
        let (mut text, mut free_ns) = (format!("{rank} init\n"), 0);
        for call in trace.calls_of(rank) {
            let gap_ns = call.start_ns - std::mem::replace(&mut free_ns, call.end_ns().unwrap());
            (gap_ns > 0).then(|| writeln!(text, "{rank} compute {gap_ns}"));
            _ = match call.function.as_str() {
                "MPI_Irecv" => writeln!(text, "{rank} irecv {} 0 8192", call.peer.unwrap()),
                "MPI_Isend" => {
                    writeln!(text, "{rank} isend {} 0 {}", call.peer.unwrap(), call.bytes)
                }
                "MPI_Waitall" => writeln!(text, "{rank} waitall"),
                _ => writeln!(text, "{rank} allreduce {} 0", call.bytes),
            };
        }
        fs::write(sandbox.path(&format!("{rank}.txt")), format!("{text}{rank} finalize\n"))
            .unwrap();
    }
    let list = |line: fn(u32) -> String| (0..RANKS).map(line).collect::<String>();
    let cluster = format!(
        r#"<cluster id="c" prefix="n" suffix="" radical="0-{}" speed="1Gf" bw="1e8Bps" lat="10us"/>"#,
        RANKS - 1
    );
    let platform = format!(
        r#"<?xml version='1.0'?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd"><platform version="4.1">{cluster}</platform>"#
    );
    for (name, text) in [
        ("ranks", list(|rank| format!("{rank}.txt\n"))),
        ("hosts", list(|rank| format!("n{rank}\n"))),
        ("platform.xml", platform),
    ] {
        fs::write(sandbox.path(name), text).unwrap();
    }
}

fn main() {
    let sandbox = Sandbox::with_timeout(600);
    fs::write(sandbox.path("free.toml"), NETWORK).unwrap();
    fs::write(sandbox.path("shared.toml"), format!("{NETWORK}[topology]\n")).unwrap();
    if sandbox.attempt("command -v smpirun").status == 0 {
        Ring::with_calls(200_000, RANKS).write(&sandbox.path("ring"));
        write_for_simgrid(&sandbox, &sandbox.open("ring"));
        let peer = format!(
            "smpirun -np {RANKS} -platform platform.xml -hostfile hosts -replay ranks {SIMGRID}"
        );
        let ((peer, [peer_s, _]), (own, [own_s, _])) = (
            sandbox.measure(&peer),
            sandbox.measure("rankscope predict ring --machine shared.toml --json"),
        );
        let expected_s: f64 = peer
            .stderr
            .split("Simulation time ")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap();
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
