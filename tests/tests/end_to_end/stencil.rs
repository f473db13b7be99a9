//! The torus's collectives, on real ranks.

use rankscope_tests::{Mpi, Sandbox};
use rankscope_trace::rows::Region;

#[test]
fn random_neighbourhoods_get_the_expected_bytes_as_from_mpi() {
    let sandbox = Sandbox::default();
    let runs =
        [(1, 40), (2, 40), (6, 40), (12, 12)].map(|(ranks, cases)| (Mpi::OPEN_MPI, ranks, cases));
    for (mpi, ranks, cases) in runs.into_iter().chain([(Mpi::MPICH, 2, 40), (Mpi::MPICH, 3, 4)]) {
        let test =
            format!("{} stencil --self-test {cases} --seed {ranks} --json", mpi.workloads(ranks));
        assert_eq!(sandbox.json(&test)["exchanges"], cases * 2 * 4 * 2 + 4);
    }
}

#[test]
fn the_trace_shows_the_closed_forms_rounds_and_volume() {
    let sandbox = Sandbox::default();
    for (mpi, ranks) in [(Mpi::OPEN_MPI, 8), (Mpi::MPICH, 2)] {
        for (arguments, rounds, volume) in [
            ("straightforward", 26, 26),
            ("torus", 6, 54),
            ("torus --collective allgather", 6, 26),
            ("torus --radius 2", 12, 450),
            ("torus-direct --radius 2", 12, 300),
            ("torus --neighbourhood von-neumann --dimensions 2", 4, 4),
            ("torus-direct --offsets '3,1;3,-2;0,0'", 3, 4),
        ] {
            let stencil =
                format!("{} stencil --block 8 --iterations 5 --json", mpi.workloads(ranks));
            let (run, trace) = sandbox.record("", &format!("{stencil} --algorithm {arguments}"));
            trace.assert_whole();
            let (traced, row) = (&trace.summary["messages"], &run.json()["measurements"][0]);
            assert_eq!([&row["rounds"], &row["volume"]], [rounds, volume], "{arguments}");
            assert_eq!(
                [&traced["count"], &traced["bytes"]],
                [rounds, 8 * volume].map(|amount| amount * 5 * ranks)
            );
        }
    }
}

#[test]
fn the_solver_meets_its_closed_form_with_every_algorithm() {
    let sandbox = Sandbox::default();
    for (mpi, ranks, flags) in [
        (Mpi::OPEN_MPI, 1, "--cells 1"),
        (Mpi::OPEN_MPI, 8, "--cells 5 --algorithm torus"),
        (Mpi::OPEN_MPI, 6, "--cells 4 --algorithm straightforward --extents 1x2x3"),
        (Mpi::MPICH, 2, "--cells 7 --algorithm torus-direct --imbalance 2.5 --threads 3"),
    ] {
        let solver =
            format!("{} stencil --jacobi --iterations 20 --json {flags}", mpi.workloads(ranks));
        let result = sandbox.json(&solver);
        assert!(
            result["iterations"] == 20 && result["error"].as_f64().unwrap() < 1e-12,
            "{result}"
        );
    }
    // On one cell the change of iteration k is cos 0.3 · cos 0.7 · cos 1.1 / 1.01^k.
    let converged =
        sandbox.json("rankscope-workloads stencil --jacobi --cells 1 --tolerance 0.3 --json");
    assert_eq!(converged["iterations"], 11);
}

#[test]
fn the_solvers_threads_and_phases_show_in_its_trace() {
    let sandbox = Sandbox::default();
    let solver = format!(
        "{} stencil --jacobi --cells 8 --iterations 3 --threads 2",
        Mpi::OPEN_MPI.workloads(2)
    );
    let regions = sandbox.record("", &solver).1.table::<Region>();
    let count = |name: &str| regions.iter().filter(|region| region.name == name).count();
    assert_eq!(["halo", "sweep", "parallel"].map(count), [2 * 3, 2 * 3, 2 * 2 * 3]);
}

#[test]
fn the_librarys_example_runs() {
    let sandbox = Sandbox::default();
    let run = sandbox.run(&Mpi::MPICH.run_built(2, "examples/halo"));
    assert_eq!(
        run.sorted_lines(),
        ["the corner of rank 0 comes from rank 1", "the corner of rank 1 comes from rank 0"]
    );
}
