use std::path::PathBuf;

use anyhow::{Result, bail};
use rankscope_formats::Source;
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_outputs::trace_folder::holds_trace;
use rankscope_text::format::{count, printable};
use rankscope_trace::TraceError;
use serde_json::json;

use crate::{imports, output, traces};

#[derive(clap::Args)]
pub struct Args {
    /// A .prv, .prv.gz or .otf2 file, or a folder with one; or PyTorch's .json or .json.gz file of each rank
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The trace folder to make
    #[arg(short, long, value_name = "DIR", default_value = DEFAULT_DIR)]
    output: PathBuf,
    /// Replace another import or a prediction in that folder
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let (file, dir) = (&args.files[0], &args.output);
    for file in &args.files {
        file.metadata().map_err(|cause| TraceError::read(file, cause))?;
    }
    let source =
        if args.files.len() > 1 { Source::of_ranks(&args.files) } else { Source::find(file)? };
    let Some(source) = source else {
        if let Some(second) = args.files.get(1) {
            bail!(
                "{}: only PyTorch's .json and .json.gz files can be imported together\nfix: name one trace, and its folder with -o",
                second.display()
            );
        } else if holds_trace(file) {
            bail!(
                "{}: this is a trace folder already\nfix: give it to the other commands as it is",
                file.display()
            );
        }
        bail!(
            "{}: this is neither a Paraver, an OTF2 nor a PyTorch trace\nfix: name a .prv, .prv.gz, .otf2, .json or .json.gz file",
            file.display()
        );
    };
    let trace = match source.imported_in(dir) {
        Some(trace) => trace,
        None => imports::import(
            &source,
            &traces::rule_for(&args.files, args.force).derived_trace(dir)?,
        )?,
    };
    traces::print_warnings(file, &trace, |_| false);
    let (meta, name) = (trace.meta(), dir.to_string_lossy());
    let result = json!({"tables": name, "ranks": meta.ranks.len(), "complete": meta.complete, "rows": meta.rows, "warnings": meta.warnings});
    output::print_result(args.json, &result, || {
        let [calls, messages] =
            ["calls", "messages"].map(|table| count(meta.rows.get(table).copied().unwrap_or(0)));
        let device = meta.rows.get("device").filter(|&&rows| rows > 0);
        let device =
            device.map(|&rows| format!(", GPU events: {}", count(rows))).unwrap_or_default();
        format!(
            "{}: imported; ranks: {}, calls: {calls}, messages: {messages}{device}\nNext: rankscope view {}\n",
            printable(&name),
            meta.ranks.len(),
            output::quoted(&name)
        )
    })
}
