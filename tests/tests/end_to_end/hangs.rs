//! Jobs that hang or die, and slow ones that must be left alone.

use rankscope_tests::{Checked, Mpi, Recorded, Sandbox, wait_until};
use serde_json::json;

pub fn line(name: &str) -> String {
    Recorded::line_with("faults.c", &format!("/* {name} */"))
}

pub fn on_each_mpi(test: impl Fn(&Sandbox, &Mpi)) {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "faults.c", "");
        test(&sandbox, &mpi);
    }
}

#[track_caller]
fn deadlock(sandbox: &Sandbox, command: &str) -> Checked {
    let run = sandbox.watch(command);
    assert!(run.status == 124 && run.stderr.contains("1. Deadlock"), "{run:?}");
    let checked = sandbox.check("trace");
    checked.assert_kinds(&["deadlock"]);
    checked
}

#[test]
fn the_cycle_is_told_from_those_who_only_wait() {
    on_each_mpi(|sandbox, mpi| {
        // The shell passes no signal on, and the job must end all the same.
        let checked = deadlock(sandbox, &format!("sh -c '{} ./app ring; true'", mpi.run(4)));
        let call = |rank: u32| json!({"rank": rank, "thread": 0, "function": "MPI_Recv", "site": line("ring"), "peer": rank % 3 + 1, "tag": 7, "comm": "MPI_COMM_WORLD"});
        let expected = json!({"ranks": [1, 2, 3], "waiting_ranks": [0], "first": true, "sites": [line("ring")], "calls": [call(1), call(2), call(3)]});
        checked.assert_problem(0, expected, &[&line("after ring")]);
        assert!(
            sandbox
                .open("trace")
                .meta()
                .ranks
                .iter()
                .all(|rank| rank.ending != rankscope_trace::Ending::Running)
        );
    });
}

#[test]
fn near_misses_and_skipped_collectives_are_named() {
    on_each_mpi(|sandbox, mpi| {
        let case = |ranks, case| deadlock(sandbox, &format!("{} ./app {case}", mpi.run(ranks)));
        case(2, "wrong_tag").assert_problem(
            0,
            json!({"ranks": [0, 1]}),
            &["wrong tag", "tag 8", &line("tag sent"), &line("tag wanted")],
        );
        case(2, "wrong_comm").assert_problem(
            0,
            json!({"ranks": [0, 1]}),
            &["wrong communicator", "MPI_Comm_dup"],
        );
        case(3, "skipped").assert_problem(
            0,
            json!({}),
            &["Rank 1 skipped MPI_Allreduce", &line("skipped")],
        );
    });
}

#[test]
fn wildcards_requests_polls_and_threads_are_followed() {
    on_each_mpi(|sandbox, mpi| {
        let case = |ranks, case| deadlock(sandbox, &format!("{} ./app {case}", mpi.run(ranks)));
        case(3, "wildcards").assert_problem(
            0,
            json!({"ranks": [0, 1, 2]}),
            &["any rank", &line("wildcards")],
        );
        case(3, "several all").assert_problem(
            0,
            json!({"ranks": [0, 1], "waiting_ranks": null}),
            &[&line("begun")],
        );
        case(2, "polling").assert_problem(
            0,
            json!({"ranks": [0, 1]}),
            &[&line("spinning"), &line("napping"), "tag 3"],
        );
        case(2, "hybrid").assert_problem(
            0,
            json!({"ranks": [0, 1], "sites": [line("hybrid")]}),
            &[],
        );
    });
}

#[test]
fn a_long_computation_is_no_deadlock() {
    on_each_mpi(|sandbox, mpi| {
        for (ranks, case) in [(3, "several any"), (2, "slow")] {
            let run = sandbox.watch(&format!("{} ./app {case}", mpi.run(ranks)));
            assert!(
                run.status == 0 && run.count_in_stderr("the job runs on") <= 1,
                "{case}: {run:?}"
            );
            sandbox.check("trace").assert_kinds(&[]);
        }
    });
}

#[test]
fn tasks_polls_and_an_earlier_death_end_no_healthy_job() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "faults.c", "-DTASKS");
    let app = format!("{} ./app", mpi.run(2));
    for command in [
        format!("{app} task"),
        format!("env RANKSCOPE_FOLD=0 {app} polls_and_gets_on"),
        format!("sh -c '{app} dies exit; sleep 8'"),
    ] {
        let run = sandbox.watch(&command);
        assert_eq!(run.status, 0, "{command}: {run:?}");
    }
}

#[test]
fn a_running_job_and_a_killed_one_are_explained() {
    on_each_mpi(|sandbox, mpi| {
        let job = sandbox.start(&format!(
            "rm -rf trace; exec rankscope record -o trace -- {} ./app ring",
            mpi.run(4)
        ));
        wait_until("the deadlock shows with rank 0 waiting", || {
            let run = sandbox.attempt("rankscope check trace");
            run.status == 1
                && run.stdout.contains("only waits")
                && sandbox.check("trace").0["stalled"] == true
        });
        let pids: Vec<_> =
            sandbox.open("trace").meta().ranks.iter().map(|rank| rank.pid.to_string()).collect();
        sandbox.attempt(&format!("kill -KILL {}", pids.join(" ")));
        job.wait();
        sandbox.check("trace").assert_kinds(&["deadlock"]).assert_problem(
            0,
            json!({"ranks": [1, 2, 3]}),
            &[],
        );
        sandbox.run("rm -r trace");
    });
}

#[test]
fn ranks_outside_mpi_show_their_stacks_in_the_warning_and_after_a_kill() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "faults.c", "");
    let job = sandbox.start(&format!(
        "TMPDIR=$PWD/missing exec rankscope record -o trace --hang-timeout 1 -- env -u TMPDIR {} ./app astray 2>warning",
        mpi.run(4)
    ));
    let warning = || std::fs::read_to_string(sandbox.path("warning")).unwrap_or_default();
    wait_until("the warning has its stacks", || warning().contains("Stacks"));
    let warning = warning();
    sandbox.check("trace");
    let pids = Vec::from_iter(sandbox.open("trace").meta().ranks.iter().map(|rank| rank.pid));
    sandbox.attempt(&format!("kill -KILL {} {} {} {}", pids[0], pids[1], pids[2], pids[3]));
    job.wait();

    let stacks = &sandbox.check("trace").0["stacks"];
    let text = sandbox.attempt("rankscope check trace").stdout;
    let expected = [
        (json!([0]), "running", "Rank 0, running outside MPI", "spin"),
        (json!([1, 2]), "blocked", "Ranks 1 and 2, asleep outside MPI", "sleep"),
        (json!([3]), "in_mpi", "Rank 3, waiting in MPI", "wait"),
    ];
    assert_eq!(stacks.as_array().unwrap().len(), expected.len(), "{text}");
    for (stack, (ranks, state, heading, verb)) in stacks.as_array().unwrap().iter().zip(expected) {
        assert_eq!((&stack["ranks"], &stack["state"]), (&ranks, &json!(state)), "{text}");
        let frames = stack["frames"].as_array().unwrap();
        assert!(frames.iter().any(|frame| frame["line"] == line(verb)), "{text}");
        assert_eq!(frames.last().unwrap()["function"], "main");
        let frame = format!("{verb}_for_ever ({})", line(verb));
        for text in [&warning, &text] {
            let (_, below) = text.split_once(heading).expect(text);
            assert!(below.split("   - ").next().unwrap().contains(&frame), "{text}");
        }
    }
}

#[test]
fn the_rank_that_died_is_named() {
    on_each_mpi(|sandbox, mpi| {
        for (how, last) in [
            ("abort", "abort"),
            ("exit", "last words"),
            ("kill", "last words"),
            ("crash", "last words"),
        ] {
            let run = sandbox.watch(&format!("{} ./app dies {how}", mpi.run(3)));
            assert!(run.status != 0, "{run:?}");
            let checked = sandbox.check("trace");
            let expected = json!({"ranks": [1], "sites": [line(last)], "waiting_ranks": [0, 2]});
            checked.assert_kinds(&["rank_died"]).assert_problem(0, expected, &[]);
        }
    });
}

#[test]
fn a_status_that_a_stop_from_outside_explains_is_not_kept() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::MPICH);
    sandbox.compile(&mpi, "basics.c", "");
    for (variable, then, kept) in [
        ("", "exit 255", Some(255)),
        ("", "exit 137", None),
        ("I_MPI_JOB_TIMEOUT=1", "sleep 1; exit 255", None),
    ] {
        sandbox.attempt(&format!(
            "{variable} rankscope record --force -o trace -- sh -c './app ring 1; {then}'"
        ));
        assert_eq!(sandbox.open("trace").meta().exit_status, kept, "{then}");
    }
}

#[test]
fn a_timeout_that_cannot_work_is_refused() {
    let sandbox = Sandbox::default();
    sandbox.refuse(
        "PMI_RANK=0 PMI_SIZE=1 rankscope record --hang-timeout 5 -- true",
        "inside the launcher",
    );
    for flags in ["--hang-timeout 0", "--hang-timeout soon", "--hang-timeout 5 --local x"] {
        assert_eq!(sandbox.attempt(&format!("rankscope record {flags} -- true")).status, 2);
    }
}
