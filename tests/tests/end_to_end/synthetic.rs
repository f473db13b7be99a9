//! The calibration tests, and the latency fit on their traces and their output.

use rankscope_tests::{Mpi, Sandbox};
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
            assert!(fit["samples"] == sizes && fit["series"]["ranks"] == 2, "{workload}: {fit}");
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
        let number = |key| model["segments"][0][key].as_f64().unwrap();
        let expected = number("latency_s") + 1024.0 / number("bandwidth_bytes_per_s");
        assert!((model["predicted_s"].as_f64().unwrap() / expected - 1.0).abs() < 1e-9, "{model}");
    }
    sandbox.run("python3 -c 'from PIL import Image; Image.open(\"fit.png\").load()'");
}
