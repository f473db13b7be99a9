use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use rankscope_profile::Profile;
use rankscope_profile::code::Work;
use rankscope_query::selection::Scope;
use rankscope_waits::diff::Diff;
use rankscope_waits::{Diagnosis, diagnosis};
use serde::Serialize;

use crate::selection::SelectionArgs;
use crate::{output, traces};

#[derive(clap::Args)]
pub struct Args {
    /// The trace to compare with
    a: PathBuf,
    /// The new trace
    b: PathBuf,
    /// Exit with 1 if B takes more than this much longer than A
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_over: Option<f64>,
    /// The work grows with the number of ranks
    #[arg(long)]
    weak: bool,
    /// Print every row, not just the top ones
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(Serialize)]
struct Verdict {
    #[serde(flatten)]
    diff: Diff,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed: Option<bool>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
    number.filter(|percent| percent.is_finite() && *percent >= 0.0).ok_or("write it as 5 or 2.5%")
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (a, b) = (measure(args, &args.a)?, measure(args, &args.b)?);
    let work = if args.weak { Work::GrowsWithRanks } else { Work::Fixed };
    let diff = Diff::of([(&a.0, &a.1), (&b.0, &b.1)], work);
    let failed =
        args.fail_over.map(|limit| diff.b.duration_s > diff.a.duration_s * (1.0 + limit / 100.0));
    let verdict = Verdict { diff, failed };
    output::print_result(args.json, &verdict, || {
        let text = rankscope_views::diff::text(
            &verdict.diff,
            [&args.a.to_string_lossy(), &args.b.to_string_lossy()],
            args.all,
        );
        let gate = args.fail_over.zip(failed).map(|(limit, failed)| match failed {
            true => format!("\nFailed: B takes over {limit}% longer than A.\n"),
            false => format!("\nPassed: B takes at most {limit}% longer than A.\n"),
        });
        text + &gate.unwrap_or_default()
    })?;
    Ok(ExitCode::from(u8::from(failed == Some(true))))
}

fn measure(args: &Args, dir: &Path) -> Result<(Profile, Diagnosis)> {
    let trace = traces::open(dir)?;
    // A run that died early would pass as a fast one.
    if args.fail_over.is_some() && !trace.meta().complete {
        bail!(
            "{}: the trace is partial, so its duration cannot decide --fail-over\nfix: record a run that finishes, or leave the flag out",
            dir.display()
        );
    }
    let scope = args.selection.scope(dir, &trace, Scope::run(trace.meta()))?;
    Ok((Profile::within(&trace, &scope)?, diagnosis(&trace, &scope)?))
}
