//! The workloads, built for each MPI.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::{Mpi, built, project_dir};

/// Cargo does not notice a change of `MPICC`, so MPICH's build has a folder of its own.
static FOR_MPICH: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = project_dir().join("target/mpich");
    let status = Command::new(env!("CARGO"))
        .args([
            "build",
            "--quiet",
            "--locked",
            "--no-default-features",
            "-p",
            "rankscope-workloads",
            "-p",
            "rankscope-torus",
        ])
        .args(["--bins", "--examples", "--config", "profile.dev.debug='line-tables-only'"])
        .current_dir(project_dir())
        .env("CARGO_TARGET_DIR", &target)
        .env("MPICC", Mpi::MPICH.tool("mpicc"))
        .status();
    assert!(status.unwrap().success(), "the workloads do not build on MPICH");
    target.join("debug")
});

impl Mpi {
    pub const DEBIAN: [Self; 2] = [Self::OPEN_MPI, Self::MPICH];

    /// The start of a command line that runs the workloads on one of [`Self::DEBIAN`].
    pub fn workloads(&self, ranks: usize) -> String {
        self.run_built(ranks, "rankscope-workloads")
    }

    pub fn run_built(&self, ranks: usize, program: &str) -> String {
        let path = if self.is_open_mpi { built(program) } else { FOR_MPICH.join(program) };
        format!("{} '{}'", self.run(ranks), path.display())
    }
}
