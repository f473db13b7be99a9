use std::path::PathBuf;

use anyhow::Result;
use rankscope_formats::{Format, Target, export};
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_text::format::{count, printable};
use serde_json::json;

use crate::selection::SpanArgs;
use crate::{output, traces};

#[derive(Clone, Copy, clap::ValueEnum)]
enum To {
    /// NAME.prv, with its .pcf and .row
    #[value(alias = "prv")]
    Paraver,
    /// A folder, which gets traces.otf2
    Otf2,
    /// One file, for ui.perfetto.dev
    Perfetto,
    /// A folder, which gets a file for each table
    Csv,
}

#[derive(clap::Args)]
pub struct Args {
    /// The trace folder, or a .prv or .otf2 file
    #[arg(default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// The format
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: To,
    /// The file or the folder to write
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Replace files of the same names
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    span: SpanArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let format = match args.to {
        To::Paraver => Format::Paraver,
        To::Otf2 => Format::Otf2,
        To::Perfetto => Format::Perfetto,
        To::Csv => Format::Csv,
    };
    let target =
        Target::claim(format, &args.output, &mut traces::rule_for([&args.dir], args.force))?;
    let trace = traces::open(&args.dir)?;
    let exported = export(&trace, &args.span.cut(&args.dir, &trace)?, &target)?;
    let files: Vec<_> = exported.files.iter().map(|path| path.to_string_lossy()).collect();
    if !exported.lost.is_empty() {
        output::report(
            "note",
            &format!("{} does not carry {}", args.output.display(), exported.lost.join("; ")),
        );
    }
    let result = json!({"files": files, "calls": exported.calls, "messages": exported.messages, "lost": exported.lost});
    output::print_result(args.json, &result, || {
        let more = if files.len() > 1 {
            format!(" and {} more beside it", files.len() - 1)
        } else {
            String::new()
        };
        format!(
            "{}{more}: written; calls: {}, messages: {}\n",
            printable(&files[0]),
            count(exported.calls),
            count(exported.messages)
        )
    })
}
