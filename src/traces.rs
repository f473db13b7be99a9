//! Opens traces for the commands that read them.

use std::path::Path;

use anyhow::Result;
use rankscope_collector::{Opened, Options};
use rankscope_trace::Trace;

use crate::library::cache_dir;
use crate::output::warn;

pub fn open(dir: &Path) -> Result<Trace> {
    Ok(open_with(dir, Options::default())?.trace)
}

/// Merges the logs if that is needed, and prints the trace's warnings.
pub fn open_with(dir: &Path, options: Options) -> Result<Opened> {
    let opened = rankscope_collector::open(
        dir,
        &Options { cache_dir: cache_dir().map(|cache| cache.join("tables")), ..options },
    )?;
    if opened.logs_shrank {
        warn(&format!(
            "{}: raw logs were removed or truncated after the merge; using the tables, which are whole",
            dir.display()
        ));
    }
    opened
        .trace
        .meta()
        .warnings
        .iter()
        .for_each(|warning| warn(&format!("{}: {warning}", dir.display())));
    Ok(opened)
}
