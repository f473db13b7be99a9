//! 200 seeded mishaps. After each, a command gives the right numbers, a warning, or one clear error.

use std::fs;
use std::path::{Path, PathBuf};

use rankscope_tests::{Finished, Mpi, Sandbox};

struct Trials {
    sandbox: Sandbox,
    seed: u64,
    /// Of the undamaged trace.
    expected: [String; 2],
}

const READERS: [&str; 2] = ["summary --json", "analyze --json"];

fn files_below(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let mut files = Vec::from_iter(entries.flat_map(|it| files_below(&it.unwrap().path())));
    files.sort();
    files
}

impl Trials {
    /// Leaves a trace in `merged`, its logs in `logs`, and those in a pack in `packed`.
    fn new(seed: u64) -> Self {
        let sandbox = Sandbox::sharing();
        sandbox.compile(&Mpi::OPEN_MPI, "basics.c", "");
        sandbox.run(&format!(
            "set -e; {} rankscope record -o logs -- ./app ring 12000
            cp -r logs merged; cp -r logs copy; rankscope gather packed copy",
            Mpi::OPEN_MPI.run(3)
        ));
        let expected = READERS.map(|it| sandbox.run(&format!("rankscope {it} merged")).stdout);
        Self { sandbox, seed, expected }
    }

    fn draw(&mut self, below: usize) -> usize {
        self.seed = self
            .seed
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.seed >> 33) as usize % below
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
            0 => run.stdout == self.expected[reader] || run.stderr.contains("warning:"),
            2 => run.count_in_stderr("error:") == 1 && run.stderr.contains("fix:"),
            _ => false,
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
        files.retain(|path| wanted.iter().any(|it| path.to_string_lossy().contains(it)));
        let (mishap, reader) = (trials.damage(&files), trial / 4 % 2);
        let logs = || {
            Vec::from_iter(
                files_below(&trials.sandbox.path("trace/raw")).iter().map(|it| fs::read(it).ok()),
            )
        };
        let before = logs();
        noticed += usize::from(trials.judge(reader, &trials.read(reader), &mishap));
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
            "rm -rf trace; cp -r {} trace; rankscope merge --force trace & sleep 0.{delay_ms:03}; kill -KILL $!; wait",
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
            kill -KILL $(pgrep -P $! -x app); wait",
            Mpi::OPEN_MPI.run(2)
        ));
        let run = trials.read(0);
        trials.judge(0, &run, &format!("killed after {delay_ms} ms"));
        assert!(run.status == 2 || run.json()["complete"] == false, "{run:?}");
    }
}
