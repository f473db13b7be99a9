//! A lock that needs only what every file system promises: that one process alone creates a file.
//!
//! The holder keeps a heartbeat in `NAME-0`. If it has died, the next one creates `NAME-1`, and so
//! on, since of two who removed a dead holder's file, the second might remove the first's new one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::liveness::{self, Blank};

const BEAT_EVERY: Duration = Duration::from_secs(1);
/// A holder on another host loses the lock after it has been silent for this long.
const PATIENCE: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub struct Lock {
    /// The dead holders' files, and then its own.
    files: Vec<PathBuf>,
    heart: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

fn files(name: &Path) -> impl Iterator<Item = PathBuf> {
    (0_u32..).map(|number| {
        let mut path = name.as_os_str().to_owned();
        path.push(format!("-{number}"));
        path.into()
    })
}

impl Lock {
    pub fn take(name: &Path) -> io::Result<Self> {
        Self::take_unless(name, || None::<std::convert::Infallible>).map(|Ok(lock)| lock)
    }

    /// Gives up with what `is_needless` finds, which is also asked once the lock is held.
    pub fn take_unless<T>(
        name: &Path,
        is_needless: impl Fn() -> Option<T>,
    ) -> io::Result<Result<Self, T>> {
        let mut pause = FIRST_PAUSE;
        loop {
            if let Some(found) = is_needless() {
                return Ok(Err(found));
            } else if let Some(lock) = Self::try_take(name)? {
                return Ok(is_needless().map_or(Ok(lock), Err));
            }
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn try_take(name: &Path) -> io::Result<Option<Self>> {
        let mut dead: Vec<(PathBuf, Vec<u8>)> = Vec::new();
        for path in files(name) {
            match File::create_new(&path) {
                Ok(file) => {
                    let mut lock = Self { files: vec![path], heart: None };
                    // Another may have taken over from those, and finished, meanwhile.
                    if dead.iter().any(|(path, bytes)| fs::read(path).ok().as_ref() != Some(bytes))
                    {
                        break;
                    }
                    lock.files.splice(..0, dead.into_iter().map(|(path, _)| path));
                    return lock.start_beating(file).map(Some);
                }
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                    let bytes = match fs::read(&path) {
                        Err(cause) if cause.kind() == io::ErrorKind::NotFound => break,
                        read => read?,
                    };
                    if liveness::look(&path, PATIENCE, Blank::Starting) != Some(false) {
                        break;
                    }
                    dead.push((path, bytes));
                }
                Err(cause) => return Err(cause),
            }
        }
        Ok(None)
    }

    fn start_beating(mut self, file: File) -> io::Result<Self> {
        let write = |file: &File| file.write_all_at(&liveness::heartbeat(), 0);
        write(&file)?;
        let (stop, stopped) = mpsc::channel();
        let beat = move || {
            while stopped.recv_timeout(BEAT_EVERY) == Err(RecvTimeoutError::Timeout) {
                let _ = write(&file).and_then(|()| file.sync_data());
            }
        };
        self.heart = Some((stop, thread::Builder::new().spawn(beat)?));
        Ok(self)
    }

    /// Waits until it can tell.
    pub fn is_held(name: &Path) -> bool {
        let is_alive = |path: PathBuf| loop {
            match liveness::look(&path, liveness::SILENCE, Blank::Starting) {
                Some(verdict) => return verdict,
                None => thread::sleep(LONGEST_PAUSE),
            }
        };
        files(name).take_while(|path| path.exists()).last().is_some_and(is_alive)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // NFS keeps a removed file for as long as it is open.
        if let Some((stop, thread)) = self.heart.take() {
            drop(stop);
            let _ = thread.join();
        }
        self.files.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::SeqCst;

    use rankscope_job::alive;
    use rankscope_rawlog::definition::Alive;

    use super::*;

    #[test]
    fn many_who_find_a_dead_holder_still_take_turns() {
        let dir = tempfile::tempdir().unwrap();
        let name = dir.path().join("lock");
        let dead = liveness::encode(Alive { started: 0, ..alive::renewed(&alive::this_process()) });
        let inside = AtomicU32::new(0);
        for _ in 0..10 {
            fs::write(dir.path().join("lock-0"), &dead).unwrap();
            assert!(!Lock::is_held(&name));
            let take_turn = || {
                let _lock = Lock::take(&name).unwrap();
                assert_eq!(inside.fetch_add(1, SeqCst), 0);
                thread::sleep(Duration::from_millis(1));
                inside.fetch_sub(1, SeqCst);
            };
            thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(take_turn))));
            assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
        }
    }
}
