use std::path::PathBuf;

use anyhow::{Result, bail};
use rankscope_collector::Options;
use rankscope_display::format::{count, printable};
use rankscope_rawlog::settings::DEFAULT_DIR;
use serde_json::json;

use crate::{output, traces};

#[derive(clap::Args)]
pub struct Args {
    /// The trace folder
    #[arg(default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// Make the tables again even if they are up to date
    #[arg(long)]
    force: bool,
    /// Add queue depths, derived from the messages, to the states table
    #[arg(long)]
    states: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let opened = traces::open_with(
        &args.dir,
        Options { force: args.force, states: args.states, ..Options::default() },
    )?;
    let (meta, tables) = (opened.trace.meta(), opened.trace.dir().to_string_lossy());
    if !opened.merged && (args.force || (args.states && !meta.derived_states)) {
        bail!(
            "{tables}: has tables, but no raw logs to merge again\nfix: put its raw/ folder back"
        );
    }
    let result = json!({"tables": tables, "merged": opened.merged, "ranks": meta.ranks.len(), "complete": meta.complete, "rows": meta.rows});
    output::print_result(args.json, &result, || {
        let rows = |table| count(meta.rows.get(table).copied().unwrap_or(0));
        let state = if opened.merged { "merged" } else { "up to date" };
        format!(
            "{}: {state}; ranks: {}, calls: {}, messages: {}\n",
            printable(&tables),
            meta.ranks.len(),
            rows("calls"),
            rows("messages")
        )
    })
}
