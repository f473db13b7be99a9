//! The flags of `record`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use rankscope_job::launcher;
use rankscope_job::settings::{self, Filter};
use rankscope_text::parse_duration_or_seconds;

use crate::programs;

// `simulate` has these too.
#[derive(clap::Args, Default)]
pub struct JobArgs {
    /// The folder for the trace [default: rankscope-trace, after its earlier trace has moved aside]
    #[arg(short, long, value_name = "DIR", env = settings::DIR, hide_env_values = true)]
    pub output: Option<PathBuf>,
    /// Replace the trace that the folder holds, once this run has traced something
    #[arg(long)]
    pub force: bool,
    /// Print the summary as JSON
    #[arg(long)]
    pub json: bool,
    /// Explain the hang and end the job, with status 124, if no rank gets on for this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    pub hang_timeout: Option<Duration>,
}

#[derive(clap::Args, Default)]
#[command(
    after_help = "Examples:\n  rankscope record -- mpirun -n 4 ./app\n  srun rankscope record -o trace -- ./app; rankscope summary trace"
)]
pub struct Args {
    #[command(flatten)]
    pub job: JobArgs,
    /// Record only these (MPI_Send,MPI_Wait*), all but these (-MPI_Test*), or these too (+MPI_Wtime)
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, value_parser = |list: &str| Filter::parse(list).map(|_| list.to_owned()))]
    pub functions: Option<String>,
    /// Record each empty poll as a call of its own
    #[arg(long)]
    pub no_fold: bool,
    /// Record nothing until the program calls MPI_Pcontrol(1)
    #[arg(long)]
    pub paused: bool,
    /// Keep each rank's log below this size, such as 100M
    #[arg(long, value_name = "SIZE", value_parser = settings::parse_limit)]
    pub limit: Option<u64>,
    /// Which part of the run --limit keeps [default: first]
    #[arg(long, value_name = "PART", value_parser = ["first", "latest"], requires = "limit")]
    pub keep: Option<String>,
    /// How much of the free disk space the logs may take, before they keep only totals [default: 50]
    #[arg(long, value_name = "PERCENT", value_parser = settings::parse_percent)]
    pub disk_share: Option<u64>,
    /// Call-path samples of each thread in a second; 0 for none [default: 100]
    #[arg(long, value_name = "HZ", value_parser = settings::parse_sample_rate)]
    pub sample: Option<u32>,
    /// Leave out file access through POSIX and stdio
    #[arg(long)]
    pub no_io: bool,
    /// Also find overlapping and changed buffers, and one-sided races, for `check`
    #[arg(long)]
    pub buffers: bool,
    /// Also record CUDA's kernels and copies, and the calls that launch them or wait for them
    #[arg(long)]
    pub gpu: bool,
    /// The most frames to record of each MPI call's path [default: 128]
    #[arg(long, value_name = "FRAMES", value_parser = settings::parse_stack_depth)]
    pub stack: Option<usize>,
    /// Record CPU time, context switches, instructions and cycles between calls
    #[arg(long)]
    pub counters: bool,
    /// Run more ranks than there are cores, and record their CPU time for `predict`
    #[arg(long)]
    pub emulate: bool,
    /// Record MPI's internal states: queue depths, and more with Peruse
    #[arg(long)]
    pub states: bool,
    /// Write logs to this folder on each host's own disk; they move to the trace at exit
    #[arg(long, value_name = "DIR", conflicts_with = "hang_timeout")]
    pub local: Option<PathBuf>,
    /// Leave them there, for `rankscope merge` under the same launcher
    #[arg(long, requires = "local")]
    pub keep_local: bool,
    /// Keep only totals by function, call path, region and file: for runs of days
    #[arg(long, conflicts_with_all = ["hang_timeout", "limit", "counters", "emulate", "states", "no_fold", "buffers", "gpu"])]
    pub profile: bool,
    /// The launcher and its arguments, or, inside a launcher, the program
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
    /// The socket of `simulate`.
    #[arg(skip)]
    pub conductor: Option<PathBuf>,
}

impl Args {
    /// `None` in front of the launcher.
    pub fn rank_in_launcher(&self) -> Option<u32> {
        launcher::rank().filter(|_| !self.command.iter().any(|word| programs::is_launcher(word)))
    }
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    match parse_duration_or_seconds(text) {
        Some(ns @ 1..) => Ok(Duration::from_nanos(ns.cast_unsigned())),
        _ => Err("not a time above 0; write it as 60, 60s or 5min"),
    }
}
