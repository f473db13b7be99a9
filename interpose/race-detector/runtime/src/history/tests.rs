use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_labels::{DvLabel, IDENTIFIERS, Stamp};

use super::shadow::{self, WORD};
use super::*;

const THREADS: usize = 4;

#[derive(Debug, Clone, Copy)]
struct Access {
    thread: usize,
    /// Whose message the thread receives first.
    hears_from: Option<usize>,
    kind: u64,
    offset: usize,
    bytes: usize,
}

impl Access {
    fn conflicts_with(&self, other: &Self) -> bool {
        let writes = |access: &Self| [WRITE, WRITE | ATOMIC].contains(&access.kind);
        let is_plain = |access: &Self| [READ, WRITE].contains(&access.kind);
        self.offset < other.offset + other.bytes
            && other.offset < self.offset + self.bytes
            && (writes(self) || writes(other))
            && (is_plain(self) || is_plain(other))
    }
}

fn accesses(most: usize) -> impl Strategy<Value = Vec<Access>> {
    let kind = prop::sample::select(vec![READ, READ, WRITE, ATOMIC | READ, ATOMIC | WRITE]);
    let parts = (0..THREADS, prop::option::of(0..THREADS), kind, 0..WORD, 0..4);
    let access = parts.prop_map(|(thread, hears_from, kind, offset, power)| {
        let bytes = 1_usize << power;
        Access { thread, hears_from, kind, offset: offset - offset % bytes, bytes }
    });
    prop::collection::vec(access, 1..=most)
}

/// A word of its own for each test.
fn cell_at(address: usize) -> &'static Cell {
    forget(address..address + WORD);
    shadow::created(address).unwrap()
}

/// For each access, as sets of earlier ones: those that it is reported with, and those that it
/// races with by a model that keeps every access and every thread's whole past.
fn play(cell: &Cell, accesses: &[Access]) -> Vec<(u64, u64)> {
    let member = |index| DvLabel::first().child(index as u32, THREADS as u32).unwrap();
    let mut labels: [DvLabel; THREADS] = std::array::from_fn(member);
    let mut pasts = [0_u64; THREADS];
    let step = |(index, access): (usize, &Access)| {
        if let Some(sender) = access.hears_from {
            let mut message = Vector::default();
            labels[sender].send(&mut message);
            labels[access.thread].receive(&message);
            pasts[access.thread] |= pasts[sender];
        }
        let conflicting = (0..index).filter(|&earlier| accesses[earlier].conflicts_with(access));
        let racing = conflicting.map(|earlier| 1 << earlier).sum::<u64>() & !pasts[access.thread];
        pasts[access.thread] |= 1 << index;

        let label = &labels[access.thread];
        let epoch = Entry::epoch_of(label.stamp());
        let new = Entry::new(epoch, access.kind, access.offset, access.bytes).at(index as u32);
        let mut reported = 0;
        let report = |old: Entry| {
            reported |= 1 << old.place();
            true
        };
        assert!(cell.any(new.stand_ins()) || add(cell, new, label.vector(), report));
        (reported, racing)
    };
    accesses.iter().enumerate().map(step).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_race_is_invented(accesses in accesses(40)) {
        for (reported, racing) in play(cell_at(0x1000), &accesses) {
            prop_assert_eq!(reported & !racing, 0);
        }
    }

    #[test]
    fn the_first_race_is_found_while_the_cell_has_room(accesses in accesses(SLOTS + 1)) {
        let outcomes = play(cell_at(0x2000), &accesses);
        let first_reported = outcomes.iter().position(|&(reported, _)| reported != 0);
        prop_assert_eq!(first_reported, outcomes.iter().position(|&(_, racing)| racing != 0));
    }

    #[test]
    fn a_snapshot_matches_as_its_entries_do(flips in prop::array::uniform4(0..70u32), bits: u64, mask: u64) {
        let cell = cell_at(0x3000);
        let mut expected = 0;
        for (slot, flip) in (0..).zip(flips) {
            let flipped = 1_u64.checked_shl(flip).unwrap_or(0);
            cell.store(slot, Entry(bits ^ flipped));
            expected |= u32::from(flipped & mask == 0) << slot;
        }
        prop_assert_eq!(cell.snapshot().matching(Pattern { bits, mask }), expected);
    }
}

#[test]
fn a_full_cell_drops_reads_before_a_write() {
    let half = |thread, kind, offset| Access { thread, hears_from: None, kind, offset, bytes: 4 };
    let mut accesses = vec![half(0, WRITE, 0)];
    for offset in 4..8 {
        accesses
            .extend((0..THREADS).map(|thread| Access { bytes: 1, ..half(thread, READ, offset) }));
    }
    accesses.push(half(1, READ, 0));
    assert_eq!(play(cell_at(0x4000), &accesses).last(), Some(&(1, 1)));
}

#[test]
fn the_fields_of_an_entry_keep_apart_at_their_limits() {
    let places = [0, entry::PLACES as u32 - 1];
    for stamp in [Stamp { id: IDENTIFIERS - 1, version: 1 }, Stamp { id: 0, version: LAST_VERSION }]
    {
        for (place, kind, span) in [(places[0], ATOMIC | WRITE, (0, 8)), (places[1], READ, (7, 1))]
        {
            let entry = Entry::new(Entry::epoch_of(stamp), kind, span.0, span.1).at(place);
            assert_eq!((entry.stamp(), entry.place()), (stamp, place));
            assert_eq!((entry.kind(), entry.span()), (kind, span));
        }
    }
}

#[test]
fn forgetting_clears_just_the_words_that_the_memory_touches() {
    // Short, long enough for whole pages, and both across the end of a region.
    let region_end = 1 << 32;
    for memory in
        [0x10_0003..0x10_0011, 0x20_0018..0x30_0028, region_end - 20..region_end + (1 << 20) + 4]
    {
        let words = || (memory.start / WORD - 200..memory.end / WORD + 200).map(|word| word * WORD);
        words().for_each(|word| shadow::created(word).unwrap().store(3, Entry(1)));
        forget(memory.clone());
        for word in words() {
            let is_touched = word < memory.end && memory.start < word + WORD;
            assert_eq!(shadow::existing(word).unwrap().load(3).0 == 0, is_touched, "{word:#x}");
        }
    }
}

#[test]
fn places_that_collide_keep_numbers_of_their_own() {
    let colliding = (1..20).map(|step| 0x40_0000 + step * 4 * entry::PLACES as u64);
    let numbers = Vec::from_iter(colliding.clone().map(places::number));
    assert!(colliding.clone().eq(numbers.iter().copied().map(places::place_of)));
    assert!(colliding.map(places::number).eq(numbers));
}
