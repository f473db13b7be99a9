//! Waits for a processor: what they cost, what is left without them, and why they happen.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_drafts::{Draft, MS};
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::rows::Region;
use rankscope_trace::{Processors, Rank};
use rankscope_waits::{Diagnosis, diagnose, diagnosis};

const CPU: &str = "waiting_for_cpu";

fn diagnosed(draft: Draft) -> Diagnosis {
    let (_dir, trace) = draft.write();
    diagnosis(&trace, &Scope::of_window(Scope::run(trace.meta()), None)).unwrap()
}

fn ms(seconds: f64) -> i64 {
    (seconds * 1e3).round() as i64
}

fn findings(diagnosis: &Diagnosis) -> Vec<(&'static str, i64)> {
    diagnosis.findings.iter().map(|finding| (finding.kind.as_str(), ms(finding.gain_s))).collect()
}

/// For each step and rank, the milliseconds of work and of waiting for a processor in it. A barrier
/// of 1 ms ends each step. One of no length comes first, so that all steps are the same code.
fn steps(steps: &[Vec<(i64, i64)>]) -> Draft {
    let length = |step: &Vec<(i64, i64)>| {
        (step.iter().map(|(work, wait)| work + wait).max().unwrap() + 1) * MS
    };
    let (mut draft, mut now) = (Draft::new(steps[0].len(), steps.iter().map(length).sum()), 0);
    (0..steps[0].len() as u32).for_each(|rank| _ = draft.call(rank, "MPI_Barrier", 0, 0));
    for step in steps {
        for (rank, &(work, wait)) in (0..).zip(step) {
            draft.cpu_wait((rank, 0), now, now + (work + wait) * MS, wait * MS);
            draft.call(rank, "MPI_Barrier", now + (work + wait) * MS, now + length(step));
        }
        now += length(step);
    }
    draft
}

#[test]
fn small_waits_that_add_up_are_found_in_a_trace_of_several_slices() {
    let step = |at| Vec::from_iter((0..8).map(|rank| (100, if rank == at % 8 { 19 } else { 0 })));
    let mut draft = steps(&Vec::from_iter((0..40).map(step)));
    for (rank, at) in (0..8).flat_map(|rank| (0..40).map(move |at| (rank, at * 120 * MS))) {
        (at + 1..at + 2000).for_each(|at| _ = draft.call(rank, "MPI_Wait", at, at));
    }
    assert_eq!(findings(&diagnosed(draft)), [(CPU, 40 * 19)]);
}

#[test]
fn a_rank_that_shares_its_processor_is_no_imbalance() {
    let result = diagnosed(steps(&vec![vec![(9, 0), (9, 10)]; 10]));
    assert_eq!(findings(&result), [(CPU, 100)]);
    assert_eq!(result.findings[0].cause_ranks, [Rank(1)]);
    assert_eq!(
        (ms(result.duration_s), result.duration_without_cpu_waits_s.map(ms)),
        (200, Some(100))
    );
    assert_eq!(result.waits, []);
    let times = result.per_rank.iter().map(|rank| [rank.useful_s, rank.cpu_wait_s].map(ms));
    assert_eq!(Vec::from_iter(times), [[90, 0], [90, 100]]);
    let efficiency = result.efficiency.unwrap();
    assert_eq!(
        [efficiency.parallel, efficiency.processors, efficiency.load_balance].map(ms),
        [450, 500, 1000]
    );
}

#[test]
fn an_imbalance_keeps_its_own_gain_and_is_shown_in_real_time() {
    let (_dir, trace) = steps(&[vec![(10, 0), (10, 500)], vec![(10, 10), (70, 0)]]).write();
    let whole = diagnose(&trace, &Scope::of_window(Scope::run(trace.meta()), None)).unwrap();
    assert_eq!(findings(&whole.diagnosis), [(CPU, 500), ("imbalance", 30)]);
    let evidence = &whole.diagnosis.findings[1].evidence;
    assert_eq!([evidence.start_s, evidence.end_s].map(ms), [510, 581]);
    assert_eq!(whole.path.last().unwrap().during.end_ns, 582 * MS);

    let second = Scope::of_window(Window::new(511 * MS, 582 * MS), None);
    assert_eq!(findings(&diagnosis(&trace, &second).unwrap()), [("imbalance", 30)]);
}

#[test]
fn waiting_for_a_processor_while_waiting_for_a_partner_costs_nothing() {
    let mut draft = steps(&vec![vec![(10, 0), (49, 0)]; 10]);
    (0..10).for_each(|step| {
        draft.cpu_wait((0, 0), (50 * step + 10) * MS, (50 * step + 50) * MS, 38 * MS)
    });
    let result = diagnosed(draft);
    assert_eq!(
        (findings(&result), result.duration_without_cpu_waits_s),
        (vec![("imbalance", 195)], None)
    );
}

/// Ten times, 10 ms of work and a transfer of 10 ms, for 9 of which one end has no processor.
#[test]
fn a_transfer_that_stands_still_is_no_communication() {
    let run = |delayed| {
        let mut draft = Draft::new(2, 200 * MS);
        for start in (0..10).map(|step| (20 * step + 10) * MS) {
            draft.call(0, "MPI_Send", start, start + 10 * MS);
            draft.call(1, "MPI_Recv", start, start + 10 * MS);
            draft.message(0, 1, start, start + 10 * MS).bytes = 1 << 20;
            if let Some(rank) = delayed {
                draft.cpu_wait((rank, 0), start, start + 10 * MS, 9 * MS);
            }
        }
        findings(&diagnosed(draft))
    };
    assert_eq!(
        [Some(0), Some(1), None].map(run),
        [[(CPU, 90)], [(CPU, 90)], [("communication", 100)]]
    );
}

#[test]
fn work_that_went_to_the_free_thread_is_no_thread_imbalance() {
    let mut draft = Draft::new(1, 100 * MS);
    draft.meta.ranks[0].threads = 2;
    for thread in 0..2 {
        draft.region((0, thread), (Region::OPENMP, Region::PARALLEL), 0, 100 * MS);
        draft.region((0, thread), (Region::OPENMP, Region::BARRIER), 100 * MS - 1, 100 * MS);
    }
    draft.cpu_wait((0, 1), 0, 99 * MS, 50 * MS);
    let result = diagnosed(draft);
    assert_eq!(findings(&result), [(CPU, 25)]);
    assert!(result.findings[0].evidence.facts[0].contains("whoever is free"));
}

#[test]
fn waiting_that_may_lie_in_any_of_many_steps_proves_no_imbalance() {
    let mut draft = steps(&vec![vec![(2, 0), (9, 0)]; 20]);
    draft.cpu_wait((1, 0), 0, 200 * MS, 140 * MS);
    let spread = diagnosed(draft);
    assert_eq!(Vec::from_iter(spread.findings.iter().map(|finding| finding.kind)), [CPU]);
}

/// Rank 1 is 30 ms slower in each step, but for 20 of them rank 0 has no processor. The rest is too
/// little for a finding.
#[test]
fn polling_while_another_rank_has_no_processor_is_no_imbalance() {
    let has_imbalance = |polls: bool| {
        let mut run = vec![vec![(10, 20), (40, 0)]; 10];
        run.push(vec![(1000, 0); 2]);
        let mut draft = steps(&run);
        for start in (0..10).map(|step| step * 41 * MS + 1).filter(|_| polls) {
            let row = draft.call(1, "MPI_Test", start, start + 1000);
            (row.count, row.span_ns) = (10_000, Some(40 * MS - 2));
        }
        diagnosed(draft).findings.iter().any(|finding| finding.kind == "imbalance")
    };
    assert_eq!([true, false].map(has_imbalance), [false, true]);
}

/// The first thread spins for 30 ms of each 40 until its worker gets a processor.
#[test]
fn a_slow_start_of_a_team_is_no_serial_code() {
    let mut draft = Draft::new(1, 400 * MS);
    draft.meta.ranks[0].threads = 2;
    for start in (0..10).map(|step| step * 40 * MS) {
        draft.region((0, 0), (Region::OPENMP, Region::FORK), start, start + 30 * MS);
        draft.cpu_wait((0, 1), start, start + 30 * MS, 30 * MS);
        for thread in 0..2 {
            draft.region(
                (0, thread),
                (Region::OPENMP, Region::PARALLEL),
                start + 30 * MS,
                start + 40 * MS,
            );
        }
    }
    assert_eq!(findings(&diagnosed(draft)), [(CPU, 300)]);
}

/// A second in which a rank with this many threads ran on these processors of eight, and had them to itself.
fn survey(threads: u32, cpus: &str, launcher: &str) -> Processors {
    let (cpus, launcher, second) = (cpus.to_owned(), launcher.to_owned(), 1_000_000_000);
    let (waited_ns, quota, throttled_ns) = Default::default();
    Processors {
        elapsed_ns: second,
        threads,
        cpus,
        waited_ns,
        own_ns: second,
        busy_ns: second,
        granted: 8,
        quota,
        throttled_ns,
        launcher,
    }
}

fn with_surveys(mut draft: Draft, surveys: [Processors; 2]) -> Diagnosis {
    draft.meta.hosts[0].cpus = 8;
    draft
        .meta
        .ranks
        .iter_mut()
        .zip(surveys)
        .for_each(|(info, survey)| info.processors = Some(survey));
    diagnosed(draft)
}

#[test]
fn each_reason_is_named_with_its_cure_and_no_other() {
    let one = |cpus| survey(1, cpus, "openmpi");
    let shared = |launcher| Processors { own_ns: 500_000_000, ..survey(1, "3", launcher) };
    let cases = [
        (
            [one("0"), survey(4, "1", "openmpi")],
            "4 threads are bound to processor 1",
            "--map-by slot:PE=4",
        ),
        (
            [one("0"), survey(2, "1,1", "srun")],
            "2 threads are bound to processor 1",
            "--cpus-per-task=2",
        ),
        (
            [shared("hydra"), shared("hydra")],
            "ranks 0 and 1 are bound to the same processor 3",
            "-bind-to core:1",
        ),
        (
            [survey(8, "0-7", ""), survey(8, "0-7", "")],
            "16 busy threads on node1, which has 8",
            "OMP_NUM_THREADS",
        ),
        (
            [shared(""), Processors { granted: 1, ..shared("") }],
            "where it may use 1 processor",
            "Ask for more",
        ),
        (
            [one("0"), Processors { quota: 500, throttled_ns: 400_000_000, ..one("1") }],
            "time of 0.5 processors",
            "--cpus",
        ),
        (
            [one("0"), Processors { own_ns: 600_000_000, ..one("1") }],
            "took 40% of rank 1's processor 1",
            "--exclusive",
        ),
        (
            [one("0"), Processors { quota: 4000, ..one("1") }],
            "shows no reason",
            "live only briefly",
        ),
    ];
    for (surveys, reason, cure) in cases {
        let text =
            with_surveys(steps(&[vec![(499, 0), (499, 500)]]), surveys).findings.remove(0).text;
        let reasons = ["are bound", "busy threads on", "quota", "Other programs", "no reason"];
        let named = reasons.iter().filter(|words| text.contains(**words)).count();
        assert!(text.contains(reason) && text.contains(cure) && named == 1, "{text}");
    }
}

#[test]
fn ranks_that_take_turns_are_not_told_to_send_fewer_small_messages() {
    let kinds = |cpus| {
        let mut draft = Draft::new(2, 300 * MS);
        for (rank, start) in (0..2).flat_map(|rank| (0..10).map(move |step| (rank, step * 30 * MS)))
        {
            draft.cpu_wait((rank, 0), start, start + 20 * MS, 10 * MS);
            draft.call(rank, "MPI_Allreduce", start + 20 * MS, start + 30 * MS).bytes = 8;
        }
        let result = with_surveys(draft, [survey(1, "0", ""), survey(1, cpus, "")]);
        Vec::from_iter(result.findings.iter().map(|finding| finding.kind))
    };
    assert_eq!([kinds("0"), kinds("1")], [vec![CPU], vec![CPU, "communication"]]);
}

#[test]
fn a_rank_without_a_survey_is_no_other_program() {
    let mut draft = steps(&[vec![(499, 0), (499, 500)]]);
    draft.meta.ranks[0].cpus = "3".to_owned();
    draft.meta.ranks[1].processors = Some(Processors { own_ns: 500_000_000, ..survey(1, "3", "") });
    let text = diagnosed(draft).findings.remove(0).text;
    assert!(text.contains("ranks 0 and 1 are bound") && !text.contains("Other programs"), "{text}");
}

#[test]
fn threads_outside_the_trace_get_a_note() {
    let notes = |waited_ns| {
        let pool = Processors { waited_ns, ..survey(4, "1", "openmpi") };
        with_surveys(steps(&[vec![(999, 0); 2]]), [survey(1, "0", "openmpi"), pool]).notes.concat()
    };
    assert!(
        notes(3_000_000_000)
            .contains("Rank 1 had no processor for 75% of the run. Not all of its threads")
    );
    assert_eq!(notes(40_000_000), "");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 40, ..Default::default() })]

    #[test]
    fn taking_the_waits_out_gives_the_run_that_never_had_them(run in vec(vec((1..30_i64, 10..40_i64), 3), 1..8)) {
        let free = Vec::from_iter(run.iter().map(|step| step.iter().map(|&(work, _)| (work, 0)).collect()));
        let longest = |step: &Vec<(i64, i64)>| step.iter().map(|(work, _)| work + 1).max().unwrap();
        let [crowded, quiet] = [&run, &free].map(|run| diagnosed(steps(run)));
        prop_assert_eq!(crowded.duration_without_cpu_waits_s.map(ms), Some(run.iter().map(longest).sum()));
        let times = |result: &Diagnosis| Vec::from_iter(result.per_rank.iter().map(|rank| [rank.useful_s, rank.waited_s].map(ms)));
        prop_assert_eq!(times(&crowded), times(&quiet));
        let lost: f64 = crowded.losses.iter().map(|loss| loss.share).sum();
        prop_assert!((lost + crowded.efficiency.unwrap().parallel - 1.0).abs() < 1e-4);
    }
}
