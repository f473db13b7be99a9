use std::path::PathBuf;

use anyhow::Result;
use rankscope_analysis::profile::Profile;
use rankscope_rawlog::settings::DEFAULT_DIR;

use crate::{output, traces};

#[derive(clap::Args)]
pub struct Args {
    /// The trace folder
    #[arg(default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// Print every row, not just the top ones
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let profile = Profile::of(&traces::open(&args.dir)?)?;
    output::print_result(args.json, &profile, || {
        rankscope_viewer::summary::text(&profile, args.all)
    })
}
