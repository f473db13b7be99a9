//! Odd ways of reaching MPI, and other tools beside the tracer.

use rankscope_tests::{Mpi, Sandbox};

use crate::survival::assert_ring_result;

#[test]
fn a_start_up_library_that_binds_at_once_runs() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::MPICH);
    sandbox.compile(&mpi, "bound_now.c", "-shared -fPIC -Wl,-z,now -o libnow.so");
    sandbox.compile(&mpi, "loading.c", "-Wl,--no-as-needed,-rpath,$PWD -L. -lnow");
    let (run, trace) = sandbox.record("", &format!("{} ./app plugins libnow.so", mpi.run(2)));
    assert_eq!((trace.counts()["MPI_Isend"], run.count_in_stderr("warning")), (2, 0));
}

#[test]
fn calls_through_an_own_handle_are_named_as_the_cause() {
    let sandbox = Sandbox::sharing();
    sandbox.run("gcc -o app $PROGRAMS/own_handle.c");
    for mpi in Mpi::all() {
        let run = sandbox.run(&format!(
            "rankscope record -- {} ./app {}",
            mpi.run(1),
            mpi.library().display()
        ));
        assert!(
            run.stderr.contains("nothing was traced") && run.stderr.contains("dlsym"),
            "{run:?}"
        );
    }
}

#[test]
fn another_pmpi_tool_keeps_its_counts_and_its_calls() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "other_tool.c", "-shared -fPIC -o libtool.so");
        for (link, preload) in [
            ("", "$PWD/libtool.so"),
            ("-L. -ltool -Wl,-rpath,$PWD", ""),
            ("$PROGRAMS/other_tool.c", ""),
        ] {
            sandbox.compile(&mpi, "basics.c", link);
            let run = sandbox.run(&format!(
                "{} env LD_PRELOAD={preload} rankscope record --force -o trace -- ./app ring 5",
                mpi.run(2)
            ));
            assert!(run.stdout.contains("the tool counted 10 sends"), "{run:?}");
            let trace = sandbox.open("trace");
            trace.assert_whole();
            let expected = [
                ("MPI_Finalize", 2),
                ("MPI_Init_thread", 2),
                ("MPI_Irecv", 10),
                ("MPI_Send", 10),
                ("MPI_Wait", 10),
            ];
            assert_eq!(trace.counts(), expected.into());
        }
    }
}

#[test]
fn two_copies_of_the_tracer_record_each_call_once() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        let run = sandbox.run(&format!(
            "rm -rf trace; rankscope record -o outer -- env XDG_CACHE_HOME=$PWD/other rankscope record -o trace -- {} ./app ring 5",
            mpi.run(2)
        ));
        assert_ring_result(&run, 5, 1);
        let trace = sandbox.open("trace");
        trace.assert_whole();
        assert_eq!(trace.calls.len(), 2 * 17);
    }
}

#[test]
fn an_unknown_mpi_passes_through_with_one_warning() {
    let run = Sandbox::sharing().run(
        "gcc -shared -fPIC -DLIBRARY -o libtoy.so $PROGRAMS/unknown_mpi.c && gcc -o app $PROGRAMS/unknown_mpi.c ./libtoy.so &&
        LD_PRELOAD=$(rankscope preload) ./app",
    );
    assert_eq!((run.stdout.as_str(), run.stderr.lines().count()), ("10 2.5\n", 1));
    assert!(run.stderr.contains("Toy MPI"), "{}", run.stderr);
}
