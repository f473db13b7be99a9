//! Writes an OTF2 archive.

use std::path::Path;

use rankscope_calls::{Class, Flow, Function, ObjectKind};
use rankscope_trace::rows::{Call, DeviceEvent, DeviceKind, Region, Sample};
use rankscope_trace::{Meta, Name, Rank};
use rustc_hash::FxHashMap;

use super::context_tree::ContextTree;
use super::definitions::{Operation, Record, Transfer};
use super::library::Failure;
use super::numbers::{self as number, paradigm, role, value};
use super::registry::{FIRST_DEVICE_EXTRA, FIRST_SAMPLE_EXTRA, PATH, Registry, location};
use super::writer::Writer;
use crate::export::{
    Comms, End, Event, Link, LinkedCollective, LinkedMessage, Walk, begun_collective, frames,
    series_name,
};
use crate::extras::{DeviceExtra, Extra, SampleExtra};
use crate::functions::{Dictionary, Named};
use crate::{Exported, FormatError};

#[derive(Default)]
struct Translator<'a> {
    meta: Meta,
    comms: Comms,
    registry: Registry,
    functions: Dictionary,
    operations: FxHashMap<Name, Option<u8>>,
    sites: FxHashMap<u32, Vec<Record>>,
    /// Only with samples.
    contexts: Option<ContextTree<'a>>,
    records: Vec<Record>,
    exported: Exported,
    other_collectives: u64,
    with_counters: u64,
}

/// `dir` will become `shown`.
pub fn export(walk: &Walk, dir: &Path, shown: &Path) -> Result<Exported, FormatError> {
    let failed = |failure: Failure| {
        failure.explain(shown, "write there", "check the free space, and that you may write there")
    };
    let mut writer = Writer::create(dir, walk.meta.ranks.len() as u64).map_err(failed)?;
    let comms = Comms::of(walk.trace)?;
    let sites = &frames(walk.trace)?;
    let mut translator = Translator { meta: walk.meta.clone(), comms, ..Translator::default() };
    for (&site, frames) in sites {
        translator.sites.insert(site, translator.registry.site(&frames[0]));
    }
    let has_samples = walk.samples().count > 0;
    if has_samples {
        translator.contexts = Some(ContextTree::new(walk.tree, sites));
        translator.registry.generator(walk.samples().period_ns());
    }
    let mut locations = Vec::new();
    let mut unopened = walk.ranks().peekable();
    let mut last_ns = 0;
    // Ranks outside the cut have locations too.
    let mut open_up_to = |writer: &mut Writer, last: Rank| {
        while let Some(rank) = unopened.next_if(|&rank| rank <= last) {
            locations.extend(writer.close_locations()?);
            (0..walk.tracks(rank)).try_for_each(|thread| writer.open(location(rank, thread)))?;
        }
        Ok(())
    };
    walk.run(|rank, thread, time_ns, event| {
        if let Event::Start = event {
            open_up_to(&mut writer, rank).map_err(failed)?;
            translator.contexts.iter_mut().for_each(|all| all.start_rank(walk.threads(rank)));
        }
        translator.add(rank, thread, event);
        last_ns = last_ns.max(time_ns);
        let write = |record| writer.write(thread as usize, time_ns as u64, record);
        translator.records.drain(..).try_for_each(write).map_err(failed)
    })?;
    open_up_to(&mut writer, Rank(u32::MAX)).map_err(failed)?;
    locations.extend(writer.close_locations().map_err(failed)?);
    let Translator { comms, registry, mut exported, other_collectives, with_counters, .. } =
        translator;
    writer.finish(&registry.finish(walk, &comms, &locations, last_ns as u64)).map_err(failed)?;

    exported.lose(walk.unlinked, "messages whose calls are not in the trace");
    exported.lose(other_collectives, "the links of neighbourhood, persistent and file collectives");
    exported.lose(with_counters, "the counters before calls");
    let callers = if has_samples { "a region's site" } else { "a call site" };
    exported.lost.push(format!("windows, files, OpenMP's teams, and the callers of {callers}"));
    Ok(exported)
}

impl Translator<'_> {
    fn add(&mut self, rank: Rank, thread: u32, event: Event) {
        let record = match event {
            Event::Start => {
                let program =
                    self.meta.programs.get(self.meta.ranks[rank.index()].program as usize);
                Record::Begin(self.registry.string(program.map_or("", String::as_str)))
            }
            Event::Finish if thread > 0 => return,
            Event::Finish => Record::End,
            Event::Enter(call, links) => return self.enter(call, links),
            Event::Leave(call, links) => return self.leave(call, links),
            Event::Begin(region) => {
                self.add_site(region.site);
                self.entry(thread, (region.name, region_class(region)), None)
            }
            Event::End(region) => self.exit(thread, (region.name, region_class(region))),
            Event::Sample(sample) => return self.sample(sample),
            Event::Io(_) => return,
            Event::Device(row, begins) => self.device(row, begins),
            Event::Value(state) => {
                let metric = self.registry.metric(series_name(state));
                Record::Metric { metric, member: 0, value: state.value }
            }
        };
        self.records.push(record);
    }

    /// `call` is as for [`ContextTree::enter`].
    fn entry(
        &mut self,
        thread: u32,
        (name, class): (Name, (u8, u8)),
        call: Option<Option<u32>>,
    ) -> Record {
        let region = self.registry.region(name, class);
        match &mut self.contexts {
            Some(contexts) => contexts.enter(&mut self.registry, thread, region, call),
            None => Record::Enter(region),
        }
    }

    fn exit(&mut self, thread: u32, (name, class): (Name, (u8, u8))) -> Record {
        match &mut self.contexts {
            Some(contexts) => contexts.leave(thread),
            None => Record::Leave(self.registry.region(name, class)),
        }
    }

    fn device(&mut self, row: &DeviceEvent, begins: bool) -> Record {
        let role = match row.kind {
            DeviceKind::Kernel | DeviceKind::Communication => role::FUNCTION,
            DeviceKind::Copy => role::DATA_TRANSFER,
            DeviceKind::Launch | DeviceKind::Wait => role::WRAPPER,
        };
        let class = (paradigm::CUDA, role);
        if begins {
            self.add_site(row.site);
            self.records.extend(DeviceExtra::of(row).map(|(extra, number)| Record::Attribute {
                id: FIRST_DEVICE_EXTRA + extra as u32,
                kind: value::UNSIGNED,
                value: number,
            }));
        }
        match (row.kind.is_call(), begins) {
            (true, true) => self.entry(row.thread, (row.name, class), None),
            (true, false) => self.exit(row.thread, (row.name, class)),
            (false, true) => Record::Enter(self.registry.region(row.name, class)),
            (false, false) => Record::Leave(self.registry.region(row.name, class)),
        }
    }

    fn sample(&mut self, sample: &Sample) {
        let Some(contexts) = &mut self.contexts else { return };
        let (record, path) = contexts.sample(&mut self.registry, sample.thread, sample.frame);
        let attribute = |id, kind, value| Record::SampleAttribute { id, kind, value };
        self.records.extend(SampleExtra::of(sample).map(|(extra, number)| {
            attribute(FIRST_SAMPLE_EXTRA + extra as u32, value::UNSIGNED, number)
        }));
        self.records.extend([attribute(PATH, value::CONTEXT, path.into()), record]);
    }

    fn add_site(&mut self, site: Option<u32>) {
        self.records.extend(site.and_then(|site| self.sites.get(&site)).into_iter().flatten());
    }

    /// A message's send and a collective have the request `2 * number`, and a receive the next.
    fn enter(&mut self, call: &Call, links: &[Link]) {
        let function = self.functions.get(call.function);
        let comm = call.comm.map(|comm| u64::from(self.comms.get(comm).number) + 1);
        let counter = call.cpu_ns.or(call.context_switches).or(call.instructions).or(call.cycles);
        self.exported.calls += 1;
        self.with_counters += u64::from(counter.is_some());
        self.add_site(call.site);
        let instance = begun_collective(links).map(|part| part.instance);
        self.records.extend(Extra::of(&self.meta, call, instance, comm).map(|(extra, number)| {
            Record::Attribute { id: extra as u32, kind: value::UNSIGNED, value: number }
        }));
        let entry = self.entry(call.thread, (call.function, call_class(function)), Some(call.site));
        self.records.push(entry);
        for link in links {
            let record = match *link {
                Link::Message(End::Send, number, message) => {
                    let is_request = message
                        .send_done_call
                        .map_or(function.is_nonblocking(), |done| done != call.call);
                    self.exported.messages += 1;
                    Record::Send(
                        self.transfer(&message, message.dst),
                        is_request.then_some(2 * number),
                    )
                }
                Link::Message(End::Post, number, message)
                    if message.recv_done_call != Some(call.call) =>
                {
                    Record::Post(2 * number + 1)
                }
                Link::Collective(false, number, part) => {
                    if function.class() == Some(Class::Start) || self.operation(&part).is_none() {
                        self.other_collectives += 1;
                        continue;
                    }
                    Record::CollectiveBegin(function.is_nonblocking().then_some(2 * number))
                }
                _ => continue,
            };
            self.records.push(record);
        }
    }

    fn leave(&mut self, call: &Call, links: &[Link]) {
        let function = self.functions.get(call.function);
        for link in links {
            let record = match *link {
                Link::Message(End::SendDone, number, message) => {
                    (message.send_call != Some(call.call)).then_some(Record::SendDone(2 * number))
                }
                Link::Message(End::Receive, number, message) => {
                    let post = message.recv_call.filter(|&post| post != call.call);
                    let transfer = self.transfer(&message, message.src);
                    Some(Record::Receive(transfer, post.map(|_| 2 * number + 1)))
                }
                Link::Collective(false, _, part) if !function.is_nonblocking() => {
                    self.operation(&part).map(|operation| Record::CollectiveEnd(operation, None))
                }
                Link::Collective(true, number, part) if part.call != call.call => {
                    let request = Some(2 * number);
                    self.operation(&part).map(|operation| Record::CollectiveEnd(operation, request))
                }
                _ => None,
            };
            self.records.extend(record);
        }
        let exit = self.exit(call.thread, (call.function, call_class(function)));
        self.records.push(exit);
    }

    fn transfer(&self, message: &LinkedMessage, peer: Rank) -> Transfer {
        let own = self.comms.get(message.comm);
        let has_both = own.place(message.src).and(own.place(message.dst)).is_some();
        let comm = if has_both { own } else { &self.comms.all[0] };
        let peer = comm.place(peer).map_or(0, |(_, position)| position);
        Transfer { peer, comm: comm.number, tag: message.tag.cast_unsigned(), bytes: message.bytes }
    }

    /// `None` for one that OTF2 has no number for.
    fn operation(&mut self, part: &LinkedCollective) -> Option<Operation> {
        let LinkedCollective { function, bytes_sent, bytes_received, .. } = *part;
        let kind = || operation_kind(self.functions.get(function).known?);
        let kind = (*self.operations.entry(function).or_insert_with(kind))?;
        let comm = self.comms.get(part.comm);
        let root = match part.root.and_then(|root| comm.place(root)) {
            None => number::UNDEFINED,
            Some(_) if comm.is_inter() && part.root == Some(part.rank) => number::ROOT_IS_SELF,
            Some((side, _)) if comm.is_inter() && comm.place(part.rank)?.0 == side => {
                number::ROOT_IN_THIS_GROUP
            }
            Some((_, position)) => position,
        };
        Some(Operation { kind, comm: comm.number, root, bytes_sent, bytes_received })
    }
}

fn operation_kind(function: &'static Function) -> Option<u8> {
    match function.class {
        Class::NewComm(_) | Class::NewObject(_) => Some(number::CREATE_HANDLE),
        Class::FreeComm | Class::FreeObject(_) => Some(number::DESTROY_HANDLE),
        _ if function.is_persistent() => None,
        _ => {
            let name = function.blocking_form().short_name();
            Some(number::OPERATIONS.iter().position(|known| known.eq_ignore_ascii_case(name))? as u8)
        }
    }
}

/// Its paradigm and its role.
fn region_class(region: &Region) -> (u8, u8) {
    match (region.kind.as_str(), region.name.as_str()) {
        (Region::OPENMP, Region::PARALLEL) => (paradigm::OPENMP, role::PARALLEL),
        (Region::OPENMP, Region::BARRIER) => (paradigm::OPENMP, role::BARRIER),
        (Region::OPENMP, Region::CRITICAL) => (paradigm::OPENMP, role::CRITICAL),
        (Region::OPENMP, Region::TASKWAIT) => (paradigm::OPENMP, role::TASK_WAIT),
        (Region::OPENMP, Region::TASK) => (paradigm::OPENMP, role::TASK),
        (Region::OPENMP, Region::FORK) => (paradigm::OPENMP, role::ARTIFICIAL),
        (Region::TRACER, _) => (paradigm::MEASUREMENT, role::ARTIFICIAL),
        (Region::STATE, _) => (paradigm::NONE, role::ARTIFICIAL),
        _ => (paradigm::USER, role::CODE),
    }
}

fn call_class(function: Named) -> (u8, u8) {
    let role = match function.class() {
        Some(Class::Send(_) | Class::Receive | Class::SendReceive) => role::POINT_TO_POINT,
        Some(Class::MatchedReceive | Class::Probe) => role::POINT_TO_POINT,
        Some(Class::Collective(flow)) => match flow {
            Flow::Barrier => role::BARRIER,
            Flow::Broadcast | Flow::Scatter => role::ONE_TO_ALL,
            Flow::Gather | Flow::Reduce => role::ALL_TO_ONE,
            _ if flow.is_neighbourhood() || flow.is_scan() => role::OTHER_COLLECTIVE,
            _ => role::ALL_TO_ALL,
        },
        Some(Class::Access(ObjectKind::Window)) => role::RMA,
        Some(Class::Access(ObjectKind::File)) => role::FILE_IO,
        _ => role::FUNCTION,
    };
    (paradigm::MPI, role)
}
