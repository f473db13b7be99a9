//! What an archive's definitions mean for an import.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use rankscope_builder::Named;
use rankscope_builder::device::kind_of_call;
use rankscope_builder::region::{of_openmp, of_tracer};
use rankscope_text::format::count;
use rankscope_trace::rows::{DeviceKind, FrameKind, Region};
use rankscope_trace::{Host, Name, Rank, Warning};
use rustc_hash::{FxHashMap, FxHashSet};

use super::definitions::Definition;
use super::numbers::{
    BY_TIME, CALLER_ATTRIBUTE, CPU_THREAD, DECIMAL, KIND_PROPERTY, METRIC_LOCATION,
    MODULE_PROPERTY, PATH_ATTRIBUTE, SITE_ATTRIBUTE, STREAM, group, metric, paradigm, role,
};
use crate::extras::{DeviceExtra, Extra, SampleExtra};
use crate::import::{LATEST_NS, MOST_RANKS, MOST_THREADS, Outline, RankFacts, RankOutline};

#[derive(Clone, Copy)]
pub enum Meaning {
    Call(Named),
    /// A kind and a name.
    Region((Name, Name)),
    /// Ends the wait for a critical section.
    CriticalBody,
    /// A launch or a wait.
    DeviceCall(DeviceKind),
    Nothing,
}

pub struct DefinedRegion {
    pub name: Name,
    pub meaning: Meaning,
    pub line: Option<(Name, u32)>,
    /// It was found on the stack, and is never entered.
    pub is_sampled: bool,
    pub is_copy: bool,
}

/// A frame of a call path.
pub struct Context {
    pub region: u32,
    pub line: u32,
    pub parent: u32,
    pub module: Option<Name>,
    pub kind: FrameKind,
}

#[derive(Clone, Copy)]
pub enum Attribute {
    Extra(Extra),
    Site,
    Caller,
    OfSample(SampleExtra),
    OfDevice(DeviceExtra),
    Path,
}

impl Attribute {
    fn named(name: &str) -> Option<Self> {
        match name {
            SITE_ATTRIBUTE => Some(Self::Site),
            CALLER_ATTRIBUTE => Some(Self::Caller),
            PATH_ATTRIBUTE => Some(Self::Path),
            _ => {
                let extras = Extra::ALL.map(|(extra, name)| (Self::Extra(extra), name));
                let of_samples =
                    SampleExtra::ALL.map(|(extra, name)| (Self::OfSample(extra), name));
                let of_devices =
                    DeviceExtra::ALL.map(|(extra, name)| (Self::OfDevice(extra), name));
                Some(
                    extras
                        .into_iter()
                        .chain(of_samples)
                        .chain(of_devices)
                        .find(|(_, known)| *known == name)?
                        .0,
                )
            }
        }
    }
}

pub struct Comm {
    /// Of one like `MPI_COMM_SELF`, which each rank has to itself: that of rank 0's.
    pub number: u32,
    /// None for `MPI_COMM_SELF`, and two for an intercommunicator.
    sides: Vec<Vec<Rank>>,
    /// Of an intercommunicator.
    first_side: FxHashSet<Rank>,
    /// The size of the world, if events name its ranks.
    world_ranks: Option<u32>,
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
    pub regions: FxHashMap<u32, DefinedRegion>,
    pub attributes: FxHashMap<u32, Attribute>,
    pub lines: FxHashMap<u32, (Name, u32)>,
    pub contexts: FxHashMap<u32, Context>,
    /// Of the interrupt generators that go by time.
    pub periods_ns: FxHashMap<u32, i64>,
    pub comms: FxHashMap<u32, Comm>,
    /// Each member's name, and whether it is a sum since the start.
    pub metrics: FxHashMap<u32, Vec<(Name, bool)>>,
    /// By rank and thread.
    pub locations: Vec<Vec<Location>>,
    /// By rank: the locations of its process that hold only metrics, each with its name.
    pub metric_locations: Vec<Vec<(Location, u32)>>,
    /// The same for its streams.
    pub streams: Vec<Vec<(Location, u32)>>,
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
        let all = definitions.len();
        let mut seen = FxHashSet::default();
        definitions
            .retain(|definition| seen.insert((discriminant(definition), identity(definition))));
        let distinct = FxHashSet::from_iter(seen.iter().map(|(kind, (id, _))| (kind, id))).len();
        if all > distinct {
            outline.warnings.push(Warning::DuplicateDefinitions((all - distinct) as u64));
        }
        let mut catalogue = Self { is_own, ..Self::default() };
        for definition in &mut definitions {
            if let Definition::String(id, text) = definition {
                catalogue.strings.insert(*id, std::mem::take(text));
            }
        }
        catalogue.add_names(&definitions, outline);
        catalogue.add_contexts(&definitions);
        if catalogue.scale == 0 {
            return Err("it defines no clock".to_owned());
        }
        catalogue.add_ranks(&definitions, outline)?;
        catalogue.add_comms(&definitions, outline);
        Ok(catalogue)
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
                Definition::Clock { ticks_per_second: 0, .. } => {}
                Definition::Clock { ticks_per_second, first_tick, start_unix_ns, .. } => {
                    self.first_tick = first_tick;
                    self.scale = (1_000_000_000_u128 << 64).div_ceil(ticks_per_second.into());
                    outline.start_unix_ns = start_unix_ns.try_into().unwrap_or(0);
                }
                Definition::Region { id, name, role, paradigm, file, line } => {
                    let file = self.string(file);
                    let line = (line > 0 && !file.is_empty()).then(|| (file.into(), line));
                    let meaning = self.meaning(self.string(name), role, paradigm);
                    let (name, is_sampled) =
                        (self.string(name).into(), paradigm == paradigm::SAMPLING);
                    self.regions.insert(
                        id,
                        DefinedRegion {
                            name,
                            meaning,
                            line,
                            is_sampled,
                            is_copy: role == role::DATA_TRANSFER,
                        },
                    );
                }
                Definition::Attribute { id, name, .. } => {
                    let attribute = Attribute::named(self.string(name));
                    self.attributes.extend(attribute.map(|attribute| (id, attribute)));
                }
                Definition::SourceLine { id, file, line } => {
                    self.lines.insert(id, (self.string(file).into(), line));
                }
                Definition::MetricMember { id, name, mode } => {
                    let is_sum = mode == metric::ACCUMULATED;
                    members.insert(id, (Name::from(self.string(name)), is_sum));
                }
                Definition::MetricClass { id, members: ref own } => {
                    let own: Option<_> = own.iter().map(|id| members.get(id).copied()).collect();
                    self.metrics.extend(own.map(|members| (id, members)));
                }
                Definition::MetricInstance { id, class } => {
                    let own = self.metrics.get(&class).cloned();
                    self.metrics.extend(own.map(|members| (id, members)));
                }
                _ => {}
            }
        }
    }

    fn add_contexts(&mut self, definitions: &[Definition]) {
        /// An hour.
        const LONGEST_PERIOD_NS: f64 = 3.6e12;
        for definition in definitions {
            match *definition {
                Definition::Context { id, region, line, parent } => {
                    let (module, kind) = Default::default();
                    self.contexts.insert(id, Context { region, line, parent, module, kind });
                }
                Definition::ContextProperty { context, name, text } => {
                    let text = Name::from(self.string(text));
                    let name = self.strings.get(&name).map(String::as_str);
                    let kind = FrameKind::ALL.iter().find(|kind| text == kind.name());
                    match (self.contexts.get_mut(&context), name, kind) {
                        (Some(context), Some(MODULE_PROPERTY), _) => context.module = Some(text),
                        (Some(context), Some(KIND_PROPERTY), Some(&kind)) => context.kind = kind,
                        _ => {}
                    }
                }
                Definition::Generator { id, mode: BY_TIME, base, exponent, period, .. } => {
                    let base: f64 = if base == DECIMAL { 10.0 } else { 2.0 };
                    let period_ns = (period as f64 * base.powf(exponent as f64) * 1e9).round();
                    if (1.0..=LONGEST_PERIOD_NS).contains(&period_ns) {
                        self.periods_ns.insert(id, period_ns as i64);
                    }
                }
                _ => {}
            }
        }
    }

    fn meaning(&self, name: &str, role: u8, paradigm: u8) -> Meaning {
        let is_own = self.is_own;
        let looks_like_mpi = name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("mpi_"));
        // EZTrace marks none of its regions as MPI's.
        let is_unmarked_call = !is_own && looks_like_mpi && Named::new(name).known.is_some();
        if is_unmarked_call || (paradigm == paradigm::MPI && (is_own || looks_like_mpi)) {
            return Meaning::Call(Named::new(name));
        }
        if let (paradigm::CUDA | paradigm::HIP, Some(kind)) = (paradigm, kind_of_call(name)) {
            return Meaning::DeviceCall(kind);
        }
        Meaning::Region(match (paradigm, role) {
            (paradigm::OPENMP, role::PARALLEL) => of_openmp(Region::PARALLEL),
            (paradigm::OPENMP, role::BARRIER | role::IMPLICIT_BARRIER) => {
                of_openmp(Region::BARRIER)
            }
            (paradigm::OPENMP, role::TASK_WAIT) => of_openmp(Region::TASKWAIT),
            (paradigm::OPENMP, role::TASK | role::UNTIED_TASK) => of_openmp(Region::TASK),
            (paradigm::OPENMP, role::CRITICAL) => of_openmp(Region::CRITICAL),
            (paradigm::OPENMP, role::CRITICAL_BODY) => return Meaning::CriticalBody,
            (paradigm::OPENMP, role::ARTIFICIAL) if is_own => of_openmp(Region::FORK),
            (paradigm::MEASUREMENT, _) if is_own => of_tracer(name),
            // Records of their own say the same.
            _ if !is_own && matches!(name, "MEASUREMENT OFF" | "TRACE BUFFER FLUSH") => {
                return Meaning::Nothing;
            }
            (paradigm::NONE, _) if is_own => (Region::STATE.into(), name.into()),
            _ => (Region::USER.into(), name.into()),
        })
    }

    fn add_ranks(
        &mut self,
        definitions: &[Definition],
        outline: &mut Outline,
    ) -> Result<(), String> {
        let mut threads = BTreeMap::<_, Vec<_>>::new();
        let mut of_metrics = FxHashMap::<_, Vec<_>>::default();
        let mut homes = FxHashMap::default();
        let (mut streams, mut creators) = (Vec::new(), FxHashMap::default());
        let (mut node_names, mut node_of) = (FxHashMap::default(), FxHashMap::default());
        let mut world = None;
        let mut others = 0;
        for definition in definitions {
            match *definition {
                Definition::Node { id, name, .. } => _ = node_names.insert(id, name),
                Definition::Process { id, node, creator, .. } => {
                    node_of.insert(id, node);
                    creators.insert(id, creator);
                }
                Definition::Location { id, name, kind: STREAM, events, process } => {
                    streams.push((process, (Location { id, events }, name)))
                }
                Definition::Location { id, kind: CPU_THREAD, events, process, .. } => {
                    threads.entry(process).or_default().push(Location { id, events });
                    homes.insert(id, (process, Location { id, events }));
                }
                Definition::Location { id, name, kind: METRIC_LOCATION, events, process } => {
                    of_metrics.entry(process).or_default().push((Location { id, events }, name));
                }
                Definition::Location { .. } => others += 1,
                Definition::Group { kind: group::RANKS, paradigm, ref members, .. } => {
                    world = world.or((paradigm == paradigm::MPI).then_some(members));
                }
                _ => {}
            }
        }
        // Since OTF2 3.0, a GPU's streams have a group of their own, which the process has created.
        let mut of_streams = FxHashMap::<_, Vec<_>>::default();
        for (group, stream) in streams {
            let creator = creators.get(&group).filter(|_| !threads.contains_key(&group));
            of_streams.entry(*creator.unwrap_or(&group)).or_default().push(stream);
        }
        let firsts = match world {
            Some(firsts) if !firsts.is_empty() => firsts.clone(),
            _ => threads.values().map(|of_process| of_process[0].id).collect(),
        };
        let is_first = FxHashSet::from_iter(&firsts);
        if !(1..=MOST_RANKS).contains(&firsts.len()) {
            let most = count(MOST_RANKS as u64);
            return Err(format!(
                "it has {} ranks, and there must be from 1 to {most}",
                firsts.len()
            ));
        } else if is_first.len() < firsts.len() {
            return Err("two of its ranks have the same location".to_owned());
        }
        let mut hosts = FxHashMap::default();
        for id in &firsts {
            let &(process, first) = homes.get(id).ok_or_else(|| {
                format!("it lists location {id} as a rank, but defines no such thread")
            })?;
            let mut own = threads.remove(&process).unwrap_or_default();
            own.retain(|thread| !is_first.contains(&thread.id));
            own.insert(0, first);
            if own.len() > MOST_THREADS {
                return Err(format!(
                    "a rank has {} threads, which is more than the limit of {MOST_THREADS}",
                    own.len()
                ));
            }
            let node = node_of.get(&process);
            let host = *hosts.entry(node).or_insert_with(|| {
                let name = node.and_then(|node| node_names.get(node));
                let name = name.map_or("unknown", |&name| self.string(name)).to_owned();
                outline.hosts.push(Host { name, ..Host::default() });
                outline.hosts.len() as u32 - 1
            });
            outline.ranks.push(RankOutline { host, threads: own.len() as u32, program: 0 });
            self.locations.push(own);
            self.streams.push(of_streams.remove(&process).unwrap_or_default());
            self.metric_locations.push(of_metrics.remove(&process).unwrap_or_default());
        }
        others += of_metrics.values().chain(of_streams.values()).map(Vec::len).sum::<usize>();
        if let left @ 1.. = others + threads.values().map(Vec::len).sum::<usize>() {
            outline.warnings.push(Warning::LocationsLeftOut(left as u64));
        }
        Ok(())
    }

    fn add_comms(&mut self, definitions: &[Definition], outline: &mut Outline) {
        let everyone = outline.add_world();
        let size = everyone.len() as u32;
        // Each group's members, unless it is that of `MPI_COMM_SELF`, and its flags.
        let mut groups = FxHashMap::default();
        let mut comms = BTreeSet::new();
        for definition in definitions {
            match *definition {
                Definition::Comm { id, name, group, second } => {
                    _ = comms.insert((id, name, group, second))
                }
                Definition::Group {
                    id, kind, paradigm: paradigm::MPI, flags, ref members, ..
                } if matches!(kind, group::MEMBERS | group::SELF)
                    && members.iter().all(|&rank| rank < size.into()) =>
                {
                    let ranks = Vec::from_iter(members.iter().map(|&rank| Rank(rank as u32)));
                    groups.insert(id, ((kind == group::MEMBERS).then_some(ranks), flags));
                }
                _ => {}
            }
        }
        let mut world = Some(vec![everyone]);
        let mut last = 0_u32;
        let (mut made, mut copies) = (FxHashMap::default(), FxHashMap::default());
        let first_ids = BTreeSet::from_iter(self.locations.iter().map(|threads| threads[0].id));
        for (id, name, group, second) in comms {
            let own: Option<Vec<_>> =
                [group].iter().chain(&second).map(|id| groups.get(id)).collect();
            let Some(own) = own else { continue };
            let sides = Vec::from_iter(own.iter().filter_map(|(ranks, _)| ranks.clone()));
            let Some(past_selves) = last.checked_add(size) else { break };
            let is_world = world.take_if(|world| *world == sides).is_some();
            let mut number = if is_world { 0 } else { last + 1 };
            // With EZTrace each member defines its own copy, among the ids from its location's on.
            if !self.is_own && !sides.is_empty() && self.string(name) == format!("MPI_COMM_{id}") {
                let member = first_ids.range(..=u64::from(id)).next_back();
                let earlier = made.entry((member, sides.clone())).or_insert(0);
                *earlier += 1;
                number = *copies.entry((*earlier, sides.clone())).or_insert(number);
            }
            if number > last {
                outline.add_comm(number, &sides);
                last = if sides.is_empty() { past_selves } else { number };
            }
            let first_side = if let [first, _] = &sides[..] { &first[..] } else { &[] };
            let first_side = first_side.iter().copied().collect();
            let world_ranks = (own[0].1 & group::HAS_WORLD_RANKS != 0).then_some(size);
            self.comms.insert(id, Comm { number, sides, first_side, world_ranks });
        }
    }
}

/// EZTrace gives one id to two groups of different kinds.
fn identity(definition: &Definition) -> (u64, u8) {
    use Definition::*;
    match *definition {
        Clock { .. } => (0, 0),
        Location { id, .. } => (id, 0),
        ContextProperty { context, name, .. } => (u64::from(context) << 32 | u64::from(name), 0),
        Context { id, .. } | Generator { id, .. } => (id.into(), 0),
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
    /// Its number on a rank that uses it.
    #[inline]
    pub fn used_by(&self, rank: Rank, facts: &mut RankFacts) -> u32 {
        if !self.sides.is_empty() {
            return self.number;
        }
        facts.self_comms.insert(self.number + rank.0);
        self.number + rank.0
    }

    /// The world rank that `own` means by `peer`.
    #[inline]
    pub fn peer(&self, own: Rank, peer: u32) -> Option<Rank> {
        match (&self.sides[..], self.world_ranks) {
            ([], _) => (peer == 0).then_some(own),
            (_, Some(size)) => (peer < size).then_some(Rank(peer)),
            (sides, None) => {
                sides[usize::from(self.first_side.contains(&own))].get(peer as usize).copied()
            }
        }
    }
}
