//! SimGrid's replay (Debian's `libsimgrid-dev`) of a trace whose waits complete all open requests.

use std::fmt::Write;
use std::fs;

use crate::{Recorded, Sandbox};

/// No correction factors, no acknowledgements, eager sends, and our algorithm for the allreduce.
const OPTIONS: &str = "--cfg=network/model:CM02 --cfg=network/crosstraffic:0 --cfg=smpi/allreduce:rdb --cfg=smpi/async-small-thresh:65536";
const ROOM_BYTES: u32 = 1 << 20;

/// Writes its files, and returns the command. `cluster` has the attributes of the links. A flop is a nanosecond.
pub fn prepare(sandbox: &Sandbox, trace: &Recorded, ranks: u32, cluster: &str) -> String {
    for rank in 0..ranks {
        let (mut text, mut free_ns) = (format!("{rank} init\n"), 0);
        for call in trace.calls_of(rank) {
            let gap_ns = call.start_ns - std::mem::replace(&mut free_ns, call.end_ns().unwrap());
            let mut add = |action: &str| writeln!(text, "{rank} {action}").unwrap();
            if call.function.starts_with("MPI_Init") {
                text = format!("{rank} init\n");
                continue;
            }
            (gap_ns > 0).then(|| add(&format!("compute {gap_ns}")));
            let (send, receive) = call.peer.map_or_else(Default::default, |peer| {
                (format!("send {peer} 0 {}", call.bytes), format!("recv {peer} 0 {ROOM_BYTES}"))
            });
            match (call.function.as_str(), call.peer) {
                ("MPI_Irecv", Some(_)) => add(&format!("i{receive}")),
                ("MPI_Isend", Some(_)) => add(&format!("i{send}")),
                ("MPI_Send", Some(_)) => add(&send),
                ("MPI_Sendrecv", Some(_)) => {
                    add(&format!("i{receive}\n{rank} i{send}\n{rank} waitall"))
                }
                ("MPI_Wait" | "MPI_Waitall", _) => add("waitall"),
                ("MPI_Allreduce", _) => add(&format!("allreduce {} 0", call.bytes)),
                ("MPI_Barrier", _) => add("barrier"),
                ("MPI_Finalize", _) => break,
                _ => {}
            }
        }
        fs::write(sandbox.path(&format!("{rank}.txt")), format!("{text}{rank} finalize\n"))
            .unwrap();
    }
    let list = |line: fn(u32) -> String| (0..ranks).map(line).collect::<String>();
    let platform = format!(
        r#"<?xml version='1.0'?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd"><platform version="4.1">
           <cluster id="c" prefix="n" suffix="" radical="0-{}" speed="1Gf" {cluster}/></platform>"#,
        ranks - 1
    );
    for (name, text) in [
        ("ranks", list(|rank| format!("{rank}.txt\n"))),
        ("hosts", list(|rank| format!("n{rank}\n"))),
        ("platform.xml", platform),
    ] {
        fs::write(sandbox.path(name), text).unwrap();
    }
    format!("smpirun -np {ranks} -platform platform.xml -hostfile hosts -replay ranks {OPTIONS}")
}

/// From that command's standard error.
pub fn time_s(log: &str) -> Option<f64> {
    log.split_once("Simulation time ")?.1.split_whitespace().next()?.parse().ok()
}
