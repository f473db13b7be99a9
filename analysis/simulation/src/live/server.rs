//! The socket between the ranks and the conductor. When it closes, they run on in real time.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rankscope_job::conductor::{Act, Packet, Reply};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};

use super::conductor::Conductor;
use super::timetable::Simulated;
use crate::{Machine, SimulationError};

/// Ranks leave `MPI_Init` at about the same time.
const WAIT_FOR_RANKS: Duration = Duration::from_secs(10);
const LOOK_UP_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The program does not fit the machine.
    #[error(transparent)]
    Refused(SimulationError),
    #[error(
        "no rank reached the simulator; it needs MPI_Init, on this host, in a program that is not instrumented"
    )]
    NoRank,
    #[error("only {0} of {1} ranks reached the simulator; all must run on this host")]
    Absent(usize, usize),
    #[error("rank {0} {1}")]
    Rank(usize, String),
    #[error("its socket failed: {0}")]
    Socket(#[from] io::Error),
}

struct Connection {
    stream: UnixStream,
    unread: Vec<u8>,
}

impl Connection {
    /// For one that has something to read. `None` once it is closed.
    fn read(&mut self) -> Option<Vec<Act>> {
        let start = self.unread.len();
        self.unread.resize(start + (16 << 10), 0);
        let length = match self.stream.read(&mut self.unread[start..]) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => 0,
            result => result.ok().filter(|&length| length > 0)?,
        };
        self.unread.truncate(start + length);
        Act::drain(&mut self.unread)
    }

    /// A rank that has died shows when it is read.
    fn write(&mut self, replies: &[Reply]) {
        let mut bytes = Vec::new();
        replies.iter().for_each(|reply| reply.write(&mut bytes));
        let _ = self.stream.write_all(&bytes);
    }
}

/// The places of those that have something to read, or have closed.
fn wait_for(mut sockets: Vec<PollFd>) -> io::Result<Vec<usize>> {
    rustix::io::retry_on_intr(|| poll(&mut sockets, Some(&LOOK_UP_EVERY)))?;
    Ok((0..sockets.len()).filter(|&place| !sockets[place].revents().is_empty()).collect())
}

fn sockets(connections: &[Connection]) -> Vec<PollFd<'_>> {
    connections.iter().map(|open| PollFd::new(&open.stream, PollFlags::IN)).collect()
}

pub struct Server {
    listener: UnixListener,
    path: PathBuf,
}

impl Server {
    /// `dir` must be closed to other users.
    pub fn open(dir: &Path) -> io::Result<Self> {
        let path = dir.join("socket");
        Ok(Self { listener: UnixListener::bind(&path)?, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Conducts the first job that comes. It gives up once `has_ended`, if all is quiet.
    pub fn serve(
        self,
        machine: &Machine,
        has_ended: impl Fn() -> bool,
    ) -> Result<Simulated, Failure> {
        let (mut ranks, first_ns) = self.gather(&has_ended)?;
        drop(self);
        let nodes = machine.place(ranks.len() as u32).map_err(Failure::Refused)?;
        let mut conductor = Conductor::new(machine, &nodes);
        let now = clock_gettime(ClockId::Monotonic);
        let Machine { network, within_node, .. } = machine;
        let welcome = [Reply::Welcome {
            origin_ns: now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64,
            cpu_speed: machine.cpu_speed,
            eager_limit_bytes: network.eager_limit_bytes.max(within_node.eager_limit_bytes),
        }];
        ranks.iter_mut().for_each(|connection| connection.write(&welcome));
        let ended = |rank| Failure::Rank(rank, "ended before MPI_Finalize".to_owned());
        loop {
            let readable = wait_for(sockets(&ranks))?;
            if readable.is_empty() && has_ended() {
                return Err(ended(0));
            }
            for rank in readable {
                let acts = ranks[rank].read().ok_or_else(|| ended(rank))?;
                if let Some(Act::GiveUp { reason }) = acts.last() {
                    return Err(Failure::Rank(rank, reason.clone()));
                }
                conductor.hear(rank, acts);
            }
            conductor.advance();
            let has_finished = conductor.has_finished();
            for (rank, connection) in ranks.iter_mut().enumerate() {
                has_finished.then(|| conductor.answer(rank));
                connection.write(&conductor.take_replies(rank));
            }
            if has_finished {
                return Ok(conductor.into_result(first_ns));
            }
        }
    }

    /// By rank; and when the first log began.
    fn gather(&self, has_ended: impl Fn() -> bool) -> Result<(Vec<Connection>, u64), Failure> {
        // A connection says which rank it is, and how many there are, in its first act.
        let mut unknown = Vec::new();
        let mut known = BTreeMap::new();
        let mut size = usize::MAX;
        let mut earliest_ns = u64::MAX;
        let mut last = Instant::now();
        while known.len() < size {
            let mut all = sockets(&unknown);
            all.push(PollFd::new(&self.listener, PollFlags::IN));
            let readable = wait_for(all)?;
            match known.len() {
                _ if !readable.is_empty() => last = Instant::now(),
                0 if has_ended() => return Err(Failure::NoRank),
                1.. if has_ended() || last.elapsed() > WAIT_FOR_RANKS => {
                    return Err(Failure::Absent(known.len(), size));
                }
                _ => {}
            }
            for place in readable.into_iter().rev() {
                if place == unknown.len() {
                    let (stream, _) = self.listener.accept()?;
                    unknown.push(Connection { stream, unread: Vec::new() });
                    continue;
                }
                match unknown[place].read().as_deref() {
                    Some([]) => {}
                    Some(&[Act::Hello { rank, ranks, first_ns }]) => {
                        let is_new = known.insert(rank, unknown.remove(place)).is_none();
                        if !is_new || ![usize::MAX, ranks as usize].contains(&size) {
                            let cause = "belongs to a second job".to_owned();
                            return Err(Failure::Rank(rank as usize, cause));
                        }
                        (size, earliest_ns) = (ranks as usize, earliest_ns.min(first_ns));
                    }
                    _ => drop(unknown.remove(place)),
                }
            }
        }
        Ok((known.into_values().collect(), earliest_ns))
    }
}
