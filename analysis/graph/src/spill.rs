//! Blocks of bytes that a step's tasks write, and later steps read.
//!
//! In one process they stay in memory while they are few, and then go to nameless files. In a team,
//! each task has a file beside the step's results.

use std::cell::RefCell;
use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use rankscope_trace::TraceError;
use rankscope_work::{Steps, Task};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// For all threads together.
const IN_MEMORY: usize = 16 << 20;
/// Small enough to be written from a cache.
const WRITE_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    offset: u64,
    length: u32,
    shard: u32,
}

impl Place {
    pub fn length(self) -> usize {
        self.length as usize
    }
}

/// What one task writes to.
#[derive(Default)]
pub struct Spill(RefCell<Shard>);

pub struct Spilled(Vec<Shard>);

#[derive(Default)]
struct Shard {
    number: u32,
    /// Set in a team.
    path: Option<PathBuf>,
    file: OnceLock<File>,
    in_file: u64,
    tail: Vec<u8>,
    error: Option<io::Error>,
}

impl Spill {
    /// An error is kept until the end.
    pub fn add(&self, bytes: &[u8]) -> Place {
        let shard = &mut *self.0.borrow_mut();
        let offset = shard.in_file + shard.tail.len() as u64;
        if shard.error.is_none() {
            shard.tail.extend_from_slice(bytes);
            let is_early = shard.path.is_none() && shard.file.get().is_none();
            let most = if is_early { IN_MEMORY / rayon::current_num_threads() } else { 0 };
            if shard.tail.len() >= most.max(WRITE_BYTES) {
                shard.error = shard.flush().err();
            }
        }
        Place { offset, length: bytes.len() as u32, shard: shard.number }
    }

    /// For one that is no task's.
    pub fn finish(self) -> Result<Spilled, TraceError> {
        Ok(Spilled(vec![self.close()?]))
    }

    fn close(self) -> Result<Shard, TraceError> {
        let mut shard = self.0.into_inner();
        let flushed = shard.error.take().map_or(Ok(()), Err);
        let flushed =
            flushed.and_then(|()| if shard.path.is_some() { shard.flush() } else { Ok(()) });
        match (flushed, shard.path.as_ref()) {
            (Ok(()), _) => Ok(shard),
            (Err(cause), Some(path)) => Err(TraceError::write(path, cause)),
            (Err(cause), None) => Err(TraceError::Scratch { path: env::temp_dir(), cause }),
        }
    }
}

impl Shard {
    fn flush(&mut self) -> io::Result<()> {
        let mut file = self.open(|path| path.map_or_else(tempfile::tempfile, File::create))?;
        file.write_all(&self.tail)?;
        self.in_file += self.tail.len() as u64;
        self.tail.clear();
        self.tail.shrink_to(2 * WRITE_BYTES);
        Ok(())
    }

    fn open(&self, open: fn(Option<&PathBuf>) -> io::Result<File>) -> io::Result<&File> {
        match self.file.get() {
            Some(file) => Ok(file),
            None => open(self.path.as_ref()).map(|file| self.file.get_or_init(|| file)),
        }
    }
}

impl Spilled {
    /// Runs a step whose tasks spill.
    pub fn by_tasks<T: Serialize + DeserializeOwned + Send>(
        steps: &Steps,
        step: &str,
        tasks: &[Task],
        work: impl Fn(usize, &Spill) -> Result<T, TraceError> + Sync,
    ) -> Result<(Vec<T>, Self), TraceError> {
        let named = |task: usize| {
            let path = Some(steps.path(&format!("{step}-{task}.spill"))?);
            Some(Shard { number: task as u32, path, ..Shard::default() })
        };
        // A task goes on where another has ended, so there are about as many files as threads.
        let idle = Mutex::new((Vec::new(), 0));
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        let nameless = || {
            let (shards, made) = &mut *idle();
            shards.pop().unwrap_or_else(|| {
                *made += 1;
                Shard { number: *made - 1, ..Shard::default() }
            })
        };
        let results = steps.run(step, tasks, |task, _| {
            let spill = Spill(named(task).unwrap_or_else(nameless).into());
            let result = work(task, &spill)?;
            let shard = spill.close()?;
            idle().0.extend(shard.path.is_none().then_some(shard));
            Ok::<_, TraceError>(result)
        })?;
        let mut shards = std::mem::take(&mut idle().0);
        shards.sort_by_key(|shard| shard.number);
        shards.extend(
            (0..tasks.len()).filter_map(named).map(|shard| Shard { in_file: u64::MAX, ..shard }),
        );
        Ok((results, Self(shards)))
    }

    pub fn read(&self, place: Place, into: &mut [u8]) -> Result<(), TraceError> {
        let shard = &self.0[place.shard as usize];
        if let Some(offset) = place.offset.checked_sub(shard.in_file) {
            into.copy_from_slice(&shard.tail[offset as usize..][..place.length()]);
            return Ok(());
        }
        let file = shard.open(|path| File::open(path.ok_or(io::ErrorKind::NotFound)?));
        file.and_then(|file| file.read_exact_at(into, place.offset)).map_err(|cause| {
            match &shard.path {
                Some(path) => TraceError::read(path, cause),
                None => TraceError::Scratch { path: env::temp_dir(), cause },
            }
        })
    }
}

#[test]
fn blocks_come_back_from_memory_and_from_both_kinds_of_file() {
    let (folder, block) =
        (tempfile::tempdir().unwrap(), |number: usize| vec![number as u8; 100_000 + number]);
    for folder in [None, Some(folder.path())] {
        let steps = Steps { folder, ..Steps::default() };
        steps.prepare(None).unwrap();
        let write = |task, spill: &Spill| {
            Ok(Vec::from_iter((0..70).map(|at| spill.add(&block(70 * task + at)))))
        };
        let (places, spilled) =
            Spilled::by_tasks(&steps, "step", &vec![Task::default(); 3], write).unwrap();
        assert!(spilled.0.iter().any(|shard| shard.in_file > 0));
        for (number, place) in places.concat().into_iter().enumerate() {
            let mut bytes = vec![0; place.length()];
            spilled.read(place, &mut bytes).unwrap();
            assert!(bytes == block(number));
        }
    }
}
