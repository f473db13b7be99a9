//! Other hosts, several programs, and logs on local disks.

use rankscope_tests::{Mpi, Sandbox, bytes_below, wait_until};

use crate::matching::assert_equals_own_log;

/// Runs `script` in a network of its own, where the hosts 127.0.0.N are this machine. Open MPI 5
/// wants an interface besides loopback.
fn in_private_network(script: &str) -> String {
    format!(
        "unshare -rn sh -ec 'ip link set lo up; ip link add name v0 type veth peer name v1; ip addr add 10.0.0.1/24 dev v0
        ip link set v0 up; ip link set v1 up; {script}'"
    )
}

fn through_ssh(mpi: &Mpi) -> String {
    let flags = match (mpi.is_open_mpi, mpi.is_debians()) {
        (true, true) => {
            "--mca plm_rsh_agent $PROGRAMS/ssh --mca btl self,tcp --bind-to none --host"
        }
        (true, false) => {
            "--prtemca plm_ssh_agent $PROGRAMS/ssh --mca btl self,tcp --bind-to none --host"
        }
        (false, true) => {
            "-launcher ssh -launcher-exec $PROGRAMS/ssh -localhost 127.0.0.1 -genv UCX_TLS self,sm,tcp -hosts"
        }
        // On UCX's TCP transport it hangs, traced or not.
        (false, false) => {
            "-launcher ssh -launcher-exec $PROGRAMS/ssh -localhost 127.0.0.1 -genv MPIR_CVAR_CH4_NETMOD ofi -ppn 1 -hosts"
        }
    };
    format!("{} {flags} 127.0.0.2,127.0.0.5,127.0.0.9", mpi.run(3))
}

#[test]
fn remote_ranks_with_skewed_clocks_are_traced_and_aligned() {
    let sandbox = Sandbox::default();
    sandbox.run("gcc -shared -fPIC -o skew.so $PROGRAMS/skewed_clock.c");
    for mpi in Mpi::all() {
        // Untraced too, MPICH 5 over libfabric lets the random traffic's messages overtake each other.
        let is_simple = !mpi.is_open_mpi && !mpi.is_debians();
        let (source, arguments) =
            if is_simple { ("basics.c", "ring 300") } else { ("traffic.c", "5 30") };
        sandbox.compile(&mpi, source, "");
        sandbox.run(&in_private_network(&format!(
            "LD_PRELOAD=$PWD/skew.so rankscope record --force -o trace -- {} ./app {arguments}",
            through_ssh(&mpi)
        )));
        let trace = sandbox.open("trace");
        trace.assert_whole();
        if !is_simple {
            trace.assert_whole();
            assert_equals_own_log(&sandbox, &trace, 3);
        }
        let hosts = &trace.meta().hosts;
        assert_eq!(
            hosts.iter().map(|host| host.name.as_str()).collect::<Vec<_>>(),
            ["127.0.0.2", "127.0.0.5", "127.0.0.9"]
        );
        for (host, ahead_s) in hosts.iter().zip([0.0, 3.0, 7.0]) {
            assert!(
                (host.clock.offset_ns as f64 / 1e9 - ahead_s).abs() < 0.05
                    && host.clock.uncertainty_ns.is_some(),
                "{host:?}"
            );
        }
    }
}

#[test]
fn two_programs_in_one_job_keep_their_names() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        sandbox.run("cp app other");
        let (_, trace) =
            sandbox.record("", &format!("{} ./app ring 3 : -n 2 ./other ring 3", mpi.run(1)));
        trace.assert_whole();
        let programs: Vec<_> = trace
            .meta()
            .ranks
            .iter()
            .map(|rank| trace.meta().programs[rank.program as usize].as_str())
            .collect();
        assert_eq!(programs, ["./app ring 3", "./other ring 3", "./other ring 3"]);
    }
}

/// `srun` exports the variables that `SLURM_EXPORT_ENV` lists, or all.
#[test]
fn slurms_export_list_gains_the_tracers_variables() {
    let sandbox = Sandbox::default();
    for (given, expected) in [
        ("ALL", "ALL"),
        ("NONE", "LD_PRELOAD,RANKSCOPE_DIR,RANKSCOPE_RUN,NVTX_INJECTION64_PATH"),
        ("A,B=1", "A,B=1,LD_PRELOAD,RANKSCOPE_DIR,RANKSCOPE_RUN,NVTX_INJECTION64_PATH"),
    ] {
        let run = sandbox.run(&format!(
            "SLURM_EXPORT_ENV={given} rankscope record -- printenv SLURM_EXPORT_ENV"
        ));
        assert_eq!(run.stdout.trim(), expected);
    }
}

#[test]
fn local_logs_come_home_at_exit_or_by_gather() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "basics.c", "");
    let (_, trace) = sandbox.record("--local scratch", &format!("{} ./app ring 9", mpi.run(2)));
    trace.assert_whole();
    assert_eq!((trace.messages.len(), bytes_below(&sandbox.path("scratch"), "")), (18, 0));

    let job = sandbox.start(&format!(
        "{} rankscope record -o killed --local scratch -- ./app hang 9",
        mpi.run(2)
    ));
    wait_until("both ranks wait", || job.stdout().lines().count() == 2);
    job.stdout().lines().for_each(|pids| {
        drop(sandbox.attempt(&format!("kill -KILL {}", pids.split(' ').next().unwrap())))
    });
    job.wait();
    sandbox.refuse("rankscope summary killed", "gather");
    sandbox.run("rankscope gather killed");
    assert_eq!(sandbox.open("killed").messages.len(), 18);
}

#[test]
fn the_launcher_of_another_mpi_is_named_and_jobs_of_one_rank_are_not() {
    let sandbox = Sandbox::sharing();
    for (own, other) in [(Mpi::OPEN_MPI, Mpi::MPICH), (Mpi::MPICH, Mpi::OPEN_MPI)] {
        sandbox.compile(&own, "basics.c", "");
        let (run, trace) = sandbox.record("", &format!("{} ./app ring 1", other.run(2)));
        assert_eq!(run.count_in_stderr("the launcher does not fit the program's MPI"), 1);
        assert!(trace.meta().warnings.len() == 1 && trace.warns(&trace.meta().mpi_library));

        let script = format!("sh -ec '{0} ./app ring 1; {0} ./app ring 1'", own.run(1));
        let (_, trace) = sandbox.record("", &script);
        assert!(trace.meta().warnings.len() == 1 && trace.warns("2 separate jobs"));
    }
}
