//! Each kind of problem, on a trace that has it and on one that nearly does.

use rankscope_checks::{Checked, Kind, MOST_REPLAYED, Problem, check};
use rankscope_drafts::{MS, Script, WORLD};
use rankscope_trace::rows::{ANY, Matching, PendingKind, SendMode};
use rankscope_trace::{Access, DataRace, Ending, Rank};

const INTER: u32 = 1;

fn checked(script: Script) -> Checked {
    let (_dir, trace) = script.write();
    check(&trace, MOST_REPLAYED).unwrap()
}

fn kinds(script: Script) -> Vec<Kind> {
    checked(script).problems.iter().map(|problem| problem.kind).collect()
}

#[track_caller]
fn only(script: Script, kind: Kind, ranks: &[u32], words: &str) -> Problem {
    let [problem] = checked(script).problems.try_into().unwrap();
    assert_eq!((problem.kind, numbers(&problem.ranks)), (kind, ranks.to_vec()));
    assert!(problem.text.contains(words), "{}", problem.text);
    problem
}

fn numbers(ranks: &[Rank]) -> Vec<u32> {
    ranks.iter().map(|rank| rank.0).collect()
}

/// Each rank is in a receive from that source.
fn receiving(ranks: u32, sources: &[i32]) -> Script {
    let mut script = Script::unfinished(ranks, 1000);
    for (rank, &source) in (0..).zip(sources) {
        let call = script.block(rank, "MPI_Recv", 10);
        script.pending(call, PendingKind::Receive, source);
    }
    script
}

#[test]
fn a_deadlock_is_its_cycle_and_others_only_wait_for_it() {
    let problem = only(receiving(3, &[1, 0, 0]), Kind::Deadlock, &[0, 1], "Each expects a message");
    assert_eq!(numbers(&problem.waiting_ranks), [2]);
    assert_eq!(Vec::from_iter(problem.calls.iter().map(|call| call.peer)), [Some(1), Some(0)]);
    only(receiving(1, &[0]), Kind::Deadlock, &[0], "waits for itself");
    only(receiving(2, &[ANY, ANY]), Kind::Deadlock, &[0, 1], "No rank is left");
}

#[test]
fn a_running_rank_may_free_a_wildcard() {
    let mut script = receiving(3, &[ANY, 0]);
    script.call(2, "MPI_Send", 1, 2);
    let result = checked(script);
    assert!(result.problems.is_empty() && !result.stalled);
    assert!(result.whereabouts.contains(&"rank 2: outside MPI, after MPI_Send".to_owned()));
}

#[test]
fn a_short_call_is_not_blocked() {
    let until = |end_ms: i64| {
        let mut script = receiving(2, &[1, 0]);
        script.draft.meta.ranks[0].to_ns = end_ms * MS;
        kinds(script)
    };
    assert_eq!([409, 410].map(until), [vec![], vec![Kind::Deadlock]]);
}

#[test]
fn a_wait_for_all_needs_each_partner_and_one_for_any_does_not() {
    let waiting_in = |function| {
        let mut script = receiving(3, &[1]);
        for source in [0, 2] {
            let receive = script.call(1, "MPI_Irecv", 1, 1);
            script.pending(receive, PendingKind::Receive, source).awaited_by = Some(2);
        }
        script.block(1, function, 10);
        kinds(script)
    };
    assert_eq!(
        ["MPI_Waitall", "MPI_Waitany", "MPI_Waitsome"].map(waiting_in),
        [vec![Kind::Deadlock], vec![], vec![]]
    );
}

#[test]
fn a_loop_that_only_polls_is_blocked_and_one_that_works_is_not() {
    let polling = |polls| {
        let mut script = receiving(2, &[1]);
        let receive = script.call(1, "MPI_Irecv", 1, 1);
        script.pending(receive, PendingKind::Receive, 0).awaited_by = Some(1);
        let run = script.call(1, "MPI_Test", 10, 110);
        (script.row(run).count, script.row(run).span_ns) = (polls, Some(990 * MS));
        script
    };
    only(polling(1_000_000), Kind::Deadlock, &[0, 1], "unless the polling gives up");
    assert_eq!(kinds(polling(1000)), []);
}

#[test]
fn gaps_in_which_a_polling_rank_had_no_processor_are_no_work() {
    let bursts = |waited_ms| {
        let mut script = receiving(2, &[1]);
        let receive = script.call(1, "MPI_Irecv", 1, 1);
        script.pending(receive, PendingKind::Receive, 0).awaited_by = Some(10);
        for start in (0..10).map(|burst| 100 * burst + 50) {
            let run = script.call(1, "MPI_Test", start, start + 40);
            (script.row(run).count, script.row(run).span_ns) = (100_000, Some(50 * MS));
            script.draft.cpu_wait((1, 0), (start - 50) * MS, start * MS, waited_ms * MS);
        }
        kinds(script)
    };
    assert_eq!([bursts(50), bursts(0)], [vec![Kind::Deadlock], vec![]]);
}

#[test]
fn a_deadlock_names_a_message_that_nearly_fits() {
    let mut script = receiving(2, &[1]);
    let send = script.block(1, "MPI_Ssend", 10);
    script.pending(send, PendingKind::Send, 0).tag = Some(8);
    let message = script.unreceived(send, 0);
    (message.tag, message.mode) = (8, SendMode::Synchronous);
    only(script, Kind::Deadlock, &[0, 1], "Near miss, with the wrong tag");
}

#[test]
fn sends_that_block_head_to_head_are_a_deadlock_unless_they_are_buffered() {
    for (function, mode, expected) in [
        ("MPI_Send", SendMode::Standard, vec![Kind::Deadlock]),
        ("MPI_Rsend", SendMode::Ready, vec![Kind::Deadlock]),
        ("MPI_Bsend", SendMode::Buffered, vec![]),
    ] {
        let mut script = Script::unfinished(2, 1000);
        for (rank, peer) in [(0, 1), (1, 0)] {
            let send = script.block(rank, function, 10);
            script.pending(send, PendingKind::Send, peer as i32);
            script.unreceived(send, peer).mode = mode;
        }
        assert_eq!(kinds(script), expected, "{function}");
    }
}

#[test]
fn a_deadlock_names_the_rank_that_skipped_a_collective() {
    let mut script = Script::unfinished(3, 1000);
    for rank in 0..2 {
        let call = script.block(rank, "MPI_Barrier", 10);
        script.join(call, WORLD, None);
        script.pending(call, PendingKind::Collective, 0);
    }
    script.block(2, "MPI_Finalize", 10);
    only(
        script,
        Kind::Deadlock,
        &[0, 1, 2],
        "Rank 2 skipped MPI_Barrier: rank 2 is in MPI_Finalize.",
    );
}

#[test]
fn a_rank_dies_in_four_ways() {
    let dying = |function, ending, to_ms: i64, status| {
        let mut script = receiving(2, &[1]);
        script.call(1, function, 5, 6);
        let meta = &mut script.draft.meta;
        meta.ranks[0].ending = Ending::Killed;
        (meta.ranks[1].ending, meta.ranks[1].to_ns, meta.exit_status) =
            (ending, to_ms * MS, status);
        script
    };
    for (script, words) in [
        (dying("MPI_Abort", Ending::Killed, 1000, None), "ended the job, in MPI_Abort"),
        (
            dying("MPI_Send", Ending::Exited, 1000, None),
            "without calling MPI_Finalize, after MPI_Send",
        ),
        (dying("MPI_Send", Ending::Killed, 399, None), "died before the others"),
        (dying("MPI_Send", Ending::Killed, 1000, Some(139)), "139, as after SIGSEGV."),
    ] {
        assert_eq!(numbers(&only(script, Kind::RankDied, &[1], words).waiting_ranks), [0]);
    }
    let killed_under = |library: &str, status| {
        let mut script = dying("MPI_Send", Ending::Killed, 1000, Some(status));
        script.draft.meta.mpi_library = library.to_owned();
        script
    };
    only(killed_under("Open MPI v5.0.8", 137), Kind::RankDied, &[1], "as after SIGKILL.");
    only(killed_under("Intel(R) MPI", 255), Kind::RankDied, &[1], "stopped the launcher yourself");
    // Stopped from outside.
    assert_eq!(kinds(killed_under("Open MPI v5.0.8", 241)), []);
    assert_eq!(kinds(killed_under("Intel(R) MPI", 137)), []);
    assert_eq!(kinds(dying("MPI_Send", Ending::Killed, 400, Some(124))), []);
}

#[test]
fn members_must_agree_on_a_collective() {
    let pair = |calls: [(&str, u32); 2]| {
        let mut script = Script::new(2, 100);
        for (rank, (function, root)) in (0..).zip(calls) {
            let call = script.call(rank, function, 1, 2);
            script.join(call, WORLD, Some(root));
        }
        script
    };
    let mismatch = |script, words| only(script, Kind::CollectiveMismatch, &[0, 1], words);
    let agreeing = || pair([("MPI_Bcast", 0); 2]);
    assert_eq!(kinds(agreeing()), []);
    mismatch(pair([("MPI_Bcast", 0), ("MPI_Reduce", 0)]), "on the kind of collective 1");
    mismatch(pair([("MPI_Bcast", 0), ("MPI_Bcast", 1)]), "on the root");
    let mut script = agreeing();
    script.collectives[1].bytes_received = 4;
    assert_eq!(
        mismatch(script, "on the size").details[1],
        "rank 1 calls MPI_Bcast with 4 bytes for each rank"
    );
    let mut script = agreeing();
    script.collectives.pop();
    mismatch(script, "was skipped by rank 1");
}

#[test]
fn data_races_at_the_same_lines_are_one_problem() {
    let access =
        |site: &str| Access { is_write: true, call: None, site: site.into(), function: None };
    let race = |rank| DataRace {
        rank,
        accesses: ["a.c:1", "a.c:2"].map(access),
        time_ns: 0,
        count: 3,
        first: true,
    };
    let mut script = Script::new(2, 100);
    script.draft.meta.data_races = Some(vec![race(0), race(1)]);
    assert_eq!(
        only(script, Kind::DataRace, &[0, 1], "the write at a.c:1 and the write at a.c:2").count,
        6
    );
}

/// Both ranks complete a send in `function` before they receive.
fn head_to_head(function: &str, mode: SendMode) -> Script {
    let mut script = Script::new(2, 100);
    let calls =
        [0, 1].map(|rank| [script.call(rank, function, 1, 2), script.call(rank, "MPI_Recv", 3, 4)]);
    script.at_line(calls[0][0], 7);
    script.message(calls[0][0], calls[1][1]).mode = mode;
    script.message(calls[1][0], calls[0][1]).mode = mode;
    script
}

#[test]
fn a_send_is_unsafe_if_mpi_need_not_buffer_it() {
    for mode in [SendMode::Standard, SendMode::Partitioned] {
        only(head_to_head("MPI_Wait", mode), Kind::UnsafeSend, &[0, 1], "buffered the message");
    }
    for mode in [SendMode::Buffered, SendMode::Ready] {
        assert_eq!(kinds(head_to_head("MPI_Wait", mode)), []);
    }
    // With these, the program might have gone on without the send.
    for function in ["MPI_Test", "MPI_Waitany"] {
        assert_eq!(kinds(head_to_head(function, SendMode::Standard)), []);
    }
}

#[test]
fn a_collective_that_returned_early_is_unsafe() {
    let mut script = Script::new(2, 100);
    let root = script.call(0, "MPI_Bcast", 1, 2);
    let send = script.call(0, "MPI_Bsend", 3, 4);
    let receive = script.call(1, "MPI_Recv", 1, 5);
    let late = script.call(1, "MPI_Bcast", 6, 7);
    script.message(send, receive).mode = SendMode::Buffered;
    script.join(root, WORLD, Some(0));
    script.join(late, WORLD, Some(0));
    only(
        script,
        Kind::UnsafeSend,
        &[0, 1],
        "Rank 0 got past MPI_Bcast only because MPI let the collective",
    );
}

#[test]
fn a_message_that_nobody_took_and_a_request_that_nobody_ended() {
    let lost = |matching| {
        let mut script = Script::new(2, 100);
        let send = script.call(0, "MPI_Send", 1, 2);
        script.unreceived(send, 1).matching = matching;
        script
    };
    only(
        lost(Matching::Unmatched),
        Kind::UnmatchedMessage,
        &[0, 1],
        "to rank 1, tag 0, on MPI_COMM_WORLD",
    );
    assert_eq!(kinds(lost(Matching::Untraced)), []);
    let mut script = Script::new(2, 100);
    for start_ms in [1, 3] {
        let receive = script.call(1, "MPI_Irecv", start_ms, start_ms);
        script.pending(receive, PendingKind::Receive, 0);
    }
    let leak = only(script, Kind::RequestLeak, &[1], "MPI_Irecv began a request");
    assert_eq!((leak.count, &leak.details[0][..23]), (2, "it receives from rank 0"));
}

/// Rank 0 takes a message from rank 1 and, after `between`, one from rank 2, both with wildcards.
fn two_wildcards(between: impl Fn(&mut Script)) -> Script {
    let mut script = Script::new(4, 100);
    let first = [script.call(1, "MPI_Send", 1, 2), script.call(0, "MPI_Recv", 1, 2)];
    between(&mut script);
    let second = [script.call(2, "MPI_Send", 50, 51), script.call(0, "MPI_Recv", 50, 51)];
    for [send, receive] in [first, second] {
        script.message(send, receive).any_source = true;
    }
    script
}

#[test]
fn a_wildcard_races_unless_something_orders_the_other_send() {
    let race = only(
        two_wildcards(|_| {}),
        Kind::MessageRace,
        &[0, 1, 2],
        "as well have taken one from rank 2",
    );
    assert_eq!(
        (race.first, numbers(&race.receivers), numbers(&race.senders)),
        (true, vec![0], vec![1, 2])
    );
    for (function, root, races) in [
        ("MPI_Barrier", None, false),
        ("MPI_Bcast", Some(0), false),
        ("MPI_Bcast", Some(2), true),
        ("MPI_Reduce", Some(2), false),
        ("MPI_Reduce", Some(0), true),
        ("MPI_Scan", None, false),
    ] {
        let script = two_wildcards(|script| script.collective(function, WORLD, root, &[10; 4], 11));
        assert_eq!(checked(script).has(Kind::MessageRace), races, "{function} at {root:?}");
    }
    for (function, races) in
        [("MPI_Win_fence", false), ("MPI_Win_free", false), ("MPI_Win_sync", true)]
    {
        let script = two_wildcards(|script| {
            (0..4).for_each(|rank| _ = script.on_window(rank, function, [10, 11], &[]))
        });
        assert_eq!(checked(script).has(Kind::MessageRace), races, "{function}");
    }
}

#[test]
fn a_barrier_on_an_intercommunicator_orders_only_the_two_groups() {
    for (boundary, races) in [(2, false), (3, true)] {
        for first_side in [0, 1] {
            let script = two_wildcards(|script| {
                script.group(INTER, first_side, 0..boundary);
                script.group(INTER, 1 - first_side, boundary..4);
                script.collective("MPI_Barrier", INTER, None, &[10; 4], 11);
            });
            assert_eq!(checked(script).has(Kind::MessageRace), races);
        }
    }
}

#[test]
fn a_large_trace_is_not_replayed() {
    let (_dir, trace) = head_to_head("MPI_Send", SendMode::Standard).write();
    let [skipped, replayed] = [3, 4].map(|most| check(&trace, most).unwrap());
    assert!(skipped.problems.is_empty() && skipped.notes[0].contains("more than 3 calls"));
    assert!(replayed.has(Kind::UnsafeSend) && replayed.notes.is_empty());
}

#[test]
fn problems_are_silenced_by_kind_site_or_file() {
    for pattern in ["unsafe_send", "a.c:7", "src/a.c"] {
        let mut result = checked(head_to_head("MPI_Send", SendMode::Standard));
        assert_eq!(result.ignore(&[pattern, "a.c:8", "deadlock"]), ["a.c:8", "deadlock"]);
        assert_eq!((result.problems.len(), result.ignored), (0, 1));
    }
    assert_eq!(Kind::RankDied.title(), "Rank died");
}

#[test]
fn a_thread_outside_mpi_may_yet_end_the_wait() {
    let mut script = receiving(2, &[1, 0]);
    script.draft.meta.ranks[0].threads = 2;
    let call = script.call(0, "MPI_Send", 20, 21);
    script.row(call).thread = 1;
    assert_eq!(kinds(script), []);
}

#[test]
fn a_broadcast_with_data_cannot_end_without_its_root() {
    let mut script = receiving(3, &[1]);
    let call = script.block(1, "MPI_Bcast", 10);
    script.join(call, WORLD, Some(0)).bytes_received = 8;
    script.pending(call, PendingKind::Collective, 0);
    script.call(2, "MPI_Send", 1, 2);
    only(script, Kind::Deadlock, &[0, 1], "");
}

#[test]
fn a_sender_that_still_runs_may_cancel_its_message() {
    let mut script = Script::unfinished(2, 1000);
    script.draft.meta.ranks[1].ending = Ending::Finished;
    let send = script.call(0, "MPI_Isend", 1, 2);
    script.unreceived(send, 1).matching = Matching::Unmatched;
    assert_eq!(kinds(script), []);
}

#[test]
fn problems_show_who_takes_part_and_how_often() {
    let deadlock = only(receiving(3, &[1, 0, 0]), Kind::Deadlock, &[0, 1], "");
    assert!(
        deadlock.details.iter().any(|line| line.contains("2 only waits for this, in MPI_Recv"))
    );
    let unsafe_send =
        only(head_to_head("MPI_Send", SendMode::Standard), Kind::UnsafeSend, &[0, 1], "");
    assert_eq!(unsafe_send.details.iter().filter(|line| line.contains("MPI_Send")).count(), 2);

    let mut script = Script::new(3, 100);
    for start_ms in [0, 10, 20] {
        for sender in [1, 2] {
            let send = script.call(sender, "MPI_Send", start_ms, start_ms + 1);
            let receive = script.call(0, "MPI_Recv", start_ms + i64::from(sender), start_ms + 3);
            script.message(send, receive).any_source = true;
        }
        script.collective("MPI_Barrier", WORLD, None, &[start_ms + 5; 3], start_ms + 6);
    }
    assert_eq!(only(script, Kind::MessageRace, &[0, 1, 2], "").count, 3);
}

#[test]
fn a_collective_call_on_a_file_is_missed_also_in_a_run_that_finished() {
    let on_file = |functions: [&[&str]; 2]| {
        let mut script = Script::new(2, 100);
        for (rank, functions) in (0..).zip(functions) {
            for (ms, function) in (1..).zip(functions.iter().chain(&["MPI_File_close"])) {
                script.on_window(rank, function, [ms, ms], &[]);
            }
        }
        script
    };
    let skipped = on_file([&["MPI_File_sync"], &["MPI_File_sync", "MPI_File_write_all"]]);
    let words = "rank 1 makes 3 collective calls and rank 0 only 2. They first differ where one calls MPI_File_write_all and the other MPI_File_close";
    only(skipped, Kind::CollectiveMismatch, &[0, 1], words);
    assert_eq!(
        kinds(on_file([&["MPI_File_read_all"], &["MPI_File_read_at_all", "MPI_File_read"]])),
        []
    );
}
