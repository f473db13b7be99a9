use std::path::PathBuf;

use anyhow::Result;
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_profile::Profile;
use rankscope_query::selection::Scope;

use crate::selection::SelectionArgs;
use crate::{output, traces};

#[derive(clap::Args)]
pub struct Args {
    /// The trace folder, or a .prv or .otf2 file
    #[arg(default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// Print every row, not just the top ones
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let trace = traces::open_even_a_profile(&args.dir)?;
    // Totals have no times to select by.
    let trace =
        if args.selection.has_times() { trace.with_calls(&args.dir)?.into() } else { trace };
    let profile = Profile::within(
        &trace,
        &args.selection.scope(&args.dir, &trace, Scope::everything().window)?,
    )?;
    output::print_result(args.json, &profile, || rankscope_views::summary::text(&profile, args.all))
}
