use std::path::PathBuf;

use anyhow::{Result, bail};
use rankscope_display::markup::Markup;
use rankscope_display::plot::PictureFile;
use rankscope_formats::Source;
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_models::{At, ModelKind, Options, Request, Test, files, fit};
use rankscope_simulation::machine::MachineOutput;
use rankscope_text::parse_bytes;
use rankscope_views::fit::{figure, listing, report};

use crate::{output, traces};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "tex")]
    Latex,
}

#[derive(clap::Args)]
pub struct Args {
    /// Trace folders; the output of OSU's benchmarks, Intel's, NetPIPE, nccl-tests or a workload; or CSV
    #[arg(value_name = "INPUT", default_value = DEFAULT_DIR)]
    inputs: Vec<PathBuf>,
    /// Predict the time for this size, such as 4096 or 64KiB, and this number of ranks
    #[arg(long, value_name = "BYTES[,RANKS]")]
    at: Option<At>,
    /// What to fit, such as allreduce [default: messages or a ping-pong, or else the first]
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Use only the times on this number of ranks
    #[arg(long, value_name = "N")]
    ranks: Option<u32>,
    /// Fit only hockney, xu-hwang, gunawan-cai or piecewise
    #[arg(long, value_name = "NAME")]
    model: Option<ModelKind>,
    /// Split Gunawan-Cai at this size [default: a recorded cache's, or else a fitted one]
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes, aliases = ["split", "cache-size"])]
    cache: Option<u64>,
    /// The column of times, in a table with several
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// The decimal mark, where a file does not show it
    #[arg(long, value_name = "MARK", value_parser = [".", ","])]
    decimal: Option<String>,
    /// Draw the data, the models and the residuals into a .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Replace a file that is not an earlier picture
    #[arg(long)]
    force: bool,
    /// Put the best model into this machine file, and keep what else it holds
    #[arg(long, value_name = "MACHINE.toml")]
    save: Option<PathBuf>,
    /// Show the tables that were found in the files, and fit nothing
    #[arg(long, conflicts_with_all = ["at", "test", "ranks", "model", "cache", "plot", "save"])]
    list: bool,
    /// How to print the result
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let mut rule = traces::rule_for(&args.inputs, args.force);
    let plot = PictureFile::claim_if_named(args.plot.as_deref(), &mut rule)?;
    let machine =
        args.save.as_ref().map(|path| MachineOutput::claim(path, &mut rule)).transpose()?;
    let as_json = args.json || args.format == Format::Json;
    // What is missing is reported as a trace, unless it is named like a file. JSON is a benchmark's.
    let is_trace = |path: &&PathBuf| {
        path.is_dir()
            || (!path.exists() && path.extension().is_none())
            || !matches!(Source::find(path), Ok(None | Some(Source::PyTorch(_))))
    };
    let (dirs, paths): (Vec<_>, Vec<_>) = args.inputs.iter().partition(is_trace);
    let decimal = args.decimal.as_ref().and_then(|mark| mark.chars().next());
    let reading = files::Reading { column: args.column.clone(), decimal };
    let files =
        paths.iter().map(|path| files::read(path, &reading)).collect::<Result<Vec<_>, _>>()?;
    if args.list {
        if let Some(dir) = dirs.first() {
            bail!(
                "{}: --list is for files\nfix: leave it out; the fit of a trace names its other tests",
                dir.display()
            );
        }
        let json = serde_json::json!({ "files": files });
        return output::print_result(as_json, &json, || listing(&files));
    }
    let traces = dirs.iter().map(|dir| traces::open(dir)).collect::<Result<Vec<_>>>()?;
    let options =
        Options { split_bytes: args.cache, model: args.model, at: args.at, caches: Vec::new() };
    let request = Request { test: args.test.as_deref().map(Test::new), ranks: args.ranks, options };
    let fitted = fit(&traces, &files, &request)?;
    if let Some(file) = &plot {
        figure(&fitted.main.fit).write(file)?;
    }
    if let Some(file) = &machine {
        let tables = file.save(&Vec::from_iter(fitted.all()))?;
        let tables = Vec::from_iter(tables.iter().map(ToString::to_string)).join(", ");
        output::report("saved", &format!("{}: {tables}", file.path().display()));
    }
    let markup = match args.format {
        Format::Markdown => Some(Markup::Markdown),
        Format::Latex => Some(Markup::Latex),
        Format::Text | Format::Json => None,
    };
    output::print_result(as_json, &fitted, || report(&fitted, markup))
}
