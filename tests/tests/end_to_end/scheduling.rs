//! Threads that wait for a processor, and threads that end.

use std::path::Path;

use rankscope_tests::{Mpi, Sandbox, is_root};
use rankscope_trace::rows::{CpuWait, Region};

/// Returns the text of the first finding, which must be about processors.
#[track_caller]
fn crowded(sandbox: &Sandbox, threads: u32, launcher: &str) -> String {
    let (run, trace) =
        sandbox.record("", &format!("env OMP_NUM_THREADS={threads} {launcher} ./app even"));
    let rows = trace.table::<CpuWait>().into_iter();
    let rows = rows
        .filter(|row| (row.rank.0, row.thread) == (0, 0) && row.start_ns >= trace.meta().begin_ns);
    let (recorded_s, kernels_s) = (
        rows.map(|row| row.waited_ns as f64 / 1e9).sum::<f64>(),
        run.stdout.trim().parse::<f64>().unwrap(),
    );
    assert!(
        (recorded_s - kernels_s).abs() < 0.1 * kernels_s + 0.1,
        "{recorded_s} against {kernels_s}"
    );
    let first = &sandbox.json("rankscope analyze trace --json")["findings"][0];
    assert_eq!(first["kind"], "waiting_for_cpu", "{first}");
    first["text"].as_str().unwrap().to_owned()
}

#[test]
fn a_binding_is_named_with_a_flag_that_the_launcher_obeys() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::native() {
        sandbox.compile(&mpi, "crowded.c", "");
        let bound = match mpi.is_intel() {
            true => format!("I_MPI_PIN_DOMAIN=1 {}", mpi.run(1)),
            false => format!("{} --bind-to hwthread", mpi.run(1)),
        };
        let text = crowded(&sandbox, 2, &bound);
        assert!(text.contains("2 threads are bound to processor"), "{text}");
        // A wait counts where it happened, and not in the barrier after it.
        let (waits, regions) =
            (sandbox.open("trace").table::<CpuWait>(), sandbox.open("trace").table::<Region>());
        let before_barrier = |wait: &&CpuWait| {
            let starts_there = |region: &Region| {
                (region.thread, region.start_ns) == (wait.thread, wait.start_ns + wait.duration_ns)
            };
            regions.iter().any(|region| region.name == Region::BARRIER && starts_there(region))
        };
        assert!(waits.iter().filter(before_barrier).count() >= 5, "{waits:?}");
        // The last of the flags that it offers needs no second core.
        let cure = text.split(" If the launcher").next().unwrap().rsplit('`').nth(1).unwrap();
        let cured = if mpi.is_intel() {
            format!("{cure} {}", mpi.run(1))
        } else {
            format!("{} {cure}", mpi.run(1))
        };
        assert!(sandbox.json(&format!("{cured} nproc")).as_u64() >= Some(2), "{cure}");
    }
}

#[test]
fn ranks_on_one_processor_and_other_programs_are_told_apart() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "crowded.c", "");
    let cpu = sandbox
        .run("sed -n 's/^Cpus_allowed_list:\\s*\\([0-9]*\\).*/\\1/p' /proc/self/status")
        .stdout;
    let pinned = format!("taskset -c {}", cpu.trim());
    let on_one = |ranks| format!("{} --bind-to none {pinned}", Mpi::OPEN_MPI.run(ranks));
    let text = crowded(&sandbox, 1, &on_one(2));
    assert!(text.contains("ranks 0 and 1 are bound to the same processor"), "{text}");
    let _busy = sandbox.start(&format!("exec {pinned} sh -c 'while :; do :; done'"));
    let text = crowded(&sandbox, 1, &on_one(1));
    assert!(text.contains("Other programs") && !text.contains("are bound"), "{text}");

    // The other commands know of it too. Half of the run was waiting.
    assert!(
        sandbox.json("rankscope summary trace --json")["crowding"]["reason"]
            .to_string()
            .contains("Other programs")
    );
    let predicted = sandbox.json("rankscope predict trace --ideal --json");
    assert!(
        predicted["predicted_s"].as_f64().unwrap()
            < 0.75 * predicted["measured_s"].as_f64().unwrap(),
        "{predicted}"
    );
}

#[test]
fn a_quota_is_named() {
    let (root, limit) = match Path::new("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists() {
        true => ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us"),
        false => ("/sys/fs/cgroup", "cpu.max"),
    };
    let (sandbox, group) =
        (Sandbox::default(), format!("{root}/rankscope-test-{}", std::process::id()));
    sandbox.compile(&Mpi::OPEN_MPI, "crowded.c", "");
    let is_set = is_root()
        && sandbox.attempt(&format!("mkdir {group}; echo 20000 > {group}/{limit}")).status == 0;
    let inside =
        format!(r#"{} sh -c 'echo $$ > {group}/cgroup.procs; exec "$@"' -"#, Mpi::OPEN_MPI.run(1));
    let text = is_set.then(|| crowded(&sandbox, 1, &inside));
    let _ = std::fs::remove_dir(group);
    match text {
        Some(text) => assert!(text.contains("the time of 0.2 processors"), "{text}"),
        None => eprintln!("skipped: this needs the right to make a control group"),
    }
}

#[test]
fn threads_that_never_live_at_once_share_a_number() {
    let sandbox = Sandbox::sharing();
    sandbox.compile(&Mpi::MPICH, "short_threads.c", "");
    let command = format!("{} ./app in_turn", Mpi::MPICH.run(1));
    let (_, trace) = sandbox.record("", &command);
    trace.assert_whole();
    let ended = trace.table::<Region>().into_iter().filter(|region| region.name == Region::ENDED);
    assert_eq!(
        (trace.meta().ranks[0].threads, trace.messages.len(), ended.count()),
        (2, 5000, 5000)
    );
    let profile = sandbox.json(&format!(
        "rankscope record --profile -o totals -- {command}; rankscope summary totals --json"
    ));
    assert_eq!(profile["messages"]["count"], 5000);
}

#[test]
fn a_thread_that_has_ended_hides_no_deadlock() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "short_threads.c", "");
    assert_eq!(sandbox.watch(&format!("{} ./app then_deadlock", Mpi::OPEN_MPI.run(2))).status, 124);
    sandbox.check("trace").assert_kinds(&["deadlock"]);
}
