//! A real Slurm, with one node.

use std::fs;

use rankscope_tests::{Finished, Mpi, Sandbox, is_root};
use rankscope_trace::Ending;

use crate::folders::rounds_in_default_folders;
use crate::manual::blocks;
use crate::merge::with_analysed_ring;

/// With a note, where the daemons cannot run.
fn can_run() -> bool {
    if !is_root() {
        eprintln!("skipped: slurmd needs root");
    }
    is_root()
}

fn with_app(source: &str) -> Option<Sandbox> {
    let sandbox = can_run().then(Sandbox::sharing)?;
    sandbox.compile(&Mpi::OPEN_MPI, source, "");
    Some(sandbox)
}

#[track_caller]
fn on_slurm(sandbox: &Sandbox, script: &str) -> Finished {
    fs::write(sandbox.path("script"), script).unwrap();
    sandbox.run("unshare -npf --kill-child --mount-proc $PROGRAMS/with-slurm bash -e script")
}

/// `sbatch --wait` looks only every few seconds.
const AWAIT_JOBS: &str = r#"while [ -n "$(squeue --noheader)" ]; do sleep 0.1; done"#;

#[test]
fn the_manuals_batch_script_runs() {
    let Some(sandbox) = with_app("halo.c") else { return };
    let script = blocks("docs/clusters.md", "sh")
        .into_iter()
        .find(|block| block.contains("#SBATCH"))
        .unwrap();
    fs::write(sandbox.path("job"), format!("#!/bin/sh -e\n{script}")).unwrap();
    let run = on_slurm(
        &sandbox,
        &format!(
            "mkdir tmp; TMPDIR=$PWD/tmp sbatch --parsable --nodes 1 --ntasks-per-node 4 -o out job\n{AWAIT_JOBS}"
        ),
    );
    assert!(sandbox.read("out").contains("halo.c:"), "{}", sandbox.read("out"));
    let trace = sandbox.open("trace");
    trace.assert_whole();
    assert_eq!(
        (trace.meta().ranks.len(), trace.meta().job_id.as_deref()),
        (4, Some(run.stdout.trim()))
    );
    assert_eq!(sandbox.run("find tmp -name 'rankscope*'").stdout, "");
}

/// It mostly waits, so its name has it start early, beside the others.
#[test]
fn a_merge_and_an_analysis_are_shared_through_either_mpi_or_without_one() {
    let Some(sandbox) = can_run().then(with_analysed_ring) else { return };
    on_slurm(
        &sandbox,
        "$PROGRAMS/kill-and-resume srun --mpi=pmix -n 3
        $PROGRAMS/kill-and-resume srun --mpi=pmi2 -n 3
        srun --mpi=none -n 3 rankscope merge --force trace; diff -r -x raw serial trace",
    );
}

#[test]
fn each_job_of_an_array_gets_a_trace() {
    let Some(sandbox) = with_app("basics.c") else { return };
    on_slurm(
        &sandbox,
        &format!(
            "sbatch -n 2 --array 1-2 --wrap 'rankscope record -- srun ./app ring $SLURM_ARRAY_TASK_ID'
            sbatch -n 2 --array 3-5 --wrap 'srun rankscope record -- ./app ring $SLURM_ARRAY_TASK_ID'\n{AWAIT_JOBS}"
        ),
    );
    assert_eq!(rounds_in_default_folders(&sandbox), [1, 2, 3, 4, 5]);
    let ids = sandbox.run("grep -h job_id rankscope-trace*/meta.json | sort -u");
    assert_eq!(ids.stdout.lines().count(), 5);
}

#[test]
fn commands_typed_under_pty_are_runs_of_their_own() {
    let Some(sandbox) = with_app("basics.c") else { return };
    let typed = "rankscope record -- env -u PMIX_NAMESPACE -u SLURM_JOBID -u SLURM_JOB_ID -u SLURM_STEP_ID -u SLURM_NODELIST OMPI_MCA_ess=singleton ./app ring 1
        rankscope record -- srun --overlap -n 2 ./app ring 2
        srun --overlap -n 2 rankscope record -- ./app ring 3
        rankscope record -o named -- true; rankscope merge rankscope-trace; exit\n";
    fs::write(sandbox.path("typed"), typed.replace('\n', " </dev/null\n")).unwrap();
    let run = on_slurm(
        &sandbox,
        "{ cat typed; until [ -e over ]; do sleep 0.1; done; } | { script -qec 'srun -n 2 --pty bash --norc' /dev/null; touch over; }",
    );
    assert_eq!(run.stdout.matches("Next: rankscope view").count(), 2, "{}", run.stdout);
    assert!(
        run.stdout.contains("nothing was traced") && run.stdout.contains("merged; ranks: 2"),
        "{}",
        run.stdout
    );
    assert_eq!(rounds_in_default_folders(&sandbox), [1, 2, 3]);
}

#[test]
fn an_export_list_lets_the_tracer_through_and_nothing_else() {
    let Some(sandbox) = with_app("basics.c") else { return };
    let run = on_slurm(
        &sandbox,
        "export MINE=1 OTHER=2
        rankscope record -- srun -n 2 --export=NONE ./app ring 1 --export=NONE
        rankscope record -- srun -J test --export MINE -n 2 /bin/sh -c 'echo $MINE$OTHER; ./app ring 2'
        for all in ALL, ''; do rankscope record -o none -- srun --comment test --export=${all}LD_PRELOAD=libm.so.6 /usr/bin/printenv LD_PRELOAD; done
        srun -n 8 rankscope record --force -o trace -- ./app ring 3
        srun -n 8 rankscope record --force -o trace -- ./app ring 4",
    );
    assert_eq!(run.stdout.lines().filter(|&line| line == "1").count(), 2);
    assert_eq!(run.stdout.matches(".so:libm.so.6\n").count(), 2);
    assert_eq!(rounds_in_default_folders(&sandbox), [1, 2]);
    assert_eq!(
        sandbox.open("rankscope-trace-1").meta().programs,
        ["./app ring 1 --export=NONE"].map(|line| sandbox.path(line).display().to_string())
    );
    assert_eq!(sandbox.open("trace").messages.len(), 8 * 4);
}

#[test]
fn a_cancelled_job_shows_where_it_was() {
    let Some(sandbox) = with_app("basics.c") else { return };
    on_slurm(
        &sandbox,
        &format!(
            "job=$(sbatch --parsable -n 2 -o out --wrap 'rankscope record -- srun ./app hang 50')
            until rankscope check --json 2>/dev/null | grep -q deadlock; do sleep 0.2; done
            scancel $job\n{AWAIT_JOBS}
            rankscope merge"
        ),
    );
    let meta = rankscope_trace::Meta::read(&sandbox.path("rankscope-trace")).unwrap();
    assert!(
        meta.ranks.iter().all(|rank| rank.ending == Ending::Killed) && meta.rows["messages"] == 100
    );
    sandbox.check("rankscope-trace").assert_kinds(&["deadlock"]);
}

#[test]
fn srun_without_the_mpis_plugin_is_named() {
    let Some(sandbox) = with_app("basics.c") else { return };
    sandbox.compile(&Mpi::MPICH, "basics.c", "");
    on_slurm(
        &sandbox,
        "rankscope record -o wrong -- srun --mpi=none -n 2 ./app ring 1
        rankscope record -o right -- srun --mpi=pmi2 -n 2 ./app ring 1",
    );
    assert!(sandbox.open("wrong").warns("srun --mpi=pmi2"));
    sandbox.open("right").assert_whole();
}
