//! Each send meets the receive that really took it.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_tests::{Mpi, Recorded, Sandbox};
use rankscope_trace::rows::Matching;

/// The numbers on the lines of `traffic.c`'s logs that start with `kind`.
fn logged(sandbox: &Sandbox, ranks: usize, kind: &str) -> Vec<Vec<u64>> {
    let text: String = (0..ranks).map(|rank| sandbox.read(&format!("log.{rank}"))).collect();
    let numbers = |line: &str| line.split_whitespace().map(|word| word.parse().unwrap()).collect();
    text.lines().filter_map(|line| line.strip_prefix(kind)).map(numbers).collect()
}

pub fn assert_equals_own_log(sandbox: &Sandbox, trace: &Recorded, ranks: usize) {
    // The program counts each poll, and the table has one row for a folded run.
    let mut numbers = vec![vec![0]; ranks];
    for call in &trace.calls {
        let of_rank = &mut numbers[call.rank.index()];
        of_rank.push(of_rank.last().unwrap() + call.count);
    }
    for total in logged(sandbox, ranks, "C") {
        assert_eq!(numbers[total[0] as usize].last(), Some(&total[1]), "calls of {}", total[0]);
    }
    let receives: BTreeMap<_, _> =
        logged(sandbox, ranks, "R").into_iter().map(|line| (line[0], [line[1], line[2]])).collect();
    let sends: BTreeMap<_, _> =
        logged(sandbox, ranks, "S").into_iter().map(|line| ([line[1], line[6]], line)).collect();
    assert!(sends.len() > 100 && sends.len() == trace.messages.len());
    let mut comms = BTreeSet::new();
    for message in &trace.messages {
        let (src, dst) = (message.src, message.dst);
        let on_dst = |call: Option<u64>| numbers[dst.index()][call.unwrap() as usize];
        let sent_by = numbers[src.index()][message.send_call.unwrap() as usize];
        let &[id, _, to, tag, comm, bytes, _] = &sends[&[src.0.into(), sent_by]][..] else {
            panic!("a log line has seven numbers");
        };
        assert_eq!([dst.0.into(), message.tag as u64, message.bytes], [to, tag, bytes]);
        assert_eq!([on_dst(message.recv_call), on_dst(message.recv_done_call)], receives[&id]);
        assert_eq!(message.send_ns, trace.call(src, message.send_call).start_ns);
        assert_eq!(message.recv_ns, trace.call(dst, message.recv_done_call).end_ns());
        comms.insert((comm, message.comm));
    }
    let (labels, ids): (BTreeSet<_>, BTreeSet<_>) = comms.iter().copied().unzip();
    assert!(labels.len() == comms.len() && ids.len() == comms.len(), "{comms:?}");
}

#[test]
fn random_traffic_equals_the_programs_own_log() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "traffic.c", "");
        for (seed, ranks) in [(1, 2), (2, 3), (3, 4), (4, 5)] {
            let rounds = if mpi.is_open_mpi || ranks == 2 { 300 } else { 40 };
            let (_, trace) =
                sandbox.record("", &format!("{} ./app {seed} {rounds}", mpi.run(ranks)));
            trace.assert_whole();
            assert_equals_own_log(&sandbox, &trace, ranks);
        }
    }
}

#[test]
fn calls_that_differ_only_in_their_tag_have_their_own() {
    let (sandbox, rounds, tags) = (Sandbox::sharing(), 5000, 700);
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "exchange.c", "");
        let (_, trace) = sandbox.record("", &format!("{} ./app {rounds} {tags}", mpi.run(1)));
        trace.assert_whole();
        let expected = (1..=rounds).flat_map(|round| [round % tags; 2]);
        assert!(trace.messages.iter().map(|message| message.tag).eq(expected));
    }
}

#[test]
fn waitsome_completes_two_requests_then_none() {
    Sandbox::each_case("basics.c", 3, "waitsome", |run, trace| {
        trace.assert_whole();
        let first = trace.calls_to("MPI_Waitsome")[0].call;
        let sources: Vec<_> =
            trace.messages.iter().map(|message| message.src.to_string()).collect();
        assert_eq!(sources.join(" "), run.stdout.trim());
        for message in &trace.messages {
            assert_eq!(
                (message.recv_done_call, message.bytes),
                (Some(first), 4 * u64::from(message.src.0))
            );
        }
        assert_eq!(trace.calls_to("MPI_Waitsome")[1].bytes, 0);
    });
}

#[test]
fn freed_handles_that_come_back_are_new_objects() {
    Sandbox::each_case("basics.c", 2, "reused_handles", |_, trace| {
        trace.assert_whole();
        let mut found: Vec<_> =
            trace.messages.iter().map(|message| (message.bytes, message.src.0)).collect();
        found.sort();
        let expected: Vec<_> =
            (1..=6).flat_map(|round| [(4 * round, 1 - round as u32 % 2); 3]).collect();
        assert_eq!(found, expected);
        assert_eq!(
            trace.messages.iter().map(|message| message.comm).collect::<BTreeSet<_>>().len(),
            6
        );
    });
}

#[test]
fn failed_and_truncated_calls_shift_nothing() {
    Sandbox::each_case("basics.c", 2, "errors", |_, trace| {
        let found: Vec<_> =
            trace.messages.iter().map(|message| (message.bytes, message.matching)).collect();
        let matched = [8, 12, 16, 0, 20, 24].map(|bytes| (bytes, Matching::Matched));
        let lost =
            trace.calls.iter().find(|call| call.tag == Some(1)).map(|_| (28, Matching::Unmatched));
        assert_eq!(found, [&matched[..], lost.as_slice()].concat());
        let takers: Vec<_> = trace.messages[..6]
            .iter()
            .map(|message| trace.call(message.dst, message.recv_call).function)
            .collect();
        assert_eq!(
            takers,
            ["MPI_Recv", "MPI_Irecv", "MPI_Irecv", "MPI_Recv", "MPI_Irecv", "MPI_Recv"]
        );
        assert_eq!(trace.calls.iter().filter(|call| call.error.is_some()).count(), 7);
    });
}

#[test]
fn one_wait_for_twenty_thousand_requests() {
    Sandbox::each_case("basics.c", 2, "many_requests", |_, trace| {
        trace.assert_whole();
        assert_eq!(trace.messages.len(), 20_000);
        for (index, message) in (0..).zip(&trace.messages) {
            assert_eq!((message.tag as u64, message.bytes), (index, 1 + index % 3));
            assert_eq!(
                (message.recv_call, message.recv_done_call),
                (Some(index + 1), Some(20_001))
            );
        }
    });
}
