//! Pausing, filtering, folding and limits leave the matching alone.

use rankscope_tests::{Mpi, Sandbox, bytes_below};
use rankscope_trace::rows::{Collective, Matching, Region};

#[test]
fn pauses_that_differ_between_ranks_shift_nothing() {
    Sandbox::each_case("control.c", 2, "pause_in_turn", |_, trace| {
        assert_eq!(["MPI_Send", "MPI_Recv"].map(|name| trace.counts()[name]), [30, 30]);
        let sizes: Vec<_> = trace.messages.iter().map(|message| message.bytes).collect();
        assert_eq!(sizes, (1..=20).chain(31..=50).collect::<Vec<_>>());
        for message in &trace.messages {
            assert_eq!(message.matching, Matching::Matched);
            assert!(
                message.recv_call.is_none()
                    || trace.call(message.dst, message.recv_call).bytes == message.bytes
            );
        }
        for row in trace.table::<Collective>() {
            assert_eq!(row.instance + 1, row.bytes_sent + row.bytes_received);
        }
        assert_eq!(
            trace.table::<Region>().iter().filter(|region| region.name == Region::PAUSED).count(),
            2
        );
    });
}

#[test]
fn a_filter_picks_functions_and_shifts_nothing() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "control.c", "");
    let command = format!("{} ./app pause_in_turn", mpi.run(2));
    assert!(!sandbox.record("", &command).1.counts().contains_key("MPI_Wtime"));
    let (_, trace) = sandbox.record("--functions recv,MPI_Wtime", &command);
    assert_eq!(trace.counts(), [("MPI_Recv", 30), ("MPI_Wtime", 60)].into());
    assert_eq!(
        trace.messages.iter().map(|message| message.bytes).collect::<Vec<_>>(),
        (1..=20).chain(41..=50).collect::<Vec<_>>()
    );
    assert_eq!(sandbox.record("--paused", &command).1.counts()["MPI_Send"], 20);
}

#[test]
fn a_filter_is_named_in_the_reports_and_a_pause_is_no_filter() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "control.c", "");
    let command = format!("{} ./app pause_in_turn", Mpi::OPEN_MPI.run(2));
    assert_eq!(sandbox.record("", &command).1.summary["filtered"], false);
    assert!(
        sandbox.record("--functions=-MPI_Send", &command).0.stderr.contains("count as computation")
    );
    assert!(sandbox.run("rankscope analyze trace").stdout.contains("A filter left calls out"));
}

#[test]
fn named_regions_nest_and_stay_text() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "control.c", "");
        let command = format!("{} ./app regions", mpi.run(1));
        sandbox.run(&command);
        let (run, trace) = sandbox.record("", &command);
        let (outer, steps): (Vec<Region>, Vec<_>) = trace
            .table::<Region>()
            .into_iter()
            .filter(|region| region.kind == Region::USER)
            .partition(|region| region.name == "outer");
        assert_eq!((outer.len(), steps.len()), (1, 3));
        assert!(steps.iter().all(
            |step| step.name == "step\x1b[2J, \"one\"" && step.duration_ns >= Some(10_000_000)
        ));
        assert!(outer[0].duration_ns >= steps.iter().map(|step| step.duration_ns).sum());
        assert!(
            run.stderr.contains("outer")
                && !run.stderr.contains('\x1b')
                && !trace.counts().contains_key("MPI_Pcontrol")
        );
    }
}

#[test]
fn empty_polls_fold_and_keep_their_number() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "control.c", "");
        for (flags, rows) in [("", 3..10_000), ("--no-fold", 100_002..usize::MAX)] {
            let (run, trace) = sandbox.record(flags, &format!("{} ./app polls", mpi.run(1)));
            trace.assert_whole();
            assert_eq!(trace.counts()["MPI_Test"].to_string(), run.stdout.trim());
            assert!(rows.contains(&trace.calls_to("MPI_Test").len()) && trace.messages.len() == 2);
        }
    }
}

#[test]
fn a_size_limit_keeps_either_end_and_shifts_nothing() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "control.c", "");
        for (keep, kept, busy_rank) in [
            ("first", "MPI_Init_thread", 0),
            ("first", "MPI_Init_thread", 1),
            ("latest", "MPI_Finalize", 0),
            ("latest", "MPI_Finalize", 1),
        ] {
            let (_, trace) = sandbox.record(
                &format!("--limit 512K --keep {keep}"),
                &format!("{} ./app uneven_logs {busy_rank}", mpi.run(2)),
            );
            assert!(bytes_below(&sandbox.path("trace/raw"), "") <= 2 * (512 << 10) + 100);
            assert!(
                trace.counts()[kept] == 2
                    && trace.counts()["MPI_Bcast"] < 60_000
                    && trace.warns("limit")
            );
            assert!(
                trace.summary["messages"]["unmatched"] == 0
                    && trace.meta().receives_without_send == 0
            );
            let whole: Vec<_> = trace
                .messages
                .iter()
                .filter(|message| message.send_call.and(message.recv_done_call).is_some())
                .collect();
            assert!(whole.len() > 1000);
            for message in whole {
                assert!(
                    message.matching == Matching::Matched
                        && message.recv_ns >= Some(message.send_ns),
                    "{message:?}"
                );
                assert_eq!(trace.call(message.dst, message.recv_done_call).bytes, message.bytes);
            }
            for row in trace.table::<Collective>() {
                assert_eq!(1 + row.instance % 251, row.bytes_sent + row.bytes_received);
            }
        }
    }
}
