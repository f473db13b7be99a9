//! File systems without locks or shared mappings, and ranks that can only be watched from afar.

use rankscope_tests::{Mpi, Sandbox, wait_until};
use rankscope_trace::Ending;

use crate::hangs::line;

fn on_poor(sandbox: &Sandbox, kind: &str) -> String {
    sandbox.run("gcc -shared -fPIC -o mock.so $PROGRAMS/poor_file_system.c");
    format!("env POOR={kind} LD_PRELOAD=$PWD/mock.so")
}

#[test]
fn ranks_that_replace_a_trace_at_once_keep_each_others_logs() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "basics.c", "");
    for (rounds, kind) in (1..).zip(["shared", "unmappable", "shared", "unmappable"]) {
        let poor = on_poor(&sandbox, kind);
        let run = sandbox.run(&format!(
            "{} {poor} rankscope record --force -o poor -- ./app ring {rounds} && {poor} rankscope merge poor",
            mpi.run(8)
        ));
        let trace = sandbox.open("poor");
        trace.assert_whole();
        assert_eq!((trace.messages.len(), &run.stderr[..]), (8 * rounds, ""));
    }
}

#[test]
fn a_hang_is_explained_without_locks_or_mappings() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "faults.c", "");
    let poor = on_poor(&sandbox, "shared");
    let run = sandbox
        .start(&format!(
            "{poor} rankscope record -o poor --hang-timeout 1 -- {} ./app ring",
            mpi.run(4)
        ))
        .wait();
    assert!(
        run.status == 124 && run.stderr.contains("Deadlock") && run.stderr.contains(&line("ring")),
        "{run:?}"
    );
    sandbox.check("poor").assert_kinds(&["deadlock"]);
}

#[test]
fn without_mappings_a_kill_says_what_it_may_have_cost() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "basics.c", "");
    let poor = on_poor(&sandbox, "unmappable");
    for (how, calls) in [("kill", 60_001), ("abort", 60_002)] {
        sandbox.attempt(&format!(
            "{poor} rankscope record --force -o poor -- {} ./app die {how}",
            mpi.run(2)
        ));
        let trace = sandbox.open("poor");
        assert_eq!((trace.calls_of(1).len(), trace.messages.len()), (calls, 40_000));
        assert!(trace.warns("the last 50 ms may be missing"));
    }
}

/// Process numbers of another namespace mean as little here as those of another host.
#[test]
fn ranks_on_other_hosts_live_while_their_heartbeat_goes_on() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "basics.c", "");
    let job = sandbox.start(&format!(
        "echo $$ > job.pid; exec unshare -rpf --kill-child --mount-proc {} rankscope record -o trace -- ./app hang 5",
        mpi.run(2)
    ));
    wait_until("both ranks wait", || job.stdout().lines().count() == 2);
    let endings =
        || Vec::from_iter(sandbox.open("trace").meta().ranks.iter().map(|rank| rank.ending));
    assert_eq!(endings(), [Ending::Running; 2]);
    sandbox.refuse("rankscope record --force -o trace -- true", "a running job");
    sandbox.run("kill -KILL $(cat job.pid)");
    job.wait();
    sandbox.run("rankscope merge trace");
    let meta: serde_json::Value = serde_json::from_str(&sandbox.read("trace/meta.json")).unwrap();
    assert_eq!([&meta["ranks"][0]["ending"], &meta["ranks"][1]["ending"]], ["killed"; 2]);
}
