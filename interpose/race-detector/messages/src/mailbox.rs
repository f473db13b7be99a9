//! Pairs labels with the messages that they belong to.
//!
//! A label leaves just before its message, so on one channel (sender, communicator and tag) the
//! k-th message has the k-th label. Where it is not certain which message a receive took, it gets
//! the labels of all candidates: too much order can hide a race, but never invents one.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use rankscope_detector_interface::{Detector, LOCAL_CHANNEL, Words};
use rankscope_guest::mpi::comms::{Key, key_of};
use rankscope_rawlog::event::ANY;
use rankscope_tracer::tracer::note;
use rustc_hash::FxHashMap;

use crate::label_comm::LabelComm;

/// For a label whose message has arrived. Once one is late, none is waited for again.
const PATIENCE: Duration = Duration::from_secs(2);

/// Another thread was still sending on the channel, so the messages may be in either order.
const OVERLAPS: u32 = 1;
/// The sender may have sent a label without its message.
const OUT_OF_STEP: u32 = 2;
/// The channel's two halves, and those flags.
const HEADER_WORDS: usize = 3;

/// A channel, with the world rank at its other end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route {
    pub peer: i32,
    pub comm: Key,
    pub tag: i32,
}

/// A receive in progress: its communicator, source and tag, perhaps wildcards, and its number.
pub type Posted = (Key, i32, i32, u64);

#[derive(Default)]
struct Channel {
    /// Fetched, but not yet given to the detector.
    waiting: VecDeque<Vec<u32>>,
    /// How many more labels the detector has got than messages were received.
    ahead: usize,
}

pub struct Mailbox {
    detector: &'static Detector,
    comm: LabelComm,
    rank: i32,
    channels: FxHashMap<u64, Channel>,
    /// How many calls are sending on each route right now.
    sending: FxHashMap<Route, u32>,
    posted: BTreeSet<Posted>,
    /// The number of the next receive.
    pub receives: u64,
    patience: Duration,
    out_of_step: bool,
}

fn channel_of(sender: i32, route: Route) -> u64 {
    key_of((sender, route.comm, route.tag)) & !LOCAL_CHANNEL
}

/// The calling thread's label, for a message from `rank`.
#[allow(unsafe_code)]
fn label(detector: &Detector, rank: i32) -> Vec<u32> {
    let Words { start, length } = (detector.send)(rank.cast_unsigned());
    // SAFETY: the words stay valid until this thread's next call of the detector.
    unsafe { std::slice::from_raw_parts(start, length) }.to_vec()
}

#[allow(unsafe_code)]
fn deliver(detector: &Detector, rank: i32, channel: u64, label: &[u32]) {
    let words = Words { start: label.as_ptr(), length: label.len() };
    // SAFETY: the words are a slice that outlives the call.
    unsafe { (detector.deliver)(rank.cast_unsigned(), channel, words) }
}

impl Mailbox {
    pub fn new(detector: &'static Detector, comm: LabelComm, rank: i32) -> Self {
        Self {
            detector,
            comm,
            rank,
            channels: FxHashMap::default(),
            sending: FxHashMap::default(),
            posted: BTreeSet::new(),
            receives: 0,
            patience: PATIENCE,
            out_of_step: false,
        }
    }

    /// [`Self::sent`] must follow, once MPI has the messages.
    pub fn send(&mut self, routes: &[Route]) {
        let label = label(self.detector, self.rank);
        for &route in routes {
            let senders = self.sending.entry(route).or_default();
            let flags =
                OVERLAPS * u32::from(*senders > 0) + OUT_OF_STEP * u32::from(self.out_of_step);
            *senders += 1;
            let channel = channel_of(self.rank, route);
            let header: [_; HEADER_WORDS] = [channel as u32, (channel >> 32) as u32, flags];
            self.comm.send(route.peer, [&header[..], &label].concat());
        }
    }

    pub fn sent(&mut self, routes: &[Route]) {
        for route in routes {
            if let Some(senders @ 2..) = self.sending.remove(route) {
                self.sending.insert(*route, senders - 1);
            }
        }
    }

    pub fn post_receive(&mut self, comm: Key, source: i32, tag: i32) -> Posted {
        let posted = (comm, source, tag, self.receives);
        self.receives += 1;
        self.posted.insert(posted);
        posted
    }

    pub fn withdraw(&mut self, posted: &Posted) {
        self.posted.remove(posted);
    }

    /// How many receives in progress, numbered below `limit`, may have taken an earlier message.
    pub fn rivals(&self, comm: Key, source: i32, tag: i32, limit: u64) -> usize {
        let count = |(source, tag)| {
            self.posted.range((comm, source, tag, 0)..(comm, source, tag, limit)).count()
        };
        [(source, tag), (source, ANY), (ANY, tag), (ANY, ANY)].into_iter().map(count).sum()
    }

    /// Orders the thread after a message that it has received, or with `!taken` only seen.
    pub fn receive(&mut self, route: Route, rivals: usize, taken: bool) {
        let id = channel_of(route.peer, route);
        let deadline = Instant::now() + self.patience;
        loop {
            let channel = self.channels.entry(id).or_default();
            if let Some(label) = channel.waiting.front() {
                if channel.ahead > rivals && label[HEADER_WORDS - 1] & OVERLAPS == 0 {
                    break;
                }
                deliver(self.detector, self.rank, id, &label[HEADER_WORDS..]);
                channel.waiting.pop_front();
                channel.ahead += 1;
                continue;
            }
            let has_label = channel.ahead > 0;
            match self.comm.fetch(route.peer, deadline) {
                Some(label) => self.file(label),
                None if has_label => break,
                // Another thread may have received the message that this one saw.
                None if !taken => return (self.detector.receive_unlabelled)(),
                None if Instant::now() > deadline => return self.miss_label(),
                None => {}
            }
        }
        let channel = self.channels.entry(id).or_default();
        channel.ahead -= usize::from(taken);
        (self.detector.receive)(id, channel.ahead == 0);
        if channel.ahead == 0 && channel.waiting.is_empty() {
            self.channels.remove(&id);
        }
    }

    fn file(&mut self, label: Vec<u32>) {
        let Some(&[low, high, flags]) = label.first_chunk() else { return self.miss_label() };
        if flags & OUT_OF_STEP != 0 {
            (self.detector.receive_unlabelled)();
        }
        let id = u64::from(high) << 32 | u64::from(low);
        self.channels.entry(id).or_default().waiting.push_back(label);
    }

    fn miss_label(&mut self) {
        note(
            "the label of a message came late or never, so data races between threads that call MPI may be missing",
        );
        self.patience = Duration::ZERO;
        (self.detector.receive_unlabelled)();
    }

    /// After a call that failed or was cancelled.
    pub fn lose_step(&mut self) {
        self.out_of_step = true;
    }

    pub fn close(mut self) {
        self.comm.unfinished.abandon();
    }
}
