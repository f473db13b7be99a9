//! What a rank knows of virtual time, and how it talks to the conductor.

use rankscope_guest::mpi::Handle;
use rankscope_guest::mpi::comms::{Comms, Key, key_of};
use rankscope_guest::os::clock;
use rankscope_job::conductor::{Act, FOREVER, POLL_S, Reply};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::link::Link;
use crate::raw::Raw;
use crate::requests::{Collective, Requests};
use crate::stopwatch::Stopwatch;

/// Polls spin while the work between them is less than this, on average.
const MEAN_SPIN_GAP_NS: f64 = 500.0;
/// Each poll of a spin may wait for this part of the spin so far, which makes long ones cheap.
const SPIN_SHARE: f64 = 1.0 / 1024.0;
const MOST_PATIENCE_S: f64 = 1e-3;
/// A rank holds up the others no longer than this in an untimed call, and blocked outside MPI.
const STALLED_IN_CALL_NS: u64 = 50_000_000;
const STALLED_OUTSIDE_NS: u64 = 1_000_000_000;

pub struct Rank {
    /// `None` once the simulation has ended.
    pub link: Option<Link>,
    pub requests: Requests,
    pub comms: Comms,
    /// Windows and files, by the collective that all of their members make.
    pub objects: FxHashMap<Handle, Collective>,
    /// The communicators whose members the conductor has been told.
    pub told: FxHashSet<Key>,
    /// How often each persistent collective or object has begun an operation.
    rounds: FxHashMap<Key, u64>,
    raw: Raw,
    stopwatch: Stopwatch,
    cpu_speed: f64,
    /// The conductor's last answer, plus the work since.
    now_s: f64,
    /// Calls since that answer may have taken time.
    is_behind: bool,
    /// Another thread reads the clock, and cannot ask for itself.
    pub is_clock_shared: bool,
    untold_ns: u64,
    /// The real time at which the simulation ended.
    ended_ns: u64,
    /// When it will count as stalled, unless it gets on.
    stalls_ns: Option<u64>,
    spin: Spin,
}

#[derive(Default)]
struct Spin {
    /// Virtual time.
    since_s: Option<f64>,
    gap_ns: u64,
    mean_gap_ns: f64,
}

impl Rank {
    pub fn new(link: Link, comms: Comms, raw: Raw, cpu_speed: f64) -> Self {
        Self {
            link: Some(link),
            requests: Requests::default(),
            comms,
            objects: FxHashMap::default(),
            told: FxHashSet::default(),
            rounds: FxHashMap::default(),
            raw,
            stopwatch: Stopwatch::new(),
            cpu_speed,
            now_s: 0.0,
            is_behind: false,
            is_clock_shared: false,
            untold_ns: 0,
            ended_ns: 0,
            stalls_ns: None,
            spin: Spin::default(),
        }
    }

    /// The virtual time, unless the conductor must be asked, as only the thread that calls MPI may.
    pub fn known_s(&mut self, now_ns: u64, is_owner: bool) -> Option<f64> {
        self.is_clock_shared |= !is_owner;
        let must_ask = self.is_behind && is_owner && self.is_simulated();
        let worked_ns =
            if must_ask { self.stopwatch.stop(now_ns) } else { self.stopwatch.lap(now_ns) };
        self.add_work(worked_ns);
        (!must_ask).then(|| self.now_s())
    }

    /// Returns its number.
    pub fn begin_collective(&mut self, Collective { mut act, is_repeated }: Collective) -> u64 {
        let number = self.requests.next_number();
        if let Act::Collective { request, operation, .. }
        | Act::Synchronise { request, operation, .. } = &mut act
        {
            *request = number;
            if is_repeated {
                let round = self.rounds.entry(*operation).and_modify(|round| *round += 1);
                *operation = key_of((*operation, *round.or_insert(0)));
            }
        }
        self.tell(act);
        number
    }

    pub fn is_simulated(&self) -> bool {
        self.link.is_some()
    }

    pub fn now_s(&self) -> f64 {
        let since_end_ns = if self.is_simulated() { 0 } else { clock::ticks() - self.ended_ns };
        self.now_s + since_end_ns as f64 / 1e9
    }

    fn add_work(&mut self, ns: u64) {
        if self.is_simulated() {
            self.now_s += ns as f64 / self.cpu_speed / 1e9;
            self.untold_ns += ns;
            self.spin.gap_ns += ns;
        }
    }

    fn tell_work(&mut self, slept_ns: u64) {
        let cpu_ns = std::mem::take(&mut self.untold_ns);
        if let Some(link) = self.link.as_mut().filter(|_| cpu_ns > 0 || slept_ns > 0) {
            link.push(&Act::Work { cpu_ns, slept_ns });
        }
    }

    pub fn tell(&mut self, act: Act) {
        self.tell_work(0);
        self.is_behind |= matches!(act, Act::Send { .. } | Act::Wait { .. });
        self.link.iter_mut().for_each(|link| link.push(&act));
    }

    pub fn flush(&mut self) {
        if self.link.as_mut().is_some_and(|link| link.flush().is_none()) {
            self.end();
        }
    }

    /// The inner one is `None` until the answer comes.
    pub fn read_replies(&mut self) -> Option<Option<Vec<i32>>> {
        let Some(replies) = self.link.as_mut()?.read() else {
            self.end();
            return None;
        };
        for reply in replies {
            match reply {
                Reply::Matched { request, source, tag } => {
                    self.requests.release(self.raw, request, source, tag)
                }
                Reply::Answer { now_s, found } => {
                    (self.now_s, self.is_behind) = (self.now_s.max(now_s), false);
                    return Some(Some(found));
                }
                Reply::Welcome { .. } => {}
            }
        }
        Some(None)
    }

    pub fn enter(&mut self, real_ns: u64, is_poll: bool) {
        let worked_ns = self.stopwatch.stop(real_ns);
        self.add_work(worked_ns);
        self.stalls_ns = None;
        self.spin.since_s = self.spin.since_s.filter(|_| is_poll);
        self.tell(Act::Enter { real_ns });
    }

    pub fn leave(&mut self) {
        self.tell(Act::Leave { real_ns: clock::ticks() });
        if self.link.as_ref().is_some_and(Link::is_full) {
            self.flush();
        }
        self.resume();
    }

    pub fn resume(&mut self) {
        self.stalls_ns = None;
        if self.is_simulated() {
            self.stopwatch.start();
        }
    }

    /// Before a wait that the conductor does not know.
    pub fn expect_stall(&mut self) {
        self.stalls_ns = Some(clock::ticks() + STALLED_IN_CALL_NS);
    }

    pub fn sleep(&mut self, ns: u64) {
        if self.is_simulated() {
            let now_ns = clock::ticks();
            let worked_ns = self.stopwatch.lap(now_ns);
            self.add_work(worked_ns);
            self.tell_work(ns);
            self.flush();
            self.now_s += ns as f64 / 1e9;
            self.spin.since_s = None;
            self.stalls_ns = Some(now_ns.saturating_add(ns).saturating_add(STALLED_OUTSIDE_NS));
        }
    }

    /// Lets decisions pass a rank that computes for long. False once the simulation has ended.
    pub fn report(&mut self) -> bool {
        let now_ns = clock::ticks();
        let worked_ns = self.stopwatch.lap(now_ns);
        self.add_work(worked_ns);
        self.tell_work(0);
        if self.stopwatch.is_running() && (worked_ns > 0 || self.stalls_ns.is_none()) {
            self.stalls_ns = self.stalls_ns.max(Some(now_ns + STALLED_OUTSIDE_NS));
        }
        if self.stalls_ns.take_if(|stalls_ns| *stalls_ns < now_ns).is_some() {
            self.tell(Act::Stalled {});
        }
        // Ending would call MPI, which is not for this thread.
        self.link.as_mut().and_then(Link::flush).is_some()
    }

    /// How long a call may wait for what it asks about.
    pub fn patience_s(&mut self, is_poll: bool) -> f64 {
        if !is_poll {
            return FOREVER;
        }
        let spin = &mut self.spin;
        let gap_ns = (std::mem::take(&mut spin.gap_ns) as f64).min(20.0 * MEAN_SPIN_GAP_NS);
        spin.mean_gap_ns += (gap_ns - spin.mean_gap_ns) / 32.0;
        let goes_on = spin.mean_gap_ns < MEAN_SPIN_GAP_NS && !self.is_behind;
        let since_s = spin.since_s.filter(|_| goes_on).unwrap_or(self.now_s);
        spin.since_s = Some(since_s);
        ((self.now_s - since_s) * SPIN_SHARE).clamp(POLL_S, MOST_PATIENCE_S)
    }

    pub fn end_spin(&mut self) {
        self.spin.since_s = None;
    }

    pub fn give_up(&mut self, reason: &str) {
        self.tell(Act::GiveUp { reason: reason.to_owned() });
        self.flush();
        self.end();
    }

    fn end(&mut self) {
        if self.link.take().is_some() {
            self.ended_ns = clock::ticks();
            self.requests.release_all(self.raw);
        }
    }

    pub fn shut_down(&mut self) {
        self.end();
        self.requests.copies.abandon();
        self.raw.close();
    }
}
