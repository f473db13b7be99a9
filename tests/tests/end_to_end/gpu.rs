//! `record --gpu` on a stand-in for CUDA, and traces of real GPUs.

use rankscope_tests::{Finished, Mpi, Recorded, Sandbox, build_gpu_stand_in};
use rankscope_trace::rows::{DeviceEvent, DeviceKind};
use serde_json::{Value, json};

const MPI: Mpi = Mpi::OPEN_MPI;
/// Of the stand-in's programs, in which one rank's kernel takes 19 ms more in each.
const STEPS: f64 = 25.0;

fn record(sandbox: &Sandbox, variables: &str, case: &str) -> (Finished, Recorded) {
    sandbox.record("--gpu", &format!("env {variables} {} ./app {case}", MPI.run(2)))
}

fn totals(rows: &Value) -> Vec<(&str, u64, f64)> {
    let total = |row: &Value| (row["launches"].as_u64().unwrap(), row["time_s"].as_f64().unwrap());
    Vec::from_iter(
        rows.as_array()
            .unwrap()
            .iter()
            .map(|row| (row["name"].as_str().unwrap(), total(row).0, total(row).1)),
    )
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, within: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() <= within, "{found} is not {expected}");
}

/// A busy machine adds findings of its own.
fn finding(diagnosis: &Value, kind: &str) -> Option<Value> {
    diagnosis["findings"].as_array().unwrap().iter().find(|found| found["kind"] == kind).cloned()
}

#[track_caller]
fn assert_slow_kernel_is_named(sandbox: &Sandbox, trace: &str, launch: &str) {
    let diagnosis = sandbox.json(&format!("rankscope analyze --json {trace}"));
    let found = finding(&diagnosis, "imbalance").unwrap_or_else(|| panic!("{diagnosis:#}"));
    let line = Recorded::line_with("gpu/steps.c", launch).replace("gpu/", "");
    assert_eq!(
        [&found["function"], &found["line"], &found["cause_ranks"]],
        [&json!("collide(float*, int)"), &json!(line), &json!([1])],
        "{found:#}"
    );
    let text = found["text"].as_str().unwrap();
    assert!(
        text.contains("for rank 1, whose kernel `collide`")
            && text.contains("takes 20.0 times as long"),
        "{text}"
    );
    assert_near(&found["gain_s"], STEPS * 0.019 / 2.0, 0.04);
}

#[test]
fn records_of_both_cuda_versions_are_read_and_a_slow_kernel_is_named() {
    let sandbox = Sandbox::default();
    for version in [12, 13] {
        build_gpu_stand_in(&sandbox, version);
        let (_, trace) = record(&sandbox, "", "streams");
        trace.assert_whole();
        assert_eq!(
            totals(&trace.summary["kernels"]),
            [("collide(float*, int)", 50, 0.525), ("halo", 50, 0.025)]
        );
        assert_eq!(
            totals(&trace.summary["copies"]),
            [("Memcpy DtoH", 50, 5e-3), ("Memcpy PtoP", 2, 6e-6), ("Memset", 2, 4e-6)]
        );
        let gpus = &trace.summary["gpus"];
        assert_eq!(
            [&gpus[0]["name"], &gpus[1]["name"]],
            ["GPU-cd123456-7809", "GPU-ab123456-7809"]
        );
        assert_near(&gpus[1]["copies_s"], STEPS * 1e-4 + 5e-6, 1e-5);

        // Each lies after its launch has begun, and before the next wait returns.
        let rows = trace.table::<DeviceEvent>();
        for work in rows.iter().filter(|row| row.stream.is_some()) {
            let calls = rows.iter().filter(|row| row.rank == work.rank && row.kind.is_call());
            let mut calls = calls.skip_while(|row| row.correlation != work.correlation);
            let (launch, wait) =
                (calls.next().unwrap(), calls.find(|row| row.kind == DeviceKind::Wait).unwrap());
            assert!(
                launch.start_ns < work.start_ns && work.end_ns() < wait.end_ns() + 2000,
                "{launch:?} {work:?} {wait:?}"
            );
        }
    }
    assert_slow_kernel_is_named(&sandbox, "trace", "the slow launch");
    let idle = &sandbox.json("rankscope analyze --json trace")["gpu_idle"][0];
    assert!(
        idle["cause_rank"] == 1 && idle["code"].as_str().unwrap().contains("MPI_Allreduce"),
        "{idle}"
    );
    assert_near(&idle["time_s"], (STEPS - 0.5) * 0.019, 0.05);

    let kernels = sandbox.open("trace").summary["kernels"].clone();
    for (format, file) in [("otf2", "out"), ("paraver", "out.prv")] {
        sandbox.run(&format!("rankscope export trace --to {format} -o {file}"));
        assert_eq!(sandbox.json(&format!("rankscope summary --json {file}"))["kernels"], kernels);
        assert_slow_kernel_is_named(&sandbox, file, "the slow launch");
    }
    let printed = sandbox
        .run("otf2-print -G out/traces.otf2; otf2-print --silent -Werror out/traces.otf2")
        .stdout;
    assert_eq!(printed.matches("ACCELERATOR_STREAM").count(), 4);

    record(&sandbox, "START_EARLY=1", "graph").1.assert_whole();
    assert_slow_kernel_is_named(&sandbox, "trace", "the graph");
    let shared = &sandbox.open("trace").summary["gpus"];
    assert_eq!((&shared[0]["ranks"], &shared[1]), (&json!([0, 1]), &Value::Null));

    record(&sandbox, "", "hotter");
    assert_slow_kernel_is_named(&sandbox, "trace", "beside a hotter one");

    record(&sandbox, "", "nccl").1.assert_whole();
    assert_slow_kernel_is_named(&sandbox, "trace", "before NCCL");
}

#[test]
fn an_idle_gpu_is_charged_to_the_hosts_function_unless_they_overlap() {
    let sandbox = Sandbox::default();
    build_gpu_stand_in(&sandbox, 13);
    record(&sandbox, "", "host_bound");
    let diagnosis = sandbox.json("rankscope analyze --json trace");
    let found = finding(&diagnosis, "gpu_idle").unwrap_or_else(|| panic!("{diagnosis:#}"));
    assert_eq!(found["function"], "sort_on_host", "{found:#}");
    assert_near(&found["gain_s"], (STEPS - 1.0) * 0.015, 0.06);
    record(&sandbox, "", "overlapped");
    let diagnosis = sandbox.json("rankscope analyze --json trace");
    assert_eq!(finding(&diagnosis, "gpu_idle").or(finding(&diagnosis, "imbalance")), None);
}

/// `scripts/test-gpu.py` recorded these, with both ranks on one H100.
#[test]
fn recordings_of_a_real_gpu_name_the_planted_causes() {
    let sandbox = Sandbox::sharing();
    sandbox.run("tar xf $PROJECT/tests/traces/h100.tar.xz");
    for case in ["streams", "graph", "nccl"] {
        let found = &sandbox.json(&format!("rankscope analyze --json {case}"))["findings"][0];
        assert_eq!(
            [&found["kind"], &found["function"], &found["cause_ranks"]],
            [&json!("imbalance"), &json!("collide(float*, int)"), &json!([1])]
        );
        assert_near(&found["gain_s"], STEPS * 0.019 / 2.0, 0.05);
    }
    // The critical path runs through the rank that launches second.
    let found = &sandbox.json("rankscope analyze --json host_bound")["findings"][0];
    assert_eq!([&found["kind"], &found["function"]], ["gpu_idle", "sort_on_host"]);
    assert_near(&found["gain_s"], (STEPS - 1.0) * 0.015, 0.01);

    sandbox.run("rm streams/meta.json nccl/meta.json");
    let summary = sandbox.open("streams").summary;
    for (row, time_s) in [(0, STEPS * 0.021), (1, STEPS * 0.001)] {
        assert_eq!(summary["kernels"][row]["launches"], 50);
        assert_near(&summary["kernels"][row]["time_s"], time_s, 0.01 * time_s);
    }
    let rows = sandbox.open("nccl").table::<DeviceEvent>();
    assert_eq!(rows.iter().filter(|row| row.members == 2).count(), 2 * 26);
}

#[test]
fn without_a_usable_gpu_there_is_one_warning_and_the_trace_is_whole() {
    let sandbox = Sandbox::sharing();
    build_gpu_stand_in(&sandbox, 13);
    let warns_once = |(run, trace): (Finished, Recorded), words: &str| {
        assert!(run.count_in_stderr("warning") == 1 && trace.warns(words), "{run:?}");
        assert!(trace.meta().complete && trace.counts()["MPI_Finalize"] == 2);
    };
    warns_once(record(&sandbox, "STAND_IN_FAULT=taken", "graph"), "another profiler");
    warns_once(record(&sandbox, "STAND_IN_FAULT=drops", "graph"), "dropped");
    warns_once(record(&sandbox, "STAND_IN_FAULT=hangs", "graph"), "did not deliver");
    warns_once(sandbox.record("", &format!("{} ./app graph", MPI.run(2))), "record with --gpu");

    // NVIDIA's own CUPTI, which finds no driver.
    let python = |code: &str| {
        format!("{} python -c 'from mpi4py import MPI; import ctypes, os; {code}'", MPI.run(2))
    };
    let inject =
        python(r#"ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()"#);
    if !std::path::Path::new("/dev/nvidiactl").exists() {
        let folder = "$(echo $PROJECT/target/venv/lib/*/site-packages/nvidia/cu13/lib)";
        warns_once(
            sandbox.record("--gpu", &format!("env LD_LIBRARY_PATH={folder} {inject}")),
            "failed with error",
        );
    }
    warns_once(sandbox.record("--gpu", &python("")), "CUDA did not start");

    sandbox.attempt(&format!(
        "rankscope record --gpu --force -o trace -- {} ./app killed",
        MPI.run(2)
    ));
    assert_eq!(
        totals(&sandbox.open("trace").summary["kernels"]),
        [("collide(float*, int)", 2, 0.002)]
    );
}

#[test]
fn real_traces_have_the_counts_of_an_independent_reader_and_the_split_of_hta() {
    let Some(corpus) = std::env::var_os("RANKSCOPE_CORPUS") else {
        return eprintln!("skipped: RANKSCOPE_CORPUS is not set");
    };
    let sandbox = Sandbox::sharing();
    std::os::unix::fs::symlink(corpus, sandbox.path("corpus")).unwrap();
    let both = |files: &str| {
        sandbox.run(&format!(
            "python $PROGRAMS/gpu/count.py {files}; rankscope import --force -o trace {files}"
        ));
        (sandbox.open("trace"), sandbox.json("cat counted.json"))
    };
    for files in ["$PWD/corpus/pytorch/mi250*", "$PWD/corpus/pytorch/sampled_rank-?.json.gz"] {
        let (trace, counted) = both(files);
        let kernels = totals(&trace.summary["kernels"]);
        assert_eq!(kernels.len(), counted["kernels"].as_object().unwrap().len());
        for (name, launches, time_s) in kernels {
            assert_eq!(counted["kernels"][name][0], launches);
            assert_near(&counted["kernels"][name][1], time_s, 1e-9);
        }
        for (rank, gpu) in trace.summary["gpus"].as_array().unwrap().iter().enumerate() {
            let percent = |key: &str| {
                100.0 * gpu[key].as_f64().unwrap() / gpu["duration_s"].as_f64().unwrap()
            };
            let own = [
                percent("kernels_s"),
                percent("communication_s") + percent("copies_s"),
                percent("idle_s"),
            ];
            (0..3).for_each(|part| assert_near(&counted["split"][rank][part], own[part], 1.0));
        }
    }
    // These files hold only some of each rank's ten collectives. Five end together.
    let trace = sandbox.open("trace");
    assert_eq!(trace.table::<DeviceEvent>().iter().filter(|row| row.members == 2).count(), 10);
    assert!(
        trace.warns("2 of the job's 128 ranks")
            && trace.warns("10 NCCL kernels have no counterpart")
    );

    let diagnosis = sandbox.json("rankscope analyze --json trace");
    let Value::Array(findings) = &diagnosis["findings"] else { panic!("{diagnosis:#}") };
    assert_eq!(Vec::from_iter(findings.iter().map(|found| &found["kind"])), ["gpu_idle"]);
    let queued_s = sandbox.json("cat counted.json")["queued_s"].as_f64().unwrap();
    assert_near(&diagnosis["gpu_idle"][0]["time_s"], queued_s, 1e-4);
    // The backward pass's thread has no launch in the 465 ms of the forward pass, and computes nothing.
    assert!(diagnosis["critical_path_code"][0]["time_s"].as_f64().unwrap() < 0.4, "{diagnosis:#}");

    let (trace, counted) = both("corpus/otf2/hybrid-cuda-2/traces.otf2");
    for key in ["kernels", "copies"] {
        let rows = totals(&trace.summary[key]);
        assert_eq!(counted[key][0], rows.iter().map(|row| row.1).sum::<u64>());
        assert_near(&counted[key][1], rows.iter().map(|row| row.2).sum(), 2e-7);
    }
    assert!(!trace.warns("no known launch") && !trace.warns("left out"));
}

#[test]
fn a_wrong_set_of_pytorch_files_is_refused() {
    let sandbox = Sandbox::sharing();
    let write = |name: &str, rank: u32, ts: u32| {
        let events = json!([{"ph": "X", "cat": "kernel", "name": "k", "ts": ts, "dur": 5, "args": {"device": [], "Process Group Name": 0}}]);
        let text = json!({"distributedInfo": {"rank": rank}, "traceEvents": events});
        std::fs::write(sandbox.path(name), format!("\u{feff}{text:#}")).unwrap();
    };
    for (name, rank, ts) in
        [("a.json", 0, 10), ("b.json", 1, 12), ("again.json", 0, 10), ("later.json", 1, 99)]
    {
        write(name, rank, ts);
    }
    sandbox.run("head -c 60 a.json > cut.json; gzip < a.json | head -c 40 > cut.json.gz; echo '{}' > other.json; sed 's/10/null/' a.json > null.json");
    for (files, cause) in [
        ("a.json again.json", "again.json: it is of rank 0, as a.json is"),
        ("a.json later.json", "no time in common"),
        ("a.json cut.json", "cut.json: this is no PyTorch trace, or it is damaged"),
        ("cut.json.gz", "cannot be unpacked"),
        ("other.json", "traceEvents"),
        ("null.json", "`k` has no number"),
    ] {
        sandbox.refuse(&format!("rankscope import {files} -o trace"), cause);
    }
    sandbox.run("mkdir log; mv a.json log/1.pt.trace.json; mv b.json log/0.pt.trace.json; rankscope import log -o trace");
    sandbox.refuse("rankscope predict --ideal trace", "no MPI calls");
    assert_eq!(totals(&sandbox.open("trace").summary["kernels"]), [("k", 2, 1e-5)]);
}
