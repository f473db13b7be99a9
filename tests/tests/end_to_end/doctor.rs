//! `doctor` with a launcher.

use rankscope_tests::{Mpi, Sandbox};

/// The names and the texts of the checks that have failed.
fn notes(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let found = sandbox.json(command);
    assert_eq!(sandbox.run("ls -A | grep -c rankscope-doctor || :").stdout, "0\n");
    let failed = found["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    let notes =
        failed.map(|check| format!("{}: {}", check["name"].as_str().unwrap(), check["text"]));
    // That depends on the machine.
    notes.filter(|note| !note.contains("cycle counter")).collect()
}

#[test]
fn a_sound_launch_has_no_note_and_each_fault_has_its_own() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::native() {
        assert_eq!(notes(&sandbox, &format!("rankscope doctor --json -- {}", mpi.run(2))), [""; 0]);
    }
    let (open_mpi, mpich) = (Mpi::OPEN_MPI.run(2), Mpi::MPICH.run(2));
    sandbox.compile(&Mpi::OPEN_MPI, "halo.c", "");
    sandbox.run("printf '#!/bin/sh\nunset LD_PRELOAD\nexec \"$@\"' > clearing; chmod +x clearing");
    for (arguments, expected) in [
        (format!("-- taskset -c 0 {mpich}"), "binding: \"2 ranks share 1 processor"),
        (format!("-- ./clearing {open_mpi}"), "library: \"LD_PRELOAD does not reach"),
        (format!("--like ./app -- {mpich}"), "mpi: \"Open MPI"),
        (format!("-- {open_mpi} --no-such-option"), "launch: \"it ended with status"),
    ] {
        let found = notes(&sandbox, &format!("rankscope doctor --json {arguments}"));
        assert!(found[0].starts_with(expected), "{arguments}: {found:?}");
    }
    for program in ["./app", "--quiet app", "--quiet python3"] {
        sandbox
            .refuse(&format!("rankscope doctor -- {open_mpi} {program}"), "a program of its own");
    }
}

#[test]
fn a_folder_that_the_hosts_do_not_share_is_named() {
    let sandbox = Sandbox::default();
    let doctor = |folder: &str| {
        let script = format!("rankscope doctor --json {folder} -- $MPIRUN");
        notes(&sandbox, &format!("unshare -rnm $PROGRAMS/shaped-link apart 1gbit sh -c '{script}'"))
    };
    assert_eq!(doctor("."), [""; 0]);
    assert!(doctor("scratch")[0].contains("not shared with 10.0.0.2, 10.0.0.3"));
}
