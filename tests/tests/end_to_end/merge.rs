//! The merge at scale: many ranks, packs, resuming, and sharing it among a launcher's ranks.

use std::fs;

use rankscope_tests::{Mpi, RingLogs, Sandbox, wait_until};
use rankscope_trace::rows::Matching;
use serde_json::{Value, json};

use crate::manual::blocks;

const SAME_TABLES: &str = "diff -r -x raw -x '.run-*'";

/// Leaves the same logs in `trace` and, merged by one process, in `serial`.
pub fn with_ring(calls: u64, ranks: u32, hosts: u32) -> (Sandbox, RingLogs) {
    let (sandbox, ring) = (Sandbox::sharing(), RingLogs::with_calls(calls, ranks, hosts));
    ring.write(&sandbox.path("trace"));
    sandbox.run("cp -r trace serial && rankscope merge serial");
    (sandbox, ring)
}

/// What `kill-and-resume` needs.
pub fn with_analysed_ring() -> Sandbox {
    let sandbox = with_ring(6_000_000, 64, 2).0;
    sandbox.run("rankscope analyze --json serial > serial.json");
    sandbox
}

fn assert_whole_ring(summary: &Value, ring: RingLogs) {
    let messages = ring.calls() / 3;
    let expected = json!({"count": messages, "bytes": messages * RingLogs::BYTES, "unmatched": 0, "uncertain": 0, "untraced": 0});
    assert_eq!((&summary["complete"], &summary["messages"]), (&json!(true), &expected));
}

#[test]
fn many_ranks_need_few_files_and_descriptors() {
    let (sandbox, ring) = (Sandbox::sharing(), RingLogs::with_calls(400_000, 16_384, 128));
    ring.write(&sandbox.path("trace"));
    let before = sandbox.run("cat trace/raw/* | cksum").stdout;
    let limited =
        |command: &str| sandbox.run(&format!("ulimit -n 1024; rankscope {command} trace"));
    assert_whole_ring(&limited("summary --json").json(), ring);
    assert!(
        limited("analyze --json").json()["efficiency"]["load_balance"].as_f64().unwrap() > 0.99
    );
    limited("view --export screen.svg");
    sandbox.run(r"sed 's/<[^>]*>//g' screen.svg | tr -d ' \n' | grep -q 16296-16383");
    assert_eq!(sandbox.run("ls trace/raw | wc -l").stdout, "32\n");
    let unpacked =
        "mkdir out; for pack in trace/raw/*; do tar xf $pack -C out; done; cat out/* | cksum";
    assert_eq!(sandbox.run(unpacked).stdout, before);
}

#[test]
fn a_killed_merge_resumes_and_writes_the_same_tables() {
    let (sandbox, ring) = with_ring(6_000_000, 64, 2);
    let merge = sandbox.start("echo $$; RAYON_NUM_THREADS=1 exec rankscope merge trace");
    wait_until("a part is done", || sandbox.path("trace/.merging/steps/timeline-0").exists());
    sandbox.run(&format!("kill -KILL {}", merge.stdout()));
    assert_ne!(merge.wait().status, 0);
    let written = |dir: &str| {
        fs::metadata(sandbox.path(dir).join("calls/part-000000.parquet"))
            .unwrap()
            .modified()
            .unwrap()
    };
    let first = written("trace/.merging");
    assert_whole_ring(&sandbox.json("rankscope summary --json trace"), ring);
    assert_eq!(written("trace"), first);
    sandbox.run(&format!("{SAME_TABLES} serial trace && diff -r serial/raw trace/raw"));
}

#[test]
fn ranks_share_a_merge_and_write_the_same_tables() {
    let (sandbox, _) = with_ring(2_000_000, 300, 3);
    for (mpi, ranks) in Mpi::native().iter().zip([3, 5].into_iter().cycle()) {
        let launch = mpi.run(ranks);
        sandbox.run(&format!("{launch} rankscope merge --force trace; {SAME_TABLES} serial trace"));
        // MPI starts only once in a rank, so under a script one process merges.
        let twice = sandbox.run(&format!(
            "{launch} sh -ec 'rankscope merge --force trace; rankscope merge trace'"
        ));
        let states =
            Vec::from_iter(twice.stdout.lines().map(|line| line.split(';').next().unwrap()));
        assert_eq!(states, ["trace: merged", "trace: up to date"]);
        assert_eq!(twice.count_in_stderr("do not share this work: a script"), 2);
        let without = sandbox
            .run(&format!("RANKSCOPE_MPI_LIBRARY=missing.so {launch} rankscope merge trace"));
        assert_eq!(without.count_in_stderr("RANKSCOPE_MPI_LIBRARY names no MPI"), 1);
        sandbox.run(&format!("{SAME_TABLES} serial trace"));
        sandbox.refuse(&format!("{launch} rankscope merge missing"), "no such folder");
        sandbox
            .refuse(&format!("mkdir -p empty; {launch} rankscope merge empty"), "holds no trace");
    }
    let absent =
        format!("{} rankscope merge --force --patience 2 trace : -n 1 true", Mpi::OPEN_MPI.run(2));
    sandbox.refuse(&absent, "no sign of life");
    sandbox.run(&format!(
        "{} rankscope merge --force --alone trace : -n 1 true",
        Mpi::OPEN_MPI.run(1)
    ));
}

#[test]
fn a_shared_merge_and_analysis_resume_after_losing_a_rank() {
    let sandbox = with_analysed_ring();
    for mpi in Mpi::native() {
        sandbox.run(&format!("$PROGRAMS/kill-and-resume {}", mpi.run(3)));
    }
}

#[test]
fn local_logs_outlive_a_damaged_pack_and_a_gather_during_the_merge() {
    let (sandbox, ring) = with_ring(3_000_000, 8, 2);
    let merge = format!("{} rankscope merge trace", Mpi::MPICH.run(2));
    sandbox.run(
        "mkdir local; mv trace/raw/node1* local; printf $PWD/local > trace/raw/local-dir
        cp -r local copy; rankscope gather trace copy; truncate -s 2000 trace/raw/*.rspack",
    );
    let running = sandbox.start(&merge);
    wait_until("it has begun", || {
        sandbox.path("trace/.merging/steps/traffic-0").exists()
            || sandbox.path("trace/meta.json").exists()
    });
    sandbox.run("rankscope gather trace");
    assert_eq!(running.wait().status, 0);
    assert_whole_ring(&sandbox.json("rankscope summary --json trace"), ring);

    sandbox.refuse("rankscope gather other trace", "merged trace");
    sandbox.refuse(
        "truncate -s 2000 trace/raw/*.rspack; rankscope merge --states trace",
        "would have less",
    );
    assert_whole_ring(&sandbox.json("rankscope summary --json trace"), ring);
}

#[test]
fn four_hosts_record_to_their_own_disks_and_merge_from_there() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "basics.c", "");
    let launch = |ranks: usize| {
        let hosts = [2, 3, 4, 5].map(|host| format!("10.0.0.{host}:{}", ranks / 4)).join(",");
        let flags = "--mca plm_rsh_agent $PROGRAMS/ssh --mca plm_rsh_no_tree_spawn 1 --mca btl self,tcp --bind-to none";
        format!("{} {flags} --host {hosts}", mpi.run(ranks))
    };
    let script = format!(
        "unset OMPI_MCA_btl_tcp_if_include OMPI_MCA_oob_tcp_if_include
        LD_PRELOAD=$PWD/skew.so rankscope record -o trace --local scratch --keep-local -- {} ./app churn 2
        [ $(find disk-10.0.0.3 -name '*.rslog' | wc -l) = 16 ]
        [ -z \"$(find trace scratch -name '*.rs*')\" ]
        {} $(command -v rankscope) merge trace",
        launch(64),
        launch(8)
    );
    fs::write(sandbox.path("job.sh"), script).unwrap();
    sandbox.run("gcc -shared -fPIC -o skew.so $PROGRAMS/skewed_clock.c; unshare -rnm $PROGRAMS/four-hosts sh -e job.sh");
    assert_eq!(
        sandbox.run("find disk-* -type f | wc -l; ls trace/raw/*.rspack | wc -l").stdout,
        "0\n4\n"
    );
    let trace = sandbox.open("trace");
    trace.assert_whole();
    assert_eq!(trace.messages.len(), 64 * 200);
    for (host, number) in trace.meta().hosts.iter().zip(2..=5) {
        let error_s = host.clock.offset_ns as f64 / 1e9 - f64::from(number - 2);
        assert!(host.name == format!("10.0.0.{number}") && error_s.abs() < 0.05, "{host:?}");
    }
    sandbox.run(&format!(
        "cp -r trace serial; rankscope merge --force serial; {SAME_TABLES} serial trace"
    ));
}

#[test]
fn an_early_receive_does_not_load_the_messages_before_its_own() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "basics.c", "");
    let peak_mib = |rounds: u32| {
        sandbox.run(&format!(
            "{} rankscope record --force -o trace -- ./app early_receive {rounds}",
            mpi.run(1)
        ));
        sandbox.measure("rankscope merge trace").1[1]
    };
    // Held in memory, these would take 100 MiB more.
    assert!(peak_mib(2_000_000) - peak_mib(100_000) < 20.0);
    let messages = sandbox.open("trace").messages;
    assert!(messages.iter().all(|message| message.matching == Matching::Matched));
    let expected = [4].into_iter().chain((0..100_000).map(|round| 1 + round % 251));
    assert!(messages.iter().map(|message| message.bytes).eq(expected));
}

#[test]
fn dask_reads_only_the_ranks_and_times_that_it_asks_for() {
    let sandbox = Sandbox::sharing();
    RingLogs { ranks: 12, hosts: 1, iterations: 25_000 }.write(&sandbox.path("trace"));
    fs::write(sandbox.path("example.py"), blocks("docs/clusters.md", "python").concat()).unwrap();
    // With the pages of rank 11, and of the end of rank 0, destroyed, only pruning can succeed.
    let destroy = "import glob, pyarrow.parquet as pq
files = sorted(glob.glob('trace/calls/*'))
for name, group in [(files[-1], 0), (files[0], 1)]:
    row_group = pq.read_metadata(name).row_group(group)
    with open(name, 'r+b') as file:
        file.seek(row_group.column(3).dictionary_page_offset)
        file.write(b'x' * 100)";
    fs::write(sandbox.path("destroy.py"), destroy).unwrap();
    let sums = sandbox.json("rankscope merge trace >&2 && python destroy.py && python example.py");
    assert_eq!(
        (&sums["count"]["MPI_Allreduce"], &sums["bytes"]["MPI_Isend"]),
        (&json!(8 * 500), &json!(8 * 1000 * RingLogs::BYTES))
    );
}
