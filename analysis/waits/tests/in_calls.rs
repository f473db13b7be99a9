//! Time inside calls that is no communication: empty polls, and searches of unexpected messages.

use rankscope_drafts::{Draft, MS};
use rankscope_query::selection::Scope;
use rankscope_trace::rows::Region;
use rankscope_waits::{Diagnosis, diagnosis};

const US: i64 = 1000;

fn diagnosed(draft: Draft) -> Diagnosis {
    let (_dir, trace) = draft.write();
    diagnosis(&trace, &Scope::of_window(Scope::run(trace.meta()), None)).unwrap()
}

/// Each with its line and its gain in milliseconds.
fn findings(result: &Diagnosis) -> Vec<(&'static str, &str, i64)> {
    let all = result.findings.iter();
    all.map(|found| {
        (
            found.kind.as_str(),
            found.site.as_deref().unwrap_or(""),
            (found.gain_s * 1e3).round() as i64,
        )
    })
    .collect()
}

/// In each 10 ms, rank 0 makes 50,000 empty polls of 120 ns at line 1, and then gets a message by a
/// poll at the line for that step. Rank 1 has sent them all at the start.
fn polling(last_line: impl Fn(i64) -> usize) -> Draft {
    let mut draft = Draft::new(2, 200 * MS);
    let sites = [0, 1, 2].map(|line| draft.site("main", "a.c", line));
    for step in 0..20 {
        let (start, end) = (step * 10 * MS, (step + 1) * 10 * MS);
        let polls = draft.call(0, "MPI_Test", start, start + 6 * MS);
        (polls.count, polls.span_ns, polls.site) = (50_000, Some(10 * MS - 2 * US), sites[1]);
        draft.call(0, "MPI_Test", end - US, end).site = sites[last_line(step)];
        draft.call(1, "MPI_Send", step, step + 1).site = sites[0];
        draft.message(1, 0, step, end);
    }
    draft.meta.ranks[1].to_ns = US;
    draft
}

#[test]
fn polls_are_charged_to_their_own_line_unless_a_loop_waits_on_them() {
    let alone = |last_line: fn(i64) -> usize| diagnosed(polling(last_line));
    let given_up = alone(|_| 2);
    assert_eq!(findings(&given_up), [("polling", "a.c:1", 120)]);
    assert!(
        given_up.findings[0].evidence.facts[0]
            .contains("1,000,000 empty polls on all ranks, of 120 ns")
    );
    assert_eq!(findings(&alone(|step| 2 - step as usize % 2)), [("polling", "a.c:1", 120)]);
    assert_eq!(findings(&alone(|_| 1)), [("communication", "a.c:1", 200)]);
}

#[test]
fn a_loop_that_may_only_nap_gets_a_note() {
    let notes = |gap_ns: i64| {
        let mut draft = Draft::new(1, 100 * gap_ns);
        (0..100).for_each(|poll| _ = draft.call(0, "MPI_Test", poll * gap_ns, poll * gap_ns));
        diagnosed(draft).notes.concat()
    };
    assert!(notes(MS).contains("spends 99.0 ms between the polls of MPI_Test"));
    assert_eq!(notes(100 * MS), "");
}

/// Rank 1 sends 1,000 messages at once. A receive takes 1 µs, and 1 µs for each message that it passes.
fn receiving(order: impl Fn(i64) -> i64, cost_of_passing_ns: i64) -> Draft {
    let passed =
        |turn: i64| (turn + 1..1000).filter(|&later| order(later) < order(turn)).count() as i64;
    let (mut draft, mut now) = (Draft::new(2, 0), MS);
    let site = draft.site("main", "a.c", 9);
    for turn in 0..1000 {
        let (sent, end) = (order(turn) * US, now + US + passed(turn) * cost_of_passing_ns);
        draft.call(1, "MPI_Send", sent, sent + 10);
        draft.call(0, "MPI_Recv", now, end).site = site;
        draft.message(1, 0, sent, end);
        now = end;
    }
    (draft.meta.end_ns, draft.meta.ranks[0].to_ns, draft.meta.ranks[1].to_ns) = (now, now, MS);
    draft
}

#[test]
fn a_long_queue_is_blamed_only_if_it_makes_receives_slow() {
    let result = diagnosed(receiving(|turn| 999 - turn, US));
    // Those that pass 256 to 999 messages, less the 8 µs of the median among the first 16.
    let searching_us: i64 = (256..1000).map(|passed| passed + 1 - 8).sum();
    assert_eq!(findings(&result), [("unexpected_messages", "a.c:9", (searching_us + 500) / 1000)]);
    assert!(result.findings[0].text.contains("up to 999 messages"));
    for harmless in [receiving(|turn| 999 - turn, 0), receiving(|turn| turn, US)] {
        assert!(
            diagnosed(harmless).findings.iter().all(|found| found.kind != "unexpected_messages")
        );
    }
}

#[test]
fn every_thread_counts_for_as_long_as_it_lives() {
    let mut draft = Draft::new(1, 100 * MS);
    draft.meta.ranks[0].threads = 5000;
    // The last number serves two threads, of 10 and of 20 ms.
    for (start, end) in [(0, 10 * MS), (50 * MS, 70 * MS)] {
        draft.call(0, "MPI_Wait", start, start).thread = 4999;
        let vacant = draft.region((0, 4999), (Region::TRACER, Region::ENDED), end, 50 * MS);
        vacant.duration_ns = vacant.duration_ns.filter(|&ns| ns > 0);
    }
    assert!((diagnosed(draft).per_rank[0].useful_s - 0.130).abs() < 1e-6);
}
