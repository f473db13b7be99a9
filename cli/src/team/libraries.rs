//! Which MPI library rankscope's own ranks load.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail};
use rankscope_job::launcher;

use crate::programs;

/// Names the MPI library, or `none`.
pub const LIBRARY: &str = "RANKSCOPE_MPI_LIBRARY";
const OPEN_MPI: &[&str] = &["libmpi.so.40"];
/// Cray's names come first, since its launcher starts no other.
const MPICH_FAMILY: &[&str] =
    &["libmpi_cray.so.12", "libmpi_gnu.so.12", "libmpi.so.12", "libmpich.so.12"];

/// That of a `program`, or else the launcher's.
pub fn libraries_like(program: Option<&Path>) -> Result<Vec<CString>> {
    program.map_or_else(|| Ok(libraries()), library_of)
}

/// Never one that only a trace names: a trace may come from anyone.
pub fn libraries() -> Vec<CString> {
    let paths = match env::var_os(LIBRARY) {
        Some(name) if name == "none" => Vec::new(),
        _ if !launcher::can_start_mpi() => Vec::new(),
        Some(name) => vec![PathBuf::from(name)],
        None => {
            let has = |name| env::var_os(name).is_some();
            let names = match launcher::name() {
                Some("openmpi") => OPEN_MPI,
                Some("srun") if has("PMIX_RANK") => OPEN_MPI,
                Some("srun") if !has("PMI_RANK") => &[],
                _ => MPICH_FAMILY,
            };
            // An MPI's programs find their library without the loader's path, so it may not be on it.
            let launchers = launcher::program().into_iter().chain(which::which("mpiexec"));
            let homes = launchers
                .filter_map(|path| Some(path.canonicalize().ok()?.parent()?.parent()?.to_owned()));
            let folders =
                homes.flat_map(|home| ["lib", "lib64", "lib/release"].map(|lib| home.join(lib)));
            let folders = folders.chain([PathBuf::new()]);
            folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))).collect()
        }
    };
    paths
        .into_iter()
        .filter_map(|path| CString::new(path.into_os_string().into_vec()).ok())
        .collect()
}

/// As the loader would find it for the program.
fn library_of(program: &Path) -> Result<Vec<CString>> {
    let path = programs::find(program.as_os_str()).unwrap_or(program.to_owned());
    fs::metadata(&path).map_err(|cause| programs::cannot_run(program.as_os_str(), &cause))?;
    let listing =
        Command::new("ldd").arg(&path).output().map(|output| output.stdout).unwrap_or_default();
    let found = String::from_utf8_lossy(&listing);
    let found = found.lines().filter_map(|line| {
        line.trim().strip_prefix("libmpi")?.split_once(" => ")?.1.rsplit_once(" (")
    });
    let libraries = Vec::from_iter(found.filter_map(|(library, _)| CString::new(library).ok()));
    if libraries.is_empty() {
        bail!(
            "{}: `ldd` finds no MPI library for it\nfix: name a compiled MPI program, or leave --like out",
            program.display()
        );
    }
    Ok(libraries)
}
