//! Writes an OTF2 archive.

use std::path::Path;

use rankscope_calls::ObjectKind;
use rankscope_calls::{Class, Flow};
use rankscope_trace::rows::{Call, Collective, Message, Region};
use rankscope_trace::{Rank, TraceError};
use rustc_hash::FxHashMap;

use super::definitions::{Operation, Record, Transfer};
use super::library::Failure;
use super::numbers::{self as number, paradigm, role, value};
use super::registry::{Registry, location};
use super::writer::Writer;
use crate::export::{Comms, End, Event, Link, Walk, frames, series_name};
use crate::extras::Extra;
use crate::functions::{Dictionary, Named};
use crate::{Exported, FormatError};

struct Translator<'a> {
    walk: &'a Walk<'a>,
    comms: &'a Comms,
    registry: Registry,
    functions: Dictionary,
    sites: FxHashMap<u32, Vec<Record>>,
    records: Vec<Record>,
    exported: Exported,
    other_collectives: u64,
    with_counters: u64,
}

/// `dir` will become `shown`.
pub fn export(walk: &Walk, dir: &Path, shown: &Path) -> Result<Exported, FormatError> {
    let failed = |it: Failure| {
        it.explain(shown, "write there", "check the free space, and that you may write there")
    };
    let mut writer = Writer::create(dir, walk.meta.ranks.len() as u64).map_err(failed)?;
    let comms = &Comms::of(walk.trace)?;
    let mut it = Translator::new(walk, comms)?;
    let (mut locations, mut unopened, mut last_ns) = (Vec::new(), walk.ranks().peekable(), 0);
    // Ranks outside the cut have locations too.
    let mut open_up_to = |writer: &mut Writer, last: Rank| {
        while let Some(rank) = unopened.next_if(|&rank| rank <= last) {
            locations.extend(writer.close_locations()?);
            (0..walk.threads(rank)).try_for_each(|thread| writer.open(location(rank, thread)))?;
        }
        Ok(())
    };
    walk.run(|rank, thread, time_ns, event| {
        if let Event::Start = event {
            open_up_to(&mut writer, rank).map_err(failed)?;
        }
        it.add(rank, thread, event);
        last_ns = last_ns.max(time_ns);
        it.records
            .drain(..)
            .try_for_each(|record| writer.write(thread as usize, time_ns as u64, record))
            .map_err(failed)
    })?;
    open_up_to(&mut writer, Rank(u32::MAX)).map_err(failed)?;
    locations.extend(writer.close_locations().map_err(failed)?);
    writer
        .finish(&it.registry.finish(walk, it.comms, &locations, last_ns as u64))
        .map_err(failed)?;

    let mut exported = it.exported;
    exported.lose(walk.unlinked, "messages whose calls are not in the trace");
    exported
        .lose(it.other_collectives, "the links of neighbourhood, persistent and file collectives");
    exported.lose(it.with_counters, "the counters before calls");
    exported.lost.push("windows, files, OpenMP's teams, and the callers of a call site".to_owned());
    Ok(exported)
}

impl<'a> Translator<'a> {
    fn new(walk: &'a Walk, comms: &'a Comms) -> Result<Self, TraceError> {
        let mut registry = Registry::new();
        let sites = frames(walk.trace)?
            .iter()
            .map(|(&site, frames)| (site, registry.site(&frames[0])))
            .collect();
        let (functions, records, exported, other_collectives, with_counters) = Default::default();
        Ok(Self {
            walk,
            comms,
            registry,
            functions,
            sites,
            records,
            exported,
            other_collectives,
            with_counters,
        })
    }

    fn add(&mut self, rank: Rank, thread: u32, event: Event) {
        match event {
            Event::Start => {
                let meta = self.walk.meta;
                let program = meta.programs.get(meta.ranks[rank.index()].program as usize);
                self.records
                    .push(Record::Begin(self.registry.string(program.map_or("", String::as_str))));
            }
            Event::Finish => self.records.extend((thread == 0).then_some(Record::End)),
            Event::Enter(call, links) => self.enter(call, links),
            Event::Leave(call, links) => self.leave(call, links),
            Event::Begin(region) => {
                self.add_site(region.site);
                self.records
                    .push(Record::Enter(self.registry.region(region.name, region_class(region))));
            }
            Event::End(region) => self
                .records
                .push(Record::Leave(self.registry.region(region.name, region_class(region)))),
            Event::Value(state) => self.records.push(Record::Metric {
                metric: self.registry.metric(series_name(state)),
                member: 0,
                value: state.value,
            }),
        }
    }

    fn add_site(&mut self, site: Option<u32>) {
        self.records.extend(site.and_then(|site| self.sites.get(&site)).into_iter().flatten());
    }

    fn enter(&mut self, call: &Call, links: &[Link]) {
        let (function, comm) = (
            self.functions.get(call.function),
            call.comm.map(|it| u64::from(self.comms.get(it).number) + 1),
        );
        self.exported.calls += 1;
        self.with_counters += u64::from(
            call.cpu_ns.or(call.context_switches).or(call.instructions).or(call.cycles).is_some(),
        );
        self.add_site(call.site);
        self.records.extend(Extra::of(self.walk.meta, call, links, comm).map(|(extra, number)| {
            Record::Attribute { id: extra as u32, kind: value::UNSIGNED, value: number }
        }));
        self.records.push(Record::Enter(
            self.registry.region(call.function, (paradigm::MPI, call_role(function))),
        ));
        for link in links {
            let record = match *link {
                Link::Message(End::Send, number, it) => {
                    let is_blocking = it
                        .send_done_call
                        .map_or(!function.is_nonblocking(), |done| done == call.call);
                    self.exported.messages += 1;
                    Some(Record::Send(
                        self.transfer(&it, it.dst),
                        (!is_blocking).then_some(2 * number),
                    ))
                }
                Link::Message(End::Post, number, it) => {
                    (it.recv_done_call != Some(call.call)).then_some(Record::Post(2 * number + 1))
                }
                Link::Collective(false, number, it) => {
                    let has_kind =
                        function.class() != Some(Class::Start) && self.operation(&it).is_some();
                    self.other_collectives += u64::from(!has_kind);
                    has_kind.then(|| {
                        Record::CollectiveBegin(function.is_nonblocking().then_some(2 * number))
                    })
                }
                _ => None,
            };
            self.records.extend(record);
        }
    }

    fn leave(&mut self, call: &Call, links: &[Link]) {
        let function = self.functions.get(call.function);
        for link in links {
            let record = match *link {
                Link::Message(End::SendDone, number, it) => {
                    (it.send_call != Some(call.call)).then_some(Record::SendDone(2 * number))
                }
                Link::Message(End::Receive, number, it) => {
                    let request =
                        it.recv_call.filter(|&post| post != call.call).map(|_| 2 * number + 1);
                    Some(Record::Receive(self.transfer(&it, it.src), request))
                }
                Link::Collective(false, _, it) if !function.is_nonblocking() => {
                    self.operation(&it).map(|it| Record::CollectiveEnd(it, None))
                }
                Link::Collective(true, number, it) if it.call != call.call => {
                    self.operation(&it).map(|it| Record::CollectiveEnd(it, Some(2 * number)))
                }
                _ => None,
            };
            self.records.extend(record);
        }
        self.records.push(Record::Leave(
            self.registry.region(call.function, (paradigm::MPI, call_role(function))),
        ));
    }

    fn transfer(&self, message: &Message, peer: Rank) -> Transfer {
        let own = Some(self.comms.get(message.comm))
            .filter(|it| it.place(message.src).and(it.place(message.dst)).is_some());
        let comm = own.unwrap_or(&self.comms.all[0]);
        Transfer {
            peer: comm.place(peer).map_or(0, |it| it.1),
            comm: comm.number,
            tag: message.tag.cast_unsigned(),
            bytes: message.bytes,
        }
    }

    /// `None` for one that OTF2 has no number for.
    fn operation(&mut self, part: &Collective) -> Option<Operation> {
        let function = self.functions.get(part.function);
        let kind = match function.class()? {
            Class::NewComm(_) | Class::NewObject(_) => number::CREATE_HANDLE,
            Class::FreeComm | Class::FreeObject(_) => number::DESTROY_HANDLE,
            _ => {
                let name = function
                    .name
                    .get(if function.is_nonblocking() { "MPI_I" } else { "MPI_" }.len()..)?;
                number::OPERATIONS.iter().position(|it| it.eq_ignore_ascii_case(name))? as u8
            }
        };
        let comm = self.comms.get(part.comm);
        let root = match part.root.and_then(|root| comm.place(root)) {
            None => number::UNDEFINED,
            Some(_) if comm.is_inter() && part.root == Some(part.rank) => number::ROOT_IS_SELF,
            Some((side, _)) if comm.is_inter() && comm.place(part.rank)?.0 == side => {
                number::ROOT_IN_THIS_GROUP
            }
            Some((_, position)) => position,
        };
        Some(Operation {
            kind,
            comm: comm.number,
            root,
            bytes_sent: part.bytes_sent,
            bytes_received: part.bytes_received,
        })
    }
}

/// Its paradigm and its role.
fn region_class(region: &Region) -> (u8, u8) {
    match (region.kind.as_str(), region.name.as_str()) {
        (Region::OPENMP, Region::PARALLEL) => (paradigm::OPENMP, role::PARALLEL),
        (Region::OPENMP, Region::BARRIER) => (paradigm::OPENMP, role::BARRIER),
        (Region::OPENMP, Region::CRITICAL) => (paradigm::OPENMP, role::CRITICAL),
        (Region::OPENMP, Region::TASKWAIT) => (paradigm::OPENMP, role::TASK_WAIT),
        (Region::TRACER, _) => (paradigm::MEASUREMENT, role::ARTIFICIAL),
        (Region::STATE, _) => (paradigm::NONE, role::ARTIFICIAL),
        _ => (paradigm::USER, role::CODE),
    }
}

fn call_role(function: Named) -> u8 {
    match function.class() {
        Some(
            Class::Send(_)
            | Class::Receive
            | Class::SendReceive
            | Class::MatchedReceive
            | Class::Probe,
        ) => role::POINT_TO_POINT,
        Some(Class::Collective(Flow::Barrier)) => role::BARRIER,
        Some(Class::Collective(Flow::Broadcast | Flow::Scatter)) => role::ONE_TO_ALL,
        Some(Class::Collective(Flow::Gather | Flow::Reduce)) => role::ALL_TO_ONE,
        Some(Class::Collective(Flow::NeighbourAllgather | Flow::NeighbourAlltoall)) => {
            role::OTHER_COLLECTIVE
        }
        Some(Class::Collective(_)) if function.name.ends_with("can") => role::OTHER_COLLECTIVE,
        Some(Class::Collective(_)) => role::ALL_TO_ALL,
        Some(Class::Access(ObjectKind::Window)) => role::RMA,
        Some(Class::Access(ObjectKind::File)) => role::FILE_IO,
        _ => role::FUNCTION,
    }
}
