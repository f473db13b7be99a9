//! Chooses the trace folder and claims it. Nothing in it is replaced here: that waits until the run
//! has traced something. Inside a launcher every rank comes here at once; one makes the claim, and
//! the others find it.

use std::cell::Cell;
use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, io};

use anyhow::anyhow;
use rankscope_job::claim::Claim;
use rankscope_job::launcher;
use rankscope_job::settings::{self, DEFAULT_DIR, MIN_LIMIT_BYTES};
use rankscope_merge::raw::{self, is_being_recorded, local_dir_note};
use rankscope_merge::{Lock, folder, liveness};
use rankscope_outputs::trace_folder::{Holding, holding, own_names};
use rankscope_rawlog::files::{self, BYPASSED, EMULATION_NOTE, LOCAL_DIR_NOTE, has_logs};

use super::args::Args;
use crate::output;

/// Held by a `record` in front of the launcher, until it has merged.
const RECORDING_LOCK: &str = ".recording";
/// In the working folder, while a default folder is chosen.
const CHOOSING_LOCK: &str = ".rankscope-choosing";
/// The note with the heartbeat of the process that made a claim.
const OWNER_NOTE: &str = "owner";
/// The time that a rank on another host is given to get from its claim to its first MPI call.
const STARTING: Duration = Duration::from_secs(120);
/// For a lock that is usually held for a moment.
const PATIENCE: Duration = Duration::from_secs(10);
/// Above this size, the ranks go by their job's name alone. Each would have to read every log.
const MOST_RANKS_THAT_LOOK: u32 = 256;
/// The run's name under a launcher that names no job.
const UNNAMED: &str = "unnamed";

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

pub struct Claimed {
    /// As the user would type it.
    pub dir: PathBuf,
    pub run: String,
    /// The node-local folder, if one was asked for.
    pub local: Option<PathBuf>,
    /// Where the earlier trace of the default folder has gone.
    set_aside: Option<PathBuf>,
    recording: Option<Lock>,
}

pub fn claim(args: &Args, is_rank: bool) -> Result<Claimed, Unusable> {
    let run = name_of_run(is_rank);
    let Some(dir) = &args.job.output else { return claim_default(args, &run, is_rank) };
    // One `record` may run another.
    if let Some(outer) = env::var(settings::RUN).ok().and_then(|run| Claimed::found(dir, &run)) {
        return Ok(outer);
    }
    claim_named(args, dir, &run, is_rank)
}

fn claim_named(args: &Args, dir: &Path, run: &str, is_rank: bool) -> Result<Claimed, Unusable> {
    let refuse = |cause: &str, fix: &str| {
        Err(Unusable::Refused(anyhow!("{}: {cause}\nfix: {fix}", dir.display())))
    };
    if dir.exists() && !dir.is_dir() {
        return refuse("this is a file, and a trace is a folder", "pick another name with -o");
    }
    fs::create_dir_all(dir)?;
    let (start, has_said) = (Instant::now(), Cell::new(false));
    let found = || {
        if start.elapsed() > PATIENCE
            && !has_said.replace(true)
            && launcher::rank().unwrap_or(0) == 0
        {
            output::report(
                "note",
                &format!("waiting for another command to finish with {}", dir.display()),
            );
        }
        Claimed::found(dir, run)
    };
    let _lock = match Lock::take_unless(&folder::lock_name(dir), found)? {
        Ok(lock) => lock,
        Err(claimed) => return Ok(claimed),
    };
    match holding(dir) {
        Holding::InTheWay(path) => refuse(
            &format!("holds {}, which is not rankscope's and would be replaced", path.display()),
            "pick another folder with -o",
        ),
        // A job on another host that has just failed must not stand in the way of --force.
        _ if is_recorded_now(dir)
            || is_claimed(dir, if args.job.force { Duration::ZERO } else { STARTING }) =>
        {
            refuse("a running job is being recorded there", "pick another folder with -o")
        }
        Holding::Derived | Holding::Recorded if !args.job.force => refuse(
            "already holds a trace",
            "pick another folder with -o, or pass --force to replace it",
        ),
        _ => Ok(Claimed::new(args, dir, run, is_rank)?),
    }
}

/// Without `-o` the job always runs, and no trace is lost.
fn claim_default(args: &Args, run: &str, is_rank: bool) -> Result<Claimed, Unusable> {
    let job = launcher::schedulers_job().filter(|id| !id.contains('/')).map(|id| id + "-");
    let usual = Path::new(DEFAULT_DIR);
    let own = PathBuf::from(format!("{DEFAULT_DIR}-{}{run:.8}", job.unwrap_or_default()));
    let start = Instant::now();
    // `Some(None)` once the lock has been waited for long enough.
    let found = || {
        let claimed = Claimed::found(usual, run).or_else(|| Claimed::found(&own, run));
        (claimed.is_some() || start.elapsed() > PATIENCE).then_some(claimed)
    };
    let lock = match Lock::take_unless(Path::new(CHOOSING_LOCK), found)? {
        Err(Some(claimed)) => return Ok(claimed),
        lock => lock.ok(),
    };
    let held = holding(usual);
    let is_free = lock.is_some() && !matches!(held, Holding::InTheWay(_)) && !may_be_in_use(usual);
    let must_move = matches!(held, Holding::Derived | Holding::Recorded) && !args.job.force;
    let set_aside = (is_free && must_move).then(|| set_aside(usual)).flatten();
    if !is_free || (must_move && set_aside.is_none()) {
        if lock.is_some() || launcher::rank().unwrap_or(0) == 0 {
            output::report(
                "note",
                &format!("{DEFAULT_DIR} is in use; recording into {}", own.display()),
            );
        }
        return claim_named(args, &own, run, is_rank).map_err(|unusable| match unusable {
            Unusable::Refused(_) => io::Error::from(io::ErrorKind::AlreadyExists).into(),
            unwritable => unwritable,
        });
    }
    if let Some(name) = &set_aside {
        output::report("note", &format!("the earlier trace is now in {}", name.display()));
    }
    fs::create_dir_all(usual)?;
    let mut claimed = Claimed::new(args, usual, run, is_rank)?;
    claimed.set_aside = set_aside;
    Ok(claimed)
}

/// Returns where the trace has gone.
fn set_aside(dir: &Path) -> Option<PathBuf> {
    let mut names = (1..).map(|number| folder::set_aside_name(dir, number));
    names.find(|name| name.symlink_metadata().is_err()).filter(|name| move_trace(dir, name).is_ok())
}

/// A link stays where it is, so then the trace's parts move one by one.
fn move_trace(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_symlink() && !to.is_symlink() {
        return fs::rename(from, to);
    }
    fs::create_dir_all(to)?;
    for name in own_names().filter(|name| from.join(name).exists()) {
        fs::rename(from.join(name), to.join(name))?;
    }
    let _ = fs::remove_dir(from);
    Ok(())
}

/// The same on all ranks of one launch.
fn name_of_run(is_rank: bool) -> String {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    match launcher::job() {
        _ if !is_rank || launcher::size() == Some(1) => {
            format!("{:016x}", hasher.hash_one(liveness::heartbeat()))
        }
        Some(job) => format!("{:016x}", hasher.hash_one((job, env::var_os("SLURM_RESTART_COUNT")))),
        None => UNNAMED.to_owned(),
    }
}

fn is_recorded_now(dir: &Path) -> bool {
    is_being_recorded(dir) || Lock::is_held(&dir.join(RECORDING_LOCK))
}

/// An owner on another host is given `at_most` to live.
fn owner_may_live(claim: &Claim, at_most: Duration) -> bool {
    claim.note(OWNER_NOTE).is_some_and(|heartbeat| liveness::may_live(&heartbeat, at_most))
}

/// By a job that has no log there yet.
fn is_claimed(dir: &Path, at_most: Duration) -> bool {
    let has_no_log = |claim: &Claim| claim.is_pending() || awaits_local_logs(dir);
    Claim::all_on(dir).iter().any(|claim| has_no_log(claim) && owner_may_live(claim, at_most))
}

fn awaits_local_logs(dir: &Path) -> bool {
    local_dir_note(dir).exists() && !has_logs(dir)
}

fn may_be_in_use(dir: &Path) -> bool {
    is_recorded_now(dir)
        || Lock::is_held(&folder::lock_name(dir))
        || awaits_local_logs(dir)
        || is_claimed(dir, STARTING)
}

impl Claimed {
    /// The caller holds a lock.
    fn new(args: &Args, dir: &Path, run: &str, is_rank: bool) -> io::Result<Self> {
        let is_full = |disk: rustix::fs::StatVfs| {
            disk.f_blocks > 0 && disk.f_bfree.saturating_mul(disk.f_frsize) < MIN_LIMIT_BYTES
        };
        if rustix::fs::statvfs(dir).is_ok_and(is_full) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let recording = (!is_rank).then(|| Lock::take(&dir.join(RECORDING_LOCK))).transpose()?;
        let is_over = |claim: &Claim| !claim.is_pending() || !owner_may_live(claim, STARTING);
        Claim::all_on(dir).into_iter().filter(is_over).for_each(|claim| claim.remove());
        // A new folder for each run, so that what a killed one left is never gathered into this.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let local = args.local.as_ref().map(std::path::absolute).transpose()?;
        let local = local.map(|parent| parent.join(format!("rankscope-{now:x}")));
        let heartbeat = liveness::heartbeat();
        let notes = [
            Some((OWNER_NOTE, &heartbeat[..])),
            local.as_ref().map(|local| (LOCAL_DIR_NOTE, local.as_os_str().as_bytes())),
            args.emulate.then_some((EMULATION_NOTE, &[])),
        ];
        let notes = Vec::from_iter(notes.into_iter().flatten());
        Claim::of(dir, run).write(&folder::all_files(dir)?, &notes)?;
        Ok(Self { dir: dir.to_owned(), run: run.to_owned(), local, set_aside: None, recording })
    }

    fn found(dir: &Path, run: &str) -> Option<Self> {
        let claim = Claim::of(dir, run);
        // An earlier run may have had that name: some launchers give none, and others repeat theirs.
        let is_taken_on_trust =
            run != UNNAMED && (claim.is_pending() || launcher::size() > Some(MOST_RANKS_THAT_LOOK));
        let goes_on = || match claim.is_pending() || awaits_local_logs(dir) {
            true => owner_may_live(&claim, STARTING),
            false => is_being_recorded(dir),
        };
        (claim.exists() && (is_taken_on_trust || goes_on())).then(|| Self {
            dir: dir.to_owned(),
            run: run.to_owned(),
            local: claim.note(LOCAL_DIR_NOTE).map(|path| OsString::from_vec(path).into()),
            set_aside: None,
            recording: None,
        })
    }

    /// What the tracer has written for a run whose claim still waits.
    fn new_files(&self) -> Vec<PathBuf> {
        let mut replaced = Claim::of(&self.dir, &self.run).replaced();
        replaced.sort();
        let mut all = raw::all_files(&self.dir).unwrap_or_default();
        all.retain(|path| replaced.binary_search(path).is_err());
        all
    }

    /// Once the job has ended.
    pub fn has_traced(&self) -> bool {
        let is_log = |path: &PathBuf| files::has_kind(path, files::LOG);
        !Claim::of(&self.dir, &self.run).is_pending() || self.new_files().iter().any(is_log)
    }

    /// Removes the earlier trace if this run has made one, and says whether it has.
    pub fn settle(&self) -> bool {
        let claim = Claim::of(&self.dir, &self.run);
        if self.has_traced() {
            claim.carry_out();
        }
        !claim.is_pending()
    }

    /// The command lines of the processes that used MPI behind the tracer's back.
    pub fn bypassers(&self) -> Vec<String> {
        let notes = self.new_files().into_iter().filter(|path| files::has_kind(path, BYPASSED));
        notes.filter_map(|path| fs::read_to_string(path).ok()).collect()
    }

    /// Leaves all as it was, for a run that has not carried out its claim.
    pub fn withdraw(mut self) {
        let claim = Claim::of(&self.dir, &self.run);
        if self.recording.is_none() || !claim.is_pending() {
            return;
        }
        let _choosing = self.set_aside.as_ref().map(|_| Lock::take(Path::new(CHOOSING_LOCK)));
        self.new_files().iter().for_each(|path| drop(fs::remove_file(path)));
        claim.remove();
        raw::remove_if_empty(&self.dir);
        self.recording = None;
        let is_empty = fs::remove_dir(&self.dir).is_ok() || self.dir.is_symlink();
        if self
            .set_aside
            .as_ref()
            .is_some_and(|earlier| is_empty && move_trace(earlier, &self.dir).is_ok())
        {
            output::report("note", &format!("the earlier trace is back in {DEFAULT_DIR}"));
        }
    }
}

/// The claim has done its work.
impl Drop for Claimed {
    fn drop(&mut self) {
        if self.recording.is_some() {
            Claim::of(&self.dir, &self.run).remove();
        }
    }
}
