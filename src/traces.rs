//! Opens traces for the commands that read them.

use std::path::Path;

use anyhow::Result;
use rankscope_collector::{Opened, Options, tracer_has_said};
use rankscope_trace::Trace;

use crate::library::cache_dir;
use crate::output::warn;

pub fn open(dir: &Path) -> Result<Trace> {
    Ok(open_with(dir, Options::default())?.trace)
}

/// Merges the logs if that is needed, and prints the trace's warnings.
pub fn open_with(dir: &Path, options: Options) -> Result<Opened> {
    open_and_warn(dir, options, |_| false)
}

pub fn open_just_recorded(dir: &Path) -> Result<Trace> {
    Ok(open_and_warn(dir, Options::default(), tracer_has_said)?.trace)
}

/// For the viewer, which owns the terminal and shows the warnings itself.
pub fn open_quietly(dir: &Path) -> Result<Trace> {
    Ok(merged(dir, Options::default())?.trace)
}

fn merged(dir: &Path, options: Options) -> Result<Opened> {
    let cache_dir = cache_dir().map(|cache| cache.join("tables"));
    Ok(rankscope_collector::open(dir, &Options { cache_dir, ..options })?)
}

fn open_and_warn(dir: &Path, options: Options, is_known: fn(&str) -> bool) -> Result<Opened> {
    let opened = merged(dir, options)?;
    if opened.logs_shrank {
        warn(&format!(
            "{}: raw logs were removed or truncated after the merge; using the tables, which are whole",
            dir.display()
        ));
    }
    for warning in opened.trace.meta().warnings.iter().filter(|warning| !is_known(warning)) {
        warn(&format!("{}: {warning}", dir.display()));
    }
    Ok(opened)
}
