//! Reads the cases and their labels from three suites of right and wrong MPI programs.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub struct Case {
    pub path: PathBuf,
    pub flags: String,
    pub ranks: usize,
    pub arguments: String,
    /// The suite's word for its error; `None` for a correct program.
    pub label: Option<String>,
    /// Any of these is the right kind of problem.
    pub kinds: &'static [&'static str],
    /// A problem is at the right line if it names one from each of these sets.
    pub lines: Vec<Vec<u32>>,
}

const ORDER: &[&str] = &["deadlock", "collective_mismatch", "unsafe_send", "unmatched_message"];
const CONCURRENCY: &[&str] = &["rma_race", "data_race", "buffer_overlap", "buffer_modified"];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let entries =
        fs::read_dir(folder).unwrap_or_else(|cause| panic!("{}: {cause}", folder.display()));
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    paths.sort();
    let read = |path: PathBuf| {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        (path, text)
    };
    paths.into_iter().map(read).collect()
}

/// The number after each `mark`.
fn numbers_after(text: &str, mark: &str) -> Vec<u32> {
    let digits =
        |rest: &str| rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok();
    text.split(mark)
        .skip(1)
        .filter_map(|rest| digits(rest.trim_start_matches([' ', ':', 's'])))
        .collect()
}

/// Whatever the case and the underscores of its name.
fn lines_that_call(text: &str, function: &str) -> Vec<u32> {
    let plain = |text: &str| text.to_lowercase().replace('_', "");
    let call = plain(function) + "(";
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| plain(line).contains(&call))
        .map(|(number, _)| number)
        .collect()
}

/// The programs that the MPI Bugs Initiative's generators have written. Each may list several runs.
pub fn bugs_initiative(folder: &Path) -> Vec<Case> {
    let mut cases = Vec::<Case>::new();
    for (path, text) in sources(folder) {
        let marked = (1..)
            .zip(text.lines())
            .filter(|(_, line)| line.contains("MBIERROR"))
            .map(|(number, _)| number);
        let marked = Vec::from_iter(marked);
        let tests =
            text.split_once("BEGIN_MBI_TESTS").unwrap().1.split_once("END_MBI_TESTS").unwrap().0;
        for test in tests.split("$ mpirun -np ").skip(1) {
            let (command, outcome) = test.split_once('\n').unwrap();
            let arguments = command.split_once("${EXE}").unwrap().1.trim().to_owned();
            // The runs for other amounts of buffering are the same run here.
            if cases.last().is_some_and(|last| last.path == path && last.arguments == arguments) {
                continue;
            }
            let label = outcome
                .split_once("ERROR: ")
                .map(|(_, rest)| rest.lines().next().unwrap().to_owned());
            let kinds = match label.as_deref().unwrap_or_default() {
                "InvalidBuffer" => &["invalid_call", "buffer_overlap"],
                label if label.starts_with("Invalid") => &["invalid_call"][..],
                label if label.ends_with("Leak") => &["handle_leak", "request_leak"],
                label if label.ends_with("Epoch") => &["rma_epoch"],
                label if label.ends_with("Concurrency") => CONCURRENCY,
                "MissingWait" => &["request_leak"],
                "DatatypeMatching" => &["type_mismatch"],
                "OperatorMatching" | "RootMatching" => &["collective_mismatch"],
                "MessageRace" => &["message_race"],
                _ => ORDER,
            };
            let mut lines =
                [&marked[..], &numbers_after(outcome, ".c:"), &numbers_after(outcome, "line")]
                    .concat();
            // A mark may stand at a missing call or at a condition, so the described calls count too.
            let described =
                outcome.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            described
                .filter(|word| word.starts_with("MPI_"))
                .for_each(|function| lines.extend(lines_that_call(&text, function)));
            let lines = vec![lines];
            let ranks = command.split(' ').next().unwrap().parse().unwrap();
            cases.push(Case {
                path: path.clone(),
                flags: String::new(),
                ranks,
                arguments,
                label,
                kinds,
                lines,
            });
        }
    }
    cases
}

/// A checkout of MPI-CorrBench, whose own scripts use two ranks. Its names say little of the kind.
pub fn corrbench(checkout: &Path) -> Vec<Case> {
    const WRONG_ARGUMENT: &[&str] = &[
        "invalid_call",
        "type_mismatch",
        "truncation",
        "collective_mismatch",
        "deadlock",
        "unmatched_message",
        "buffer_overlap",
        "rma_race",
    ];
    const WRONG_CALL: &[&str] = &[
        "invalid_call",
        "deadlock",
        "collective_mismatch",
        "unsafe_send",
        "unmatched_message",
        "request_leak",
        "rma_epoch",
        "rma_race",
        "data_race",
        "buffer_modified",
        "buffer_overlap",
    ];
    let root = checkout.join("micro-benches/0-level");
    let wrong = ["pt2pt", "coll", "rma", "usertypes"]
        .into_iter()
        .flat_map(|folder| [folder.to_owned(), format!("conflo/{folder}")]);
    let correct = ["pt2pt", "coll", "rma", "datatype"].map(|folder| format!("correct/{folder}"));
    let case = |(path, text): (PathBuf, String), is_correct: bool| {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        let label = (!is_correct).then(|| name.split('-').next().unwrap().to_owned());
        let kinds = if name.starts_with("Arg") { WRONG_ARGUMENT } else { WRONG_CALL };
        // The lines in its comments are often a few off, so the function in the name stands for them.
        let mut lines = lines_that_call(&text, name.split('-').nth(1).unwrap_or_default());
        lines.extend(numbers_after(&text, "line"));
        let flags = format!("-I'{}'", root.join("correct/include").display());
        Case { path, flags, ranks: 2, arguments: String::new(), label, kinds, lines: vec![lines] }
    };
    let of_folder = |folder: String| {
        let is_correct = folder.starts_with("correct");
        sources(&root.join(folder)).into_iter().map(move |source| case(source, is_correct))
    };
    wrong.chain(correct).flat_map(of_folder).collect()
}

/// A checkout of RMARaceBench. A race is at the right line only with both of its lines.
pub fn rma_race_bench(checkout: &Path) -> Vec<Case> {
    let case = |(path, text): (PathBuf, String)| {
        let labels = text.split_once("RACE LABELS BEGIN").unwrap().1.split_once("/*").unwrap().1;
        let labels: Value = serde_json::from_str(labels.split_once("*/").unwrap().0).unwrap();
        let has_race = path.to_string_lossy().ends_with("-yes.c");
        let label = has_race.then(|| labels["RACE_KIND"].as_str().unwrap().to_owned());
        let lines = numbers_after(&labels["RACE_PAIR"].to_string(), "@")
            .into_iter()
            .map(|line| vec![line])
            .collect();
        let ranks = labels["NPROCS"].as_u64().unwrap() as usize;
        Case {
            path,
            flags: "-fopenmp".to_owned(),
            ranks,
            arguments: String::new(),
            label,
            kinds: CONCURRENCY,
            lines,
        }
    };
    let folders = ["conflict", "sync", "atomic", "hybrid", "misc"];
    folders
        .into_iter()
        .flat_map(|folder| sources(&checkout.join("MPIRMA").join(folder)))
        .map(case)
        .collect()
}
