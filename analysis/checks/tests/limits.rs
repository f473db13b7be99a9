//! Where a search is cut short, a note says so.

use rankscope_checks::{Checked, Kind, MOST_REPLAYED, check};
use rankscope_drafts::Script;
use rankscope_trace::rows::{ANY, PendingKind};

fn checked(script: Script) -> Checked {
    let (_dir, trace) = script.write();
    check(&trace, MOST_REPLAYED).unwrap()
}

fn notes(result: &Checked, words: &str) -> bool {
    result.notes.iter().any(|note| note.contains(words))
}

#[test]
fn every_deadlock_in_a_chain_of_them_is_found() {
    // The ranks of each pair wait for each other, and for the pair before.
    let mut script = Script::unfinished(24, 1000);
    for rank in 0..24 {
        let call = script.block(rank, "MPI_Waitall", 10);
        for source in [Some(rank ^ 1), rank.checked_sub(2)].into_iter().flatten() {
            script.pending(call, PendingKind::Receive, source as i32);
        }
    }
    let result = checked(script);
    let deadlocks = result.problems.iter().filter(|problem| problem.kind == Kind::Deadlock);
    assert_eq!(deadlocks.map(|problem| problem.count).sum::<u64>(), 12);
}

/// Rank 0 takes so many messages from any source, which the other ranks send by turns.
fn wildcards(ranks: u32, count: u32, are_open_at_once: bool) -> Checked {
    let mut script = Script::new(ranks, 10);
    let function = if are_open_at_once { "MPI_Irecv" } else { "MPI_Recv" };
    for number in 0..count {
        let send = script.call(1 + number % (ranks - 1), "MPI_Bsend", 1, 1);
        let receive = script.call(0, function, 2, 2);
        script.row(receive).peer = Some(ANY);
        let message = script.message(send, receive);
        (message.any_source, message.mode) = (true, rankscope_trace::rows::SendMode::Buffered);
        message.recv_done_call = Some(if are_open_at_once { count } else { number }.into());
    }
    script.call(0, "MPI_Waitall", 3, 4);
    let result = checked(script);
    assert!(result.has(Kind::MessageRace));
    result
}

#[test]
fn too_many_open_wildcards_make_a_race_doubtful() {
    assert_eq!(
        [4, 300].map(|count| notes(&wildcards(3, count, true), "impossible")),
        [false, true]
    );
}

#[test]
fn rivals_that_were_not_looked_at_are_mentioned() {
    let results = [900, 1200].map(|count| wildcards(13, count, false));
    assert_eq!(results.map(|result| notes(&result, "8 rivals")), [false, true]);
}

#[test]
fn a_wildcard_too_far_off_makes_an_unsafe_send_doubtful() {
    let after = |count: u32| {
        let mut script = Script::new(2, 10);
        for number in 0..count {
            let (send, receive) =
                (script.call(1, "MPI_Send", 1, 1), script.call(0, "MPI_Recv", 1, 1));
            script.message(send, receive).any_source = number == 0;
        }
        let sends = [0, 1].map(|rank| script.call(rank, "MPI_Send", 2, 3));
        for rank in [0, 1] {
            let receive = script.call(rank, "MPI_Recv", 4, 5);
            script.message(sends[1 - rank as usize], receive);
        }
        let result = checked(script);
        assert!(result.has(Kind::UnsafeSend));
        notes(&result, "256 receives")
    };
    assert_eq!([200, 300].map(after), [false, true]);
}
