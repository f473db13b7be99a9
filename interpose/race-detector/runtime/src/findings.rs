//! Counts the races of each pair of places, tells first races from affected ones, and reports them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_detector_interface::Finding;
use rankscope_labels::{Stamp, Vector};
use rustc_hash::FxHashMap;

use crate::detector::{self, lock};
use crate::history::Entry;
use crate::history::places::place_of;

const MOST_RACES: usize = 10_000;

static RACES: Mutex<Races> = Mutex::new(Races::NONE);

/// The numbers of two places, the lower first.
type Pair = [u32; 2];

fn pair_of([first, second]: [Entry; 2]) -> Pair {
    [first.place().min(second.place()), first.place().max(second.place())]
}

/// A thread's way to the counts of the races that it has met, without a lock. With each are the
/// identifiers of the last instance.
#[derive(Default)]
pub struct Counters(FxHashMap<Pair, (Option<&'static AtomicU64>, [u32; 2])>);

struct Race {
    finding: Finding,
    count: &'static AtomicU64,
    /// For a first race: the instance that makes it one, and the past of its later access.
    witness: Option<([Stamp; 2], Vector)>,
}

struct Races {
    all: Vec<Race>,
    by_places: BTreeMap<Pair, usize>,
    /// The earliest racing access of each identifier: its version, and its race.
    earliest: BTreeMap<u32, (u32, usize)>,
}

/// `past` is that of the `later` access, which is being made.
#[cold]
pub fn race(counters: &mut Counters, earlier: Entry, later: Entry, past: &Vector) {
    let pair = pair_of([earlier, later]);
    let identifiers = [earlier.stamp().id, later.stamp().id];
    // A later instance between the same identifiers comes after this one, so it changes nothing else.
    let count = match counters.0.get(&pair) {
        Some(&(count, known)) if known == identifiers => count,
        _ => {
            let count = lock(&RACES).add([earlier, later], past);
            counters.0.insert(pair, (count, identifiers));
            count
        }
    };
    // Each doubling is logged, so that a killed process leaves at least half of the count.
    if count.is_some_and(|count| (count.fetch_add(1, Relaxed) + 1).is_power_of_two()) {
        let races = &mut *lock(&RACES);
        races.all[races.by_places[&pair]].report();
    }
}

pub fn flush() {
    for race in &mut lock(&RACES).all {
        if race.finding.count != race.count.load(Relaxed) {
            race.report();
        }
    }
}

/// Whether a racing access of this rank lies in `past`.
pub fn any_before(past: &Vector) -> bool {
    lock(&RACES).earliest.iter().any(|(&id, &(version, _))| past.covers(Stamp { id, version }))
}

impl Race {
    fn report(&mut self) {
        self.finding.count = self.count.load(Relaxed);
        self.finding.first = self.witness.is_some();
        detector::report(&self.finding);
    }
}

/// Of the earlier access of an instance, only the stamp is known.
fn precedes(access: Stamp, [earlier, _]: [Stamp; 2], past_of_later: &Vector) -> bool {
    past_of_later.covers(access) || (access.id == earlier.id && access.version < earlier.version)
}

impl Races {
    const NONE: Self =
        Self { all: Vec::new(), by_places: BTreeMap::new(), earliest: BTreeMap::new() };

    fn add(&mut self, accesses: [Entry; 2], past: &Vector) -> Option<&'static AtomicU64> {
        let index = self.index_of(accesses)?;
        let stamps = accesses.map(Entry::stamp);
        let affected = past.marked
            || self.earliest.iter().any(|(&id, &(version, race))| {
                race != index && precedes(Stamp { id, version }, stamps, past)
            });
        if !affected && self.all[index].witness.is_none() {
            self.demote_those_after(stamps[0]);
            self.all[index].witness = Some((stamps, past.clone()));
            if self.all[index].finding.count > 0 {
                self.all[index].report();
            }
        }
        for stamp in stamps {
            let earliest = self.earliest.entry(stamp.id).or_insert((stamp.version, index));
            if stamp.version < earliest.0 {
                *earliest = (stamp.version, index);
            }
        }
        Some(self.all[index].count)
    }

    /// A race shows only with its later access, by when its earlier one may have affected others.
    fn demote_those_after(&mut self, access: Stamp) {
        for race in &mut self.all {
            // Within one stamp the order is unknown.
            let follows = |(stamps, past): &mut ([Stamp; 2], Vector)| {
                !stamps.contains(&access) && precedes(access, *stamps, past)
            };
            if race.witness.take_if(follows).is_some() {
                race.report();
            }
        }
    }

    fn index_of(&mut self, accesses: [Entry; 2]) -> Option<usize> {
        let pair = pair_of(accesses);
        if let Some(&index) = self.by_places.get(&pair) {
            return Some(index);
        }
        if self.all.len() == MOST_RACES {
            detector::warn(
                c"the race detector keeps only the first 10,000 pairs of racing accesses of a rank",
            );
            return None;
        }
        let finding = Finding {
            id: self.all.len() as u32,
            places: accesses.map(|access| place_of(access.place())),
            writes: accesses.map(Entry::is_write),
            count: 0,
            first: false,
        };
        self.by_places.insert(pair, self.all.len());
        self.all.push(Race { finding, count: Box::leak(Box::default()), witness: None });
        Some(self.all.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use rankscope_labels::DvLabel;

    use super::*;
    use crate::history::WRITE;

    fn threads() -> [DvLabel; 4] {
        [0, 1, 2, 3].map(|index| DvLabel::first().child(index, 4).unwrap())
    }

    fn write(thread: &DvLabel, place: u32) -> Entry {
        Entry::new(Entry::epoch_of(thread.stamp()), WRITE, 0, 8).at(place)
    }

    fn tell(sender: &mut DvLabel, receiver: &mut DvLabel) {
        let mut message = Vector::default();
        sender.send(&mut message);
        receiver.receive(&message);
    }

    fn firsts(races: &Races) -> Vec<bool> {
        races.all.iter().map(|race| race.witness.is_some()).collect()
    }

    #[test]
    fn a_pair_of_places_is_one_race_in_either_order() {
        let [left, right, ..] = threads();
        let mut races = Races::NONE;
        races.add([write(&left, 1), write(&right, 2)], right.vector());
        races.add([write(&right, 2), write(&left, 1)], left.vector());
        assert_eq!(firsts(&races), [true]);
    }

    #[test]
    fn a_race_is_first_unless_an_access_of_another_comes_before_it() {
        for is_told in [false, true] {
            let [left, mut right, other, mut last] = threads();
            let mut races = Races::NONE;
            races.add([write(&left, 1), write(&right, 2)], right.vector());
            if is_told {
                tell(&mut right, &mut last);
            }
            races.add([write(&other, 3), write(&last, 4)], last.vector());
            assert_eq!(firsts(&races), [true, !is_told]);
        }
    }

    #[test]
    fn a_race_that_shows_late_takes_the_title_from_its_effects() {
        let [mut early, late, other, mut told] = threads();
        let mut races = Races::NONE;
        let cause = write(&early, 1);
        tell(&mut early, &mut told);
        races.add([write(&other, 3), write(&told, 4)], told.vector());
        assert_eq!(firsts(&races), [true]);
        races.add([cause, write(&late, 2)], late.vector());
        assert_eq!(firsts(&races), [false, true]);
    }

    #[test]
    fn a_race_on_another_rank_affects_those_after_its_message() {
        let [left, right, ..] = threads();
        let mut past = right.vector().clone();
        past.marked = true;
        let mut races = Races::NONE;
        races.add([write(&left, 1), write(&right, 2)], &past);
        assert_eq!(firsts(&races), [false]);
    }
}
