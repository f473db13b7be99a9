//! The socket between the ranks and the conductor. When it closes, they run on in real time.

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rankscope_job::conductor::{Act, Frame, Reply};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};

use super::Simulated;
use super::conductor::Conductor;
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

struct Line {
    stream: UnixStream,
    unread: Vec<u8>,
}

impl Line {
    /// For one that has something to read. `None` once it is closed.
    fn read(&mut self) -> Option<Vec<Act>> {
        let start = self.unread.len();
        self.unread.resize(start + (16 << 10), 0);
        let length = match self.stream.read(&mut self.unread[start..]) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => 0,
            result => result.ok().filter(|&it| it > 0)?,
        };
        self.unread.truncate(start + length);
        Act::drain(&mut self.unread)
    }

    /// A rank that has died shows when it is read.
    fn write(&mut self, replies: &[Reply]) {
        let mut bytes = Vec::new();
        replies.iter().for_each(|it| it.write(&mut bytes));
        let _ = self.stream.write_all(&bytes);
    }
}

/// The places of those that have something to read, or have closed.
fn readable(mut sockets: Vec<PollFd>) -> io::Result<Vec<usize>> {
    rustix::io::retry_on_intr(|| poll(&mut sockets, Some(&LOOK_UP_EVERY)))?;
    Ok((0..sockets.len()).filter(|&it| !sockets[it].revents().is_empty()).collect())
}

fn sockets(lines: &[Line]) -> Vec<PollFd<'_>> {
    lines.iter().map(|it| PollFd::new(&it.stream, PollFlags::IN)).collect()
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
        let (mut lines, first_ns) = self.gather(&has_ended)?;
        drop(self);
        let nodes = machine.place(lines.len() as u32).map_err(Failure::Refused)?;
        let (mut conductor, now) =
            (Conductor::new(machine, &nodes), clock_gettime(ClockId::Monotonic));
        let welcome = [Reply::Welcome {
            origin_ns: now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64,
            cpu_speed: machine.cpu_speed,
            eager_limit_bytes: machine
                .network
                .eager_limit_bytes
                .max(machine.within_node.eager_limit_bytes),
        }];
        lines.iter_mut().for_each(|line| line.write(&welcome));
        let ended = |rank| Failure::Rank(rank, "ended before MPI_Finalize".to_owned());
        loop {
            let speakers = readable(sockets(&lines))?;
            if speakers.is_empty() && has_ended() {
                return Err(ended(0));
            }
            for rank in speakers {
                let acts = lines[rank].read().ok_or_else(|| ended(rank))?;
                if let Some(Act::GiveUp { reason }) = acts.last() {
                    return Err(Failure::Rank(rank, reason.clone()));
                }
                conductor.hear(rank, acts);
            }
            conductor.advance();
            let has_finished = conductor.has_finished();
            for (rank, line) in lines.iter_mut().enumerate() {
                has_finished.then(|| conductor.answer(rank));
                line.write(&conductor.take_replies(rank));
            }
            if has_finished {
                return Ok(conductor.into_result(first_ns));
            }
        }
    }

    /// By rank; and when the first log began.
    fn gather(&self, has_ended: impl Fn() -> bool) -> Result<(Vec<Line>, u64), Failure> {
        let (mut strangers, mut known, mut size) = (Vec::<Line>::new(), Vec::new(), usize::MAX);
        let (mut earliest_ns, mut last) = (u64::MAX, Instant::now());
        while known.len() < size {
            let mut all = sockets(&strangers);
            all.push(PollFd::new(&self.listener, PollFlags::IN));
            let (speakers, listener) = (readable(all)?, strangers.len());
            match known.len() {
                _ if !speakers.is_empty() => last = Instant::now(),
                0 if has_ended() => return Err(Failure::NoRank),
                1.. if has_ended() || last.elapsed() > WAIT_FOR_RANKS => {
                    return Err(Failure::Absent(known.len(), size));
                }
                _ => {}
            }
            for place in speakers.into_iter().rev() {
                if place == listener {
                    strangers.push(Line { stream: self.listener.accept()?.0, unread: Vec::new() });
                    continue;
                }
                match strangers[place].read().as_deref() {
                    Some([]) => {}
                    Some(&[Act::Hello { rank, ranks, first_ns }]) => {
                        if known.iter().any(|it: &(u32, _)| it.0 == rank)
                            || ![usize::MAX, ranks as usize].contains(&size)
                        {
                            return Err(Failure::Rank(
                                rank as usize,
                                "belongs to a second job".to_owned(),
                            ));
                        }
                        (size, earliest_ns) = (ranks as usize, earliest_ns.min(first_ns));
                        known.push((rank, strangers.remove(place)));
                    }
                    _ => drop(strangers.remove(place)),
                }
            }
        }
        known.sort_by_key(|it| it.0);
        Ok((known.into_iter().map(|it| it.1).collect(), earliest_ns))
    }
}
