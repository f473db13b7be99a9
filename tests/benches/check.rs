//! `check` on 10 million calls, beside `summary`, which only reads the tables.

use std::time::Instant;

use rankscope_tests::{Mpi, Ring, Sandbox, median};

const CALLS: usize = 10_000_000;
const TURNS: usize = 3;

fn main() {
    let sandbox = Sandbox::default();
    Ring::with_calls(CALLS, 1024).write(&sandbox.path("ring"));
    sandbox.compile(&Mpi::OPEN_MPI, "faults.c", "");
    for (dir, ranks) in [("few", 4), ("many", 64)] {
        let (run, rounds) = (Mpi::OPEN_MPI.run(ranks), CALLS / 3 / ranks);
        sandbox.run(&format!("rankscope record -o {dir} -- {run} ./app busy {rounds}"));
    }
    for (dir, name) in [
        ("ring", "Halos and allreduces, 1,024 generated ranks"),
        ("few", "Every receive a wildcard, 4 ranks"),
        ("many", "Every receive a wildcard, 64 ranks"),
    ] {
        let [check_s, summary_s] = ["check", "summary"].map(|command| {
            median(&[(); TURNS].map(|()| {
                sandbox.run("rm -rf .cache");
                let start = Instant::now();
                assert!(sandbox.attempt(&format!("rankscope {command} {dir}")).status < 2);
                start.elapsed().as_secs_f64()
            }))
        });
        println!("{name}: {check_s:.2} s, {:.1} times summary", check_s / summary_s);
    }
}
