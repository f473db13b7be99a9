//! `MPI_THREAD_MULTIPLE` and OpenMP.

use rankscope_tests::{Mpi, Recorded, Sandbox};
use rankscope_trace::rows::{Matching, Region};

#[test]
fn eight_threads_with_a_tag_each_match_exactly() {
    Sandbox::each_case("threads.c", 2, "a_tag_each", |_, trace| {
        trace.assert_whole();
        assert_eq!(trace.meta().ranks[0].threads, 9);
        for (dst, tag) in (0..2).flat_map(|dst| (0..8).map(move |tag| (dst, tag))) {
            let channel: Vec<_> = trace
                .messages
                .iter()
                .filter(|message| (message.dst.0, message.tag) == (dst, tag))
                .collect();
            assert_eq!(channel.len(), 201);
            for (k, message) in (0..).zip(channel) {
                let [posted, done] = [message.recv_call, message.recv_done_call]
                    .map(|call| trace.call(message.dst, call));
                assert_eq!(message.bytes, 1 + (7 * k + tag as u64) % 1000);
                assert_eq!(done.thread, if k == 200 { 0 } else { posted.thread });
                assert_eq!(done.bytes, message.bytes);
            }
        }
    });
}

#[test]
fn threads_that_share_a_channel_are_marked_uncertain() {
    Sandbox::each_case("threads.c", 2, "one_channel", |_, trace| {
        assert_eq!(
            trace.messages.iter().map(|message| message.matching).collect::<Vec<_>>(),
            [Matching::Uncertain; 2]
        );
        assert!(trace.warns("not certain"));
    });
}

#[test]
fn both_openmp_runtimes_show_regions_and_who_waits() {
    let sandbox = Sandbox::default();
    for compiler in ["gcc", "clang"] {
        sandbox.run(&format!(
            "OMPI_CC={compiler} mpicc.openmpi -g -O1 -fopenmp -o app $PROGRAMS/threads.c"
        ));
        let (run, trace) =
            sandbox.record("", &format!("{} --bind-to none ./app openmp", Mpi::OPEN_MPI.run(1)));
        assert_eq!(run.stdout, "5056 6\n");
        trace.assert_whole();
        let regions: Vec<Region> = trace.table();
        let named = |name| {
            regions
                .iter()
                .filter(move |region| region.kind == Region::OPENMP && region.name == name)
        };
        assert_eq!(
            [Region::PARALLEL, Region::CRITICAL].map(|name| named(name).count()),
            [12, 6],
            "{compiler}"
        );
        // No region or barrier may run on into the sleep between the first two regions.
        let between = trace.calls_to("MPI_Barrier")[0].start_ns - 1_000_000;
        let covers = |region: &Region| {
            (region.start_ns..region.start_ns + region.duration_ns.unwrap()).contains(&between)
        };
        assert!(!named(Region::PARALLEL).chain(named(Region::BARRIER)).any(covers), "{compiler}");
        // Two threads wait for the late one, at two barriers in each of two regions.
        let long_waits =
            named(Region::BARRIER).filter(|region| region.duration_ns > Some(30_000_000));
        assert!(long_waits.count() >= 8, "{compiler}: {regions:?}");
    }
}

#[test]
fn tasks_are_useful_time_on_both_openmp_runtimes() {
    let sandbox = Sandbox::default();
    let record = |case: &str| {
        let launcher = Mpi::OPEN_MPI.run(1);
        let (run, trace) = sandbox.record("", &format!("{launcher} --bind-to none ./app {case}"));
        trace.assert_whole();
        let mut regions: Vec<Region> = trace.table();
        regions.retain(|row| row.kind == Region::OPENMP && row.name != Region::PARALLEL);
        (run.stdout, trace, regions)
    };
    for compiler in ["gcc", "clang"] {
        sandbox.run(&format!(
            "OMPI_CC={compiler} mpicc.openmpi -g -O1 -fopenmp -o app $PROGRAMS/tasks.c"
        ));
        let (printed, trace, regions) = record("every_wait");
        assert_eq!((printed.as_str(), trace.calls_to("MPI_Wait").len()), ("10 15\n", 24));
        // Each call follows a nap of 20 ms.
        for call in trace.calls_to("MPI_Wait") {
            let overlaps = |row: &&Region| {
                row.start_ns < call.start_ns && row.end_ns() > Some(call.start_ns - 15_000_000)
            };
            let during = regions.iter().filter(|row| row.thread == call.thread).filter(overlaps);
            assert!(
                during.clone().all(|row| row.name == Region::TASK),
                "{compiler}: {call:?} {regions:?}"
            );
        }

        record("one_long_task");
        let cause = sandbox.json("rankscope analyze --json trace")["waits"][0]["cause"].take();
        let line = Recorded::line_with("tasks.c", "long */");
        let expected = format!("between OpenMP task ({line})");
        assert!(cause.as_str().unwrap().starts_with(&expected), "{compiler}: {cause}");

        let (_, _, regions) = record("paused_in_a_task");
        assert!(regions.iter().all(|row| row.duration_ns.is_some()), "{compiler}: {regions:?}");

        // Each thread logs at most a few waits in a millisecond.
        let (printed, trace, regions) = record("tiny_tasks");
        let most = 100 + 100 * trace.meta().duration_ns() / 1_000_000;
        assert!(
            printed == "75025\n" && (regions.len() as i64) < most,
            "{compiler}: {}",
            regions.len()
        );
    }
}
