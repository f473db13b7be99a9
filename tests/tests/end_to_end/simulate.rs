//! `simulate`: real programs in virtual time.

use std::fs;

use rankscope_tests::{Finished, LAMMPS_MELT, Mpi, Sandbox};
use serde_json::Value;

use crate::matching::assert_equals_own_log;
use crate::predict::{SLOW, assert_near};

const FAST: &str = "[network]\nlatency_s = 5e-6\nbandwidth_bytes_per_s = 2e9\n";

#[track_caller]
fn simulate(sandbox: &Sandbox, machine: &str, command: &str) -> Finished {
    fs::write(sandbox.path("m.toml"), machine).unwrap();
    let run =
        sandbox.run(&format!("rankscope simulate --machine m.toml --force -o trace -- {command}"));
    let doubts = ["simulation stopped", "no end", "deadlock"];
    assert!(!doubts.iter().any(|doubt| run.stderr.contains(doubt)), "{command}: {}", run.stderr);
    run
}

fn duration_s(sandbox: &Sandbox) -> Value {
    sandbox.json("rankscope summary --json trace")["duration_s"].take()
}

#[test]
fn programs_take_their_closed_forms_on_every_clock() {
    let (sandbox, slow) = (Sandbox::default(), format!("cpu_speed = 100\n{SLOW}"));
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "timed.c", "");
        for (case, latencies) in
            [("ring", 40.0), ("collectives", 10.0), ("rooted", 4.0), ("overlap", 2.0)]
        {
            simulate(&sandbox, &slow, &format!("{} ./app {case}", mpi.run(4)));
            assert_near(&duration_s(&sandbox), latencies, 0.01);
        }
        sandbox.compile(&mpi, "virtual.c", "");
        let run = simulate(
            &sandbox,
            &format!("cpu_speed = 0.25\n{SLOW}"),
            &format!("{} ./app clocks", mpi.run(4)),
        );
        (0..4).for_each(|clock| assert_near(&run.json()[clock], 2.0 + 0.1 + 0.2, 0.01));
        let shared = "cpu_speed = 100\n[network]\nbandwidth_bytes_per_s = 1048576\n[topology]";
        simulate(&sandbox, shared, &format!("{} ./app two_flows", mpi.run(3)));
        assert_near(&duration_s(&sandbox), 2.0, 0.01);
    }
    let trace = sandbox.open("trace");
    assert!(
        trace.warns("prediction") && trace.meta().hosts.len() == 3 && trace.messages.len() == 2
    );
    assert!(
        trace
            .messages
            .iter()
            .all(|message| message.recv_ns.unwrap() - message.send_ns > 1_990_000_000)
    );
    sandbox.run("for command in analyze check merge 'view --export v.svg' 'predict --ideal'; do rankscope $command trace || [ $command = check ]; done");
    assert_near(&duration_s(&sandbox), 2.0, 0.01);
}

#[test]
fn a_farm_shares_its_work_as_on_the_target() {
    // A round trip to rank 1, in the master's node, takes 2 × 101 µs; to ranks 2 and 3, 2 × 331 and 2 × 561.
    let machine = "cpu_speed = 1e4\ncores_per_node = 2\nplacement = [0, 0, 1, 2]
        within_node = { latency_s = 101e-6, bandwidth_bytes_per_s = 1e30, send_share = 0, receive_share = 0 }
        network = { latency_s = 101e-6, bandwidth_bytes_per_s = 1e30 }
        topology = { kind = 'torus', dimensions = [5], hop_latency_s = 230e-6, contention = false }";
    let mut results =
        Vec::from_iter([(1, 101), (2, 331), (3, 561)].into_iter().flat_map(|(worker, trip)| {
            (1..=60).map(move |round| (round * trip, worker, (round - 1) * trip))
        }));
    results.sort_by_key(|result| result.2);
    results.truncate(60);
    results.sort_unstable();
    let expected = String::from_iter(results.iter().map(|result| result.1.to_string()));
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "virtual.c", "");
        let ways = "recv irecv persistent test probe iprobe mprobe waitany testany waitsome";
        // MPICH is slow on crowded cores.
        for way in ways.split(' ').step_by(if mpi.is_open_mpi { 1 } else { 3 }) {
            let run = simulate(&sandbox, machine, &format!("{} ./app farm {way}", mpi.run(4)));
            assert!(run.stdout == expected && !run.stderr.contains("too late"), "{way}: {run:?}");
            assert_near(&duration_s(&sandbox), (2 * results[59].0 + 561) as f64 * 1e-6, 0.001);
        }
        let run = simulate(&sandbox, "cpu_speed = 0.1", &format!("{} ./app overtake", mpi.run(3)));
        let lines = Vec::from_iter(run.stdout.lines().map(|line| line.parse::<Value>().unwrap()));
        assert!(lines[0][0] == 1 && lines[1][0] == 2, "{lines:?}");
        assert_near(&lines[1][1], 0.3, 0.1);
        assert_eq!(
            simulate(&sandbox, FAST, &format!("{} ./app held", mpi.run(3))).stdout,
            "7 8 1\n"
        );
        assert_eq!(
            simulate(&sandbox, FAST, &format!("{} ./app orphan", mpi.run(2))).stdout,
            "1 2 4\n"
        );
    }
}

#[test]
fn netpipe_measures_the_machine_file() {
    let sandbox = Sandbox::default();
    simulate(
        &sandbox,
        FAST,
        &format!("{} NPopenmpi -p 0 -n 200 -u 4194304 -o np.out", Mpi::OPEN_MPI.run(2)),
    );
    let rows: Vec<Vec<f64>> = sandbox
        .read("np.out")
        .lines()
        .map(|line| line.split_whitespace().map(|word| word.parse().unwrap()).collect())
        .collect();
    assert!(rows.len() > 30);
    for row in rows {
        assert_near(&row[2].into(), 5e-6 + row[0] / 2e9, 0.05);
    }
}

#[test]
fn correct_programs_give_their_native_results() {
    let sandbox = Sandbox::default();
    let same = |command: &str, machine: &str| {
        // UCX's warnings have times in them.
        let command = &format!("env UCX_LOG_LEVEL=error {command}");
        let (native, simulated) = (sandbox.run(command), simulate(&sandbox, machine, command));
        assert_eq!(native.sorted_lines(), simulated.sorted_lines(), "{command}");
    };
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "traffic.c", "");
        for (seed, machine) in [(3, FAST), (4, "[network]\nsend_share = 0.3\n[topology]")] {
            simulate(&sandbox, machine, &format!("{} ./app {seed} 200", mpi.run(3)));
            assert_equals_own_log(&sandbox, &sandbox.open("trace"), 3);
        }
        sandbox.compile(&mpi, "whole_api.c", "");
        for case in ["collectives", "one_sided", "files", "mpi_4"]
            .into_iter()
            .take(3 + usize::from(mpi.has_mpi_4()))
        {
            same(&format!("{} ./app {case}", mpi.run(if case == "mpi_4" { 2 } else { 3 })), FAST);
        }
        sandbox.compile(&mpi, "basics.c", "");
        for case in ["reused_handles", "errors", "many_requests", "children 0"] {
            same(&format!("{} ./app {case}", mpi.run(2)), FAST);
        }
    }
    same(
        &format!("{} lmp -log none -in {LAMMPS_MELT} | grep -A6 '^ *Step'", Mpi::OPEN_MPI.run(4)),
        FAST,
    );
}

#[test]
fn what_cannot_be_simulated_runs_on_or_is_refused() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "virtual.c", "");
    let start = "rankscope simulate --machine m.toml --force -o trace";
    let run = sandbox.run(&format!("touch m.toml; {start} -- {} ./app two_threads", mpi.run(2)));
    assert!(run.stdout == "2 2\n" && run.count_in_stderr("several threads") == 1, "{run:?}");
    assert!(sandbox.open("trace").warns("real times"));
    let run = sandbox.run(&format!("{start} -- {} ./app epoch", mpi.run(2)));
    assert!(run.stdout == "2\n" && run.count_in_stderr("wildcard receive is open") == 1, "{run:?}");
    let run = simulate(&sandbox, "cpu_speed = 100", &format!("{} ./app timeouts", mpi.run(1)));
    assert_eq!(run.stdout, "0.30\n");
    assert_eq!(sandbox.attempt(&format!("{start} -- sh -c 'exit 7'")).status, 7);
    sandbox.refuse(&format!("echo nodes = 3 > few.toml; rankscope simulate --machine few.toml -o few -- {} ./app clocks", mpi.run(4)), "4 ranks need 4 nodes");
    sandbox.compile(&mpi, "basics.c", "");
    let hung = sandbox
        .start(&format!("{start} --hang-timeout 1 -- {} ./app hang 2 || echo $?", mpi.run(2)))
        .wait();
    assert!(hung.stdout.ends_with("124\n") && hung.stderr.contains("eadlock"), "{hung:?}");
}
