//! What `check` finds in the point-to-point and collective cases of MPI-CorrBench. `CORRBENCH` names
//! a checkout of it; `CORRBENCH_ONLY` a part of the path of the cases to run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rankscope_tests::{Mpi, Sandbox};

const FOLDERS: [&str; 4] = ["pt2pt", "coll", "correct/pt2pt", "correct/coll"];

#[derive(Default)]
struct Row {
    cases: usize,
    not_built: usize,
    /// By the kind of the gravest problem.
    found: BTreeMap<String, usize>,
}

fn main() {
    let Some(root) = env::var_os("CORRBENCH") else {
        return println!("Skipped: set CORRBENCH to a checkout of MPI-CorrBench.");
    };
    let root = Path::new(&root).join("micro-benches/0-level");
    let only = env::var("CORRBENCH_ONLY").unwrap_or_default();
    let (sandbox, mpi, mut rows) = (Sandbox::default(), Mpi::OPEN_MPI, BTreeMap::<_, Row>::new());
    for folder in FOLDERS {
        let mut paths: Vec<PathBuf> =
            fs::read_dir(root.join(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| {
            path.extension().is_some_and(|extension| extension == "c")
                && path.to_string_lossy().contains(&only)
        });
        paths.sort();
        for path in paths {
            let name = path.file_stem().unwrap().to_string_lossy().into_owned();
            let is_correct = folder.starts_with("correct");
            let class = if is_correct { "" } else { name.split('-').next().unwrap() };
            let row = rows.entry(format!("{folder} {class}")).or_default();
            row.cases += 1;
            let include = root.join("correct/include");
            let compile = format!(
                "{} -g -w -I'{}' '{}' -o app -lm",
                mpi.tool("mpicc"),
                include.display(),
                path.display()
            );
            if sandbox.attempt(&compile).status != 0 {
                row.not_built += 1;
                continue;
            }
            // The suite's own scripts use two ranks.
            let timeout = if is_correct { 20 } else { 1 };
            let record = format!(
                "rm -rf trace; rankscope record -o trace --hang-timeout {timeout} -- {} ./app",
                mpi.run(2)
            );
            let status = sandbox.start(&record).wait().status;
            let checked = sandbox.path("trace/meta.json").exists().then(|| sandbox.check("trace"));
            let kinds = checked.as_ref().map(|checked| checked.kinds()).unwrap_or_default();
            eprintln!("{folder}/{name}: status {status}, {kinds:?}");
            if let Some(kind) = kinds.iter().find(|&&kind| kind != "rank_died").or(kinds.first()) {
                *row.found.entry((*kind).to_owned()).or_default() += 1;
            }
        }
    }
    for (name, Row { cases, not_built, found }) in rows {
        println!("{name}: {cases} cases, {not_built} not built, found {found:?}");
    }
}
