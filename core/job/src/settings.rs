//! The environment variables that steer the tracer. `record` sets them from its flags.

use std::env;

use rankscope_calls::{FUNCTIONS, Function};
use rankscope_rawlog::block::BLOCK_BYTES;
use rankscope_text::parse_bytes;

pub const DIR: &str = "RANKSCOPE_DIR";
pub const LOCAL_DIR: &str = "RANKSCOPE_LOCAL_DIR";
pub const KEEP_LOCAL: &str = "RANKSCOPE_KEEP_LOCAL";
pub const PROFILE: &str = "RANKSCOPE_PROFILE";
pub const FILTER: &str = "RANKSCOPE_FUNCTIONS";
pub const FOLD: &str = "RANKSCOPE_FOLD";
pub const LIMIT: &str = "RANKSCOPE_LIMIT";
pub const KEEP: &str = "RANKSCOPE_KEEP";
pub const STACK: &str = "RANKSCOPE_STACK";
pub const SAMPLE: &str = "RANKSCOPE_SAMPLE";
pub const IO: &str = "RANKSCOPE_IO";
pub const BUFFERS: &str = "RANKSCOPE_BUFFERS";
pub const GPU: &str = "RANKSCOPE_GPU";
pub const COUNTERS: &str = "RANKSCOPE_COUNTERS";
pub const STATES: &str = "RANKSCOPE_STATES";
pub const PAUSED: &str = "RANKSCOPE_PAUSED";
pub const DISK_SHARE: &str = "RANKSCOPE_DISK_SHARE";
/// The name of the run's [claim](crate::claim) on the folder, which only `record` sets.
pub const RUN: &str = "RANKSCOPE_RUN";
/// Other software loads the library that these name.
pub const NVTX_TOOL: &str = "NVTX_INJECTION64_PATH";
pub const CUDA_TOOL: &str = "CUDA_INJECTION64_PATH";
pub const NCCL_TOOL: &str = "NCCL_PROFILER_PLUGIN";
/// The socket on which `simulate` listens.
pub const CONDUCTOR: &str = "RANKSCOPE_CONDUCTOR";

pub const DEFAULT_DIR: &str = "rankscope-trace";
pub const MAX_STACK_DEPTH: usize = 128;
pub const DEFAULT_SAMPLE_HZ: u32 = 100;
pub const MAX_SAMPLE_HZ: u32 = 10_000;
pub const MIN_LIMIT_BYTES: u64 = 4 * BLOCK_BYTES as u64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    pub filter: Filter,
    pub fold: bool,
    pub limit_bytes: Option<u64>,
    pub keep_latest: bool,
    /// How much of the free space all ranks together may take.
    pub disk_percent: u64,
    pub stack_depth: usize,
    /// 0 for no samples.
    pub sample_hz: u32,
    /// POSIX and stdio file access is recorded.
    pub io: bool,
    /// The buffers of calls and the memory of windows are watched.
    pub buffers: bool,
    pub gpu: bool,
    pub counters: bool,
    pub states: bool,
    pub paused: bool,
    pub keep_local: bool,
    pub profile: bool,
}

impl Settings {
    /// The error names the variable, the cause and the fix.
    pub fn from_env() -> Result<Self, String> {
        Ok(Self {
            filter: read(FILTER, Filter::parse)?.unwrap_or_default(),
            fold: read(FOLD, parse_switch)?.unwrap_or(true),
            limit_bytes: read(LIMIT, parse_limit)?,
            keep_latest: read(KEEP, parse_keep)?.unwrap_or(false),
            disk_percent: read(DISK_SHARE, parse_percent)?.unwrap_or(50),
            stack_depth: read(STACK, parse_stack_depth)?.unwrap_or(MAX_STACK_DEPTH),
            sample_hz: sample_hz()?,
            io: read(IO, parse_switch)?.unwrap_or(true),
            buffers: read(BUFFERS, parse_switch)?.unwrap_or(false),
            gpu: read(GPU, parse_switch)?.unwrap_or(false),
            counters: read(COUNTERS, parse_switch)?.unwrap_or(false),
            states: read(STATES, parse_switch)?.unwrap_or(false),
            keep_local: read(KEEP_LOCAL, parse_switch)?.unwrap_or(false),
            profile: read(PROFILE, parse_switch)?.unwrap_or(false),
            paused: read(PAUSED, parse_switch)?.unwrap_or(false),
        })
    }
}

/// Threads need to know this before MPI starts.
pub fn sample_hz() -> Result<u32, String> {
    Ok(read(SAMPLE, parse_sample_rate)?.unwrap_or(DEFAULT_SAMPLE_HZ))
}

fn read<T>(name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    let text = env::var_os(name).unwrap_or_default();
    match text.to_string_lossy().trim() {
        "" => Ok(None),
        text => parse(text).map(Some).map_err(|cause| format!("{name}={text}: {cause}")),
    }
}

fn parse_switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "yes" | "true" | "on" => Ok(true),
        "0" | "no" | "false" | "off" => Ok(false),
        _ => Err("use 1 or 0".to_owned()),
    }
}

fn parse_keep(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "latest" => Ok(true),
        "first" => Ok(false),
        _ => Err("use `first` or `latest`".to_owned()),
    }
}

pub fn parse_stack_depth(text: &str) -> Result<usize, String> {
    let depth = text.parse().ok().filter(|depth| (1..=MAX_STACK_DEPTH).contains(depth));
    depth.ok_or_else(|| format!("use a number of frames from 1 to {MAX_STACK_DEPTH}"))
}

pub fn parse_sample_rate(text: &str) -> Result<u32, String> {
    let rate = text.to_ascii_lowercase().trim_end_matches("hz").trim().parse().ok();
    rate.filter(|&rate| rate <= MAX_SAMPLE_HZ)
        .ok_or_else(|| format!("use a whole number of samples a second, from 0 to {MAX_SAMPLE_HZ}"))
}

pub fn parse_percent(text: &str) -> Result<u64, String> {
    let percent = text.trim_end_matches('%').trim().parse().ok();
    percent
        .filter(|percent| (1..=100).contains(percent))
        .ok_or_else(|| "use a whole percentage from 1 to 100".to_owned())
}

pub fn parse_limit(text: &str) -> Result<u64, String> {
    match parse_bytes(text)? {
        bytes @ MIN_LIMIT_BYTES.. => Ok(bytes),
        _ => Err(format!("the least limit is {}K", MIN_LIMIT_BYTES >> 10)),
    }
}

/// Which functions are recorded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filter(Vec<bool>);

impl Default for Filter {
    fn default() -> Self {
        Self(FUNCTIONS.iter().map(|function| !function.is_trivial()).collect())
    }
}

impl Filter {
    /// Reads a list such as `MPI_Send,MPI_Recv` (only these), `-MPI_Test*` (all but these) or
    /// `+MPI_Wtime` (this too). Case and the `MPI_` prefix are optional.
    pub fn parse(list: &str) -> Result<Self, String> {
        let items: Vec<_> =
            list.split([',', ';', ' ', '\t', '\r', '\n']).filter(|item| !item.is_empty()).collect();
        let mut filter = Self::default();
        if items.iter().any(|item| !item.starts_with(['+', '-'])) {
            filter.0.fill(false);
        }
        for item in items {
            let pattern = item.trim_start_matches(['+', '-']).to_ascii_lowercase();
            let is_whole = pattern.starts_with("mpi_") || pattern.starts_with("pvm_");
            let chosen = |function: &Function| {
                let name = if is_whole { function.name } else { function.short_name() };
                let name = name.to_ascii_lowercase();
                matches(&pattern, &name)
                    || (function.has_large_count && pattern.strip_suffix("_c") == Some(&name))
            };
            if !FUNCTIONS.iter().any(chosen) {
                return Err(format!(
                    "`{item}` names no MPI function; write, for example, MPI_Send,MPI_Wait* or -MPI_Test*"
                ));
            }
            for (recorded, function) in filter.0.iter_mut().zip(FUNCTIONS) {
                if chosen(function) {
                    *recorded = !item.starts_with('-');
                }
            }
        }
        Ok(filter)
    }

    #[inline]
    pub fn records(&self, function: usize) -> bool {
        self.0[function]
    }
}

/// `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(mut rest) = parts.next().and_then(|first| name.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts.all(|part| rest.find(part).map(|at| rest = &rest[at + part.len()..]).is_some())
        && rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rankscope_calls::find;

    fn recorded(list: &str) -> [bool; 4] {
        let filter = Filter::parse(list).unwrap();
        ["MPI_Send", "MPI_Testsome", "MPI_Wtime", "MPI_Waitall"]
            .map(|name| filter.records(find(name).unwrap()))
    }

    #[test]
    fn a_list_selects_drops_or_adds() {
        assert_eq!(recorded(""), [true, true, false, true]);
        assert_eq!(recorded("send, MPI_WAIT*"), [true, false, false, true]);
        assert_eq!(recorded("-MPI_Test*,+wtime"), [true, false, true, true]);
        assert_eq!(recorded("*,-*t*all"), [true, true, true, false]);
        assert!(Filter::parse("MPI_Snd").unwrap_err().contains("`MPI_Snd`"));
    }
}
