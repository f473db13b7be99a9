//! The merge cuts long logs by time, for idle cores and for following a running job.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use std::{fs, thread};

use rankscope_merge::Follower;
use rankscope_tests::{Mpi, Recorded, RingLogs, Sandbox, wait_until};
use rankscope_trace::rows::{Call, Collective, Message, Region};

/// Merges with no core to spare and with many, and returns how many files have the calls.
fn merge_both_ways(sandbox: &Sandbox) -> usize {
    sandbox.run(
        "cp -r trace many; RAYON_NUM_THREADS=1 rankscope merge --force trace
         RAYON_NUM_THREADS=9 rankscope merge --force many; diff -r trace many; rm -r many",
    );
    fs::read_dir(sandbox.path("trace/calls")).unwrap().count()
}

#[test]
fn what_is_open_at_a_cut_is_carried_over() {
    const ROUNDS: u64 = 200_000;
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "stretches.c", "");
    sandbox.run(&format!("touch 0; rankscope record -o trace -- {} ./app 1 {ROUNDS}", mpi.run(2)));
    assert!(merge_both_ways(&sandbox) >= 4);
    let trace = sandbox.open("trace");
    trace.assert_whole();
    assert_eq!(trace.messages.len() as u64, 2 * (2 * ROUNDS + 1));
    let calls = [0, 1].map(|rank| trace.calls_of(rank));
    for message in &trace.messages {
        let send = calls[message.src.index()][message.send_call.unwrap() as usize];
        let end = calls[message.dst.index()][message.recv_done_call.unwrap() as usize];
        assert_eq!((send.start_ns, send.bytes), (message.send_ns, message.bytes), "{message:?}");
        assert_eq!((end.end_ns(), end.bytes), (message.recv_ns, message.bytes), "{message:?}");
    }
    for calls in &calls {
        assert!(calls.iter().map(|call| call.call).eq(0..calls.len() as u64));
        let waits = calls.iter().filter(|call| call.function == "MPI_Wait").map(|call| call.bytes);
        assert!(waits.eq((0..ROUNDS).map(|round| round % 5 * 4).chain([8])));
    }
    let instances = trace.table::<Collective>().into_iter().map(|row| row.instance);
    assert!(instances.eq((0..ROUNDS / 100).chain(0..ROUNDS / 100)));
    let runs = trace.table::<Region>().into_iter().filter(|region| region.name == "run");
    assert_eq!(runs.filter(|region| region.duration_ns.is_some()).count(), 2);
}

#[test]
fn both_halves_of_a_replay_on_several_hosts_are_cut_alike() {
    let sandbox = Sandbox::sharing();
    let ring = RingLogs::with_calls(3_000_000, 2, 2);
    ring.write(&sandbox.path("trace"));
    assert!(merge_both_ways(&sandbox) >= 4);
    let query = "select function, sum(bytes) / count(*) from 'trace/calls/*.parquet' group by 1";
    fs::write(
        sandbox.path("bytes.py"),
        format!("import duckdb, json\nprint(json.dumps(dict(duckdb.sql({query:?}).fetchall())))"),
    )
    .unwrap();
    let (found, bytes) = (sandbox.json("python bytes.py"), RingLogs::BYTES as f64);
    let expected = [
        ("MPI_Irecv", 0.0),
        ("MPI_Isend", bytes),
        ("MPI_Waitall", 2.0 * bytes),
        ("MPI_Allreduce", 8.0),
    ];
    assert!(expected.iter().all(|&(function, bytes)| found[function] == bytes), "{found}");
    let messages = &sandbox.json("rankscope summary --json trace")["messages"];
    assert!(messages["count"] == 4 * ring.iterations && messages["unmatched"] == 0, "{messages}");
}

#[test]
fn following_a_job_keeps_its_first_stretches_and_finds_what_a_whole_merge_does() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "stretches.c", "");
    let job = sandbox.start(&format!("rankscope record -o trace -- {} ./app 3 50000", mpi.run(2)));
    let snapshot = |follower: &mut Follower, name: &str| {
        fs::create_dir(sandbox.path(name)).unwrap();
        follower.snapshot(&sandbox.path(name)).unwrap();
        Recorded::load(&sandbox.path(name), "0")
    };
    // Times depend on the estimate of the clock's rate.
    let timeless = |trace: Recorded| {
        let calls = trace.calls.iter().map(|&call| Call { start_ns: 0, duration_ns: None, ..call });
        let messages =
            trace.messages.iter().map(|&row| Message { send_ns: 0, recv_ns: None, ..row });
        (Vec::from_iter(calls), Vec::from_iter(messages), trace.table::<Collective>())
    };
    let mut follower = Follower::new(&sandbox.path("trace"));
    for stage in 0..3 {
        wait_until("the stage is done", || {
            job.stdout().matches(&format!("stage {stage}")).count() == 2
        });
        // Only what lies before a heartbeat is kept.
        thread::sleep(Duration::from_millis(750));
        let followed = timeless(snapshot(&mut follower, &format!("followed-{stage}")));
        assert_eq!(followed.1.len(), 4 * 50_000 * (stage + 1));
        if stage == 2 {
            assert!(
                followed
                    == timeless(snapshot(&mut Follower::new(&sandbox.path("trace")), "afresh"))
            );
        }
        sandbox.run(&format!("touch {stage}"));
    }
    assert_eq!(job.wait().status, 0);
    let inode = |stage| {
        fs::metadata(sandbox.path(&format!("followed-{stage}/calls/part-000000.parquet")))
            .unwrap()
            .ino()
    };
    assert_eq!(inode(0), inode(2));
}

#[test]
fn following_keeps_the_messages_that_are_complete() {
    let sandbox = Sandbox::sharing();
    let mut follower = Follower::new(&sandbox.path("trace"));
    for (number, calls) in [800_000, 1_000_000, 1_600_000].into_iter().enumerate() {
        RingLogs::with_calls(calls, 2, 1).write(&sandbox.path("trace"));
        fs::create_dir(sandbox.path(&number.to_string())).unwrap();
        follower.snapshot(&sandbox.path(&number.to_string())).unwrap();
    }
    let (followed, whole) = (Recorded::load(&sandbox.path("2"), "0"), sandbox.open("trace"));
    assert!(followed.calls == whole.calls && followed.messages == whole.messages);
    sandbox.run("test 0/messages/part-000000.parquet -ef 2/messages/part-000000.parquet");
}
