//! The tracer's cost per call, beside the floor and EZTrace, and its cost on LAMMPS. Single runs
//! are bimodal, so the variants take turns and the medians are compared.

use std::collections::BTreeMap;

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox, bytes_below, median};

const ROUNDS: u64 = 200_000;
const TURNS: usize = 41;
/// As a user would have it: the tests' setting makes a waiting rank yield its core.
const SPIN: &str = "OMPI_MCA_mpi_yield_when_idle=0";

fn number_after(text: &str, label: &str) -> f64 {
    text.split(label)
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next()?.parse().ok())
        .expect("the program prints it")
}

/// A title, a program, its ranks, its calls in a round, and its arguments after the rounds.
const SHAPES: [(&str, &str, usize, u64, &str); 5] = [
    ("Irecv, Send and Wait to self", "overhead.c", 1, 3, "1"),
    ("The same, 20 frames deep", "overhead.c", 1, 3, "1 20"),
    ("The same, with new tags", "overhead.c", 1, 3, "32000"),
    ("An exchange between two ranks", "exchange.c", 2, 5, "1"),
    ("The same, with new tags", "exchange.c", 2, 5, "32000"),
];
/// How to start each, and its logs' suffix: untraced, the floor, ours and EZTrace.
const TRACERS: [(&str, &str); 4] = [
    ("", ""),
    ("env LD_PRELOAD=../floor.so", ".floor"),
    ("rankscope record --", ".rslog"),
    ("eztrace -t openmpi", ".evt"),
];

/// Returns the nanoseconds that the tracer adds in the first shape.
fn per_call(sandbox: &Sandbox) -> f64 {
    sandbox.compile(&Mpi::OPEN_MPI, "floor.c", "-O2 -shared -fPIC -o floor.so");
    println!("ns per call, as medians of {TURNS} runs");
    println!(
        "| Shape | Untraced | The floor adds | rankscope adds | EZTrace adds | Over the floor | Over EZTrace | Bytes a call: ours, EZTrace's |"
    );
    let measure = |(title, program, ranks, calls, arguments): (&str, &str, usize, u64, &str)| {
        sandbox.compile(&Mpi::OPEN_MPI, program, "-O2");
        let (mut times, mut bytes) = (TRACERS.map(|_| Vec::new()), [0.0; 4]);
        for (index, (prefix, log)) in (0..TURNS).flat_map(|_| TRACERS.iter().enumerate()) {
            let run = sandbox.run(&format!(
                "rm -rf run; mkdir run; cd run; {SPIN} {} {prefix} ../app {ROUNDS} {arguments}",
                Mpi::OPEN_MPI.run(ranks)
            ));
            times[index].push(number_after(&run.stdout, "ns per call:"));
            let all = ranks as u64 * calls * ROUNDS;
            bytes[index] = bytes_below(&sandbox.path("run"), log) as f64 / all as f64;
        }
        let untraced = median(&times[0]);
        let [_, floor, ours, peer] = times.map(|samples| median(&samples) - untraced);
        println!(
            "| {title} | {untraced:.0} | {floor:.0} | {ours:.0} | {peer:.0} | {:.1} | {:.2} | {:.1}, {:.0} |",
            ours / floor,
            ours / peer,
            bytes[2],
            bytes[3]
        );
        ours
    };
    SHAPES.map(measure)[0]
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
