//! Finds out whether this process is one of a launcher's ranks, and joins the others through their MPI.

mod libraries;
mod link;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rankscope_job::launcher;
use rankscope_merge::MergeError;
use rankscope_trace::TraceError;
use rankscope_work::{Team, own_build};

pub use self::libraries::libraries_like;
use self::libraries::{LIBRARY, libraries};
use self::link::MpiLink;
use crate::output;

/// The other ranks wait so much longer than rank 0, whose error makes most launchers end them.
const GRACE: Duration = Duration::from_secs(10);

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
