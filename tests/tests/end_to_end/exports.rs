//! Exports of real runs, in the peers' own readers and back in ours.

use std::collections::BTreeMap;

use rankscope_tests::{LAMMPS_MELT, Mpi, Recorded, Sandbox, project_dir};
use rankscope_trace::rows::{Call, Collective, Message, Region, Sample, State};
use serde_json::{Value, json};

use crate::sample_formats::{assert_peers_read_the_samples, assert_same_samples};

const ODD_NAME: &str = "=1+1, \"a\"\nVALUES;\\n";
/// The second is that of an archive with samples.
const ENTERS: [&str; 2] = ["ENTER", "CALLING_CONTEXT_ENTER"];

fn export_all(sandbox: &Sandbox, flags: &str) {
    for (format, path) in
        [("paraver", "out.prv"), ("otf2", "otf2"), ("perfetto", "out.pftrace"), ("csv", "csv")]
    {
        let run =
            sandbox.run(&format!("rankscope export trace --force --to {format} -o {path} {flags}"));
        assert!(run.count_in_stderr("does not carry") == 1 || format == "csv", "{run:?}");
    }
}

fn read(sandbox: &Sandbox, format: &str, path: &str) -> Value {
    sandbox.json(&format!("python $PROGRAMS/read_exports.py {format} {path}"))
}

fn read_with_pypop(sandbox: &Sandbox) -> Option<Value> {
    let python = project_dir().join("target/pypop/bin/python");
    if !python.exists() {
        println!("skipped: PyPOP needs Python 3.11 or older");
    }
    python.exists().then(|| {
        sandbox.json(&format!(
            "rm -f *.bincache; '{}' -W ignore $PROGRAMS/read_exports.py paraver out.prv",
            python.display()
        ))
    })
}

/// The lines of each kind, and the entries of each function.
pub fn otf2_print(sandbox: &Sandbox, arguments: &str) -> (BTreeMap<String, usize>, Value, String) {
    let run = sandbox.run(&format!("otf2-print {arguments}"));
    let (mut kinds, mut calls) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
    for line in run.stdout.lines() {
        let kind = line.split(' ').next().unwrap();
        *kinds.entry(kind.to_owned()).or_default() += 1;
        if let Some(name) =
            line.split('"').nth(1).filter(|name| ENTERS.contains(&kind) && name.starts_with("MPI_"))
        {
            *calls.entry(name).or_default() += 1;
        }
    }
    (kinds, json!(calls), run.stderr)
}

fn rows_by_function(calls: &[Call]) -> Value {
    let mut rows = BTreeMap::<_, u64>::new();
    calls.iter().for_each(|call| *rows.entry(call.function.as_str()).or_default() += 1);
    json!(rows)
}

fn assert_peers_agree(sandbox: &Sandbox, trace: &Recorded) {
    export_all(sandbox, "");
    let (calls, messages) = (rows_by_function(&trace.calls), trace.messages.len());
    let samples = trace.table::<Sample>();
    let mut threads = Vec::from_iter(trace.meta().ranks.iter().map(|rank| rank.threads));
    for sample in &samples {
        threads[sample.rank.index()] = threads[sample.rank.index()].max(sample.thread + 1);
    }
    let threads: u32 = threads.iter().sum();
    let barriers =
        trace.table::<Region>().iter().filter(|region| region.name == Region::BARRIER).count();

    let (kinds, entered, warnings) = otf2_print(sandbox, "-A -Werror otf2/traces.otf2");
    let lines = |names: &[&str]| names.iter().filter_map(|&name| kinds.get(name)).sum::<usize>();
    assert_eq!((&entered, warnings.as_str()), (&calls, ""));
    assert_eq!(
        [lines(&["MPI_SEND", "MPI_ISEND"]), lines(&["MPI_RECV", "MPI_IRECV"])],
        [messages; 2]
    );
    assert_eq!(
        [
            lines(&["LOCATION"]),
            lines(&["LEAVE", "CALLING_CONTEXT_LEAVE"]),
            lines(&["CALLING_CONTEXT_SAMPLE"])
        ],
        [threads as usize, lines(&ENTERS), samples.len()]
    );

    let perfetto = read(sandbox, "perfetto", "out.pftrace");
    assert_eq!(
        json!([perfetto["mpi"], perfetto["messages"], perfetto["threads"]]),
        json!([calls, messages, threads])
    );
    assert_eq!(
        json!([perfetto["values"], perfetto["openmp"]["barrier"].as_u64().unwrap_or(0)]),
        json!([trace.table::<State>().len(), barriers])
    );
    let csv = read(sandbox, "csv", "csv");
    assert_eq!(json!([csv["mpi"], csv["messages"]]), json!([calls, messages]));
    if let Some(paraver) = read_with_pypop(sandbox) {
        assert_eq!(
            json!([paraver["mpi"], paraver["threads"], paraver["barriers"]]),
            json!([calls, threads, barriers])
        );
    }
    assert_eq!(
        sandbox.read("out.prv").lines().filter(|line| line.starts_with("3:")).count(),
        messages
    );
}

fn import(sandbox: &Sandbox, path: &str) -> Recorded {
    sandbox.run(&format!("rankscope import {path} --force -o back"));
    sandbox.open("back")
}

/// Calls are compared by thread and start, since two threads' calls at one moment have no order.
fn assert_comes_back(sandbox: &Sandbox, trace: &Recorded) {
    let lines = |trace: &Recorded| {
        let numbered: BTreeMap<_, _> = trace
            .calls
            .iter()
            .map(|call| ((call.rank, call.call), (call.thread, call.start_ns)))
            .collect();
        let link = |rank, call: Option<u64>| call.map(|call| numbered[&(rank, call)]);
        let calls = trace.calls.iter().map(|call| {
            let site = trace.stack(call).first().map(|frame| frame.location());
            format!(
                "{:?} {site:?}",
                Call { call: 0, site: None, comm: None, object: None, ..*call }
            )
        });
        let messages = trace.messages.iter().map(|message| {
            let links =
                [link(message.src, message.send_call), link(message.dst, message.recv_done_call)];
            format!(
                "{:?}",
                (
                    message.src,
                    message.dst,
                    message.send_ns,
                    message.recv_ns,
                    message.tag,
                    message.bytes,
                    links
                )
            )
        });
        let parts = trace.table::<Collective>().into_iter().map(|part| {
            format!(
                "{:?}",
                (
                    part.rank,
                    link(part.rank, Some(part.call)),
                    part.instance,
                    part.root,
                    part.bytes_sent
                )
            )
        });
        let mut all: Vec<_> = calls.chain(messages).chain(parts).collect();
        all.sort();
        all
    };
    for path in ["out.prv", "otf2"] {
        let back = import(sandbox, path);
        assert_same_samples(&back, trace);
        let (back, own) = (lines(&back), lines(trace));
        back.iter().zip(&own).for_each(|(back, own)| assert_eq!(back, own, "{path}"));
        assert_eq!(back.len(), own.len(), "{path}");
    }
}

#[test]
fn a_pause_shifts_no_collective_and_a_filter_stays_known() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "control.c", "");
    let (_, trace) =
        sandbox.record("--functions -MPI_Recv", &format!("{} ./app pause_in_turn", mpi.run(2)));
    export_all(&sandbox, "");
    let instances = |trace: &Recorded| {
        Vec::from_iter(trace.table::<Collective>().iter().map(|part| (part.rank, part.instance)))
    };
    for path in ["out.prv", "otf2"] {
        let back = import(&sandbox, path);
        assert!(back.meta().filtered && !instances(&back).is_empty(), "{path}");
        assert_eq!(instances(&back), instances(&trace), "{path}");
    }
}

#[test]
fn the_peers_read_lammps_and_its_analysis_survives() {
    let sandbox = Sandbox::sharing();
    sandbox.run(&format!("sed 's/^run.*/run 20/' {LAMMPS_MELT} > in.melt"));
    sandbox.record("", &format!("{} lmp -log none -in in.melt", Mpi::OPEN_MPI.run(4)));
    sandbox.run("rankscope merge --states trace");
    let trace = sandbox.open("trace");
    assert!(!trace.table::<State>().is_empty());
    assert_peers_agree(&sandbox, &trace);
    assert_comes_back(&sandbox, &trace);
    assert_peers_read_the_samples(&sandbox, &trace);
    // No export carries the waits for a processor.
    sandbox.run(r#"cp -r trace bare; rm -r bare/{raw,cpu_waits}; sed -i '/checksum/d; /"cpu_waits":/d' bare/meta.json"#);
    let efficiency = |path| {
        sandbox.json(&format!("rankscope analyze --whole --json {path}"))["efficiency"].take()
    };
    assert_eq!(
        [efficiency("out.prv"), efficiency("otf2")],
        [efficiency("bare"), efficiency("bare")]
    );

    let script = crate::manual::blocks("docs/queries.md", "python").concat();
    let checks = "import json; print(json.dumps([int(x) for x in (profile.calls.sum(), pairs.bytes.sum(), sites.calls.sum(), sizes.messages.sum(), len(lateness), len(in_mpi), matrix.to_numpy().sum(), len(gaps))]))";
    std::fs::write(sandbox.path("queries.py"), script + checks).unwrap();
    let totals: Value = serde_json::from_str(
        sandbox
            .run("ln -s trace rankscope-trace; python queries.py")
            .stdout
            .lines()
            .last()
            .unwrap(),
    )
    .unwrap();
    let (calls, bytes) =
        (trace.calls.len(), trace.messages.iter().map(|message| message.bytes).sum::<u64>());
    assert_eq!(totals, json!([calls, bytes, calls, trace.messages.len(), 4, 4, bytes, 4]));
}

#[test]
fn the_peers_read_threaded_programs() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "threads.c", "");
    for (ranks, case) in [(1, "openmp"), (2, "a_tag_each")] {
        let (_, trace) =
            sandbox.record("", &format!("{} --bind-to none ./app {case}", mpi.run(ranks)));
        assert!(trace.meta().ranks[0].threads > 1);
        assert_peers_agree(&sandbox, &trace);
        assert_comes_back(&sandbox, &trace);
    }
}

#[test]
fn random_traffic_comes_back_and_a_cut_keeps_what_lies_inside() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "traffic.c", "");
    let (_, trace) = sandbox.record("", &format!("{} ./app 7 200", mpi.run(4)));
    assert_peers_agree(&sandbox, &trace);
    assert_comes_back(&sandbox, &trace);

    let own = trace.calls_of(1);
    let [from_ns, to_ns] = [own.len() / 4, own.len() * 3 / 4].map(|index| own[index].start_ns);
    export_all(&sandbox, &format!("--start {from_ns}ns --end {to_ns}ns --ranks 1-2"));
    let has = |rank: rankscope_trace::Rank| (1..=2).contains(&rank.0);
    let calls = trace.calls.iter().filter(|call| {
        has(call.rank) && call.start_ns <= to_ns && call.end_ns().unwrap() >= from_ns
    });
    let inside = |message: &&Message| {
        has(message.src)
            && has(message.dst)
            && message.send_ns >= from_ns
            && message.recv_ns.unwrap() <= to_ns
    };
    let (calls, messages) = (
        rows_by_function(&Vec::from_iter(calls.copied())),
        trace.messages.iter().filter(inside).count(),
    );
    let (_, entered, warnings) = otf2_print(&sandbox, "-A -Werror otf2/traces.otf2");
    assert_eq!((&entered, warnings.as_str()), (&calls, ""));
    for found in [read(&sandbox, "perfetto", "out.pftrace"), read(&sandbox, "csv", "csv")] {
        assert_eq!(json!([found["mpi"], found["messages"]]), json!([calls, messages]));
    }
    for path in ["out.prv", "otf2"] {
        let back = import(&sandbox, path);
        assert!(
            messages > 0 && back.warns("no records") && back.messages.len() == messages,
            "{path}"
        );
        assert_eq!(rows_by_function(&back.calls), calls);
    }
}

#[test]
fn an_odd_name_stays_text_and_nothing_is_overwritten() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "control.c", "");
    sandbox.record("", &format!("{} ./app odd_name", mpi.run(1)));
    export_all(&sandbox, "");
    assert_eq!(read(&sandbox, "perfetto", "out.pftrace")["user"], json!({ODD_NAME: 1}));
    assert_eq!(read(&sandbox, "csv", "csv")["user"], json!({format!("'{ODD_NAME}"): 1}));
    assert!(sandbox.run("otf2-print -Werror otf2/traces.otf2").stdout.contains(ODD_NAME));
    if let Some(paraver) = read_with_pypop(&sandbox) {
        assert_eq!(paraver["user"], json!({"=1+1, \"a\"\\nVALUES;\\\\n": 1}));
    }
    for path in ["out.prv", "otf2"] {
        assert!(
            import(&sandbox, path).table::<Region>().iter().any(|region| region.name == ODD_NAME),
            "{path}"
        );
    }

    for target in ["paraver -o out.prv", "otf2 -o otf2", "perfetto -o out.pftrace", "csv -o csv"] {
        sandbox.refuse(&format!("rankscope export trace --to {target}"), "exists");
    }
    for onto_itself in [
        "out.prv --to perfetto -o out.pcf",
        "otf2 --to otf2 -o otf2",
        "trace --to perfetto -o trace/meta.json",
    ] {
        sandbox.refuse(&format!("rankscope export --force {onto_itself}"), "is an input");
    }
    sandbox.refuse("rankscope export trace --to perfetto -o nowhere/x", "nowhere/x");
    sandbox.refuse("rankscope export trace --to csv -o x --ranks 1", "no rank 1");
    sandbox.refuse("rankscope import out.prv -o back", "--force");
    sandbox.refuse("rankscope import out.prv -o trace --force", "recorded");
    for command in ["export trace --to otf2 -o x", "import otf2 -o x"] {
        sandbox.refuse(
            &format!("RANKSCOPE_OTF2_LIBRARY=none.so rankscope {command}"),
            "libopen-trace-format2",
        );
    }
    assert!(!sandbox.path("x").exists());
}
