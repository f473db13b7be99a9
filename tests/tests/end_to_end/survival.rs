//! What is left when the job dies, and that the job lives when tracing does not.

use rankscope_tests::{Finished, Mpi, Recorded, Sandbox, wait_until};

/// The calls of `go_round`, `MPI_Init_thread` before them, and the one that never returned.
fn assert_ends_in(trace: &Recorded, rank: u32, rounds: usize, last: &str) {
    let calls = trace.calls_of(rank);
    assert_eq!(calls.len(), 1 + 3 * rounds + 1, "rank {rank}");
    assert_eq!(
        (calls[calls.len() - 1].function.as_str(), calls[calls.len() - 1].duration_ns),
        (last, None)
    );
    assert_eq!(trace.summary["complete"], false);
}

#[test]
fn a_killed_or_aborted_job_keeps_every_call() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        for how in ["kill", "abort"] {
            let run = sandbox.attempt(&format!(
                "rankscope record --force -o trace -- {} ./app die {how}",
                mpi.run(2)
            ));
            assert!(run.status != 0 && run.stderr.contains("ended without finishing"), "{run:?}");
            let trace = sandbox.open("trace");
            assert_ends_in(&trace, 0, 20_000, "MPI_Recv");
            match how {
                "kill" => assert_eq!(trace.calls_of(1).len(), 60_001),
                // MPICH 5 returns from it, and goes on until the launcher acts.
                _ if !mpi.is_open_mpi && !mpi.is_debians() => {
                    assert_eq!(trace.calls_of(1)[60_001].function, "MPI_Abort");
                }
                _ => assert_ends_in(&trace, 1, 20_000, "MPI_Abort"),
            }
            assert_eq!(trace.messages.len(), 40_000);
        }
    }
}

#[test]
fn the_time_limit_leaves_each_ranks_last_call() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        let job = sandbox.start(&format!(
            "mkdir tmp; echo $$ > record.pid; TMPDIR=$PWD/tmp exec rankscope record --force -o trace -- {} ./app hang 100",
            mpi.run(2)
        ));
        wait_until("both ranks wait", || {
            job.stdout().lines().count() == 2
                && sandbox.open("trace").counts().get("MPI_Recv") == Some(&2)
        });
        let pids = job.stdout().replace('\n', " ");
        sandbox.run(&format!(
            "all=\"$(cat record.pid) {pids}\"; kill -TERM $all; kill -KILL $all; rm -rf tmp .cache"
        ));
        job.wait();
        wait_until("the ranks are dead", || !sandbox.open("trace").warns("still running"));
        let trace = sandbox.open("trace");
        (0..2).for_each(|rank| assert_ends_in(&trace, rank, 100, "MPI_Recv"));
    }
}

/// `go_round` adds up `round % 100`.
pub fn assert_ring_result(run: &Finished, rounds: u64, warnings: usize) {
    let sum: u64 = (0..rounds).map(|round| round % 100).sum();
    assert_eq!(run.sorted_lines(), [0, 1].map(|rank| format!("rank {rank} got {sum}")));
    assert_eq!(run.count_in_stderr("warning:"), warnings, "{}", run.stderr);
}

#[test]
fn a_full_or_read_only_disk_costs_one_warning() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        let ring = "env LD_PRELOAD=$(rankscope preload) RANKSCOPE_DIR=disk/trace ./app ring 50000";
        for (options, then) in
            [("size=4k", "true"), ("ro", "true"), ("size=1m", "cp -r disk/trace .")]
        {
            let run = sandbox.run(&format!(
                "mkdir -p disk; unshare -rm sh -ec 'mount -t tmpfs -o {options} none disk; {} {ring}; {then}'",
                mpi.run(2)
            ));
            // With room for totals, only the trace has the warning.
            assert_ring_result(&run, 50_000, usize::from(options != "size=1m"));
        }
        let trace = sandbox.open("trace");
        assert!(
            trace.summary["messages"]["count"] == 100_000 && trace.warns("only totals"),
            "{:?}",
            trace.meta().warnings
        );
        sandbox.run("rm -r trace");
        for options in ["size=4k", "ro", "size=1m"] {
            let run = sandbox.run(&format!(
                "unshare -rm sh -ec 'mount -t tmpfs -o {options} none disk; rankscope record -o disk/trace -- {} ./app ring 50000'",
                mpi.run(2)
            ));
            assert_ring_result(&run, 50_000, 1);
            assert_eq!(run.stderr.contains("only totals"), options == "size=1m", "{}", run.stderr);
        }
    }
}

#[test]
fn a_file_size_limit_does_not_kill_the_program() {
    Sandbox::each_case("basics.c", 2, "size_limit", |run, trace| {
        assert!(
            run.stdout.contains("rank 1 got 1980000") && trace.warns("recording ended early"),
            "{run:?}"
        );
    });
}

#[test]
fn traps_errno_and_descriptors_stay_the_programs() {
    Sandbox::each_case("basics.c", 2, "hostile", |run, trace| {
        assert_ring_result(run, 20_000, 1);
        assert!(trace.counts()["MPI_Send"] >= 80_000 && trace.warns("closed the tracer's file"));
    });
}

#[test]
fn scripts_and_children_add_no_rank_and_no_call() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        for child_calls_mpi in [0, 1] {
            let (run, trace) = sandbox.record(
                "",
                &format!(
                    "{} sh -c 'ls > /dev/null; ./app children {child_calls_mpi}; true'",
                    mpi.run(2)
                ),
            );
            assert_eq!(run.sorted_lines(), ["rank 0 got 35", "rank 1 got 35"]);
            assert_eq!(run.count_in_stderr("rankscope: warning:"), child_calls_mpi);
            trace.assert_whole();
            assert_eq!((trace.meta().ranks.len(), trace.calls.len()), (2, 2 * 32));
        }
    }
}

#[test]
fn ranks_that_are_not_preloaded_cost_one_warning() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        let (run, trace) = sandbox.record(
            "",
            &format!("{} ./app ring 100 : -n 1 env -u LD_PRELOAD ./app ring 100", mpi.run(1)),
        );
        assert_ring_result(&run, 100, 1);
        assert!(trace.warns("rank 1: no log") && trace.summary["complete"] == false);
        assert_eq!(trace.summary["messages"]["unmatched"], 0);
    }
}

#[test]
fn callbacks_are_the_programs_and_may_jump_out() {
    Sandbox::each_case("basics.c", 2, "callbacks", |_, trace| {
        trace.assert_whole();
        let inner = trace.calls_to("MPI_Allreduce");
        assert_eq!(inner.iter().map(|call| call.depth).collect::<Vec<_>>(), [1, 1]);
        assert_eq!(
            trace.stack(&inner[0])[0].location(),
            Recorded::line_with("basics.c", "/* destructor */")
        );
        assert!(
            trace.calls_to("MPI_Send").iter().all(|call| call.depth == 0)
                && trace.messages.len() == 6
        );
    });
}

#[test]
fn memory_does_not_grow_with_the_run() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "basics.c", "");
    let peak_kib = |prefix| -> i64 {
        let command = format!("{} {prefix} ./app memory 3000000", Mpi::OPEN_MPI.run(1));
        sandbox.run(&command).stdout.trim().parse().unwrap()
    };
    let extra = peak_kib("env LD_PRELOAD=$(rankscope preload)") - peak_kib("env");
    assert!(rankscope_tests::bytes_below(&sandbox.path("rankscope-trace"), ".rslog") > 32 << 20);
    assert!(extra < 8 << 10, "{extra} KiB");
}
