//! Findings that name a function, a line, a region or a file.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_drafts::{Draft, MS, PERIOD_NS};
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::Rank;
use rankscope_trace::rows::{IoOperation, Region};
use rankscope_waits::{Diagnosis, Finding, diagnosis};

const EVEN: &str = "main a.c:5 > step a.c:20 > even a.c:30";
const UNEVEN: &str = "main a.c:5 > step a.c:21 > uneven a.c:40";
const SUM: &str = "main a.c:5 > step a.c:22";

/// Ranks that work apart, and meet in allreduces that take no time. Times are milliseconds.
struct Run {
    draft: Draft,
    now_ns: Vec<i64>,
}

impl Run {
    fn new(ranks: usize) -> Self {
        Self { draft: Draft::new(ranks, 0), now_ns: vec![0; ranks] }
    }

    /// `step` is called for each step and rank.
    fn of_steps(ranks: u32, steps: i64, mut step: impl FnMut(&mut Self, i64, u32)) -> Self {
        let mut run = Self::new(ranks as usize);
        run.meet(SUM);
        for number in 0..steps {
            (0..ranks).for_each(|rank| step(&mut run, number, rank));
            run.meet(SUM);
        }
        run
    }

    fn pass(&mut self, rank: u32, ms: i64) -> (i64, i64) {
        let now_ns = &mut self.now_ns[rank as usize];
        *now_ns += ms * MS;
        (*now_ns - ms * MS, *now_ns)
    }

    fn work(&mut self, rank: u32, path: &str, ms: i64) {
        let (start_ns, end_ns) = self.pass(rank, ms);
        self.draft.running((rank, 0), path, start_ns, end_ns);
    }

    fn access(&mut self, rank: u32, path: &str, (file, bytes): (&str, u64), ms: i64) {
        let (start_ns, end_ns) = self.pass(rank, ms);
        let operation = if file.starts_with("in") { IoOperation::Read } else { IoOperation::Write };
        let call = format!("{path} > libc.so.6!{}", operation.name());
        self.draft.blocked((rank, 0), &call, start_ns, end_ns);
        let site = self.draft.site_at(path);
        let row = self.draft.io(rank, operation, file, start_ns, end_ns);
        (row.site, row.bytes) = (site, bytes);
    }

    /// Each call is a site of its own, as after unrolling.
    fn meet(&mut self, path: &str) {
        self.meet_for(path, 0);
    }

    fn meet_for(&mut self, path: &str, ms: i64) {
        let end_ns = self.now_ns.iter().max().unwrap() + ms * MS + 1;
        let site = self.draft.site_at(path);
        for (rank, now_ns) in (0..).zip(&mut self.now_ns) {
            self.draft.call(rank, "MPI_Allreduce", *now_ns, end_ns).site = site;
            *now_ns = end_ns;
        }
    }

    fn within(mut self, window: Option<Window>) -> Diagnosis {
        let (meta, end_ns) = (&mut self.draft.meta, self.now_ns[0]);
        (meta.end_ns, meta.last_ns) = (end_ns, end_ns);
        meta.ranks.iter_mut().for_each(|info| info.to_ns = end_ns);
        let (_dir, trace) = self.draft.write();
        let scope = Scope::of_window(window.unwrap_or(Scope::run(trace.meta())), None);
        diagnosis(&trace, &scope).unwrap()
    }

    fn findings(self) -> Vec<Finding> {
        self.within(None).findings
    }

    #[track_caller]
    fn only(self, kind: &str) -> Finding {
        let mut findings = self.findings();
        assert_eq!(
            Vec::from_iter(findings.iter().map(|found| found.kind)),
            [kind],
            "{findings:#?}"
        );
        findings.remove(0)
    }
}

/// Rank 1 computes for 40 ms longer, in `path`.
fn uneven_in(path: &str) -> Run {
    Run::of_steps(2, 40, |run, _, rank| {
        run.work(rank, EVEN, 100);
        run.work(rank, path, [10, 50][rank as usize]);
    })
}

#[track_caller]
fn assert_names(finding: &Finding, function: Option<&str>, phrases: &[&str]) {
    assert_eq!(finding.function.map(|name| name.as_str()), function, "{finding:#?}");
    assert_eq!(finding.path.last().copied(), finding.function);
    let words = finding.text.clone() + &finding.evidence.facts.join(" ");
    for phrase in phrases {
        assert!(words.contains(phrase), "no `{phrase}` in {words}");
    }
}

#[track_caller]
fn assert_gains(finding: &Finding, ms: i64) {
    assert!((finding.gain_s * 1e3 / ms as f64 - 1.0).abs() < 0.01, "{finding:#?}");
}

#[test]
fn the_uneven_function_is_named_beside_a_hotter_even_one() {
    let finding = uneven_in(UNEVEN).only("imbalance");
    let times = "about 2.00 s in uneven (a.c:40), against 400 ms";
    assert_names(&finding, Some("uneven"), &[times, "main > step > uneven"]);
    assert_eq!(finding.line.as_deref(), Some("a.c:40"));
}

#[test]
fn the_uneven_line_is_named_beside_a_hotter_one_and_quoted_only_from_source_files() {
    let dir = tempfile::tempdir().unwrap();
    for (name, is_quoted) in [("a.c", true), ("notes.txt", false)] {
        let file = dir.path().join(name);
        std::fs::write(&file, "even();\n\tx[i] =\x1b 1;\n").unwrap();
        let run = Run::of_steps(2, 40, |run, _, rank| {
            run.work(rank, &format!("main {}:1", file.display()), 100);
            run.work(rank, &format!("main {}:2", file.display()), [10, 50][rank as usize]);
        });
        let finding = run.only("imbalance");
        assert_eq!(finding.line, Some(format!("{name}:2")));
        let quote = format!("{name}:2: x[i] =\\u{{1b}} 1;");
        assert_eq!(finding.evidence.facts.contains(&quote), is_quoted, "{finding:#?}");
    }
}

#[test]
fn a_function_that_says_little_comes_with_its_caller() {
    for (leaf, function) in [("libm.so.6!exp", "exp"), ("app+0x1230", "app+0x1230")] {
        let finding = uneven_in(&format!("{UNEVEN} > {leaf}")).only("imbalance");
        assert_names(&finding, Some(function), &[&format!("in {function}, under uneven (a.c:40)")]);
    }
    let stripped = uneven_in(&format!("{UNEVEN} > lib.so!relax > lib.so!lib.so+0x10"));
    let words = ["in lib.so+0x10, under relax, under uneven (a.c:40)"];
    assert_names(&stripped.only("imbalance"), Some("lib.so+0x10"), &words);
    let shared = Run::of_steps(2, 80, |run, _, rank| {
        run.work(rank, &format!("{EVEN} > spin a.c:50"), 100);
        run.work(rank, &format!("{UNEVEN} > spin a.c:50"), [10, 50][rank as usize]);
    });
    assert_names(&shared.only("imbalance"), Some("spin"), &["(a.c:50), under uneven (a.c:40)"]);
}

#[test]
fn a_caller_is_named_when_no_callee_holds_most_but_never_main() {
    for (caller, named) in [("main a.c:5 > forces a.c:9", Some("forces")), ("main a.c:5", None)] {
        let run = Run::of_steps(2, 40, |run, _, rank| {
            for callee in ["bonds", "angles", "pairs"] {
                run.work(rank, &format!("{caller} > {callee}"), [10, 50][rank as usize]);
            }
        });
        assert_names(&run.only("imbalance"), named, &["in bonds", "in angles", "in pairs"]);
    }
}

#[test]
fn a_function_on_many_paths_is_one_cause() {
    // Twelve uses of a wrapper, none of which waits, and then one that does.
    let run = Run::of_steps(2, 10, |run, _, rank| {
        for line in 0..12 {
            let level = format!("main a.c:{} > level_{line} a.c:7", 100 + line);
            run.work(rank, &format!("{level} > smooth a.c:8"), [10, 30][rank as usize]);
            let (now_ns, site) =
                (run.pass(rank, 0).0, run.draft.site_at(&format!("{level} > post a.c:9")));
            run.draft.call(rank, "MPI_Send", now_ns, now_ns).site = site;
        }
    });
    let finding = run.only("imbalance");
    assert_names(&finding, Some("smooth"), &[]);
    assert_gains(&finding, 10 * 12 * 10);
}

#[test]
fn the_uses_of_a_wrapper_are_told_apart() {
    let mut run = Run::new(2);
    let wrapper = |line| format!("main a.c:5 > step step.c:{line} > sum sum.c:10");
    for _ in 0..40 {
        (0..2).for_each(|rank| run.work(rank, EVEN, 70));
        run.meet(&wrapper(40));
        (0..2).for_each(|rank| run.work(rank, UNEVEN, [5, 50][rank as usize]));
        run.meet(&wrapper(42));
    }
    let Diagnosis { findings, iterations, waits, .. } = run.within(None);
    assert_eq!(iterations.unwrap().count, 40);
    let place = "10.0 times as long between MPI_Allreduce (sum.c:10, from step.c:40) and \
                 MPI_Allreduce (sum.c:10, from step.c:42)";
    assert_names(&findings[0], Some("uneven"), &[place]);
    assert_eq!(findings[0].site.as_deref(), Some("sum.c:10"));
    assert_eq!(waits[0].labels[0].as_deref(), Some("sum.c:10<step.c:42"));
}

#[test]
fn many_short_stretches_of_a_step_outweigh_a_rare_long_one() {
    let mut run = Run::new(1);
    for step in 0..100 {
        for (line, ms) in [(1, 2), (2, 2), (3, 3), (4, 2), (5, 100)] {
            if line < 5 || step % 20 == 10 {
                run.pass(0, ms);
                run.meet(&format!("main a.c:{line} > sum sum.c:10"));
            }
        }
    }
    assert_eq!(run.within(None).iterations.unwrap().count, 100);
}

#[test]
fn two_uses_of_an_openmp_region_are_one_step_but_ten_are_a_loop() {
    for (uses, iterations) in [(2, 20), (10, 200)] {
        let run = Run::of_steps(1, 20, |run, _, _| {
            for _ in 0..uses {
                let (start_ns, end_ns) = run.pass(0, 10);
                run.draft.region((0, 0), (Region::OPENMP, Region::PARALLEL), start_ns, end_ns);
                run.draft.region((0, 0), (Region::OPENMP, Region::BARRIER), end_ns - 1, end_ns);
                run.pass(0, 1);
            }
        });
        assert_eq!(run.within(None).iterations.unwrap().count, iterations);
    }
}

#[test]
fn sleep_is_told_apart_and_time_without_samples_names_nothing() {
    for is_sampled in [true, false] {
        let run = Run::of_steps(2, 40, |run, _, rank| {
            run.work(rank, EVEN, 20);
            let (start_ns, end_ns) = run.pass(rank, 50 * i64::from(rank));
            let path = format!("{UNEVEN} > libc.so.6!nanosleep");
            run.draft.blocked(
                (rank, 0),
                &path,
                start_ns,
                if is_sampled { end_ns } else { start_ns },
            );
        });
        match is_sampled {
            true => assert_names(
                &run.only("imbalance"),
                Some("nanosleep"),
                &["asleep in nanosleep, under uneven"],
            ),
            false => assert_names(&run.only("imbalance"), None, &[]),
        }
    }
}

#[test]
fn the_innermost_region_with_the_difference_is_named_even_without_samples() {
    let run = Run::of_steps(2, 10, |run, _, rank| {
        let (even, uneven) = (run.pass(rank, 100), run.pass(rank, [10, 50][rank as usize]));
        for (name, (start_ns, end_ns)) in
            [("step", (even.0, uneven.1)), ("fluid", even), ("ice", uneven)]
        {
            run.draft.region((rank, 0), (Region::USER, name), start_ns, end_ns);
        }
    });
    let finding = run.only("imbalance");
    assert_names(&finding, None, &["in the region \"ice\""]);
    assert_eq!(finding.region, Some("ice".into()));
}

#[test]
fn delays_that_move_or_come_once_name_their_function_too() {
    let with_extra = |extra_ms: fn(i64, u32) -> i64| {
        Run::of_steps(2, 20, |run, step, rank| {
            run.work(rank, EVEN, 100);
            run.work(rank, UNEVEN, 10 + extra_ms(step, rank));
        })
    };
    let by_turns = with_extra(|step, rank| 80 * ((step + i64::from(rank)) % 2));
    assert_names(&by_turns.only("varying_delay"), Some("uneven"), &[]);
    let once = with_extra(|step, rank| 900 * i64::from((step, rank) == (7, 1)));
    assert_names(
        &once.only("stall"),
        Some("uneven"),
        &["910 ms in uneven (a.c:40), against 10.0 ms"],
    );
    let on_all = with_extra(|step, _| 900 * i64::from(step == 7));
    assert_names(&on_all.only("slow_iterations"), Some("uneven"), &[]);
}

#[test]
fn a_selection_has_its_own_culprit() {
    let run = || {
        Run::of_steps(2, 60, |run, step, rank| {
            run.work(rank, if step < 40 { EVEN } else { UNEVEN }, [10, 100][rank as usize]);
        })
    };
    assert_names(&run().only("imbalance"), Some("even"), &[]);
    let late = run().within(Some(Window::new(4001 * MS, 6000 * MS)));
    assert_names(&late.findings[0], Some("uneven"), &[]);
}

#[test]
fn samples_of_a_crowded_run_are_found_at_their_real_times() {
    let mut run = Run::new(2);
    for _ in 0..30 {
        for rank in 0..2 {
            let (start_ns, end_ns) = run.pass(rank, 130);
            run.draft.cpu_wait((rank, 0), start_ns, end_ns, 130 * MS);
            run.work(rank, EVEN, 100);
        }
        run.meet("main a.c:6");
        (0..2).for_each(|rank| run.work(rank, UNEVEN, [10, 90][rank as usize]));
        run.meet(SUM);
    }
    let findings = run.findings();
    assert_eq!([findings[0].kind, findings[1].kind], ["waiting_for_cpu", "imbalance"]);
    assert_names(
        &findings[1],
        Some("uneven"),
        &["about 2.70 s in uneven (a.c:40), against 300 ms"],
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1, max_shrink_iters: 0, ..Default::default() })]

    /// Both ranks spend the same time in eight functions, and samples fall at random. What makes
    /// one of them late is spread over so many others that none of those is a cause.
    #[test]
    fn chance_alone_names_no_function(draws in prop::collection::vec(0..1_000_000_i64, 100 * 10 * 27)) {
        let mut draws = draws.into_iter();
        let is_wrong = |_: &i32| {
            let run = Run::of_steps(2, 10, |run, _, rank| {
                let ms = [120, 150][rank as usize];
                let (start_ns, end_ns) = run.pass(rank, ms);
                for time_ns in (start_ns + 1..end_ns).step_by(PERIOD_NS as usize) {
                    let draw = draws.next().unwrap();
                    let function = match draw % ms {
                        at @ ..120 => format!("even_{}", at / 15),
                        _ => format!("rare_{}", draw / ms % 100),
                    };
                    run.draft.sample((rank, 0), &format!("main > {function}"), time_ns, PERIOD_NS);
                }
            });
            let finding = run.only("imbalance");
            finding.function.is_some() || finding.evidence.facts.concat().contains("even_")
        };
        // The risk is one in a hundred. The function with the largest difference is nearly always even.
        prop_assert!((0..100).filter(is_wrong).count() <= 3);
    }
}

const SAVE: &str = "main a.c:6 > store a.c:60";

#[test]
fn checkpoints_of_one_rank_are_file_access_and_no_imbalance() {
    for has_samples in [true, false] {
        let mut run = Run::of_steps(2, 10, |run, step, rank| {
            run.work(rank, EVEN, 4);
            if rank == 0 {
                run.access(
                    rank,
                    SAVE,
                    (&format!("state.{step}"), 1 << 20),
                    96 + i64::from(step == 3),
                );
            }
        });
        run.draft.samples.retain(|_| has_samples);
        let finding = run.only("io");
        assert_names(&finding, Some("store"), &["writing state.3 and 9 other files", "(96%)"]);
        assert_eq!(
            (finding.file, &finding.cause_ranks[..]),
            (Some("state.3".into()), &[Rank(0)][..])
        );
        assert_gains(&finding, 961);
    }
}

#[test]
fn even_input_is_found_and_leaves_an_imbalance_beside_it_whole() {
    let run = Run::of_steps(2, 20, |run, _, rank| {
        run.access(rank, SAVE, ("input", 1 << 20), 60);
        run.work(rank, UNEVEN, [10, 50][rank as usize]);
    });
    let [io, imbalance] = &run.findings()[..] else { panic!() };
    assert_names(io, Some("store"), &["reading input"]);
    assert_eq!(io.cause_ranks, []);
    assert_gains(io, 20 * 60);
    assert_names(imbalance, Some("uneven"), &[]);
    assert_gains(imbalance, 20 * 20);
}

#[test]
fn output_that_hides_behind_anothers_work_is_no_finding() {
    for (work_ms, write_ms) in [(100, 98), (98, 100)] {
        let run = Run::of_steps(2, 20, |run, _, rank| match rank {
            0 => run.access(rank, SAVE, ("state", 1 << 20), write_ms),
            _ => run.work(rank, EVEN, work_ms),
        });
        assert_eq!(run.findings(), []);
    }
}

/// In each step, both ranks compute for 30 ms and do 60 ms of `preparing`. Then 5 ms of gathering
/// follow, and rank 0 writes for 4 ms.
fn dumping(function: &str, preparing: &str, bytes: u64) -> Vec<Finding> {
    let (mut run, dump) = (Run::new(2), format!("main a.c:6 > {function} dump.c:"));
    for _ in 0..20 {
        (0..2).for_each(|rank| run.work(rank, EVEN, 30));
        (0..2).for_each(|rank| run.work(rank, &format!("{dump}1 > {preparing}"), 60));
        run.meet_for(&format!("{dump}2"), 5);
        run.access(0, &format!("{dump}3 > flush dump.c:9"), ("dump.txt", bytes), 4);
        run.meet(SUM);
    }
    run.findings()
}

#[test]
fn formatting_and_gathering_count_as_output() {
    let named = dumping("Dump::write()", "compress dump.c:20", 4 << 20);
    assert_names(
        &named[0],
        Some("Dump::write()"),
        &["writing dump.txt, in Dump::write (dump.c:1)"],
    );
    assert_gains(&named[0], 20 * 69);
    let unnamed = dumping("emit", "convert dump.c:20 > libc.so.6!snprintf", 4 << 20);
    assert_names(&unnamed[0], Some("emit"), &["1.20 s in converting"]);
    assert_gains(&unnamed[0], 20 * 64);
}

#[test]
fn computation_near_output_is_not_taken_for_it() {
    for (function, preparing, bytes) in [
        ("advance", "solve", 4 << 20),
        ("solve_and_write", "solve", 4 << 20),
        ("write_energy", "energy", 100),
        ("emit", "libc.so.6!snprintf", 100),
    ] {
        assert_eq!(dumping(function, preparing, bytes), [], "{function}");
    }
    // Its name says output, but it is the whole program.
    let run = Run::of_steps(2, 20, |run, _, rank| {
        run.work(rank, "main a.c:1 > checkpoint a.c:2 > solve a.c:3", 80);
        run.access(rank, "main a.c:1 > checkpoint a.c:4", ("state", 4 << 20), 20);
    });
    assert_gains(&run.only("io"), 20 * 20);
}

#[test]
fn work_that_only_one_of_two_equal_writers_does_is_an_imbalance() {
    for work in
        ["main a.c:1 > pack a.c:2 > libz.so.1!deflate", "main a.c:6 > save a.c:2 > uneven a.c:3"]
    {
        let run = Run::of_steps(2, 20, |run, _, rank| {
            run.work(rank, EVEN, 60);
            (rank == 1).then(|| run.work(rank, work, 40));
            run.access(rank, "main a.c:6 > save a.c:4", ("log", 1 << 20), 1);
        });
        assert_gains(&run.only("imbalance"), 20 * 20);
    }
}

#[test]
fn the_code_that_an_import_runs_is_no_file_access() {
    let run = Run::of_steps(2, 20, |run, _, rank| {
        run.work(rank, EVEN, 60);
        run.work(rank, "main a.c:6 > _load_unlocked b.c:1 > tables b.c:2", 40);
        run.access(rank, "main a.c:6 > _load_unlocked b.c:3", ("input.pyc", 1 << 20), 1);
    });
    assert_eq!(run.findings(), []);
}

#[test]
fn mpi_file_access_names_its_file_and_counts_once() {
    let mut run = Run::of_steps(2, 10, |run, _, rank| {
        run.work(rank, EVEN, 50);
        let ((start_ns, end_ns), site) = (run.pass(rank, 50), run.draft.site_at(SAVE));
        run.draft.call(rank, "MPI_File_write", start_ns, end_ns).site = site;
        let row = run.draft.io(rank, IoOperation::Write, "out.h5", start_ns + MS, end_ns - MS);
        (row.bytes, row.in_mpi) = (1 << 20, true);
    });
    let (name, category) = ("MPI_File_write".into(), rankscope_trace::Category::Io);
    run.draft.meta.functions.push(rankscope_trace::Function { name, category });
    let finding = run.only("io");
    assert_names(&finding, Some("store"), &["out.h5"]);
    assert_eq!(finding.file, Some("out.h5".into()));
    assert_gains(&finding, 500);
}

#[test]
fn a_second_bottleneck_caps_the_gain_of_balancing() {
    for has_call_between in [false, true] {
        let gain_s = |second_ms: i64| {
            let run = Run::of_steps(4, 200, |run, _, rank| {
                run.work(rank, UNEVEN, if rank == 0 { 410 } else { 10 });
                if has_call_between {
                    let (start_ns, end_ns) = run.pass(rank, 0);
                    run.draft.call(rank, "MPI_Comm_rank", start_ns, end_ns);
                }
                run.work(rank, EVEN, if rank == 1 { 10 + second_ms } else { 10 });
            });
            let finding =
                run.findings().into_iter().find(|it| it.cause_ranks[0] == Rank(0)).unwrap();
            assert_eq!(finding.text.contains("other work"), second_ms > 0, "{}", finding.text);
            finding.gain_s
        };
        // All then spend 110 ms in the function, and rank 1 ends last.
        for (second_ms, saved_ms) in [(0, 300.0), (200, 100.0), (280, 20.0), (320, 0.0)] {
            let found_ms = gain_s(second_ms) * 1e3 / 200.0;
            assert!((found_ms - saved_ms).abs() < 4.0, "{found_ms} for {saved_ms}");
        }
    }
}

#[test]
fn work_that_one_rank_does_alone_gains_its_share() {
    let run = Run::of_steps(2, 40, |run, _, rank| {
        if rank == 0 {
            run.work(rank, UNEVEN, 200);
            let (start_ns, end_ns) = run.pass(rank, 0);
            run.draft.call(rank, "MPI_Comm_rank", start_ns, end_ns);
        }
        run.work(rank, EVEN, 100);
    });
    assert_gains(&run.only("imbalance"), 40 * 100);
}

#[test]
fn openmps_runtime_is_not_named_for_the_regions_that_it_runs() {
    let run = Run::of_steps(2, 100, |run, _, rank| {
        for body in ["first", "second", "third"] {
            let path = format!("main > app+0x10 > libgomp.so.1!GOMP_parallel > {body}");
            run.work(rank, &path, [10, 50][rank as usize]);
        }
    });
    assert_names(&run.only("imbalance"), Some("app+0x10"), &["app is stripped", "in second"]);
}
