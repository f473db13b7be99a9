//! `record` stays out of the job's way, and says why when it got nothing.

use rankscope_tests::{Mpi, Sandbox, wait_until};

#[test]
fn input_and_status_pass_through() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        let run = sandbox.attempt(&format!(
            "echo hello | rankscope record --force -- {} ./app echo",
            mpi.run(1)
        ));
        assert_eq!((run.status, run.stdout.lines().next()), (7, Some("read hello")));
        assert!(run.stderr.contains("./app echo"), "{}", run.stderr);
    }
}

#[test]
fn signals_reach_the_launcher() {
    let sandbox = Sandbox::default();
    let job = sandbox.start(r#"exec rankscope record -- sh -c 'trap "exit 42" USR1; echo $PPID; while :; do sleep 0.05; done'"#);
    wait_until("it runs", || job.stdout().ends_with('\n'));
    sandbox.run(&format!("kill -USR1 {}", job.stdout()));
    assert_eq!(job.wait().status, 42);
}

#[test]
fn an_existing_preload_is_kept() {
    let run =
        Sandbox::default().run("LD_PRELOAD=libm.so.6 rankscope record -- printenv LD_PRELOAD");
    assert!(run.stdout.ends_with(".so:libm.so.6\n"), "{}", run.stdout);
}

#[test]
fn a_trace_is_replaced_only_on_request() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        let launch = mpi.run(2);
        sandbox.run(&format!(
            "rm -rf trace; {launch} rankscope record -o trace -- ./app ring 1; touch trace/notes"
        ));
        sandbox.refuse(
            &format!("rankscope record -o trace -- {launch} ./app ring 2"),
            "already holds a trace",
        );
        sandbox.refuse("rankscope record --force -o trace -- no-such-launcher", "no such program");
        assert!(
            sandbox.attempt(&format!("{launch} rankscope record -o trace -- ./app ring 2")).status
                != 0
        );
        assert_eq!(sandbox.open("trace").messages.len(), 2);
        sandbox.run(&format!("{launch} rankscope record --force -o trace -- ./app ring 3 && rankscope merge trace && ls trace/notes"));
        let trace = sandbox.open("trace");
        trace.assert_whole();
        assert_eq!(trace.messages.len(), 6);
    }
}

#[test]
fn names_with_spaces_and_colons_work() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        for cache in [".cache", "my cache"] {
            sandbox.run(&format!("XDG_CACHE_HOME=\"$PWD/{cache}\" rankscope record --force -o 'run 12:30' -- {} ./app ring 5", mpi.run(2)));
            assert_eq!(sandbox.open("run 12:30").messages.len(), 10);
        }
    }
}

#[test]
fn it_says_why_nothing_was_traced() {
    let sandbox = Sandbox::default();
    sandbox.run("echo 'int main(void) { return 0; }' | gcc -static -x c - -o static");
    for (command, reason) in
        [("./static", "statically linked"), ("true", "no process called a shared MPI")]
    {
        let run = sandbox.run(&format!("rankscope record -- {} {command}", Mpi::OPEN_MPI.run(1)));
        assert!(
            run.stderr.contains(reason) && !sandbox.path("rankscope-trace").exists(),
            "{run:?}"
        );
    }
}

#[test]
fn doctor_names_both_libraries_and_a_bad_setting() {
    let run = Sandbox::default().run("RANKSCOPE_LIMIT=lots rankscope doctor");
    for text in ["Open MPI", "MPICH", "peruse", "clock", "disk", "RANKSCOPE_LIMIT=lots"] {
        assert!(run.stdout.contains(text), "{text}: {}", run.stdout);
    }
}
