//! Other tools' traces: real ones, typed ones and damaged ones.

use std::fs;
use std::path::{Path, PathBuf};

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox};
use rankscope_trace::Warning;
use rankscope_trace::rows::{Collective, Matching, Members, Region, Sample, State};
use serde_json::{Value, json};

use crate::exports::otf2_print;

/// Rank 1 waits 3 µs for a message, and both join a barrier.
const TYPED: &str = "\
#Paraver (01/02/2024 at 09:30):10:1(2):1:2(1:1,1:1),1
c:1:1:2:1:2
1:1:1:1:1:0:4:1
2:2:1:2:1:1:50000001:2
2:1:1:1:1:4:50000001:1
3:1:1:1:1:4:5:2:1:2:1:1:6:64:7
2:1:1:1:1:5:50000001:0:777:12
2:2:1:2:1:6:50000001:0
2:1:1:1:1:7:50000002:8:50100004:1
2:2:1:2:1:8:50000002:8:50100004:1
2:1:1:1:1:9:50000002:0
2:2:1:2:1:9:50000002:0
";

fn corpus(format: &str) -> Option<(PathBuf, Vec<Value>)> {
    let Some(corpus) = std::env::var_os("RANKSCOPE_CORPUS") else {
        println!("skipped: RANKSCOPE_CORPUS is not set");
        return None;
    };
    let dir = Path::new(&corpus).join(format);
    let expected: Value =
        serde_json::from_slice(&fs::read(dir.join("expected.json")).unwrap()).unwrap();
    Some((dir, expected["traces"].as_object().unwrap().values().cloned().collect()))
}

/// Leaves the import in `./trace`.
fn assert_every_command_reads(sandbox: &Sandbox, dir: &Path, expected: &Value) {
    let path = format!("'{}'", dir.join(expected["file"].as_str().unwrap()).display());
    for command in ["summary", "analyze", "view --export view.svg", "report --force -o report.html"]
    {
        sandbox.run(&format!("rankscope {command} {path}"));
    }
    assert!(sandbox.attempt(&format!("rankscope check {path}")).status < 2);
    sandbox.run(&format!("rankscope import {path} --force -o trace"));
}

#[test]
fn real_paraver_traces_have_their_counts() {
    let (sandbox, Some((dir, traces))) = (Sandbox::sharing(), corpus("paraver")) else { return };
    for mut expected in traces {
        assert_every_command_reads(&sandbox, &dir, &expected);
        // As the caveat says, this file has each of these twice.
        if expected["caveat"].is_string() {
            expected["calls"]["MPI_Reduce"] = json!(18);
        }
        let (trace, keys) = (
            sandbox.open("trace"),
            [
                "applications",
                "ranks",
                "threads",
                "duration_ns",
                "comm_records",
                "comm_bytes",
                "calls",
            ],
        );
        let (meta, bytes) =
            (trace.meta(), trace.messages.iter().map(|message| message.bytes).sum::<u64>());
        let threads: u32 = meta.ranks.iter().map(|rank| rank.threads).sum();
        let found = json!([
            meta.programs.len(),
            meta.ranks.len(),
            threads,
            meta.last_ns,
            trace.messages.len(),
            bytes,
            trace.counts()
        ]);
        assert_eq!(found, json!(keys.map(|key| &expected[key])));
        // Counted with grep. Its twelve counter readers were sampled about every 10 ms.
        let samples = trace.table::<Sample>();
        let is_lulesh = expected["file"].as_str().unwrap().contains("lulesh");
        assert_eq!(samples.len(), if is_lulesh { 1921 } else { 0 });
        let usual = samples.iter().filter(|it| (9_000_000..11_000_000).contains(&it.duration_ns));
        assert!(usual.count() >= samples.len() * 9 / 10);
        assert!(
            trace
                .messages
                .iter()
                .all(|message| message.send_call.is_some() && message.recv_done_call.is_some())
        );
    }
}

#[test]
fn epochs_efficiencies_are_the_published_ones() {
    let (sandbox, Some((dir, _))) = (Sandbox::sharing(), corpus("paraver")) else { return };
    let table = fs::read_to_string(dir.join("epoch-modelfactors.csv")).unwrap();
    for (column, ranks) in [(1, 1), (2, 2), (3, 4)] {
        let found = sandbox
            .json(&format!("rankscope analyze --whole --json '{}/epoch-{ranks}'", dir.display()));
        for (key, row, tolerance) in [
            ("load_balance", "Load", 0.1),
            ("communication", "Communication", 0.1),
            ("serialisation", "Serialization", 0.4),
            ("transfer", "Transfer", 0.4),
        ] {
            let line = table.lines().find(|line| line.starts_with(row)).unwrap();
            let published: f64 = line.split(';').nth(column).unwrap().parse().unwrap();
            let percent = 100.0 * found["efficiency"][key].as_f64().unwrap();
            assert!((percent - published).abs() <= tolerance, "{key} on {ranks} ranks: {percent}");
        }
    }
}

#[test]
fn real_otf2_traces_have_their_counts() {
    let (sandbox, Some((dir, traces))) = (Sandbox::sharing(), corpus("otf2")) else { return };
    for expected in traces {
        assert_every_command_reads(&sandbox, &dir, &expected);
        let (trace, keys) = (
            sandbox.open("trace"),
            ["ranks", "send_events", "send_bytes", "recv_events", "collective_end_events", "calls"],
        );
        let (meta, bytes) =
            (trace.meta(), trace.messages.iter().map(|message| message.bytes).sum::<u64>());
        let matched =
            trace.messages.iter().filter(|message| message.matching == Matching::Matched).count();
        let found = json!([
            meta.ranks.len(),
            trace.messages.len(),
            bytes,
            matched,
            trace.table::<Collective>().len(),
            trace.counts()
        ]);
        assert_eq!(found, json!(keys.map(|key| &expected[key])));
        let length_s = expected["length_ticks"].as_f64().unwrap()
            / expected["ticks_per_second"].as_f64().unwrap();
        assert!(
            (meta.last_ns as f64 / 1e9 / length_s - 1.0).abs() < 1e-3,
            "{}: {}",
            expected["file"],
            meta.last_ns
        );
    }
    assert!(
        sandbox
            .json(&format!("rankscope fit --json '{}/pingpong-papi/traces.otf2'", dir.display()))
            .is_object()
    );
}

#[test]
fn eztraces_lammps_has_its_sends_and_no_invented_receive() {
    let sandbox = Sandbox::sharing();
    sandbox.run(&format!("sed 's/^run.*/run 20/' {LAMMPS_MELT} > in.melt; {} eztrace -t openmpi lmp -log none -in in.melt", Mpi::OPEN_MPI.run(4)));
    sandbox.run("rankscope import lmp_trace -o trace; rankscope analyze trace");
    let (trace, (kinds, entered, _)) =
        (sandbox.open("trace"), otf2_print(&sandbox, "lmp_trace/eztrace_log.otf2"));
    assert_eq!((trace.messages.len(), json!(trace.counts())), (kinds["MPI_SEND"], entered));
    assert!(
        trace
            .messages
            .iter()
            .all(|message| message.matching == Matching::Untraced && message.recv_ns.is_none())
    );
    assert!(
        trace.warns("no completion") && trace.warns("duplicate"),
        "{:?}",
        trace.meta().warnings
    );
}

fn import(sandbox: &Sandbox, text: &str) -> rankscope_tests::Recorded {
    fs::write(sandbox.path("run.prv"), text).unwrap();
    sandbox.run("rankscope import run.prv --force -o trace");
    sandbox.open("trace")
}

#[test]
fn a_typed_trace_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::sharing();
    let clean = import(&sandbox, TYPED);
    assert!(clean.warns("run.pcf is missing") && clean.warns("run.row is missing"));
    assert_eq!(json!(clean.counts()), json!({"MPI_Barrier": 2, "MPI_Recv": 1, "MPI_Send": 1}));
    let waits = sandbox.json("rankscope analyze --json run.prv")["wait_kinds"].take();
    assert_eq!(json!([waits[0]["time_s"], waits[1]["time_s"]]), json!([3e-6, 1e-6]));
    assert_eq!(
        clean
            .table::<State>()
            .iter()
            .map(|state| (state.name.as_str(), state.time_ns, state.value))
            .collect::<Vec<_>>(),
        [("event 777", 5000, 12)]
    );

    let (header, records) = TYPED.split_once('\n').unwrap();
    let unsorted = format!("{header}\n{}\n", records.lines().rev().collect::<Vec<_>>().join("\n"));
    let cut_off = format!("{TYPED}2:1:1:1:1:10:5000");
    for text in [
        &TYPED.replace('\n', "\r\n"),
        &format!("\u{feff}{TYPED}\n\n"),
        &TYPED.replace('\n', " \n"),
        TYPED.trim_end(),
        &unsorted,
        &cut_off,
    ] {
        let trace = import(&sandbox, text);
        assert!(trace.calls == clean.calls && trace.messages == clean.messages, "{text}");
        assert_eq!(trace.warns("cut off"), !text.ends_with('\n'));
    }
    fs::write(sandbox.path("run.pcf"), "EVENT_TYPE\r\n0 777 Phase\r\nVALUES\r\n12 solve\r\n")
        .unwrap();
    sandbox.run("gzip run.prv");
    assert!(sandbox.run("rankscope summary run.prv.gz").stdout.contains("solve"));
    assert_eq!(import(&sandbox, TYPED).table::<Region>()[0].name, "solve");
}

#[test]
fn collectives_of_a_cut_trace_are_lined_up_or_left_unpaired() {
    let sandbox = Sandbox::sharing();
    // Rank 0 begins with one barrier more; rank 1 is `late` to each.
    let trace = |late: u32| {
        let call = |task, start: u32| {
            format!(
                "2:0:1:{task}:1:{start}:50000002:8:50100004:1\n2:0:1:{task}:1:{}:50000002:0\n",
                start + 4
            )
        };
        let calls: String =
            (1..5).map(|step| call(1, 10 * step) + &call(2, 10 * step + late)).collect();
        import(
            &sandbox,
            &(TYPED[..TYPED.find("1:1:1:1:1:0").unwrap()].to_owned() + &call(1, 0) + &calls),
        )
    };
    assert_eq!(
        Vec::from_iter(trace(2).table::<Collective>().iter().map(|part| part.instance)),
        [0, 1, 2, 3, 4, 1, 2, 3, 4]
    );
    let apart = trace(5);
    assert!(apart.warns("do not line up") && apart.table::<Collective>().is_empty());
}

#[test]
fn damage_is_named_with_its_line() {
    let sandbox = Sandbox::sharing();
    for (from, to, cause) in [
        ("1:2(1:1,1:1)", "1:1000000000(1:1,1:1)", "line 1: the header claims 1000000000 tasks"),
        ("1:2(1:1,1:1)", "1:3(1:1,1:1)", "line 1: the header claims 3 tasks, and lists 2"),
        ("#Paraver", "#Other", "line 1"),
        (":0:4:1", ":5:4:1", "line 3: the state ends"),
        ("2:2:1:2:1:1:", "2:2:1:3:1:1:", "line 4: the header has no application 1 with a task 3"),
        (":64:7", ":64", "line 6: it has 14 fields"),
        (":777:12", ":777:1x", "line 7: field 10 is `1x`"),
        (":1:6:5", ":1:-6:5", "line 8: the time -6"),
    ] {
        fs::write(sandbox.path("run.prv"), TYPED.replace(from, to)).unwrap();
        sandbox.refuse("rankscope import run.prv -o trace", &format!("run.prv: {cause}"));
        assert!(!sandbox.path("trace").exists());
    }
    sandbox.refuse("rankscope summary missing.prv", "missing.prv");
    sandbox.refuse("echo text > notes; rankscope import notes", "neither");
}

#[test]
fn an_archive_opens_under_any_name_and_damage_crashes_nothing() {
    let sandbox = Sandbox::sharing();
    import(&sandbox, TYPED);
    sandbox.run("rankscope export trace --to otf2 -o a; cd a; mv traces x; mv traces.def x.def; mv traces.otf2 x.otf2");
    assert_eq!(sandbox.json("rankscope summary --json a")["messages"]["bytes"], 64);
    sandbox.refuse("cp -r a b; cp b/x.otf2 b/y.otf2; rankscope summary b", "x.otf2, y.otf2");
    sandbox.refuse("rm b/y.otf2 b/x/1.evt; rankscope summary b", "1.evt");

    let mut seed = 1_u64;
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % limit
    };
    for name in ["a/x.otf2", "a/x.def", "a/x/0.evt", "a/x/1.evt"].repeat(40) {
        let whole = fs::read(sandbox.path(name)).unwrap();
        let mut bytes = whole.clone();
        match below(5) {
            0 => bytes.truncate(below(whole.len())),
            _ => bytes[below(whole.len())] = below(256) as u8,
        }
        fs::write(sandbox.path(name), &bytes).unwrap();
        let run = sandbox.attempt("rankscope analyze a/x.otf2");
        assert!(
            run.status == 0 || (run.status == 2 && run.stderr.contains("fix:")),
            "{name} {bytes:?}: {run:?}"
        );
        fs::write(sandbox.path(name), whole).unwrap();
    }
}

#[test]
fn an_archives_self_communicators_and_metric_locations_are_kept() {
    let sandbox = Sandbox::sharing();
    sandbox.run("gcc $PROGRAMS/otf2_archive.c -lopen-trace-format2 && ./a.out");
    sandbox.run("rankscope import archive -o trace");
    let trace = sandbox.open("trace");
    let groups = trace.table::<Members>();
    let members = |part: &Collective| {
        let group = groups.iter().find(|group| group.comm == part.comm).unwrap();
        (group.first.unwrap().0, group.count)
    };
    let found = Vec::from_iter(trace.table().iter().map(members));
    assert_eq!(found, [(0, 1), (0, 2), (1, 1), (0, 2)]);
    assert_eq!(sandbox.json("rankscope analyze --json trace")["waits"], json!([]));

    let states = trace.table::<State>();
    let values =
        Vec::from_iter(states.iter().map(|state| (state.rank.0, state.time_ns, state.value)));
    assert_eq!(values, [(1, 5, 205), (1, 95, 295), (1, 5, 305), (1, 95, 395)]);
    assert!(states[0].name == "power, socket" && states[2].name != states[0].name);
    let of_ranks = Warning::NoFinalize(vec![0, 1]);
    assert_eq!(trace.meta().warnings, [Warning::LocationsLeftOut(1), of_ranks]);
    assert!(trace.meta().ranks[1].threads == 1 && trace.meta().duration_ns() == 50);
}
