//! The calibration tests, and the latency fit on their traces and their output.

use rankscope_models::Inputs;
use rankscope_models::Test;
use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox};
use serde_json::Value;

#[test]
fn fit_reads_each_test_in_each_format() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::DEBIAN {
        for (workload, test, format, sizes) in [
            ("pingpong --buffers warm,cold", "pingpong-cold", "--json", 40),
            ("stream", "stream", "--csv", 40),
            ("ring", "ring", "", 40),
            (
                "collectives --test scatter,gather,scan,alltoall,bcast,reduce,barrier",
                "alltoall",
                "--csv",
                36,
            ),
        ] {
            let run = format!("{} {workload} --max-bytes 1M --ms-per-size 1", mpi.workloads(2));
            let fit = sandbox
                .json(&format!("{run} {format} > out && rankscope fit out --test {test} --json"));
            assert!(fit["samples"] == sizes && fit["ranks"] == 2, "{workload}: {fit}");
        }
    }
}

#[test]
fn collectives_run_on_each_number_of_ranks() {
    let sandbox = Sandbox::default();
    let sizes = "--min-bytes 64 --max-bytes 64 --ms-per-size 1";
    let run = format!("{} collectives --test allgather {sizes} --csv", Mpi::OPEN_MPI.workloads(5));
    let output = sandbox.run(&run).stdout;
    let starts: Vec<_> = output.lines().map(|line| line.rsplitn(4, ',').last().unwrap()).collect();
    assert_eq!(starts, ["test,ranks,bytes", "allgather,2,64", "allgather,4,64", "allgather,5,64"]);
}

/// How close it comes to NetPIPE is a matter of timing, and so for the `latency` benchmark.
#[test]
fn a_ping_pong_trace_gives_models_a_prediction_and_plots() {
    let sandbox = Sandbox::default();
    sandbox.record(
        "",
        &format!("{} rankscope-workloads pingpong --ms-per-size 10", Mpi::OPEN_MPI.run(2)),
    );
    let fit: Value = serde_json::from_str(
        &sandbox.run("rankscope fit trace --at 1KiB --plot fit.png --json").stdout,
    )
    .unwrap();
    let models = fit["models"].as_array().unwrap();
    assert!(models.iter().any(|model| model["name"] == fit["best"]), "{fit}");
    for model in models {
        let segments = model["segments"].as_array().unwrap();
        let segment =
            segments.iter().rfind(|segment| segment["from_bytes"].as_u64() <= Some(1024)).unwrap();
        let number = |key| segment[key].as_f64().unwrap();
        let expected = number("latency_s") + 1024.0 / number("bandwidth_bytes_per_s");
        assert!((model["predicted_s"].as_f64().unwrap() / expected - 1.0).abs() < 1e-9, "{model}");
    }
    sandbox.run("python3 -c 'from PIL import Image; Image.open(\"fit.png\").load()'");
}

#[test]
fn lammps_says_that_it_cannot_predict_a_ping_pong() {
    let sandbox = Sandbox::default();
    sandbox.record("", &format!("{} lmp -log none -in {LAMMPS_MELT}", Mpi::OPEN_MPI.run(4)));
    let run = sandbox.attempt("rankscope fit trace --json");
    if run.status == 0 {
        let fit = run.json();
        assert!(
            fit["predicts_ping_pong"] == false
                && fit["notes"].to_string().contains("was sending too"),
            "{fit}"
        );
    } else {
        sandbox.refuse("rankscope fit trace", "rankscope-workloads pingpong");
    }
}

#[test]
fn collectives_in_a_trace_have_the_size_of_one_ranks_part() {
    let sandbox = Sandbox::default();
    let tests = "allreduce,bcast,gather,scatter,allgather,alltoall";
    let sizes = "--min-bytes 16 --max-bytes 512K --ms-per-size 1";
    sandbox.record(
        "",
        &format!("{} collectives --test {tests} --ranks 2 {sizes}", Mpi::OPEN_MPI.workloads(2)),
    );
    let trace = [rankscope_trace::Trace::open(&sandbox.path("trace")).unwrap()];
    let inputs = Inputs::read(&trace, &[], Some(&Test::new("bcast"))).unwrap();
    for test in tests.split(',') {
        let points = inputs.measurements.points(&Test::new(test));
        let sizes: Vec<_> = points.iter().map(|point| point.bytes).collect();
        assert!(sizes.contains(&24) && sizes.last() == Some(&(512 << 10)), "{test}: {sizes:?}");
    }
    sandbox.refuse("rankscope fit trace --test bcast --at 1K,64", "three or more numbers of ranks");
    sandbox.refuse("rankscope fit trace --test barrier", "one size only");
}

#[test]
fn netpipes_own_output_reads_the_same_from_its_file_and_its_log() {
    let sandbox = Sandbox::default();
    sandbox.run(&format!(
        "{} NPopenmpi -p 0 -n 20 -u 1048576 -o np.out > log 2>&1",
        Mpi::OPEN_MPI.run(2)
    ));
    let listed = sandbox.json("rankscope fit np.out log --list --json");
    let [file, log] = [0, 1].map(|at| listed["files"][at]["tables"][0]["rows"].as_array().unwrap());
    assert_eq!([file.len(), log.len()], [sandbox.read("np.out").lines().count(); 2]);
    for (a, b) in file.iter().zip(log) {
        assert!(
            a["bytes"] == b["bytes"]
                && (a["seconds"].as_f64().unwrap() - b["seconds"].as_f64().unwrap()).abs() < 2e-8,
            "{a} {b}"
        );
    }
}

#[test]
fn a_saved_machine_is_toml_with_the_fitted_line() {
    let sandbox = Sandbox::default();
    let saved = sandbox.json(
        "printf 'bytes,us\\n0,2\\n4000,6\\n64000,66\\n' > t.csv && rankscope fit t.csv --save m.toml >&2
         python3 -c 'import json, tomllib; print(json.dumps(tomllib.load(open(\"m.toml\", \"rb\"))))'",
    );
    assert_eq!(
        [&saved["network"]["latency_s"], &saved["network"]["bandwidth_bytes_per_s"]],
        [2e-6, 1e9]
    );
    sandbox.refuse("rankscope fit t.csv --save t.csv", "no machine file");
    sandbox.refuse("rankscope fit t.csv --model xu-hwang", "three or more numbers of ranks");
    sandbox.refuse("rankscope fit missing.csv", "missing.csv");
}
