//! What ten times the input costs, for awkward shapes of input.

use std::fs;

use rankscope_tests::{Mpi, Sandbox};

const OTF2: [&str; 2] = ["export --force --to otf2 -o otf2 trace", "summary otf2/traces.otf2"];

/// Prints each command's seconds and memory at `size` and at ten times that.
fn compare(sandbox: &Sandbox, items: &str, size: u32, make: impl Fn(u32), commands: &[&str]) {
    let [small, large] = [size, 10 * size].map(|size| {
        make(size);
        Vec::from_iter(commands.iter().map(|command| {
            sandbox.run("rm -rf .cache");
            // `check` exits with 1 for a problem.
            sandbox.measure(&format!("sh -c 'rankscope {command} || [ $? = 1 ]'")).1
        }))
    });
    for ((command, small), large) in commands.iter().zip(small).zip(large) {
        let [time, memory] = [0, 1].map(|at| large[at] / small[at]);
        println!(
            "| {} {items} | `{command}` | {:.2} s | {time:.1} | {:.0} MiB | {memory:.1} |",
            10 * size,
            large[0],
            large[1]
        );
    }
}

fn main() {
    let sandbox = &Sandbox::with_timeout(600);
    let write = |name, text: String| fs::write(sandbox.path(name), text).unwrap();
    sandbox.compile(&Mpi::OPEN_MPI, "awkward.c", "");
    println!("| Input | Command | Time | Over a tenth's | Memory | Over a tenth's |");
    let reading = ["merge --force trace", "summary trace", "analyze trace", OTF2[0], OTF2[1]];
    for (shape, size, commands) in [
        ("names", 10_000, &reading[..]),
        ("names", 100_000, &reading),
        ("threads", 2000, &OTF2),
        ("leaks", 100_000, &["check trace"]),
    ] {
        let job = |size| format!("{} ./app {shape} {size}", Mpi::OPEN_MPI.run(2));
        let record = |size| {
            let record = format!("rankscope record --force -o trace -- {}", job(size));
            sandbox.run(&format!("{record}; rankscope merge trace"));
        };
        compare(sandbox, shape, size, record, commands);
    }

    // All are submitted at once, and end long before their limit.
    let job = |at: u32| {
        let (run_s, nodes, limit_s) = (60 + at * 53 % 900, 1 + at * 11 % 48, 2400 + at % 600);
        format!("{at} 0 0 {run_s} {nodes} -1 -1 {nodes} {limit_s} -1 1 1 1 1 1 1 -1 -1\n")
    };
    let burst = |size| write("jobs.swf", (0..size).map(job).collect());
    let policies = ["conservative", "gang"]
        .map(|policy| format!("schedule --nodes 64 --policy {policy} jobs.swf"));
    compare(sandbox, "jobs", 500, burst, &policies.each_ref().map(String::as_str));

    let times = |ranks: u32| {
        let time_s = move |bytes: u32| f64::from(ranks).log2() * (2e-6 + f64::from(bytes) / 1e9);
        (0..20).map(move |power| format!("{ranks},{},{}\n", 1 << power, time_s(1 << power)))
    };
    let table = |size: u32| {
        let rows: String = (2..2 + size).flat_map(times).collect();
        write("times.csv", format!("ranks,bytes,seconds\n{rows}"));
    };
    compare(sandbox, "rank counts", 90, table, &["fit times.csv"]);
}
