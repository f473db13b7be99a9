//! Runs a job with the tracer, and sums up its trace.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use rankscope_checks::{Checked, Options, check_with};
use rankscope_job::settings::{DEFAULT_DIR, Settings};
use rankscope_merge::liveness;
use rankscope_merge::raw::{self, gather, is_being_recorded, status_note};
use rankscope_profile::Profile;
use rankscope_rawlog::files::has_logs;
use rankscope_trace::{Trace, TraceFolder};
use rustix::process::Pid;

use super::args::Args;
use super::child::{self, Ended};
use super::folder::{self, Claimed};
use super::watchdog::Watchdog;
use super::{environment, explain, forwarding, tasks};
use crate::{output, programs, traces};

/// A launcher that was killed may return before its ranks have died.
const WAIT_FOR_RANKS: Duration = liveness::SILENCE.saturating_add(Duration::from_secs(1));

/// So that the check at the end takes a fraction of a second.
const MOST_REPLAYED_QUICKLY: u64 = 2_000_000;

/// As `timeout` has it.
const TIMED_OUT: u8 = 124;

/// A job that has ended.
pub struct Recording {
    status: u8,
    hang: Option<Checked>,
    /// Else the status says nothing about the program.
    ended_by_itself: bool,
    /// `None` if it ran untraced.
    pub folder: Option<Claimed>,
}

/// Inside a launcher, this process becomes the program.
pub fn record(args: &Args, started: impl FnOnce(Pid)) -> Result<Recording> {
    let cannot_run = |cause: &dyn std::fmt::Display| programs::cannot_run(&args.command[0], cause);
    let program = programs::find(&args.command[0]).ok_or_else(|| cannot_run(&"no such program"))?;
    Settings::from_env()
        .map_err(|problem| anyhow!("{problem}\nfix: correct the variable, or unset it"))?;
    let rank = args.rank_in_launcher();
    if rank.is_some() && args.job.hang_timeout.is_some() {
        bail!(
            "--hang-timeout watches the whole job, so it does not work inside the launcher\n\
             fix: put it in front, as in `rankscope record --hang-timeout 60 -- mpirun ./app`"
        );
    }
    if args.job.output.as_ref().is_some_and(|dir| dir.as_os_str().is_empty()) {
        bail!("the name of the folder is empty\nfix: name a folder with -o");
    }

    let mut command = Command::new(program);
    command.arg0(&args.command[0]);
    let mut words = args.command.clone();
    let tracing = match folder::claim(args, rank.is_some()) {
        Ok(claimed) => match environment::variables(args, &claimed) {
            Ok(mut variables) => {
                forwarding::arrange(&mut command, &mut words, &mut variables);
                command.envs(variables).envs(environment::for_sharing_cores(args));
                Ok(claimed)
            }
            Err(problem) => {
                claimed.withdraw();
                Err(problem)
            }
        },
        Err(folder::Unusable::Refused(error)) => return Err(error),
        Err(folder::Unusable::Unwritable(cause)) => Err(anyhow!(
            "cannot write to {}: {cause}\nfix: choose another folder with -o",
            args.job.output.as_deref().unwrap_or(Path::new(DEFAULT_DIR)).display()
        )),
    };
    command.args(&words[1..]);
    if let (Err(problem), None | Some(0)) = (&tracing, rank) {
        output::warn(&format!("the program runs untraced: {problem}"));
    }
    let folder = tracing.ok();
    if rank.is_some() {
        if rank == Some(0) && folder.is_some() {
            explain::obstacle(&args.command).inspect(|reason| output::warn(reason));
        }
        return Err(cannot_run(&command.exec()));
    }
    let job = match child::Job::start(&mut command) {
        Ok(job) => job,
        Err(cause) => {
            folder.into_iter().for_each(Claimed::withdraw);
            return Err(cannot_run(&cause));
        }
    };
    started(job.pid());
    let watch = |(timeout, folder): (_, &Claimed)| Watchdog::start(folder, timeout, job.pid());
    let watchdog = args.job.hang_timeout.zip(folder.as_ref()).map(watch);
    let Ended { status, was_stopped } = job.wait().map_err(|cause| cannot_run(&cause))?;
    // The tasks may yet hang, so the watchdog stays.
    if let Some(own) = folder.as_ref().filter(|own| own.has_traced()) {
        tasks::await_them(&own.dir);
    }
    let hang = watchdog.and_then(Watchdog::finish);
    Ok(Recording { status, ended_by_itself: hang.is_none() && !was_stopped, hang, folder })
}

impl Recording {
    /// Prints the summary of the trace that `open` makes, or the hang.
    pub fn conclude(
        mut self,
        args: &Args,
        open: impl FnOnce(&Path) -> Result<TraceFolder>,
    ) -> ExitCode {
        let summarise = |folder| summarise(args, folder, &self, open);
        if let Some(Err(problem)) = self.folder.as_ref().map(summarise) {
            output::report("error", &problem.to_string());
        }
        self.folder.take().into_iter().for_each(Claimed::withdraw);
        ExitCode::from(if self.hang.is_some() { TIMED_OUT } else { self.status })
    }
}

/// Waits for the last ranks, and fetches the logs from this host's disk. False if there is no trace.
fn collect(args: &Args, folder: &Claimed) -> Result<bool> {
    let (Claimed { dir, local, .. }, start) = (folder, Instant::now());
    let is_running =
        || is_being_recorded(dir) || local.as_deref().is_some_and(raw::is_being_written);
    while is_running() && start.elapsed() < WAIT_FOR_RANKS {
        std::thread::sleep(Duration::from_millis(20));
    }
    let has_traced = folder.settle();
    if let Some(local) = local.as_ref().filter(|_| has_traced && !args.keep_local) {
        gather(local, dir)?;
        let _ = std::fs::remove_dir(local);
    }
    Ok(has_traced)
}

fn summarise(
    args: &Args,
    folder: &Claimed,
    &Recording { status, ref hang, ended_by_itself, .. }: &Recording,
    open: impl FnOnce(&Path) -> Result<TraceFolder>,
) -> Result<()> {
    let (dir, has_traced) = (&folder.dir, collect(args, folder));
    child::let_signals_end_this_process();
    if !has_traced? {
        output::warn(&format!(
            "nothing was traced: {}",
            explain::why_nothing(args, folder, status)
        ));
        return Ok(());
    }
    let ending = hang.as_ref().map(|_| raw::TIMED_OUT.to_owned());
    if let Some(ending) = ending.or(ended_by_itself.then(|| status.to_string())) {
        // Without the note, `check` only knows less about how the job ended.
        let _ = std::fs::write(status_note(dir), ending + "\n");
    }
    let name = output::quoted(&dir.to_string_lossy());
    if args.keep_local {
        output::to_stderr(&format!("\nNext, under the same launcher: rankscope merge {name}\n"));
        return Ok(());
    } else if args.local.is_some() && !has_logs(dir) {
        output::warn(&format!(
            "no log came back from the hosts\nfix: run `rankscope gather {name}` on each of them"
        ));
        return Ok(());
    }
    if let Some(hang) = hang {
        output::to_stderr(&match args.job.json {
            true => output::json(hang)?,
            false => format!(
                "\n{}\nNext: rankscope view {name}\n",
                rankscope_views::check::text(hang, false)
            ),
        });
        return traces::open_quietly(dir).map(drop);
    }
    let trace = open(dir)?;
    let (profile, meta) = (Profile::of(&trace)?, trace.meta());
    let errors = errors(&trace);
    let next = match () {
        () if errors.is_some() => "check",
        () if meta.profile_only => "summary --all",
        () if meta.complete && meta.data_races.is_none() => "view",
        () => "check",
    };
    output::to_stderr(&if args.job.json {
        output::json(&profile)?
    } else {
        let summary = rankscope_views::summary::text(&profile, false);
        format!("\n{summary}\n{}Next: rankscope {next} {name}\n", errors.unwrap_or_default())
    });
    Ok(())
}

/// What a quick check finds, if anything. If that fails, `check` will say why.
fn errors(folder: &TraceFolder) -> Option<String> {
    let options =
        Options { most_replayed: MOST_REPLAYED_QUICKLY, is_hung: false, only_errors: true };
    rankscope_views::check::errors(&check_with(&Trace::open(folder.dir()).ok()?, options).ok()?)
}
