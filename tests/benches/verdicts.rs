//! Scores `analyze` on programs with one known fault each, and on their cured twins.
//!
//! The real gain is the difference between the two without the tracer, on a quiet machine. Arguments
//! may name cases, an MPI (`openmpi`, `mpich`) and the number of turns.

use std::env;

use rankscope_tests::{Mpi, Recorded, Sandbox, median};
use serde_json::Value;

const TURNS: usize = 3;
const TOLERANCE: f64 = 0.2;
const CPU: &str = "waiting_for_cpu";

/// How the two processors are used.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Ranks,
    Threads,
    /// These three are faults, which the first two cure.
    ThreadsOnOne,
    RanksOnOne,
    FourRanks,
}
use Layout::*;

/// The case in `verdicts.c`, and its finding.
const CASES: &[(&str, Layout, &str)] = &[
    ("uneven_before_allreduce", Ranks, "imbalance"),
    ("uneven_before_halo", Ranks, "imbalance"),
    ("uneven_beside_a_longer_phase", Ranks, "imbalance"),
    ("root_prepares_alone", Ranks, "imbalance"),
    ("late_for_a_large_message", Ranks, "imbalance"),
    ("awaited_by_polls", Ranks, "imbalance"),
    ("uneven_before_fence", Ranks, "imbalance"),
    ("late_by_turns", Ranks, "varying_delay"),
    ("one_after_another", Ranks, "varying_delay"),
    ("one_rank_stalls", Ranks, "stall"),
    ("one_step_is_slow_on_all", Ranks, "slow_iterations"),
    ("uneven_loop", Threads, "thread_imbalance"),
    ("serial_part", Threads, "serial_code"),
    ("long_critical_section", Threads, "contention"),
    ("tiny_tasks", Threads, "small_tasks"),
    ("checkpoints", Ranks, "io"),
    ("many_small_messages", Ranks, "communication"),
    ("many_small_reductions", Ranks, "communication"),
    ("whole_array_for_a_halo", Ranks, "communication"),
    ("polls_after_every_piece", Ranks, "polling"),
    ("received_in_reverse", Ranks, "unexpected_messages"),
    ("even", ThreadsOnOne, CPU),
    ("even", RanksOnOne, CPU),
    ("even", FourRanks, CPU),
];

impl Layout {
    /// For the fault and for its twin. Four ranks' twin stands for twice the processors.
    fn launchers(self, mpi: &Mpi) -> [String; 2] {
        let launcher = |layout| {
            let (ranks, threads, binding) = match layout {
                Ranks => (2, 1, "core"),
                Threads => (1, 2, "none"),
                ThreadsOnOne => (1, 2, "core"),
                RanksOnOne => (2, 1, "none taskset -c 0"),
                FourRanks => (4, 1, "none"),
            };
            // As on a cluster, a rank that waits spins.
            format!(
                "env OMP_NUM_THREADS={threads} OMPI_MCA_mpi_yield_when_idle=0 {} --bind-to {binding}",
                mpi.run(ranks)
            )
        };
        let cured = if matches!(self, Threads | ThreadsOnOne) { Threads } else { Ranks };
        [self, cured].map(launcher)
    }

    fn name(self, case: &str) -> &str {
        match self {
            ThreadsOnOne => "threads_on_one_processor",
            RanksOnOne => "ranks_on_one_processor",
            FourRanks => "four_ranks_on_two_processors",
            Ranks | Threads => case,
        }
    }
}

/// Over the turns of one case on one machine.
#[derive(Default)]
struct Score {
    kinds: usize,
    lines: usize,
    gains_s: Vec<f64>,
    /// First findings of another kind, and findings on the twin.
    wrong: Vec<String>,
    false_findings: usize,
}

impl Score {
    fn add(&mut self, [faulty, cured]: [Vec<Value>; 2], case: &str, kind: &str, is_busy: bool) {
        let counts = |finding: &&Value| !is_busy || finding["kind"] != CPU;
        match faulty.iter().find(|finding| kind == CPU || counts(finding)) {
            Some(first) if first["kind"] == kind => {
                let line = || Recorded::line_with("verdicts.c", &format!("// {case}"));
                self.kinds += 1;
                self.lines += usize::from(kind == CPU || first["site"] == line());
                self.gains_s.push(first["gain_s"].as_f64().unwrap());
            }
            Some(first) => self.wrong.push(first["kind"].to_string()),
            None => self.wrong.push("nothing".to_owned()),
        }
        // A crowded healthy program is a twin too.
        let besides = faulty.iter().filter(|finding| kind == CPU && finding["kind"] != CPU);
        for finding in cured.iter().filter(counts).chain(besides) {
            self.wrong.push(format!("false {}", finding["kind"]));
            self.false_findings += 1;
        }
    }
}

/// Promised gains are for a run with free processors, but for that of waiting for them.
fn measure(
    sandbox: &Sandbox,
    mpi: &Mpi,
    (case, layout, kind): (&str, Layout, &str),
    turns: usize,
) -> [(Score, f64); 2] {
    let [faulty, cured] = layout.launchers(mpi);
    let commands = [format!("{faulty} ./app {case}"), format!("{cured} ./app {case} cured")];
    let seconds = |command: &String| sandbox.run(command).stdout.trim().parse::<f64>().unwrap();
    let findings = |command: &String| {
        sandbox.run(&format!("rankscope record --force -- {command}"));
        sandbox.json("rankscope analyze --json")["findings"].as_array().unwrap().clone()
    };
    let (mut scores, mut real_s) = (<[Score; 2]>::default(), [vec![], vec![]]);
    for _ in 0..turns {
        let [faulty_s, cured_s] = commands.each_ref().map(seconds);
        real_s[0].push(faulty_s - cured_s);
        scores[0].add(commands.each_ref().map(findings), case, kind, false);
        let _busy = sandbox.start("while :; do :; done");
        real_s[1].push(if kind == CPU { seconds(&commands[0]) } else { faulty_s } - cured_s);
        scores[1].add(commands.each_ref().map(findings), case, kind, true);
    }
    let [quiet, busy] = scores;
    [(quiet, median(&real_s[0])), (busy, median(&real_s[1]))]
}

fn main() {
    let words = Vec::from_iter(env::args().skip(1));
    let turns = words.iter().find_map(|word| word.parse().ok()).unwrap_or(TURNS);
    let is_named = |name: &str| words.iter().any(|word| word == name);
    let named = CASES.iter().any(|&(case, layout, _)| is_named(layout.name(case)));
    let cases = Vec::from_iter(
        CASES.iter().filter(|(case, layout, _)| !named || is_named(layout.name(case))),
    );
    let sandbox = Sandbox::default();
    for (mpi, name, other) in
        [(Mpi::OPEN_MPI, "openmpi", "mpich"), (Mpi::MPICH, "mpich", "openmpi")]
    {
        if is_named(other) && !is_named(name) {
            continue;
        }
        sandbox.compile(&mpi, "verdicts.c", "");
        println!(
            "{name:30}{:>8}{:>22}{:>22}",
            "real", "quiet: kind line gain", "busy: kind line gain"
        );
        let mut totals = [[0; 4]; 2];
        for &&(case, layout, kind) in &cases {
            let results = measure(&sandbox, &mpi, (case, layout, kind), turns);
            print!("{:30}{:7.3}s", layout.name(case), results[0].1);
            for ((score, real_s), total) in results.iter().zip(&mut totals) {
                let ratio =
                    if score.kinds > 0 { median(&score.gains_s) / real_s } else { f64::NAN };
                print!("{:>12}{:>5}{ratio:>5.2}", score.kinds, score.lines);
                let is_near = usize::from((ratio - 1.0).abs() <= TOLERANCE);
                let counts = [score.kinds, score.lines, is_near, score.false_findings];
                total.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            }
            println!("  {}", results.map(|(score, _)| score.wrong.join(" ")).join(" | "));
        }
        for ([kinds, lines, gains, false_findings], machine) in
            totals.into_iter().zip(["quiet", "busy"])
        {
            let (cases, runs) = (cases.len(), cases.len() * turns);
            println!(
                "{name}, {machine}: {kinds} kinds and {lines} lines right in {runs} runs, {gains} of {cases} gains within 20%, {false_findings} false findings"
            );
        }
    }
}
