//! `rankscope record`, in front of the launcher or inside it.

mod child;
mod environment;
mod explain;
mod folder;
mod forwarding;
mod processes;
pub mod simulate;
mod watchdog;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use rankscope_checks::Checked;
use rankscope_job::launcher;
use rankscope_job::settings::{self, DEFAULT_DIR, Filter, Settings};
use rankscope_merge::liveness;
use rankscope_merge::raw::{self, gather, is_being_recorded, status_note};
use rankscope_profile::Profile;
use rankscope_rawlog::files::has_logs;

use rankscope_trace::Trace;
use rustix::process::Pid;

use self::child::Ended;
use self::folder::Claimed;
use self::watchdog::Watchdog;
use crate::{output, programs, traces};

/// A launcher that was killed may return before its ranks have died.
const WAIT_FOR_RANKS: Duration = liveness::SILENCE.saturating_add(Duration::from_secs(1));

/// As `timeout` has it.
const TIMED_OUT: u8 = 124;

#[derive(clap::Args, Default)]
#[command(
    after_help = "Examples:\n  rankscope record -- mpirun -n 4 ./app\n  srun rankscope record -o trace -- ./app; rankscope summary trace"
)]
pub struct Args {
    /// The folder for the trace [default: rankscope-trace, after its earlier trace has moved aside]
    #[arg(short, long, value_name = "DIR", env = settings::DIR, hide_env_values = true)]
    output: Option<PathBuf>,
    /// Replace the trace that the folder holds, once this run has traced something
    #[arg(long)]
    force: bool,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Explain the hang and end the job, with status 124, if no rank gets on for this long
    #[arg(long, value_name = "SECONDS", value_parser = watchdog::parse_timeout, conflicts_with = "local")]
    hang_timeout: Option<Duration>,
    /// Record only these (MPI_Send,MPI_Wait*), all but these (-MPI_Test*), or these too (+MPI_Wtime)
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, value_parser = |list: &str| Filter::parse(list).map(|_| list.to_owned()))]
    functions: Option<String>,
    /// Record each empty poll as a call of its own
    #[arg(long)]
    no_fold: bool,
    /// Record nothing until the program calls MPI_Pcontrol(1)
    #[arg(long)]
    paused: bool,
    /// Keep each rank's log below this size, such as 100M
    #[arg(long, value_name = "SIZE", value_parser = settings::parse_limit)]
    limit: Option<u64>,
    /// Which part of the run --limit keeps [default: first]
    #[arg(long, value_name = "PART", value_parser = ["first", "latest"], requires = "limit")]
    keep: Option<String>,
    /// How much of the free disk space the logs may take, before they keep only totals [default: 50]
    #[arg(long, value_name = "PERCENT", value_parser = settings::parse_percent)]
    disk_share: Option<u64>,
    /// Frames to record for each call site [default: 1]
    #[arg(long, value_name = "FRAMES", value_parser = settings::parse_stack_depth)]
    stack: Option<usize>,
    /// Record CPU time, context switches, instructions and cycles between calls
    #[arg(long)]
    counters: bool,
    /// Run more ranks than there are cores, and record their CPU time for `predict`
    #[arg(long)]
    emulate: bool,
    /// Record MPI's internal states: queue depths, and more with Peruse
    #[arg(long)]
    states: bool,
    /// Write logs to this folder on each host's own disk; they move to the trace at exit
    #[arg(long, value_name = "DIR")]
    local: Option<PathBuf>,
    /// Leave them there, for `rankscope merge` under the same launcher
    #[arg(long, requires = "local")]
    keep_local: bool,
    /// Keep only totals by function, call site and region: a constant size, for runs of days
    #[arg(long, conflicts_with_all = ["hang_timeout", "limit", "counters", "emulate", "states", "no_fold"])]
    profile: bool,
    /// The launcher and its arguments, or, inside a launcher, the program
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// The socket of `simulate`.
    #[arg(skip)]
    conductor: Option<PathBuf>,
}

/// A job that has ended.
struct Recording {
    status: u8,
    hang: Option<Checked>,
    /// Else the status says nothing about the program.
    ended_by_itself: bool,
    /// `None` if it ran untraced.
    folder: Option<Claimed>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let recording = record(args, |_| {})?;
    Ok(recording.conclude(args, traces::open_just_recorded))
}

fn rank_in_launcher(args: &Args) -> Option<u32> {
    launcher::rank().filter(|_| !args.command.iter().any(|word| programs::is_launcher(word)))
}

/// Inside a launcher, this process becomes the program.
fn record(args: &Args, started: impl FnOnce(Pid)) -> Result<Recording> {
    let name = args.command[0].to_string_lossy();
    let cannot_run = |cause: &dyn std::fmt::Display| {
        anyhow!("{name}: cannot run it: {cause}\nfix: check its name, its permissions and the PATH")
    };
    let program = programs::find(&args.command[0]).ok_or_else(|| cannot_run(&"no such program"))?;
    Settings::from_env()
        .map_err(|problem| anyhow!("{problem}\nfix: correct the variable, or unset it"))?;
    let rank = rank_in_launcher(args);
    if rank.is_some() && args.hang_timeout.is_some() {
        bail!(
            "--hang-timeout watches the whole job, so it does not work inside the launcher\n\
             fix: put it in front, as in `rankscope record --hang-timeout 60 -- mpirun ./app`"
        );
    }
    if args.output.as_ref().is_some_and(|dir| dir.as_os_str().is_empty()) {
        bail!("the name of the folder is empty\nfix: name a folder with -o");
    }

    let mut command = Command::new(program);
    command.arg0(&args.command[0]);
    let (mut words, name) =
        (args.command.clone(), args.output.as_deref().unwrap_or(Path::new(DEFAULT_DIR)));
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
            name.display()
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
    let watchdog = args.hang_timeout.zip(folder.as_ref()).map(watch);
    let Ended { status, was_signalled } = job.wait().map_err(|cause| cannot_run(&cause))?;
    let hang = watchdog.and_then(Watchdog::finish);
    Ok(Recording { status, ended_by_itself: hang.is_none() && !was_signalled, hang, folder })
}

impl Recording {
    /// Prints the summary of the trace that `open` makes, or the hang.
    fn conclude(mut self, args: &Args, open: impl FnOnce(&Path) -> Result<Trace>) -> ExitCode {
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
    let has_traced = folder.has_traced();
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
    open: impl FnOnce(&Path) -> Result<Trace>,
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
    if ended_by_itself {
        // Without the note, `check` only knows less about a rank that died.
        let _ = std::fs::write(status_note(dir), format!("{status}\n"));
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
        output::to_stderr(&match args.json {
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
    let next = match () {
        () if meta.profile_only => "summary --all",
        () if meta.complete && meta.data_races.is_none() => "view",
        () => "check",
    };
    output::to_stderr(&if args.json {
        output::json(&profile)?
    } else {
        let summary = rankscope_views::summary::text(&profile, false);
        format!("\n{summary}\nNext: rankscope {next} {name}\n")
    });
    Ok(())
}
