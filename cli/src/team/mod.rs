//! Finds out whether this process is one of a launcher's ranks, and joins the others through their MPI.

mod link;

use std::env;
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rankscope_job::launcher;
use rankscope_merge::MergeError;
use rankscope_trace::TraceError;
use rankscope_work::{Team, own_build};

use self::link::MpiLink;
use crate::output;

/// Names the MPI library, or `none`.
const LIBRARY: &str = "RANKSCOPE_MPI_LIBRARY";
/// The other ranks wait so much longer than rank 0, whose error makes most launchers end them.
const GRACE: Duration = Duration::from_secs(10);
const OPEN_MPI: &[&str] = &["libmpi.so.40"];
/// Cray's names come first, since its launcher starts no other.
const MPICH_FAMILY: &[&str] =
    &["libmpi_cray.so.12", "libmpi_gnu.so.12", "libmpi.so.12", "libmpich.so.12"];

#[derive(clap::Args)]
pub struct TeamArgs {
    /// Do not share the work, though a launcher started this process
    #[arg(long)]
    alone: bool,
    /// Under a launcher, give up on a rank that has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u64).range(2..))]
    patience: u64,
}

pub enum Company {
    Alone,
    /// Launched with others, but without an MPI to reach them.
    Apart {
        rank: u32,
        patience: Duration,
    },
    Together(Team),
}

impl TeamArgs {
    pub fn join(&self, subject: &Path) -> Result<Company> {
        let is_launched = !self.alone && launcher::size() != Some(1);
        let Some(rank) = launcher::rank().filter(|_| is_launched) else {
            return Ok(Company::Alone);
        };
        let patience = Duration::from_secs(self.patience.min(u32::MAX.into()));
        // An MPI that does not suit the launcher makes each rank a world of its own.
        let link = MpiLink::join(libraries(), subject, patience + GRACE * rank.min(1))?
            .filter(|link| link.size > 1);
        let apart = |why: &str| {
            if rank == 0 {
                output::warn(&format!("the ranks do not share this work: {why}"));
            }
            Company::Apart { rank, patience }
        };
        let Some(link) = link else {
            return Ok(match env::var_os(LIBRARY) {
                Some(name) if name == "none" => Company::Apart { rank, patience },
                _ if !launcher::can_start_mpi() => {
                    apart("a script or a wrapper stands between the launcher and rankscope")
                }
                Some(_) => {
                    apart(&format!("{LIBRARY} names no MPI library that suits the launcher"))
                }
                None => apart(&format!(
                    "no MPI that suits the launcher was found; name one in {LIBRARY}"
                )),
            });
        };
        let team = Team::new(Box::new(link))?;
        // A script may give each rank a trace of its own.
        let place = std::path::absolute(subject).ok().map(OsString::from);
        let all = team.agree(Ok(((place, Vec::from_iter(env::args_os().skip(1))), own_build())))?;
        Ok(if all.iter().any(|other| other.0 != all[0].0) {
            Company::Alone
        } else if all.iter().any(|other| other.1 != all[0].1) {
            apart("they run different builds of rankscope")
        } else {
            Company::Together(team)
        })
    }
}

/// Only rank 0 has a result. The others leave to it the errors that it knows of.
pub fn run<T>(
    mut team: Team,
    work: impl FnOnce(&mut Team) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let result = work(&mut team);
    let is_known = |error: &anyhow::Error| {
        let of_merge = error.downcast_ref().and_then(|cause| match cause {
            MergeError::Trace(cause) => Some(cause),
            _ => None,
        });
        matches!(of_merge.or(error.downcast_ref()), Some(TraceError::Told(_) | TraceError::Left(_)))
    };
    match result {
        Err(error) if !team.leads() && is_known(&error) => Ok(None),
        result => result,
    }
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
