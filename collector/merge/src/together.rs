//! One rank's part in a merge that all ranks of a launcher were started for.

use std::fs;
use std::path::Path;

use rustix::fs::Access;

use crate::MergeError;
use crate::folder::{self, Opened, Options, STAGING_DIR};
use crate::logs::LogFolder;
use crate::passes::make_tables;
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
        Ok(copied) => Ok(copied.as_ref().map(|copied| copied.pack.clone())),
        Err(cause) => Err(cause.to_string()),
    };
    let copied = copied.ok().flatten();
    let mut logs = LogFolder::of(dir);
    logs.local = copied.as_ref().map(|copied| (copied.pack.clone(), copied.dir.clone()));
    let arrived = team.arrive(arrival);
    let opened = if team.leads() {
        match arrived.and_then(|()| folder::merge_into(&logs, dir, options, Some(&team))) {
            Err(MergeError::NotGathered(dir)) => Err(MergeError::NoLocalLogs(dir)),
            opened => opened.map(Some),
        }
    } else {
        let input = arrived.and_then(|()| team.await_input());
        let staging = &dir.join(STAGING_DIR);
        let steps = Steps { staging, team: Some(&team), meter: &options.meter };
        team.leave(input.and_then(|input| make_tables(&logs, &input, &steps)).map(drop))
            .map(|()| None)
    };
    if let (Some(copied), Ok(_)) = (copied, &opened) {
        copied.remove_originals();
        let _ = fs::remove_dir(&copied.dir);
    }
    opened
}
