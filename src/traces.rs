//! Opens traces for the commands that read them.

use std::path::Path;

use anyhow::{Result, bail};
use rankscope_collector::{Opened, Options, folder, tracer_has_said};
use rankscope_formats::Source;
use rankscope_trace::Trace;

use crate::imports;
use crate::library::cache_dir;
use crate::output::warn;

/// `path` is a trace folder, or another tool's trace.
pub fn open(path: &Path) -> Result<Trace> {
    let Some(source) = Source::find(path)? else {
        return Ok(open_with(path, Options::default())?.trace);
    };
    let trace = imports::cached(&source)?;
    print_warnings(path, &trace, |_| false);
    Ok(trace)
}

pub fn print_warnings(path: &Path, trace: &Trace, is_known: fn(&str) -> bool) {
    for warning in trace.meta().warnings.iter().filter(|warning| !is_known(warning)) {
        warn(&format!("{}: {warning}", path.display()));
    }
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
    print_warnings(dir, &opened.trace, is_known);
    Ok(opened)
}

/// For tables that are made from something other than logs.
pub fn check_place(dir: &Path, may_replace: bool) -> Result<()> {
    let name = dir.display();
    if dir.exists() && !dir.is_dir() {
        bail!("{name}: this is a file, and a trace is a folder\nfix: give -o another name");
    } else if folder::has_logs(dir) {
        bail!("{name}: it holds a recorded trace\nfix: give -o another folder");
    } else if let Some(file) = folder::file_in_the_way(dir) {
        bail!("{}: the new trace would replace it\nfix: give -o another folder", file.display());
    } else if folder::holds_trace(dir) && !may_replace {
        bail!("{name}: it holds a trace\nfix: give -o another folder, or replace it with --force");
    }
    Ok(())
}
