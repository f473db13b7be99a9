//! Sorts dependencies by the calls that they belong to, in bounded memory.

use rankscope_trace::{Rank, Table, TraceError, View};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::dependency::Dependency;
use crate::spill::Place;
use crate::tape::{Spill, Spilled, Varints};

/// The dependencies of this many calls of a rank are in memory at a time.
const PAGE_CALLS: u64 = 1 << 11;

type PageNumber = (Rank, u64);

/// Where the pieces of each page are kept.
#[derive(Default)]
pub struct Pages(FxHashMap<PageNumber, Vec<Place>>);

impl Pages {
    /// Adds what `link` makes of each row and its number.
    pub fn add<V: View>(
        &mut self,
        table: &Table<V>,
        spill: &Spill,
        link: impl Fn(&mut Sorter, u64, &V) + Sync,
    ) -> Result<(), TraceError> {
        let sorted = table.chunks().par_iter().map(|chunk| {
            let mut sorter = Sorter::default();
            let mut number = chunk.first_row;
            table.for_each_in(chunk, |row| {
                link(&mut sorter, number, row);
                number += 1;
            })?;
            let pages = sorter.pages.into_iter();
            Ok(Vec::from_iter(pages.map(|(page, ends)| (page, spill.add(ends.bytes())))))
        });
        for (page, place) in sorted.collect::<Result<Vec<_>, TraceError>>()?.into_iter().flatten() {
            self.0.entry(page).or_default().push(place);
        }
        Ok(())
    }
}

/// The dependencies from one chunk of a table.
#[derive(Default)]
pub struct Sorter {
    pages: Vec<(PageNumber, Varints)>,
    places: FxHashMap<PageNumber, usize>,
    /// By the low bits of the rank: where its last page was.
    recent: [usize; 16],
}

impl Sorter {
    #[inline(always)]
    pub fn add(&mut self, rank: Rank, call: u64, dependency: Dependency) {
        let number = (rank, call / PAGE_CALLS);
        let recent = rank.index() % self.recent.len();
        if self.pages.get(self.recent[recent]).is_none_or(|page| page.0 != number) {
            self.recent[recent] = self.place_of(number);
        }
        let page = &mut self.pages[self.recent[recent]].1;
        page.put(call % PAGE_CALLS);
        dependency.write(page);
    }

    #[inline(never)]
    fn place_of(&mut self, number: PageNumber) -> usize {
        *self.places.entry(number).or_insert_with(|| {
            self.pages.push((number, Varints::default()));
            self.pages.len() - 1
        })
    }
}

/// The dependencies of some consecutive calls of one rank.
#[derive(Default)]
pub struct Page {
    number: Option<PageNumber>,
    dependencies: Vec<Dependency>,
    /// Where each call's end.
    ends: Vec<u32>,
    /// Kept for their memory.
    bytes: Varints,
    found: Vec<(usize, Dependency)>,
}

impl Page {
    #[inline]
    pub fn turn_to(
        &mut self,
        from: &(Pages, Spilled),
        rank: Rank,
        call: u64,
    ) -> Result<(), TraceError> {
        let number = (rank, call / PAGE_CALLS);
        if self.number.replace(number) == Some(number) { Ok(()) } else { self.load(from, number) }
    }

    /// Those of `calls` calls from this one on, as far as the page goes.
    #[inline]
    pub fn of_calls(&self, call: u64, calls: usize) -> &[Dependency] {
        let end_before = |call: usize| {
            self.ends[..call.min(self.ends.len())].last().map_or(0, |&end| end as usize)
        };
        let first = (call % PAGE_CALLS) as usize;
        &self.dependencies[end_before(first)..end_before(first + calls)]
    }

    fn load(&mut self, from: &(Pages, Spilled), number: PageNumber) -> Result<(), TraceError> {
        let Self { dependencies, ends, bytes, found, .. } = self;
        let (pages, spilled) = from;
        ends.clear();
        found.clear();
        for &place in pages.0.get(&number).into_iter().flatten() {
            bytes.load(spilled, place)?;
            while !bytes.is_read() {
                found.push((bytes.get() as usize, Dependency::read(bytes)));
            }
        }
        // A counting sort, in which `ends` holds each call's count, then its start, then its end.
        ends.resize(found.iter().map(|(call, _)| call + 1).max().unwrap_or(0), 0);
        found.iter().for_each(|&(call, _)| ends[call] += 1);
        ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        dependencies.resize(found.len(), Dependency::default());
        for &(call, dependency) in &*found {
            dependencies[ends[call] as usize] = dependency;
            ends[call] += 1;
        }
        Ok(())
    }
}
