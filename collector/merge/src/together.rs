//! One rank's part in a merge that all ranks of a launcher were started for.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rankscope_work::{Steps, Team};
use rustix::fs::Access;

use crate::MergeError;
use crate::folder::{self, Opened, Options, STAGING_DIR};
use crate::logs::{Inventory, LogFolder, ProcessLog};
use crate::passes::{Input, make_tables};
use crate::raw::{Copied, noted_local_dir};

const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// Like [`folder::open`] on rank 0. The others get `None`, once it has succeeded.
pub fn open_together(
    dir: &Path,
    options: &Options,
    team: &mut Team,
) -> Result<Option<Opened>, MergeError> {
    let is_writable = rustix::fs::access(dir, Access::WRITE_OK).is_ok();
    let copied =
        folder::check_folder(dir).and_then(|()| if is_writable { copy(dir) } else { Ok(None) });
    team.arrive(match &copied {
        Ok(copied) => Ok(copied.as_ref().map(|copied| copied.pack.clone())),
        Err(cause) => Err(cause.to_string()),
    })?;
    let (copied, mut logs) = (copied?, LogFolder::of(dir));
    logs.local = copied.as_ref().map(|copied| (copied.pack.clone(), copied.dir.clone()));
    let opened = if team.leads() {
        let opened = match is_writable {
            true => folder::merge_into(&logs, dir, options, Some(team)).map_err(as_not_local)?,
            false => folder::open(dir, options)?,
        };
        team.announce(None::<Input>)?;
        Some(opened)
    } else {
        let staging = dir.join(STAGING_DIR);
        let steps = Steps { folder: Some(&staging), team: Some(team), meter: None };
        while let Some(input) = team.announce(None)? {
            make_tables(&logs, &input, &steps)?;
        }
        None
    };
    copied.inspect(clear);
    Ok(opened)
}

/// For ranks that cannot reach each other. Each moves its host's logs into the trace. Rank 0, which is
/// to merge them, then waits until all are there, or until none has come for too long.
pub fn gather_for_one(dir: &Path, rank: u32, patience: Duration) -> Result<(), MergeError> {
    if noted_local_dir(dir).is_none() || rustix::fs::access(dir, Access::WRITE_OK).is_err() {
        return Ok(());
    }
    copy(dir)?.inspect(clear);
    let (mut present, mut wanted, mut since) = (0, 1, Instant::now());
    while rank == 0 && since.elapsed() < patience {
        let inventory = Inventory::of(dir)?;
        let processes = inventory.processes()?;
        if processes.len() > present {
            let size =
                |files: &Vec<_>| ProcessLog::read(files, &LogFolder::of(dir)).ok()??.defined.world;
            wanted = processes.iter().find_map(size).map_or(1, |world| world.size as usize);
            (present, since) = (processes.len(), Instant::now());
        }
        if present >= wanted {
            return Ok(());
        }
        thread::sleep(BETWEEN_LOOKS);
    }
    match rank == 0 && present == 0 && !dir.join(rankscope_trace::Meta::FILE).exists() {
        true => Err(MergeError::NoLocalLogs(dir.to_owned())),
        false => Ok(()),
    }
}

fn copy(dir: &Path) -> Result<Option<Copied>, MergeError> {
    let job = rankscope_job::launcher::job().unwrap_or_default();
    Ok(noted_local_dir(dir).map_or(Ok(None), |local| Copied::from(&local, dir, Some(&job)))?)
}

fn clear(copied: &Copied) {
    copied.remove_originals();
    let _ = fs::remove_dir(&copied.dir);
}

fn as_not_local(cause: MergeError) -> MergeError {
    match cause {
        MergeError::NotGathered(dir) => MergeError::NoLocalLogs(dir),
        other => other,
    }
}
