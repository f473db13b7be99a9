//! Where each call was made.

use std::collections::BTreeSet;

use rankscope_tests::{Mpi, Recorded, Sandbox};

fn places(trace: &Recorded, function: &str) -> Vec<String> {
    trace.calls_to(function).iter().map(|call| trace.stack(call)[0].location()).collect()
}

#[test]
fn one_line_is_one_site_with_and_without_pie() {
    let sandbox = Sandbox::default();
    let line = Recorded::line_with("basics.c", "ring send");
    for mpi in Mpi::all() {
        for flags in ["-fPIE -pie", "-fno-PIE -no-pie", "-fno-plt -gz"] {
            sandbox.compile(&mpi, "basics.c", flags);
            let (run, trace) = sandbox.record("", &format!("{} ./app ring 2", mpi.run(3)));
            assert_eq!(places(&trace, "MPI_Send"), [line.as_str(); 6]);
            assert_eq!(
                trace
                    .calls_to("MPI_Send")
                    .iter()
                    .map(|call| call.site)
                    .collect::<BTreeSet<_>>()
                    .len(),
                1
            );
            assert!(
                sandbox.run("rankscope summary --all trace").stdout.contains(&line),
                "{}",
                run.stderr
            );
        }
    }
}

#[test]
fn a_rebuilt_or_stripped_program_gets_offsets() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        sandbox.compile(&mpi, "basics.c", build_id);
        sandbox.run(&format!("{} rankscope record --force -o trace -- ./app ring 1", mpi.run(1)));
        sandbox.compile(&mpi, "basics.c", &format!("{build_id} -O0"));
        let trace = sandbox.open("trace");
        assert!(
            trace.warns("/app") && places(&trace, "MPI_Send")[0].starts_with("app+0x"),
            "{:?}",
            trace.meta().warnings
        );
    }
    sandbox.run("cp app whole; strip app");
    let (_, trace) = sandbox.record("", &format!("{} ./app ring 1", mpi.run(1)));
    trace.assert_whole();
    let offset = trace.stack(&trace.calls_to("MPI_Send")[0])[0].offset;
    let resolved = sandbox.run(&format!("addr2line -e whole {:#x}", offset - 1)).stdout;
    assert!(resolved.contains(&Recorded::line_with("basics.c", "ring send")), "{resolved}");
}

#[test]
fn libraries_that_come_and_go_keep_their_own_lines() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "plugin.c", "-shared -fPIC -DFIRST -o first.so");
        sandbox.compile(&mpi, "plugin.c", "-shared -fPIC -o second.so");
        sandbox.compile(&mpi, "loading.c", "");
        let (_, trace) = sandbox
            .record("", &format!("{} ./app plugins ./first.so ./second.so ./first.so", mpi.run(1)));
        let expected = ["first plugin", "second plugin", "first plugin"]
            .map(|marker| Recorded::line_with("plugin.c", marker));
        assert_eq!(places(&trace, "MPI_Send"), expected);
    }
}

#[test]
fn deeper_stacks_tell_callers_apart() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "loading.c", "");
    let (_, trace) = sandbox.record("--stack 2", &format!("{} ./app stacks", mpi.run(1)));
    let calls = trace.calls_to("MPI_Barrier");
    assert_eq!(calls.len(), 38);
    for (call, caller) in calls.iter().zip(["/* left */", "/* right */"].iter().cycle()) {
        let found: Vec<_> = trace.stack(call).iter().map(|frame| frame.location()).collect();
        assert_eq!(
            found,
            ["/* inner */", caller].map(|marker| Recorded::line_with("loading.c", marker))
        );
    }
}

#[test]
fn counters_tell_work_from_sleep_and_the_binding_is_kept() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "control.c", "");
    let command = format!(
        "{} --bind-to core sh -c 'hostname; grep Cpus_allowed_list /proc/self/status; exec ./app work_then_sleep'",
        mpi.run(1)
    );
    let (run, trace) = sandbox.record("--counters", &command);
    let [_, worked, slept] = trace.calls_to("MPI_Barrier")[..] else { panic!("three barriers") };
    assert!(
        worked.cpu_ns >= Some(50_000_000) && slept.cpu_ns < Some(25_000_000),
        "{worked:?} {slept:?}"
    );
    assert!(slept.context_switches >= Some(10), "{slept:?}");
    assert!(worked.instructions.is_some() || trace.warns("instructions"));
    let meta = trace.meta();
    assert_eq!(
        run.stdout,
        format!("{}\nCpus_allowed_list:\t{}\n", meta.hosts[0].name, meta.ranks[0].cpus)
    );
}
