//! What an archive's definitions mean for an import.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_text::format::count;
use rankscope_trace::rows::Region;
use rankscope_trace::{Host, Label, Rank};
use rustc_hash::{FxHashMap, FxHashSet};

use super::definitions::Definition;
use super::numbers::{CALLER_ATTRIBUTE, CPU_THREAD, SITE_ATTRIBUTE, group, metric, paradigm, role};
use crate::extras::Extra;
use crate::functions::Named;
use crate::import::{LATEST_NS, MOST_RANKS, MOST_THREADS, Outline, RankOutline};

#[derive(Clone, Copy)]
pub enum Meaning {
    Call(Named),
    /// A kind and a name.
    Region(Label, Label),
    /// Ends the wait for a critical section.
    CriticalBody,
    Nothing,
}

pub struct Scope {
    pub meaning: Meaning,
    pub line: Option<(Label, u32)>,
}

#[derive(Clone, Copy)]
pub enum Attribute {
    Extra(Extra),
    Site,
    Caller,
}

pub struct Comm {
    pub number: u32,
    /// None for `MPI_COMM_SELF`, and two for an intercommunicator.
    sides: Vec<Vec<Rank>>,
    /// Of an intercommunicator.
    first_side: FxHashSet<Rank>,
    has_world_ranks: bool,
}

#[derive(Clone, Copy)]
pub struct Location {
    pub id: u64,
    pub events: u64,
}

#[derive(Default)]
pub struct Catalogue {
    pub is_own: bool,
    pub strings: FxHashMap<u32, String>,
    pub scopes: FxHashMap<u32, Scope>,
    pub attributes: FxHashMap<u32, Attribute>,
    pub lines: FxHashMap<u32, (Label, u32)>,
    pub comms: FxHashMap<u32, Comm>,
    /// Each member's name, and whether it is a sum since the start.
    pub metrics: FxHashMap<u32, Vec<(Label, bool)>>,
    /// By rank and thread.
    pub locations: Vec<Vec<Location>>,
    first_tick: u64,
    /// Nanoseconds in a tick, times 2^64.
    scale: u128,
}

impl Catalogue {
    /// The error is the cause.
    pub fn of(
        mut definitions: Vec<Definition>,
        is_own: bool,
        outline: &mut Outline,
    ) -> Result<Self, String> {
        let (mut it, mut seen, before) =
            (Self { is_own, ..Self::default() }, FxHashSet::default(), definitions.len());
        definitions.retain(|definition| {
            seen.insert((std::mem::discriminant(definition), identity(definition)))
        });
        if let repeats @ 1.. =
            before - seen.iter().map(|(kind, (id, _))| (kind, id)).collect::<FxHashSet<_>>().len()
        {
            outline.warnings.push(format!(
                "duplicate definitions ({}): the first of each kind counts",
                count(repeats as u64)
            ));
        }
        for definition in &mut definitions {
            if let Definition::String(id, text) = definition {
                it.strings.insert(*id, std::mem::take(text));
            }
        }
        it.add_names(&definitions, outline);
        if it.scale == 0 {
            return Err("it defines no clock".to_owned());
        }
        it.add_ranks(&definitions, outline)?;
        it.add_comms(&definitions, outline);
        Ok(it)
    }

    pub fn string(&self, id: u32) -> &str {
        self.strings.get(&id).map_or("", String::as_str)
    }

    /// `None` if it is out of range.
    #[inline]
    pub fn ns(&self, tick: u64) -> Option<i64> {
        let ns = u128::from(tick.saturating_sub(self.first_tick)).checked_mul(self.scale)? >> 64;
        (ns <= LATEST_NS as u128).then_some(ns as i64)
    }

    fn add_names(&mut self, definitions: &[Definition], outline: &mut Outline) {
        let mut members = FxHashMap::default();
        for definition in definitions {
            match *definition {
                Definition::Clock {
                    ticks_per_second: rate @ 1..,
                    first_tick,
                    start_unix_ns,
                    ..
                } => {
                    (self.first_tick, self.scale) =
                        (first_tick, (1_000_000_000_u128 << 64).div_ceil(rate.into()));
                    outline.start_unix_ns = start_unix_ns.try_into().unwrap_or(0);
                }
                Definition::Region { id, name, role, paradigm, file, line } => {
                    let line = Some((self.string(file).into(), line))
                        .filter(|it: &(Label, _)| line > 0 && !it.0.is_empty());
                    self.scopes.insert(
                        id,
                        Scope { meaning: self.meaning(self.string(name), role, paradigm), line },
                    );
                }
                Definition::Attribute { id, name, .. } => {
                    let attribute = match self.string(name) {
                        SITE_ATTRIBUTE => Some(Attribute::Site),
                        CALLER_ATTRIBUTE => Some(Attribute::Caller),
                        name => Extra::ALL
                            .iter()
                            .find(|it| it.1 == name)
                            .map(|it| Attribute::Extra(it.0)),
                    };
                    self.attributes.extend(attribute.map(|it| (id, it)));
                }
                Definition::SourceLine { id, file, line } => {
                    _ = self.lines.insert(id, (self.string(file).into(), line))
                }
                Definition::MetricMember { id, name, mode } => {
                    _ = members
                        .insert(id, (Label::from(self.string(name)), mode == metric::ACCUMULATED))
                }
                Definition::MetricClass { id, members: ref own } => {
                    self.metrics.extend(
                        own.iter()
                            .map(|it| members.get(it).copied())
                            .collect::<Option<_>>()
                            .map(|it| (id, it)),
                    );
                }
                Definition::MetricInstance { id, class } => {
                    self.metrics.extend(self.metrics.get(&class).cloned().map(|it| (id, it)))
                }
                _ => {}
            }
        }
    }

    fn meaning(&self, name: &str, role: u8, paradigm: u8) -> Meaning {
        let region = |kind: &str, name: &str| Meaning::Region(kind.into(), name.into());
        let looks_like_mpi = name.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("mpi_"));
        match (paradigm, role) {
            (paradigm::MPI, _) if self.is_own || looks_like_mpi => Meaning::Call(Named::new(name)),
            // EZTrace marks none of its regions as MPI's.
            _ if !self.is_own && looks_like_mpi && Named::new(name).known.is_some() => {
                Meaning::Call(Named::new(name))
            }
            (paradigm::OPENMP, role::PARALLEL) => region(Region::OPENMP, Region::PARALLEL),
            (paradigm::OPENMP, role::BARRIER | role::IMPLICIT_BARRIER) => {
                region(Region::OPENMP, Region::BARRIER)
            }
            (paradigm::OPENMP, role::TASK_WAIT) => region(Region::OPENMP, Region::TASKWAIT),
            (paradigm::OPENMP, role::CRITICAL) => region(Region::OPENMP, Region::CRITICAL),
            (paradigm::OPENMP, role::CRITICAL_BODY) => Meaning::CriticalBody,
            (paradigm::MEASUREMENT, _) if self.is_own => region(Region::TRACER, name),
            // Records of their own say the same.
            _ if !self.is_own && matches!(name, "MEASUREMENT OFF" | "TRACE BUFFER FLUSH") => {
                Meaning::Nothing
            }
            (paradigm::NONE, _) if self.is_own => region(Region::STATE, name),
            _ => region(Region::USER, name),
        }
    }

    fn add_ranks(
        &mut self,
        definitions: &[Definition],
        outline: &mut Outline,
    ) -> Result<(), String> {
        let (mut threads, mut homes, mut world) =
            (BTreeMap::<_, Vec<_>>::new(), FxHashMap::default(), None);
        let (mut nodes, mut node_of, mut others) = (FxHashMap::default(), FxHashMap::default(), 0);
        for definition in definitions {
            match *definition {
                Definition::Node { id, name, .. } => _ = nodes.insert(id, name),
                Definition::Process { id, node, .. } => _ = node_of.insert(id, node),
                Definition::Location { id, kind: CPU_THREAD, events, process, .. } => {
                    threads.entry(process).or_default().push(Location { id, events });
                    homes.insert(id, (process, Location { id, events }));
                }
                Definition::Location { .. } => others += 1,
                Definition::Group {
                    kind: group::RANKS,
                    paradigm: paradigm::MPI,
                    ref members,
                    ..
                } => world = world.or(Some(members.clone())),
                _ => {}
            }
        }
        let firsts = world
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| threads.values().map(|it| it[0].id).collect());
        if !(1..=MOST_RANKS).contains(&firsts.len()) {
            return Err(format!(
                "it has {} ranks, and there must be from 1 to {}",
                firsts.len(),
                count(MOST_RANKS as u64)
            ));
        }
        let (is_first, mut hosts) = (FxHashSet::from_iter(&firsts), FxHashMap::default());
        if is_first.len() < firsts.len() {
            return Err("two of its ranks have the same location".to_owned());
        }
        for id in &firsts {
            let &(process, first) = homes.get(id).ok_or_else(|| {
                format!("it lists location {id} as a rank, but defines no such thread")
            })?;
            let rest = threads
                .remove(&process)
                .into_iter()
                .flatten()
                .filter(|it| !is_first.contains(&it.id));
            let own: Vec<_> = [first].into_iter().chain(rest).collect();
            if own.len() > MOST_THREADS {
                return Err(format!(
                    "a rank has {} threads, which is more than the limit of {MOST_THREADS}",
                    own.len()
                ));
            }
            let node = node_of.get(&process);
            let host = *hosts.entry(node).or_insert_with(|| {
                let name = node
                    .and_then(|node| nodes.get(node))
                    .map_or("unknown", |&name| self.string(name));
                outline.hosts.push(Host { name: name.to_owned(), ..Host::default() });
                outline.hosts.len() as u32 - 1
            });
            outline.ranks.push(RankOutline { host, threads: own.len() as u32, program: 0 });
            self.locations.push(own);
        }
        if let left @ 1.. = others + threads.values().map(Vec::len).sum::<usize>() {
            outline.warnings.push(format!(
                "{} locations that are no threads of a rank, such as GPU streams, are left out",
                count(left as u64)
            ));
        }
        Ok(())
    }

    fn add_comms(&mut self, definitions: &[Definition], outline: &mut Outline) {
        let everyone: Vec<_> = (0..self.locations.len() as u32).map(Rank).collect();
        outline.add_comm(0, 0, &everyone);
        let groups = definitions.iter().filter_map(|definition| match *definition {
            Definition::Group {
                id,
                kind: kind @ (group::MEMBERS | group::SELF),
                paradigm: paradigm::MPI,
                flags,
                ref members,
                ..
            } => {
                let ranks = members
                    .iter()
                    .map(|&it| everyone.get(it as usize).copied())
                    .collect::<Option<Vec<_>>>()?;
                Some((
                    id,
                    (
                        (kind == group::MEMBERS).then_some(ranks),
                        flags & group::HAS_WORLD_RANKS != 0,
                    ),
                ))
            }
            _ => None,
        });
        let (groups, mut has_world, mut last) = (FxHashMap::from_iter(groups), false, 0);
        let comms = definitions.iter().filter_map(|definition| match *definition {
            Definition::Comm { id, name, group, second } => Some((id, name, group, second)),
            _ => None,
        });
        let (comms, mut copies, mut made) =
            (BTreeSet::from_iter(comms), FxHashMap::default(), FxHashMap::default());
        let first_ids = BTreeSet::from_iter(self.locations.iter().map(|it| it[0].id));
        for (id, name, group, second) in comms {
            let Some(own) =
                [group].iter().chain(&second).map(|id| groups.get(id)).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let sides: Vec<_> = own.iter().filter_map(|it| it.0.clone()).collect();
            let is_world = !has_world && sides.len() == 1 && sides[0] == everyone;
            let fresh = if is_world { 0 } else { last + 1 };
            has_world |= is_world;
            // With EZTrace each member defines its own copy, among the ids from its location's on.
            let number = if !self.is_own && self.string(name) == format!("MPI_COMM_{id}") {
                let earlier = made
                    .entry((first_ids.range(..=u64::from(id)).next_back(), sides.clone()))
                    .or_insert(0);
                *earlier += 1;
                *copies.entry((*earlier, sides.clone())).or_insert(fresh)
            } else {
                fresh
            };
            (0..)
                .zip(&sides)
                .filter(|_| number == fresh && !is_world)
                .for_each(|(side, ranks)| outline.add_comm(number, side, ranks));
            last = last.max(number);
            let first_side =
                sides.first().filter(|_| sides.len() == 2).into_iter().flatten().copied().collect();
            self.comms.insert(id, Comm { number, sides, first_side, has_world_ranks: own[0].1 });
        }
    }
}

/// EZTrace gives one id to two groups of different kinds.
fn identity(definition: &Definition) -> (u64, u8) {
    use Definition::*;
    match *definition {
        Clock { .. } => (0, 0),
        Location { id, .. } => (id, 0),
        Group { id, kind, .. } => (id.into(), kind),
        String(id, _)
        | Attribute { id, .. }
        | Node { id, .. }
        | Process { id, .. }
        | Region { id, .. }
        | Comm { id, .. } => (id.into(), 0),
        MetricMember { id, .. }
        | MetricClass { id, .. }
        | MetricInstance { id, .. }
        | SourceLine { id, .. } => (id.into(), 0),
    }
}

impl Comm {
    pub fn is_self(&self) -> bool {
        self.sides.is_empty()
    }

    /// The world rank that `own` means by `peer`, of `ranks` in all.
    #[inline]
    pub fn peer(&self, own: Rank, peer: u32, ranks: usize) -> Option<Rank> {
        match &self.sides[..] {
            [] => (peer == 0).then_some(own),
            _ if self.has_world_ranks => ((peer as usize) < ranks).then_some(Rank(peer)),
            sides => sides[usize::from(self.first_side.contains(&own))].get(peer as usize).copied(),
        }
    }
}
