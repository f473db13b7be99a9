use std::path::PathBuf;

use anyhow::{Result, bail};
use rankscope_checks::{MOST_REPLAYED_ASIDE, check};
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_models::{FitError, Request, Test, fit};
use rankscope_outputs::Kind;
use rankscope_profile::Profile;
use rankscope_profile::code::Code;
use rankscope_query::Lanes;
use rankscope_query::selection::Scope;
use rankscope_text::format::{bytes, printable};
use rankscope_timeline::Timeline;
use rankscope_trace::Trace;
use rankscope_views::page::{MOST_PARTS, RunPart, RunResults, cells_per_part, page};
use rankscope_waits::scaling::{ScalingRow, Work, compare};
use rankscope_waits::{Diagnosis, diagnosis};

use crate::{output, traces};

const MOST_TRACES: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Trace folders; several are compared for their scaling
    #[arg(value_name = "DIR", default_value = DEFAULT_DIR)]
    dirs: Vec<PathBuf>,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html", default_value = "rankscope-report.html")]
    output: PathBuf,
    /// The work grows with the number of ranks
    #[arg(long)]
    weak: bool,
    /// Replace a file that is not an earlier report
    #[arg(long)]
    force: bool,
    /// Print JSON, with the scaling table
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if args.dirs.len() > MOST_TRACES {
        bail!(
            "{} traces are more than the limit of {MOST_TRACES}\nfix: name fewer",
            args.dirs.len()
        );
    }
    let page_file = traces::rule_for(&args.dirs, args.force).file(&args.output, Kind::Report)?;
    let mut traces = Vec::new();
    for dir in &args.dirs {
        let trace = traces::open(dir)?;
        traces.push((Lanes::of(trace.meta()).all().len(), dir.display().to_string(), trace));
    }
    traces.sort_by_key(|(threads, ..)| *threads);
    let (count, mut rows, mut parts) = (traces.len(), Vec::new(), Vec::new());
    for (place, (threads, name, trace)) in traces.into_iter().enumerate() {
        let diagnosis = diagnosis(&trace, &Scope::of_window(Scope::run(trace.meta()), None))?;
        if count - place <= MOST_PARTS {
            parts.push(part(&name, &trace, &diagnosis, count.min(MOST_PARTS))?);
        }
        let code = Code::within(&trace, &Scope::everything(), Scope::run(trace.meta()))?;
        rows.push(ScalingRow::new(name, trace.meta(), threads, &diagnosis, &code));
    }
    let work = if args.weak { Work::GrowsWithRanks } else { Work::Fixed };
    let scaling = compare(rows, work);
    let html = page(&parts, &scaling, work);
    page_file.write(html.as_bytes())?;
    let file = args.output.display().to_string();
    let result =
        serde_json::json!({"file": file, "bytes": html.len(), "work": work, "scaling": scaling});
    output::print_result(args.json, &result, || {
        format!("{} ({})\n", printable(&file), bytes(html.len() as u64))
    })
}

fn part(name: &str, trace: &Trace, diagnosis: &Diagnosis, parts: usize) -> Result<RunPart> {
    let request = Request { test: Some(Test::new("pingpong")), ..Request::default() };
    let fitted = match fit(std::slice::from_ref(trace), &[], &request) {
        Err(FitError::Trace(error)) => return Err(error.into()),
        outcome => outcome,
    };
    let checked = &check(trace, MOST_REPLAYED_ASIDE)?;
    let (profile, timeline) = (&Profile::of(trace)?, &Timeline::open(trace)?);
    let timeline = (timeline, &timeline.raster(cells_per_part(parts))?);
    Ok(RunPart::new(
        &RunResults {
            name,
            meta: trace.meta(),
            profile,
            diagnosis,
            checked,
            timeline,
            fitted: &fitted,
        },
        parts == 1,
    ))
}
