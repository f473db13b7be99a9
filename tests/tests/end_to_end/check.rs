//! What `check` finds in runs that finished.

use rankscope_tests::{Checked, Mpi, Sandbox};
use serde_json::json;

use crate::hangs::{line, on_each_mpi};

#[track_caller]
fn check(sandbox: &Sandbox, mpi: &Mpi, ranks: usize, case: &str) -> Checked {
    sandbox.record("", &format!("{} ./app {case}", mpi.run(ranks)));
    sandbox.check("trace")
}

#[test]
fn sends_and_collectives_that_need_buffers_are_unsafe() {
    on_each_mpi(|sandbox, mpi| {
        check(sandbox, mpi, 2, "head_to_head")
            .assert_kinds(&["unsafe_send"; 2])
            .assert_problem(
                0,
                json!({"ranks": [0, 1], "sites": [line("head to head")], "count": 1000}),
                &[],
            )
            .assert_problem(1, json!({"sites": [line("hasty root")], "count": 1}), &["MPI_Bcast"]);
        check(sandbox, mpi, 2, "out_of_order").assert_kinds(&[]);
        check(sandbox, mpi, 2, "freed_wildcard").assert_kinds(&[]);
    });
}

#[test]
fn what_is_left_over_or_disagrees_is_reported() {
    let sandbox = Sandbox::default();
    // MPICH 5 never leaves MPI_Finalize with a message that nobody received.
    for mpi in Mpi::DEBIAN {
        sandbox.compile(&mpi, "faults.c", "");
        let checked = check(&sandbox, &mpi, 2, "litter");
        checked
            .assert_kinds(&["unmatched_message", "request_leak", "request_leak"])
            .assert_problem(
                0,
                json!({"ranks": [0, 1], "sites": [line("unmatched")], "count": 3}),
                &["tag 5"],
            );
        for (rank, name) in [(0, "leaked send"), (1, "leaked receive")] {
            let leak = checked
                .problems()
                .iter()
                .find(|problem| problem["ranks"] == json!([rank]))
                .unwrap();
            assert_eq!(json!([leak["sites"][0], leak["count"]]), json!([line(name), 1]));
        }
        check(&sandbox, &mpi, 2, "disagree")
            .assert_kinds(&["collective_mismatch"; 2])
            .assert_problem(0, json!({"sites": [line("two roots")]}), &["root 0", "root 1"])
            .assert_problem(
                1,
                json!({"sites": [line("one kind"), line("another kind")]}),
                &["MPI_Reduce"],
            );
    }
}

#[test]
fn a_first_race_is_told_from_the_next_and_barriers_end_both() {
    on_each_mpi(|sandbox, mpi| {
        let race = |name, first, receiver, senders: [u32; 2]| json!({"sites": [line(name)], "first": first, "receivers": [receiver], "senders": senders, "count": 1});
        check(sandbox, mpi, 4, "races")
            .assert_kinds(&["message_race"; 2])
            .assert_problem(0, race("first race", true, 1, [0, 2]), &[])
            .assert_problem(1, race("second race", false, 2, [1, 3]), &[]);
        let rest = sandbox.check(&format!("trace --ignore {}", line("first race")));
        rest.assert_kinds(&["message_race"]).assert_problem(0, json!({"first": false}), &[]);
        for what in ["message_race", "faults.c"] {
            assert_eq!(sandbox.check(&format!("trace --ignore {what}")).0["ignored"], 2);
        }
        check(sandbox, mpi, 4, "races ordered").assert_kinds(&[]);
    });
}

#[test]
fn probes_race_and_only_some_collectives_order() {
    on_each_mpi(|sandbox, mpi| {
        check(sandbox, mpi, 3, "probes")
            .assert_kinds(&["message_race"; 2])
            .assert_problem(0, json!({"sites": [line("probe")], "senders": [1, 2]}), &[])
            .assert_problem(1, json!({"sites": [line("matched probe")], "senders": [1, 2]}), &[]);
    });
}

#[test]
fn a_filter_that_hides_the_order_invents_no_race() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "faults.c", "");
    sandbox.record(
        "--functions -MPI_Barrier",
        &format!("{} ./app races ordered", Mpi::OPEN_MPI.run(4)),
    );
    let checked = sandbox.check("trace");
    assert!(checked.assert_kinds(&[]).0["notes"].to_string().contains("Calls are missing"));
}
