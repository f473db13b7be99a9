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
    /// A .prv, .prv.gz or .otf2 file, or a folder with one
    file: PathBuf,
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
    let (file, dir) = (&args.file, &args.output);
    file.metadata().map_err(|cause| TraceError::read(file, cause))?;
    let Some(source) = Source::find(file)? else {
        if holds_trace(file) {
            bail!(
                "{}: this is a trace folder already\nfix: give it to the other commands as it is",
                file.display()
            );
        }
        bail!(
            "{}: this is neither a Paraver nor an OTF2 trace\nfix: name a .prv, .prv.gz or .otf2 file",
            file.display()
        );
    };
    let trace = match source.imported_in(dir) {
        Some(trace) => trace,
        None => {
            imports::import(&source, &traces::rule_for([file], args.force).derived_trace(dir)?)?
        }
    };
    traces::print_warnings(file, &trace, |_| false);
    let (meta, name) = (trace.meta(), dir.to_string_lossy());
    let result = json!({"tables": name, "ranks": meta.ranks.len(), "complete": meta.complete, "rows": meta.rows, "warnings": meta.warnings});
    output::print_result(args.json, &result, || {
        let [calls, messages] =
            ["calls", "messages"].map(|table| count(meta.rows.get(table).copied().unwrap_or(0)));
        format!(
            "{}: imported; ranks: {}, calls: {calls}, messages: {messages}\nNext: rankscope view {}\n",
            printable(&name),
            meta.ranks.len(),
            output::quoted(&name)
        )
    })
}
