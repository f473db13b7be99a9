//! NVTX's ranges and Kokkos's kernels as regions.

use std::collections::BTreeMap;

use rankscope_tests::{Mpi, Recorded, Sandbox};
use rankscope_trace::rows::Region;

fn regions(trace: &Recorded) -> Vec<Region> {
    Vec::from_iter(trace.table::<Region>().into_iter().filter(|row| row.kind == Region::USER))
}

fn counts(trace: &Recorded) -> Vec<(&'static str, usize)> {
    let mut counts = BTreeMap::new();
    regions(trace).iter().for_each(|row| *counts.entry(row.name.as_str()).or_default() += 1);
    counts.into_iter().collect()
}

#[test]
fn nvtx_ranges_are_regions_unless_the_user_has_a_tool() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    let headers = "-I$(echo $PROJECT/target/venv/lib/*/site-packages/nvidia/nvtx/include)";
    sandbox.compile(&mpi, "gpu/ranges.c", headers);
    let job = format!("{} ./app", mpi.run(2));
    let (run, trace) = sandbox.record("", &job);
    trace.assert_whole();
    assert_eq!(run.stdout, sandbox.run(&job).stdout);
    assert_eq!(
        counts(&trace),
        [("first", 2), ("größe", 6), ("registered", 6), ("second", 2), ("step", 6)]
    );
    assert!(
        regions(&trace)
            .iter()
            .all(|row| row.name == "first" || row.duration_ns >= Some(10_000_000))
    );
    // The thread that only ends a range is no worker.
    assert_eq!(sandbox.json("rankscope analyze --json trace")["threads"], 2);
    let totals = sandbox
        .json(&format!("rankscope record --json --profile -o totals -- {job} 2>&1 >/dev/null"));
    assert_eq!(totals["regions"].as_array().unwrap().len(), 5);

    let (_, trace) = sandbox.record("", &format!("{} python $PROGRAMS/gpu/ranges.py", mpi.run(2)));
    assert_eq!(counts(&trace), [("decorated", 6), ("started", 2), ("step", 6)]);

    sandbox.run(&format!(
        "NVTX_INJECTION64_PATH=libm.so.6 rankscope record --force -o trace -- {job}"
    ));
    assert_eq!(counts(&sandbox.open("trace")), []);
}

#[test]
fn kokkos_kernels_and_regions_are_regions_unless_the_user_has_a_tool() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "gpu/kokkos.cpp", "-O0 -I/usr/include/trilinos -ltrilinos_kokkoscore");
    let job = format!("{} ./app", mpi.run(2));
    let (run, trace) = sandbox.record("", &job);
    trace.assert_whole();
    assert_eq!(run.stdout, "45\n45\n");
    assert_eq!(counts(&trace), ["add", "fill", "offsets", "step"].map(|name| (name, 6)));
    for own in [
        format!("env KOKKOS_PROFILE_LIBRARY=libm.so.6 {job}"),
        format!("{job} --kokkos-tools-library=libm.so.6"),
    ] {
        let (run, trace) = sandbox.record("", &own);
        assert_eq!((run.stdout.as_str(), counts(&trace)), ("45\n45\n", vec![]));
    }
    sandbox.compile(
        &mpi,
        "gpu/kokkos.cpp",
        "-O0 -DOWN_CALLBACK -I/usr/include/trilinos -ltrilinos_kokkoscore",
    );
    assert_eq!(sandbox.record("", &job).0.stdout.matches("pop").count(), 6);
}
