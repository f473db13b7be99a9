//! What the tracer calls around MPI's functions.
//!
//! Where order travels without a label, the rank turns *cautious*: from then on each receive comes
//! after everything that the rank has sent. Its labels pass the caution on, since they may lack
//! something. That can hide races, but never invents one.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, Mutex};

use rankscope_detector_interface::{Detector, LOCAL_CHANNEL, Words};
use rankscope_labels::Vector;

use crate::access::check_range;
use crate::detector::{self, lock};
use crate::history::{Entry, READ, WRITE};
use crate::order::{SyncPoint, spares};
use crate::thread::{self, with_strand};
use crate::{findings, windows};

pub static DETECTOR: Detector = Detector {
    send,
    send_unlabelled,
    deliver,
    receive,
    receive_unlabelled,
    begin_transfer,
    end_transfer,
    access,
    ignore_accesses,
    flush,
    expose: windows::expose,
    entering: windows::entering,
    returned: windows::returned,
};

static SENT: LazyLock<SyncPoint> = LazyLock::new(SyncPoint::default);
static CAUTIOUS: AtomicBool = AtomicBool::new(false);
static CHANNELS: Mutex<BTreeMap<u64, Vector>> = Mutex::new(BTreeMap::new());

/// Empty if the detector has stopped.
extern "C" fn send(rank: u32) -> Words {
    let words = thread::with(|thread| {
        let label = &mut thread.runner.strand().label;
        let mut past = label.vector().clone();
        SENT.leave(label);
        past.marked |= findings::any_before(&past);
        thread.words.clear();
        thread.words.push(CAUTIOUS.load(Relaxed).into());
        past.write_words(rank, &mut thread.words);
        Words { start: thread.words.as_ptr(), length: thread.words.len() }
    });
    warn_of_caution();
    words.unwrap_or(Words { start: std::ptr::dangling(), length: 0 })
}

extern "C" fn send_unlabelled() {
    with_strand(|strand| SENT.leave(&mut strand.label));
    warn_of_caution();
}

unsafe extern "C" fn deliver(rank: u32, channel: u64, label: Words) {
    // SAFETY: the tracer passes a slice.
    let words = unsafe { std::slice::from_raw_parts(label.start, label.length) };
    thread::with(|_| {
        let past = words.get(1..).and_then(|words| Vector::from_words(words, rank));
        CAUTIOUS.fetch_or(past.is_none() || words[0] != 0, Relaxed);
        past.map(|past| lock(&CHANNELS).entry(channel).or_default().merge(&past));
    });
}

extern "C" fn receive(channel: u64, close: bool) {
    with_strand(|strand| {
        let mut channels = lock(&CHANNELS);
        channels.get(&channel).inspect(|past| strand.label.receive(past));
        if close {
            channels.remove(&channel);
        }
        if CAUTIOUS.load(Relaxed) && channel & LOCAL_CHANNEL == 0 {
            SENT.pick_up(&mut strand.label);
        }
    });
    warn_of_caution();
}

/// Caution hides nothing while one thread makes all calls.
fn warn_of_caution() {
    static CALLERS: AtomicUsize = AtomicUsize::new(0);
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    thread_local!(static IS_COUNTED: Cell<bool> = const { Cell::new(false) });
    if !IS_COUNTED.replace(true) {
        CALLERS.fetch_add(1, Relaxed);
    }
    if CAUTIOUS.load(Relaxed) && CALLERS.load(Relaxed) > 1 && !HAS_WARNED.swap(true, Relaxed) {
        detector::warn(c"a call such as MPI_Ssend ordered ranks without a label, so data races between threads that call MPI may be missing");
    }
}

extern "C" fn receive_unlabelled() {
    CAUTIOUS.store(true, Relaxed);
    with_strand(|strand| SENT.pick_up(&mut strand.label));
    warn_of_caution();
}

/// A transfer is its epoch. Nobody knows of that until it ends, not even the thread that began it.
extern "C" fn begin_transfer() -> u64 {
    let stamp = with_strand(|strand| {
        // Or the thread's next access could pass for a repeat of its last.
        strand.label.advance();
        spares::take_for_transfer(strand.label.vector()).or_else(|| {
            detector::warn(c"more than 2,048 nonblocking calls were pending at once; the buffers of the rest were not watched for data races");
            None
        })
    });
    stamp.flatten().map_or(0, Entry::epoch_of)
}

extern "C" fn end_transfer(transfer: u64, channel: u64) {
    thread::with(|_| {
        let stamp = Entry(transfer).stamp();
        lock(&CHANNELS).entry(channel).or_default().learn(stamp);
        spares::end_transfer(stamp);
    });
}

extern "C" fn access(transfer: u64, start: usize, bytes: usize, write: bool, place: u64) {
    let transfer = Some(transfer).filter(|&epoch| epoch != 0);
    let kind = if write { WRITE } else { READ };
    thread::with(|thread| check_range(thread, transfer, start, bytes, kind, place));
}

extern "C" fn ignore_accesses(ignore: bool) {
    with_strand(|strand| strand.unwatched = ignore);
}

extern "C" fn flush() {
    thread::unwatched(findings::flush);
}
