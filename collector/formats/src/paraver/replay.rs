//! Turns one rank's records, in the order of time, into its calls, messages, regions and values.

use rankscope_calls::Class;
use rankscope_trace::rows::Region;
use rankscope_trace::{Label, Rank, TraceError};
use rustc_hash::FxHashMap;

use super::comms::Comms;
use super::header::Header;
use super::labels::Labels;
use super::numbers::{self as number, CALLER_LEVELS, FIRST_CALLER, REDUCE, state};
use super::records::{Lane, phase};
use crate::extras::Extra;
use crate::functions::{Named, UNNAMED_CALL};
use crate::import::{
    Counter, Envelope, Joining, MOST_NESTED, RankBuilder, Sites, Slot, Tables, series_name,
};
use crate::sorter::Sorted;

pub struct Known<'a> {
    pub header: &'a Header,
    pub labels: &'a Labels,
    pub comms: &'a Comms,
    pub lanes: &'a [Lane],
    pub sites: Sites,
}

/// What an event type says, other than of an MPI call.
enum Meaning {
    Nothing,
    /// Each value is the increase since the reading at this time.
    Counter(Label, Option<i64>),
    Value(Label),
    /// A value begins a region, and 0 ends it. With the open ones, the innermost last.
    Regions(Vec<Region>),
}

#[derive(Default)]
struct Thread {
    /// The type and value of each open call, the innermost last.
    calls: Vec<(u64, u64)>,
    meanings: FxHashMap<u64, Meaning>,
    /// How many OpenMP waits are open.
    waits: u32,
}

struct Replay<'a, 'b, 't> {
    known: &'a Known<'a>,
    builder: RankBuilder<'b, 't>,
    application: u64,
    lanes: &'a [Lane],
    threads: Vec<Thread>,
    functions: FxHashMap<(u64, u64), Named>,
    region_names: FxHashMap<(u64, u64), Label>,
    sites: FxHashMap<Vec<u64>, u32>,
}

pub fn replay(
    known: &Known,
    rank: Rank,
    mut records: Sorted,
    tables: &mut Tables,
) -> Result<(), TraceError> {
    let outline = known.header.ranks[rank.index()];
    let lanes =
        &known.lanes[known.header.first_lanes[rank.index()] as usize..][..outline.threads as usize];
    let (builder, threads) = (
        RankBuilder::new(tables, rank, outline.threads),
        lanes.iter().map(|_| Thread::default()).collect(),
    );
    let (functions, region_names, sites) = Default::default();
    let mut it = Replay {
        known,
        builder,
        application: u64::from(outline.program) + 1,
        lanes,
        threads,
        functions,
        region_names,
        sites,
    };
    let mut pairs = Vec::new();
    while let Some(((time_ns, phase), mut words)) = records.next()? {
        it.builder.advance(time_ns)?;
        let thread = words.word() as u32;
        match phase {
            phase::EVENTS => {
                pairs.clear();
                while !words.is_empty() {
                    pairs.push(words.take());
                }
                it.events(thread, time_ns, &pairs);
            }
            phase::COLLECTIVE => {
                let details = [number::COMMUNICATOR, number::BYTES_SENT, number::BYTES_RECEIVED]
                    .into_iter()
                    .zip(words.take::<3>());
                it.events(thread, time_ns, &Vec::from_iter(details.map(<[u64; 2]>::from)));
            }
            phase::STATE => it.state(thread, time_ns, words.take()),
            _ => it.message(thread, time_ns, phase, words.take()),
        }
    }
    it.finish()
}

impl Replay<'_, '_, '_> {
    #[inline]
    fn events(&mut self, thread: u32, time_ns: i64, pairs: &[[u64; 2]]) {
        // Calls first: the rest of the line is about the one that it begins.
        for &[kind, value] in pairs.iter().filter(|pair| number::CALLS.contains(&pair[0])) {
            self.call(thread, time_ns, (kind, value), pairs);
        }
        let (call, mut callers, mut levels) =
            (self.builder.innermost(thread), [0; 2 * CALLER_LEVELS], 0);
        let (mut comm, mut root, mut bytes_sent, mut bytes_received, rank) =
            (None, None, 0, 0, self.builder.rank);
        let (comms, application) = (self.known.comms, self.application);
        for &[kind, value] in pairs {
            let [function, line] =
                [number::CALLER, number::CALLER_LINE].map(|first| kind.wrapping_sub(first));
            match kind {
                _ if number::CALLS.contains(&kind) => {}
                number::BYTES_SENT => bytes_sent = value,
                number::BYTES_RECEIVED => bytes_received = value,
                number::IS_ROOT => root = (value == 1).then_some(rank),
                number::COMMUNICATOR => comm = comms.number(application, value, rank),
                _ if function.min(line) < 100 => {
                    let level = function.min(line) as usize;
                    if level < CALLER_LEVELS && value >= FIRST_CALLER {
                        (callers[2 * level + usize::from(line < function)], levels) =
                            (value, levels.max(level + 1));
                    }
                }
                _ => match (Extra::ALL.get(kind.wrapping_sub(number::EXTRA) as usize), call) {
                    (Some(&(extra, _)), Some(call)) => {
                        self.builder.add_extra(call, (extra, value), |id| {
                            comms.number(application, id, rank)
                        })
                    }
                    (Some(_), None) => {}
                    (None, _) => self.other(thread, time_ns, kind, value),
                },
            }
        }
        let Some(slot) = call.and_then(|call| self.builder.slot(call)) else { return };
        if levels > 0 && slot.row.start_ns == time_ns {
            slot.row.site = Some(self.known.sites.number(&callers[..2 * levels], &mut self.sites));
        }
        slot.joining = slot.joining.or(comm
            .map(|comm| Joining::new(slot.row.function, comm, root, [bytes_sent, bytes_received])));
    }

    #[inline]
    fn call(&mut self, thread: u32, time_ns: i64, (kind, value): (u64, u64), line: &[[u64; 2]]) {
        let open = &mut self.threads[thread as usize].calls;
        if let Some(same) = open.iter().rposition(|it| it.0 == kind) {
            // The first tracers nested collectives, and ended MPI_Reduce by repeating its value.
            let ends = value == 0 || (open[same].1, value) == (REDUCE, REDUCE);
            let is_deeper = |pair: &[u64; 2]| {
                pair[0] == number::EXTRA + Extra::Depth as u64 && pair[1] >= open.len() as u64
            };
            let nests = open.len() < MOST_NESTED
                && (line.iter().take(MOST_NESTED).any(is_deeper)
                    || (kind == number::COLLECTIVE && !ends));
            if !nests {
                open.drain(same..)
                    .enumerate()
                    .rev()
                    .for_each(|(depth, _)| self.builder.leave(thread, time_ns, depth == 0));
                if ends {
                    return;
                }
            }
        }
        if value != 0 {
            let name = || {
                let label = self
                    .known
                    .labels
                    .of_value(kind, value)
                    .filter(|it| !it.is_empty())
                    .map(str::to_owned);
                Named::new(
                    &label
                        .or_else(|| number::function_name(value))
                        .unwrap_or_else(|| format!("{UNNAMED_CALL}{value}")),
                )
            };
            open.push((kind, value));
            self.builder.enter(
                thread,
                time_ns,
                *self.functions.entry((kind, value)).or_insert_with(name),
            );
        }
    }

    #[inline]
    fn other(&mut self, thread: u32, time_ns: i64, kind: u64, value: u64) {
        match kind {
            number::INSTRUCTIONS => {
                self.builder.count(thread, time_ns, Counter::Instructions, value)
            }
            number::CYCLES => self.builder.count(thread, time_ns, Counter::Cycles, value),
            _ => {}
        }
        let (labels, Thread { meanings, waits, .. }) =
            (self.known.labels, &mut self.threads[thread as usize]);
        match meanings
            .entry(kind)
            .or_insert_with(|| Meaning::of(kind, labels, thread, &self.lanes[thread as usize]))
        {
            Meaning::Nothing => {}
            Meaning::Value(name) => self.builder.value(thread, time_ns, *name, value.cast_signed()),
            // As in Paraver's views, it shows in the stretch in which it was counted.
            Meaning::Counter(name, since_ns) => self.builder.value(
                thread,
                since_ns.replace(time_ns).unwrap_or(time_ns),
                *name,
                value.cast_signed(),
            ),
            Meaning::Regions(open) => {
                let is_wait = u32::from(matches!(
                    kind,
                    number::BARRIER | number::TASKWAIT | number::CRITICAL | number::NAMED_CRITICAL
                ));
                let begins = if matches!(kind, number::CRITICAL | number::NAMED_CRITICAL) {
                    value == number::LOCKING
                } else {
                    value != 0
                };
                let nests = matches!(
                    kind,
                    number::USER_FUNCTION
                        | number::PARALLEL
                        | number::PARALLEL_BODY
                        | number::BARRIER
                        | number::TASKWAIT
                );
                if !(begins && nests)
                    && let Some(region) = open.pop()
                {
                    self.builder.region(region, Some(time_ns));
                    *waits -= is_wait;
                }
                if begins {
                    let (kind, name) = match construct(kind) {
                        Some((kind, name)) => (kind, name.into()),
                        None => (
                            Region::USER,
                            *self
                                .region_names
                                .entry((kind, value))
                                .or_insert_with(|| region_name(labels, kind, value)),
                        ),
                    };
                    open.push(Region {
                        thread,
                        name,
                        kind: kind.into(),
                        start_ns: time_ns,
                        ..Region::default()
                    });
                    *waits += is_wait;
                }
            }
        }
    }

    /// A state counts only where no call or OpenMP construct says more.
    #[inline]
    fn state(&mut self, thread: u32, start_ns: i64, [end_ns, number]: [u64; 2]) {
        let own = &self.threads[thread as usize];
        let is_resting_worker =
            number == state::IDLE && thread > 0 && self.lanes[thread as usize].has_parallel_body;
        if number == state::PAUSED {
            let pause = Region {
                name: Region::PAUSED.into(),
                kind: Region::TRACER.into(),
                start_ns,
                ..Region::default()
            };
            if thread == 0 {
                self.builder.region(pause, Some(end_ns.cast_signed()));
            }
        } else if own.calls.is_empty() && own.waits == 0 && !is_resting_worker {
            self.add_state(thread, (start_ns, end_ns.cast_signed()), number);
        }
    }

    fn add_state(&mut self, thread: u32, (start_ns, end_ns): (i64, i64), number: u64) {
        let usual = state::NAMES.iter().find(|it| it.0 == number).map(|it| it.1);
        let name = self
            .known
            .labels
            .state(number)
            .or(usual)
            .map_or_else(|| format!("state {number}").as_str().into(), Label::from);
        if start_ns < end_ns {
            self.builder.region(
                Region { thread, name, kind: Region::STATE.into(), start_ns, ..Region::default() },
                Some(end_ns),
            );
        }
    }

    /// A message names no call. Where one call ends just as the next begins, their kinds decide.
    #[inline]
    fn message(
        &mut self,
        thread: u32,
        time_ns: i64,
        phase: i64,
        [peer, bytes, tag, pair]: [u64; 4],
    ) {
        let envelope = Envelope {
            peer: Rank(peer as u32),
            tag: tag as i32,
            comm: 0,
            bytes,
            pair: pair as u32,
        };
        let builder = &mut self.builder;
        let begins = |it: &Slot| it.row.start_ns == time_ns;
        let is_start = |it: &Slot| matches!(it.function.class(), Some(Class::Start) | None);
        let receives = |it: &Slot| {
            matches!(
                it.function.class(),
                Some(Class::Receive | Class::SendReceive | Class::MatchedReceive)
            )
        };
        match phase {
            phase::SEND => {
                let sends = |it: &Slot| {
                    matches!(it.function.class(), Some(Class::Send(_) | Class::SendReceive))
                        && it.moved[0].is_none()
                };
                let call =
                    builder.find(thread, time_ns, |it| sends(it) || (is_start(it) && begins(it)));
                builder.send(call.or_else(|| builder.innermost(thread)), time_ns, envelope, None);
            }
            phase::POST => {
                let is_free = |it: &Slot| receives(it) && !it.has_posted;
                let call = builder.find(thread, time_ns, |it| {
                    is_free(it) && it.function.is_nonblocking() && it.end_ns.is_some()
                });
                let call = call
                    .or_else(|| builder.find(thread, time_ns, |it| is_free(it) || is_start(it)));
                builder.post(call, time_ns, pair, Some(envelope));
            }
            _ => {
                let completes = |it: &Slot| match it.function.class() {
                    Some(Class::Wait | Class::Test | Class::Peek) => true,
                    _ => receives(it) && !it.function.is_nonblocking() && it.moved[1].is_none(),
                };
                let call = builder.find(thread, time_ns, |it| completes(it) && it.end_ns.is_some());
                let call = call.or_else(|| builder.find(thread, time_ns, completes));
                builder.receive(call, time_ns, envelope, Some(pair));
            }
        }
    }

    fn finish(mut self) -> Result<(), TraceError> {
        let lanes = self
            .lanes
            .iter()
            .filter(|lane| lane.from_ns <= lane.to_ns)
            .map(|lane| (lane.from_ns, lane.to_ns));
        self.builder.facts.extent_ns = lanes.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        // With events alone, the last values hold to the end of the trace.
        if self.builder.facts.calls == 0 && !self.lanes.iter().any(|lane| lane.has_states) {
            self.builder
                .facts
                .extent_ns
                .iter_mut()
                .for_each(|it| it.1 = it.1.max(self.known.header.end_ns));
        }
        let (from_ns, to_ns) = self.builder.facts.extent_ns.unwrap_or_default();
        for (thread, (own, lane)) in
            (0..).zip(std::mem::take(&mut self.threads).into_iter().zip(self.lanes))
        {
            for meaning in own.meanings.into_values() {
                if let Meaning::Regions(open) = meaning {
                    open.into_iter().for_each(|region| self.builder.region(region, None));
                }
            }
            if lane.has_states && (thread == 0 || !lane.has_parallel_body) {
                self.add_state(thread, (from_ns, lane.from_ns), state::NOT_CREATED);
                self.add_state(thread, (lane.to_ns, to_ns), state::NOT_CREATED);
            }
        }
        self.builder.finish()
    }
}

impl Meaning {
    fn of(kind: u64, labels: &Labels, thread: u32, lane: &Lane) -> Self {
        let name = || series_name(&type_name(labels, kind), thread);
        match kind {
            number::PARALLEL if lane.has_parallel_body => Self::Nothing,
            _ if number::BOOKKEEPING.contains(&kind) || number::SAMPLES.contains(&kind) => {
                Self::Nothing
            }
            _ if kind == number::USER_FUNCTION || construct(kind).is_some() => {
                Self::Regions(Vec::new())
            }
            _ if number::COUNTERS.contains(&kind) || labels.is_counter(kind) => {
                Self::Counter(name(), None)
            }
            _ if labels.has_values(kind) && !number::SYSTEM.contains(&kind) => {
                Self::Regions(Vec::new())
            }
            _ => Self::Value(name()),
        }
    }
}

/// A region's kind and name.
fn construct(kind: u64) -> Option<(&'static str, &'static str)> {
    match kind {
        number::PARALLEL | number::PARALLEL_BODY => Some((Region::OPENMP, Region::PARALLEL)),
        number::BARRIER => Some((Region::OPENMP, Region::BARRIER)),
        number::CRITICAL | number::NAMED_CRITICAL => Some((Region::OPENMP, Region::CRITICAL)),
        number::TASKWAIT => Some((Region::OPENMP, Region::TASKWAIT)),
        number::FLUSH => Some((Region::TRACER, Region::FLUSH)),
        _ => None,
    }
}

fn type_name(labels: &Labels, kind: u64) -> String {
    labels.of_type(kind).map_or_else(|| format!("event {kind}"), str::to_owned)
}

fn region_name(labels: &Labels, kind: u64, value: u64) -> Label {
    match labels.of_value(kind, value) {
        Some("Begin") if kind != number::USER_FUNCTION => type_name(labels, kind).as_str().into(),
        Some(label) => label.into(),
        None => format!("{} = {}", type_name(labels, kind), value.cast_signed()).as_str().into(),
    }
}
