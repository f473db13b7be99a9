//! Imports other tools' traces, into a folder of the user's or into the cache.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rankscope_collector::folder;
use rankscope_formats::Source;
use rankscope_trace::{Trace, TraceError};

use crate::library::cache_dir;
use crate::output;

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
    match Source::Otf2(args.anchor.clone()).import(&args.dir) {
        Ok(_) => Ok(ExitCode::SUCCESS),
        Err(error) => output::print(&error.to_string()).map(|()| ExitCode::FAILURE),
    }
}

/// A folder that is made for it is gone again if it fails.
pub fn import(source: &Source, dir: &Path) -> Result<Trace> {
    let is_new = !dir.exists();
    fs::create_dir_all(dir).map_err(|cause| TraceError::write(dir, cause))?;
    let imported = match source {
        Source::Paraver(_) => source.import(dir).map_err(Into::into),
        Source::Otf2(anchor) => import_apart(anchor, dir),
    };
    if imported.is_err() && is_new && !folder::holds_trace(dir) {
        let _ = fs::remove_dir_all(dir);
    }
    imported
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
    let Some(cache) = cache_dir().map(|it| it.join("imports")) else {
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
            if path.metadata().is_ok_and(|it| it.len() > LARGE_BYTES) {
                let text = format!(
                    "{} into {}; `rankscope import` takes another place",
                    path.display(),
                    dir.display()
                );
                output::report("importing", &text);
            }
            import(source, &dir)?
        }
    };
    let _ = fs::File::open(&dir).and_then(|it| it.set_modified(std::time::SystemTime::now()));
    Ok(trace)
}

fn forget_unused(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age > Some(KEPT_FOR) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
