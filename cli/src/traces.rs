//! Opens traces for the commands that read them.

use std::path::Path;

use anyhow::Result;
use rankscope_formats::Source;
use rankscope_merge::{Opened, Options, open_together};
use rankscope_outputs::Rule;
use rankscope_trace::{Trace, TraceFolder, Warning};
use rankscope_work::Team;

use crate::output::{report, warn};
use crate::{cache, imports, progress};

/// `path` is a trace folder, or another tool's trace.
pub fn open(path: &Path) -> Result<Trace> {
    Ok(open_even_a_profile(path)?.with_calls(path)?)
}

pub fn open_even_a_profile(path: &Path) -> Result<TraceFolder> {
    let Some(source) = Source::find(path)? else {
        return Ok(merge(path, Options::default())?.trace);
    };
    let trace = imports::cached(&source)?;
    print_warnings(path, &trace, |_| false);
    Ok(trace.into())
}

pub fn print_warnings(path: &Path, trace: &TraceFolder, is_known: fn(&Warning) -> bool) {
    for warning in trace.meta().warnings.iter().filter(|warning| !is_known(warning)) {
        warn(&format!("{}: {warning}", path.display()));
    }
}

/// Merges the logs if that is needed, and prints the trace's warnings.
pub fn merge(dir: &Path, options: Options) -> Result<Opened> {
    Ok(warned(dir, merge_alone(dir, options)?, |_| false))
}

/// The same on rank 0 of a launcher; the other ranks help it, and get `None`.
pub fn merge_together(dir: &Path, options: Options, team: &mut Team) -> Result<Option<Opened>> {
    let options = &with_cache(options);
    let (leads, mut work) = (team.leads(), || open_together(dir, options, team));
    let opened = if leads { progress::showing(&options.meter, work) } else { work() }?;
    Ok(opened.map(|opened| warned(dir, opened, |_| false)))
}

pub fn open_just_recorded(dir: &Path) -> Result<TraceFolder> {
    Ok(warned(dir, merge_alone(dir, Options::default())?, Warning::was_printed_by_tracer).trace)
}

/// For the viewer, which owns the terminal and shows the warnings itself.
pub fn open_quietly(dir: &Path) -> Result<TraceFolder> {
    Ok(rankscope_merge::open(dir, &with_cache(Options::default()))?.trace)
}

fn with_cache(options: Options) -> Options {
    Options { cache_dir: cache::folder("tables"), ..options }
}

fn merge_alone(dir: &Path, options: Options) -> Result<Opened> {
    let options = with_cache(options);
    Ok(progress::showing(&options.meter, || rankscope_merge::open(dir, &options))?)
}

fn warned(dir: &Path, opened: Opened, is_known: fn(&Warning) -> bool) -> Opened {
    if opened.merged && opened.trace.dir() != dir {
        let tables = opened.trace.dir().display();
        report(
            "note",
            &format!("{}: cannot take the tables, which are in {tables}", dir.display()),
        );
    }
    if opened.logs_shrank {
        warn(&format!(
            "{}: raw logs were removed or truncated after the merge; using the tables, which are whole",
            dir.display()
        ));
    }
    print_warnings(dir, &opened.trace, is_known);
    opened
}

/// The rule for a command that reads these trace folders, other tools' traces or plain files.
pub fn rule_for(inputs: impl IntoIterator<Item = impl AsRef<Path>>, force: bool) -> Rule {
    inputs.into_iter().fold(Rule::new(force), |rule, path| {
        let path = path.as_ref();
        match Source::find(path) {
            Ok(Some(source)) => rule.reading(source.files()),
            _ if path.is_dir() => rule.reading_trace(path),
            _ => rule.reading([path]),
        }
    })
}
