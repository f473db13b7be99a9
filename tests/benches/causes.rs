//! Scores `analyze` on packaged applications, with an imbalance and heavy output planted through
//! their inputs. The first finding must name the function or the file, and promise the real gain.
//!
//! The real gain is the difference from the cured twin without the tracer. The machine's speed drifts, so
//! it is the median over neighbouring runs. Arguments may name applications and the number of turns.

use std::env;
use std::time::Instant;

use rankscope_tests::{Mpi, Sandbox, median};

const TURNS: usize = 7;
const TOLERANCE: f64 = 0.2;

struct Application {
    name: &'static str,
    command: &'static str,
    cured: &'static str,
    /// The arguments of each fault, and a name that its finding must give.
    faults: [(&'static str, &'static str); 2],
}

/// Each fault's kind of finding, and the key that names its cause.
const FAULTS: [(&str, &str); 2] = [("imbalance", "function"), ("io", "file")];

const APPLICATIONS: [Application; 3] = [
    Application {
        name: "lammps",
        command: "lmp -log none -screen none -in",
        cured: "even.lmp",
        faults: [("uneven.lmp", "PairLJCut::compute"), ("output.lmp", "dump.melt")],
    },
    Application {
        name: "gromacs",
        command: "gmx_mpi -quiet mdrun -ntomp 1 -dlb no -noconfout -nobackup",
        cured: "-s even.tpr -dd 2 1 1",
        faults: [
            ("-s even.tpr -dd 1 1 2", "nbnxm_kernel"),
            ("-s output.tpr -dd 2 1 1", "traj.trr"),
        ],
    },
    Application {
        name: "petsc",
        // Without PETSc's development package, Debian's petsc4py does not find itself.
        command: "env PETSC_DIR=$(echo /usr/lib/petscdir/*/*-real) /usr/bin/python3 $PROGRAMS/poisson.py",
        cured: "0.5",
        faults: [("0.8", "MatSOR"), ("0.5 heat.txt", "heat.txt")],
    },
];

/// Over the turns of one fault.
#[derive(Default)]
struct Score {
    right: usize,
    named: String,
    real_s: Vec<f64>,
    /// Each run, and the gain that it promises.
    traced_s: Vec<[f64; 2]>,
}

fn measure(sandbox: &Sandbox, application: &Application, turns: usize) -> [Score; 2] {
    let launcher = Mpi::OPEN_MPI.run(2) + " --mca mpi_yield_when_idle 0";
    let command = |arguments| format!("{launcher} {} {arguments}", application.command);
    let seconds = |arguments| {
        let start = Instant::now();
        sandbox.run(&command(arguments));
        start.elapsed().as_secs_f64()
    };
    let mut scores = <[Score; 2]>::default();
    for _ in 0..turns {
        for ((score, (arguments, name)), (kind, key)) in
            scores.iter_mut().zip(application.faults).zip(FAULTS)
        {
            score.real_s.push(seconds(arguments) - seconds(application.cured));
            sandbox.run(&format!("rankscope record --force -- {}", command(arguments)));
            let result = sandbox.json("rankscope analyze --json");
            let first = &result["findings"][0];
            let named = first[key].as_str().unwrap_or("nothing");
            score.right +=
                usize::from(first["kind"] == kind && first["text"].to_string().contains(name));
            score.named = named.rsplit('/').next().unwrap().split('(').next().unwrap().to_owned();
            let times = [&result["duration_s"], &first["gain_s"]];
            score.traced_s.push(times.map(|time| time.as_f64().unwrap_or(0.0)));
        }
    }
    scores
}

fn main() {
    let words = Vec::from_iter(env::args().skip(1));
    let turns = words.iter().find_map(|word| word.parse().ok()).unwrap_or(TURNS);
    let is_named = |application: &Application| words.iter().any(|word| word == application.name);
    let is_any_named = APPLICATIONS.iter().any(is_named);
    let sandbox = Sandbox::default();
    sandbox.run("$PROGRAMS/cause-inputs");
    println!(
        "{:20}{:>8}{:>8}{:>10}{:>7}{:>7}  named",
        "", "run", "real", "promised", "ratio", "right"
    );
    let (mut faults, mut right, mut near) = (0, 0, 0);
    for application in APPLICATIONS.iter().filter(|each| !is_any_named || is_named(each)) {
        for (score, (kind, _)) in measure(&sandbox, application, turns).iter().zip(FAULTS) {
            let real_s = median(&score.real_s);
            let [run_s, promised_s] = [0, 1]
                .map(|at| median(&Vec::from_iter(score.traced_s.iter().map(|times| times[at]))));
            let ratio = promised_s / real_s;
            println!(
                "{:10}{kind:10}{run_s:7.2}s{real_s:7.2}s{promised_s:9.2}s{ratio:7.2}{:7}  {}",
                application.name, score.right, score.named
            );
            faults += 1;
            right += score.right;
            near += usize::from((ratio - 1.0).abs() <= TOLERANCE);
        }
    }
    println!(
        "{right} causes right in {} runs, {near} of {faults} gains within 20%",
        faults * turns
    );
}
