//! Call-path samples, of functions whose times the program itself sets.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_tests::{Mpi, Recorded, Sandbox};
use rankscope_trace::rows::{Frame, FrameKind, Sample, ThreadState};

/// The innermost frame of each path that is not the C library's, with the frames outside it.
struct Sampled(Vec<(Sample, Vec<Frame>)>);

impl Sampled {
    fn of(trace: &Recorded) -> Self {
        let frames = trace.table::<Frame>();
        let path = |sample: Sample| {
            let parent = |frame: &Frame| Some(frames[frame.parent? as usize]);
            let all = std::iter::successors(Some(frames[sample.frame as usize]), parent);
            (sample, all.filter(|frame| !frame.module.contains("libc.so")).collect())
        };
        Self(trace.table::<Sample>().into_iter().map(path).collect())
    }

    /// Seconds by path, such as `main/shares/heavy`.
    fn seconds(&self, state: ThreadState) -> BTreeMap<String, f64> {
        let mut seconds = BTreeMap::new();
        for (sample, path) in self.0.iter().filter(|(sample, _)| sample.state == state) {
            let names = Vec::from_iter(path.iter().rev().map(|frame| frame.function.as_str()));
            *seconds.entry(names.join("/")).or_default() += sample.duration_ns as f64 / 1e9;
        }
        seconds
    }

    /// Each end of a stretch may cost it a period or two.
    #[track_caller]
    fn assert_times(&self, state: ThreadState, expected: &[(&str, f64)]) {
        let seconds = self.seconds(state);
        for (path, expected) in expected {
            let found = seconds.get(*path).copied().unwrap_or(0.0);
            assert!((found - expected).abs() < 0.07, "{path}: {found} in {seconds:?}");
        }
    }

    fn innermost(&self, function: &str) -> Vec<(Sample, Frame)> {
        let innermost = self.0.iter().filter_map(|(sample, path)| Some((*sample, *path.first()?)));
        innermost.filter(|(_, frame)| frame.function == function).collect()
    }
}

const SHARES: [(&str, f64); 3] =
    [("main/shares/heavy", 0.4), ("main/shares/light/folded_in", 0.2), ("worker", 0.2)];

#[test]
fn work_and_sleep_are_charged_to_their_paths() {
    let sandbox = Sandbox::default();
    let ways = [
        ("-O2 -fno-optimize-sibling-calls", ""),
        ("-O0", "--profile"),
        ("-O0", "--limit 1M --keep latest"),
    ];
    for (mpi, (flags, recording)) in Mpi::native().iter().cycle().zip(ways) {
        sandbox.compile(mpi, "sampled.c", flags);
        let (_, trace) = sandbox.record(recording, &format!("{} ./app shares", mpi.run(1)));
        let sampled = Sampled::of(&trace);
        sampled.assert_times(ThreadState::Running, &SHARES);
        sampled.assert_times(
            ThreadState::Blocked,
            &[("main/shares/nap", 0.3), ("main/shares/heavy", 0.0)],
        );
        for (function, marker, thread, kind) in [
            ("heavy", "heavy work", 0, FrameKind::Native),
            ("folded_in", "inlined work", 0, FrameKind::Inlined),
        ] {
            let line = Some(Recorded::line_with("sampled.c", marker));
            for (sample, frame) in sampled.innermost(function) {
                assert_eq!(
                    (sample.thread, frame.location(), frame.kind),
                    (thread, line.clone(), kind)
                );
            }
        }
        // The worker makes no call, so the efficiencies do not count it.
        assert!(sampled.innermost("worker").iter().all(|(sample, _)| sample.thread > 0));
        assert_eq!((trace.meta().ranks[0].threads, &trace.meta().warnings[..]), (1, &[][..]));
    }
}

#[test]
fn threads_that_live_for_less_than_a_period_have_their_time() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::MPICH);
    sandbox.compile(&mpi, "sampled.c", "");
    let (_, trace) = sandbox.record("", &format!("{} ./app short_lives", mpi.run(1)));
    let seconds = Sampled::of(&trace).seconds(ThreadState::Running);
    assert!((0.6..1.3).contains(&seconds["brief"]), "{seconds:?}");
}

#[test]
fn time_in_mpi_ends_in_the_call() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "sampled.c", "");
        let (_, trace) = sandbox.record("", &format!("{} ./app late", mpi.run(2)));
        let waiting = Sampled::of(&trace).innermost("MPI_Barrier");
        let barrier = trace.calls_to("MPI_Barrier")[1];
        let during = barrier.start_ns - 10_000..barrier.end_ns().unwrap() + 10_000;
        let of_waiter = Vec::from_iter(waiting.iter().filter(|(sample, _)| sample.rank.0 == 1));
        assert!(of_waiter.len() > 3, "{waiting:?}");
        assert!(of_waiter.iter().all(
            |(sample, frame)| frame.kind == FrameKind::Mpi && during.contains(&sample.time_ns)
        ));
    }
}

#[test]
fn a_stripped_function_has_its_start_address_and_a_debug_file_names_it() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "sampled.c", "-O0 -rdynamic -Wl,--build-id=none");
    let start = sandbox.run("nm app | sed -n 's/^0*\\(.*\\) t heavy$/\\1/p'").stdout;
    sandbox.run("objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app");
    let (_, trace) = sandbox.record("", &format!("{} ./app late", mpi.run(1)));
    Sampled::of(&trace).assert_times(ThreadState::Running, &[("main/late/heavy", 0.4)]);
    sandbox.run("echo >> app.debug; rankscope merge --force trace");
    let by_address =
        Sampled::of(&sandbox.open("trace")).innermost(&format!("app+0x{}", start.trim()));
    assert!(by_address.len() > 10);
}

#[test]
fn stacks_are_whole_through_signals_recursion_and_assembly() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "sampled.c", "-O2 -fno-optimize-sibling-calls");
    let (_, trace) = sandbox.record("", &format!("{} ./app hard_stacks", mpi.run(1)));
    let paths = [
        "main/hard_stacks/handler",
        "main/hard_stacks/descend",
        "main/hard_stacks/kernel",
        "(unknown callers)/on_other_stack",
    ];
    Sampled::of(&trace).assert_times(ThreadState::Running, &paths.map(|path| (path, 0.2)));
}

#[test]
fn samples_survive_a_kill() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::MPICH);
    sandbox.compile(&mpi, "sampled.c", "");
    sandbox.attempt(&format!("rankscope record -o trace -- {} ./app killed", mpi.run(1)));
    let trace = sandbox.open("trace");
    Sampled::of(&trace).assert_times(ThreadState::Running, &[("main/killed/heavy", 0.4)]);
    let last = trace.meta().ranks[0].last_samples[0];
    let frames = trace.table::<Frame>();
    let mut path = std::iter::successors(frames.get(last.frame as usize), |frame| {
        frames.get(frame.parent? as usize)
    });
    assert!(path.any(|frame| frame.function == "killed") && !last.is_blocked);
}

#[test]
fn none_are_taken_on_request_or_on_an_old_kernel() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::MPICH);
    sandbox.compile(&mpi, "sampled.c", "");
    for (flags, prefix, warns) in [("--sample 0", "", false), ("", "setarch --uname-2.6", true)] {
        let (_, trace) = sandbox.record(flags, &format!("{} {prefix} ./app late", mpi.run(1)));
        assert_eq!((trace.table::<Sample>().len(), trace.warns("on Linux 2.6")), (0, warns));
    }
    assert_eq!(sandbox.attempt("rankscope record --sample 20000 -- true").status, 2);
}

#[test]
fn callers_of_one_wrapper_are_told_apart() {
    let sandbox = Sandbox::default();
    for (mpi, flags) in Mpi::native().iter().cycle().zip(["-O2", "-O0"]) {
        sandbox.compile(mpi, "sampled.c", flags);
        let (_, trace) = sandbox.record("", &format!("{} ./app paths", mpi.run(1)));
        let calls = trace.calls_to("MPI_Barrier");
        for (turn, call) in calls[..300].iter().enumerate() {
            let stack = trace.stack(call);
            let caller = if turn % 3 == 0 { "from the right" } else { "from the left" };
            let expected =
                ["in the wrapper", caller].map(|marker| Recorded::line_with("sampled.c", marker));
            assert_eq!([stack[0].location(), stack[1].location()], expected);
            assert_eq!((stack.len(), stack[3].function), (4, Some("main".into())));
        }
        assert_eq!(BTreeSet::from_iter(calls[300..].iter().map(|call| call.site)).len(), 1);
    }
}

#[test]
fn ten_thousand_samples_a_second_change_nothing() {
    let sandbox = Sandbox::default();
    for (mpi, hz) in Mpi::native().iter().cycle().zip([10_000, 10_000, 100]) {
        sandbox.compile(mpi, "torture.cpp", "-O1 -Wl,-z,now");
        let untraced = sandbox.run("./app 0.1");
        let (traced, trace) = sandbox.record(&format!("--sample {hz}"), "./app 2");
        assert!(untraced.stdout.ends_with("handler 1, mask 1\nreplaced\n"), "{}", untraced.stdout);
        assert_eq!(traced.stdout, untraced.stdout);
        let samples = trace.table::<Sample>();
        let running =
            Vec::from_iter(samples.iter().filter(|sample| sample.state == ThreadState::Running));
        let seconds = running.iter().map(|sample| sample.duration_ns as f64 / 1e9).sum::<f64>();
        let rate = running.len() as f64 / seconds;
        let expected = if trace.warns("samples a second were taken") { 100 } else { hz };
        assert!(rate > f64::from(expected) / 10.0, "{rate} a second");
    }
}
