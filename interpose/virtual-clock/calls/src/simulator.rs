//! The steps that may wait, for the conductor or for MPI, and so must not hold the rank's state.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use rankscope_calls::Mode;
use rankscope_guest::mpi::comms::Comms;
use rankscope_guest::mpi::{Code, Handle, Membership, Mpi};
use rankscope_guest::os::{clock, lock, on_own_stack};
use rankscope_job::conductor::{Act, REAL_TIMES, Reply};
use rankscope_job::settings::CONDUCTOR;
use rankscope_rawlog::event::{ANY, NOBODY};
use rankscope_tracer::tracer::Tracer;

use crate::link::{Link, await_reply};
use crate::rank::Rank;
use crate::raw::Raw;
use crate::requests::{Held, Outgoing, Transfer};
use crate::threads::{OWNER, this_thread};

/// A rank that waits for a reply keeps MPI moving, at these intervals.
const PAUSES: [Duration; 2] = [Duration::from_micros(100), Duration::from_millis(5)];
/// A wait that ends within so many tries is not worth waking the conductor for.
const QUIET_TRIES: u32 = 16;

pub static SIMULATOR: OnceLock<&Simulator> = OnceLock::new();

pub struct Simulator {
    pub mpi: &'static Mpi,
    pub raw: Raw,
    pub origin_ns: u64,
    pub eager_limit_bytes: u64,
    /// Never held while MPI waits, or could call an error handler.
    rank: Mutex<Rank>,
}

impl Simulator {
    /// Right after `MPI_Init`. Returns when all ranks have come.
    pub fn connect(tracer: &'static Tracer) -> Option<Self> {
        tracer.note(REAL_TIMES);
        let mut link = Link::connect(std::env::var_os(CONDUCTOR)?.as_ref())?;
        let (mpi, mut comms) = (&tracer.mpi, Comms::default());
        comms.add_predefined(mpi);
        let raw = Raw::new(mpi)?;
        let Membership { rank, size, .. } = comms.get(mpi.abi.comm_world)?.membership;
        link.push(&Act::Hello { rank, ranks: size, first_ns: tracer.first_ticks });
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
        let rank = Mutex::new(Rank::new(link, comms, raw, cpu_speed));
        Some(Self { mpi, raw, origin_ns, eager_limit_bytes, rank })
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Rank) -> T) -> T {
        on_own_stack(|| work(&mut lock(&self.rank)))
    }

    /// Returns what was found, unless the simulation has ended.
    pub fn ask(&self, question: Act) -> Option<Vec<i32>> {
        let socket = self.with(|rank| {
            rank.tell(question);
            rank.flush();
            Some(rank.link.as_ref()?.socket())
        })?;
        let mut pause = PAUSES[0];
        loop {
            if on_own_stack(|| await_reply(socket, pause)) {
                if let Some(found) = self.with(Rank::read_replies)? {
                    return Some(found);
                }
            } else {
                self.with(|rank| rank.is_simulated().then_some(()))?;
                pause = (pause + pause / 4).min(PAUSES[1]);
            }
            self.raw.make_progress();
        }
    }

    /// Before MPI gets to wait: a held receive may be what the others need.
    pub fn await_virtually(&self, requests: Vec<u64>) {
        let must_ask = self.with(|rank| {
            rank.tell(Act::Wait { requests });
            rank.requests.holds_any() || rank.is_clock_shared
        });
        if must_ask {
            self.ask(Act::Clock {});
        }
    }

    /// In seconds.
    pub fn read_clock(&self) -> f64 {
        let (now_ns, is_owner) = (clock::ticks(), OWNER.load(SeqCst) == this_thread());
        self.with(|rank| rank.known_s(now_ns, is_owner)).unwrap_or_else(|| {
            self.ask(Act::Clock {});
            self.with(|rank| {
                rank.resume();
                rank.now_s()
            })
        })
    }

    /// Returns its number, and its send's request if the receive has the main one.
    pub fn begin(&self, transfer: Transfer) -> Result<(u64, Option<Handle>), Code> {
        let Transfer { comm, position: source, send, receive } = transfer;
        let (raw, request) = (self.raw, self.with(|rank| rank.requests.next_number()));
        let mut sending = None;
        if let Some(Outgoing { side, dst, bytes, mode, must_copy }) = send {
            // What does not wait on the simulated machine must not wait here.
            let is_eager = mode != Mode::Synchronous
                && (mode != Mode::Standard || bytes <= self.eager_limit_bytes);
            if let Some(bytes) = i32::try_from(bytes).ok().filter(|_| is_eager || must_copy) {
                let (real, copy) = raw.send_copy(side, bytes)?;
                self.with(|rank| rank.requests.copies.push(real, copy));
            } else {
                sending = Some(raw.send(side, mode == Mode::Synchronous)?);
            }
            let tag = side.tag;
            self.with(|rank| rank.tell(Act::Send { request, comm, dst, source, tag, bytes, mode }));
        }
        let Some(side) = receive else {
            let real = sending.map_or_else(|| raw.completed(), Ok);
            self.with(|rank| rank.requests.real.insert(request, real));
            return Ok((request, None));
        };
        let (source, tag) = (self.mpi.abi.rank(side.peer), self.mpi.abi.tag(side.tag));
        let is_held = self.with(|rank| {
            // One that follows a held receive must not take its message.
            let is_behind = || rank.requests.held.values().any(|held| held.side.comm == side.comm);
            let is_held = rank.is_simulated() && source != NOBODY && (source == ANY || is_behind());
            rank.requests.held.extend(is_held.then_some((request, Held { side, orphaned: None })));
            is_held
        });
        let real = (!is_held).then(|| raw.receive(side)).transpose()?;
        self.with(|rank| {
            rank.requests.real.extend(real.map(|real| (request, Ok(real))));
            if source != NOBODY {
                rank.tell(Act::Post { request, comm, source, tag, is_held });
            }
        });
        Ok((request, sending))
    }

    pub fn await_really(&self, mut is_done: impl FnMut() -> bool) {
        let mut tries = 0_u32;
        while !is_done() {
            tries = tries.saturating_add(1);
            if tries == QUIET_TRIES {
                self.with(|rank| rank.flush());
            } else if tries > QUIET_TRIES {
                std::thread::yield_now();
            }
        }
    }
}
