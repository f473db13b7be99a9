//! `--hang-timeout`: watches the logs, and ends a job that is stuck.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use rankscope_checks::{Checked, Kind, MOST_REPLAYED_ASIDE, Options, Problem, check_with};
use rankscope_job::claim::Claim;
use rankscope_merge::Progress;
use rankscope_merge::folder::merge_elsewhere;
use rankscope_merge::raw::has_room_for_tables;
use rankscope_outputs::temporary::TempFolder;
use rankscope_text::format::seconds;
use rankscope_trace::{Ending, Rank};
use rankscope_views::check::stacks_text;
use rustix::process::Pid;

use super::folder::Claimed;
use super::{processes, tasks};
use crate::output;

const LOOKS_PER_TIMEOUT: u32 = 5;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// The watchdog rests this many times as long as it has worked.
const REST: u32 = 10;
/// After a rank has died, its launcher gets this long to end the job with the rank's own status.
const LAUNCHERS_TURN: Duration = Duration::from_secs(5);

pub struct Watchdog {
    stop: Sender<()>,
    thread: JoinHandle<Option<Checked>>,
}

impl Watchdog {
    pub fn start(folder: &Claimed, timeout: Duration, launcher: Pid) -> Self {
        let (dir, claim) = (folder.dir.clone(), Claim::of(&folder.dir, &folder.run));
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            // Until then the folder has an earlier run's logs, or none.
            while claim.is_pending() {
                (stopped.recv_timeout(SHORTEST_PAUSE) == Err(RecvTimeoutError::Timeout))
                    .then_some(())?;
            }
            let hang = await_hang(&dir, timeout, &stopped)?;
            let time = seconds(timeout.as_secs_f64());
            output::report("error", &format!("no rank has got on for {time}; ending the job"));
            tasks::end_them(&dir);
            processes::end_with_descendants(launcher);
            Some(hang)
        });
        Self { stop, thread }
    }

    /// Returns the hang, if that ended the job.
    pub fn finish(self) -> Option<Checked> {
        drop(self.stop);
        self.thread.join().ok().flatten()
    }
}

/// `None` once the job has ended.
fn await_hang(dir: &Path, timeout: Duration, stopped: &Receiver<()>) -> Option<Checked> {
    let usual_pause = (timeout / LOOKS_PER_TIMEOUT).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    let (mut progress, mut quiet_since) = (Progress::default(), Instant::now());
    let (mut pause, mut has_warned) = (usual_pause, false);
    while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let start = Instant::now();
        if progress.has_advanced(dir) {
            quiet_since = Instant::now();
        } else if let Some(overdue) = quiet_since.elapsed().checked_sub(timeout) {
            let excuse = match examine(dir, overdue) {
                _ if progress.has_advanced(dir) => {
                    quiet_since = Instant::now();
                    None
                }
                Ok(Verdict::Hung(hang)) => {
                    return (stopped.try_recv() == Err(TryRecvError::Empty)).then_some(hang);
                }
                Ok(Verdict::Undecided) => None,
                Ok(Verdict::NoRankLeft) => Some(("no rank is left".to_owned(), String::new())),
                Ok(Verdict::AtWork(checked)) => {
                    Some(("a rank is at work outside MPI".to_owned(), stacks_text(&checked)))
                }
                Err(error) => Some((format!("the logs cannot be read ({error})"), String::new())),
            };
            if let Some((excuse, stacks)) = excuse.filter(|_| !has_warned) {
                let time = seconds(timeout.as_secs_f64());
                output::warn(&format!(
                    "no rank has got on in MPI for {time}, but {excuse}; the job runs on"
                ));
                output::to_stderr(&stacks);
                has_warned = true;
            }
        }
        pause = usual_pause.max(start.elapsed() * REST);
    }
    None
}

enum Verdict {
    Hung(Checked),
    AtWork(Checked),
    NoRankLeft,
    /// The job is starting or ending, or has been quiet too briefly to tell.
    Undecided,
}

/// The tables of a large trace may not fit into the temporary folder, so they go beside the logs,
/// unless the program may need the room.
fn examine(dir: &Path, overdue: Duration) -> Result<Verdict> {
    let tables = match has_room_for_tables(dir, dir) {
        true => TempFolder::new_in(dir, ".watchdog")?,
        false => TempFolder::new("rankscope-watchdog-")?,
    };
    let trace = merge_elsewhere(dir, tables.path())?;
    let options = Options { most_replayed: MOST_REPLAYED_ASIDE, is_hung: true, only_errors: false };
    let (checked, ranks) = (check_with(&trace, options)?, &trace.meta().ranks);
    let has_dead = ranks.iter().any(|rank| matches!(rank.ending, Ending::Killed | Ending::Exited));
    let is_alive = |rank: &Rank| ranks[rank.index()].ending == Ending::Running;
    // A script may start a job after one that hung or died.
    let holds_up_a_rank = |problem: &Problem| {
        matches!(problem.kind, Kind::Deadlock | Kind::RankDied)
            && problem.ranks.iter().chain(&problem.waiting_ranks).any(is_alive)
    };
    Ok(match () {
        () if checked.complete || (has_dead && overdue < LAUNCHERS_TURN) => Verdict::Undecided,
        () if ranks.iter().all(|rank| rank.ending != Ending::Running) => Verdict::NoRankLeft,
        () if checked.stalled || checked.problems.iter().any(holds_up_a_rank) => {
            Verdict::Hung(checked)
        }
        () if overdue < Duration::from_secs(1) => Verdict::Undecided,
        () => Verdict::AtWork(checked),
    })
}
