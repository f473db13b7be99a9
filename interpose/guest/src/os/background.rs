//! The tracer's own threads. A process ends with its last thread, so they run only while the
//! program's first thread lives, or one that the tracer has seen.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{ThreadExit, is_forked, lock, shielded, with_all_signals_blocked};

const STACK_BYTES: usize = 256 << 10;

/// A thread's name and body. The body must return once [`rest`] says so.
type Task = (&'static str, fn());

struct Background {
    tasks: Vec<Task>,
    threads: Vec<JoinHandle<()>>,
    /// The program's threads that keep them running.
    keepers: usize,
}

static BACKGROUND: Mutex<Background> =
    Mutex::new(Background { tasks: Vec::new(), threads: Vec::new(), keepers: 0 });
static MUST_END: AtomicBool = AtomicBool::new(false);
static KEEPER: ThreadExit = ThreadExit::new(keeper_ends);

/// A task that cannot be started is left out.
pub fn start(name: &'static str, body: fn()) {
    keep_running_for_this_thread();
    let mut background = lock(&BACKGROUND);
    background.tasks.push((name, body));
    background.threads.extend(spawn((name, body)));
}

fn spawn((name, body): Task) -> Option<JoinHandle<()>> {
    let builder = thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES);
    with_all_signals_blocked(|| builder.spawn(move || shielded(body))).ok()
}

/// Sleeps. False if the thread must end instead.
pub fn rest(pause: Duration) -> bool {
    let end = Instant::now() + pause;
    while !MUST_END.load(SeqCst) {
        match end.checked_duration_since(Instant::now()) {
            Some(left) => thread::park_timeout(left),
            None => return true,
        }
    }
    false
}

pub fn keep_running_for_this_thread() {
    if KEEPER.arm() {
        let mut background = lock(&BACKGROUND);
        background.keepers += 1;
        if background.keepers == 1 {
            background.threads = background.tasks.iter().copied().filter_map(spawn).collect();
        }
    }
}

fn keeper_ends() {
    // A forked child has the handles, but not the threads.
    if is_forked() {
        return;
    }
    let mut background = lock(&BACKGROUND);
    background.keepers -= 1;
    if background.keepers == 0 {
        MUST_END.store(true, SeqCst);
        for thread in background.threads.drain(..) {
            thread.thread().unpark();
            let _ = thread.join();
        }
        MUST_END.store(false, SeqCst);
    }
}
