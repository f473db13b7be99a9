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
fn the_release_archive_records_lammps() {
    let sandbox = Sandbox::with_timeout(1200);
    sandbox.run("tar xf $($PROJECT/scripts/release .) --strip-components 1");
    assert_records_lammps(&sandbox, "./rankscope");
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
