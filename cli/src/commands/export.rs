use std::path::PathBuf;

use anyhow::{Result, bail};
use rankscope_formats::{Cut, Format, Target, export};
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_text::format::{count, printable};
use rankscope_trace::rows::Sample;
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
    /// The samples as folded stacks, for flame graphs
    Folded,
    /// The samples, for `go tool pprof`
    Pprof,
    /// The samples, for profiler.firefox.com
    Firefox,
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
    /// Leave out the samples
    #[arg(long)]
    no_samples: bool,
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
        To::Folded => Format::Folded,
        To::Pprof => Format::Pprof,
        To::Firefox => Format::Firefox,
    };
    let only_samples = format.has_only_samples();
    if only_samples && args.no_samples {
        bail!("this format holds only samples\nfix: leave out --no-samples");
    }
    let target =
        Target::claim(format, &args.output, &mut traces::rule_for([&args.dir], args.force))?;
    // Totals have no times to select by.
    let trace = match only_samples && !args.span.has_times() {
        true => traces::open_even_a_profile(&args.dir)?,
        false => traces::open(&args.dir)?.into(),
    };
    if only_samples && trace.table::<Sample>()?.rows() == 0 {
        bail!(
            "{}: has no samples\nfix: record it again with sampling on, or export it to perfetto, paraver, otf2 or csv",
            args.dir.display()
        );
    }
    let cut = Cut { has_samples: !args.no_samples, ..args.span.cut(&args.dir, &trace)? };
    let exported = export(&trace, &cut, &target)?;
    let files: Vec<_> = exported.files.iter().map(|path| path.to_string_lossy()).collect();
    if !exported.lost.is_empty() {
        output::report(
            "note",
            &format!("{} does not carry {}", args.output.display(), exported.lost.join("; ")),
        );
    }
    let result = json!({"files": files, "calls": exported.calls, "messages": exported.messages, "samples": exported.samples, "lost": exported.lost});
    output::print_result(args.json, &result, || {
        let more = if files.len() > 1 {
            format!(" and {} more beside it", files.len() - 1)
        } else {
            String::new()
        };
        let counts = [
            ("calls", exported.calls, !only_samples),
            ("messages", exported.messages, !only_samples),
            ("samples", exported.samples, exported.samples > 0),
        ];
        let shown = counts.into_iter().filter(|&(_, _, is_shown)| is_shown);
        let counts = Vec::from_iter(shown.map(|(what, all, _)| format!("{what}: {}", count(all))));
        format!("{}{more}: written; {}\n", printable(&files[0]), counts.join(", "))
    })
}
