//! A trace folder's tables: merging when they are missing or stale, all or nothing, and removing them.

use std::fs;
use std::io;
use std::io::ErrorKind::{
    NotFound, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull,
};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rankscope_outputs::trace_folder::{has_foreign_meta, holds_trace};
use rankscope_rawlog::files::has_logs;
use rankscope_trace::rows::TABLES;
use rankscope_trace::{Meta, RankInfo, Trace, TraceError, TraceFolder};
use rankscope_work::{Meter, Steps, Team};
use rustc_hash::FxHashSet;

use crate::logs::{Inventory, LogFolder};
use crate::merge::merge;
use crate::raw::{self, local_dir_note, remove_logs};
use crate::{Lock, MergeError};

const LOCK: &str = ".lock";
/// For work in progress, under the [`lock`].
pub const STAGING_DIR: &str = ".merging";

#[derive(Default)]
pub struct Options {
    /// Merge even if the tables are up to date.
    pub force: bool,
    /// Add the queue depths derived from the messages.
    pub states: bool,
    /// Where the tables of a trace go whose own folder cannot be written.
    pub cache_dir: Option<PathBuf>,
    pub meter: Arc<Meter>,
}

pub struct Opened {
    pub trace: TraceFolder,
    /// The tables were made by this call.
    pub merged: bool,
    /// Some raw logs have gone since, so the tables were kept.
    pub logs_shrank: bool,
}

/// Opens a trace, merging it first if that is needed.
pub fn open(dir: &Path, options: &Options) -> Result<Opened, MergeError> {
    let inventory = checked_inventory(dir)?;
    if let Some(opened) = open_if_current(dir, &inventory, options)? {
        return Ok(opened);
    }
    let logs = LogFolder::of(dir);
    let in_place = || merge_into(&logs, dir, options, None);
    let Some(cache) = &options.cache_dir else { return in_place() };
    let has_room = |place| options.force || inventory.has_room_for_tables(place);
    if has_room(dir) {
        match in_place() {
            Err(MergeError::InTheWay(_)) => {}
            Err(MergeError::Trace(TraceError::Write { cause, .. })) if is_refusal(&cause) => {}
            result => return result,
        }
    }
    let out = place_in_cache(cache, dir)?;
    fs::create_dir_all(&out).map_err(|cause| TraceError::write(&out, cause))?;
    if let Some(opened) = open_if_made_from(&out, &inventory, options)? {
        return Ok(opened);
    } else if !has_room(&out) {
        return Err(MergeError::NoRoom { dir: dir.to_owned(), cache: cache.clone() });
    }
    merge_into(&logs, &out, options, None)
}

/// Another folder may do better.
fn is_refusal(cause: &io::Error) -> bool {
    matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem | StorageFull | QuotaExceeded)
}

/// Tables in another folder than their logs' may be those of an earlier run.
fn open_if_made_from(
    out: &Path,
    inventory: &Inventory,
    options: &Options,
) -> Result<Option<Opened>, MergeError> {
    let is_current =
        Meta::read(out).is_ok_and(|meta| inventory.is_unchanged_since(&meta.raw_fingerprint));
    if is_current { open_if_current(out, inventory, options) } else { Ok(None) }
}

/// Merges into the folder `out`, and leaves the trace's own alone.
pub fn merge_elsewhere(dir: &Path, out: &Path) -> Result<Trace, MergeError> {
    let opened = merge_into(&LogFolder::of(dir), out, &Options::default(), None)?;
    Ok(opened.trace.with_calls(dir)?)
}

/// The folder in a cache for what is made from `source`.
pub fn place_in_cache(cache: &Path, source: &Path) -> Result<PathBuf, TraceError> {
    let path = source.canonicalize().map_err(|cause| TraceError::read(source, cause))?;
    Ok(cache.join(format!("{:08x}", crc32fast::hash(path.as_os_str().as_encoded_bytes()))))
}

pub(crate) fn merge_into(
    logs: &LogFolder,
    out: &Path,
    options: &Options,
    team: Option<&Team>,
) -> Result<Opened, MergeError> {
    let dir = logs.trace_dir.as_path();
    if has_foreign_meta(out) {
        return Err(MergeError::InTheWay(out.join(Meta::FILE)));
    }
    let _lock = lock(out).map_err(|cause| TraceError::write(out, cause))?;
    // Whoever held the lock may have done the work.
    let mut inventory = checked_inventory(dir)?;
    let open = if dir == out { open_if_current } else { open_if_made_from };
    if let Some(opened) = open(out, &inventory, options)? {
        return Ok(opened);
    }
    if dir == out && !inventory.is_running() {
        raw::pack_finished(dir);
        inventory = Inventory::of(dir)?;
    }
    let states = options.states || Meta::read(out).is_ok_and(|meta| meta.derived_states);
    // Each rank would see a running job's logs at another moment.
    let team = team.filter(|_| !inventory.is_running());
    let staging = out.join(STAGING_DIR);
    let steps = Steps { folder: Some(&staging), team, meter: Some(&options.meter) };
    let made = match merge(logs, &inventory, &steps, states) {
        // What was done stays, for the next try.
        Err(cause @ MergeError::Trace(TraceError::Stalled { .. } | TraceError::Left(_))) => {
            return Err(cause);
        }
        Ok(meta) if dir == out && is_of_other_run(dir, &meta) => {
            Err(MergeError::OtherRun(dir.to_owned()))
        }
        made => made,
    };
    conclude(out, made)?;
    Ok(Opened { trace: TraceFolder::open(out)?, merged: true, logs_shrank: false })
}

/// Tables may be all that is left of their run.
fn is_of_other_run(dir: &Path, new: &Meta) -> bool {
    let processes = |meta: &Meta| {
        let host = |rank: &RankInfo| Some(meta.hosts.get(rank.host? as usize)?.name.clone());
        FxHashSet::from_iter(meta.ranks.iter().filter_map(|rank| Some((host(rank)?, rank.pid))))
    };
    Meta::read(dir).is_ok_and(|old| processes(&old).is_disjoint(&processes(new)))
}

/// `make` writes the new tables into the folder that it gets. The caller holds the [`lock`].
pub fn replace_tables<E: From<TraceError>>(
    dir: &Path,
    make: impl FnOnce(&Path) -> Result<Meta, E>,
) -> Result<(), E> {
    let staging = dir.join(STAGING_DIR);
    let _ = fs::remove_dir_all(&staging);
    fs::create_dir(&staging).map_err(|cause| TraceError::write(&staging, cause))?;
    conclude(dir, make(&staging))
}

/// Puts the staged tables in place if they were made, and clears up.
fn conclude<E: From<TraceError>>(dir: &Path, made: Result<Meta, E>) -> Result<(), E> {
    let staging = dir.join(STAGING_DIR);
    let result = made.and_then(|meta| {
        meta.write(&staging)?;
        Ok(publish(&staging, dir).map_err(|cause| TraceError::write(dir, cause))?)
    });
    let _ = fs::remove_dir_all(&staging);
    result
}

pub(crate) fn check_folder(dir: &Path) -> Result<(), MergeError> {
    match fs::metadata(dir) {
        Err(cause) if cause.kind() == NotFound => Err(MergeError::NoFolder(dir.to_owned())),
        Err(cause) => Err(TraceError::read(dir, cause).into()),
        Ok(metadata) if !metadata.is_dir() => Err(MergeError::NotAFolder(dir.to_owned())),
        Ok(_) => Ok(()),
    }
}

pub(crate) fn checked_inventory(dir: &Path) -> Result<Inventory, MergeError> {
    check_folder(dir)?;
    let inventory = Inventory::of(dir)?;
    if !inventory.has_logs() && !dir.join(Meta::FILE).exists() {
        if local_dir_note(dir).exists() {
            return Err(MergeError::NotGathered(dir.to_owned()));
        }
        let children = fs::read_dir(dir).into_iter().flatten().flatten().take(1000);
        let parent = dir.parent().map(Path::to_owned);
        let near = parent.into_iter().chain(children.map(|entry| entry.path()));
        let hint = near.chain(last_set_aside(dir)).find(|near| holds_trace(near));
        return Err(MergeError::NoTrace { dir: dir.to_owned(), hint });
    }
    Ok(inventory)
}

/// Where `record` moves an earlier trace to, with numbers from 1.
pub fn set_aside_name(dir: &Path, number: u32) -> PathBuf {
    let mut name = dir.file_name().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    // A link points to where the user wants traces to be.
    if dir.is_symlink() { dir.join(name) } else { dir.with_file_name(name) }
}

fn last_set_aside(dir: &Path) -> Option<PathBuf> {
    (1..).map(|number| set_aside_name(dir, number)).take_while(|name| name.exists()).last()
}

fn open_if_current(
    dir: &Path,
    inventory: &Inventory,
    options: &Options,
) -> Result<Option<Opened>, MergeError> {
    let has_logs = inventory.has_logs();
    let trace = match TraceFolder::open(dir).and_then(|trace| trace.verify().map(|()| trace)) {
        Ok(trace) => trace,
        Err(cause) if !has_logs || matches!(cause, TraceError::NewerFormat { .. }) => {
            return Err(cause.into());
        }
        Err(_) => return Ok(None),
    };
    let meta = trace.meta();
    let logs_shrank =
        has_logs && meta.complete && inventory.has_shrunk_since(&meta.raw_fingerprint);
    let wanted = options.force || (options.states && !meta.derived_states);
    if wanted && logs_shrank {
        return Err(MergeError::LogsShrank(dir.to_owned()));
    }
    let current = !has_logs
        || (!wanted && (logs_shrank || inventory.is_unchanged_since(&meta.raw_fingerprint)));
    Ok(current.then_some(Opened { trace, merged: false, logs_shrank }))
}

/// Its holder alone changes the folder's tables.
pub fn lock_name(dir: &Path) -> PathBuf {
    dir.join(LOCK)
}

pub fn lock(dir: &Path) -> io::Result<Lock> {
    Lock::take(&lock_name(dir))
}

/// `meta.json` goes first and comes back last, so tables that it describes are always whole.
fn publish(staging: &Path, dir: &Path) -> io::Result<()> {
    remove_tables(dir)?;
    for table in TABLES {
        fs::create_dir_all(dir.join(table))?;
        for part in parts_in(&staging.join(table))? {
            fs::rename(&part, dir.join(table).join(part.file_name().unwrap_or_default()))?;
        }
    }
    fs::rename(staging.join(Meta::FILE), dir.join(Meta::FILE))
}

fn parts_in(table_dir: &Path) -> io::Result<Vec<PathBuf>> {
    let is_part = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str());
        name.and_then(|name| name.strip_prefix("part-")?.strip_suffix(".parquet"))
            .is_some_and(|number| number.len() == 6 && number.parse::<u32>().is_ok())
    };
    match fs::read_dir(table_dir) {
        Err(cause) if cause.kind() == NotFound => Ok(Vec::new()),
        entries => Ok(entries?.flatten().map(|entry| entry.path()).filter(is_part).collect()),
    }
}

fn remove_tables(dir: &Path) -> io::Result<()> {
    match fs::remove_file(dir.join(Meta::FILE)) {
        Err(cause) if cause.kind() == NotFound => {}
        removed => removed?,
    }
    for table in TABLES {
        parts_in(&dir.join(table))?.iter().try_for_each(fs::remove_file)?;
        let _ = fs::remove_dir(dir.join(table));
    }
    Ok(())
}

/// All that the trace consists of, `meta.json` first.
pub fn all_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let meta = (!has_foreign_meta(dir)).then(|| dir.join(Meta::FILE));
    let mut files = Vec::from_iter(meta.into_iter().chain([dir.join(STAGING_DIR)]));
    // Also if they are missing, since a command may merge the logs at any time.
    files.retain(|path| path.exists() || has_logs(dir));
    for table in TABLES {
        files.extend(parts_in(&dir.join(table))?);
    }
    files.extend(raw::all_files(dir)?);
    Ok(files)
}

/// Removes the logs and the tables, and nothing else.
pub fn remove_trace(dir: &Path) -> io::Result<()> {
    remove_tables(dir)?;
    let _ = fs::remove_dir_all(dir.join(STAGING_DIR));
    remove_logs(dir)
}
