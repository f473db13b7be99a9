use std::path::PathBuf;

use anyhow::Result;
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_query::selection::Scope;
use rankscope_waits::diagnosis;

use crate::selection::SelectionArgs;
use crate::{output, traces};

#[derive(clap::Args)]
pub struct Args {
    /// The trace folder, or a .prv or .otf2 file
    #[arg(default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// Include start-up and shutdown, as BSC's tools do
    #[arg(long)]
    whole: bool,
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
    let trace = traces::open(&args.dir)?;
    let window = if args.whole { Scope::whole(trace.meta()) } else { Scope::run(trace.meta()) };
    let diagnosis = diagnosis(&trace, &args.selection.scope(&args.dir, &trace, window)?)?;
    output::print_result(args.json, &diagnosis, || {
        rankscope_views::diagnosis::text(&diagnosis, args.all)
    })
}
