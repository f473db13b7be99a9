//! `record --profile`.

use std::collections::BTreeSet;

use rankscope_tests::{Mpi, Sandbox, bytes_below, wait_until};
use serde_json::{Value, json};

/// All that does not depend on timing.
fn counts(summary: &Value) -> BTreeSet<String> {
    let rows = |table: &str| summary[table].as_array().unwrap().iter();
    let sites = rows("sites").filter(|site| site["category"] != "poll");
    let sites =
        sites.map(|site| json!([site["function"], site["site"], site["calls"], site["bytes"]]));
    let regions = rows("regions")
        .filter(|region| region["kind"] == "user")
        .map(|region| json!([region["name"], region["count"]]));
    sites.chain(regions).map(|row| row.to_string()).collect()
}

#[test]
fn its_totals_are_those_of_a_whole_trace() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        for (source, ranks, cases) in [
            ("basics.c", 2, &["ring 30000", "many_requests"][..]),
            ("whole_api.c", 3, &["collectives", "files"]),
            ("control.c", 2, &["regions", "pause_in_turn"]),
        ] {
            sandbox.compile(&mpi, source, "");
            for case in cases {
                let command = format!("{} ./app {case}", mpi.run(ranks));
                let [whole, profile] =
                    ["", "--profile"].map(|flag| sandbox.record(flag, &command).1);
                assert_eq!(counts(&profile.summary), counts(&whole.summary), "{case}");
                let sent = whole.messages.iter().filter(|message| message.send_call.is_some());
                let (count, bytes) =
                    (sent.clone().count(), sent.map(|message| message.bytes).sum::<u64>());
                let messages = &profile.summary["messages"];
                assert!(
                    messages["count"] == count && messages["bytes"] == bytes,
                    "{case}: {messages}"
                );
                assert!(profile.calls.is_empty() && profile.summary["complete"] == true);
            }
        }
    }
    let summary = sandbox
        .record("--profile", &format!("{} ./app open_at_the_end", Mpi::all().pop().unwrap().run(1)))
        .1
        .summary;
    for seconds in [&summary["regions"][0]["time_s"], &summary["per_rank"][0]["traced_s"]] {
        assert!((0.2..0.7).contains(&seconds.as_f64().unwrap()), "{summary}");
    }
    for command in
        ["analyze", "check", "view --export v.svg", "summary --start 1ms", "export --to csv -o out"]
    {
        sandbox.refuse(&format!("rankscope {command} trace"), "--profile");
    }
}

#[test]
fn its_size_is_constant_and_it_survives_a_kill() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "basics.c", "");
    let [short, long] = [50, 5000].map(|rounds| {
        // Samples reach more of the code in a longer run.
        sandbox.record("--profile --sample 0", &format!("{} ./app churn {rounds}", mpi.run(2)));
        bytes_below(&sandbox.path("trace/raw"), "")
    });
    assert!(long < short + 200, "{short} and {long} bytes");

    let job = sandbox
        .start(&format!("{} rankscope record --profile -o killed -- ./app hang 30000", mpi.run(2)));
    wait_until("both ranks wait", || job.stdout().lines().count() == 2);
    let function = |summary: &Value, name: &str| {
        summary["functions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|function| function["name"] == name)
            .cloned()
            .unwrap_or_default()
    };
    let waited_s = || {
        function(&sandbox.json("rankscope summary --json killed"), "MPI_Recv")["time_s"].as_f64()
    };
    wait_until("the running job shows its wait", || waited_s() > Some(1.5));
    let pids =
        Vec::from_iter(job.stdout().lines().map(|line| line.split(' ').next().unwrap().to_owned()));
    sandbox.attempt(&format!("kill -KILL {}", pids.join(" ")));
    job.wait();
    let summary = sandbox.open("killed").summary;
    assert!(
        summary["complete"] == false && function(&summary, "MPI_Send")["calls"] == 60_000,
        "{summary}"
    );
    assert!(
        summary["mpi_share"].as_f64().is_some_and(|share| (0.5..=1.0).contains(&share)),
        "{summary}"
    );
}

#[test]
fn a_deep_recursion_keeps_every_region_and_counts_its_time_once() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "control.c", "");
    for (flag, selection) in [("", ""), ("", "--region odd"), ("--profile", "")] {
        let (run, trace) = sandbox.record(flag, &format!("{} ./app recursion", mpi.run(1)));
        assert_eq!(trace.meta().warnings, []);
        let took_s: f64 = run.stdout.trim().parse().unwrap();
        let summary = sandbox.json(&format!("rankscope summary --json {selection} trace"));
        for region in &summary["regions"].as_array().unwrap()[..2] {
            let time_s = region["time_s"].as_f64().unwrap();
            assert!(region["count"] == 5000 && (0.09..took_s * 1.1).contains(&time_s), "{region}");
        }
    }
}
