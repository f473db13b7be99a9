//! Small numbers for the places that make accesses, since an address does not fit into an entry.
//!
//! A place's number is its slot in a hash table. That needs no lock and no allocation, either of
//! which a signal handler may have interrupted.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::PLACES;
use crate::detector;

const MOST_PROBES: usize = 256;

/// Slot 0 stays empty, and stands for any place that found no room.
static TABLE: [AtomicU64; PLACES] = [const { AtomicU64::new(0) }; PLACES];

#[inline(always)]
fn slots(place: u64) -> impl Iterator<Item = usize> {
    // A call takes at least five bytes, so neighbours never collide, and share the table's pages.
    (0..MOST_PROBES).map(move |probe| ((place / 4) as usize + probe * 4099) % PLACES)
}

#[inline(always)]
pub fn known_number(place: u64) -> Option<u32> {
    slots(place).take(4).find(|&slot| TABLE[slot].load(Relaxed) == place).map(|slot| slot as u32)
}

pub fn number(place: u64) -> u32 {
    let claims = |&slot: &usize| {
        let holder = || TABLE[slot].compare_exchange(0, place, Relaxed, Relaxed).err();
        slot != 0 && holder().is_none_or(|holder| holder == place)
    };
    known_number(place).or_else(|| slots(place).find(claims).map(|slot| slot as u32)).unwrap_or_else(|| {
        detector::warn(c"the program accesses memory from more places than the race detector can name; some data races have an unknown site");
        0
    })
}

/// 0 if it is unknown.
pub fn place_of(number: u32) -> u64 {
    TABLE[number as usize % PLACES].load(Relaxed)
}
