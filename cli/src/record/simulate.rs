//! `rankscope simulate`: records a job whose clocks a conductor keeps, and gives the trace those times.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use anyhow::{Result, anyhow, bail};
use rankscope_job::host;
use rankscope_merge::{folder, raw};
use rankscope_outputs::temporary::TempFolder;
use rankscope_simulation::Machine;
use rankscope_simulation::live::{Failure, Server, Simulated};
use rankscope_trace::{TraceError, TraceFolder};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

use super::args::{self, JobArgs};
use super::folder::Claimed;
use super::recording::record;
use crate::{output, traces};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rankscope simulate --machine target.toml -o trace -- mpirun -n 64 ./app"
)]
pub struct Args {
    /// The machine file, as `calibrate` writes it
    #[arg(long, value_name = "FILE")]
    machine: PathBuf,
    /// The calibration of this machine, for the CPU speed
    #[arg(long, value_name = "FILE")]
    recorded_on: Option<PathBuf>,
    #[command(flatten)]
    job: JobArgs,
    /// The launcher and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(Args { machine, recorded_on, job, command }: Args) -> Result<ExitCode> {
    let recorded_on = recorded_on.as_deref().map(Machine::read).transpose()?;
    let machine = Machine::read(&machine)?.for_host(&host::name(), recorded_on.as_ref());
    let private = TempFolder::new("rankscope-");
    let (server, _private) = private.and_then(|dir| Ok((Server::open(dir.path())?, dir))).map_err(|cause| {
        let dir = std::env::temp_dir();
        anyhow!("{}: cannot make a socket there: {cause}\nfix: set TMPDIR to a short path on a local disk", dir.display())
    })?;
    let conductor = Some(server.path().to_owned());
    let args = args::Args { job, command, conductor, ..Default::default() };
    if args.rank_in_launcher().is_some() {
        bail!(
            "simulate keeps one clock for the whole job, so it does not work inside the launcher\nfix: put it in front, as in `rankscope simulate --machine FILE -- mpirun ./app`"
        );
    }
    let (launcher, has_ended) = (OnceLock::new(), AtomicBool::new(false));
    let conduct = || {
        let result = server.serve(&machine, || has_ended.load(SeqCst));
        match &result {
            Err(Failure::Refused(_)) => _ = kill_process(*launcher.wait(), Signal::TERM),
            Err(cause) => {
                output::warn(&format!("the simulation stopped, and times are real: {cause}"))
            }
            Ok(_) => {}
        }
        result
    };
    let (recording, result) = thread::scope(|scope| {
        let mut conductor = None;
        let recording = record(&args, |pid| {
            launcher.get_or_init(|| pid);
            // A socket for each rank. The job has inherited the old limit.
            let maximum = getrlimit(Resource::Nofile).maximum;
            let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
            conductor = Some(scope.spawn(conduct));
        });
        has_ended.store(true, SeqCst);
        (recording, conductor.and_then(|thread| thread.join().ok()))
    });
    let recording = recording?;
    Ok(match result {
        Some(Err(Failure::Refused(error))) => {
            recording.folder.into_iter().for_each(Claimed::withdraw);
            return Err(error.into());
        }
        Some(Ok(simulated)) => {
            recording.conclude(&args, |dir| make_virtual(dir, &simulated, &machine))
        }
        _ => recording.conclude(&args, traces::open_just_recorded),
    })
}

fn make_virtual(dir: &Path, simulated: &Simulated, machine: &Machine) -> Result<TraceFolder> {
    let real = traces::open_quietly(dir)?.with_calls(dir)?;
    let cannot_write = |cause| TraceError::write(dir, cause);
    if real.meta().totals_from_ns().is_some() {
        output::warn(
            "totals cannot be given virtual times, so all times are real\nfix: simulate fewer steps, or onto a larger disk",
        );
        return traces::open_just_recorded(dir);
    }
    let lock = folder::lock(dir).map_err(cannot_write)?;
    folder::replace_tables(dir, |staging| simulated.write(&real, machine, staging))?;
    // A later merge would bring back the real times.
    raw::remove_logs(dir).map_err(cannot_write)?;
    drop(lock);
    traces::open_just_recorded(dir)
}
