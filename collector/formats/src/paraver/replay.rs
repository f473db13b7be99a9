//! Turns one rank's records, in the order of time, into its calls, messages, regions and values.

use rankscope_builder::Named;
use rankscope_builder::region::{begun, of_tracer};
use rankscope_calls::Class;
use rankscope_trace::rows::Region;
use rankscope_trace::{Name, Rank, TraceError};
use rustc_hash::FxHashMap;

use super::comms::Comms;
use super::device::{self, OpenEvent};
use super::header::Header;
use super::labels::Labels;
use super::numbers::{self as number, CALLER_LEVELS, FIRST_CALLER, REDUCE, state};
use super::openmp::OpenMp;
use super::paths;
use super::records::{ThreadSurvey, phase};
use crate::extras::{Extra, SampleExtra};
use crate::import::{
    CallDraft, CollectiveArguments, Counter, Envelope, MOST_NESTED, PartBuilder, RankBuilder,
    UNNAMED_CALL, series_name,
};
use crate::sorter::Sorted;

/// What all ranks share.
pub struct Context<'a> {
    pub header: &'a Header,
    pub labels: &'a Labels,
    pub comms: &'a Comms,
    pub threads: &'a [ThreadSurvey],
}

/// What an event type says, other than of an MPI call.
enum Meaning {
    Nothing,
    /// Each value is the increase since the reading at this time.
    Counter(Name, Option<i64>),
    Value(Name),
    /// A value begins a region, and 0 ends it. With the open ones, the innermost last.
    Regions(Vec<Region>),
}

#[derive(Default)]
struct Thread {
    survey: ThreadSurvey,
    /// The type and value of each open call, the innermost last.
    calls: Vec<(u64, u64)>,
    meanings: FxHashMap<u64, Meaning>,
    is_stream: bool,
    device: OpenEvent,
}

struct Replay<'a, 's> {
    context: &'a Context<'a>,
    builder: RankBuilder<'a, 's>,
    application: u64,
    threads: Vec<Thread>,
    openmp: OpenMp<'a>,
    assumed_comm: Option<u32>,
    /// Of the present line: a function and a line for each level.
    callers: Vec<u64>,
    /// By type and value.
    functions: FxHashMap<(u64, u64), Named>,
    region_names: FxHashMap<(u64, u64), (Name, Name)>,
}

pub fn replay(
    context: &Context,
    rank: Rank,
    mut records: Sorted,
    part: &mut PartBuilder,
) -> Result<(), TraceError> {
    let outline = context.header.ranks[rank.index()];
    let first = context.header.first_threads[rank.index()] as usize;
    let surveys = &context.threads[first..][..outline.threads as usize];
    let application = u64::from(outline.program) + 1;
    let openmp = OpenMp::new(context.labels, outline.threads);
    let thread = |&(mut survey): &ThreadSurvey| {
        survey.has_parallel_body |= survey.has_recent_body && openmp.is_recent;
        let is_stream = device::known_type(context.labels, survey.work_type).is_some();
        Thread { survey, is_stream, ..Thread::default() }
    };
    let mut replay = Replay {
        context,
        builder: part.rank(rank, outline.threads),
        application,
        threads: surveys.iter().map(thread).collect(),
        openmp,
        assumed_comm: context.comms.assumed(application),
        callers: Vec::new(),
        functions: FxHashMap::default(),
        region_names: FxHashMap::default(),
    };
    let mut pairs = Vec::new();
    while let Some(((time_ns, phase), mut words)) = records.next()? {
        replay.builder.advance(time_ns)?;
        let thread = words.word() as u32;
        match phase {
            // Its states only repeat its events, and its messages are the links from launches.
            _ if phase != phase::EVENTS && replay.threads[thread as usize].is_stream => {}
            phase::EVENTS | phase::COLLECTIVE => {
                pairs.clear();
                while !words.is_empty() {
                    pairs.push(words.take());
                }
                replay.events(thread, time_ns, &pairs);
            }
            phase::STATE => replay.state(thread, time_ns, words.take()),
            _ => replay.message(thread, time_ns, phase, words.take()),
        }
    }
    replay.finish()
}

impl Replay<'_, '_> {
    #[inline]
    fn events(&mut self, thread: u32, time_ns: i64, pairs: &[[u64; 2]]) {
        if pairs[0][0] == number::SAMPLE_EXTRA {
            return self.own_sample(thread, time_ns, pairs);
        }
        // Calls first: the rest of the line is about the one that it begins.
        for &[kind, value] in pairs.iter().filter(|pair| number::CALLS.contains(&pair[0])) {
            self.call(thread, time_ns, (kind, value), pairs);
        }
        self.callers.clear();
        let (mut comm, mut root, mut bytes_sent, mut bytes_received) = (None, None, 0, 0);
        let (mut path, mut is_sample) = (None, false);
        let Self { context, application, builder: RankBuilder { rank, .. }, .. } = *self;
        let comm_of = |id| context.comms.number(application, id, rank);
        for &[kind, value] in pairs {
            let function = kind.wrapping_sub(number::CALLER);
            let line = kind.wrapping_sub(number::CALLER_LINE);
            match kind {
                _ if number::CALLS.contains(&kind) => {}
                number::BYTES_SENT => bytes_sent = value,
                number::BYTES_RECEIVED => bytes_received = value,
                number::IS_ROOT => root = (value == 1).then_some(rank),
                number::COMMUNICATOR => comm = comm_of(value),
                number::PATH => path = Some(value).filter(|&value| value != 0),
                _ if number::SAMPLES.contains(&kind) => is_sample |= value != 0,
                _ if function.min(line) < CALLER_LEVELS as u64 => {
                    let level = function.min(line) as usize;
                    if value >= FIRST_CALLER {
                        self.callers.resize(self.callers.len().max(2 * level + 2), 0);
                        self.callers[2 * level + usize::from(line < function)] = value;
                    }
                }
                _ => match Extra::ALL.get(kind.wrapping_sub(number::EXTRA) as usize) {
                    Some(&(extra, _)) => {
                        if let Some(call) = self.builder.calls.innermost(thread) {
                            call.add_extra(extra, value, comm_of);
                        }
                    }
                    None => self.other(thread, time_ns, [kind, value], pairs),
                },
            }
        }
        if is_sample {
            self.sample(thread, time_ns, pairs);
        }
        if let Some(path) = path {
            self.callers = vec![number::PATH_SITE, path];
        }
        if !self.callers.is_empty() {
            self.threads[thread as usize]
                .device
                .set_site(time_ns, || self.builder.sites.number(&self.callers));
        }
        let Some(call) = self.builder.calls.innermost(thread) else { return };
        if !self.callers.is_empty() && call.row.start_ns == time_ns {
            call.row.site = Some(self.builder.sites.number(&self.callers));
        }
        if self.assumed_comm.is_some()
            && call.collective.is_none()
            && matches!(call.function.class(), Some(Class::Collective(_)))
        {
            comm = self.assumed_comm;
            self.builder.facts.assumed_collectives += 1;
        }
        let arguments = |comm| CollectiveArguments { comm, root, bytes_sent, bytes_received };
        call.collective = call.collective.or(comm.map(arguments));
    }

    /// Extrae takes none inside calls, and the file does not have their period.
    fn sample(&mut self, thread: u32, time_ns: i64, pairs: &[[u64; 2]]) {
        let mut values = Vec::new();
        for &[kind, value] in
            pairs.iter().filter(|it| number::SAMPLES.contains(&it[0]) && it[1] > 0)
        {
            let is_line = kind >= number::SAMPLED_LINE;
            let level = (kind - number::SAMPLED) as usize % CALLER_LEVELS;
            values.resize(values.len().max(2 * level + 2), 0);
            values[2 * level + usize::from(is_line)] = value;
        }
        let path = || paths::sampled(self.context.labels, &values);
        let sample = self.builder.new_sample((thread, time_ns), &values, path);
        self.builder.unweighed_sample(sample, self.builder.calls.outside_ns(thread, time_ns));
    }

    fn own_sample(&mut self, thread: u32, time_ns: i64, pairs: &[[u64; 2]]) {
        let Some(&[_, value]) = pairs.iter().find(|it| it[0] == number::PATH && it[1] > 0) else {
            return;
        };
        let path = || paths::whole(self.context.labels, value);
        let mut sample = self.builder.new_sample((thread, time_ns), &[value], path);
        for &[kind, value] in pairs {
            let extra = SampleExtra::ALL.get(kind.wrapping_sub(number::SAMPLE_EXTRA) as usize);
            extra.into_iter().for_each(|(extra, _)| extra.set(&mut sample, value));
        }
        self.builder.sample(sample);
    }

    #[inline]
    fn call(&mut self, thread: u32, time_ns: i64, (kind, value): (u64, u64), line: &[[u64; 2]]) {
        let open = &mut self.threads[thread as usize].calls;
        if let Some(same) = open.iter().rposition(|&(open_kind, _)| open_kind == kind) {
            // The first tracers nested collectives, and ended MPI_Reduce by repeating its value.
            let ends = value == 0 || (open[same].1, value) == (REDUCE, REDUCE);
            let is_deeper = line.iter().take(MOST_NESTED).any(|&[kind, depth]| {
                kind == number::EXTRA + Extra::Depth as u64 && depth >= open.len() as u64
            });
            let nests = is_deeper || (kind == number::COLLECTIVE && !ends);
            if !nests || open.len() >= MOST_NESTED {
                self.builder.facts.is_nested_too_deep |= nests;
                for depth in (0..open.drain(same..).len()).rev() {
                    self.builder.calls.leave(thread, time_ns, depth == 0);
                }
                if ends {
                    return;
                }
            }
        }
        if value != 0 {
            let name = || function(self.context.labels, kind, value);
            let function = *self.functions.entry((kind, value)).or_insert_with(name);
            open.push((kind, value));
            self.builder.calls.enter(thread, time_ns, function);
        }
    }

    #[inline]
    fn other(&mut self, thread: u32, time_ns: i64, [kind, value]: [u64; 2], line: &[[u64; 2]]) {
        use number::*;
        let (builder, labels) = (&mut self.builder, self.context.labels);
        match kind {
            INSTRUCTIONS => builder.calls.count(thread, time_ns, Counter::Instructions, value),
            CYCLES => builder.calls.count(thread, time_ns, Counter::Cycles, value),
            _ => {}
        }
        let Thread { survey, meanings, is_stream, device, .. } = &mut self.threads[thread as usize];
        if device.event(labels, (thread, time_ns), [kind, value], builder) || *is_stream {
            return;
        }
        if self.openmp.event(
            (thread, survey.has_parallel_body),
            time_ns,
            [kind, value],
            line,
            builder,
        ) {
            return;
        }
        match meanings.entry(kind).or_insert_with(|| Meaning::of(kind, labels, thread)) {
            Meaning::Nothing => {}
            Meaning::Value(name) => builder.value(thread, time_ns, *name, value.cast_signed()),
            // As in Paraver's views, it shows in the stretch in which it was counted.
            Meaning::Counter(name, last_ns) => {
                let since_ns = last_ns.replace(time_ns).unwrap_or(time_ns);
                builder.value(thread, since_ns, *name, value.cast_signed());
            }
            Meaning::Regions(open) => {
                if let Some(region) = open.pop_if(|_| value == 0 || kind != USER_FUNCTION) {
                    builder.region(region, Some(time_ns));
                }
                if value != 0 {
                    let names =
                        *self.region_names.entry((kind, value)).or_insert_with(|| match kind {
                            FLUSH => of_tracer(Region::FLUSH),
                            _ => (Region::USER.into(), region_name(labels, kind, value)),
                        });
                    open.push(begun(builder.rank, thread, names, time_ns));
                }
            }
        }
    }

    /// A state counts only where no call or OpenMP construct says more.
    #[inline]
    fn state(&mut self, thread: u32, start_ns: i64, [end_ns, number]: [u64; 2]) {
        let own = &self.threads[thread as usize];
        let is_resting_worker = number == state::IDLE && thread > 0 && own.survey.has_parallel_body;
        // The time before a thread's first record and after its last is added at the end.
        let ThreadSurvey { from_ns, to_ns, has_states, .. } = own.survey;
        let is_inside = has_states && (from_ns..to_ns).contains(&start_ns);
        if number == state::PAUSED {
            if thread == 0 {
                let pause = begun(self.builder.rank, 0, of_tracer(Region::PAUSED), start_ns);
                self.builder.region(pause, Some(end_ns.cast_signed()));
            }
        } else if !self.openmp.covers(thread, start_ns, number, &mut self.builder)
            && own.calls.is_empty()
            && !own.device.is_open()
            && !is_resting_worker
            && (number != state::NOT_CREATED || is_inside)
        {
            self.add_state(thread, (start_ns, end_ns.cast_signed()), number);
        }
    }

    fn add_state(&mut self, thread: u32, (start_ns, end_ns): (i64, i64), number: u64) {
        let usual = state::NAMES.iter().find(|(known, _)| *known == number).map(|(_, name)| *name);
        let name = self.context.labels.state(number).or(usual);
        let name = name.map_or_else(|| format!("state {number}").into(), Name::from);
        if start_ns < end_ns {
            let region = begun(self.builder.rank, thread, (Region::STATE.into(), name), start_ns);
            self.builder.region(region, Some(end_ns));
        }
    }

    /// A message names no call. Where one call ends just as the next begins, their kinds decide.
    #[inline]
    fn message(&mut self, thread: u32, time_ns: i64, phase: i64, words: [u64; 4]) {
        use Class::*;
        let [peer, bytes, tag, pair] = words;
        let peer = Rank(peer as u32);
        if peer == self.builder.rank
            && self.threads.iter().any(|thread| thread.is_stream)
            && !self.is_in_call(thread, time_ns)
        {
            return;
        }
        let envelope = Envelope { peer, tag: tag as i32, comm: 0, bytes, pair: pair as u32 };
        let RankBuilder { calls, traffic, .. } = &mut self.builder;
        let is_start = |call: &CallDraft| matches!(call.function.class(), Some(Start) | None);
        let receives = |call: &CallDraft| {
            matches!(call.function.class(), Some(Receive | SendReceive | MatchedReceive))
        };
        match phase {
            phase::SEND => {
                let found = calls.find(thread, time_ns, |call| match call.function.class() {
                    Some(Send(_) | SendReceive) => call.sent.is_none(),
                    _ => is_start(call) && call.row.start_ns == time_ns,
                });
                let call = if found.is_some() { calls.get(found) } else { calls.innermost(thread) };
                traffic.send(call, time_ns, envelope, None);
            }
            phase::POST => {
                let is_free = |call: &CallDraft| receives(call) && !call.has_posted;
                let returned = calls.find(thread, time_ns, |call| {
                    is_free(call) && call.function.is_nonblocking() && call.end_ns.is_some()
                });
                let any = || calls.find(thread, time_ns, |call| is_free(call) || is_start(call));
                let found = returned.or_else(any);
                traffic.post(calls.get(found), time_ns, pair, Some(envelope));
            }
            _ => {
                let completes = |call: &CallDraft| match call.function.class() {
                    Some(Wait | Test | Peek) => true,
                    _ => {
                        receives(call) && !call.function.is_nonblocking() && call.received.is_none()
                    }
                };
                let returned =
                    calls.find(thread, time_ns, |call| completes(call) && call.end_ns.is_some());
                let found = returned.or_else(|| calls.find(thread, time_ns, completes));
                traffic.receive(calls.get(found), time_ns, envelope, Some(pair));
            }
        }
    }

    fn is_in_call(&self, thread: u32, time_ns: i64) -> bool {
        self.builder.calls.find(thread, time_ns, |_| true).is_some()
    }

    fn finish(mut self) -> Result<(), TraceError> {
        let mut all = ThreadSurvey::default();
        self.threads.iter().for_each(|thread| all.absorb(&thread.survey));
        let is_seen = all.from_ns <= all.to_ns;
        // With events alone, the last values hold to the end of the trace.
        if self.builder.calls.entered() == 0 && !all.has_states {
            all.to_ns = all.to_ns.max(self.context.header.end_ns);
        }
        self.builder.facts.extent_ns = is_seen.then_some((all.from_ns, all.to_ns));
        self.builder.facts.has_activity |= all.has_states;
        self.openmp.finish(&mut self.builder);
        let threads = (0..).zip(std::mem::take(&mut self.threads));
        for (thread, Thread { survey, meanings, .. }) in threads.filter(|(_, own)| !own.is_stream) {
            for meaning in meanings.into_values() {
                if let Meaning::Regions(open) = meaning {
                    open.into_iter().for_each(|region| self.builder.region(region, None));
                }
            }
            if survey.has_states {
                self.builder.facts.see_thread(thread);
            }
            if survey.has_states && (thread == 0 || !survey.has_parallel_body) {
                self.add_state(thread, (all.from_ns, survey.from_ns), state::NOT_CREATED);
                self.add_state(thread, (survey.to_ns, all.to_ns), state::NOT_CREATED);
            }
        }
        self.builder.finish()
    }
}

impl Meaning {
    fn of(kind: u64, labels: &Labels, thread: u32) -> Self {
        use number::*;
        let name = || series_name(&type_name(labels, kind), thread);
        match kind {
            _ if BOOKKEEPING.contains(&kind) => Self::Nothing,
            // A cut trace ends with a 0 of every type.
            _ if kind.wrapping_sub(SAMPLE_EXTRA) < SampleExtra::ALL.len() as u64 => Self::Nothing,
            USER_FUNCTION | FLUSH => Self::Regions(Vec::new()),
            _ if COUNTERS.contains(&kind) || labels.is_counter(kind) => Self::Counter(name(), None),
            _ if labels.has_values(kind) && !SYSTEM.contains(&kind) => Self::Regions(Vec::new()),
            _ => Self::Value(name()),
        }
    }
}

fn function(labels: &Labels, kind: u64, value: u64) -> Named {
    let label = labels.of_value(kind, value).filter(|label| !label.is_empty()).map(str::to_owned);
    let name = label.or_else(|| number::function_name(value));
    Named::new(&name.unwrap_or_else(|| format!("{UNNAMED_CALL}{value}")))
}

fn type_name(labels: &Labels, kind: u64) -> String {
    labels.of_type(kind).map_or_else(|| format!("event {kind}"), str::to_owned)
}

fn region_name(labels: &Labels, kind: u64, value: u64) -> Name {
    match labels.of_value(kind, value) {
        Some("Begin") if kind != number::USER_FUNCTION => type_name(labels, kind).into(),
        Some(label) => label.into(),
        None => format!("{} = {}", type_name(labels, kind), value.cast_signed()).into(),
    }
}
