//! What the end-to-end tests and the benchmarks share: real MPI libraries, a scratch folder to run
//! the built programs in, and the tables of the traces that they leave.

mod checked;
mod generate;
mod gpu;
mod logs;
mod mpi;
mod recorded;
mod sandbox;
pub mod simgrid;
mod workloads;

pub use checked::Checked;
pub use generate::Ring;
pub use gpu::build_gpu_stand_in;
pub use logs::RingLogs;
pub use mpi::Mpi;
pub use recorded::Recorded;
pub use sandbox::{Finished, Running, Sandbox, built, project_dir, wait_until};

pub const LAMMPS_MELT: &str = "/usr/share/lammps/examples/melt/in.melt";

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

/// The size of the files below `path` whose names end in `suffix`.
pub fn bytes_below(path: &std::path::Path, suffix: &str) -> u64 {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_below(&entry.path(), suffix)).sum(),
        Err(_) if path.to_string_lossy().ends_with(suffix) => {
            path.metadata().map_or(0, |file| file.len())
        }
        Err(_) => 0,
    }
}
