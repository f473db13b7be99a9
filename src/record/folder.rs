//! Gets the trace folder ready, without ever replacing a trace unasked. Inside a launcher every
//! rank does this at once, and must tell its own job's logs from an earlier job's.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::anyhow;
use rankscope_collector::folder::{self, file_in_the_way, holds_trace, remove_trace};
use rankscope_collector::raw::{is_being_recorded, local_dir_note, noted_local_dir};
use rankscope_rawlog::files::RAW_DIR;
use rankscope_rawlog::launcher;
use rankscope_rawlog::settings::MIN_LIMIT_BYTES;

use super::Args;

/// The job that writes here on its first line. Where the launcher names none, the ranks follow.
const JOB_FILE: &str = "job";

pub enum Unusable {
    /// Going on would lose something.
    Refused(anyhow::Error),
    Unwritable(io::Error),
}

impl From<io::Error> for Unusable {
    fn from(cause: io::Error) -> Self {
        Self::Unwritable(cause)
    }
}

/// `rank` is given inside a launcher. Returns the node-local folder, if one was asked for.
pub fn prepare(args: &Args, dir: &Path, rank: Option<u32>) -> Result<Option<PathBuf>, Unusable> {
    let refuse = |cause: &str, fix: &str| {
        Err(Unusable::Refused(anyhow!("{}: {cause}\nfix: {fix}", args.output.display())))
    };
    if dir.exists() && !dir.is_dir() {
        return refuse("this is a file, and a trace is a folder", "pick another name with -o");
    }
    fs::create_dir_all(dir)?;
    let _lock = folder::lock(dir)?;
    let job_file = dir.join(RAW_DIR).join(JOB_FILE);
    let (job, claims) = (
        rank.and_then(|_| launcher::job()).unwrap_or_default(),
        fs::read_to_string(&job_file).unwrap_or_default(),
    );
    let claim = rank.filter(|_| job.is_empty()).map(|rank| rank.to_string());
    let mut lines = claims.lines();
    let joins_its_job = rank.is_some()
        && lines.next() == Some(&job)
        && !lines.any(|line| Some(line) == claim.as_deref());
    if !joins_its_job {
        if let Some(path) = file_in_the_way(dir) {
            return refuse(
                &format!(
                    "holds {}, which is not rankscope's and would be replaced",
                    path.display()
                ),
                "pick another folder with -o",
            );
        } else if is_being_recorded(dir) {
            return refuse("a running job is being recorded there", "pick another folder with -o");
        } else if (holds_trace(dir) || local_dir_note(dir).exists()) && !args.force {
            return refuse(
                "already holds a trace",
                "pick another folder with -o, or pass --force to replace it",
            );
        }
        remove_trace(dir)?;
        if rustix::fs::statvfs(dir).is_ok_and(|disk| {
            disk.f_blocks > 0 && disk.f_bfree.saturating_mul(disk.f_frsize) < MIN_LIMIT_BYTES
        }) {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        fs::create_dir_all(dir.join(RAW_DIR))?;
        let _ = fs::remove_file(&job_file);
        let _ = fs::remove_file(local_dir_note(dir));
        if rank.is_some() {
            fs::write(&job_file, format!("{job}\n"))?;
        }
        if let Some(local) = &args.local {
            // A new folder for each run, so that what a killed one left is never gathered into this.
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
            let chosen = std::path::absolute(local)?.join(format!("rankscope-{now:x}"));
            fs::write(local_dir_note(dir), chosen.as_os_str().as_encoded_bytes())?;
        }
    }
    if let Some(claim) = claim {
        writeln!(fs::File::options().append(true).open(&job_file)?, "{claim}")?;
    }
    Ok(noted_local_dir(dir))
}

/// Leaves no empty trace folder behind.
pub fn remove_if_unused(dir: &Path) {
    if !local_dir_note(dir).exists()
        && remove_trace(dir).is_ok()
        && fs::remove_dir(dir.join(RAW_DIR)).is_ok()
    {
        let _ = fs::remove_file(dir.join(folder::LOCK_FILE));
        let _ = fs::remove_dir(dir);
    }
}
