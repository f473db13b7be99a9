//! The logs leave the program room, and grow only with what happens.

use rankscope_tests::{Mpi, Recorded, Sandbox, bytes_below, is_root};
use rankscope_trace::rows::Matching;
use serde_json::{Value, json};

const ROUNDS: u64 = 400_000;

/// Runs `script` with 10 MiB on ./disk, and keeps a copy of what is there in the end.
fn on_small_disk(script: &str) -> String {
    format!(
        "rm -rf kept; mkdir -p disk; unshare -rm sh -c 'mount -t tmpfs -o size=10m none disk; {script}; status=$?; cp -r disk kept; exit $status'"
    )
}

fn row<'a>(summary: &'a Value, table: &str, name: &str) -> &'a Value {
    summary[table].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
}

/// The first calls are in the tables, and with the totals they add up to all.
#[track_caller]
fn assert_goes_on_with_totals(trace: &Recorded) {
    let summary = &trace.summary;
    for (function, bytes) in [("MPI_Start", 8), ("MPI_Recv", 8), ("MPI_Wait", 0)] {
        let row = row(summary, "functions", function);
        assert_eq!([&row["calls"], &row["bytes"]], [2 * ROUNDS, 2 * ROUNDS * bytes], "{row}");
        assert!((10_000..2 * ROUNDS).contains(&trace.counts()[function]));
    }
    assert!(summary["complete"] == true && trace.warns("ranks 0-1: only totals from"), "{summary}");
    assert_eq!([&summary["messages"]["count"], &summary["messages"]["unmatched"]], [2 * ROUNDS, 0]);
    assert!(trace.messages.iter().all(|message| message.matching != Matching::Uncertain));
    for call in &trace.calls {
        assert!(Some(call.start_ns) < trace.meta().ranks[call.rank.index()].totals_from_ns);
    }
    let [region_s, run_s] = [&row(summary, "regions", "all")["time_s"], &summary["duration_s"]]
        .map(|s| s.as_f64().unwrap());
    assert!(row(summary, "regions", "all")["count"] == 2 && region_s <= 2.0 * run_s, "{summary}");
    let inside_s: f64 = ["MPI_Start", "MPI_Recv", "MPI_Wait"]
        .map(|name| row(summary, "functions", name)["time_s"].as_f64().unwrap())
        .iter()
        .sum();
    assert!(inside_s < region_s, "{summary}");
}

#[test]
fn the_logs_take_half_of_the_disk_and_go_on_with_totals() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "growth.c", "");
        let run = sandbox.run(&on_small_disk(&format!(
            "{} rankscope record -o disk/trace -- ./app then_write {ROUNDS} disk/result",
            mpi.run(2)
        )));
        assert_eq!((&run.stdout[..], &run.stderr[..]), ("saved 1\n", ""));
        assert!((4 << 20..=5 << 20).contains(&bytes_below(&sandbox.path("kept/trace"), "")));
        assert_goes_on_with_totals(&sandbox.open("kept/trace"));
        sandbox.check("kept/trace").assert_kinds(&[]);
        assert!(sandbox.run("rankscope analyze kept/trace").stdout.contains("has only totals"));
        sandbox.refuse("rankscope predict kept/trace --ideal", "only totals");
        let diff = sandbox.json("rankscope diff --json kept/trace kept/trace");
        assert_eq!(diff["a"]["duration_s"], sandbox.open("kept/trace").summary["duration_s"]);
    }
}

#[test]
fn the_share_can_be_chosen_and_bounds_a_ring_too() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "growth.c", "");
    for flags in ["", "--limit 1G --keep latest"] {
        sandbox.run(&on_small_disk(&format!(
            "{} rankscope record --disk-share 20 {flags} -o disk/trace -- ./app then_write 200000 disk/result",
            mpi.run(2)
        )));
        assert!((1 << 20..=2 << 20).contains(&bytes_below(&sandbox.path("kept/trace"), "")));
    }
    assert!(sandbox.open("kept/trace").counts().contains_key("MPI_Finalize"));
}

#[test]
fn a_quota_counts_whether_it_is_told_or_only_enforced() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "growth.c", "");
    sandbox.run("gcc -shared -fPIC -o mock.so $PROGRAMS/poor_file_system.c");
    for quota in ["TELLS_QUOTA=8000000", "QUOTA=4000000"] {
        sandbox.run(&format!(
            "{} env LD_PRELOAD=$PWD/mock.so {quota} rankscope record --force -o poor -- ./app then_write {ROUNDS} result",
            mpi.run(2)
        ));
        assert!((3_000_000..=4_000_000).contains(&bytes_below(&sandbox.path("poor/raw"), "")));
        assert_goes_on_with_totals(&sandbox.open("poor"));
    }
}

#[test]
fn a_hang_is_noticed_after_the_change_to_totals() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "growth.c", "");
    let script = format!(
        "rankscope record --hang-timeout 1 -o disk/trace -- {} ./app then_hang {ROUNDS}",
        mpi.run(2)
    );
    let run = sandbox.start(&on_small_disk(&script)).wait();
    assert!(run.status == 124 && run.stderr.contains("no rank has got on"), "{run:?}");
    let checked = sandbox.check("kept/trace").0;
    for (place, marker) in
        [("in MPI_Recv", "/* blocks */"), ("polling with MPI_Test", "/* polls */")]
    {
        let place = format!("{place} ({})", Recorded::line_with("growth.c", marker));
        assert!(
            run.stderr.contains(&place) && checked["whereabouts"].to_string().contains(&place),
            "{checked} {run:?}"
        );
    }
    assert_eq!(checked["stalled"], true);
}

#[test]
fn a_healthy_job_runs_on_after_the_change_to_totals_and_its_tables_go_elsewhere() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "growth.c", "");
    let run = sandbox.run(&on_small_disk(&format!(
        "rankscope record --hang-timeout 3 -o disk/trace -- {} ./app then_poll_slowly {ROUNDS}",
        mpi.run(2)
    )));
    assert!(
        run.stderr.contains("only totals") && run.stderr.contains("cannot take the tables"),
        "{run:?}"
    );
    assert!(
        !run.stderr.contains("no rank has got on") && !sandbox.path("kept/trace/calls").exists()
    );
}

/// It writes each change to a new place, so a mapping of a file faults when it is full.
#[test]
fn a_full_btrfs_kills_no_rank() {
    if !is_root() || !std::fs::read_to_string("/proc/filesystems").unwrap().contains("btrfs") {
        return eprintln!("skipped: mounting btrfs needs root, and a kernel that has it");
    }
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "growth.c", "");
    let run = sandbox.run(&format!(
        "truncate -s 24M image; mkfs.btrfs -q --mixed image >&2; mkdir disk
        unshare -m bash -ec 'mount -o loop image disk
        {} rankscope record -o disk/trace -- ./app then_write 3000000 result &
        until [ $(find disk -name \"*.rslog\" -size +1 | wc -l) = 2 ]; do sleep 0.01; done
        while [ ! -e result ] && kill -0 $!; do cat /dev/zero >> disk/filler || sync -f disk; sleep 0.05; done
        wait $!'",
        mpi.run(2)
    ));
    assert!(run.stdout == "saved 1\n" && run.stderr.contains("No space left"), "{run:?}");
}

#[test]
fn polling_many_requests_in_turn_writes_little() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "growth.c", "");
        let (_, trace) = sandbox.record("", &format!("{} ./app poll_each 2000", mpi.run(2)));
        trace.assert_whole();
        assert_eq!(["MPI_Test", "MPI_Iprobe"].map(|name| trace.counts()[name]), [1_000_000; 2]);
        // A poll in full takes four bytes or more.
        assert!(bytes_below(&sandbox.path("trace/raw"), "") < 1_000_000);
    }
}

#[test]
fn a_long_list_costs_only_its_changes() {
    const REQUESTS: u64 = 4000;
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "growth.c", "");
        let command = format!("{} ./app wait_any {REQUESTS}", mpi.run(2));
        let (_, trace) = sandbox.record("", &command);
        trace.assert_whole();
        assert!(bytes_below(&sandbox.path("trace/raw"), "") < 2 * REQUESTS * 150);
        assert_eq!(trace.messages.len() as u64, 2 * REQUESTS);
        for message in &trace.messages {
            let done = trace.call(message.dst, message.recv_done_call);
            assert!(done.function == "MPI_Waitany" && done.bytes == 4, "{done:?}");
        }
        let profile = sandbox.record("--profile", &command).1.summary;
        assert_eq!(row(&profile, "functions", "MPI_Waitany")["bytes"], 2 * REQUESTS * 4);
    }
}

#[test]
fn a_hang_on_many_requests_knows_each_of_them() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "growth.c", "");
    for way in ["wait", "poll"] {
        let run = sandbox.watch(&format!("{} ./app stuck_on_many 500 {way}", mpi.run(2)));
        assert_eq!(run.status, 124);
        sandbox.check("trace").assert_kinds(&["deadlock"]).assert_problem(
            0,
            json!({"ranks": [0, 1]}),
            &["497 more"],
        );
    }
}
