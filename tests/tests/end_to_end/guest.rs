//! A traced program prints and ends as it does untraced.

use std::collections::BTreeMap;

use rankscope_tests::{Finished, Mpi, Recorded, Sandbox};

const MOST_STACK_BYTES: i64 = 4096;

/// Returns the output and the trace.
#[track_caller]
fn assert_same(sandbox: &Sandbox, command: &str) -> (String, Recorded) {
    let untraced = sandbox.run(command);
    let (traced, trace) = sandbox.record("", command);
    assert_eq!(traced.sorted_lines(), untraced.sorted_lines(), "{command}");
    (traced.stdout, trace)
}

fn stack_bytes(run: &Finished) -> BTreeMap<String, i64> {
    let pair = |line: &str| {
        line.split_once(' ').map(|(path, bytes)| (path.into(), bytes.parse().unwrap()))
    };
    run.stdout.lines().filter_map(pair).collect()
}

#[test]
fn no_path_takes_more_than_a_page_of_the_callers_stack() {
    let sandbox = Sandbox::sharing();
    sandbox.run("touch machine.toml");
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "guest.c", "");
        // Lazy binding takes kilobytes, behind which the tracer's use would hide.
        let command = format!("{} env LD_BIND_NOW=1 ./app painted_stacks", mpi.run(1));
        let untraced = stack_bytes(&sandbox.run(&command));
        for way in [
            "record",
            "record --stack 8 --counters --states",
            "record --profile",
            "record --limit 256K --keep latest",
            "simulate --machine machine.toml",
        ] {
            let run = sandbox.run(&format!("rankscope {way} --force -o trace -- {command}"));
            assert!(run.stderr.contains("Call site"), "{run:?}");
            let traced = stack_bytes(&run);
            let extra = BTreeMap::from_iter(
                untraced.iter().map(|(path, bytes)| (path, traced[path] - bytes)),
            );
            eprintln!("{way}: {extra:?}");
            assert!(
                extra.len() == 11 && extra.values().all(|&bytes| bytes <= MOST_STACK_BYTES),
                "{way}: {extra:?}"
            );
        }
    }
}

#[test]
fn small_stacks_cancellation_and_signals_stay_the_programs() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "guest.c", "");
        for (case, output, function) in [
            ("coroutine", "came back 1\n", "MPI_Type_commit"),
            ("pending_cancellation", "got to 42, cancelled 1\n", "MPI_Waitany"),
            ("signals", "done\n", "MPI_Send"),
            ("jump_from_handler", "done\n", "MPI_Finalize"),
        ] {
            let (printed, trace) = assert_same(&sandbox, &format!("{} ./app {case}", mpi.run(1)));
            assert_eq!(printed, output);
            assert!(trace.summary["complete"] == true && trace.counts().contains_key(function));
        }
    }
}

#[test]
fn the_process_ends_with_the_programs_last_thread() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "guest.c", "");
        for case in ["first_thread_exits", "first_thread_exits_early"] {
            let (printed, trace) = assert_same(&sandbox, &format!("{} ./app {case}", mpi.run(1)));
            assert_eq!(printed, "exit handler, SIGTERM blocked: 0\n");
            trace.assert_whole();
        }
    }
}

#[test]
fn a_warning_harms_no_file_and_raises_no_signal() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "guest.c", "");
    for place in ["file", "pipe"] {
        let (printed, trace) =
            assert_same(&sandbox, &format!("{} ./app lost_stderr {place}", mpi.run(1)));
        assert!(printed == "0 bytes\n" && trace.warns("closed the tracer's file"));
    }
}

#[test]
fn a_function_that_the_mpi_lacks_reads_as_absent() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "weak.c", "-DLIBRARY -shared -fPIC -Wl,-z,now -o libweak.so");
        sandbox.compile(&mpi, "weak.c", "-L. -lweak -Wl,-rpath,$PWD");
        let (printed, trace) = assert_same(&sandbox, &format!("{} ./app", mpi.run(2)));
        assert_eq!(printed.matches("sum 42").count(), 2);
        assert!(!mpi.is_debians() || printed.contains("found 0 0") == mpi.is_open_mpi, "{printed}");
        assert_eq!(trace.counts()["MPI_Allreduce"], 2);
    }
}

#[test]
fn a_library_that_needs_a_missing_function_does_not_open() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.run("echo 'int MPI_Session_init(); int plugin(void) { return MPI_Session_init(); }' | gcc -shared -fPIC -x c - -o needs.so");
    sandbox.compile(&mpi, "guest.c", "");
    let (printed, _) = assert_same(&sandbox, &format!("{} ./app looks_up ./needs.so", mpi.run(1)));
    assert_eq!(printed, "opened 0, found 0, error 1\n");
}

#[test]
fn a_failed_request_leaves_the_same_behind() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "failures.c", "");
        for case in ["without_statuses", "with_statuses"] {
            let (printed, trace) = assert_same(&sandbox, &format!("{} ./app {case}", mpi.run(2)));
            assert_eq!(printed.lines().count(), 51);
            assert_eq!(trace.meta().warnings, []);
            assert_eq!(trace.summary["messages"]["unmatched"], 0);
            assert_eq!(trace.meta().receives_without_send, 0);
        }
    }
}

#[test]
fn a_program_with_address_sanitizer_runs() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "basics.c", "-fsanitize=address");
    let command = format!("{} env ASAN_OPTIONS=detect_leaks=0 ./app ring 20000", mpi.run(2));
    assert_eq!(assert_same(&sandbox, &command).1.messages.len(), 40_000);
}
