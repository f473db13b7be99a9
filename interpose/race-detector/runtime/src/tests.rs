//! Whole runs, from the accesses of real threads to the findings. An address is only a number to
//! the detector, and each test has its own. Places stand for the lines of a program.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::{Mutex, MutexGuard};

use rankscope_detector_interface::{Finding, LOCAL_CHANNEL, Reporter};
use rankscope_labels::Vector;

use crate::access::check;
use crate::detector::{self, lock};
use crate::history::{self, ATOMIC, READ, WRITE};
use crate::mpi::DETECTOR;
use crate::thread;

/// A process has one set of spare identifiers.
pub fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    lock(&TURN)
}

/// Runs each body on a new thread, in turn, with no order that the detector could know of. Returns
/// the places and the count of each race.
fn races_of(threads: &[&(dyn Fn() + Sync)]) -> Vec<([u64; 2], u64)> {
    static FOUND: Mutex<BTreeMap<[u64; 2], u64>> = Mutex::new(BTreeMap::new());
    extern "C" fn race(finding: &Finding) {
        // The tests of `findings` report too, but at places that have no address.
        if finding.places != [0, 0] {
            lock(&FOUND).insert(finding.places, finding.count);
        }
    }
    extern "C" fn warn(_: *const c_char) {}

    let _alone = alone();
    extern "C" fn touched(_: &rankscope_detector_interface::Touched) {}
    detector::start(&Reporter { race, warn, touched });
    for body in threads {
        let run = || {
            thread::begin(Vector::default());
            body();
        };
        std::thread::scope(|scope| scope.spawn(run).join().unwrap());
    }
    (DETECTOR.flush)();
    std::mem::take(&mut *lock(&FOUND)).into_iter().collect()
}

#[test]
fn a_race_is_counted_for_each_word_that_both_touch() {
    let data = 0x1000_0000;
    let races = races_of(&[&|| check(data + 4, 40, WRITE, 1000), &|| {
        check(data, 4, WRITE, 1010);
        check(data + 16, 100, READ, 1020);
        check(data + 44, 4, WRITE, 1030);
    }]);
    // Bytes 16 to 43 lie in four words.
    assert_eq!(races, [([1000, 1020], 4)]);
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let counter = 0x1001_0000;
    let update = || check(counter, 4, ATOMIC | WRITE, 2000);
    let races = races_of(&[&update, &update, &|| check(counter, 4, READ, 2010)]);
    assert_eq!(races, [([2000, 2010], 2)]);
}

#[test]
fn a_lock_orders_only_what_came_before_its_release() {
    let [inside, after, lock, other_lock] = [0, 8, 16, 24].map(|offset| 0x1002_0000 + offset);
    let first = || {
        check(inside, 8, WRITE, 3000);
        thread::release(lock);
        check(after, 8, WRITE, 3010);
    };
    let second = || {
        thread::acquire(lock);
        check(inside, 8, READ, 3020);
        check(after, 8, READ, 3030);
    };
    let third = || {
        thread::acquire(other_lock);
        check(inside, 8, READ, 3040);
    };
    assert_eq!(races_of(&[&first, &second, &third]), [([3000, 3040], 1), ([3010, 3030], 1)]);
}

#[test]
fn freed_memory_and_ignored_accesses_race_with_nothing() {
    let [freed, reduced] = [0x1003_0000, 0x1003_0008];
    let write_both = || {
        check(freed, 8, WRITE, 4000);
        (DETECTOR.ignore_accesses)(true);
        check(reduced, 8, WRITE, 4010);
        history::forget(freed..freed + 8);
    };
    assert_eq!(races_of(&[&write_both, &|| check(freed, 16, WRITE, 4020)]), []);
}

#[test]
fn a_buffer_belongs_to_mpi_until_its_request_completes() {
    let buffer = 0x1004_0000;
    let receive = || {
        check(buffer, 24, WRITE, 5000);
        let transfer = (DETECTOR.begin_transfer)();
        (DETECTOR.access)(transfer, buffer, 24, true, 5010);
        check(buffer, 8, READ, 5020);
        (DETECTOR.end_transfer)(transfer, LOCAL_CHANNEL | 1);
        (DETECTOR.receive)(LOCAL_CHANNEL | 1, true);
        check(buffer + 8, 8, READ, 5030);
    };
    assert_eq!(races_of(&[&receive]), [([5010, 5020], 1)]);
}

#[test]
#[allow(unsafe_code)]
fn a_message_orders_its_receiver_after_its_sender() {
    let [early, late] = [0x1005_0000, 0x1005_0008];
    let send = || {
        check(early, 8, WRITE, 6000);
        // SAFETY: the label is valid until the next one is made.
        unsafe { (DETECTOR.deliver)(0, 2, (DETECTOR.send)(0)) };
        check(late, 8, WRITE, 6010);
    };
    let receive = || {
        (DETECTOR.receive)(2, true);
        check(early, 16, READ, 6020);
    };
    assert_eq!(races_of(&[&send, &receive]), [([6010, 6020], 1)]);
}
