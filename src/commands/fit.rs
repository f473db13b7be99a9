use std::path::PathBuf;

use anyhow::{Result, bail};
use rankscope_analysis::samples::fit_traces;
use rankscope_models::{At, Fit, fit_files};
use rankscope_rawlog::settings::DEFAULT_DIR;
use rankscope_viewer::fit::{figure, report, report_on_files};

use crate::{output, traces};

#[derive(clap::Args)]
pub struct Args {
    /// Trace folders, or files of measurements: a table, CSV, or the JSON of a workload
    #[arg(value_name = "INPUT", default_value = DEFAULT_DIR)]
    inputs: Vec<PathBuf>,
    /// Predict the time of a message of this size, such as 4096 or 64KiB
    #[arg(long, value_name = "BYTES[,RANKS]")]
    at: Option<At>,
    /// Which test of a file to fit [default: its first]
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Draw the data and the models into a .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let plot = |fit: &Fit| args.plot.as_ref().map_or(Ok(()), |path| figure(fit).write(path));
    let is_file = |path: &&PathBuf| path.exists() && !path.is_dir();
    if let Some(file) = args.inputs.iter().find(is_file) {
        if let Some(dir) = args.inputs.iter().find(|path| path.is_dir()) {
            let (dir, file) = (dir.display(), file.display());
            bail!("{dir} is a trace and {file} is a file\nfix: fit them one after the other");
        }
        let result = fit_files(&args.inputs, args.test.as_deref(), args.at)?;
        plot(&result.fit)?;
        return output::print_result(args.json, &result, || report_on_files(&result));
    }
    let traces = args.inputs.iter().map(|dir| traces::open(dir)).collect::<Result<Vec<_>>>()?;
    if args.test.is_some() {
        bail!("--test picks among a file's tests, and a trace has none\nfix: leave it out");
    }
    let result = fit_traces(&traces, args.at)?;
    plot(&result.fit)?;
    output::print_result(args.json, &result, || report(&result))
}
