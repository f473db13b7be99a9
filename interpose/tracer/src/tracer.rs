//! The state that all threads of a traced process share. None of it is locked on the hot path.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, OnceLock};

use rankscope_calls::FUNCTIONS;
use rankscope_guest::mpi::Mpi;
use rankscope_guest::os::{clock, lock, shielded};
use rankscope_job::settings::Settings;
use rankscope_rawlog::definition::{Definition, FunctionName, Note, RegionName, Stopped};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cache::ANY_CHANGE;
use crate::folder::warn;
use crate::log::{Log, LogError, Past};
use crate::persistent::PersistentRequests;

static TRACER: OnceLock<Tracer> = OnceLock::new();
static RECORDING: AtomicBool = AtomicBool::new(false);

pub struct Tracer {
    pub settings: Settings,
    pub mpi: Mpi,
    pub log: Log,
    /// When the log began.
    pub first_ticks: u64,
    pub paused: AtomicBool,
    pub(crate) persistent: PersistentRequests,
    /// Old blocks get dropped, so each call needs its tallies beside it.
    pub(crate) drops_blocks: bool,
    region_names: Mutex<FxHashMap<Vec<u8>, u32>>,
    notes: Mutex<FxHashSet<String>>,
}

/// Tells the reader of the trace, if it is still being written.
pub fn note(text: &str) {
    Tracer::recording().inspect(|tracer| tracer.note(text));
}

impl Tracer {
    pub fn install(settings: Settings, mpi: Mpi, log: Log, first_ticks: u64) {
        TRACER.get_or_init(|| Self {
            paused: settings.paused.into(),
            drops_blocks: settings.keep_latest
                && settings.limit_bytes.is_some()
                && !settings.profile,
            settings,
            mpi,
            log,
            first_ticks,
            persistent: PersistentRequests::default(),
            region_names: Mutex::default(),
            notes: Mutex::default(),
        });
        RECORDING.store(true, Release);
    }

    pub fn installed() -> Option<&'static Self> {
        TRACER.get()
    }

    #[inline(always)]
    pub fn recording() -> Option<&'static Self> {
        TRACER.get().filter(|_| RECORDING.load(Acquire))
    }

    /// Ends the recording without a word. Safe in a forked child.
    pub fn silence() {
        RECORDING.store(false, Release);
        ANY_CHANGE.advance();
    }

    #[inline(always)]
    pub fn is_paused(&self) -> bool {
        self.paused.load(Relaxed)
    }

    pub(crate) fn past(&self) -> Past {
        Past { is_paused: self.is_paused(), persistent: self.persistent.all() }
    }

    /// Ends the recording, and says why in the log.
    #[cold]
    pub fn stop(&self, cause: &LogError) {
        shielded(|| {
            if RECORDING.swap(false, Release) {
                Self::silence();
                let stopped = Stopped { ticks: clock::ticks(), reason: cause.to_string() };
                let _ = self.log.define(stopped.into());
                if !matches!(cause, LogError::LimitReached) {
                    warn(&format!("{cause}; the program runs on untraced"));
                }
            }
        });
    }

    pub fn define(&self, definition: impl Into<Definition>) {
        shielded(|| self.log.define(definition.into()).unwrap_or_else(|cause| self.stop(&cause)));
    }

    /// Tells the reader of the trace, once.
    pub fn note(&self, text: &str) {
        if shielded(|| lock(&self.notes).insert(text.to_owned())) {
            self.define(Note { text: text.to_owned() });
        }
    }

    pub fn name_function(&self, id: u16) {
        let name = FUNCTIONS[usize::from(id)].name.to_owned();
        self.define(FunctionName { id: id.into(), name });
    }

    pub fn region_id(&self, name: &[u8]) -> u32 {
        let mut ids = lock(&self.region_names);
        let next = ids.len() as u32 + 1;
        *ids.entry(name.to_vec()).or_insert_with(|| {
            self.define(RegionName { id: next, name: String::from_utf8_lossy(name).into_owned() });
            next
        })
    }
}
