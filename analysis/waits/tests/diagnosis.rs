use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_drafts::Draft;
use rankscope_profile::Profile;
use rankscope_profile::code::Work;
use rankscope_profile::histogram::{Histogram, Quantity};
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::Rank;
use rankscope_trace::rows::Region;
use rankscope_waits::diff::Diff;
use rankscope_waits::{Diagnosis, WaitKind, diagnose};

const MS: i64 = 1_000_000;

fn diagnosed(draft: Draft) -> Diagnosis {
    let (_dir, trace) = draft.write();
    diagnose(&trace, &Scope::of_window(Scope::run(trace.meta()), None)).unwrap().diagnosis
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= 1e-5 * expected.abs().max(1e-3),
        "{found} is not {expected}"
    );
}

/// Each step has every rank's computation in milliseconds, and ends in a barrier that takes 1 ms.
fn bulk_synchronous(steps: &[Vec<i64>], line: u32) -> Draft {
    let end_ns = steps.iter().map(|work| (work.iter().max().unwrap() + 1) * MS).sum();
    let (mut draft, mut now) = (Draft::new(steps[0].len(), end_ns), 0);
    let site = draft.site("step", "step.c", line);
    for work in steps {
        let end = now + (work.iter().max().unwrap() + 1) * MS;
        (0..)
            .zip(work)
            .for_each(|(rank, ms)| draft.call(rank, "MPI_Barrier", now + ms * MS, end).site = site);
        now = end;
    }
    draft
}

#[test]
fn a_steady_imbalance_and_one_that_moves_are_told_apart() {
    let steady = diagnosed(bulk_synchronous(&vec![vec![20, 20, 100, 20]; 100], 52)).findings;
    assert_eq!(
        (steady.len(), steady[0].kind.as_str(), &steady[0].cause_ranks[..]),
        (1, "imbalance", &[Rank(2)][..])
    );
    assert_close(steady[0].gain_s, 6.0);
    assert!(
        steady[0].text.contains("ranks 0, 1 and 3 wait 8.00 s each")
            && steady[0].text.contains("5.0 times"),
        "{steady:?}"
    );
    let by_turns: Vec<_> = (0..100)
        .map(|step| (0..4).map(|rank| if rank == step % 4 { 100 } else { 20 }).collect())
        .collect();
    let moving = diagnosed(bulk_synchronous(&by_turns, 52)).findings;
    assert_eq!((moving.len(), moving[0].kind.as_str()), (1, "varying_delay"));
    // The first step begins at another point, and so is other code.
    assert_close(moving[0].gain_s, 0.06 * 99.0);
}

#[test]
fn one_stall_is_no_imbalance_and_its_gain_does_not_depend_on_the_ranks_selected() {
    let steps: Vec<_> =
        (0..20).map(|step| vec![20, if step == 7 { 220 } else { 20 }, 20]).collect();
    let (_dir, trace) = bulk_synchronous(&steps, 1).write();
    for ranks in [None, "0".parse().ok()] {
        let findings = diagnose(&trace, &Scope::of_window(Scope::run(trace.meta()), ranks))
            .unwrap()
            .diagnosis
            .findings;
        assert!(
            findings.len() == 1 && findings[0].text.contains("in iteration 7, rank 1"),
            "{findings:?}"
        );
        assert_close(findings[0].gain_s, 0.2);
    }
}

#[test]
fn a_loop_that_ends_in_computation_keeps_its_last_iteration() {
    let mut draft = Draft::new(1, 300 * MS);
    (0..10).for_each(|step| _ = draft.call(0, "MPI_Barrier", step * 10 * MS, step * 10 * MS + 1));
    let iterations = diagnosed(draft).iterations.unwrap();
    assert_eq!((iterations.count, iterations.outliers[0].index), (10, 9));
}

#[test]
fn a_way_out_of_the_loops_call_before_the_loop_is_no_iteration() {
    for other in ["MPI_Send", "MPI_Recv"] {
        let mut draft = Draft::new(1, 300 * MS);
        draft.call(0, "MPI_Barrier", 0, 1);
        draft.call(0, other, 50 * MS, 50 * MS + 1);
        (6..16)
            .for_each(|step| _ = draft.call(0, "MPI_Barrier", step * 10 * MS, step * 10 * MS + 1));
        draft.call(
            0,
            if other == "MPI_Send" { "MPI_Recv" } else { "MPI_Send" },
            160 * MS,
            160 * MS + 1,
        );
        // As it takes no time, the way into the loop is no iteration.
        draft.calls[1].duration_ns = Some(10 * MS);
        let iterations = diagnosed(draft).iterations.unwrap();
        assert_eq!((iterations.count, iterations.outlier_count), (10, 0), "{other}");
    }
}

#[test]
fn a_note_counts_the_findings_that_are_left_out() {
    // Each rank is 9 ms late at a line of its own, which costs all 7 a seventh of 54 ms.
    let mut draft = Draft::new(7, 70 * MS);
    for late in 0..7 {
        let site = draft.site("main", "a.c", late + 1);
        for rank in 0..7 {
            let start_ms = i64::from(10 * late + if rank == late { 9 } else { 0 });
            draft.call(rank, "MPI_Barrier", start_ms * MS, i64::from(10 * late + 10) * MS).site =
                site;
        }
    }
    let result = diagnosed(draft);
    assert_eq!(result.findings.len(), 5);
    assert_eq!(result.notes, ["2 more findings are left out. None would save over 7.71 ms."]);
}

#[test]
fn a_hang_is_not_slow_communication() {
    let mut draft = Draft::new(2, 1000 * MS);
    draft.meta.complete = false;
    (0..2).for_each(|rank| draft.call(rank, "MPI_Recv", MS, 0).duration_ns = None);
    let result = diagnosed(draft);
    assert!(
        result.findings.is_empty() && result.critical_path_code[0].code.contains("never returned")
    );
}

#[test]
fn the_cause_is_the_code_that_differs_even_many_calls_before_the_wait() {
    let mut draft = Draft::new(2, 1300 * MS);
    let [first, inner] = [10, 20].map(|line| draft.site("main", "a.c", line));
    for (rank, start) in [(0, 100 * MS), (1, 300 * MS)] {
        draft.call(rank, "MPI_Wait", start, start).site = first;
        (1..=1000).for_each(|at| {
            draft.call(rank, "MPI_Wait", start + at * MS, start + at * MS).site = inner
        });
        draft.call(rank, "MPI_Barrier", start + 1000 * MS, 1300 * MS);
    }
    let waits = diagnosed(draft).waits;
    assert_eq!(
        (waits.len(), waits[0].cause_rank, waits[0].cause_site.as_deref()),
        (1, Rank(1), Some("a.c:10"))
    );
}

#[test]
fn only_a_large_send_waits_for_its_receive_on_the_ideal_network() {
    let ideal_s = |bytes| {
        let mut draft = Draft::new(2, 100 * MS);
        draft.call(0, "MPI_Send", 0, 50 * MS);
        draft.call(1, "MPI_Recv", 40 * MS, 95 * MS);
        draft.message(0, 1, 0, 95 * MS).bytes = bytes;
        let result = diagnosed(draft);
        assert_eq!((result.waits[0].kind, result.waits[0].time_s), (WaitKind::LateReceiver, 0.04));
        result.ideal_duration_s
    };
    assert_eq!([32_767, 32_768].map(ideal_s), [0.05, 0.09]);
}

#[test]
fn computation_between_polls_is_not_waiting() {
    let waited_s = |polls| {
        let mut draft = Draft::new(2, 101 * MS);
        let run = draft.call(0, "MPI_Test", 0, 25 * MS);
        (run.count, run.span_ns) = (polls, Some(100 * MS));
        draft.call(0, "MPI_Test", 100 * MS, 100 * MS + 1);
        draft.call(1, "MPI_Send", 100 * MS, 101 * MS);
        draft.message(1, 0, 100 * MS, 100 * MS + 1);
        diagnosed(draft).waits[0].time_s
    };
    assert_close(waited_s(1000), 0.025);
    assert_close(waited_s(1_000_000), 0.1);
}

#[test]
fn an_interrupted_polling_loop_waits_on_both_sides_of_the_gap() {
    let mut draft = Draft::new(2, 101 * MS);
    for (from, to) in [(0, 60 * MS), (62 * MS, 100 * MS)] {
        let run = draft.call(0, "MPI_Test", from, from + 20 * MS);
        (run.count, run.span_ns) = (1_000_000, Some(to - from));
    }
    draft.call(0, "MPI_Test", 100 * MS, 100 * MS + 1);
    draft.call(1, "MPI_Send", 100 * MS, 101 * MS);
    draft.message(1, 0, 100 * MS, 100 * MS + 1);
    assert_close(diagnosed(draft).waits[0].time_s, 0.098);
}

#[test]
fn idle_workers_point_at_the_serial_code() {
    let mut draft = Draft::new(1, 100 * MS);
    draft.meta.ranks[0].threads = 4;
    (0..4).for_each(|thread| {
        _ = draft.region((0, thread), (Region::OPENMP, Region::PARALLEL), 80 * MS, 100 * MS)
    });
    let result = diagnosed(draft);
    assert_eq!(result.findings[0].kind, "serial_code");
    assert_close(result.findings[0].gain_s, 0.06);
    assert_close(result.efficiency.unwrap().parallel, 0.4);
}

#[test]
fn a_missing_rank_and_a_call_that_never_returned_stop_nothing() {
    let mut draft = bulk_synchronous(&vec![vec![10, 30, 20]; 3], 1);
    (draft.meta.complete, draft.meta.ranks[1].host) = (false, None);
    draft.calls.retain(|call| call.rank != Rank(1));
    draft.calls.last_mut().unwrap().duration_ns = None;
    let result = diagnosed(draft);
    assert_close(result.per_rank[0].waited_s, 0.03);
    assert!(result.notes[0].contains("partial"));
}

#[test]
fn a_diff_follows_a_site_whose_line_moved() {
    let runs = [(vec![10, 10], 52), (vec![10, 30], 60)].map(|(work, line)| {
        let steps = vec![work; 10];
        let (_dir, trace) = bulk_synchronous(&steps, line).write();
        (Profile::of(&trace).unwrap(), diagnosed(bulk_synchronous(&steps, line)))
    });
    let diff = Diff::of([0, 1].map(|run| (&runs[run].0, &runs[run].1)), Work::Fixed);
    assert_close(diff.change_percent.unwrap(), 100.0 * 20.0 / 11.0);
    assert_eq!((diff.sites.len(), diff.sites[0].moved_from.as_deref()), (1, Some("step.c:52")));
    assert_eq!(diff.sites[0].site.as_deref(), Some("step.c:60"));
    assert_close(diff.sites[0].change_s, 0.1);
}

#[test]
fn a_histogram_counts_the_computation_between_chunks_too() {
    let (_dir, trace) = bulk_synchronous(&vec![vec![3]; 70_000], 1).write();
    let histogram =
        Histogram::of(&trace, Quantity::Computation, Scope::run(trace.meta()), &Default::default())
            .unwrap();
    assert_eq!((histogram.octaves(), histogram.buckets[&(Rank(0), 22)].count), (22..23, 69_999));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn barriers_give_the_closed_forms(steps in (2..6_usize).prop_flat_map(|ranks| prop::collection::vec(prop::collection::vec(1..50_i64, ranks), 1..400))) {
        let result = diagnosed(bulk_synchronous(&steps, 1));
        let useful: Vec<f64> = (0..steps[0].len()).map(|rank| steps.iter().map(|work| work[rank] as f64).sum()).collect();
        let ideal: f64 = steps.iter().map(|work| *work.iter().max().unwrap() as f64).sum();
        let (most, runtime) = (useful.iter().copied().fold(0.0, f64::max), ideal + steps.len() as f64);
        let efficiency = result.efficiency.unwrap();
        assert_close(efficiency.load_balance, useful.iter().sum::<f64>() / useful.len() as f64 / most);
        assert_close(efficiency.serialisation, most / ideal);
        assert_close(efficiency.transfer, ideal / runtime);
        assert_close(result.critical_path.iter().map(|row| row.time_s).sum(), runtime / 1e3);
        result.per_rank.iter().zip(&useful).for_each(|(rank, useful)| assert_close(rank.waited_s, (ideal - useful) / 1e3));
    }

    /// Messages go one at a time from one rank to another, after some computation on both.
    #[test]
    fn random_messages_agree_with_a_plain_replay(messages in prop::collection::vec((0..4_u32, 1..4_u32, 1..40_i64, 1..40_i64), 1..200), cut in 0.1..0.9_f64) {
        let (mut draft, mut real, mut ideal, mut waited) = (Draft::new(4, 0), [0; 4], [0; 4], 0);
        for (src, step, before_send, before_receive) in messages {
            let (from, to) = (src as usize, ((src + step) % 4) as usize);
            let (send, entry) = (real[from] + before_send * MS, real[to] + before_receive * MS);
            (real[from], real[to]) = (send + 1, entry.max(send) + 3 * MS);
            ideal[from] += before_send * MS;
            ideal[to] = (ideal[to] + before_receive * MS).max(ideal[from]);
            waited += (send - entry).max(0);
            draft.call(src, "MPI_Send", send, real[from]);
            draft.call(to as u32, "MPI_Recv", entry, real[to]);
            draft.message(src, to as u32, send, real[to]);
        }
        draft.meta.ranks.iter_mut().zip(real).for_each(|(rank, end_ns)| rank.to_ns = end_ns);
        draft.meta.end_ns = real.into_iter().max().unwrap();
        let (_dir, trace) = draft.write();
        let within = |start_ns, end_ns| diagnose(&trace, &Scope::of_window(Window::new(start_ns, end_ns), None)).unwrap().diagnosis;
        let waited_s = |diagnosis: &Diagnosis| diagnosis.waits.iter().map(|wait| wait.time_s).sum::<f64>();
        let (end_ns, cut_ns) = (trace.meta().end_ns, (trace.meta().end_ns as f64 * cut) as i64);
        let whole = within(0, end_ns);
        assert_close(whole.ideal_duration_s, ideal.into_iter().max().unwrap() as f64 / 1e9);
        assert_close(waited_s(&whole), waited as f64 / 1e9);
        assert_close(waited_s(&within(0, cut_ns)) + waited_s(&within(cut_ns, end_ns)), waited as f64 / 1e9);
    }
}
