//! Which folder a run gets, and what it may replace there.

use rankscope_tests::{Mpi, Sandbox, wait_until};

fn with_app() -> (Sandbox, String) {
    let sandbox = Sandbox::sharing();
    sandbox.compile(&Mpi::OPEN_MPI, "basics.c", "");
    (sandbox, Mpi::OPEN_MPI.run(2))
}

/// The rounds of each trace whose name begins like the default folder's, sorted.
pub fn rounds_in_default_folders(sandbox: &Sandbox) -> Vec<usize> {
    let names = sandbox.run("ls -d rankscope-trace*").stdout;
    let rounds = |name| {
        let trace = sandbox.open(name);
        trace.assert_whole();
        trace.messages.len() / trace.meta().ranks.len()
    };
    let mut all = Vec::from_iter(names.lines().map(rounds));
    all.sort_unstable();
    all
}

#[test]
fn a_run_that_traces_nothing_costs_no_trace() {
    let (sandbox, launch) = with_app();
    sandbox.run(&format!("rankscope record -o trace -- {launch} ./app ring 3; cp -r trace before; echo nodes = 1 > one.toml; echo cores_per_node = 1 >> one.toml"));
    for command in [
        format!("record --force -o trace -- {launch} ./typo"),
        format!("record --force -o trace --local scratch --emulate -- {launch} true"),
        format!("simulate --force --machine one.toml -o trace -- {launch} ./typo"),
        format!("simulate --force --machine one.toml -o trace -- {launch} ./app ring 4"),
    ] {
        sandbox.attempt(&format!("rankscope {command}"));
        sandbox.run("diff -r before trace");
    }
    sandbox.run(&format!(
        "{launch} rankscope record --force -o trace -- true && diff -r -x '.run-*' before trace"
    ));
    sandbox.run(&format!("rm -r trace/raw; {launch} rankscope record --force -o trace -- ./app ring 5 && test ! -e trace/meta.json"));
    assert_eq!(sandbox.open("trace").messages.len(), 10);
}

#[test]
fn without_a_name_every_job_runs_and_every_trace_stays() {
    let (sandbox, launch) = with_app();
    sandbox.run(&format!("rankscope record -- {launch} ./app ring 1"));
    let run = sandbox.run(&format!("{launch} rankscope record -- ./app ring 2"));
    assert_eq!(run.count_in_stderr("the earlier trace is now in rankscope-trace-1"), 1);
    sandbox.attempt(&format!("rankscope record -- {launch} ./typo"));
    assert_eq!(sandbox.open("rankscope-trace").messages.len(), 4);
    sandbox.run(&format!(
        "for n in 3 4; do rankscope record -- {launch} ./app ring $n & done
        for n in 5 6; do {launch} rankscope record -- ./app ring $n & done; wait"
    ));
    assert_eq!(rounds_in_default_folders(&sandbox), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn ranks_agree_under_a_launcher_that_names_no_job() {
    let (sandbox, launch) = with_app();
    for rounds in 1..=2 {
        // The program gets the name back, since its MPI needs it.
        sandbox.run(&format!(
            "{launch} sh -c 'exec env -u PMIX_NAMESPACE rankscope record --force -o trace -- env PMIX_NAMESPACE=$PMIX_NAMESPACE ./app ring {rounds}'"
        ));
        let trace = sandbox.open("trace");
        trace.assert_whole();
        assert_eq!(trace.messages.len(), 2 * rounds);
    }
}

#[test]
fn a_preloaded_run_spares_tables_and_files_that_it_could_not_make_again() {
    let (sandbox, launch) = with_app();
    let preloaded = |dir| {
        format!("{launch} env LD_PRELOAD=$(rankscope preload) RANKSCOPE_DIR={dir} ./app ring 7")
    };
    // Without samples, so that the later logs are the larger ones.
    sandbox.run(&format!("rankscope record --sample 0 -o trace -- {launch} ./app ring 3 && rm -r trace/raw && cp -r trace before"));
    sandbox.run("mkdir mine; echo '{\"mesh\": 3}' | tee mine/meta.json > expected");
    for dir in ["trace", "mine"] {
        let run = sandbox.run(&preloaded(dir));
        assert!(
            run.stdout.contains("got 21")
                && run.count_in_stderr("meta.json would be replaced") == 1,
            "{run:?}"
        );
    }
    sandbox.run("diff -r before trace && cmp expected mine/meta.json");

    // The program may write that file itself, and logs may be copied in.
    sandbox.run(&format!("{} && cp expected later/meta.json", preloaded("later")));
    assert_eq!(sandbox.json("rankscope summary --json later")["messages"]["count"], 14);
    sandbox.run(&format!("rankscope record --force -o later -- {launch} ./app ring 7"));
    sandbox.run("cmp expected later/meta.json && cp -r later/raw trace");
    sandbox.refuse("rankscope summary trace", "another run");
    sandbox.run("diff -r -x raw before trace");
}

#[test]
fn shared_places_stay_private_and_are_cleared_on_a_signal() {
    let (sandbox, launch) = with_app();
    sandbox.run("touch machine.toml; mkdir -m 1777 shared");
    for (way, signal) in [
        ("record --local shared", "INT"),
        ("record --local shared", "HUP"),
        ("simulate --machine machine.toml", "HUP"),
    ] {
        let job = sandbox.start(&format!(
            "echo $$ > record.pid; TMPDIR=$PWD/shared exec rankscope {way} --force -o trace -- {launch} ./app hang 5"
        ));
        wait_until("both ranks wait", || job.stdout().lines().count() == 2);
        assert_eq!(sandbox.run("stat -c %a shared/rankscope-*").stdout, "700\n");
        sandbox.run(&format!("kill -{signal} $(cat record.pid)"));
        job.wait();
        assert_eq!(sandbox.run("find shared -name 'rankscope*'").stdout, "");
        assert_eq!(sandbox.open("trace").messages.len(), 10);
    }
    sandbox.run(&format!(
        "umask 022; rankscope record --force -o trace --local shared -- {launch} ./app ring 1"
    ));
    assert_eq!(sandbox.run("stat -c %a trace/raw/*.rslog").stdout, "644\n644\n");
}

#[test]
fn launchers_that_filter_the_environment_still_pass_the_tracer_on() {
    let sandbox = Sandbox::sharing();
    sandbox.compile(&Mpi::MPICH, "basics.c", "");
    let (_, trace) = sandbox
        .record("", &format!("{} -genvlist UCX_TLS ./app ring 2 -envnone", Mpi::MPICH.run(2)));
    assert_eq!(trace.meta().programs, ["./app ring 2 -envnone"]);
    let run = sandbox.run("PSI_EXPORTS=MINE rankscope record -- printenv PSI_EXPORTS");
    assert!(run.stdout.starts_with("MINE,LD_PRELOAD,RANKSCOPE_DIR"), "{run:?}");
}

#[test]
fn tables_in_the_cache_never_stand_for_a_later_run() {
    let (sandbox, launch) = with_app();
    for rounds in [500, 2] {
        let summary = sandbox.json(&format!(
            "{launch} rankscope record --force -o trace -- ./app ring {rounds} >&2 &&
            unshare -rm sh -ec 'mount --bind -o ro trace trace; rankscope summary --json trace'"
        ));
        assert_eq!(summary["messages"]["count"], 2 * rounds);
    }
}

#[test]
fn a_job_that_has_no_log_there_yet_still_has_its_folder() {
    let (sandbox, launch) = with_app();
    sandbox.run(&format!("{launch} rankscope record -o trace -- ./app ring 1"));
    let job = sandbox.start(&format!(
        "{launch} rankscope record --force -o trace -- sh -c 'echo started; until [ -e go ]; do sleep 0.05; done; exec ./app ring 2'"
    ));
    wait_until("both ranks wait", || job.stdout().lines().count() == 2);
    sandbox.refuse("rankscope record --force -o trace -- true", "a running job");
    assert_eq!(sandbox.open("trace").messages.len(), 2);
    sandbox.run("touch go");
    job.wait();
    assert_eq!(sandbox.open("trace").messages.len(), 4);

    let job =
        sandbox.start(&format!("{launch} rankscope record -o far --local scratch -- ./app hang 2"));
    wait_until("both ranks wait", || job.stdout().lines().count() == 2);
    sandbox.refuse("rankscope record --force -o far -- true", "a running job");
}

#[test]
fn a_launcher_that_repeats_a_jobs_name_does_not_pile_up_runs() {
    let (sandbox, launch) = with_app();
    for rounds in 1..=2 {
        sandbox.run(&format!("{launch} env I_MPI_HYDRA_UUID=same rankscope record --force -o trace -- ./app ring {rounds}"));
    }
    assert_eq!(sandbox.open("trace").messages.len(), 4);
}

#[test]
fn a_linked_default_folder_stays_a_link() {
    let (sandbox, launch) = with_app();
    sandbox.run("mkdir scratch; ln -s scratch rankscope-trace");
    for program in ["./app ring 1", "./app ring 2", "true"] {
        sandbox.run(&format!("rankscope record -- {launch} {program}"));
    }
    assert_eq!(
        sandbox.run("ls -d rankscope-trace* scratch/rankscope-trace*").stdout,
        "rankscope-trace\nscratch/rankscope-trace-1\n"
    );
    assert_eq!(
        ["scratch/rankscope-trace-1", "scratch"].map(|dir| sandbox.open(dir).messages.len()),
        [2, 4]
    );
}
