//! Predictions beside real runs: from shared memory to TCP, and from one core to two.

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox, median};

const TURNS: usize = 7;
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
        let (command, key) = machine.map_or(("summary".to_owned(), "duration_s"), |machine| {
            (format!("predict --machine {machine}"), "predicted_s")
        });
        self.0.json(&format!("rankscope {command} --json trace"))[key].as_f64().unwrap()
    }

    fn calibrate(&self, name: &str, transport: &str) {
        self.0.run(&format!(
            "{} {transport} {WORKLOADS} pingpong --max-bytes 4M --json > {name}.json
             printf '[network]\\nsend_share = 0.5\\nreceive_share = 0.5\\n' > {name}.toml
             rankscope fit {name}.json --save {name}.toml",
            Mpi::OPEN_MPI.run(2)
        ));
    }

    /// The time on shared memory, predicted for TCP, and on TCP.
    fn to_tcp(&self, program: &str) -> [f64; 3] {
        let predicted_s = self.seconds("rankscope record", "", program, Some("tcp.toml"));
        let recorded_s =
            self.0.json("rankscope summary --json trace")["duration_s"].as_f64().unwrap();
        [recorded_s, predicted_s, self.seconds("rankscope record", TCP, program, None)]
    }
}

fn errors(ratios: &[f64]) -> String {
    let [least, greatest] =
        [f64::min, f64::max].map(|pick| ratios.iter().copied().reduce(pick).unwrap());
    let [middle, least, greatest] =
        [median(ratios), least, greatest].map(|ratio| 100.0 * (ratio - 1.0));
    format!("{middle:+.0}%, from {least:+.0}% to {greatest:+.0}%")
}

fn main() {
    let bench = Bench(Sandbox::default());
    bench.0.run(&format!(
        "sed 's/^run.*/run 3000/; s/0 10 0 10 0 10/0 3 0 3 0 3/' {LAMMPS_MELT} > in.melt"
    ));
    let programs = [
        ("LAMMPS", "lmp -log none -screen none -in in.melt".to_owned()),
        ("Stencil", format!("{WORKLOADS} stencil --jacobi --cells 16 --iterations 5000")),
        ("Sort", format!("{WORKLOADS} sort --variant sendrecv --keys 4k --repeats 3000")),
    ];
    // A shared machine's speed drifts, so each turn has its own calibration.
    let turn = |_| {
        bench.calibrate("tcp", TCP);
        programs.each_ref().map(|(_, program)| bench.to_tcp(program))
    };
    let turns = Vec::from_iter((0..TURNS).map(turn));
    for (at, (name, _)) in programs.iter().enumerate() {
        let each = |of: fn([f64; 3]) -> f64| Vec::from_iter(turns.iter().map(|turn| of(turn[at])));
        let (real_s, slower) =
            (median(&each(|times| times[2])), median(&each(|times| times[2] / times[0])));
        println!(
            "{name}: {real_s:.3} s on TCP, {slower:.2} times shared memory; error {}",
            errors(&each(|times| times[1] / times[2]))
        );
    }

    bench.calibrate("shared", "");
    let program = format!("lmp -log none -screen none -in {LAMMPS_MELT}");
    let emulated = || {
        bench.seconds(
            "taskset -c 0 rankscope record --emulate",
            "--bind-to none",
            &program,
            Some("shared.toml"),
        )
    };
    let ratios =
        (0..TURNS).map(|_| emulated() / bench.seconds("rankscope record", "", &program, None));
    println!("LAMMPS on two cores, from one: error {}", errors(&Vec::from_iter(ratios)));

    bench.calibrate("tcp", TCP);
    println!("Combining over straightforward, 27 points on TCP:");
    for kibibytes in [4, 16, 32, 64, 128, 256] {
        let program = |algorithm| {
            format!(
                "{WORKLOADS} stencil --algorithm {algorithm} --block {kibibytes}K --iterations {}",
                8192 / kibibytes
            )
        };
        let [combining, plain] =
            ["torus", "straightforward"].map(|algorithm| bench.to_tcp(&program(algorithm)));
        println!(
            "{kibibytes:>5} KiB: measured {:.2}, predicted {:.2}",
            combining[2] / plain[2],
            combining[1] / plain[1]
        );
    }
}
