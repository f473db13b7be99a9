//! Imports other tools' traces, into a folder of the user's or into the cache.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rankscope_formats::Source;
use rankscope_merge::folder;
use rankscope_outputs::temporary::TempFolder;
use rankscope_outputs::trace_folder::{Holding, holding};
use rankscope_outputs::{Rule, TraceOutput};
use rankscope_trace::Trace;
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::{cache, derived, output};

/// The hidden command that reads OTF2. The library crashes on some damaged files.
pub const APART: &str = "import-apart";
const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 3600);
/// An import of this size takes long enough to be announced.
const LARGE_BYTES: u64 = 200 << 20;

#[derive(clap::Args)]
pub struct ApartArgs {
    anchor: PathBuf,
    dir: PathBuf,
}

/// Leaves the error to its parent.
pub fn run_apart(args: &ApartArgs) -> Result<ExitCode> {
    if !fs::read_dir(&args.dir).is_ok_and(|mut entries| entries.next().is_none()) {
        bail!("{}: this is no empty folder\nfix: use `rankscope import`", args.dir.display());
    }
    // Left alone, it would fill the draft again that its parent removed.
    let draft = TempFolder::adopt(&args.dir)?;
    set_parent_process_death_signal(Some(Signal::TERM))?;
    match Source::Otf2(args.anchor.clone()).import(draft.path()) {
        Ok(_) => {
            draft.keep();
            Ok(ExitCode::SUCCESS)
        }
        Err(error) => output::print(&error.to_string()).map(|()| ExitCode::FAILURE),
    }
}

pub fn import(source: &Source, output: &TraceOutput) -> Result<Trace> {
    let draft = output.draft()?;
    let drafted = match source {
        Source::Paraver(_) | Source::PyTorch(_) => source.import(draft.path())?,
        Source::Otf2(anchor) => import_apart(anchor, draft.path())?,
    };
    let _lock = derived::lock(output.dir())?;
    // Another command may have done the same meanwhile, and be reading its tables.
    if let Some(trace) = source.imported_in(output.dir()) {
        return Ok(trace);
    }
    derived::publish(output, draft.path(), drafted.meta().clone())?;
    Ok(Trace::open(output.dir())?)
}

fn import_apart(anchor: &Path, dir: &Path) -> Result<Trace> {
    let run = |program| {
        Command::new(program).args([APART, "--"]).args([anchor, dir]).stdin(Stdio::null()).output()
    };
    let name = anchor.display();
    let ended = std::env::current_exe().and_then(run).map_err(|cause| {
        anyhow!("{name}: cannot start the process that reads it: {cause}\nfix: check the limit on processes")
    })?;
    match ended.status.signal() {
        _ if ended.status.success() => Ok(Trace::open(dir)?),
        None if !ended.stdout.is_empty() => bail!("{}", String::from_utf8_lossy(&ended.stdout)),
        Some(signal_hook::consts::SIGKILL) => {
            bail!("{name}: the process that read it was killed\nfix: check the limit on memory")
        }
        _ => bail!(
            "{name}: the OTF2 library crashed on it ({}), so the archive is damaged\nfix: copy the whole archive again, and try it with otf2-print",
            ended.status
        ),
    }
}

/// Imports it only if it has changed since the last time.
pub fn cached(source: &Source) -> Result<Trace> {
    let path = source.path();
    let Some(cache) = cache::folder("imports") else {
        bail!(
            "{}: there is no cache folder to import it into\nfix: use `rankscope import` with -o",
            path.display()
        );
    };
    let dir = folder::place_in_cache(&cache, path)?;
    let trace = match source.imported_in(&dir) {
        Some(trace) => trace,
        None => {
            forget_unused(&cache);
            if path.metadata().is_ok_and(|file| file.len() > LARGE_BYTES) {
                let text = format!(
                    "{} into {}; `rankscope import` takes another place",
                    path.display(),
                    dir.display()
                );
                output::report("importing", &text);
            }
            remove_if_damaged(&dir);
            import(source, &Rule::new(true).derived_trace(&dir)?)?
        }
    };
    let _ =
        fs::File::open(&dir).and_then(|folder| folder.set_modified(std::time::SystemTime::now()));
    Ok(trace)
}

/// The rule would take what is left of it for a recorded trace, or for someone's files.
fn remove_if_damaged(dir: &Path) {
    if dir.exists()
        && let Ok(_lock) = folder::lock(dir)
        && holding(dir) != Holding::Derived
    {
        let _ = folder::remove_trace(dir);
    }
}

fn forget_unused(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|about| about.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if age > Some(KEPT_FOR) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
