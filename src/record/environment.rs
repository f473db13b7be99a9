//! The variables that turn tracing on, and that make launchers carry them to other hosts.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use rankscope_rawlog::settings;

use super::Args;

/// Lets Open MPI 4 and 5 start more ranks than there are cores, and makes waiting ranks yield.
const SHARING_CORES: [(&str, &str); 3] = [
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
];

pub fn set(
    command: &mut Command,
    args: &Args,
    dir: &Path,
    local: Option<&Path>,
    libraries: &[PathBuf],
) {
    let text = |value: &dyn ToString| OsString::from(value.to_string());
    let switch = |given: bool, value: u8| given.then(|| text(&value));
    let given = [
        (
            "LD_PRELOAD",
            Some(joined(
                libraries.iter().map(|it| Some(it.into())).chain([env::var_os("LD_PRELOAD")]),
                ":",
            )),
        ),
        (settings::CONDUCTOR, args.conductor.as_ref().map(OsString::from)),
        (settings::DIR, Some(dir.into())),
        (settings::LOCAL_DIR, local.map(OsString::from)),
        (settings::KEEP_LOCAL, switch(args.keep_local, 1)),
        (settings::PROFILE, switch(args.profile, 1)),
        (settings::FILTER, args.functions.as_ref().map(OsString::from)),
        (settings::FOLD, switch(args.no_fold, 0)),
        (settings::PAUSED, switch(args.paused, 1)),
        (settings::LIMIT, args.limit.map(|bytes| text(&bytes))),
        (settings::KEEP, args.keep.as_ref().map(OsString::from)),
        (settings::STACK, args.stack.map(|frames| text(&frames))),
        (settings::COUNTERS, switch(args.counters || args.emulate, 1)),
        (settings::STATES, switch(args.states, 1)),
    ];
    let variables: Vec<_> = given
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.or_else(|| env::var_os(name))?)))
        .collect();
    let names: Vec<_> = variables.iter().map(|(name, _)| *name).collect();
    command.envs(variables);
    command.envs(SHARING_CORES.into_iter().filter(|(name, _)| {
        (args.emulate || args.conductor.is_some()) && env::var_os(name).is_none()
    }));
    forward(command, &names, &args.command);
}

/// MPICH's launcher forwards everything by itself.
fn forward(command: &mut Command, names: &[&str], words: &[OsString]) {
    let mut extend = |variable: &str, default: Option<&str>, separator: &str| {
        let present = env::var_os(variable).or(default.map(OsString::from));
        command.env(variable, joined([present, Some(names.join(separator).into())], separator));
    };
    // Open MPI 4 rejects the documented `mca_base_env_list` beside `-x`. This list is the one
    // that a tuning file fills, so it is left alone when there is such a file.
    if env::var_os("OMPI_MCA_mca_base_env_list").is_some() {
        extend("OMPI_MCA_mca_base_env_list", None, ";");
    } else if !words.iter().any(|word| word == "--tune" || word == "-tune") {
        extend("OMPI_MCA_mca_base_env_list_internal", None, ";");
    }
    // Open MPI 5.
    extend("PMIX_MCA_pmdl_ompi_include_envars", Some("OMPI_*,OPAL_*"), ",");
    // After `sbatch --export=...`, `srun` passes on only what that listed.
    for variable in ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"] {
        let list = match env::var(variable).as_deref() {
            Ok("NONE" | "NIL") => names.join(","),
            Ok(list) if !list.starts_with("ALL") => format!("{list},{}", names.join(",")),
            _ => continue,
        };
        command.env(variable, list);
    }
}

fn joined(parts: impl IntoIterator<Item = Option<OsString>>, separator: &str) -> OsString {
    parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(OsStr::new(separator))
}
