use std::path::PathBuf;

use anyhow::Result;
use rankscope_analysis::samples::fit_traces;
use rankscope_models::At;
use rankscope_rawlog::settings::DEFAULT_DIR;
use rankscope_viewer::fit::{plot, report};

use crate::{output, traces};

#[derive(clap::Args)]
pub struct Args {
    /// Trace folders
    #[arg(value_name = "INPUT", default_value = DEFAULT_DIR)]
    inputs: Vec<PathBuf>,
    /// Predict the time of a message of this size, such as 4096 or 64KiB
    #[arg(long, value_name = "BYTES[,RANKS]")]
    at: Option<At>,
    /// Draw the data and the models into a .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let traces = args.inputs.iter().map(|dir| traces::open(dir)).collect::<Result<Vec<_>>>()?;
    let result = fit_traces(&traces, args.at)?;
    if let Some(path) = &args.plot {
        plot(&result.fit, path)?;
    }
    output::print_result(args.json, &result, || report(&result))
}
