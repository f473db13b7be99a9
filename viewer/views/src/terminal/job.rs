//! Results that other threads compute, so that no key waits for the trace.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Instant;

use rankscope_trace::TraceError;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::subject::Subject;

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// The timeline on screen, which takes milliseconds.
    Frame,
    /// What the user asked for, and may take seconds.
    Asked,
    Idle,
}

impl Urgency {
    /// Slow work has threads of its own at a lower priority, or a frame would queue behind it.
    fn run<T: Send>(self, work: impl FnOnce() -> T + Send) -> T {
        fn pool(niceness: i32) -> Option<ThreadPool> {
            let lower_priority = move |_| _ = rustix::process::nice(niceness);
            ThreadPoolBuilder::new().start_handler(lower_priority).build().ok()
        }
        static ASKED: LazyLock<Option<ThreadPool>> = LazyLock::new(|| pool(10));
        static IDLE: LazyLock<Option<ThreadPool>> = LazyLock::new(|| pool(19));
        let pool = match self {
            Self::Frame => None,
            Self::Asked => ASKED.as_ref(),
            Self::Idle => IDLE.as_ref(),
        };
        match pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

pub type Waker = Arc<dyn Fn() + Send + Sync>;

pub struct Workers {
    finished: (Sender<()>, Receiver<()>),
    pub waker: Waker,
    /// The jobs that were wanted and not done, since this was last cleared.
    pub pending: Vec<Urgency>,
}

impl Workers {
    pub fn new() -> Self {
        Self { finished: mpsc::channel(), waker: Arc::new(|| ()), pending: Vec::new() }
    }

    /// Whether a job finished in time.
    pub fn wait_until(&self, deadline: Instant) -> bool {
        self.finished.1.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok()
    }
}

/// One result about a trace at a time. It keeps the last while it computes the next.
pub struct Job<K, V> {
    subject: Arc<Subject>,
    urgency: Urgency,
    done: Option<(K, V)>,
    running: Option<(K, Receiver<Result<V, TraceError>>)>,
    is_current: bool,
    /// `done` is of an earlier state of the trace.
    is_inherited: bool,
}

impl<K: Clone + PartialEq + Send + 'static, V: Send + 'static> Job<K, V> {
    pub fn new(subject: &Arc<Subject>, urgency: Urgency) -> Self {
        let subject = Arc::clone(subject);
        Self { subject, urgency, done: None, running: None, is_current: false, is_inherited: false }
    }

    /// The other's result stands in until this has its own.
    pub fn inherit(&mut self, earlier: Self) {
        (self.done, self.is_inherited) = (earlier.done, true);
    }

    /// Takes a finished result, and starts on `key` if that is still to do.
    pub fn want(
        &mut self,
        key: K,
        workers: &mut Workers,
        work: impl FnOnce(&Subject, K) -> Result<V, TraceError> + Send + 'static,
    ) -> Result<(), TraceError> {
        if let Some((key, result)) = self.running.take() {
            match result.try_recv() {
                Ok(value) => (self.done, self.is_inherited) = (Some((key, value?)), false),
                Err(TryRecvError::Empty) => self.running = Some((key, result)),
                Err(TryRecvError::Disconnected) => {
                    panic!("a thread that reads the trace has failed")
                }
            }
        }
        self.is_current = !self.is_inherited && self.last().is_some_and(|(done, _)| *done == key);
        if self.is_current {
            return Ok(());
        }
        workers.pending.push(self.urgency);
        if self.running.is_none() {
            let (sender, result) = mpsc::channel();
            self.running = Some((key.clone(), result));
            let (subject, urgency) = (Arc::clone(&self.subject), self.urgency);
            let (finished, waker) = (workers.finished.0.clone(), Arc::clone(&workers.waker));
            thread::spawn(move || {
                // Nobody listens once the viewer has gone.
                let _ = sender.send(urgency.run(move || work(&subject, key)));
                let _ = finished.send(());
                waker();
            });
        }
        Ok(())
    }

    /// The last result and what it was for, even if something else is wanted now.
    pub fn last(&self) -> Option<&(K, V)> {
        self.done.as_ref()
    }

    pub fn value(&self) -> Option<&V> {
        Some(&self.last()?.1)
    }

    /// The result, if it is the one that was wanted last.
    pub fn current(&self) -> Option<&V> {
        self.value().filter(|_| self.is_current)
    }
}
