//! One installed file is the whole product.

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox};

use crate::packages::assert_finds_the_python_line;

/// With PyPI's mpi4py and MPICH, which `pip` puts into the environment `prefix`.
fn assert_serves_python(sandbox: &Sandbox, prefix: &str, bin: &str) {
    sandbox.run(&format!(
        "{prefix}/bin/python -m pip install --quiet mpi4py mpich; cp $PROGRAMS/uneven.py ."
    ));
    let job = format!("{prefix}/bin/mpiexec -n 2 {prefix}/bin/python uneven.py");
    assert_finds_the_python_line(sandbox, bin, &job);
}

fn assert_records_lammps(sandbox: &Sandbox, program: &str) {
    let needed = sandbox.run(&format!("ldd {program} $({program} preload)")).stdout;
    assert!(!needed.contains("libmpi"), "{needed}");
    sandbox.run(&format!(
        "{program} record --force -o trace -- {} lmp -log none -in {LAMMPS_MELT}",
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
fn the_release_runs_on_an_old_glibc_and_from_each_package() {
    let sandbox = Sandbox::with_timeout(1800);
    sandbox.run("$PROJECT/scripts/release .; tar xf *.tar.gz --strip-components 1");
    sandbox.run("python3 -m venv venv; venv/bin/pip install --quiet *.whl");
    assert_serves_python(&sandbox, "venv", "venv/bin");
    sandbox.run(
        "micromamba create --yes --quiet --prefix $PWD/conda --channel conda-forge python=3.12 pip
         micromamba install --yes --quiet --prefix $PWD/conda ./*.conda",
    );
    assert_serves_python(&sandbox, "conda", "conda/bin");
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
    sandbox.run("python3 -m venv venv; cp -r $PROJECT/python/rankscope .");
    assert_serves_python(&sandbox, "venv", "bin");
}
