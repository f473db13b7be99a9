//! The race detector beside Archer, on DataRaceBench's C programs that need no accelerator.
//!
//! `RANKSCOPE_DATARACEBENCH` names a checkout, and `RANKSCOPE_DATARACEBENCH_RANGE=1-50` a part of it.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rankscope_tests::{Sandbox, median};
use rankscope_trace::Trace;

const FLAGS: &str = "-O2 -g -w -fopenmp";
const THREADS: u32 = 4;
const RUNS: usize = 3;
/// Some programs never end. What was found until then counts.
const LIMIT_S: u32 = 10;
/// Archer's recommended setting, and without the second that it sleeps at exit.
const ARCHER: &str = "TSAN_OPTIONS='ignore_noninstrumented_modules=1 atexit_sleep_ms=0'";
const TRACER: &str = "RANKSCOPE_DIR=trace LD_PRELOAD=$library";

struct Tool {
    name: &'static str,
    compiler: &'static str,
    environment: &'static str,
}

const PLAIN: Tool = Tool { name: "plain", compiler: "clang", environment: "" };
const TOOLS: [Tool; 3] = [
    Tool { name: "Archer", compiler: "clang -fsanitize=thread", environment: ARCHER },
    Tool { name: "rankscope, clang", compiler: "rankscope instrument clang", environment: TRACER },
    Tool { name: "rankscope, gcc", compiler: "rankscope instrument gcc", environment: TRACER },
];

struct Outcome {
    /// In any of the runs.
    reported: bool,
    /// In some run a signal ended it, or Archer caught one.
    crashed: bool,
    /// The median; `None` if a run reached the limit.
    seconds: Option<f64>,
}

/// An outcome is `None` if the program does not compile.
struct Row {
    has_race: bool,
    plain: Option<Outcome>,
    tools: [Option<Outcome>; 3],
}

fn programs(dir: &Path, numbers: &RangeInclusive<u32>) -> Vec<PathBuf> {
    let wanted = |path: &PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(".c")?;
        let number: u32 = name.strip_prefix("DRB")?.get(..3)?.parse().ok()?;
        let source = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
        let offloads =
            |line: &str| line.trim_start().starts_with("#pragma omp") && line.contains(" target");
        Some(numbers.contains(&number) && !source.lines().any(offloads))
    };
    let entries = fs::read_dir(dir).unwrap_or_else(|cause| panic!("{}: {cause}", dir.display()));
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| wanted(path) == Some(true));
    paths.sort();
    paths
}

fn measure(sandbox: &Sandbox, tool: &Tool, program: &Path) -> Option<Outcome> {
    let (Tool { compiler, environment, .. }, dir) = (tool, program.parent()?.display());
    let support = match String::from_utf8_lossy(&fs::read(program).ok()?).contains("PolyBench") {
        true => format!(
            "'{dir}/utilities/polybench.c' -I'{dir}' -I'{dir}/utilities' -DPOLYBENCH_NO_FLUSH_CACHE -DPOLYBENCH_TIME"
        ),
        false => String::new(),
    };
    let build = format!("{compiler} {FLAGS} '{}' {support} -o app -lm", program.display());
    (sandbox.attempt(&build).status == 0).then_some(())?;
    let (mut reported, mut crashed, mut seconds) = (false, false, Vec::new());
    for _ in 0..RUNS {
        // Clang 14's sanitizer cannot start under the address randomisation of newer kernels.
        let run = sandbox.run(&format!(
            "rm -rf trace; library=$(rankscope preload); start=$EPOCHREALTIME
             timeout -s KILL {LIMIT_S} setarch -R env OMP_NUM_THREADS={THREADS} {environment} ./app >/dev/null || status=$?
             echo ${{status:-0}} $start $EPOCHREALTIME"
        ));
        let numbers: Vec<f64> =
            run.stdout.split_whitespace().map(|word| word.parse().unwrap()).collect();
        let (status, elapsed) = (numbers[0], numbers[2] - numbers[1]);
        reported |= if *environment == TRACER {
            sandbox.run("rankscope merge trace");
            !Trace::open(&sandbox.path("trace"))
                .unwrap()
                .meta()
                .data_races
                .as_ref()
                .unwrap()
                .is_empty()
        } else {
            run.stderr.contains("ThreadSanitizer: data race")
        };
        if elapsed >= LIMIT_S.into() {
            return Some(Outcome { reported, crashed, seconds: None });
        }
        crashed |= status > 128.0 || run.stderr.contains("DEADLYSIGNAL");
        seconds.push(elapsed);
    }
    Some(Outcome { reported, crashed, seconds: Some(median(&seconds)) })
}

fn cell(outcome: &Option<Outcome>) -> String {
    let Some(Outcome { reported, crashed, seconds }) = outcome else {
        return "does not compile".into();
    };
    let time = seconds.map_or("limit".into(), |seconds| format!("{:.1} ms", seconds * 1e3));
    format!("{} {}", if *reported { "race" } else { "" }, if *crashed { "crashed" } else { &time })
}

fn print_scores(rows: &[Row]) {
    // Only race-free programs are timed, since Archer looks up source lines while a racy one runs.
    let time =
        |outcome: &Option<Outcome>| outcome.as_ref().filter(|outcome| !outcome.crashed)?.seconds;
    let all_ended =
        |row: &&Row| row.tools.iter().chain([&row.plain]).all(|outcome| time(outcome).is_some());
    let timed: Vec<_> = rows.iter().filter(|row| !row.has_race).filter(all_ended).collect();
    let plain_s: f64 = timed.iter().filter_map(|row| time(&row.plain)).sum();
    println!("\n{} programs are timed, which take {plain_s:.2} s with plain clang", timed.len());
    for (index, tool) in TOOLS.iter().enumerate() {
        let [found, false_alarms] = [true, false].map(|has_race| {
            let built = rows
                .iter()
                .filter(|row| row.has_race == has_race)
                .filter_map(|row| row.tools[index].as_ref());
            format!(
                "{} of {}",
                built.clone().filter(|outcome| outcome.reported).count(),
                built.count()
            )
        });
        let crashes = rows
            .iter()
            .filter(|row| row.tools[index].as_ref().is_some_and(|outcome| outcome.crashed))
            .count();
        let times = timed.iter().filter_map(|row| time(&row.tools[index]).zip(time(&row.plain)));
        let mean =
            times.clone().map(|(own, plain)| (own / plain).ln()).sum::<f64>() / timed.len() as f64;
        let total = times.map(|(own, _)| own).sum::<f64>() / plain_s;
        println!(
            "{:<17} races {found}, false alarms {false_alarms}, crashes {crashes}, slowdown {:.2} (geometric mean), {total:.2} (total time)",
            tool.name,
            mean.exp()
        );
    }
}

fn main() {
    let Some(checkout) = env::var_os("RANKSCOPE_DATARACEBENCH") else {
        return println!("Skipped: set RANKSCOPE_DATARACEBENCH to a checkout of DataRaceBench");
    };
    let numbers = env::var("RANKSCOPE_DATARACEBENCH_RANGE").map_or(Some(0..=u32::MAX), |range| {
        let (first, last) = range.split_once('-')?;
        Some(first.parse().ok()?..=last.parse().ok()?)
    });
    let dir = std::path::absolute(checkout).unwrap().join("micro-benchmarks");
    let (sandbox, mut rows) = (Sandbox::default(), Vec::new());
    let print = |name: &str, cells: [String; 4]| {
        println!("{name:<45}{}", cells.map(|cell| format!("{cell:>18}")).concat())
    };
    print("program", [&PLAIN, &TOOLS[0], &TOOLS[1], &TOOLS[2]].map(|tool| tool.name.to_owned()));
    for program in programs(&dir, &numbers.expect("the range has the form 1-50")) {
        let name = program.file_stem().unwrap().to_string_lossy();
        let plain = measure(&sandbox, &PLAIN, &program);
        let tools = TOOLS.each_ref().map(|tool| measure(&sandbox, tool, &program));
        print(&name, [&plain, &tools[0], &tools[1], &tools[2]].map(cell));
        rows.push(Row { has_race: name.ends_with("-yes"), plain, tools });
    }
    print_scores(&rows);
}
