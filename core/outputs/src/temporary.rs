//! Folders that only their user can enter, and that go when they are dropped or a signal ends the process.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, io, mem, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// Other threads may still be adding files to a folder while it is removed.
const REMOVAL_TRIES: usize = 100;

struct Registry {
    folders: Vec<PathBuf>,
    /// By our own thread, or by the caller.
    signals_are_handled: bool,
    last_act: Option<fn()>,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { folders: Vec::new(), signals_are_handled: false, last_act: None });

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    /// The thread stays for the life of the process, because a signal whose handler was removed
    /// would be ignored.
    fn handle_signals(&mut self) -> io::Result<()> {
        if self.signals_are_handled {
            return Ok(());
        }
        let mut signals = Signals::new(not_ignored([SIGHUP, SIGINT, SIGQUIT, SIGTERM]))?;
        let watch = move || signals.forever().for_each(end_by_signal);
        thread::Builder::new().name("signals".to_owned()).spawn(watch)?;
        self.signals_are_handled = true;
        Ok(())
    }

    fn remove_all(&mut self) {
        self.folders.drain(..).for_each(|folder| remove(&folder));
    }
}

fn remove(folder: &Path) {
    for _ in 0..REMOVAL_TRIES {
        let _ = fs::remove_dir_all(folder);
        if !folder.exists() {
            return;
        }
    }
}

pub struct TempFolder(PathBuf);

impl TempFolder {
    /// In `TMPDIR`.
    pub fn new(prefix: &str) -> io::Result<Self> {
        Self::new_in(&env::temp_dir(), prefix)
    }

    pub fn new_in(parent: &Path, prefix: &str) -> io::Result<Self> {
        Self::register(|| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(prefix).permissions(Permissions::from_mode(0o700));
            // Its own message would name a folder that was never made.
            Ok(builder.tempdir_in(parent).map_err(|cause| cause.kind())?.keep())
        })
    }

    /// Takes charge of a folder that was made elsewhere.
    pub fn adopt(folder: &Path) -> io::Result<Self> {
        Self::register(|| Ok(folder.to_owned()))
    }

    fn register(make: impl FnOnce() -> io::Result<PathBuf>) -> io::Result<Self> {
        let mut registry = registry();
        registry.handle_signals()?;
        let folder = make()?;
        registry.folders.push(folder.clone());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Leaves the folder where it is.
    pub fn keep(self) {
        registry().folders.retain(|folder| *folder != self.0);
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let mut registry = registry();
        if let Some(index) = registry.folders.iter().position(|folder| *folder == self.0) {
            remove(&registry.folders.swap_remove(index));
        }
    }
}

/// For a command that handles signals itself, before its first folder. It calls
/// [`end_by_signal`] when one is to end it.
pub fn leave_signals_to_caller() {
    registry().signals_are_handled = true;
}

/// For the end of `main`. A thread that then makes or drops a folder waits for the process to end.
pub fn remove_all_and_close() {
    let mut registry = registry();
    registry.remove_all();
    mem::forget(registry);
}

/// Removes all folders, and ends the process as the signal would have. It takes a lock, so it is
/// for a thread that waits for signals, and not for a handler.
pub fn end_by_signal(signal: i32) {
    // Held to the end, so that no thread makes another folder, or reports the loss of its own.
    let mut registry = registry();
    registry.remove_all();
    registry.last_act.inspect(|act| act());
    let _ = emulate_default_handler(signal);
}

/// From now on, SIGHUP, SIGINT, SIGQUIT and SIGTERM run `act` before they end the process.
pub fn before_ending_by_signal(act: fn()) -> io::Result<()> {
    let mut registry = registry();
    registry.last_act = Some(act);
    registry.handle_signals()
}

/// For renames that belong together: a signal waits for them. `work` must not make or drop a folder.
pub fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    let _registry = registry();
    work()
}

/// A signal that is ignored, as under `nohup`, must stay so.
pub fn not_ignored(signals: impl IntoIterator<Item = i32>) -> Vec<i32> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())
        .unwrap_or(0);
    signals.into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0).collect()
}
