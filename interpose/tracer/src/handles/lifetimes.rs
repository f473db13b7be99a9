//! Which handles the program has made and freed, and where.
//!
//! Some programs make a datatype for each message, and holding signals back would take longer than
//! that. So this lock is taken unshielded. A signal handler may then never let its holder go on, and
//! whoever has waited for long gives up, for good.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, TryLockError};

use rankscope_calls::{FUNCTIONS, Resource};
use rankscope_guest::mpi::Handle;
use rankscope_guest::os::{clock, shielded};
use rankscope_rawlog::definition::{CallSite, Unfreed};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::tracer::{Tracer, note};

/// Bounds the memory for handles that MPI does not give out again.
const MOST_FREED: usize = 1 << 16;
const PATIENCE_NS: u64 = 2_000_000_000;

/// `None` once the handles are no longer followed.
pub fn with_lifetimes<T>(work: impl FnOnce(&mut Lifetimes) -> T) -> Option<T> {
    static IS_LOST: AtomicBool = AtomicBool::new(false);
    static LIFETIMES: Mutex<Lifetimes> = Mutex::new(Lifetimes {
        handles: FxHashMap::with_hasher(FxBuildHasher),
        tallies: FxHashMap::with_hasher(FxBuildHasher),
        made: 0,
        live: 0,
        has_foreign_types: false,
    });
    let (now_ns, mut since_ns) = (|| clock::nanoseconds(libc::CLOCK_MONOTONIC), None);
    while !IS_LOST.load(Relaxed) {
        match LIFETIMES.try_lock() {
            Ok(mut lifetimes) => return Some(work(&mut lifetimes)),
            Err(TryLockError::WouldBlock)
                if *since_ns.get_or_insert_with(now_ns) + PATIENCE_NS > now_ns() =>
            {
                std::thread::yield_now()
            }
            Err(_) => {
                IS_LOST.store(true, Relaxed);
                note(
                    "a signal handler interrupted the tracer for good; freed and leaked handles go unseen from then on",
                );
            }
        }
    }
    None
}

pub fn life(resource: Resource, handle: Handle) -> Life {
    with_lifetimes(|all| all.of(resource, handle)).unwrap_or(Life::Unknown)
}

/// A function at a site.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    pub function: u16,
    pub site: u32,
}

impl From<Caller> for CallSite {
    fn from(Caller { function, site }: Caller) -> Self {
        Self { function: FUNCTIONS[usize::from(function)].name.to_owned(), site }
    }
}

#[derive(Clone, Copy)]
pub struct Made {
    pub by: Caller,
    pub is_committed: bool,
    /// Of an operator.
    pub function: usize,
    /// Tells it from others that have had its handle.
    pub serial: u64,
}

#[derive(Clone, Copy, Default)]
pub enum Life {
    #[default]
    Unknown,
    Live(Made),
    FreedBy(Caller),
}

#[derive(Default)]
struct History {
    life: Life,
    /// MPI returns some handles many times, and counts the references.
    earlier: Vec<Made>,
}

/// The handles from one site.
struct Tally {
    resource: Resource,
    count: u64,
    /// When the count last left 0, and when it last reached its greatest since then.
    ticks: [u64; 2],
    highest: u64,
    /// The last count in the log, and the greatest.
    logged: u64,
    peak: u64,
}

pub struct Lifetimes {
    handles: FxHashMap<(Resource, Handle), History>,
    tallies: FxHashMap<Caller, Tally>,
    made: u64,
    live: usize,
    /// The program holds datatypes that it has not made, so a freed one's handle may be valid.
    has_foreign_types: bool,
}

impl Lifetimes {
    fn of(&self, resource: Resource, handle: Handle) -> Life {
        match self.handles.get(&(resource, handle)).map(|history| history.life) {
            Some(Life::FreedBy(_)) if resource == Resource::Datatype && self.has_foreign_types => {
                Life::Unknown
            }
            life => life.unwrap_or_default(),
        }
    }

    pub fn admit_foreign_types(&mut self) {
        self.has_foreign_types = true;
    }

    /// MPI has given the handle out again, but not to the program.
    pub fn revive(&mut self, resource: Resource, handle: Handle) {
        let known = self.handles.get_mut(&(resource, handle));
        if let Some(history) = known.filter(|history| matches!(history.life, Life::FreedBy(_))) {
            history.life = Life::Unknown;
        }
    }

    pub fn add(&mut self, tracer: &Tracer, resource: Resource, handle: Handle, made: Made) {
        self.made += 1;
        let made = Made { serial: self.made, ..made };
        if self.handles.len() > 2 * self.live + MOST_FREED {
            self.handles.retain(|_, history| matches!(history.life, Life::Live(_)));
        }
        let history = self.handles.entry((resource, handle)).or_default();
        if let Life::Live(earlier) = std::mem::replace(&mut history.life, Life::Live(made)) {
            history.earlier.push(earlier);
        }
        self.live += 1;
        let new = Tally { resource, count: 0, ticks: [0; 2], highest: 0, logged: 0, peak: 0 };
        let (tally, now) = (self.tallies.entry(made.by).or_insert(new), clock::ticks());
        if tally.count == 0 {
            (tally.ticks[0], tally.highest) = (now, 0);
        }
        tally.count += 1;
        if tally.count > tally.highest {
            (tally.ticks[1], tally.highest) = (now, tally.count);
        }
        tally.log_if_far_off(tracer, made.by);
    }

    pub fn commit(&mut self, datatype: Handle) {
        if let Some(History { life: Life::Live(made), .. }) =
            self.handles.get_mut(&(Resource::Datatype, datatype))
        {
            made.is_committed = true;
        }
    }

    pub fn free(&mut self, tracer: &Tracer, resource: Resource, handle: Handle, by: Caller) {
        let Some(history @ &mut History { life: Life::Live(newest), .. }) =
            self.handles.get_mut(&(resource, handle))
        else {
            return;
        };
        // Except for a group, the newer of two is another thread's, which has already got the handle.
        let (made, life) = match history.earlier.pop() {
            None => (newest, Life::FreedBy(by)),
            Some(earlier) if resource == Resource::Group => (newest, Life::Live(earlier)),
            Some(earlier) => (earlier, history.life),
        };
        (history.life, self.live) = (life, self.live - 1);
        if let Some(tally) = self.tallies.get_mut(&made.by) {
            tally.count -= 1;
            tally.log_if_far_off(tracer, made.by);
        }
    }

    /// Makes the log exact.
    pub fn log_all(&mut self, tracer: &Tracer) {
        let stale = self.tallies.iter_mut().filter(|(_, tally)| tally.count + tally.logged > 0);
        stale.for_each(|(&by, tally)| tally.log(tracer, by));
    }
}

impl Tally {
    /// So that a rank that is killed leaves about the right count, and one that makes and frees
    /// handles in waves logs only those that are higher than all before.
    fn log_if_far_off(&mut self, tracer: &Tracer, by: Caller) {
        const FEW: u64 = 16;
        if self.count >= FEW.max(self.peak + self.peak / 8) || self.count < self.logged / 2 {
            self.peak = self.peak.max(self.count);
            self.log(tracer, by);
        }
    }

    #[cold]
    fn log(&mut self, tracer: &Tracer, by: Caller) {
        let &mut Self { resource, count, ticks: [first_ticks, last_ticks], .. } = self;
        self.logged = count;
        shielded(|| {
            tracer.define(Unfreed { resource, call: by.into(), count, first_ticks, last_ticks })
        });
    }
}
