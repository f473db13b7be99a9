//! Predictions beside real runs: from shared memory to TCP on links of known rates, and from one core to two.
//! It needs Debian's `hpcc`, and `libsimgrid-dev` for the errors in brackets.

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox, median, simgrid};

const TURNS: usize = 3;
const HPCC: &str = "hpcc";
/// As `shaped-link` takes them.
const LINKS: [&str; 4] = ["apart 1gbit", "apart 300mbit", "shared 1gbit", "plain -"];
/// The model was settled on the first two.
const PROGRAMS: [(&str, &str); 5] = [
    ("LAMMPS", "lmp -log none -screen none -in in.melt"),
    ("Jacobi", "$workloads stencil --jacobi --algorithm torus --cells 32 --iterations 2000"),
    ("Sort", "$workloads sort --variant sendrecv --keys 64k --repeats 200"),
    ("Stencil", "$workloads stencil --algorithm torus --block 1K --iterations 6000"),
    ("HPCC", HPCC),
];
/// As a user would have it: the tests' setting makes a waiting rank yield its core.
const SETTING: &str =
    "export OMPI_MCA_mpi_yield_when_idle=0 workloads=$(command -v rankscope-workloads)";

struct Bench(Sandbox);

/// A real run on a link, beside what was predicted from shared memory.
struct Turn {
    real_s: f64,
    ratio: f64,
    is_inside: bool,
    peers_ratio: Option<f64>,
}

impl Bench {
    /// Without a link, on shared memory.
    fn run(&self, link: Option<&str>, script: &str) {
        self.0.run(&match link {
            Some(link) => {
                format!("{SETTING}; unshare -rnm $PROGRAMS/shaped-link {link} sh -ec '{script}'")
            }
            None => format!("{SETTING} MPIRUN='{}'; {script}", Mpi::OPEN_MPI.run(2)),
        });
    }

    fn calibrate(&self, link: Option<&str>) {
        self.run(link, "$MPIRUN $(command -v rankscope) calibrate --force");
    }

    fn real_s(&self, link: Option<&str>, program: &str) -> f64 {
        self.run(link, &format!("rankscope record --force -o trace -- $MPIRUN {program}"));
        self.0.json("rankscope summary --json trace")["duration_s"].as_f64().unwrap()
    }

    /// The time of the last trace on the last machine, and its interval.
    fn predicted_s(&self) -> [f64; 3] {
        let found = self.0.json("rankscope predict --json --machine machine.toml trace");
        [&found["predicted_s"], &found["interval_s"][0], &found["interval_s"][1]]
            .map(|time| time.as_f64().unwrap())
    }

    /// Of the last trace, given the calibration's latency and bandwidth, and the kind of link.
    fn simgrid_s(&self, link: &str) -> Option<f64> {
        let [latency_s, rate] = ["latency_s", "bandwidth_bytes_per_s"].map(|key| {
            let line = format!("sed -n 's/^{key} = //p' machine.toml | head -1");
            self.0.run(&line).json().as_f64().unwrap()
        });
        let sharing = if link.starts_with("shared") { "SHARED" } else { "SPLITDUPLEX" };
        let links = format!(
            r#"bw="{rate}Bps" lat="{}s" sharing_policy="{sharing}" loopback_bw="1e10Bps" loopback_lat="0s""#,
            latency_s / 2.0
        );
        let command = simgrid::prepare(&self.0, &self.0.open("trace"), 2, &links);
        simgrid::time_s(&self.0.attempt(&command).stderr)
    }

    fn compare(&self, link: &str, program: &str) -> Turn {
        self.real_s(None, program);
        let peer_s = (program != HPCC).then(|| self.simgrid_s(link)).flatten();
        let ([predicted_s, least_s, most_s], real_s) =
            (self.predicted_s(), self.real_s(Some(link), program));
        eprintln!("  {predicted_s:.3} s ({least_s:.3} to {most_s:.3}) for {real_s:.3} s");
        Turn {
            real_s,
            ratio: predicted_s / real_s,
            is_inside: (least_s..=most_s).contains(&real_s),
            peers_ratio: peer_s.map(|time_s| time_s / real_s),
        }
    }

    /// LAMMPS's optimised pair forces, which are as much faster as its own timer says.
    fn of_faster_function(&self) -> f64 {
        let [(real_s, after_s), (_, before_s)] = ["-sf opt", ""].map(|option| {
            let real_s = self
                .real_s(None, &format!("lmp -screen none -var steps 2000 -in in.melt {option}"));
            (
                real_s,
                self.0.run("awk '/^Pair +[|]/ { print $5 }' log.lammps").json().as_f64().unwrap(),
            )
        });
        let change = format!("--faster PairLJCut::compute={}", before_s / after_s);
        println!("{change}");
        self.0.json(&format!("rankscope predict --json trace {change}"))["predicted_s"]
            .as_f64()
            .unwrap()
            / real_s
    }
}

fn error(ratio: f64) -> String {
    format!("{:+.0}%", 100.0 * (ratio - 1.0))
}

fn main() {
    let bench = Bench(Sandbox::with_timeout(300));
    bench.0.run(&format!(
        "sed 's/^run.*/variable steps index 500\\nrun ${{steps}}/' {LAMMPS_MELT} > in.melt
         sed '6s/^1000/600/; 11s/^2/1/' /usr/share/doc/hpcc/examples/_hpccinf.txt > hpccinf.txt"
    ));
    let (mut all, mut repeats) = (Vec::new(), Vec::new());
    println!("Median errors of {TURNS} turns: {}", PROGRAMS.map(|(name, _)| name).join(", "));
    for link in LINKS {
        bench.calibrate(Some(link));
        let errors = PROGRAMS.map(|(_, program)| {
            // On a slow link it takes most of a minute.
            let count = if program == HPCC { 1 } else { TURNS };
            let turns = Vec::from_iter((0..count).map(|_| bench.compare(link, program)));
            let (own, peer) = (
                Vec::from_iter(turns.iter().map(|turn| turn.ratio)),
                Vec::from_iter(turns.iter().filter_map(|turn| turn.peers_ratio)),
            );
            repeats.extend(turns.windows(2).map(|two| (two[1].real_s / two[0].real_s - 1.0).abs()));
            all.push((
                median(&own),
                turns.iter().filter(|turn| turn.is_inside).count() as f64 / count as f64,
            ));
            error(median(&own))
                + &if peer.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", error(median(&peer)))
                }
        });
        println!("| {link} | {} |", errors.join(" | "));
    }
    let sizes = Vec::from_iter(all.iter().map(|(ratio, _)| (ratio - 1.0).abs()));
    let inside = all.iter().map(|cell| cell.1).sum::<f64>() / all.len() as f64;
    println!(
        "A median error of {:.1}%, and {:.0}% inside their intervals",
        100.0 * median(&sizes),
        100.0 * inside
    );
    println!(
        "A real run differs from the one before by a median of {:.1}%",
        100.0 * median(&repeats)
    );

    println!("Combining over straightforward, 27 points on plain TCP:");
    for kibibytes in [4, 16, 32, 64, 128, 256] {
        let turn = |()| {
            let [combining, plain] = ["torus", "straightforward"].map(|algorithm| {
                let program = format!(
                    "$workloads stencil --algorithm {algorithm} --block {kibibytes}K --iterations {}",
                    16384 / kibibytes
                );
                bench.real_s(None, &program);
                [bench.predicted_s()[0], bench.real_s(Some(LINKS[3]), &program)]
            });
            [0, 1].map(|at| combining[at] / plain[at])
        };
        let turns = [(); TURNS].map(turn);
        let [predicted, measured] = [0, 1].map(|at| median(&turns.map(|turn| turn[at])));
        println!("{kibibytes:>5} KiB: measured {measured:.2}, predicted {predicted:.2}");
    }

    println!("--faster: {}", error(median(&[(); TURNS].map(|()| bench.of_faster_function()))));
    bench.calibrate(None);
    let of_one_core = |()| {
        let (real_s, program) = (bench.real_s(None, PROGRAMS[0].1), PROGRAMS[0].1);
        let record = "taskset -c 0 rankscope record --emulate --force -o trace";
        bench.0.run(&format!("{record} -- {} --bind-to none {program}", Mpi::OPEN_MPI.run(2)));
        bench.predicted_s()[0] / real_s
    };
    println!("LAMMPS on two cores, from one: {}", error(median(&[(); TURNS].map(of_one_core))));
}
