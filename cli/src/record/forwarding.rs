//! Makes launchers carry the tracer's variables to other hosts.

use std::env;
use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use super::environment::{Variables, joined};
use crate::programs;

/// With these, MPICH's launcher no longer forwards everything.
const HYDRAS_FILTERS: [&str; 4] = ["-genvnone", "-genvlist", "-envnone", "-envlist"];
/// Their values may well be the name of a program.
const NAMING_OPTIONS: &str = "-A --account -C --constraint --comment -D --chdir -e --error -i --input \
    -J --job-name -o --output -p --partition -q --qos --reservation --epilog --prolog --task-epilog \
    --task-prolog -w --nodelist --wckey";

/// `words` is the command, and may gain or change options of its launcher.
pub fn arrange(command: &mut Command, words: &mut Vec<OsString>, variables: &mut Variables) {
    let names = Vec::from_iter(variables.iter().map(|(name, _)| *name));
    let launcher = words.iter().position(|word| programs::is_launcher(word));
    let options = launcher.map_or_else(Vec::new, |launcher| options_after(words, launcher));
    let has_any = |flags: &[&str]| {
        options
            .iter()
            .flat_map(|range| &words[range.clone()])
            .any(|word| flags.iter().any(|flag| word == flag))
    };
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
    // ParaStation.
    extend("PSI_EXPORTS", None, ",");
    // After `sbatch --export=...`, `srun` passes on only what that listed.
    for variable in ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"] {
        let list = env::var(variable).ok().and_then(|list| slurm_list(&list, &names, variables));
        command.envs(list.map(|list| (variable, list)));
    }
    match launcher {
        Some(launcher) if Path::new(&words[launcher]).ends_with("srun") => options
            .into_iter()
            .for_each(|range| extend_exports(&mut words[range], &names, variables)),
        Some(launcher) if has_any(&HYDRAS_FILTERS) => {
            let option =
                |(name, value): &(&str, OsString)| ["-genv".into(), name.into(), value.clone()];
            words.splice(launcher + 1..launcher + 1, variables.iter().flat_map(option));
        }
        _ => {}
    }
}

/// `None` if the list can stay. A library that it preloads joins the tracer in `variables`.
fn slurm_list(list: &str, names: &[&str], variables: &mut Variables) -> Option<String> {
    let is = |text: &str, keyword| text.eq_ignore_ascii_case(keyword);
    let theirs = list.split(',').find_map(|item| item.strip_prefix("LD_PRELOAD="));
    let ours = variables.iter_mut().find(|(name, _)| *name == "LD_PRELOAD");
    if let (Some(theirs), Some((_, ours))) = (theirs, ours)
        && !ours.to_string_lossy().contains(theirs)
    {
        ours.push(format!(":{theirs}"));
    }
    if list.split(',').any(|item| is(item, "ALL")) && theirs.is_none() {
        return None;
    }
    let stays =
        |item: &&str| !is(item, "NONE") && !is(item, "NIL") && !item.starts_with("LD_PRELOAD=");
    Some(Vec::from_iter(list.split(',').filter(stays).chain(names.iter().copied())).join(","))
}

fn extend_exports(options: &mut [OsString], names: &[&str], variables: &mut Variables) {
    let mut is_value = false;
    for word in options {
        let text = word.to_str().unwrap_or_default().to_owned();
        let (flag, list) = match text.strip_prefix("--export=") {
            Some(list) => ("--export=", Some(list)),
            None => ("", Some(&text[..]).filter(|_| is_value)),
        };
        if let Some(list) = list.and_then(|list| slurm_list(list, names, variables)) {
            *word = format!("{flag}{list}").into();
        }
        is_value = text == "--export";
    }
}

/// The launcher's own words before each program. In doubt they end early, so that a program's
/// arguments are never changed.
fn options_after(words: &[OsString], launcher: usize) -> Vec<Range<usize>> {
    let is_option = |at: usize| words[at].as_encoded_bytes().starts_with(b"-");
    let is_value = |at: usize| {
        let (option, word) = (words[at - 1].to_string_lossy(), words[at].to_string_lossy());
        let is_program = || programs::find(&words[at]).is_some() || word.starts_with("./");
        is_option(at - 1)
            && !option.contains('=')
            && (NAMING_OPTIONS.split(' ').any(|naming| naming == option) || !is_program())
    };
    let starts = (launcher..words.len()).filter(|&at| at == launcher || words[at] == ":");
    let end = |start: usize| (start + 1..words.len()).find(|&at| !is_option(at) && !is_value(at));
    starts.map(|start| start + 1..end(start).unwrap_or(start + 1)).collect()
}
