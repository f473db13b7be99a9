use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, bail};
use rankscope_display::plot::PictureFile;
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_merge::{Follower, raw};
use rankscope_outputs::temporary::TempFolder;
use rankscope_query::selection::Scope;
use rankscope_trace::TraceError;
use rankscope_views::terminal::{self, Palette, Subject, Viewer};

use crate::selection::SpanArgs;
use crate::traces;

/// A running job's logs are merged again after this long, or after so many times as long as the
/// last merge took: it competes with the job.
const SHORTEST_REST: Duration = Duration::from_millis(500);
const REST_PER_MERGE: u32 = 4;

#[derive(clap::Args)]
#[command(after_help = "In the viewer, q quits and ? shows the keys.")]
pub struct Args {
    /// The trace folder, or a .prv or .otf2 file; a running job is followed
    #[arg(default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// A second trace, to show below the first
    other: Option<PathBuf>,
    /// Start from a view that the `v` key saved
    #[arg(long, value_name = "FILE")]
    view: Option<PathBuf>,
    /// Press these keys first, such as `Cx` for wait causes and the critical path
    #[arg(
        long,
        value_name = "KEYS",
        allow_hyphen_values = true,
        default_value = "",
        hide_default_value = true
    )]
    keys: String,
    /// Write the screen to a .svg or .png file instead of showing it
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Replace a file that is not an earlier picture
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    span: SpanArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let inputs = [&args.dir].into_iter().chain(&args.other);
    let mut rule = traces::rule_for(inputs, args.force).reading(&args.view);
    let picture = PictureFile::claim_if_named(args.export.as_deref(), &mut rule)?;
    let last = args.other.as_ref().unwrap_or(&args.dir);
    let is_live = args.export.is_none() && raw::is_being_recorded(last);
    let mut follower = Follower::new(last);
    let mut open = |dir: &PathBuf| {
        if is_live && dir == last {
            snapshot(&mut follower, dir)
        } else {
            Ok(Subject::open(traces::open(dir)?, &dir.to_string_lossy())?)
        }
    };
    let (first, second) = (open(&args.dir)?, args.other.as_ref().map(open).transpose()?);
    let scope =
        args.span.scope(&args.dir, first.trace(), Scope::run(first.trace().meta()), None)?;
    if let Some(second) = &second {
        args.span.check_ranks(last, second.trace())?;
    }
    let mut viewer = Viewer::new(first, second, Palette::from_environment(), terminal::size());
    args.view.as_ref().map_or(Ok(()), |path| viewer.load_view(path))?;
    if scope.selected.is_some() {
        viewer.select(&scope);
    }
    if args.export.is_none() {
        terminal::require_terminal()?;
    }
    viewer.type_keys(&args.keys)?;
    if let Some(complaint) = viewer.complaint() {
        bail!("--keys: {complaint}\nfix: try the keys in the viewer first");
    }
    match &picture {
        Some(file) => Ok(viewer.export(file)?),
        None => Ok(terminal::run(viewer, is_live.then(|| follow(follower, last.clone())))?),
    }
}

/// In a folder of its own, since the viewer goes on reading the last one's tables.
fn snapshot(follower: &mut Follower, dir: &Path) -> Result<Subject> {
    let tables = TempFolder::new("rankscope-live-")
        .map_err(|cause| TraceError::Scratch { path: env::temp_dir(), cause })?;
    let trace = follower.snapshot(tables.path())?;
    Ok(Subject::open(trace, &dir.to_string_lossy())?.live(tables))
}

/// A merge that fails, as when a rank is just starting, is tried again.
fn follow(mut follower: Follower, dir: PathBuf) -> Receiver<Subject> {
    let (sender, updates) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let mut rest = SHORTEST_REST;
        loop {
            thread::sleep(rest);
            let (start, is_running) = (Instant::now(), raw::is_being_recorded(&dir));
            let ended = || {
                let trace = traces::open_quietly(&dir)?.with_calls(&dir)?;
                Ok(Subject::open(trace, &dir.to_string_lossy())?)
            };
            let subject = if is_running { snapshot(&mut follower, &dir) } else { ended() };
            rest = SHORTEST_REST.max(start.elapsed() * REST_PER_MERGE);
            if subject.is_ok_and(|subject| sender.send(subject).is_err() || !is_running) {
                return;
            }
        }
    });
    updates
}
