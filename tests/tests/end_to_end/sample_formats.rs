//! Samples in other tools' formats: out, through their readers, and in.

use std::collections::BTreeMap;
use std::fs;

use rankscope_drafts::{Draft, MS};
use rankscope_tests::{Recorded, Sandbox};
use rankscope_trace::rows::{Frame, FrameKind, IoOperation, Region, Sample, SiteFrame};
use rankscope_trace::{Meta, Warning};
use serde_json::{Value, json};

use crate::exports::otf2_print;

const FLAME_GRAPH: &str = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";
const ODD_NAME: &str = "#a;b \"<c>\"\n\\n\u{2028} 7";
const SOLVE: &str = "main app.c:10 > solve solve.c:88";

/// Each sample with its frames, innermost first, and without their numbers.
fn with_paths(trace: &Recorded) -> Vec<(Sample, Vec<Frame>)> {
    let frames = trace.table::<Frame>();
    let with_path = |sample: Sample| {
        let leaf = frames[sample.frame as usize];
        let path = std::iter::successors(Some(leaf), |it| Some(frames[it.parent? as usize]));
        let path = path.map(|frame| Frame { frame: 0, parent: None, ..frame });
        (Sample { frame: 0, ..sample }, path.collect())
    };
    let mut all = Vec::from_iter(trace.table().into_iter().map(with_path));
    all.sort_by_key(|(it, _)| (it.rank, it.thread, it.time_ns));
    all
}

fn functions(path: &[Frame]) -> String {
    Vec::from_iter(path.iter().rev().map(|frame| frame.function.as_str())).join(" > ")
}

fn times_by_path(trace: &Recorded, is_wanted: impl Fn(&Sample) -> bool) -> Value {
    let mut times = BTreeMap::<_, i64>::new();
    for (it, path) in with_paths(trace).iter().filter(|(it, _)| is_wanted(it) && it.duration_ns > 0)
    {
        let key = format!("{} {} {} {}", it.rank, it.thread, it.state.name(), functions(path));
        *times.entry(key).or_default() += it.duration_ns;
    }
    json!(times)
}

fn read_export(sandbox: &Sandbox, format: &str, flags: &str) -> Value {
    sandbox.run(&format!("rankscope export trace --force --to {format} -o out.{format} {flags}"));
    sandbox.json(&format!("python $PROGRAMS/read_samples.py {format} out.{format}"))
}

pub fn assert_peers_read_the_samples(sandbox: &Sandbox, trace: &Recorded) {
    for format in ["pprof", "firefox", "perfetto"] {
        assert_eq!(read_export(sandbox, format, ""), times_by_path(trace, |_| true), "{format}");
    }
}

pub fn assert_same_samples(back: &Recorded, trace: &Recorded) {
    let (back, mut own) = (with_paths(back), with_paths(trace));
    for (sample, _) in &mut own {
        let rank = &trace.meta().ranks[sample.rank.index()];
        sample.time_ns = sample.time_ns.clamp(rank.from_ns, rank.to_ns);
    }
    back.iter().zip(&own).for_each(|(back, own)| assert_eq!(back, own));
    assert_eq!(back.len(), own.len());
}

fn deep_path() -> String {
    Vec::from_iter((0..128).map(|depth| format!("f{depth} deep.c:{}", depth + 1))).join(" > ")
}

fn draft() -> Draft {
    let mut draft = Draft::new(2, 200 * MS);
    draft.region((0, 0), (Region::USER, "step"), 20 * MS, 150 * MS);
    draft.running((0, 0), SOLVE, 0, 60 * MS);
    draft.running((0, 0), "main app.c:11 > solve solve.c:90", 60 * MS, 100 * MS);
    draft.call(0, "MPI_Barrier", 100 * MS, 130 * MS).site = draft.site_at(SOLVE);
    draft.running((0, 0), &format!("{SOLVE} > MPI_Barrier"), 100 * MS, 130 * MS);
    draft.blocked((0, 0), SOLVE, 130 * MS, 200 * MS);
    // Thread 1 has nothing but samples.
    draft.running((1, 1), "(unknown callers) > /lib/libm.so.6!step a.py:3", 0, 20 * MS);
    draft.blocked((1, 1), "poll", 20 * MS, 30 * MS);
    draft.sample((1, 0), &format!("main > {ODD_NAME}"), 50 * MS, 30 * MS).count = 3;
    draft.sample((1, 0), &deep_path(), 60 * MS, 5 * MS);
    draft.call(1, "MPI_Barrier", 120 * MS, 130 * MS).site = draft.site_at(&deep_path());
    for (file, start_ms) in [("a.h5", 10), ("b.h5", 20), ("a.h5", 90)] {
        draft.io(1, IoOperation::Write, file, start_ms * MS, (start_ms + 1) * MS).span_ns =
            Some(50 * MS);
    }
    draft
}

fn place(sandbox: &Sandbox, draft: Draft) -> Recorded {
    let (dir, _) = draft.write();
    sandbox.run(&format!("rm -rf trace; cp -r '{}' trace", dir.path().display()));
    sandbox.open("trace")
}

#[test]
fn the_peers_read_samples_and_a_cut_keeps_those_inside() {
    let sandbox = Sandbox::sharing();
    let trace = place(&sandbox, draft());
    assert_peers_read_the_samples(&sandbox, &trace);
    let slices = sandbox.json("python $PROGRAMS/read_exports.py perfetto out.perfetto");
    assert_eq!(slices["io"], json!({"write a.h5": 2, "write b.h5": 1}));

    let flags = "--ranks 0 --start 105ms --end 150ms";
    let inside = |it: &Sample| it.rank.0 == 0 && (105 * MS..=150 * MS).contains(&it.time_ns);
    for format in ["pprof", "firefox", "perfetto"] {
        assert_eq!(read_export(&sandbox, format, flags), times_by_path(&trace, inside), "{format}");
    }
    for format in ["folded", "paraver", "otf2", "csv"] {
        let export = format!("rankscope export trace --json --to {format} -o cut-{format} {flags}");
        assert_eq!(sandbox.json(&export)["samples"], 5, "{format}");
    }
    sandbox.run("rankscope export trace --to folded -o sleep --start 132ms --end 147ms");
    assert_eq!(sandbox.read("sleep"), "main;solve;(blocked) 15000\n");
    let rows = |table| sandbox.read(&format!("cut-csv/{table}.csv")).lines().count() - 1;
    assert_eq!([rows("samples"), rows("io")], [5, 0]);
    sandbox.refuse("rankscope export trace --to pprof -o x --ranks 1 --start 100ms", "no samples");
    sandbox.refuse("rankscope export trace --to pprof -o out.pprof", "exists");
    assert!(!sandbox.path("x").exists());
}

#[test]
fn a_flame_graph_has_each_functions_time_even_of_a_profile() {
    let sandbox = Sandbox::sharing();
    let meta = place(&sandbox, draft()).meta().clone();
    Meta { profile_only: true, ..meta }.write(&sandbox.path("trace")).unwrap();
    let written = sandbox.json("rankscope export trace --to folded -o out.folded --json");
    assert_eq!(written["samples"], 26);
    let graph = sandbox.run(&format!("perl {FLAME_GRAPH} --countname us out.folded"));
    for title in [
        "all (255,000 us",
        "solve (200,000 us",
        "(blocked) (70,000 us",
        "MPI_Barrier (30,000 us",
        "f127 (5,000 us",
        r"_#a,b &quot;(c)&quot;\n\n _7 (30,000 us",
    ] {
        assert!(graph.stdout.contains(&format!("<title>{title}")), "{title}");
    }
    assert_eq!((sandbox.read("out.folded").lines().count(), graph.stderr.as_str()), (6, ""));
    sandbox.refuse("rankscope export trace --to folded -o x --start 1ms", "--profile");
    sandbox.refuse("rankscope export trace --to perfetto -o x", "--profile");
}

#[test]
fn totals_count_only_in_a_cut_that_holds_all_of_their_time() {
    let (sandbox, mut draft) = (Sandbox::sharing(), Draft::new(1, 100 * MS));
    draft.meta.ranks[0].totals_from_ns = Some(50 * MS);
    draft.running((0, 0), "main", 0, 50 * MS);
    draft.sample((0, 0), "main", 100 * MS, 50 * MS).count = 5;
    place(&sandbox, draft);
    let export = |start| {
        sandbox
            .json(&format!("rankscope export trace --to otf2 -o o --force --json --start {start}"))
    };
    let [whole, split] = ["35ms", "60ms"].map(export);
    assert_eq!([&whole["samples"], &split["samples"]], [7, 0]);
    assert!(
        split["lost"].to_string().contains("totals")
            && !whole["lost"].to_string().contains("totals")
    );
}

#[test]
fn samples_and_whole_sites_come_back() {
    let (sandbox, mut draft) = (Sandbox::sharing(), draft());
    draft.sample((1, 0), "exit", 205 * MS, 10 * MS);
    let trace = place(&sandbox, draft);
    let stacks = |trace: &Recorded| {
        let place = |it: SiteFrame| (it.function, it.file, it.line, it.module);
        let stack = |call| Vec::from_iter(trace.stack(call).into_iter().map(place));
        Vec::from_iter(trace.calls.iter().map(stack))
    };
    for (format, path) in [("paraver", "out.prv"), ("otf2", "otf2")] {
        let note = sandbox.run(&format!("rankscope export trace --to {format} -o {path}")).stderr;
        assert!(note.contains("file access through POSIX and stdio (3)"), "{note}");
        sandbox.run(&format!("rankscope import {path} --force -o back"));
        let back = sandbox.open("back");
        assert_same_samples(&back, &trace);
        assert_eq!(stacks(&back), stacks(&trace), "{format}");
        let ranks = Vec::from_iter(back.meta().ranks.iter().map(|it| (it.threads, it.to_ns)));
        assert_eq!(ranks, [(1, 200 * MS); 2], "{format}");
    }
    let lines = sandbox.read("out.prv");
    assert!(
        lines.contains(":30000099:")
            && !lines.contains(":30000200:")
            && !lines.contains(":70000006:")
    );

    let (kinds, _, warnings) = otf2_print(&sandbox, "-Werror otf2/traces.otf2");
    assert_eq!(
        (kinds["CALLING_CONTEXT_SAMPLE"], kinds.get("ENTER"), warnings.as_str()),
        (26, None, "")
    );
    // Paths begin anew inside the region and after it, and `solve` whenever `main` changes its line.
    let unwound = sandbox.run("otf2-print --unwind-calling-context -L 0 otf2/traces.otf2").stdout;
    let entered = |name: &str| unwound.matches(&format!("+\"{name}")).count();
    assert_eq!(["step", "main", "solve", "MPI_Barrier"].map(entered), [1, 3, 5, 1]);
    sandbox.run("rankscope export trace --to otf2 -o plain --no-samples");
    let (kinds, ..) = otf2_print(&sandbox, "-Werror plain/traces.otf2");
    assert_eq!((kinds.get("CALLING_CONTEXT_SAMPLE"), kinds["ENTER"]), (None, 3));
}

fn found(trace: &Recorded) -> Vec<(u32, i64, String)> {
    let all = with_paths(trace).into_iter();
    all.map(|(it, path)| (it.rank.0, it.duration_ns / MS, functions(&path))).collect()
}

#[test]
fn score_ps_samples_have_their_period_or_their_gap() {
    let sandbox = Sandbox::sharing();
    sandbox.run("gcc $PROGRAMS/otf2_sampled.c -lopen-trace-format2 && ./a.out");
    sandbox.run("rankscope import archive -o trace");
    let trace = sandbox.open("trace");
    let (solve, barrier) = ("main > solve", "main > solve > MPI_Barrier");
    let expected = [
        (0, 10, solve),
        (0, 10, solve),
        (0, 10, barrier),
        (1, 7, solve),
        (1, 7, solve),
        (1, 8, barrier),
    ];
    assert_eq!(found(&trace), expected.map(|(rank, ms, path)| (rank, ms, path.to_owned())));
    let path = &with_paths(&trace)[2].1;
    assert!(path[0].kind == FrameKind::Mpi && path[1].module == "/bin/app");
    assert_eq!(path[1].location().unwrap(), "app.c:11");
    let site = Vec::from_iter(trace.stack(&trace.calls[1]).iter().map(SiteFrame::location));
    assert_eq!(site, ["app.c:11", "app.c:10"]);
    assert!(trace.meta().warnings.contains(&Warning::UnweighedSamples(3)));
}

#[test]
fn extraes_samples_share_the_time_outside_calls() {
    let sandbox = Sandbox::sharing();
    let prv = "#Paraver (01/01/2020 at 00:00):999_ms:1(1):1:1(1:1)
2:1:1:1:1:10:30000000:4:30000100:3:30000001:3:30000002:5
2:1:1:1:1:20:30000000:4:30000100:3
2:1:1:1:1:25:50000002:8
2:1:1:1:1:75:50000002:0
2:1:1:1:1:82:30000000:1:30000100:1:30000001:3
2:1:1:1:1:900:30000000:3
2:1:1:1:1:999:30000000:0:30000100:0
";
    let pcf = "EVENT_TYPE\n0 30000000 F\n0 30000001 F\n0 30000002 F\nVALUES\n1 Unresolved\n3 main\n4 so..ve [solve]\n5 _start
EVENT_TYPE\n0 30000100 L\nVALUES\n1 0 (Unresolved)\n3 88 (solve.c, app)\n";
    fs::write(sandbox.path("run.prv"), prv).unwrap();
    fs::write(sandbox.path("run.pcf"), pcf).unwrap();
    sandbox.run("rankscope import run.prv -o trace");
    let trace = sandbox.open("trace");
    // The last gap is cut to four of the usual ones.
    let expected = [
        (10, "main > solve"),
        (10, "(unknown callers) > solve"),
        (12, "main > (unresolved)"),
        (48, "main"),
    ];
    assert_eq!(found(&trace), expected.map(|(ms, path)| (0, ms, path.to_owned())));
    assert_eq!(with_paths(&trace)[0].1[0].location().unwrap(), "solve.c:88");

    // An older import has a kind of warning that is gone.
    sandbox.run("sed -i '/checksum/d; s/unweighed_samples/samples_left_out/' trace/meta.json");
    let sentence = Warning::Note { text: Warning::UnweighedSamples(4).to_string() };
    assert!(Meta::read(&sandbox.path("trace")).unwrap().warnings.contains(&sentence));
}

#[test]
fn released_traces_export_whole_and_have_no_samples() {
    let sandbox = Sandbox::sharing();
    for release in ["format-1", "log-2"] {
        sandbox.run(&format!(
            "rm -rf trace; cp -r $PROJECT/tests/traces/{release} trace; rm -r trace/raw"
        ));
        let trace = sandbox.open("trace");
        for format in ["paraver", "otf2", "perfetto", "csv"] {
            let written = sandbox
                .json(&format!("rankscope export trace --to {format} -o {format} --force --json"));
            let counts = ["calls", "messages", "samples"].map(|key| &written[key]);
            assert_eq!(json!(counts), json!([trace.calls.len(), trace.messages.len(), 0]));
        }
        for format in ["folded", "pprof", "firefox"] {
            sandbox.refuse(
                &format!("rankscope export trace --to {format} -o x"),
                "trace: has no samples",
            );
        }
    }
}
