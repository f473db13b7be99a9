//! What the process knows for its detector, and how an operation orders its threads.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use rankscope_detector_interface::Detector;
use rankscope_guest::mpi::comms::Comms;
use rankscope_guest::os::{clock, lock};
use rankscope_rawlog::definition::Shutdown;
use rankscope_rawlog::event::Completion;
use rankscope_tracer::buffers::layout::Layouts;
use rankscope_tracer::tracer::{Tracer, note};

use crate::mailbox::{Mailbox, Route};
use crate::operation::{Awaited, Operation, Requests, Source};

pub static WATCHER: OnceLock<Watcher> = OnceLock::new();

pub struct Watcher {
    pub tracer: &'static Tracer,
    pub detector: &'static Detector,
    pub comms: Mutex<Comms>,
    pub layouts: Mutex<Layouts>,
    pub requests: Mutex<Requests>,
    /// `None` unless MPI is running and every rank is instrumented.
    pub mailbox: Mutex<Option<Mailbox>>,
    pub started_mpi: AtomicBool,
    /// Findings could be false from now on.
    pub failed: AtomicBool,
}

/// Drops all later findings, since some order is no longer seen.
pub fn distrust() {
    if WATCHER.get().is_some_and(|watcher| !watcher.failed.swap(true, Relaxed)) {
        note(
            "the race detector could not follow the program's MPI calls; later data races are missing",
        );
    }
}

/// Logs the final counts. A program without MPI has now run to its end.
pub fn exiting() {
    let Some(watcher) = WATCHER.get().filter(|_| Tracer::recording().is_some()) else { return };
    (watcher.detector.flush)();
    if !watcher.started_mpi.load(Relaxed) {
        watcher.tracer.define(Shutdown { ticks: clock::ticks() });
    }
}

impl Watcher {
    /// Shows the first `limit` bytes of each buffer to the detector. A transfer of 0 is the thread.
    pub fn touch(&self, operation: &Operation, write: bool, transfer: u64, limit: usize) {
        for buffer in if write { &operation.writes } else { &operation.reads } {
            buffer.for_each_piece(limit, |start, bytes| {
                (self.detector.access)(transfer, start, bytes, write, operation.place)
            });
        }
    }

    /// Before MPI gets the operation. [`Self::handed_over`] must follow.
    pub fn announce(&self, operation: &Operation) -> Awaited {
        let (mut mailbox, mut posted) = (lock(&self.mailbox), None);
        match mailbox.as_mut().filter(|_| !operation.to.is_empty()) {
            Some(mailbox) => mailbox.send(&operation.to),
            None if matches!(operation.from, Source::Message { taken: false, .. }) => {}
            // Even a receive tells a synchronous sender something.
            None => (self.detector.send_unlabelled)(),
        }
        if let Source::Message { ref comm, source, tag, taken: true } = operation.from {
            let post = |(mailbox, key): (&mut Mailbox, _)| mailbox.post_receive(key, source, tag);
            posted = mailbox.as_mut().zip(comm.key).map(post);
        }
        Awaited { from: operation.from.clone(), posted, limit: u64::MAX }
    }

    pub fn handed_over(&self, operation: &Operation, awaited: &mut Awaited) {
        if let Some(mailbox) = lock(&self.mailbox).as_mut() {
            mailbox.sent(&operation.to);
            awaited.limit = mailbox.receives;
        }
    }

    /// Orders the thread after the source. Without a completion, nothing was received.
    pub fn conclude(&self, awaited: Awaited, completion: Option<Completion>) {
        let mut mailbox = lock(&self.mailbox);
        if let (Some(mailbox), Some(posted)) = (mailbox.as_mut(), &awaited.posted) {
            mailbox.withdraw(posted);
        }
        let Some(status) = completion else { return };
        match (awaited.from, mailbox.as_mut()) {
            (Source::Nobody, _) => {}
            (Source::Message { .. }, _) if status.cancelled => {}
            (Source::Message { comm, source, tag, taken }, Some(mailbox)) => {
                // The status of `MPI_Isendrecv` is not always filled in.
                let actual = |asked: i32, found| if asked >= 0 { asked } else { found };
                let (source, tag) = (actual(source, status.source), actual(tag, status.tag));
                let Some((comm, peer)) = comm.key.zip(comm.world_rank(source)) else {
                    return (self.detector.receive_unlabelled)();
                };
                let rivals = mailbox.rivals(comm, source, tag, awaited.limit);
                mailbox.receive(Route { peer, comm, tag }, rivals, taken);
            }
            (Source::Members(routes), Some(mailbox)) => {
                routes.into_iter().for_each(|route| mailbox.receive(route, 0, true))
            }
            _ => (self.detector.receive_unlabelled)(),
        }
    }

    /// Labels and messages may no longer pair up.
    pub fn lose_step(&self) {
        if let Some(mailbox) = lock(&self.mailbox).as_mut() {
            mailbox.lose_step();
        }
        (self.detector.receive_unlabelled)();
    }
}
