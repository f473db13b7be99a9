//! Carries a team's messages over MPI, on a thread of its own.
//!
//! The ranks meet in rounds, in which each says whether it is busy, has bytes for all, or has left.
//! Rounds go on while they work, so a round that does not end means that a rank is stuck or dead.

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rankscope_guest::mpi::World;
use rankscope_trace::TraceError;
use rankscope_work::Link;

const BUSY: i64 = -1;
const LEFT: i64 = -2;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(100);
/// MPI counts in 31 bits.
const MOST_BYTES_AT_ONCE: usize = 1 << 30;

enum Answer {
    Joined { rank: usize, size: usize },
    Gathered(Vec<Vec<u8>>),
    SomeoneLeft,
}

pub struct MpiLink {
    /// What the work is on, for errors.
    subject: PathBuf,
    patience: Duration,
    rank: usize,
    pub size: usize,
    /// Closed to leave.
    questions: Option<Sender<Vec<u8>>>,
    answers: Mutex<Receiver<Answer>>,
    last_round: Arc<Mutex<Instant>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl MpiLink {
    /// `None` if none of the libraries can be used.
    pub fn join(
        libraries: Vec<CString>,
        subject: &Path,
        patience: Duration,
    ) -> Result<Option<Self>, TraceError> {
        let ((questions, asked), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        let last_round = Arc::new(Mutex::new(Instant::now()));
        let noted = last_round.clone();
        // Some MPIs take more stack to start than a thread has by default.
        let _ = thread::Builder::new().stack_size(8 << 20).spawn(move || {
            let world = World::join(libraries)?;
            let _ = answer.send(Answer::Joined { rank: world.rank, size: world.size });
            hold_rounds(&world, &asked, &answer, &noted).map(|()| world.leave())
        });
        let (subject, questions, answers) = (subject.to_owned(), Some(questions), answers.into());
        let mut link = Self { subject, patience, rank: 0, size: 0, questions, answers, last_round };
        let Some(Answer::Joined { rank, size }) = link.next_answer()? else { return Ok(None) };
        (link.rank, link.size) = (rank, size);
        Ok(Some(link))
    }

    /// `None` once the thread has ended.
    fn next_answer(&self) -> Result<Option<Answer>, TraceError> {
        loop {
            let rest = self.patience.saturating_sub(lock(&self.last_round).elapsed());
            match lock(&self.answers).recv_timeout(rest) {
                Err(RecvTimeoutError::Timeout) if rest.is_zero() => {
                    let (path, seconds) = (self.subject.clone(), self.patience.as_secs());
                    return Err(TraceError::Stalled { path, seconds });
                }
                Err(RecvTimeoutError::Timeout) => {}
                answer => return Ok(answer.ok()),
            }
        }
    }
}

impl Link for MpiLink {
    fn rank(&self) -> usize {
        self.rank
    }

    fn all_gather(&self, own: Vec<u8>) -> Result<Vec<Vec<u8>>, TraceError> {
        let _ = self.questions.as_ref().map(|questions| questions.send(own));
        match self.next_answer()? {
            Some(Answer::Gathered(all)) => Ok(all),
            _ => Err(TraceError::Left(self.subject.clone())),
        }
    }
}

/// Waits until all have left, since a launcher ends the job once one rank has failed.
impl Drop for MpiLink {
    fn drop(&mut self) {
        self.questions = None;
        while let Ok(Some(_)) = self.next_answer() {}
    }
}

/// Until all ranks have left.
fn hold_rounds(
    world: &World,
    asked: &Receiver<Vec<u8>>,
    answer: &Sender<Answer>,
    last_round: &Mutex<Instant>,
) -> Option<()> {
    let gather = |own: &[u8], lengths: &[i32]| {
        world.all_gather(own, lengths).inspect(|_| *lock(last_round) = Instant::now())
    };
    let mut own = Err(RecvTimeoutError::Timeout);
    loop {
        own = own.or_else(|_| asked.recv_timeout(BETWEEN_ROUNDS));
        let state = match &own {
            Ok(bytes) => bytes.len() as i64,
            Err(RecvTimeoutError::Timeout) => BUSY,
            Err(RecvTimeoutError::Disconnected) => LEFT,
        };
        let states = gather(&state.to_le_bytes(), &vec![8; world.size])?;
        let states = Vec::from_iter(states.as_chunks().0.iter().copied().map(i64::from_le_bytes));
        if states.iter().all(|&state| state == LEFT) {
            return Some(());
        }
        let Ok(bytes) = &own else { continue };
        if states.contains(&LEFT) {
            let _ = answer.send(Answer::SomeoneLeft);
        } else if states.contains(&BUSY) {
            continue;
        } else {
            let _ = answer.send(Answer::Gathered(gather_in_pieces(bytes, &states, gather)?));
        }
        own = Err(RecvTimeoutError::Timeout);
    }
}

fn gather_in_pieces(
    own: &[u8],
    lengths: &[i64],
    gather: impl Fn(&[u8], &[i32]) -> Option<Vec<u8>>,
) -> Option<Vec<Vec<u8>>> {
    let (most, mut all) = (MOST_BYTES_AT_ONCE / lengths.len(), vec![Vec::new(); lengths.len()]);
    for start in (0..*lengths.iter().max()? as usize).step_by(most) {
        let piece = |length: usize| start.min(length)..(start + most).min(length);
        let pieces = Vec::from_iter(lengths.iter().map(|&all| piece(all as usize).len() as i32));
        let bytes = gather(&own[piece(own.len())], &pieces)?;
        let mut rest = &bytes[..];
        for (of_rank, length) in all.iter_mut().zip(pieces) {
            of_rank.extend_from_slice(rest.split_off(..length as usize)?);
        }
    }
    Some(all)
}
