//! What samples cost, and how their times compare with `perf`'s and with the application's own
//! timers, all taken in one run. `perf` needs `kernel.perf_event_paranoid` at 1 or less, or root.

use std::collections::BTreeMap;
use std::time::Instant;

use rankscope_tests::{Mpi, Recorded, Sandbox, median};
use rankscope_trace::rows::{Frame, FrameKind, Io, Sample, ThreadState};

const TURNS: usize = 21;
const COMPARED_FUNCTIONS: usize = 5;

struct Application {
    name: &'static str,
    command: &'static str,
    /// Parts of functions' names, each with a command that prints a rank's seconds by the own timer.
    timers: &'static [(&'static str, &'static str)],
}

const APPLICATIONS: [Application; 3] = [
    Application {
        name: "lammps",
        command: "lmp -screen none -in even.lmp",
        timers: &[
            ("PairLJCut::compute", "awk '/^Pair / { print $5 }' log.lammps"),
            ("Neighbor::build", "awk '/^Neigh / { print $5 }' log.lammps"),
        ],
    },
    Application {
        name: "gromacs",
        command: "gmx_mpi -quiet mdrun -ntomp 1 -dlb no -noconfout -nobackup -s even.tpr -dd 2 1 1",
        timers: &[("dispatchNonbondedKernel", "awk '/^ Force  / { print $5 }' md.log")],
    },
    Application {
        name: "petsc",
        command: "env PETSC_DIR=$(echo /usr/lib/petscdir/*/*-real) PETSC_OPTIONS='-log_view :petsc.log' /usr/bin/python3 $PROGRAMS/poisson.py 0.5",
        timers: &[("MatSOR", "awk '/^MatSOR / { print $4 }' petsc.log")],
    },
];

fn launcher(ranks: usize) -> String {
    Mpi::OPEN_MPI.run(ranks) + " --mca mpi_yield_when_idle 0 --bind-to core"
}

/// Without `record`, whose merge is no part of the run.
fn traced(command: &str) -> String {
    format!("env LD_PRELOAD=$(cat library) RANKSCOPE_DIR=logs {command}")
}

fn last_number(text: &str) -> f64 {
    text.split_whitespace().last().and_then(|word| word.parse().ok()).expect("it prints one")
}

/// The median of what tracing adds to the number that a program prints.
fn added(sandbox: &Sandbox, source: &str, arguments: &str) -> f64 {
    sandbox.compile(&Mpi::OPEN_MPI, source, "-O2");
    let app = format!("./app {arguments}");
    let number = |command: &str| {
        last_number(&sandbox.run(&format!("rm -rf logs; {} {command}", launcher(1))).stdout)
    };
    median(&[(); TURNS].map(|()| number(&traced(&app)) - number(&app)))
}

/// The running samples between `MPI_Init` and `MPI_Finalize`: their seconds, and their paths.
fn running(trace: &Recorded) -> Vec<(f64, Vec<Frame>)> {
    let (frames, meta) = (trace.table::<Frame>(), trace.meta());
    let mut samples = trace.table::<Sample>();
    samples.retain(|sample| {
        sample.state == ThreadState::Running
            && (meta.begin_ns..meta.end_ns).contains(&sample.time_ns)
    });
    let parent = |frame: &Frame| Some(frames[frame.parent? as usize]);
    let path = |frame: u32| std::iter::successors(Some(frames[frame as usize]), parent).collect();
    samples.iter().map(|sample| (sample.duration_ns as f64 / 1e9, path(sample.frame))).collect()
}

fn without_parameters(function: &str) -> &str {
    function.split('(').next().unwrap_or_default()
}

/// The share of each function of the application itself, over the same stretch.
fn shares_by_perf(sandbox: &Sandbox, trace: &Recorded) -> Vec<(String, f64)> {
    let (meta, text) = (trace.meta(), sandbox.run("perf script -F pid,time,ip,sym,dso").stdout);
    let run = [meta.begin_ns, meta.end_ns].map(|ns| (meta.start_unix_ns + ns) as f64 / 1e9);
    let (mut all, mut counts) = (0.0, BTreeMap::<&str, f64>::new());
    for line in text.lines() {
        let Some((when, place)) = line.split_once(": ") else { continue };
        let Some((pid, time)) = when.trim().split_once(' ') else { continue };
        let is_rank = meta.ranks.iter().any(|rank| pid.parse() == Ok(rank.pid));
        if is_rank && (run[0]..run[1]).contains(&last_number(time)) {
            all += 1.0;
            let named = place.trim().split_once(' ').and_then(|(_, named)| named.rsplit_once(" ("));
            let is_own = |module: &str| {
                ["liblammps", "libgromacs", "libpetsc"].iter().any(|own| module.contains(own))
            };
            if let Some((function, _)) =
                named.filter(|(function, module)| *function != "[unknown]" && is_own(module))
            {
                *counts.entry(without_parameters(function)).or_default() += 1.0;
            }
        }
    }
    let mut shares =
        Vec::from_iter(counts.into_iter().map(|(name, count)| (name.to_owned(), count / all)));
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares
}

fn compare(sandbox: &Sandbox, application: &Application) -> Recorded {
    let command = format!("{} {}", launcher(2), application.command);
    sandbox.run(&format!("perf record -q -e cpu-clock -F 997 -k realtime rankscope record --force -o trace -- {command}"));
    let trace = sandbox.open("trace");
    let samples = running(&trace);
    let seconds = |counts: &dyn Fn(&[Frame]) -> bool| {
        samples.iter().filter(|(_, path)| counts(path)).fold(0.0, |sum, (seconds, _)| sum + seconds)
    };
    let all_s = seconds(&|_| true);
    let whole = samples
        .iter()
        .filter(|(_, path)| path.iter().all(|frame| frame.kind != FrameKind::Unknown));
    println!(
        "\n{}: {} samples, of which {} have whole stacks",
        application.name,
        samples.len(),
        whole.count()
    );
    let print = |name: &str, ours: f64, peer, theirs: f64| {
        println!("  {:5.1}%, by {peer:<9} {:5.1}%  {name:.70}", 100.0 * ours, 100.0 * theirs)
    };
    for (name, share) in shares_by_perf(sandbox, &trace).iter().take(COMPARED_FUNCTIONS) {
        let is_innermost = |path: &[Frame]| {
            let own = path.iter().find(|frame| frame.kind != FrameKind::Inlined);
            own.is_some_and(|frame| without_parameters(&frame.function).ends_with(name))
        };
        print(name, seconds(&is_innermost) / all_s, "perf", *share);
    }
    for (name, timer) in application.timers {
        let ours_s = seconds(&|path| path.iter().any(|frame| frame.function.contains(name)));
        let own_s = last_number(&sandbox.run(timer).stdout);
        print(name, ours_s / all_s, "its timer", own_s * 1e9 / trace.meta().duration_ns() as f64);
    }
    trace
}

fn main() {
    let sandbox = Sandbox::default();
    sandbox.run("$PROGRAMS/cause-inputs; rankscope preload > library");
    let steady = added(&sandbox, "interruptions.c", "");
    let call_ns = added(&sandbox, "overhead.c", "500000 32000 20");
    println!("Samples and the tracer's threads take {:.2}% of a busy core.", 100.0 * steady);
    println!("A call with new arguments, 20 frames deep, takes {call_ns:.0} ns more.");
    for application in &APPLICATIONS {
        let trace = compare(&sandbox, application);
        let of_files = trace.table::<Io>().iter().map(|row| row.count).sum::<u64>();
        let calls = (trace.counts().values().sum::<u64>() + of_files) as f64 / 2.0;
        let counted = steady + calls * call_ns / trace.meta().duration_ns() as f64;
        let seconds = |command: &str| {
            let start = Instant::now();
            sandbox.run(&format!("rm -rf logs; {} {command}", launcher(2)));
            start.elapsed().as_secs_f64()
        };
        let mut ratios = [(); TURNS]
            .map(|()| seconds(&traced(application.command)) / seconds(application.command));
        ratios.sort_by(f64::total_cmp);
        println!(
            "  counted cost {:.2}%; traced over untraced in {TURNS} pairs: median {:.3}, quartiles {:.3} and {:.3}",
            100.0 * counted,
            median(&ratios),
            ratios[TURNS / 4],
            ratios[3 * TURNS / 4]
        );
    }
}
