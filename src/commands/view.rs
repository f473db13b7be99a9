use std::path::PathBuf;

use anyhow::Result;
use rankscope_rawlog::settings::DEFAULT_DIR;

use crate::traces;

#[derive(clap::Args)]
#[command(after_help = "In the viewer, q quits and ? shows the keys.")]
pub struct Args {
    /// The trace folder
    #[arg(default_value = DEFAULT_DIR)]
    dir: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    Ok(rankscope_viewer::terminal::run(&traces::open(&args.dir)?, &args.dir.to_string_lossy())?)
}
