//! Predictions beside real runs: from shared memory to TCP, and from one core to two.

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox, median};

const TURNS: usize = 5;
const TCP: &str = "--mca btl tcp,self";
const WORKLOADS: &str = "rankscope-workloads";

struct Bench(Sandbox);

impl Bench {
    /// With `machine`, the time that is predicted for it.
    fn seconds(&self, prefix: &str, transport: &str, program: &str, machine: Option<&str>) -> f64 {
        self.0.run(&format!(
            "{prefix} --force -o trace -- {} {transport} {program}",
            Mpi::OPEN_MPI.run(2)
        ));
        let (command, key) = machine.map_or(("summary".to_owned(), "duration_s"), |it| {
            (format!("predict --machine {it}"), "predicted_s")
        });
        self.0.json(&format!("rankscope {command} --json trace"))[key].as_f64().unwrap()
    }

    /// The medians on shared memory, predicted for TCP, and on TCP.
    fn to_tcp(&self, program: &str, turns: usize) -> [f64; 3] {
        let turn = |_| {
            let predicted_s = self.seconds("rankscope record", "", program, Some("tcp.toml"));
            let recorded_s =
                self.0.json("rankscope summary --json trace")["duration_s"].as_f64().unwrap();
            [recorded_s, predicted_s, self.seconds("rankscope record", TCP, program, None)]
        };
        let all: Vec<_> = (0..turns).map(turn).collect();
        [0, 1, 2].map(|at| median(&Vec::from_iter(all.iter().map(|it| it[at]))))
    }
}

fn main() {
    let (bench, run) = (Bench(Sandbox::default()), Mpi::OPEN_MPI.run(2));
    bench.0.run(&format!(
        "set -e; {run} {WORKLOADS} pingpong --json > shared.json; {run} {TCP} {WORKLOADS} pingpong --json > tcp.json
         for name in shared tcp; do
             printf '[network]\\nsend_share = 0.5\\nreceive_share = 0.5\\n' > $name.toml
             rankscope fit $name.json --save $name.toml
         done
         sed 's/\\[network/[within_node/' shared.toml >> tcp.toml
         sed 's/^run.*/run 3000/; s/0 10 0 10 0 10/0 3 0 3 0 3/' {LAMMPS_MELT} > in.melt"
    ));
    let programs = [
        ("LAMMPS", "lmp -log none -screen none -in in.melt".to_owned()),
        ("Stencil", format!("{WORKLOADS} stencil --jacobi --cells 16 --iterations 5000")),
        ("Sort", format!("{WORKLOADS} sort --variant sendrecv --keys 16M --order sorted")),
    ];
    for (name, program) in &programs {
        let [recorded_s, predicted_s, real_s] = bench.to_tcp(program, TURNS);
        let (slower, error) = (real_s / recorded_s, 100.0 * (predicted_s / real_s - 1.0));
        println!(
            "{name}: {real_s:.3} s on TCP, {slower:.2} times shared memory; predicted {predicted_s:.3} s, {error:+.0}%"
        );
    }

    let program = format!("lmp -log none -screen none -in {LAMMPS_MELT}");
    let emulated = || {
        bench.seconds(
            "taskset -c 0 rankscope record --emulate",
            "--bind-to none",
            &program,
            Some("shared.toml"),
        )
    };
    let (predicted, real): (Vec<_>, Vec<_>) = (0..TURNS)
        .map(|_| (emulated(), bench.seconds("rankscope record", "", &program, None)))
        .unzip();
    let (predicted_s, real_s) = (median(&predicted), median(&real));
    println!(
        "LAMMPS on two cores: {real_s:.3} s; from one core {predicted_s:.3} s, {:+.0}%",
        100.0 * (predicted_s / real_s - 1.0)
    );

    println!("Combining over straightforward, 27 points on TCP:");
    for kibibytes in [4, 16, 32, 64, 128, 256] {
        let program = |algorithm| {
            format!(
                "{WORKLOADS} stencil --algorithm {algorithm} --block {kibibytes}K --iterations {}",
                8192 / kibibytes
            )
        };
        let [combining, plain] =
            ["torus", "straightforward"].map(|it| bench.to_tcp(&program(it), 1));
        println!(
            "{kibibytes:>5} KiB: measured {:.2}, predicted {:.2}",
            combining[2] / plain[2],
            combining[1] / plain[1]
        );
    }
}
