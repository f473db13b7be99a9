//! The tracer's cost per call, beside the floor and EZTrace, and its cost on LAMMPS. Single runs
//! are bimodal, so the variants take turns and the medians are compared.

use std::collections::BTreeMap;

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox, bytes_below, median};

const ROUNDS: u64 = 500_000;
const TURNS: usize = 41;
/// As a user would have it: the tests' setting makes a waiting rank yield its core.
const SPIN: &str = "OMPI_MCA_mpi_yield_when_idle=0";

fn number_after(text: &str, label: &str) -> f64 {
    text.split(label)
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next()?.parse().ok())
        .expect("the program prints it")
}

fn per_call(sandbox: &Sandbox) -> f64 {
    sandbox.compile(&Mpi::OPEN_MPI, "floor.c", "-O2 -shared -fPIC -o floor.so");
    sandbox.compile(&Mpi::OPEN_MPI, "overhead.c", "-O2");
    let variants = [
        ("untraced", "", "", "1"),
        ("floor", "env LD_PRELOAD=../floor.so", "floor.log", "1"),
        ("rankscope", "rankscope record --", ".rslog", "1"),
        ("EZTrace", "eztrace -t openmpi", ".evt", "1"),
        ("rankscope, ever new tags", "rankscope record --", ".rslog", "32000"),
        ("rankscope, 20 frames deep", "rankscope record --", ".rslog", "1 20"),
    ];
    let (mut times, mut bytes) = (variants.map(|_| Vec::new()), [0; 6]);
    for _ in 0..TURNS {
        for (index, (_, prefix, log, arguments)) in variants.iter().enumerate() {
            let run = sandbox.run(&format!(
                "rm -rf run; mkdir run; cd run; {SPIN} {} {prefix} ../app {ROUNDS} {arguments}",
                Mpi::OPEN_MPI.run(1)
            ));
            times[index].push(number_after(&run.stdout, "ns per call:"));
            bytes[index] = bytes_below(&sandbox.path("run"), log);
        }
    }
    let added = times.each_ref().map(|samples| median(samples) - median(&times[0]));
    println!("Irecv, Send and Wait to self: {} calls, median of {TURNS} runs\n", 3 * ROUNDS);
    println!("{:<26} {:>8} {:>9} {:>11}", "", "ns/call", "added ns", "bytes/call");
    for (index, (name, ..)) in variants.iter().enumerate() {
        println!(
            "{name:<26} {:>8.1} {:>9.1} {:>11.1}",
            median(&times[index]),
            added[index],
            bytes[index] as f64 / (3 * ROUNDS) as f64
        );
    }
    println!(
        "\nrankscope adds {:.2} times the floor's time and {:.2} times EZTrace's\n",
        added[2] / added[1],
        added[2] / added[3]
    );
    added[2]
}

/// `OTHER_TRACER` may name another build's library, from its `rankscope preload`.
fn by_shape(sandbox: &Sandbox) {
    sandbox.compile(&Mpi::OPEN_MPI, "shapes.c", "-O2");
    let other = std::env::var("OTHER_TRACER").ok();
    let libraries = ["".to_owned(), "$(rankscope preload)".to_owned()].into_iter().chain(other);
    let (libraries, mut least) = (Vec::from_iter(libraries), BTreeMap::new());
    for (index, library) in (0..7).flat_map(|_| libraries.iter().enumerate()) {
        let app = format!("env LD_PRELOAD={library} RANKSCOPE_DIR=logs ./app");
        let run = sandbox.run(&format!("rm -rf logs; {SPIN} {} {app}", Mpi::OPEN_MPI.run(1)));
        for (shape, ns) in run.stdout.lines().filter_map(|line| line.split_once(": ")) {
            let known = least.entry(shape.to_owned()).or_insert(vec![f64::MAX; libraries.len()]);
            known[index] = known[index].min(ns.parse().unwrap());
        }
    }
    println!("The least ns per call: untraced, traced, and with any other build");
    least.iter().for_each(|(shape, times)| println!("{shape:<26} {times:.1?}"));
}

fn on_lammps(sandbox: &Sandbox, added_ns: f64) {
    let lammps = |ranks, steps| {
        sandbox.run(&format!("sed 's/^run.*/run {steps}/' {LAMMPS_MELT} > in.melt"));
        format!("{} lmp -log none -in in.melt", Mpi::OPEN_MPI.run(ranks))
    };
    for (ranks, steps) in [(4, 250), (4, 5000), (2, 5000)] {
        let (_, trace) = sandbox.record("", &lammps(ranks, steps));
        let calls = trace.calls.len() as f64;
        let [raw, parquet] = [".rslog", ".parquet"]
            .map(|suffix| bytes_below(&sandbox.path("trace"), suffix) as f64 / calls);
        let share = calls / ranks as f64 * added_ns / trace.meta().duration_ns() as f64;
        println!(
            "LAMMPS melt, {ranks} ranks, {steps} steps, {calls} calls: {raw:.1} bytes per call raw, {parquet:.2} in Parquet; calls times cost is {:.3}% of the run",
            share * 100.0
        );
    }
    let loop_time = |prefix| {
        number_after(
            &sandbox.run(&format!("{SPIN} {prefix} {}", lammps(2, 250))).stdout,
            "Loop time of",
        )
    };
    for traced in ["rankscope record --force --", "rankscope record --force --buffers --"] {
        let mut ratios = Vec::from_iter((0..TURNS).map(|_| loop_time(traced) / loop_time("")));
        ratios.sort_by(f64::total_cmp);
        println!(
            "Its loop time on 2 ranks, `{traced}` over untraced, in {TURNS} pairs: median {:.3}, quartiles {:.3} and {:.3}",
            median(&ratios),
            ratios[TURNS / 4],
            ratios[3 * TURNS / 4]
        );
    }
}

fn main() {
    let sandbox = Sandbox::default();
    let added_ns = per_call(&sandbox);
    by_shape(&sandbox);
    on_lammps(&sandbox, added_ns);
}
