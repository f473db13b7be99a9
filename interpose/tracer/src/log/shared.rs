//! The log as all threads share it, behind one lock. Call it [shielded](rankscope_guest::os::shielded).

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;
use std::{fs, io, thread};

use rankscope_guest::os::files::{FileSystem, GuardedFile};
use rankscope_guest::os::lock;
use rankscope_job::settings::Settings;
use rankscope_job::{alive, launcher};
use rankscope_rawlog::block::{DEFINITIONS, FIRST_FILE_ONLY, FIRST_THREAD};
use rankscope_rawlog::definition::{Definition, Job, Load, Process, Totals, Unmapped};
use rankscope_rawlog::files::{self, LOG, OPEN, RING};
use rankscope_rawlog::sample::Sample;

use super::budget::Budget;
use super::digest::Past;
use super::open_file::{COPY_EVERY, OpenBlocks};
use super::sealed_file::SealedFile;
use super::state::State;
use super::store::{BLOCK, Files, Keep, Store};
use super::writer::BlockWriter;
use super::{LogError, unique_name};

pub struct Log {
    files: &'static Files,
    needs_sync: bool,
    state: Mutex<State>,
}

impl Log {
    /// A log in a `local` folder, which other users may share, is private until it moves to `raw`.
    pub fn create(
        raw: &Path,
        local: Option<&Path>,
        process: Process,
        settings: &Settings,
    ) -> io::Result<Self> {
        let (dir, mode) = local.map_or((raw, 0o777), |local| (local, 0o700));
        let budget = Budget::new(raw, local, settings.disk_percent);
        fs::DirBuilder::new().recursive(true).mode(mode).create(dir)?;
        let path = dir.join(unique_name(LOG));
        Self::create_at(&path, mode & 0o666, budget, process, settings).inspect_err(|_| {
            for extension in [LOG, OPEN, RING] {
                let _ = fs::remove_file(path.with_extension(extension));
            }
        })
    }

    fn create_at(
        path: &Path,
        mode: u32,
        budget: Budget,
        process: Process,
        settings: &Settings,
    ) -> io::Result<Self> {
        // A block of definitions, a thread's, and the totals.
        if budget.first_share() < 3 * BLOCK {
            return Err(io::Error::other("a rank's share of the free space is less than 192 KiB"));
        }
        let files = Box::leak(Box::new(Files {
            path: path.to_owned(),
            mode,
            open: GuardedFile::create(&path.with_extension(OPEN), mode)?,
            sealed: GuardedFile::create(path, mode)?,
            ring: OnceLock::new(),
        }));
        // The limit also covers the definitions and the blocks that are open at the end.
        let set_aside = (2 + u64::from(settings.sample_hz > 0)) * BLOCK;
        let keep = match settings.limit_bytes.map(|bytes| bytes - set_aside) {
            _ if settings.profile => Keep::Totals(Box::default()),
            Some(bytes) if settings.keep_latest => Keep::Latest { slots: bytes / BLOCK, stored: 0 },
            limit => Keep::First { limit: limit.unwrap_or(u64::MAX) },
        };
        if !matches!(keep, Keep::First { .. }) {
            files.ring()?;
        }
        let (sealed, mut open) = (SealedFile::new(&files.sealed), OpenBlocks::new(&files.open));
        let mut state = State {
            definitions: BlockWriter::new(open.take()?, DEFINITIONS),
            samples: None,
            store: Store { files, sealed, open, keep, budget, has_failed: false },
            alive: alive::this_process(),
            beats: 0,
            threads: 0,
            idle: BTreeMap::new(),
            file_only: BTreeMap::new(),
            is_closed: false,
        };
        state.define(process.into())?;
        if let Some(id) = launcher::schedulers_job() {
            state.define(Job { id }.into())?;
        }
        if settings.profile {
            state.define(Totals { ticks: 0, part: 0, parts: 1, sums: Vec::new() }.into())?;
        }
        if !state.store.open.are_mapped {
            state.define(Unmapped { interval_ns: COPY_EVERY.as_nanos() as u64 }.into())?;
        }
        state.beat(None)?;
        let needs_sync = files.open.file_system() == FileSystem::Shared;
        Ok(Self { files, needs_sync, state: state.into() })
    }

    fn write<T>(&self, work: impl FnOnce(&mut State) -> io::Result<T>) -> Result<T, LogError> {
        let mut state = lock(&self.state);
        work(&mut state).map_err(|cause| {
            state.store.has_failed = true;
            let dir = self.files.path.parent().unwrap_or(&self.files.path);
            cause.downcast().unwrap_or_else(|cause| LogError::Write(dir.to_owned(), cause))
        })
    }

    pub fn set_ranks(&self, ranks: u32) {
        lock(&self.state).store.budget.set_ranks(ranks);
    }

    pub fn define(&self, definition: Definition) -> Result<(), LogError> {
        self.write(|state| state.define(definition))
    }

    /// Stores the writer's block, and begins the next. `past` is asked for if totals begin here.
    pub fn store(&self, writer: &mut BlockWriter, past: impl Fn() -> Past) -> Result<(), LogError> {
        let is_stored = self.write(|state| state.store_block(writer, past))?;
        is_stored.then_some(()).ok_or(LogError::LimitReached)
    }

    pub fn add_samples(&self, samples: &[Sample], past: impl Fn() -> Past) -> Result<(), LogError> {
        let are_added =
            self.write(|state| Ok(state.is_closed || state.add_samples(samples, past)?))?;
        are_added.then_some(()).ok_or(LogError::LimitReached)
    }

    pub fn new_thread(&self, past: impl Fn() -> Past) -> Result<BlockWriter, LogError> {
        self.write(|state| {
            if let Some((_, writer)) = state.idle.pop_first() {
                return Ok(writer);
            }
            let writer = state.new_stream(FIRST_THREAD + state.threads, past)?;
            state.threads += 1;
            Ok(writer)
        })
    }

    /// The stream of that `thread`, if it is free. Otherwise one that no samples belong to.
    pub fn new_file_stream(
        &self,
        thread: Option<u32>,
        past: impl Fn() -> Past,
    ) -> Result<BlockWriter, LogError> {
        self.write(|state| {
            let mut candidates =
                thread.map(|thread| FIRST_THREAD + thread).into_iter().chain(2 * FIRST_FILE_ONLY..);
            let is_free = |stream: &u32| state.file_only.get(stream).is_none_or(Option::is_some);
            let stream = candidates.find(is_free).unwrap_or(FIRST_FILE_ONLY);
            let idle = state.file_only.insert(stream, None).flatten();
            idle.map_or_else(|| state.new_stream(stream, past), Ok)
        })
    }

    /// Threads that never live at once share a stream, and so a row of the trace. The first thread's
    /// stays its own.
    pub fn recycle(&self, writer: BlockWriter) {
        match writer.header.stream {
            FIRST_THREAD => {}
            stream @ FIRST_FILE_ONLY.. => {
                drop(lock(&self.state).file_only.insert(stream, Some(writer)))
            }
            stream => drop(lock(&self.state).idle.insert(stream, writer)),
        }
    }

    pub fn is_mapped(&self) -> bool {
        lock(&self.state).store.open.are_mapped
    }

    pub fn copy_open_blocks(&self) {
        lock(&self.state).store.open.copy_changed();
    }

    /// A kill loses nothing that came before this. False once the log is closed.
    pub fn beat(&self, load: Option<Load>) -> bool {
        let mut state = lock(&self.state);
        if !state.is_closed {
            let _ = state.beat(load);
        }
        !state.is_closed
    }

    /// Lets other hosts see what was written.
    pub fn sync(&self) {
        let Files { sealed, open, ring, .. } = self.files;
        if self.needs_sync {
            [sealed, open].into_iter().chain(ring.get()).for_each(GuardedFile::sync);
        }
    }

    /// Moves all open blocks into the `.rslog` file. Other threads may still be running.
    pub fn close(&self) {
        let Some(mut state) = self.lock_unless_stuck() else { return };
        let is_whole = state.close().is_ok() && !state.store.has_failed;
        if is_whole {
            self.needs_sync.then(|| self.files.sealed.sync());
            let _ = fs::remove_file(self.files.path.with_extension(OPEN));
            if matches!(state.store.keep, Keep::Totals(_)) {
                let _ = fs::remove_file(self.files.path.with_extension(RING));
            }
        } else {
            state.store.open.copy_changed();
        }
        state.is_closed = true;
    }

    /// The handler of a fault in the lock's holder may call `exit`.
    fn lock_unless_stuck(&self) -> Option<MutexGuard<'_, State>> {
        const PATIENCE_MS: u32 = 10_000;
        let pause = |_| thread::sleep(Duration::from_millis(1));
        (0..PATIENCE_MS)
            .take_while(|_| !self.state.is_poisoned())
            .find_map(|_| self.state.try_lock().map_err(pause).ok())
    }

    pub fn move_into(&self, dir: &Path) -> io::Result<()> {
        let paths = [RING, OPEN, LOG].map(|extension| self.files.path.with_extension(extension));
        paths.iter().filter(|path| path.exists()).try_for_each(|path| files::move_into(path, dir))
    }
}
