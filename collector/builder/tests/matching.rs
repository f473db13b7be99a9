//! Matching against MPI's rule: on one channel, the k-th receive to be posted takes the k-th send.

use std::sync::Arc;

use rankscope_builder::matching::flag::*;
use rankscope_builder::matching::*;
use rankscope_trace::Rank;
use rankscope_trace::rows::Matching::{self, Matched, Uncertain, Unmatched, Untraced};
use rankscope_trace::rows::{Message, SendMode, State};

const BYTES: u64 = 8;
const DONE: u32 = RESOLVED | ENDED;

fn channel(peer: u32, tag: i32) -> Channel {
    Channel { peer, comm: 0, tag, lane: 0 }
}

fn whole() -> Coverage {
    Coverage { to_the_end: true, ..Coverage::default() }
}

/// Rank 0 sends to rank 1. Each operation is a tag and flags, and its call is its place. Send `k` is
/// at `10 k` ns; receive `k` is posted at `10 k + delay_ns`, and ends 1 ns later.
struct Case {
    sends: Vec<(i32, u32)>,
    receives: Vec<(i32, u32)>,
    delay_ns: i64,
    received_bytes: u64,
    sender: Coverage,
    receiver: Coverage,
}

struct Found {
    messages: Vec<Message>,
    counts: MatchCounts,
    queues: Vec<State>,
}

impl Case {
    fn new(sends: &[(i32, u32)], receives: &[(i32, u32)]) -> Self {
        let (sends, receives) = (sends.to_vec(), receives.to_vec());
        Self {
            sends,
            receives,
            delay_ns: 5,
            received_bytes: BYTES,
            sender: whole(),
            receiver: whole(),
        }
    }

    fn run(self) -> Found {
        let file = Arc::new(SpillFile::create_in(&std::env::temp_dir()).unwrap());
        let (mut sender, mut receiver) = (Postings::default(), Postings::default());
        sender.begin_stretch(Some(&file));
        receiver.begin_stretch(Some(&file));
        for (call, (tag, flags)) in (0..).zip(self.sends) {
            let mut send =
                SendOp::new(channel(1, tag), 10 * call as i64, BYTES, call, SendMode::Ready);
            send.flags = flags;
            sender.sends.push(1, || send);
        }
        for (call, (tag, flags)) in (0..).zip(self.receives) {
            let posted_ns = 10 * call as i64 + self.delay_ns;
            let receive = ReceiveOp::new(channel(0, tag), posted_ns, call, flags);
            let (ended, bytes) = (posted_ns + 1, self.received_bytes);
            receiver.receives.push(0, || ReceiveOp { ended, bytes, ..receive });
        }
        let ranks = [sender.end_stretch(self.sender), receiver.end_stretch(self.receiver)];
        let (mut messages, mut counts) = (Vec::new(), MatchCounts::default());
        let mut queues = DerivedQueues::default();
        let mut report = |outcome: Outcome| {
            counts.count(&outcome);
            queues.add(&outcome);
            if let Outcome::Message { message, .. } = outcome {
                messages.push(message);
            }
        };
        let operations = RunOperations::new(ranks.map(Result::unwrap).into());
        // In stretches, which must change nothing.
        let mut mark = Bookmark::default();
        for until in [Some(1), Some(3), Some(1000), None] {
            let stretch = (&mut mark, until);
            operations
                .match_destination(Rank(1), stretch, |_| &file, |_, ns| ns, &mut report)
                .unwrap();
        }
        Found { messages, counts, queues: queues.into_rows(Rank(1)).collect() }
    }
}

impl Found {
    /// The calls of the send and of the receive.
    fn pairs(&self) -> Vec<(u64, Option<u64>, Matching)> {
        let pair = |row: &Message| (row.send_call.unwrap(), row.recv_call, row.matching);
        self.messages.iter().map(pair).collect()
    }
}

#[test]
fn a_message_overtakes_only_those_with_another_tag() {
    let found = Case::new(&[(1, 0), (1, 0), (2, 0)], &[(2, DONE), (1, DONE), (1, DONE)]).run();
    assert_eq!(
        found.pairs(),
        [(2, Some(0), Matched), (0, Some(1), Matched), (1, Some(2), Matched)]
    );
    let first = found.messages[0];
    assert_eq!(
        (first.src, first.dst, first.tag, first.mode),
        (Rank(0), Rank(1), 2, SendMode::Ready)
    );
    assert_eq!((first.send_ns, first.recv_ns, found.counts.backward), (20, Some(6), 1));
}

#[test]
fn cancelled_operations_take_no_turn() {
    let found = Case::new(&[(1, VOID), (1, 0)], &[(1, VOID | ENDED), (1, DONE)]).run();
    assert_eq!((found.pairs(), found.counts.unexplained), (vec![(1, Some(1), Matched)], 0));
}

#[test]
fn one_end_alone_is_a_fault_only_if_the_other_rank_was_traced_throughout() {
    for (to_the_end, matching) in [(true, Unmatched), (false, Untraced)] {
        let coverage = || Coverage { to_the_end, ..Coverage::default() };
        let found = Case { receiver: coverage(), ..Case::new(&[(1, 0)], &[]) }.run();
        assert_eq!(found.pairs(), [(0, None, matching)]);
        let found = Case { sender: coverage(), ..Case::new(&[], &[(1, DONE), (1, 0)]) }.run();
        assert_eq!((found.counts.alone, found.counts.unexplained), (1, u64::from(to_the_end)));
    }
}

#[test]
fn a_wildcard_that_never_told_what_it_took_leaves_later_matches_uncertain() {
    let sends = [(1, 0), (2, 0), (1, 0)];
    let found = Case::new(&sends, &[(1, ANY_SOURCE), (1, DONE), (2, DONE)]).run();
    assert_eq!(
        found.pairs(),
        [(0, Some(1), Uncertain), (1, Some(2), Matched), (2, None, Unmatched)]
    );
    let freed = Case::new(&[(1, 0)], &[(0, ANY_TAG | FREED)]).run();
    assert_eq!(freed.pairs(), [(0, None, Untraced)]);
}

#[test]
fn a_gap_a_lost_receive_or_too_many_bytes_leave_a_match_uncertain() {
    let two = || Case::new(&[(1, 0); 2], &[(1, DONE); 2]);
    let second = [(0, Some(0), Matched), (1, Some(1), Uncertain)];
    assert_eq!(Case { sends: vec![(1, 0), (1, UNCERTAIN)], ..two() }.run().pairs(), second);
    let receiver = Coverage { first_lost_receive: Some(0), ..whole() };
    assert_eq!(Case { receiver, ..two() }.run().pairs(), second);
    assert_eq!(Case { received_bytes: BYTES + 1, ..two() }.run().counts.uncertain, 2);
}

#[test]
fn counts_line_up_a_channel_whose_start_was_dropped() {
    let three = || Case::new(&[(1, 0); 3], &[(1, DONE); 3]);
    let limited = || Coverage { kept_from: Some(0), ..whole() };
    let sender =
        Coverage { sends_dropped: [(channel(1, 1), 2)].into_iter().collect(), ..limited() };
    let pairs = Case { sender, ..three() }.run().pairs();
    assert_eq!(pairs, [(0, Some(2), Matched), (1, None, Unmatched), (2, None, Unmatched)]);
    let receives_dropped = [(channel(0, 1), 2)].into_iter().collect();
    let pairs =
        Case { receiver: Coverage { receives_dropped, ..limited() }, ..three() }.run().pairs();
    assert_eq!(pairs, [(0, None, Untraced), (1, None, Untraced), (2, Some(0), Matched)]);
}

#[test]
fn an_early_receive_finds_a_send_beyond_what_is_held_in_memory() {
    const BEFORE: usize = 70_000;
    let sends = [vec![(1, 0); BEFORE], vec![(2, 0); 2]].concat();
    let receives = [vec![(2, DONE)], vec![(1, DONE); BEFORE]].concat();
    let last = BEFORE as u64;
    let mut expected = vec![(last, Some(0), Matched)];
    expected.extend((0..last).map(|call| (call, Some(call + 1), Matched)));
    expected.push((last + 1, None, Unmatched));
    assert!(Case::new(&sends, &receives).run().pairs() == expected);
}

#[test]
fn whichever_end_comes_first_waits_in_its_queue() {
    for (delay_ns, name, times) in [
        (15, State::UNEXPECTED_QUEUE, [0, 10, 15, 25]),
        (-15, State::POSTED_QUEUE, [-15, -5, 0, 10]),
    ] {
        let found = Case { delay_ns, ..Case::new(&[(1, 0); 2], &[(1, DONE); 2]) }.run();
        assert!(found.queues.iter().all(|row| row.name == name));
        let depths = Vec::from_iter(found.queues.iter().map(|row| (row.time_ns, row.value)));
        assert_eq!(depths, Vec::from_iter(times.into_iter().zip([1, 2, 1, 0])));
    }
}

#[test]
fn doubt_comes_from_either_end_and_not_from_a_wildcard_with_a_status() {
    let found = Case::new(&[(1, UNCERTAIN)], &[(1, DONE | UNCERTAIN)]).run();
    assert_eq!(found.pairs(), [(0, Some(0), Uncertain)]);
    let found = Case::new(&[(1, END_GUESSED), (1, 0)], &[(1, ANY_SOURCE | DONE), (1, DONE)]).run();
    assert_eq!(found.pairs(), [(0, Some(0), Matched), (1, Some(1), Matched)]);
    let marks = found.messages.iter().map(|row| (row.any_source, row.send_done_guessed));
    assert!(marks.eq([(true, true), (false, false)]));
    // Neither a cancelled wildcard nor one for a process outside the trace took a message here.
    for flag in [VOID, OUTSIDE] {
        let found = Case::new(&[(1, 0)], &[(1, ANY_SOURCE | flag), (1, DONE)]).run();
        assert_eq!(found.pairs(), [(0, Some(1), Matched)]);
    }
}

#[test]
fn a_send_whose_receive_was_dropped_is_no_fault() {
    let receives_dropped = [(channel(0, 1), 2)].into_iter().collect();
    let receiver = Coverage { receives_dropped, kept_from: Some(0), ..whole() };
    let pairs = Case { receiver, ..Case::new(&[(1, 0); 3], &[]) }.run().pairs();
    assert_eq!(pairs, [(0, None, Untraced), (1, None, Untraced), (2, None, Unmatched)]);
}

#[test]
fn a_wildcard_without_a_status_takes_the_first_send_if_the_order_is_known() {
    let untold = (-1, ANY_SOURCE | ANY_TAG | UNTOLD | ENDED);
    let case = |has_one_thread| Case {
        sender: Coverage { has_one_thread, ..whole() },
        ..Case::new(&[(1, 0), (2, 0), (3, 0)], &[(2, DONE), untold, untold])
    };
    let expected = [(1, Some(0), Matched), (0, Some(1), Matched), (2, Some(2), Matched)];
    assert_eq!(case(true).run().pairs(), expected);
    let found = case(false).run();
    assert_eq!(found.pairs(), [expected[0], (0, None, Untraced), (2, None, Untraced)]);
    assert_eq!(found.counts.untold, 2);
}

#[test]
fn a_receive_that_may_have_been_refused_puts_only_its_channel_in_doubt() {
    let found = Case::new(&[(1, 0), (2, 0)], &[(1, DONE | IN_DOUBT), (1, DONE), (2, DONE)]).run();
    assert_eq!(found.pairs(), [(0, Some(0), Uncertain), (1, Some(2), Matched)]);
    assert_eq!(found.counts.unexplained, 0);
}
