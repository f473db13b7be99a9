//! Scores `check` on three suites, on MPICH, with `rankscope instrument` and `--buffers`.
//!
//! `MBI` names the folder of the MPI Bugs Initiative's generated programs, and `CORRBENCH` and
//! `RMARACEBENCH` name checkouts. A hash of each case's name puts it in half 0 or 1, and `HALF` selects
//! one. `ONLY` is a list of parts of the paths to run. Each case that is not right goes to stderr.

mod suites;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::{env, thread};

use rankscope_tests::{Mpi, Sandbox};
use serde_json::Value;

use self::suites::Case;

type Reader = fn(&Path) -> Vec<Case>;

const SUITES: [(&str, Reader); 3] = [
    ("RMARACEBENCH", suites::rma_race_bench),
    ("CORRBENCH", suites::corrbench),
    ("MBI", suites::bugs_initiative),
];
/// Many cases only sleep until their timeout.
const JOBS_FOR_EACH_CORE: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Right,
    /// The right kind of problem, at another line.
    OtherLine,
    OtherKind,
    /// No more than that a rank died, or that the job stalled.
    MereDeath,
    Missed,
    Silent,
    FalseAlarm,
    /// It does not build, or leaves no trace.
    NotRun,
}

fn half(case: &Case) -> u32 {
    let name = case.path.file_name().unwrap().as_encoded_bytes();
    name.iter()
        .fold(0x811c_9dc5_u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x100_0193))
        >> 16
        & 1
}

fn problems(case: &Case, idle: &Path) -> Option<Vec<Value>> {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::MPICH);
    let compile = format!(
        "rankscope instrument {} -g -w {} '{}' -o app -lm",
        mpi.tool("mpicc"),
        case.flags,
        case.path.display()
    );
    (sandbox.attempt(&compile).status == 0).then_some(())?;
    let timeout = if case.label.is_some() { 1 } else { 20 };
    let job = format!("timeout 60 {} ./app {}", mpi.run(case.ranks), case.arguments);
    let record = format!("rankscope record -o trace --buffers --hang-timeout {timeout} -- {job}");
    sandbox.start(&format!("LD_PRELOAD='{}' {record}", idle.display())).wait();
    sandbox.path("trace/meta.json").exists().then(|| sandbox.check("trace").problems().to_vec())
}

fn judge(case: &Case, problems: &[Value]) -> Outcome {
    let name = case.path.file_name().unwrap().to_string_lossy();
    let is_of = |problem: &Value, kinds: &[&str]| kinds.iter().any(|kind| problem["kind"] == *kind);
    let is_there = |problem: &Value| {
        let names = |line: &u32| {
            problem["sites"].as_array().unwrap().contains(&format!("{name}:{line}").into())
        };
        case.lines.iter().all(|lines| lines.iter().any(names))
    };
    let outcome = |problem: &Value| match () {
        () if is_of(problem, case.kinds) && is_there(problem) => Outcome::Right,
        () if is_of(problem, case.kinds) => Outcome::OtherLine,
        () if is_of(problem, &["rank_died", "stalled"]) => Outcome::MereDeath,
        () => Outcome::OtherKind,
    };
    match (&case.label, problems) {
        (None, []) => Outcome::Silent,
        (None, _) => Outcome::FalseAlarm,
        _ => problems.iter().map(outcome).min().unwrap_or(Outcome::Missed),
    }
}

fn run(cases: Vec<Case>, idle: &Path) -> Vec<(Case, Outcome)> {
    let (waiting, results) = (Mutex::new(cases.into_iter()), Mutex::new(Vec::new()));
    let work = || {
        while let Some(case) = { waiting.lock().map(|mut cases| cases.next()).unwrap() } {
            let found = problems(&case, idle);
            let outcome = found.as_ref().map_or(Outcome::NotRun, |found| judge(&case, found));
            if !matches!(outcome, Outcome::Right | Outcome::Silent) {
                let found = Vec::from_iter(
                    found
                        .iter()
                        .flatten()
                        .map(|problem| format!("{} {}", problem["kind"], problem["sites"])),
                );
                eprintln!(
                    "{outcome:?}, half {}: {} {} {}",
                    half(&case),
                    case.path.display(),
                    case.arguments,
                    found.join("; ")
                );
            }
            results.lock().unwrap().push((case, outcome));
        }
    };
    let jobs = JOBS_FOR_EACH_CORE * thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..jobs).for_each(|_| _ = scope.spawn(work)));
    results.into_inner().unwrap()
}

fn print_scores(results: &[&(Case, Outcome)]) {
    let mut by_label = BTreeMap::<_, BTreeMap<_, u32>>::new();
    for (case, outcome) in results {
        *by_label
            .entry(case.label.as_deref().unwrap_or("correct"))
            .or_default()
            .entry(outcome)
            .or_default() += 1;
    }
    by_label.iter().for_each(|(label, counts)| println!("  {label:22}{counts:?}"));
    let count = |wanted: &[Outcome]| {
        results.iter().filter(|(_, outcome)| wanted.contains(outcome)).count() as f64
    };
    let (silent, alarms) = (count(&[Outcome::Silent]), count(&[Outcome::FalseAlarm]));
    let wrong = results.len() as f64 - silent - alarms - count(&[Outcome::NotRun]);
    let levels = [
        ("the right kind at the right line", count(&[Outcome::Right])),
        (
            "any problem but a death",
            count(&[Outcome::Right, Outcome::OtherLine, Outcome::OtherKind]),
        ),
    ];
    for (level, found) in levels {
        let (f1, accuracy) =
            (2.0 * found / (found + wrong + alarms), (found + silent) / (wrong + silent + alarms));
        println!(
            "  {level}: {found} of {wrong}, with {alarms} alarms on {} correct; F1 {f1:.3}, accuracy {accuracy:.3}",
            silent + alarms
        );
    }
}

fn main() {
    let (only, halves) =
        (env::var("ONLY").unwrap_or_default(), env::var("HALF").unwrap_or("01".to_owned()));
    let tools = Sandbox::sharing();
    tools.run("gcc -O2 -shared -fPIC -o idle.so \"$PROJECT/scripts/mpich_idle.c\"");
    for (variable, read) in SUITES {
        let Some(folder) = env::var_os(variable) else {
            println!("Skipped: {variable} names no folder.");
            continue;
        };
        let mut cases = read(&Path::new(&folder).canonicalize().unwrap());
        let is_named =
            |case: &Case| only.split(',').any(|part| case.path.to_string_lossy().contains(part));
        cases.retain(|case| is_named(case) && halves.contains(&half(case).to_string()));
        let results = run(cases, &tools.path("idle.so"));
        for part in 0..2 {
            let of_half = Vec::from_iter(results.iter().filter(|(case, _)| half(case) == part));
            if !of_half.is_empty() {
                println!("{variable}, half {part}");
                print_scores(&of_half);
            }
        }
    }
}
