//! One installed file is the whole product.

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox};

fn assert_records_lammps(sandbox: &Sandbox, program: &str) {
    let needed = sandbox.run(&format!("ldd {program} $({program} preload)")).stdout;
    assert!(!needed.contains("libmpi"), "{needed}");
    sandbox.run(&format!(
        "{program} record -o trace -- {} lmp -log none -in {LAMMPS_MELT}",
        Mpi::OPEN_MPI.run(4)
    ));
    sandbox.open("trace").assert_whole();
}

#[test]
fn man_pages_and_completions_know_the_flags() {
    let sandbox = Sandbox::default();
    sandbox.run("rankscope man-pages man1");
    assert!(sandbox.read("man1/rankscope-record.1").contains(r"\-\-hang\-timeout"));
    let complete = r#"source <(rankscope completions bash); COMP_WORDS=(rankscope merge --pa) COMP_CWORD=2
        _rankscope rankscope --pa merge; echo "${COMPREPLY[@]}""#;
    assert_eq!(sandbox.run(complete).stdout, "--patience\n");
}

#[test]
#[ignore = "builds everything again, and needs micromamba: run scripts/test -- --ignored release"]
fn the_release_archive_runs_on_an_old_glibc_and_records_lammps() {
    let sandbox = Sandbox::with_timeout(1800);
    sandbox.run("tar xf $($PROJECT/scripts/release .) --strip-components 1");
    assert_records_lammps(&sandbox, "bin/rankscope");
    sandbox.run("ls share/man/man1/rankscope-merge.1 share/zsh/site-functions/_rankscope");
    sandbox.run("micromamba create --yes --quiet --prefix $PWD/old --channel conda-forge sysroot_linux-64=2.28 libgcc");
    let on_old = |arguments: &str| {
        let libraries = "old/x86_64-conda-linux-gnu/sysroot/lib64";
        sandbox.run(&format!(
            "LD_BIND_NOW=1 {libraries}/ld-linux-x86-64.so.2 --library-path {libraries}:old/lib {arguments}"
        ))
    };
    assert!(on_old("bin/rankscope merge --force trace").stdout.contains("merged"));
    let tracer = on_old("--list $(bin/rankscope preload)");
    assert!(tracer.stdout.contains("lib64/libc.so.6") && tracer.stderr.is_empty(), "{tracer:?}");
    assert!(tracer.stdout.contains("libgcc_s.so.1"), "it must use the program's unwinder");
}

#[test]
#[ignore = "builds everything again: run scripts/test -- --ignored cargo_install"]
fn cargo_install_needs_no_mpi() {
    let sandbox = Sandbox::with_timeout(1800);
    sandbox.run(
        "MPICC=/no/such/mpicc cargo install --locked --root . --git file://$PROJECT rankscope",
    );
    assert_eq!(sandbox.run("ls bin").stdout, "rankscope\n");
    assert_records_lammps(&sandbox, "bin/rankscope");
}
