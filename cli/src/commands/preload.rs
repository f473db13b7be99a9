use anyhow::Result;
use serde_json::json;

use crate::{library, output};

#[derive(clap::Args)]
#[command(after_help = "Example: LD_PRELOAD=$(rankscope preload) RANKSCOPE_DIR=trace ./app")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let library = library::unpack(None)?;
    let path = library.path.to_string_lossy();
    output::print_result(args.json, &json!({"path": path}), || format!("{path}\n"))
}
