//! The ranks of a launcher that share one merge. `rankscope` links no MPI, so they meet in a
//! folder inside the trace, which rank 0 makes, and removes to send the others home.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind::{AlreadyExists, NotFound};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rankscope_trace::TraceError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::note;
use crate::MergeError;

const PREFIX: &str = ".team-";
const INPUT: &str = "input";
const FAILURE: &str = "failure";
/// Polls and pulses start fast, for a small trace, and slow down to spare the file system.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub struct Member {
    pub rank: u32,
    pub size: u32,
    /// Tells this launch from another.
    pub job: String,
    /// How long another rank may give no sign of life.
    pub patience: Duration,
}

/// The pack of the logs on a rank's own disk, if it has any; or why it could not be written.
pub type Arrival = Result<Option<OsString>, String>;

pub struct Team {
    trace: PathBuf,
    dir: PathBuf,
    member: Member,
    /// By rank.
    packs: Vec<Option<OsString>>,
    has_arrived: bool,
    _stops_pulse: mpsc::Sender<()>,
}

fn pauses() -> impl Iterator<Item = Duration> {
    std::iter::successors(Some(FIRST_PAUSE), |pause| Some(pause.mul_f64(1.2).min(LONGEST_PAUSE)))
}

impl Team {
    pub fn new(trace: &Path, member: Member) -> Result<Self, TraceError> {
        let dir = trace.join(format!("{PREFIX}{:08x}", crc32fast::hash(member.job.as_bytes())));
        let failed = |cause| TraceError::write(trace, cause);
        if member.rank == 0 {
            remove_abandoned(trace, member.patience);
            let _ = fs::remove_dir_all(&dir);
            fs::create_dir(&dir).map_err(failed)?;
        }
        let (_stops_pulse, stopped) = mpsc::channel();
        let path = dir.join(format!("pulse-{}", member.rank));
        let pulse = move || {
            for (beat, pause) in (0_u64..).zip(pauses()) {
                let _ = note::write(&path, &beat);
                if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        };
        thread::Builder::new().spawn(pulse).map_err(failed)?;
        let trace = trace.to_owned();
        Ok(Self { trace, dir, member, packs: Vec::new(), has_arrived: false, _stops_pulse })
    }

    pub fn leads(&self) -> bool {
        self.member.rank == 0
    }

    fn path(&self, kind: &str, of: impl std::fmt::Display) -> PathBuf {
        self.dir.join(format!("{kind}-{of}"))
    }

    fn write(&self, path: &Path, value: &impl Serialize) -> Result<(), MergeError> {
        Ok(note::write(path, value).map_err(|cause| TraceError::write(&self.trace, cause))?)
    }

    /// Rank 0 waits for all. The others wait for its pulse, so as not to join what a killed merge left.
    pub fn arrive(&mut self, own: Arrival) -> Result<(), MergeError> {
        if self.leads() {
            let mut all = vec![own];
            for rank in 1..self.member.size {
                all.push(self.wait(|| rank, || note::read(&self.path("arrival", rank)))?);
            }
            self.packs = all.into_iter().collect::<Result<_, _>>().map_err(MergeError::Told)?;
        } else {
            let first = self.pulse(0);
            self.wait(|| 0, || self.pulse(0).filter(|&beat| Some(beat) != first))?;
            self.write(&self.path("arrival", self.member.rank), &own)?;
        }
        self.has_arrived = true;
        Ok(())
    }

    pub fn announce(&self, input: &impl Serialize) -> Result<(), MergeError> {
        self.write(&self.dir.join(INPUT), &(&self.packs, input))
    }

    pub fn await_input<T: DeserializeOwned>(&mut self) -> Result<T, MergeError> {
        let input;
        (self.packs, input) = self.wait(|| 0, || note::read(&self.dir.join(INPUT)))?;
        Ok(input)
    }

    /// Hands an error to rank 0, which prints it. It comes back if that cannot be done.
    pub fn leave(&self, result: Result<(), MergeError>) -> Result<(), MergeError> {
        if let Err(cause) = result {
            if self.is_dismissed() || matches!(cause, MergeError::Told(_)) {
                return Ok(());
            } else if !self.has_arrived || matches!(cause, MergeError::Stalled { rank: 0, .. }) {
                return Err(cause);
            }
            note::write(&self.dir.join(FAILURE), &cause.to_string()).map_err(|_| cause)?;
        }
        match self.wait(|| 0, || None) {
            stalled @ Err(MergeError::Stalled { .. }) => stalled,
            _ => Ok(()),
        }
    }

    /// From then on no rank begins a task.
    pub fn dismiss(&self) {
        let gone = self.dir.with_extension("gone");
        let _ = fs::rename(&self.dir, &gone).and_then(|()| fs::remove_dir_all(&gone));
    }

    fn is_dismissed(&self) -> bool {
        !self.leads() && self.has_arrived && !self.path("arrival", self.member.rank).exists()
    }

    /// A rank that has this pack's logs on its own disk; this one if it can be.
    fn holder(&self, pack: Option<&OsString>) -> Option<u32> {
        let holds = |&rank: &u32| pack.is_some() && self.packs[rank as usize].as_ref() == pack;
        [self.member.rank].into_iter().chain(0..self.packs.len() as u32).find(holds)
    }

    pub(super) fn claim(&self, task: &str, pack: Option<&OsString>) -> bool {
        if self.holder(pack).is_some_and(|rank| rank != self.member.rank) {
            return false;
        }
        match File::create_new(self.path("claim", task)) {
            Ok(mut file) => drop(write!(file, "{}", self.member.rank)),
            Err(cause) if matches!(cause.kind(), AlreadyExists | NotFound) => return false,
            // The task will meet this too, and report it.
            Err(_) => {}
        }
        true
    }

    pub(super) fn await_task<T>(
        &self,
        task: &str,
        pack: Option<&OsString>,
        ready: impl FnMut() -> Option<T>,
    ) -> Result<T, MergeError> {
        let worker = || {
            let claim = fs::read_to_string(self.path("claim", task)).ok();
            let rank = claim.and_then(|text| text.parse().ok()).or_else(|| self.holder(pack));
            // Without a claim that can be read, watch a pulse that is not there.
            rank.filter(|&rank| rank != self.member.rank).unwrap_or(self.member.size)
        };
        self.wait(worker, ready)
    }

    fn pulse(&self, rank: u32) -> Option<u64> {
        note::read(&self.path("pulse", rank))
    }

    /// Waits for as long as the rank that is to do it lives.
    fn wait<T>(
        &self,
        worker: impl Fn() -> u32,
        mut ready: impl FnMut() -> Option<T>,
    ) -> Result<T, MergeError> {
        let (mut last, mut since, mut pauses) = (None, Instant::now(), pauses());
        loop {
            if let Some(value) = ready() {
                return Ok(value);
            } else if self.is_dismissed() {
                return Err(MergeError::Told(String::new()));
            } else if self.leads()
                && let Some(message) = note::read(&self.dir.join(FAILURE))
            {
                return Err(MergeError::Told(message));
            }
            let rank = worker();
            let pulse = self.pulse(rank);
            if pulse != last {
                (last, since) = (pulse, Instant::now());
            } else if since.elapsed() > self.member.patience {
                let seconds = self.member.patience.as_secs();
                return Err(MergeError::Stalled { dir: self.trace.clone(), rank, seconds });
            }
            thread::sleep(pauses.next().unwrap_or(LONGEST_PAUSE) / 2);
        }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        if self.leads() {
            self.dismiss();
        }
    }
}

/// The pulses of a living team keep its folder young.
fn remove_abandoned(trace: &Path, patience: Duration) {
    for entry in fs::read_dir(trace).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_of_team = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        if is_of_team && age() > Some(patience) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
