//! Calls that end without the usual status: left by an error handler, or never waited for.

use rankscope_tests::{Mpi, Recorded, Sandbox};
use rankscope_trace::Rank;
use rankscope_trace::rows::{Call, Collective, Matching};

/// A little less than each sleep of `leaving.c`.
const SLEEP_NS: i64 = 45_000_000;

fn assert_left_calls_end(sandbox: &Sandbox, trace: &Recorded, is_seen: bool) {
    let calls = trace.calls_of(1);
    let left = Vec::from_iter(calls.iter().filter(|call| call.error == Some(-1)));
    let name = |call: &&Call| format!("{}:{}", &call.function.as_str()[4..], call.depth);
    assert_eq!(
        Vec::from_iter(left.iter().map(name)).join(" "),
        "Ssend:0 Ssend:0 Reduce_local:0 Ssend:1 Ssend:1 Sendrecv:0 Wait:0 Waitsome:0"
    );
    assert_eq!(calls.iter().filter(|call| call.depth > 0).count(), 2);
    for call in &left {
        let end_ns = call.end_ns().unwrap();
        let next = calls[call.call as usize + 1..].iter().find(|next| next.depth <= call.depth);
        assert!(next.unwrap().start_ns - end_ns > SLEEP_NS, "the sleep is no part of {call:?}");
    }
    assert!(left[2].end_ns() >= left[4].end_ns());
    assert!(
        !is_seen || left[5].duration_ns > Some(SLEEP_NS),
        "the wait is a part of {:?}",
        left[5]
    );

    let received = trace.messages.iter().filter(|message| message.dst == Rank(1));
    let takers = received.map(|message| {
        (message.bytes / 4, trace.call(message.dst, message.recv_call).function.as_str())
    });
    let expected = ["MPI_Sendrecv", "MPI_Recv", "MPI_Irecv", "MPI_Recv", "MPI_Irecv", "MPI_Recv"];
    assert_eq!(Vec::from_iter(takers), Vec::from_iter((2..).zip(expected)));
    assert_eq!(trace.messages.len(), 7);
    sandbox.check("trace").assert_kinds(&["invalid_call", "truncation", "truncation"]);
}

#[test]
fn a_call_ends_when_an_exception_or_a_jump_leaves_it() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::native() {
        let forms = [
            // The program's own copy of the unwinder meets the shared one in the tracer's frames.
            ("leaving.cpp", "-static-libgcc -static-libstdc++"),
            ("leaving.c", if mpi.is_open_mpi { "" } else { "-D_FORTIFY_SOURCE=2" }),
            ("leaving.c", "-DUNSEEN"),
        ];
        for (source, flags) in &forms[..if mpi.is_open_mpi { 3 } else { 2 }] {
            sandbox.compile(&mpi, source, flags);
            let (_, trace) = sandbox.record("", &format!("{} ./app leaving", mpi.run(2)));
            assert_left_calls_end(&sandbox, &trace, *flags != "-DUNSEEN");
        }
    }
}

#[test]
fn a_receive_that_was_only_asked_about_has_its_message() {
    Sandbox::each_case("statuses.c", 2, "peeks", |_, trace| {
        trace.assert_whole();
        let ends = trace.messages.iter().map(|message| {
            let function = trace.call(message.dst, message.recv_done_call).function.as_str();
            (message.bytes / 4, &function[..function.len().min("MPI_Request_get_status".len())])
        });
        let expected =
            [&["MPI_Request_get_status"; 4][..], &["MPI_Wait"; 3], &["MPI_Recv"]].concat();
        assert_eq!(Vec::from_iter(ends), Vec::from_iter((1..).zip(expected)));
    });
}

#[test]
fn an_exchange_without_a_status_is_matched_only_where_one_send_fits() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all().into_iter().filter(Mpi::has_mpi_4) {
        sandbox.compile(&mpi, "statuses.c", "");
        let (_, trace) = sandbox.record("", &format!("{} ./app exchanges", mpi.run(3)));
        trace.assert_whole();
        assert_eq!(trace.messages.len(), 15);
        for message in trace.messages.iter().filter(|message| message.tag < 99) {
            // Both ranks make the same calls.
            assert_eq!(message.recv_call, message.send_call);
            assert!(trace.call(message.dst, message.recv_done_call).bytes <= message.bytes);
        }

        let (_, trace) = sandbox.record("", &format!("{} ./app two_senders", mpi.run(3)));
        let to_first = trace.messages.iter().filter(|message| message.dst == Rank(0));
        let expected = if mpi.is_open_mpi { Matching::Matched } else { Matching::Untraced };
        assert_eq!(Vec::from_iter(to_first.map(|message| message.matching)), [expected; 2]);
        assert_eq!(trace.warns("2 receives with a wildcard"), !mpi.is_open_mpi);
        assert_eq!(trace.summary["messages"]["unmatched"], 0);
        assert!(!sandbox.check("trace").kinds().contains(&"unmatched_message"));
    }
}

#[test]
fn open_mpi_4s_persistent_collectives_count_as_the_standard_ones() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "statuses.c", "");
    let (_, trace) = sandbox.record("", &format!("{} ./app extensions", mpi.run(2)));
    trace.assert_whole();
    let starts = trace.table::<Collective>().into_iter();
    assert_eq!(
        Vec::from_iter(starts.map(|row| (row.function.as_str(), row.instance, row.bytes_sent))),
        [("MPI_Allreduce_init", 0, 20), ("MPI_Allreduce_init", 1, 20)].repeat(2)
    );
}
