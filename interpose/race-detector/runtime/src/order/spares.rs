//! The rank's spare identifiers, with a warning when they run short.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};

use rankscope_labels::{Spares, Stamp, Vector};

use crate::detector::{self, lock};
use crate::history::LAST_VERSION;

static SPARES: Mutex<Spares> = Mutex::new(Spares::new(256));

static TRANSFERS: AtomicU32 = AtomicU32::new(0);
/// Half of the spares, which leaves the rest to strands.
const MOST_TRANSFERS: u32 = 2048;

fn take(past: &Vector) -> Option<Stamp> {
    static WARNED: Once = Once::new();
    let spare = lock(&SPARES).take(past)?;
    if !spare.exact {
        WARNED.call_once(|| detector::warn(c"more than 256 tasks or threads were concurrent, so some shared an identifier; data races between those may be missing"));
    }
    Some(spare.stamp)
}

/// For a strand, which cannot go without. After a failure no race is reported any more.
pub fn take_or_stop(past: &Vector) -> Stamp {
    take(past).unwrap_or_else(|| {
        detector::stop(c"the race detector stopped, since it ran out of identifiers; later data races are missing");
        Stamp { id: 1, version: 1 }
    })
}

pub fn take_for_transfer(past: &Vector) -> Option<Stamp> {
    let stamp = (TRANSFERS.load(Relaxed) < MOST_TRANSFERS).then(|| take(past))??;
    TRANSFERS.fetch_add(1, Relaxed);
    Some(stamp)
}

pub fn end_transfer(stamp: Stamp) {
    TRANSFERS.fetch_sub(1, Relaxed);
    give_back(stamp);
}

pub fn give_back(last: Stamp) {
    if last.version < LAST_VERSION {
        lock(&SPARES).give_back(last);
    }
}
