//! `calibrate`, and the predictions that rest on it or on samples.

use std::fs;

use rankscope_tests::{Mpi, Sandbox};
use serde_json::Value;

use crate::predict::assert_near;

#[track_caller]
fn assert_inside(prediction: &Value, time_s: f64) {
    let [least, most] = [0, 1].map(|side| prediction["interval_s"][side].as_f64().unwrap());
    assert!((least..=most).contains(&time_s), "{time_s} for {prediction}");
}

#[test]
fn a_shaped_links_rate_burst_and_sharing_are_found() {
    let sandbox = Sandbox::default();
    let calibrate = "$MPIRUN --mca btl_tcp_eager_limit 32768 $(command -v rankscope) calibrate --json --plot times.svg";
    let found = sandbox
        .json(&format!("unshare -rnm $PROGRAMS/shaped-link shared 400mbit sh -c '{calibrate}'"));
    let path = &found["within_node"];
    assert_near(&path["bandwidth_bytes_per_s"], 50e6, 0.05);
    assert_near(&path["both_ways_bytes_per_s"], 50e6, 0.05);
    // Open MPI's limit includes its header.
    assert_near(&path["eager_limit_bytes"], 32768.0, 0.01);
    assert!(
        path["progresses_outside_mpi"] == false && sandbox.read("times.svg").contains("Hockney")
    );
    let burst = sandbox.run("sed -n 's/^burst_bytes = //p' machine.toml | head -1").json();
    assert_near(&burst, 131_072.0, 0.25);

    let pattern = "--pattern sort --ranks 2 --steps 200 --bytes 1MB";
    let predicted =
        sandbox.json(&format!("rankscope predict --json --machine machine.toml {pattern}"));
    // Every other step is an exchange, whose two directions share the link.
    assert_near(&predicted["predicted_s"], 100.0 * 2e6 / 50e6, 0.07);
    assert_inside(&predicted, 100.0 * 2e6 / 50e6);
    assert_eq!(predicted["assumed"], serde_json::json!(["CPU speed"]));
}

#[test]
fn mpichs_calibration_is_a_machine_for_every_simulator() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::MPICH);
    sandbox.compile(&mpi, "laws.c", "");
    let calibrate = format!("{} rankscope calibrate -o m.toml --like ./app", mpi.run(2));
    let text = sandbox.run(&calibrate).stdout;
    assert!(
        ["MPICH", "Hockney", "Eager limit", "allreduce"].iter().all(|word| text.contains(word)),
        "{text}"
    );
    sandbox.run(&format!(
        "rankscope simulate --machine m.toml -o trace -- {} ./app 2000 0 100 1",
        mpi.run(2)
    ));
    assert_near(&sandbox.json("rankscope summary --json trace")["duration_s"], 0.1, 0.1);

    let before = sandbox.read("m.toml");
    let again = sandbox.attempt(&calibrate);
    assert!(
        again.status == 2 && again.stderr.contains("--force") && sandbox.read("m.toml") == before,
        "{again:?}"
    );
    sandbox.refuse("rankscope calibrate", "at least two ranks");
    let too_many =
        "mpirun.mpich -n $(($(getconf _NPROCESSORS_ONLN) + 1)) rankscope calibrate --like ./app";
    let crowded = sandbox.attempt(too_many);
    assert!(crowded.status == 2 && crowded.stderr.contains("start at most"), "{crowded:?}");

    // The same host, but four times as fast as it was for the trace.
    sandbox.run(&format!(
        "rankscope record --force -o trace -- {} ./app 2000 0 100 1
         sed -E 's/^(operations|memory_bytes)_per_s = .*/\\1_per_s = [1e9, 1e9]/' m.toml > slow.toml
         sed 's/1e9, 1e9/4e9, 4e9/' slow.toml > fast.toml",
        mpi.run(2)
    ));
    let [same_s, faster_s] = ["slow", "fast"].map(|name| {
        let predict =
            format!("rankscope predict --json trace --recorded-on slow.toml --machine {name}.toml");
        sandbox.json(&predict)["predicted_s"].as_f64().unwrap()
    });
    assert!((3.5..4.1).contains(&(same_s / faster_s)), "{same_s} and {faster_s}");
}

#[test]
fn changing_a_function_buys_what_the_other_rank_leaves() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "laws.c", "");
    // In each step, rank 0 solves for 6 ms and rank 1 for 2, and both assemble for 3.
    sandbox.record("--sample 1000", &format!("{} ./app 4000 3000 150 3", mpi.run(2)));
    for (change, step_ms) in [
        ("--faster solve=2", 6.0),
        ("--faster solve=inf --faster assemble=3", 1.0),
        ("--balance solve", 7.0),
    ] {
        let predicted = sandbox.json(&format!("rankscope predict --json trace {change}"));
        let share =
            predicted["predicted_s"].as_f64().unwrap() / predicted["unchanged_s"].as_f64().unwrap();
        assert!((share - step_ms / 9.0).abs() < 0.08, "{change}: {predicted}");
    }
    sandbox.refuse("rankscope predict trace --faster slove=2", "did you mean `solve`");
}

#[test]
fn amdahls_law_goes_on_to_sixteen_times_the_ranks() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "laws.c", "");
    fs::write(sandbox.path("m.toml"), "").unwrap();
    for ranks in [1, 2, 4] {
        let record = format!(
            "rankscope record --force --emulate --sample 1000 -o trace -- {} ./app 20000 2000 20 1",
            mpi.run(ranks)
        );
        sandbox.run(&format!("{record}; rankscope predict trace --machine m.toml -o on-{ranks}"));
    }
    let found = sandbox.json("rankscope predict --json on-4 on-1 on-2 --ranks 64");
    assert_near(&found["predicted_s"], 20.0 * (20e-3 / 64.0 + 2e-3), 0.15);
    assert_eq!(found["parts"][0]["function"], "assemble", "{found}");
    sandbox.refuse("rankscope predict on-1 on-2 on-2 --ranks 64", "three numbers of ranks");
}

#[test]
fn epochs_published_times_follow_from_its_small_runs() {
    let Some(corpus) = std::env::var_os("RANKSCOPE_CORPUS") else {
        return println!("skipped: RANKSCOPE_CORPUS is not set");
    };
    let (sandbox, folder) = (Sandbox::sharing(), std::path::Path::new(&corpus).join("paraver"));
    let published = fs::read_to_string(folder.join("epoch-modelfactors.csv")).unwrap();
    let times_us = published.lines().find_map(|line| line.strip_prefix("#Runtime (us);")).unwrap();
    let times_s = Vec::from_iter(times_us.split(';').map(|us| us.parse::<f64>().unwrap() / 1e6));
    // The published times include MPI's start-up, which is no part of a duration here.
    let on_four =
        sandbox.json(&format!("rankscope summary --json '{}'/epoch-4/*.prv.gz", folder.display()));
    let start_up_s = times_s[2] - on_four["duration_s"].as_f64().unwrap();
    for (ranks, time_s) in [(8, times_s[3]), (16, times_s[4])] {
        let traces = format!("'{}'/epoch-[124]/*.prv.gz", folder.display());
        let found = sandbox.json(&format!("rankscope predict --json {traces} --ranks {ranks}"));
        assert_near(&found["predicted_s"], time_s - start_up_s, 0.15);
        assert_inside(&found, time_s - start_up_s);
    }
}

#[test]
fn polls_in_passing_cost_time_and_those_that_wait_do_not() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "timed.c", "");
    sandbox.record("", &format!("{} ./app polls_in_passing", mpi.run(2)));
    fs::write(sandbox.path("m.toml"), "network.poll_s = 1e-3").unwrap();
    // The first step shows that the program does not wait there.
    let predicted = sandbox.json("rankscope predict --json trace --machine m.toml");
    assert_near(&predicted["predicted_s"], 10.0, 0.02);
}

#[test]
fn without_progress_outside_mpi_no_simulator_hides_a_transfer() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::MPICH);
    sandbox.compile(&mpi, "timed.c", "");
    let job = format!("{} ./app hidden_transfer", mpi.run(2));
    sandbox.record("", &job);
    for (has_progress, time_s) in [(true, 1.0), (false, 1.2)] {
        let machine = format!(
            "[network]\nbandwidth_bytes_per_s = 1048576\nprogress_outside_mpi = {has_progress}"
        );
        fs::write(sandbox.path("m.toml"), machine).unwrap();
        let predicted = sandbox.json("rankscope predict --json trace --machine m.toml");
        assert_near(&predicted["predicted_s"], time_s, 0.06);
        sandbox.run(&format!("rankscope simulate --force --machine m.toml -o virtual -- {job}"));
        assert_near(&sandbox.json("rankscope summary --json virtual")["duration_s"], time_s, 0.06);
    }
}
