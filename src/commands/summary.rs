use std::path::PathBuf;

use anyhow::Result;
use rankscope_analysis::profile::Profile;
use rankscope_analysis::selection::Scope;
use rankscope_rawlog::settings::DEFAULT_DIR;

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
        if args.selection.has_times() { traces::with_calls(&args.dir, trace)? } else { trace };
    let profile = Profile::within(
        &trace,
        &args.selection.scope(&args.dir, &trace, Scope::everything().window)?,
    )?;
    output::print_result(args.json, &profile, || {
        rankscope_viewer::summary::text(&profile, args.all)
    })
}
