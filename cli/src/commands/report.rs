use std::path::PathBuf;
use std::{panic, thread};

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
use rankscope_work::stored::Slot;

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
    let work = if args.weak { Work::GrowsWithRanks } else { Work::Fixed };
    let names = Vec::from_iter(traces.iter().map(|(_, name, _)| name));
    let question = format!("report {names:?} {}", args.weak);
    let slot = Slot::of(traces.iter().map(|(.., trace)| &**trace), &question);
    let (html, scaling) = slot.get_or(|| make(&traces, work))?;
    page_file.write(html.as_bytes())?;
    let file = args.output.display().to_string();
    let result =
        serde_json::json!({"file": file, "bytes": html.len(), "work": work, "scaling": scaling});
    output::print_result(args.json, &result, || {
        format!("{} ({})\n", printable(&file), bytes(html.len() as u64))
    })
}

/// The page, and its scaling table. Each trace comes with its threads and its name.
fn make(traces: &[(usize, String, Trace)], work: Work) -> Result<(String, serde_json::Value)> {
    let (count, mut rows, mut parts) = (traces.len(), Vec::new(), Vec::new());
    for (place, (threads, name, trace)) in traces.iter().enumerate() {
        let run = Scope::of_window(Scope::run(trace.meta()), None);
        let (diagnosis, part) = match count - place <= MOST_PARTS {
            true => part(name, trace, &run, count.min(MOST_PARTS))
                .map(|(own, part)| (own, Some(part)))?,
            false => (diagnosis(trace, &run)?, None),
        };
        parts.extend(part);
        let code = Code::within(trace, &Scope::everything(), Scope::run(trace.meta()))?;
        rows.push(ScalingRow::new(name.clone(), trace.meta(), *threads, &diagnosis, &code));
    }
    let scaling = compare(rows, work);
    Ok((page(&parts, &scaling, work), serde_json::to_value(scaling)?))
}

fn part(name: &str, trace: &Trace, run: &Scope, parts: usize) -> Result<(Diagnosis, RunPart)> {
    let request = Request { test: Some(Test::new("pingpong")), ..Request::default() };
    let timeline = &Timeline::open(trace)?;
    // The fit has one thread, and the check mostly.
    let ((fitted, checked), rest) = thread::scope(|threads| {
        let serial = threads.spawn(|| {
            (fit(std::slice::from_ref(trace), &[], &request), check(trace, MOST_REPLAYED_ASIDE))
        });
        let rest = || {
            anyhow::Ok((
                diagnosis(trace, run)?,
                Profile::of(trace)?,
                timeline.raster(cells_per_part(parts))?,
            ))
        };
        let rest = rest();
        (serial.join().unwrap_or_else(|panic| panic::resume_unwind(panic)), rest)
    });
    let fitted = &match fitted {
        Err(FitError::Trace(error)) => return Err(error.into()),
        outcome => outcome,
    };
    let ((diagnosis, profile, raster), checked, meta) = (rest?, &checked?, trace.meta());
    let timeline = (timeline, &raster);
    let results = RunResults {
        name,
        meta,
        profile: &profile,
        diagnosis: &diagnosis,
        checked,
        timeline,
        fitted,
    };
    let part = RunPart::new(&results, parts == 1);
    Ok((diagnosis, part))
}
