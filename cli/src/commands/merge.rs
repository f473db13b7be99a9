use std::path::PathBuf;

use anyhow::{Result, bail};
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_merge::{Options, gather_for_one};
use rankscope_text::format::{count, printable};
use serde_json::json;

use crate::team::{self, Company, TeamArgs};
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
    #[command(flatten)]
    team: TeamArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let options = Options { force: args.force, states: args.states, ..Options::default() };
    let opened = match args.team.join(&args.dir)? {
        Company::Alone => Some(traces::merge(&args.dir, options)?),
        Company::Apart { rank, patience } => {
            gather_for_one(&args.dir, rank, patience)?;
            (rank == 0).then(|| traces::merge(&args.dir, options)).transpose()?
        }
        Company::Together(team) => {
            team::run(team, |team| traces::merge_together(&args.dir, options, team))?
        }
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
