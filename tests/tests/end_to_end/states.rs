//! MPI's queues, from each of the three sources.

use rankscope_tests::{Mpi, Recorded, Sandbox};
use rankscope_trace::Rank;
use rankscope_trace::rows::{State, StateSource};

fn record(sandbox: &Sandbox, mpi: &Mpi, launcher_flags: &str) -> Recorded {
    sandbox.compile(mpi, "control.c", "");
    sandbox.record("--states", &format!("{} {launcher_flags} ./app queues", mpi.run(2))).1
}

/// Three messages wait for their receives, and then two receives for their messages.
fn assert_queues(trace: &Recorded, source: StateSource) {
    let states: Vec<State> = trace.table();
    let depth_after = |name: &str, time_ns: Option<i64>| {
        let earlier = |state: &&State| {
            (state.rank, state.source, state.name.as_str()) == (Rank(1), source, name)
                && Some(state.time_ns) <= time_ns
        };
        states.iter().rfind(earlier).map_or(0, |state| state.value)
    };
    // Rank 1 sleeps before each of these calls, so what came before them has been seen.
    let calls = trace.calls_of(1);
    let before = |function: &'static str| {
        calls
            .iter()
            .filter(move |call| call.function == function)
            .map(|call| Some(call.start_ns - 1_000_000))
    };
    let unexpected: Vec<_> = before("MPI_Recv")
        .chain(before("MPI_Irecv"))
        .map(|ns| depth_after(State::UNEXPECTED_QUEUE, ns))
        .collect();
    assert_eq!(unexpected, [3, 2, 1, 0, 0], "{source:?}: {states:?}");
    let posted: Vec<_> =
        before("MPI_Irecv").map(|ns| depth_after(State::POSTED_QUEUE, ns)).collect();
    assert_eq!(posted, [0, 1], "{source:?}: {states:?}");
}

#[test]
fn queues_show_through_mpi_t_and_are_derived_anywhere() {
    for mpi in Mpi::all() {
        let sandbox = Sandbox::default();
        let trace = record(&sandbox, &mpi, "");
        assert_queues(&trace, StateSource::Derived);
        match mpi.is_open_mpi {
            true => assert_queues(&trace, StateSource::MpiT),
            false => assert!(trace.warns("only derived")),
        }
    }
}

#[test]
fn another_layer_than_ob1_gives_derived_rows_and_a_note() {
    let sandbox = Sandbox::default();
    let trace = record(
        &sandbox,
        &Mpi::OPEN_MPI,
        "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any",
    );
    assert_queues(&trace, StateSource::Derived);
    assert!(
        trace.warns("only derived")
            && trace.table::<State>().iter().all(|state| state.source == StateSource::Derived)
    );
}

#[test]
#[ignore = "needs an Open MPI with Peruse: run scripts/test-peruse"]
fn peruse_shows_messages_entering_and_leaving_the_unexpected_queue() {
    let sandbox = Sandbox::default();
    let trace =
        record(&sandbox, &Mpi::at(std::env::var("RANKSCOPE_PERUSE_MPI").unwrap().as_ref()), "");
    assert_queues(&trace, StateSource::Peruse);
    for name in [State::ACTIVE_REQUESTS, State::TRANSFERS] {
        let values: Vec<_> = trace
            .table::<State>()
            .iter()
            .filter(|state| state.rank == Rank(1) && state.name == name)
            .map(|state| state.value)
            .collect();
        assert!(values.iter().max() >= Some(&1) && values.last() == Some(&0), "{name}: {values:?}");
    }
}
