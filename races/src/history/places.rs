//! Small numbers for the places that make accesses, since an address does not fit into an entry.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::entry::PLACES;
use crate::detector::{self, lock};

const CACHED: usize = 2048;

/// Each place's number, and the places in that order. Number 0 is any place beyond the limit.
static KNOWN: Mutex<(BTreeMap<u64, u32>, Vec<u64>)> = Mutex::new((BTreeMap::new(), Vec::new()));

pub struct PlaceCache(Box<[(u64, u32); CACHED]>);

impl Default for PlaceCache {
    fn default() -> Self {
        // Never on the stack, which may be tiny.
        Self(vec![(0, 0); CACHED].try_into().expect("it has that length"))
    }
}

#[inline(always)]
fn slot(place: u64) -> usize {
    // A call takes at least five bytes, so neighbours never collide.
    (place / 4) as usize % CACHED
}

impl PlaceCache {
    #[inline(always)]
    pub fn cached(&self, place: u64) -> Option<u32> {
        let (known, number) = self.0[slot(place)];
        (known == place).then_some(number)
    }

    pub fn number(&mut self, place: u64) -> u32 {
        self.cached(place).unwrap_or_else(|| {
            let (numbers, places) = &mut *lock(&KNOWN);
            let number = *numbers.entry(place).or_insert_with(|| {
                if places.len() + 1 == PLACES {
                    detector::warn(c"the program accesses memory from more places than the race detector can name; some data races have an unknown site");
                    return 0;
                }
                places.push(place);
                places.len() as u32
            });
            self.0[slot(place)] = (place, number);
            number
        })
    }
}

/// 0 if it is unknown.
pub fn place_of(number: u32) -> u64 {
    lock(&KNOWN).1.get((number as usize).wrapping_sub(1)).copied().unwrap_or(0)
}
