use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use rankscope_job::launcher;
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_merge::{Member, Options};
use rankscope_text::format::{count, printable};
use serde_json::json;

use crate::{output, traces};

#[derive(clap::Args)]
#[command(after_help = "Under a launcher, the ranks share the work: srun rankscope merge DIR")]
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
    /// Do not share the work, though a launcher started this process
    #[arg(long)]
    alone: bool,
    /// Under a launcher, give up on a rank that has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u64).range(2..))]
    patience: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// `None` outside a launcher.
fn member(args: &Args) -> Option<Member> {
    let rank = launcher::rank().filter(|_| !args.alone)?;
    let (size, job) =
        (launcher::size().filter(|&size| size > rank)?, launcher::job().unwrap_or_default());
    Some(Member { rank, size, job, patience: Duration::from_secs(args.patience) })
}

pub fn run(args: &Args) -> Result<()> {
    let options = Options { force: args.force, states: args.states, ..Options::default() };
    let opened = match member(args) {
        Some(member) => traces::merge_together(&args.dir, options, member)?,
        None => Some(traces::merge(&args.dir, options)?),
    };
    let Some(opened) = opened else { return Ok(()) };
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
