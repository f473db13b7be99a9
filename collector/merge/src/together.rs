//! One rank's part in a merge that all ranks of a launcher were started for.

use std::fs;
use std::path::Path;

use rustix::fs::Access;

use crate::MergeError;
use crate::folder::{self, Opened, Options, STAGING_DIR};
use crate::logs::Shelf;
use crate::merge::{Plan, make_tables};
use crate::raw::{Copied, noted_local_dir};
use crate::work::{Member, Steps, Team};

/// Like [`folder::open`] on rank 0. The others get `None`, and leave their errors to rank 0.
pub fn open_together(
    dir: &Path,
    options: &Options,
    member: Member,
) -> Result<Option<Opened>, MergeError> {
    match folder::check_folder(dir) {
        Err(cause) if member.rank == 0 => return Err(cause),
        // Rank 0 says so, or misses this rank.
        Err(_) => return Ok(None),
        Ok(()) => {}
    }
    if rustix::fs::access(dir, Access::WRITE_OK).is_err() {
        return (member.rank == 0).then(|| folder::open(dir, options)).transpose();
    }
    let job = member.job.clone();
    let mut team = Team::new(dir, member)?;
    let copied =
        noted_local_dir(dir).map_or(Ok(None), |local| Copied::from(&local, dir, Some(&job)));
    let arrival = match &copied {
        Ok(copied) => Ok(copied.as_ref().map(|it| it.pack.clone())),
        Err(cause) => Err(cause.to_string()),
    };
    let (copied, mut shelf) = (copied.ok().flatten(), Shelf::of(dir));
    shelf.local = copied.as_ref().map(|it| (it.pack.clone(), it.dir.clone()));
    let arrived = team.arrive(arrival);
    let opened = if team.leads() {
        match arrived.and_then(|()| folder::open_as_leader(dir, options, &team, &shelf)) {
            Err(MergeError::NotGathered(dir)) => Err(MergeError::NoLocalLogs(dir)),
            opened => opened.map(Some),
        }
    } else {
        let done = arrived.and_then(|()| team.await_plan()).and_then(|plan: Plan| {
            let steps =
                Steps { staging: &dir.join(STAGING_DIR), team: Some(&team), meter: &options.meter };
            make_tables(dir, &plan, &shelf, &steps).map(drop)
        });
        team.leave(done).map(|()| None)
    };
    if let (Some(copied), Ok(_)) = (copied, &opened) {
        copied.remove_originals();
        let _ = fs::remove_dir(&copied.dir);
    }
    opened
}
