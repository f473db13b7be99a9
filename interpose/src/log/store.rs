//! The files of this process's log.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;
use std::{fmt, fs, io, thread};

use rankscope_rawlog::block::{
    BLOCK_BYTES, DEFINITIONS, FIRST_THREAD, HEADER_BYTES, HEARTBEAT, Header,
};
use rankscope_rawlog::definition::{Definition, End, Process, Totals};
use rankscope_rawlog::files::{self, LOG, OPEN, RING};
use rankscope_rawlog::settings::Settings;
use rankscope_rawlog::untimed_payload;

use super::digest::Digest;
use super::unique_name;
use super::writer::BlockWriter;
use crate::os::clock;
use crate::os::files::{BlockView, GuardedFile, MappedBlock};
use crate::tracer::lock;

const BLOCK: u64 = BLOCK_BYTES as u64;
/// The `.rsopen` file starts with two heartbeats, written in turn so that one is always whole.
const HEARTBEAT_BYTES: u64 = 128;
/// Mapped blocks follow, from here on.
const FIRST_MAPPED: u64 = 4096;

#[derive(Debug)]
pub enum LogError {
    Write(PathBuf, io::Error),
    LimitReached,
    Bug(String),
}

impl LogError {
    #[cold]
    pub fn from_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Self::Bug(text.unwrap_or_default().to_owned())
    }
}

impl fmt::Display for LogError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Write(dir, cause) => write!(out, "cannot write to {}: {cause}", dir.display()),
            Self::LimitReached => write!(out, "the size limit was reached"),
            Self::Bug(text) => write!(out, "an internal error ({text})"),
        }
    }
}

enum Limit {
    None,
    KeepFirst {
        bytes: u64,
    },
    KeepLatest {
        ring: GuardedFile,
        slots: u64,
        next: AtomicU64,
    },
    /// The totals so far go to two places of the ring in turn, so that one is always whole.
    Profile {
        ring: GuardedFile,
        digest: Mutex<(Digest, u32)>,
    },
}

#[derive(Default)]
struct Threads {
    /// How many blocks each thread that has ended wrote; 0 for the others.
    blocks: Vec<u32>,
    mapped: Vec<BlockView>,
    idle: Vec<MappedBlock>,
}

pub struct Log {
    path: PathBuf,
    sealed: GuardedFile,
    sealed_bytes: AtomicU64,
    open: GuardedFile,
    limit: Limit,
    definitions: Mutex<BlockWriter>,
    threads: Mutex<Threads>,
    beats: AtomicU64,
    needs_sync: bool,
    /// A block could not be stored, so the `.rsopen` file must stay.
    failed: AtomicBool,
}

impl Log {
    pub fn create(dir: &Path, process: Process, settings: &Settings) -> io::Result<Self> {
        fs::create_dir_all(dir)?;
        let path = dir.join(unique_name(LOG));
        Self::create_at(&path, process, settings).inspect_err(|_| {
            for extension in [LOG, OPEN, RING] {
                let _ = fs::remove_file(path.with_extension(extension));
            }
        })
    }

    fn create_at(path: &Path, process: Process, settings: &Settings) -> io::Result<Self> {
        let open = GuardedFile::create(&path.with_extension(OPEN))?;
        open.hold_lock();
        // The limit also covers the definitions and the block that is open at the end.
        let limit = match settings.limit_bytes.map(|bytes| bytes - 2 * BLOCK) {
            _ if settings.profile => Limit::Profile {
                ring: GuardedFile::create(&path.with_extension(RING))?,
                digest: Mutex::default(),
            },
            None => Limit::None,
            Some(bytes) if settings.keep_latest => Limit::KeepLatest {
                ring: GuardedFile::create(&path.with_extension(RING))?,
                slots: bytes / BLOCK,
                next: 0.into(),
            },
            Some(bytes) => Limit::KeepFirst { bytes },
        };
        let log = Self {
            path: path.to_owned(),
            sealed: GuardedFile::create(path)?,
            sealed_bytes: 0.into(),
            limit,
            definitions: Mutex::new(BlockWriter::new(open.map_block(FIRST_MAPPED)?, DEFINITIONS)),
            threads: Mutex::default(),
            beats: 0.into(),
            needs_sync: open.may_be_shared(),
            open,
            failed: false.into(),
        };
        let no_totals =
            settings.profile.then_some(Totals { ticks: 0, part: 0, parts: 1, sums: Vec::new() });
        for definition in [process.into()].into_iter().chain(no_totals.map(Definition::from)) {
            log.define(definition).map_err(|cause| io::Error::other(cause.to_string()))?;
        }
        Ok(log)
    }

    fn write_failed(&self, cause: io::Error) -> LogError {
        self.failed.store(true, Relaxed);
        LogError::Write(self.path.parent().unwrap_or(&self.path).to_owned(), cause)
    }

    fn write_sealed(
        &self,
        file: &GuardedFile,
        offset: u64,
        header: Header,
        payload: &[u8],
    ) -> Result<(), LogError> {
        file.write_at(&[&header.sealed(payload).to_bytes(), payload].concat(), offset)
            .map_err(|cause| self.write_failed(cause))
    }

    fn append(&self, header: Header, payload: &[u8]) -> Result<(), LogError> {
        let offset = self.sealed_bytes.fetch_add((HEADER_BYTES + payload.len()) as u64, Relaxed);
        self.write_sealed(&self.sealed, offset, header, payload)
    }

    fn append_and_reset(&self, writer: &mut BlockWriter) -> Result<(), LogError> {
        let (header, payload) = writer.committed();
        if !payload.is_empty() {
            self.append(header, payload)?;
            writer.next_block();
        }
        Ok(())
    }

    pub fn define(&self, definition: Definition) -> Result<(), LogError> {
        // A program may make these without end.
        let is_handle = matches!(
            definition,
            Definition::Comm(_) | Definition::Neighbours(_) | Definition::Object(_)
        );
        if is_handle && matches!(self.limit, Limit::Profile { .. }) {
            return Ok(());
        }
        if let Limit::Profile { digest, .. } = &self.limit {
            match &definition {
                Definition::World(_) => lock(digest).0.shutdown = None,
                Definition::Shutdown(it) => lock(digest).0.shutdown = Some(it.ticks),
                _ => {}
            }
        }
        let mut result = Ok(());
        lock(&self.definitions).write_long(
            &definition.to_words(),
            || 0,
            |writer| {
                result = self.append_and_reset(writer);
                result.is_ok()
            },
        );
        result
    }

    /// Definitions go first, so that any prefix of the file can be read.
    pub fn store_events(&self, header: Header, payload: &[u8]) -> Result<(), LogError> {
        self.append_and_reset(&mut lock(&self.definitions))?;
        match &self.limit {
            Limit::KeepFirst { bytes }
                if self.sealed_bytes.load(Relaxed) + payload.len() as u64 > *bytes =>
            {
                Err(LogError::LimitReached)
            }
            Limit::KeepLatest { ring, slots, next } => {
                self.write_sealed(ring, next.fetch_add(1, Relaxed) % slots * BLOCK, header, payload)
            }
            Limit::Profile { digest, .. } => {
                lock(digest).0.add(header, payload.to_vec());
                Ok(())
            }
            _ => self.append(header, payload),
        }
    }

    pub(super) fn new_thread(&self) -> Result<BlockWriter, LogError> {
        let mut threads = lock(&self.threads);
        let block = match threads.idle.pop() {
            Some(block) => block,
            None => {
                let offset = FIRST_MAPPED + (threads.mapped.len() as u64 + 1) * BLOCK;
                let block =
                    self.open.map_block(offset).map_err(|cause| self.write_failed(cause))?;
                threads.mapped.push(block.view());
                block
            }
        };
        threads.blocks.push(0);
        Ok(BlockWriter::new(block, FIRST_THREAD + threads.blocks.len() as u32 - 1))
    }

    /// Takes back the empty block of a thread that has ended.
    pub(super) fn recycle(&self, mut writer: BlockWriter) {
        let stream = writer.header.stream;
        let mut threads = lock(&self.threads);
        threads.blocks[(stream - FIRST_THREAD) as usize] = writer.header.sequence;
        writer.block.reset(None);
        threads.idle.push(writer.block);
        if let Limit::Profile { digest, .. } = &self.limit {
            lock(digest).0.end_thread(stream, clock::ticks());
        }
    }

    pub fn beat(&self, definitions: &[Definition]) {
        self.save_totals();
        let payload = untimed_payload(definitions.iter().map(Definition::to_words));
        let slot = (self.beats.fetch_add(1, Relaxed) % 2) as u32;
        let _ = self.write_sealed(
            &self.open,
            u64::from(slot) * HEARTBEAT_BYTES,
            Header::open(HEARTBEAT, slot, 0),
            &payload,
        );
    }

    /// Under `--profile`, a kill loses only what comes after this.
    pub fn save_totals(&self) {
        let Limit::Profile { ring, digest } = &self.limit else { return };
        let views = lock(&self.threads).mapped.clone();
        let (digest, saves) = &mut *lock(digest);
        *saves = saves.wrapping_add(1);
        for part in digest.totals(views.into_iter().filter_map(BlockView::copy), clock::ticks) {
            let slot = 2 * part.part + *saves % 2;
            let (header, payload) = (
                Header::open(HEARTBEAT, 2 + slot, 0),
                untimed_payload([Definition::from(part).to_words()]),
            );
            let _ = self.write_sealed(ring, u64::from(slot) * BLOCK, header, &payload);
        }
    }

    pub fn sync(&self) {
        if self.needs_sync {
            let definitions = lock(&self.definitions).block.view();
            let views = lock(&self.threads).mapped.clone();
            self.sealed.sync();
            views.into_iter().chain([definitions]).for_each(BlockView::sync);
            self.open.sync();
            if let Limit::Profile { ring, .. } = &self.limit {
                ring.sync();
            }
        }
    }

    /// Moves all open blocks into the `.rslog` file. Other threads may still be running.
    pub fn close(&self) {
        if self.try_close().is_ok() && !self.failed.load(Relaxed) {
            let _ = fs::remove_file(self.path.with_extension(OPEN));
            if matches!(self.limit, Limit::Profile { .. }) {
                let _ = fs::remove_file(self.path.with_extension(RING));
            }
        }
    }

    pub fn move_into(&self, dir: &Path) -> io::Result<()> {
        let paths = [RING, OPEN, LOG].map(|extension| self.path.with_extension(extension));
        paths.iter().filter(|path| path.exists()).try_for_each(|path| files::move_into(path, dir))
    }

    fn try_close(&self) -> Result<(), LogError> {
        // `exit` may be called from a signal handler that interrupted the holder of a lock.
        let busy = || LogError::Bug(String::new());
        let mut threads = self.threads.try_lock().map_err(|_| busy())?;
        drop(self.definitions.try_lock().map_err(|_| busy())?);
        let mut open: Vec<_> = threads.mapped.iter().filter_map(|view| view.copy()).collect();
        if let Limit::Profile { digest, .. } = &self.limit {
            // The heartbeat may hold it, for a moment.
            let pause = |()| thread::sleep(Duration::from_millis(1));
            let digest = (0..1000)
                .find_map(|_| digest.try_lock().map_err(drop).map_err(pause).ok())
                .ok_or_else(busy)?;
            digest
                .0
                .totals(open.drain(..), clock::ticks)
                .into_iter()
                .try_for_each(|it| self.define(it.into()))?;
            threads.blocks.fill(0);
        }
        self.define(clock::anchor().into())?;
        self.append_and_reset(&mut lock(&self.definitions))?;
        for (header, payload) in open {
            self.append(header, &payload)?;
            threads.blocks[(header.stream - FIRST_THREAD) as usize] = header.sequence + 1;
        }
        self.define(End { blocks: threads.blocks.clone() }.into())?;
        self.append_and_reset(&mut lock(&self.definitions))
    }
}
