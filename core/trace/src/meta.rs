//! `meta.json`: what is known about the run as a whole.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

pub use rankscope_calls::Category;
use rankscope_calls::PVM;
pub use rankscope_rawlog::definition::{Processors, ThreadLevel};
use rankscope_rawlog::files::META_FILE;
use rankscope_text::secrets::mask_command_line;
use serde::{Deserialize, Serialize};

use crate::rows::DeviceKind;
use crate::{DataRace, Facts, Name, TraceError, Warning};

/// Raised only when an older reader would misread the trace; new keys and columns leave it alone.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub format_version: u32,
    /// Every rank's log is there, undamaged, and goes on until that rank had shut MPI down.
    pub complete: bool,
    /// The wall clock at time zero, in nanoseconds since 1970.
    pub start_unix_ns: i64,
    /// The first return of `MPI_Init`, or the start of the trace.
    pub begin_ns: i64,
    /// The last entry of `MPI_Finalize`, or the end of the trace.
    pub end_ns: i64,
    /// The last moment at which any rank is known to have been alive.
    pub last_ns: i64,
    /// The MPI library's own version string.
    pub mpi_library: String,
    /// Each distinct command line; several under MPMD. Secrets are masked in reading and in writing.
    pub programs: Vec<String>,
    /// The scheduler's name for the job, such as Slurm's job ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_id: Option<String>,
    pub hosts: Vec<Host>,
    /// Indexed by world rank.
    pub ranks: Vec<RankInfo>,
    /// Every function that the `calls` table names.
    pub functions: Vec<Function>,
    /// Every name of a region of kind `state`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thread_states: Vec<Name>,
    /// Every name in the `device` table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub device_names: Vec<(DeviceKind, Name)>,
    /// Receives whose sender was traced throughout, yet logged no such send.
    pub receives_without_send: u64,
    /// What is partial or uncertain. Every reading command prints these.
    pub warnings: Vec<Warning>,
    /// The number of rows in each table, so that a lost file is noticed.
    pub rows: BTreeMap<String, u64>,
    /// Identifies the state of the raw logs that the tables were made from, or marks an import or a
    /// prediction.
    pub raw_fingerprint: String,
    /// The `states` table holds the queue depths derived from the messages.
    pub derived_states: bool,
    /// A filter left out sends, receives or collectives, whose time now looks like computation.
    #[serde(default)]
    pub filtered: bool,
    /// The ranks shared processors on purpose, so their computation is the calls' `cpu_ns`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emulated: bool,
    /// It was recorded with `--profile`, and has the table `totals` in place of single calls.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub profile_only: bool,
    /// The launcher's exit status, if `record` ran it and no signal or timeout ended the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<u8>,
    /// `--hang-timeout` ended the job.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    /// It was recorded with `--buffers`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub buffers: bool,
    /// `None` unless the program was built with `rankscope instrument`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_races: Option<Vec<DataRace>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    /// Processors online.
    pub cpus: u32,
    /// Data caches, smallest first.
    pub caches: Vec<Cache>,
    /// The part of the tracer's work that falls between a call's two timestamps.
    pub clock_cost_ns: f64,
    pub clock: ClockFit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cache {
    pub level: u32,
    pub bytes: u64,
}

/// How far a host's wall clock was from the first host's. The tables are already corrected.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ClockFit {
    /// Positive when this host's clock was ahead at time zero.
    pub offset_ns: i64,
    /// Positive when this host's clock ran fast.
    pub drift_ppm: f64,
    /// `None` when no traffic bounds the clock from both sides.
    pub uncertainty_ns: Option<i64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RankInfo {
    /// Index into [`Meta::hosts`]; `None` for a rank that left no log.
    pub host: Option<u32>,
    pub pid: u32,
    /// Index into [`Meta::programs`].
    pub program: u32,
    /// The processors that the rank was bound to after `MPI_Init`, such as `0-3,8`.
    pub cpus: String,
    /// Threads are numbered from 0, which made the first MPI call. Those that never lived at once may
    /// share a number.
    pub threads: u32,
    /// Those of GPUs that have done work for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<Stream>,
    /// The start of the stretch that this rank's log covers.
    pub from_ns: i64,
    /// Its end. A call that never returned lasted at least until then.
    pub to_ns: i64,
    pub complete: bool,
    #[serde(default)]
    pub ending: Ending,
    /// No filter, pause, limit or damage has hidden a call that communicates.
    #[serde(default)]
    pub has_every_call: bool,
    /// When the log had used its share of the disk. From then on the rank has a `paused` region, and
    /// its calls are in the table `totals`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub totals_from_ns: Option<i64>,
    /// It was killed, and its last calls may not have reached the disk.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_lack_last_calls: bool,
    /// For a rank that did not exit: how many processors it kept busy at last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_load: Option<f64>,
    /// For a rank that did not finish: its code makes OpenMP tasks, so a barrier may have work left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_run_tasks: bool,
    /// An imported task that holds nothing but counters and other values, such as a power meter's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_values: bool,
    /// What MPI provided. `None` if the rank used a session, or the trace does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_level: Option<ThreadLevel>,
    /// `None` unless the threads' waits for a processor were recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processors: Option<Processors>,
    /// For a rank that did not finish: where each of its threads was last seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_samples: Vec<LastSample>,
}

/// A queue of work on a GPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stream {
    /// Ranks that share a GPU have the same name for it.
    pub device: Name,
    /// As CUDA numbers it.
    pub id: u32,
}

/// The fields are those of the `samples` table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastSample {
    pub thread: u32,
    pub time_ns: i64,
    pub is_blocked: bool,
    pub frame: u32,
}

impl RankInfo {
    /// The trace says what it did, so its time counts.
    pub fn has_activity(&self) -> bool {
        self.host.is_some() && !self.only_values
    }
}

impl Stream {
    /// Its GPU's place among those of `all`, which are in order.
    pub fn device_among(&self, all: &[Self]) -> usize {
        all.chunk_by(|a, b| a.device == b.device)
            .position(|own| own[0].device == self.device)
            .unwrap_or(0)
    }
}

/// What had become of a process where its log ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It had shut MPI down.
    Finished,
    Running,
    /// Without shutting MPI down.
    Exited,
    /// By a signal, or by MPI itself.
    Killed,
    /// The log is missing or damaged, or the recording stopped before.
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    pub name: Name,
    pub category: Category,
}

/// The first key. Its value covers all after it but white space, which a copy or an editor may change.
const CHECKSUM_KEY: &str = r#""checksum": ""#;

fn checksum(text: &[u8]) -> String {
    let mut hasher = crc32fast::Hasher::new();
    text.split(u8::is_ascii_whitespace).for_each(|word| hasher.update(word));
    format!("{:08x}", hasher.finalize())
}

/// The digits in the file, and what they should be.
fn stored_checksum(text: &[u8]) -> Option<(&[u8], String)> {
    let value =
        text.strip_prefix(b"{")?.trim_ascii_start().strip_prefix(CHECKSUM_KEY.as_bytes())?;
    let (digits, rest) = value.split_at_checked(8)?;
    Some((digits, checksum(rest.get(2..)?)))
}

impl Meta {
    pub fn is_of_pvm(&self) -> bool {
        self.mpi_library.starts_with(PVM)
    }

    /// What its calls are calls of.
    pub fn library_kind(&self) -> &'static str {
        if self.is_of_pvm() { PVM } else { "MPI" }
    }

    pub const FILE: &str = META_FILE;
    /// On all ranks together. Readers keep a little for each, so a wild number must not get through.
    pub const MOST_THREADS: u64 = 1 << 22;

    pub fn read(dir: &Path) -> Result<Self, TraceError> {
        #[derive(Deserialize)]
        struct Preview {
            format_version: u64,
            #[serde(default)]
            warning_facts: serde_json::Value,
        }
        let path = dir.join(Self::FILE);
        let text = fs::read(&path).map_err(|cause| TraceError::read(&path, cause))?;
        let damaged = |cause| TraceError::damaged(&path, cause);
        // The version is read alone first: a newer format may differ in everything else.
        let preview: Preview = serde_json::from_slice(&text).map_err(damaged)?;
        let found = preview.format_version;
        if found > u64::from(FORMAT_VERSION) {
            return Err(TraceError::NewerFormat { path, found, supported: FORMAT_VERSION });
        }
        if stored_checksum(&text).is_some_and(|(digits, sum)| digits != sum.as_bytes()) {
            return Err(TraceError::damaged(
                &path,
                "it has the wrong checksum; if you changed it yourself, delete that key",
            ));
        }
        let mut meta: Self = serde_json::from_slice(&text).map_err(damaged)?;
        let threads: u64 = meta.ranks.iter().map(|info| u64::from(info.threads)).sum();
        if threads > Self::MOST_THREADS {
            let limit = Self::MOST_THREADS;
            let cause = format!("it lists {threads} threads, above the limit of {limit}");
            return Err(TraceError::damaged(&path, cause));
        }
        // A kind that a later version added stays a sentence.
        for (number, warning) in meta.warnings.iter_mut().enumerate() {
            if let Ok(Facts(whole)) = Facts::deserialize(&preview.warning_facts[number]) {
                *warning = whole;
            }
        }
        Ok(meta.masked())
    }

    /// Older logs and traces, and other tools' files, hold whole command lines.
    fn masked(mut self) -> Self {
        self.programs.iter_mut().for_each(|program| *program = mask_command_line(program));
        self
    }

    pub fn write(&self, dir: &Path) -> Result<(), TraceError> {
        #[derive(Serialize)]
        struct Stored {
            #[serde(flatten)]
            meta: Meta,
            warning_facts: Vec<Facts>,
        }
        let warning_facts = self.warnings.iter().cloned().map(Facts).collect();
        let path = dir.join(Self::FILE);
        let failed = |cause| TraceError::write(&path, cause);
        let text =
            serde_json::to_string_pretty(&Stored { meta: self.clone().masked(), warning_facts });
        let text = text.map_err(|cause| failed(cause.into()))? + "\n";
        let rest = &text[1..];
        fs::write(&path, format!("{{\n  {CHECKSUM_KEY}{}\",{rest}", checksum(rest.as_bytes())))
            .map_err(failed)
    }

    /// When the first rank changed to totals.
    pub fn totals_from_ns(&self) -> Option<i64> {
        self.ranks.iter().filter_map(|rank| rank.totals_from_ns).min()
    }

    /// Some host had more threads than processors.
    pub fn is_crowded(&self) -> bool {
        let mut threads = vec![0_u64; self.hosts.len()];
        for info in &self.ranks {
            if let Some(sum) = info.host.and_then(|host| threads.get_mut(host as usize)) {
                *sum += u64::from(info.threads.max(1));
            }
        }
        self.hosts
            .iter()
            .zip(threads)
            .any(|(host, threads)| host.cpus > 0 && threads > host.cpus.into())
    }

    /// Its times come from `predict` or `simulate`, apart from start-up and shutdown.
    pub fn is_predicted(&self) -> bool {
        self.warnings.iter().any(|warning| matches!(warning, Warning::Predicted { .. }))
    }

    pub fn duration_ns(&self) -> i64 {
        self.end_ns.saturating_sub(self.begin_ns).max(0)
    }
}
