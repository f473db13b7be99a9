//! The bundled programs, and the latency fit on their traces.

use rankscope_tests::{Mpi, Sandbox};
use serde_json::Value;

#[test]
fn the_sort_sends_what_its_closed_form_says() {
    let sandbox = Sandbox::default();
    let mut checksums = Vec::new();
    for ranks in [1, 2, 5] {
        let (run, trace) = sandbox.record(
            "",
            &format!(
                "{} rankscope-workloads sort --variant sendrecv --keys 1001 --json",
                Mpi::OPEN_MPI.run(ranks)
            ),
        );
        let result: Value = serde_json::from_str(&run.stdout).unwrap();
        trace.assert_whole();
        assert_eq!(result["verified"], true);
        assert_eq!(
            trace.summary["messages"]["bytes"],
            ranks * (ranks - 1) * 4 * 1001usize.div_ceil(ranks)
        );
        checksums.push(result["checksum"].clone());
    }
    assert_eq!(checksums, [&checksums[0]; 3].map(Value::clone));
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
