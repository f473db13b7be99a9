//! Collectives, each with its members' parts.

use std::ops::Range;

use rankscope_calls::Role;
use rankscope_trace::{Name, Rank, TraceError, rows};
use rayon::prelude::*;

use super::calls::{CallNumber, number};
use super::messages::collect;
use super::ordered::CallOrder;
use crate::communicators::Communicators;
use crate::loader::Loader;
use crate::rules::Pattern;
use crate::wait_kind::WaitKind;

/// Calls that are numbered together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Series {
    Plain,
    /// The starts of a persistent collective.
    Starts(u32),
    /// The fences of a window.
    Fences(u32),
}

#[derive(Clone, Copy)]
pub struct Part {
    pub comm: u32,
    pub series: Series,
    pub instance: u64,
    pub rank: Rank,
    pub call: CallNumber,
    pub done: Option<CallNumber>,
    pub function: Name,
    pub root: Option<Rank>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// Its place in [`Collectives::all`].
    pub collective: u32,
}

impl Part {
    #[inline]
    pub(super) fn of(row: &rows::Collective, calls: &[CallOrder]) -> Option<Self> {
        Some(Self {
            comm: row.comm,
            series: row.persistent.map_or(Series::Plain, |request| Series::Starts(request as u32)),
            instance: row.instance,
            rank: row.rank,
            call: number(calls, row.rank, Some(row.call))?,
            done: number(calls, row.rank, row.done_call),
            function: row.function,
            root: row.root,
            bytes_sent: row.bytes_sent,
            bytes_received: row.bytes_received,
            collective: 0,
        })
    }

    pub(super) fn read(loader: &Loader, calls: &[CallOrder]) -> Result<Vec<Self>, TraceError> {
        collect(&loader.trace.table()?, |row| Self::of(row, calls))
    }
}

pub struct Collective {
    /// By rank; for a scan by position, and for two groups by group.
    pub parts: Range<u32>,
    /// How many parts the first group has.
    first_group: u32,
    pub pattern: Pattern,
    /// It orders its members even without data.
    pub is_barrier: bool,
    /// The trace shows exactly which members pass data to which.
    pub is_exact: bool,
}

impl Collective {
    /// Others may depend on this part.
    #[inline]
    pub fn is_source(&self, part: &Part) -> bool {
        self.is_barrier || part.bytes_sent > 0
    }
}

/// The parts that a member depends on, by their places in their collective.
pub enum Needed {
    /// Of these, the [sources](Collective::is_source). They begin with the first of a group.
    Range(Range<usize>),
    Listed(Vec<usize>),
}

pub struct Collectives {
    /// By communicator, series and instance.
    pub all: Vec<Collective>,
    pub parts: Vec<Part>,
}

impl Collectives {
    pub(super) fn of(loader: &Loader, mut parts: Vec<Part>) -> Self {
        let comms = &loader.comms;
        let name = |part: &Part| (part.comm, part.series, part.instance);
        parts.par_sort_unstable_by_key(|part| (name(part), part.rank));
        let mut all = Vec::<Collective>::new();
        for members in parts.chunk_by_mut(|a, b| name(a) == name(b)) {
            let comm = members[0].comm;
            let function = loader.function(members[0].function);
            let is_inter = comms.is_inter(comm);
            let pattern = function.and_then(|function| Pattern::of(function, is_inter));
            let pattern = pattern.unwrap_or(Pattern::AllForAll(WaitKind::WaitAtBarrier));
            let mut first_group = members.len();
            if pattern == Pattern::ForLowerRanks {
                members.sort_by_cached_key(|part| comms.position(comm, part.rank));
            } else if let Pattern::ForRemoteGroup(_) = pattern {
                let is_second = |part: &Part| comms.remote_side(comm, part.rank) == 0;
                members.sort_by_cached_key(is_second);
                first_group = members.partition_point(|part| !is_second(part));
            }
            members.iter_mut().for_each(|part| part.collective = all.len() as u32);
            let first = all.last().map_or(0, |last| last.parts.end);
            let shows_pairs = function.is_some_and(|function| {
                let has_counts = function.has(Role::SendCounts) && function.has(Role::RecvCounts);
                function.flow().is_some() && !has_counts
            });
            all.push(Collective {
                parts: first..first + members.len() as u32,
                first_group: first_group as u32,
                pattern,
                is_barrier: function.is_none_or(|function| !function.moves_data()),
                is_exact: shows_pairs && !is_inter,
            });
        }
        Self { all, parts }
    }

    /// A part, and the collective that it is of.
    #[inline]
    pub fn get(&self, part: usize) -> (&Part, &Collective) {
        let part = &self.parts[part];
        (part, &self.all[part.collective as usize])
    }

    #[inline]
    pub fn parts_of(&self, collective: &Collective) -> &[Part] {
        &self.parts[collective.parts.start as usize..collective.parts.end as usize]
    }

    /// The place of a rank's part, where they are by rank.
    pub fn find(&self, collective: &Collective, rank: Rank) -> Option<usize> {
        self.parts_of(collective).binary_search_by_key(&rank, |part| part.rank).ok()
    }

    /// Whose data a part gets, or whom it waits for in a barrier.
    #[inline]
    pub fn needed_by(&self, part: usize, comms: &Communicators) -> Needed {
        let (own, collective) = self.get(part);
        let parts = self.parts_of(collective);
        let place = part - collective.parts.start as usize;
        let listed = |ranks: &[Rank]| {
            let places = ranks.iter().filter_map(|&rank| self.find(collective, rank));
            Needed::Listed(places.filter(|&place| collective.is_source(&parts[place])).collect())
        };
        let second_group = collective.first_group as usize..parts.len();
        match collective.pattern {
            _ if !collective.is_barrier && own.bytes_received == 0 => Needed::Range(0..0),
            Pattern::AllForAll(_) | Pattern::RootForAll => Needed::Range(0..parts.len()),
            Pattern::ForRemoteGroup(_) if place < second_group.start => Needed::Range(second_group),
            Pattern::ForRemoteGroup(_) => Needed::Range(0..second_group.start),
            Pattern::ForLowerRanks => Needed::Range(0..place),
            Pattern::AllForRoot => listed(own.root.as_slice()),
            Pattern::ForNeighbours => listed(comms.neighbours(own.comm, own.rank, false)),
        }
    }
}
