//! 200 seeded mishaps. After each, a command gives the right numbers, one clear error, or a warning
//! and the numbers of a part of the run.

use std::fs;
use std::path::{Path, PathBuf};

use rankscope_tests::{Finished, Mpi, Sandbox};
use serde_json::Value;

use crate::analyze::rows;

const ROUNDS: u64 = 12_000;

struct Trials {
    sandbox: Sandbox,
    random: fastrand::Rng,
    /// Of the undamaged trace.
    expected: [String; 2],
}

const READERS: [&str; 2] = ["summary --json", "analyze --json"];

fn files_below(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let mut files = Vec::from_iter(entries.flat_map(|entry| files_below(&entry.unwrap().path())));
    files.sort();
    files
}

fn calls(summary: &Value, function: &str) -> u64 {
    let row = rows(summary, "functions").iter().find(|row| row["name"] == function);
    row.map_or(0, |row| row["calls"].as_u64().unwrap())
}

fn is_clear_error(run: &Finished) -> bool {
    run.status == 2 && run.count_in_stderr("error:") == 1 && run.stderr.contains("fix:")
}

/// It says that it is partial, and holds nothing that the whole run does not.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    // Without some logs, other waits for a processor are taken out.
    let crowded_s: f64 =
        rows(whole, "per_rank").iter().filter_map(|rank| rank["cpu_wait_s"].as_f64()).sum();
    let rows_are_within = |key: &str, names: &[&str], amounts: &[&str]| {
        let is_within = |row: &Value, whole: &Value| {
            // A damaged log may leave another pair of readings to convert the clock by.
            let limit = |amount: &str| match whole[amount].as_f64().unwrap() {
                time_s if amount.ends_with("_s") => 1.05 * (time_s + crowded_s),
                number => number,
            };
            names.iter().all(|&name| row[name] == whole[name])
                && amounts.iter().all(|&amount| row[amount].as_f64().unwrap() <= limit(amount))
        };
        whole[key].is_null()
            || rows(part, key)
                .iter()
                .all(|row| rows(whole, key).iter().any(|of_whole| is_within(row, of_whole)))
    };
    let is_diagnosis = !whole["waits"].is_null();
    part["complete"] == false
        && rows_are_within("functions", &["name"], &["calls", "bytes"])
        && rows_are_within("pairs", &["src", "dst"], &["count", "bytes"])
        && (!is_diagnosis || rows_are_within("per_rank", &["rank"], &["waited_s"]))
}

impl Trials {
    /// Leaves a trace in `merged`, its logs in `logs`, and those in a pack in `packed`.
    fn new(seed: u64) -> Self {
        let sandbox = Sandbox::sharing();
        sandbox.compile(&Mpi::OPEN_MPI, "basics.c", "");
        sandbox.run(&format!(
            "{} rankscope record -o logs -- ./app ring {ROUNDS}
            cp -r logs merged; cp -r logs copy; rankscope gather packed copy",
            Mpi::OPEN_MPI.run(3)
        ));
        let expected =
            READERS.map(|reader| sandbox.run(&format!("rankscope {reader} merged")).stdout);
        let trials = Self { sandbox, random: fastrand::Rng::with_seed(seed), expected };
        assert_eq!(calls(&trials.whole(0), "MPI_Send"), 3 * ROUNDS);
        trials
    }

    fn draw(&mut self, below: usize) -> usize {
        self.random.usize(..below)
    }

    fn whole(&self, reader: usize) -> Value {
        serde_json::from_str(&self.expected[reader]).unwrap()
    }

    fn damage(&mut self, files: &[PathBuf]) -> String {
        let path = &files[self.draw(files.len())];
        let mut bytes = fs::read(path).unwrap();
        // Headers and footers are small, and matter most.
        let (near, anywhere) = (self.draw(bytes.len().min(600)), self.draw(bytes.len()));
        let at = [near, bytes.len() - 1 - near, anywhere, anywhere][self.draw(4)];
        match self.draw(3) {
            0 => bytes.truncate(at),
            _ => bytes[at] ^= 1 << self.draw(8),
        }
        fs::write(path, bytes).unwrap();
        format!("byte {at} of {}", path.display())
    }

    /// Returns whether it noticed something.
    fn judge(&self, reader: usize, run: &Finished, mishap: &str) -> bool {
        let is_honest = match run.status {
            0 if run.stdout == self.expected[reader] => true,
            0 => run.stderr.contains("warning:") && is_part_of(&run.json(), &self.whole(reader)),
            _ => is_clear_error(run),
        };
        assert!(is_honest, "{mishap}: {run:?}");
        run.stdout != self.expected[reader]
    }

    fn read(&self, reader: usize) -> Finished {
        self.sandbox.attempt(&format!("rankscope {} trace", READERS[reader]))
    }
}

#[test]
fn cut_and_flipped_logs_and_tables_are_noticed() {
    let (mut trials, mut noticed) = (Trials::new(1), 0);
    for trial in 0..140 {
        let (source, keeps_logs) =
            [("logs", true), ("packed", true), ("merged", true), ("merged", false)][trial % 4];
        let removal = if keeps_logs { "" } else { "rm -r trace/raw" };
        trials.sandbox.run(&format!("rm -rf trace; cp -r {source} trace; {removal}"));
        let wanted: &[&str] = if source == "merged" {
            &["meta.json", "/calls/", "/messages/", "/sites/"]
        } else {
            &[".rs"]
        };
        let mut files = files_below(&trials.sandbox.path("trace"));
        files.retain(|path| wanted.iter().any(|part| path.to_string_lossy().contains(part)));
        let (mishap, reader) = (trials.damage(&files), trial / 4 % 2);
        let logs = || {
            Vec::from_iter(
                files_below(&trials.sandbox.path("trace/raw"))
                    .iter()
                    .map(|path| fs::read(path).ok()),
            )
        };
        let before = logs();
        let run = trials.read(reader);
        noticed += usize::from(trials.judge(reader, &run, &mishap));
        match source {
            "merged" if keeps_logs => {
                assert!(run.status == 2 || run.stdout == trials.expected[reader])
            }
            // The two other logs are whole.
            "logs" if reader == 0 => {
                assert!(calls(&run.json(), "MPI_Send") >= 2 * ROUNDS, "{mishap}")
            }
            _ => {}
        }
        assert!(logs() == before, "{mishap}");
    }
    assert!(noticed > 70, "only {noticed} trials did any harm");
}

#[test]
fn killed_merges_and_full_disks_lose_nothing() {
    let mut trials = Trials::new(2);
    for trial in 0..25 {
        let delay_ms = trials.draw(40);
        trials.sandbox.attempt(&format!(
            "rm -rf trace; cp -r {} trace; rankscope merge --force trace & sleep 0.{delay_ms:03}; kill -KILL $! || true; wait",
            ["logs", "merged"][trial % 2]
        ));
        assert_eq!(trials.read(0).stdout, trials.expected[0], "killed after {delay_ms} ms");
        trials.sandbox.run("diff -r logs/raw trace/raw");
    }
    let logs_kib = rankscope_tests::bytes_below(&trials.sandbox.path("logs"), "") as usize / 1024;
    let mut failures = 0;
    for _ in 0..20 {
        let size_kib = logs_kib + 32 + trials.draw(1200);
        let run = trials.sandbox.attempt(&format!(
            "mkdir -p disk; unshare -rm sh -ec 'mount -t tmpfs -o size={size_kib}k none disk; cp -r logs disk/trace
            XDG_CACHE_HOME=$PWD/disk rankscope summary --json disk/trace || status=$?
            diff -r logs/raw disk/trace/raw; exit ${{status:-0}}'"
        ));
        failures += usize::from(trials.judge(0, &run, &format!("{size_kib} KiB")));
    }
    assert!(failures > 0, "the disk never filled up");
}

#[test]
fn killed_jobs_keep_what_they_did() {
    let mut trials = Trials::new(3);
    for trial in 0..15 {
        let (delay_ms, flags) =
            (trials.draw(500), ["", "--profile", "--limit 256K --keep latest"][trial % 3]);
        trials.sandbox.attempt(&format!(
            "rm -rf trace; {} --mca odls_base_sigkill_timeout 0 rankscope record {flags} -o trace -- ./app ring 1000000000 &
            until [ $(ls trace/raw/*.rslog | wc -l) = 2 ]; do sleep 0.01; done 2>/dev/null; sleep 0.{delay_ms:03}
            kill -KILL $(pgrep -P $! -x app)
            # Open MPI 4.1's launcher can hang in PMIx_server_finalize if its ranks die inside MPI_Init.
            timeout 5 tail --pid $! -s 0.01 -f /dev/null || kill -KILL $! || true; wait",
            Mpi::OPEN_MPI.run(2)
        ));
        let run = trials.read(0);
        if is_clear_error(&run) {
            continue;
        }
        // Each round of each of the two ranks makes one call of each kind.
        let summary = run.json();
        let counts =
            ["MPI_Irecv", "MPI_Send", "MPI_Wait"].map(|function| calls(&summary, function));
        let spread = counts.iter().max().unwrap() - counts.iter().min().unwrap();
        let is_partial = summary["complete"] == false && run.stderr.contains("warning:");
        assert!(is_partial && spread <= 4, "killed after {delay_ms} ms: {run:?}");
    }
}
