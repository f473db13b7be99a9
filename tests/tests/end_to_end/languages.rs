//! Every language binding gives the same calls, each once, at the user's own line.

use std::collections::BTreeMap;

use rankscope_tests::{Finished, Mpi, Recorded, Sandbox, built};
use rankscope_trace::rows::Region;

const SAME: [(&str, u64); 9] = [
    ("MPI_Comm_dup", 2),
    ("MPI_Send", 3),
    ("MPI_Recv", 3),
    ("MPI_Irecv", 6),
    ("MPI_Isend", 6),
    ("MPI_Waitall", 6),
    ("MPI_Allreduce", 2),
    ("MPI_Gatherv", 2),
    ("MPI_Comm_free", 2),
];

/// Returns the counts of the other functions.
fn assert_same((run, trace): &(Finished, Recorded)) -> BTreeMap<&'static str, u64> {
    trace.assert_whole();
    assert_eq!(run.stdout, "3 3\n");
    let mut counts = trace.counts();
    assert_eq!(SAME.map(|(name, _)| (name, counts.remove(name).unwrap_or(0))), SAME);
    assert_eq!(trace.messages.iter().map(|message| message.bytes).sum::<u64>(), 3 * (20 + 80));
    assert_eq!(trace.calls_to("MPI_Allreduce")[0].bytes, 4);
    counts
}

#[test]
fn c_and_the_three_fortran_bindings_agree() {
    let sandbox = Sandbox::sharing();
    let only_lifecycle = BTreeMap::from([("MPI_Init", 2), ("MPI_Finalize", 2)]);
    for mpi in Mpi::all() {
        let command = format!("{} ./app", mpi.run(2));
        sandbox.compile(&mpi, "same.c", "");
        assert_eq!(assert_same(&sandbox.record("", &command)), only_lifecycle);
        // Intel MPI has `mpi_f08` only for Intel's compiler.
        let bindings = if mpi.is_intel() { &[77, 90][..] } else { &[77, 90, 8] };
        for binding in if mpi.standard_abi { &[] } else { bindings } {
            let flags = format!("-DBINDING={binding} -fallow-argument-mismatch -w");
            sandbox.compile(&mpi, "same.F90", &flags);
            let recorded = sandbox.record("", &command);
            assert_eq!(assert_same(&recorded), only_lifecycle);
            let trace = recorded.1;
            assert_eq!(
                trace.stack(&trace.calls_to("MPI_Send")[0])[0].location(),
                Recorded::line_with("same.F90", "strided send")
            );
            assert_eq!(
                trace.table::<Region>().iter().filter(|region| region.name == "rounds").count(),
                2
            );

            sandbox.compile(&mpi, "same.F90", &format!("{flags} -DBOTTOM"));
            let recorded = sandbox.record("", &command);
            let others: Vec<_> = assert_same(&recorded).into_keys().collect();
            assert_eq!(
                others,
                [
                    "MPI_Bcast",
                    "MPI_Finalize",
                    "MPI_Init",
                    "MPI_Type_commit",
                    "MPI_Type_create_hindexed"
                ]
            );
            assert_eq!(recorded.1.calls_to("MPI_Bcast")[1].bytes, 12);
        }
    }
}

#[test]
fn the_mpi4py_wheel_is_traced_like_c() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::native() {
        // Debian's MPICH lacks the file name that the wheel asks for.
        sandbox.run(&format!(
            "ln -sf {} libmpi.so.{}",
            mpi.library().display(),
            if mpi.is_open_mpi { 40 } else { 12 }
        ));
        let command = format!(
            "{} env LD_LIBRARY_PATH=$PWD:{} MPI4PY_MPIABI={} python3 $PROGRAMS/same.py",
            mpi.run(2),
            mpi.library().parent().unwrap().display(),
            if mpi.is_open_mpi { "openmpi" } else { "mpich" }
        );
        let others = assert_same(&sandbox.record("", &command));
        assert_eq!((others["MPI_Init_thread"], others["MPI_Finalize"]), (2, 2));
    }
}

#[test]
fn a_cpp_exception_passes_through() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::native() {
        sandbox.compile(&mpi, "exception.cpp", "");
        let (run, trace) = sandbox.record("", &format!("{} ./app", mpi.run(2)));
        assert_eq!(run.stdout, "caught 2\n".repeat(2));
        trace.assert_whole();
        let call = trace.calls_to("MPI_Allreduce")[0];
        let function = trace.stack(&call)[0].function.unwrap();
        assert!(call.depth == 0 && function.as_str().contains("solver::total<int>"), "{function}");
    }
}

#[test]
fn two_sends_through_the_mpi_crate_are_two_sites() {
    let sandbox = Sandbox::sharing();
    let deps = built("deps");
    for debug_info in ["-g", ""] {
        sandbox.run(&format!(
            "rustc --edition 2024 -O {debug_info} -o app $PROGRAMS/two_sends.rs -L {0} \
             --extern mpi=$(ls -t {0}/libmpi-*.rlib | head -1) -L $(mpicc.openmpi --showme:libdirs)",
            deps.display()
        ));
        let (_, trace) = sandbox.record("", &format!("{} ./app", Mpi::OPEN_MPI.run(2)));
        let sites: Vec<_> =
            trace.calls_to("MPI_Send").iter().map(|call| trace.stack(call)[0]).collect();
        assert!(
            sites.iter().all(|site| site.function == Some("two_sends::main".into())),
            "{sites:?}"
        );
        assert_ne!(sites[0].location(), sites[1].location());
        if debug_info == "-g" {
            let lines =
                ["// first", "// second"].map(|marker| Recorded::line_with("two_sends.rs", marker));
            assert_eq!([sites[0].location(), sites[1].location()], lines);
        }
    }
}

/// Of the MPIs that are tested, only Intel's has a binding for integers of 8 bytes.
#[test]
fn ilp64_fortran_keeps_its_sites() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::native().into_iter().filter(Mpi::is_intel) {
        sandbox.compile(
            &mpi,
            "same.F90",
            "-DBINDING=77 -fallow-argument-mismatch -w -ilp64 -fdefault-integer-8",
        );
        let libraries = mpi.library().with_file_name("");
        let command = format!("{} env LD_LIBRARY_PATH={} ./app", mpi.run(2), libraries.display());
        let (_, trace) = sandbox.record("", &command);
        trace.assert_whole();
        let site = trace.stack(&trace.calls_to("MPI_Send")[0])[0];
        assert_eq!(site.location(), Recorded::line_with("same.F90", "strided send"));
    }
}
