//! What a rank knows of virtual time, and how it talks to the conductor.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rankscope_job::conductor::{Act, FOREVER, POLL_S, REAL_TIMES, Reply};
use rankscope_job::settings::CONDUCTOR;

use super::collectives::Groups;
use super::link::{Link, await_reply};
use super::raw::Raw;
use super::stopwatch::Stopwatch;
use super::transfers::Requests;
use super::{OWNER, this_thread};
use crate::mpi::Mpi;
use crate::os::{clock, on_own_stack};
use crate::tracer::{Tracer, lock};

/// A rank that waits for a reply keeps MPI moving, at these intervals.
const PAUSES: [Duration; 2] = [Duration::from_micros(100), Duration::from_millis(5)];
/// Polls spin while the work between them is less than this, on average.
const SPIN_GAP_NS: f64 = 500.0;
/// Each poll of a spin may wait for this part of the spin so far, which makes long ones cheap.
const SPIN_SHARE: f64 = 1.0 / 1024.0;
const MOST_PATIENCE_S: f64 = 1e-3;
/// A rank holds up the others no longer than this in an untimed call, and blocked outside MPI.
const STALLED_IN_CALL_NS: u64 = 50_000_000;
const STALLED_OUTSIDE_NS: u64 = 1_000_000_000;

pub struct Simulator {
    pub mpi: &'static Mpi,
    pub raw: Raw,
    pub origin_ns: u64,
    pub eager_limit_bytes: u64,
    /// Never held while MPI waits, or could call an error handler.
    rank: Mutex<Rank>,
}

pub struct Rank {
    /// `None` once the simulation has ended.
    link: Option<Link>,
    pub requests: Requests,
    pub groups: Groups,
    raw: Raw,
    stopwatch: Stopwatch,
    cpu_speed: f64,
    /// The conductor's last answer, plus the work since.
    now_s: f64,
    /// Calls since that answer may have taken time.
    is_behind: bool,
    /// Another thread reads the clock, and cannot ask for itself.
    is_clock_shared: bool,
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

impl Simulator {
    /// Right after `MPI_Init`. Returns when all ranks have come.
    pub fn connect(tracer: &'static Tracer) -> Option<Self> {
        tracer.note(REAL_TIMES);
        let (mpi, mut link) = (&tracer.mpi, Link::connect(std::env::var_os(CONDUCTOR)?.as_ref())?);
        let (groups, raw) = (Groups::new(mpi), Raw::new(mpi)?);
        let world = groups.comms.get(mpi.abi.comm_world)?;
        link.push(&Act::Hello {
            rank: world.rank as u32,
            ranks: world.size,
            first_ns: tracer.first_ticks,
        });
        link.flush()?;
        let welcome = loop {
            while !await_reply(link.socket(), PAUSES[1]) {
                raw.make_progress();
            }
            if let Some(reply) = link.read()?.pop() {
                break reply;
            }
        };
        let Reply::Welcome { origin_ns, cpu_speed, eager_limit_bytes } = welcome else {
            return None;
        };
        let (link, stopwatch) = (Some(link), Stopwatch::new());
        let (requests, now_s, is_behind, is_clock_shared, untold_ns, ended_ns, stalls_ns, spin) =
            Default::default();
        let rank = Rank {
            link,
            requests,
            groups,
            raw,
            stopwatch,
            cpu_speed,
            now_s,
            is_behind,
            is_clock_shared,
            untold_ns,
            ended_ns,
            stalls_ns,
            spin,
        };
        Some(Self { mpi, raw, origin_ns, eager_limit_bytes, rank: Mutex::new(rank) })
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Rank) -> T) -> T {
        on_own_stack(|| work(&mut lock(&self.rank)))
    }

    /// Returns what was found, unless the simulation has ended.
    pub fn ask(&self, question: Act) -> Option<Vec<i32>> {
        let socket = self.with(|it| {
            it.tell(question);
            it.flush();
            Some(it.link.as_ref()?.socket())
        })?;
        let mut pause = PAUSES[0];
        loop {
            if on_own_stack(|| await_reply(socket, pause)) {
                if let Some(found) = self.with(Rank::read_replies)? {
                    return Some(found);
                }
            } else {
                self.with(|it| it.is_simulated().then_some(()))?;
                pause = (pause + pause / 4).min(PAUSES[1]);
            }
            self.raw.make_progress();
        }
    }

    /// Before MPI gets to wait: a held receive may be what the others need.
    pub fn await_virtually(&self, requests: Vec<u64>) {
        let must_ask = self.with(|it| {
            it.tell(Act::Wait { requests });
            it.requests.holds_any() || it.is_clock_shared
        });
        if must_ask {
            self.ask(Act::Clock {});
        }
    }

    /// In seconds.
    pub fn read_clock(&self) -> f64 {
        let (now_ns, is_owner) = (clock::ticks(), OWNER.load(SeqCst) == this_thread());
        let known_s = self.with(|it| {
            it.is_clock_shared |= !is_owner;
            let must_ask = it.is_behind && is_owner && it.is_simulated();
            let worked_ns =
                if must_ask { it.stopwatch.stop(now_ns) } else { it.stopwatch.lap(now_ns) };
            it.add_work(worked_ns);
            (!must_ask).then(|| it.now_s())
        });
        known_s.unwrap_or_else(|| {
            self.ask(Act::Clock {});
            self.with(|it| {
                it.resume();
                it.now_s()
            })
        })
    }
}

impl Rank {
    pub fn is_simulated(&self) -> bool {
        self.link.is_some()
    }

    fn now_s(&self) -> f64 {
        if self.is_simulated() {
            self.now_s
        } else {
            self.now_s + (clock::ticks() - self.ended_ns) as f64 / 1e9
        }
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
    fn read_replies(&mut self) -> Option<Option<Vec<i32>>> {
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

    fn resume(&mut self) {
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
        if self.stalls_ns.take_if(|it| *it < now_ns).is_some() {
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
        let gap_ns = (std::mem::take(&mut spin.gap_ns) as f64).min(20.0 * SPIN_GAP_NS);
        spin.mean_gap_ns += (gap_ns - spin.mean_gap_ns) / 32.0;
        let since_s = spin
            .since_s
            .filter(|_| spin.mean_gap_ns < SPIN_GAP_NS && !self.is_behind)
            .unwrap_or(self.now_s);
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
        self.requests.abandon_copies(self.raw);
        self.raw.close();
    }
}
