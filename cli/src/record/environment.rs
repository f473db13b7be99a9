//! The variables that turn tracing on.

use std::env;
use std::ffi::{OsStr, OsString};

use anyhow::Result;
use rankscope_job::settings::{self, Settings};

use super::args::Args;
use super::folder::Claimed;
use crate::library;

/// Lets Open MPI 4 and 5 start more ranks than there are cores, and makes waiting ranks yield.
const SHARING_CORES: [(&str, &str); 3] = [
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
];

pub type Variables = Vec<(&'static str, OsString)>;

pub fn for_sharing_cores(args: &Args) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_wanted = args.emulate || args.conductor.is_some();
    SHARING_CORES.into_iter().filter(move |(name, _)| is_wanted && env::var_os(name).is_none())
}

/// Unpacks the libraries too.
pub fn variables(args: &Args, folder: &Claimed) -> Result<Variables> {
    let dir = std::path::absolute(&folder.dir)?;
    let library = library::unpack(Some(&dir))?;
    let clocks = args.conductor.as_ref().map(|_| library.add_clocks()).transpose()?;
    // A tool that the user has chosen stays.
    let tool = |name, is_wanted: bool| {
        (name, (is_wanted && env::var_os(name).is_none()).then(|| library.path.clone().into()))
    };
    let gpu = args.gpu || Settings::from_env().is_ok_and(|settings| settings.gpu);
    let tools = [
        tool(settings::NVTX_TOOL, true),
        tool(settings::CUDA_TOOL, gpu),
        tool(settings::NCCL_TOOL, gpu),
    ];
    let libraries =
        [Some(library.path.into()), clocks.map(OsString::from), env::var_os("LD_PRELOAD")];
    let text = |value: &dyn ToString| OsString::from(value.to_string());
    let switch = |given: bool, value: u8| given.then(|| text(&value));
    let given = [
        ("LD_PRELOAD", Some(joined(libraries, ":"))),
        (settings::CONDUCTOR, args.conductor.as_ref().map(OsString::from)),
        (settings::DIR, Some(dir.into())),
        (settings::LOCAL_DIR, folder.local.as_ref().map(OsString::from)),
        (settings::RUN, Some(text(&folder.run))),
        (settings::KEEP_LOCAL, switch(args.keep_local, 1)),
        (settings::PROFILE, switch(args.profile, 1)),
        (settings::FILTER, args.functions.as_ref().map(OsString::from)),
        (settings::FOLD, switch(args.no_fold, 0)),
        (settings::PAUSED, switch(args.paused, 1)),
        (settings::LIMIT, args.limit.map(|bytes| text(&bytes))),
        (settings::KEEP, args.keep.as_ref().map(OsString::from)),
        (settings::DISK_SHARE, args.disk_share.map(|percent| text(&percent))),
        (settings::SAMPLE, args.sample.map(|hz| text(&hz))),
        (settings::IO, switch(args.no_io, 0)),
        (settings::BUFFERS, switch(args.buffers, 1)),
        (settings::GPU, switch(args.gpu, 1)),
        (settings::STACK, args.stack.map(|frames| text(&frames))),
        (settings::COUNTERS, switch(args.counters || args.emulate, 1)),
        (settings::STATES, switch(args.states, 1)),
    ];
    let or_inherited =
        |(name, value): (_, Option<_>)| Some((name, value.or_else(|| env::var_os(name))?));
    Ok(given.into_iter().chain(tools).filter_map(or_inherited).collect())
}

pub fn joined(parts: impl IntoIterator<Item = Option<OsString>>, separator: &str) -> OsString {
    parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(OsStr::new(separator))
}
