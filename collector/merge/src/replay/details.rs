//! Puts what a rank has logged for the checks into the trace's terms.

use rankscope_builder::Named;
use rankscope_calls::predefined::OPERATORS;
use rankscope_calls::{Class, Function, ObjectKind};
use rankscope_rawlog::definition::{self, CallSite};
use rankscope_rawlog::details::{Contribution, Operator, WindowUse};
use rankscope_rawlog::event::Exit;
use rankscope_rawlog::touch::{self, Touch};
use rankscope_trace::rows::{
    Collective, Effect, Fault, Misuse, Unfreed, WindowAccess, WindowCall, WindowMemory,
};
use rankscope_trace::{Name, Rank, TraceWriter};

use crate::clock::HostClock;
use crate::identity::comms::LocalHandles;
use crate::identity::numbered::Numbered;
use crate::logs::ProcessLog;
use crate::run::Run;

#[derive(Clone, Copy)]
pub struct Details<'a> {
    run: &'a Run,
    pub rank: Rank,
    pub log: &'a ProcessLog,
    datatypes: &'a Numbered<u32>,
    predefined: &'a [Name],
}

impl<'a> Details<'a> {
    pub fn new(run: &'a Run, rank: Rank, log: &'a ProcessLog) -> Self {
        static PREDEFINED: std::sync::OnceLock<Vec<Name>> = std::sync::OnceLock::new();
        let predefined = PREDEFINED.get_or_init(|| OPERATORS.map(Name::from).to_vec());
        Self { run, rank, log, datatypes: &run.datatypes.local[rank.index()], predefined }
    }

    #[inline(always)]
    pub fn datatype(&self, local: u32) -> Option<u32> {
        self.datatypes.get(&local).copied()
    }

    pub fn site(&self, local: u32) -> Option<u32> {
        self.run.code.local_sites[self.rank.index()].get(&local).copied()
    }

    pub fn host(&self) -> usize {
        self.run.clocks.host_of(self.rank.index())
    }

    pub fn clock(&self) -> &'a HostClock {
        self.run.clocks.of_rank(self.rank.index())
    }

    pub fn handles(&self) -> &'a LocalHandles {
        &self.run.comms.local[self.rank.index()]
    }

    /// A row with the columns that follow from the words of an entry.
    #[inline]
    pub fn collective(&self, row: Collective, arguments: &[u64]) -> Collective {
        let Some(part) = Contribution::of(arguments) else { return row };
        Collective {
            send_type: self.datatype(part.sent_type),
            recv_type: self.datatype(part.received_type),
            operator: match part.operator {
                Operator::Unknown => None,
                Operator::Predefined(place) => self.predefined.get(usize::from(place)).copied(),
                Operator::User(site) => {
                    Some(self.function_at(site).unwrap_or_else(|| Collective::USER_OPERATOR.into()))
                }
            },
            in_place: part.in_place,
            size_sum: part.size_sum,
            type_sum: part.type_sum,
            ..row
        }
    }

    fn function_at(&self, site: u32) -> Option<Name> {
        let (site, frames) = (self.site(site)?, &self.run.code.sites);
        // What is inlined at its start comes first.
        frames[..frames.partition_point(|frame| frame.site <= site)].last()?.function
    }

    /// `row` has the columns that every call has. Older logs make none.
    pub fn window_call(
        &self,
        row: WindowCall,
        function: &Function,
        arguments: &[u64],
        exit: Option<Exit>,
    ) -> Option<WindowCall> {
        let is_on_window = matches!(
            function.class,
            Class::Access(ObjectKind::Window) | Class::FreeObject(ObjectKind::Window)
        );
        let is_in_vain = function.is_poll()
            && exit.is_none_or(|exit| exit.error == 0 && exit.completions().next().is_none());
        (is_on_window && !is_in_vain && !self.log.defined.windows.is_empty()).then_some(())?;
        let used = WindowUse::of(function, arguments).unwrap_or_default();
        let transfer = used.transfer.unwrap_or_default();
        Some(WindowCall {
            returned: exit.is_some(),
            failed: exit.is_some_and(|exit| exit.error != 0),
            exclusive: used.is_exclusive,
            last: used.is_last,
            idle: used.is_idle,
            displacement: transfer.displacement,
            offset: transfer.offset,
            span: transfer.span,
            send_type: self.datatype(transfer.sent.datatype),
            bytes: transfer.sent.bytes,
            recv_type: self.datatype(transfer.room.datatype),
            recv_bytes: transfer.room.bytes,
            ..row
        })
    }

    pub fn window_access(&self, touch: &Touch, function: Option<&Named>) -> Option<WindowAccess> {
        let (object, target) = match touch.window {
            0 => (None, self.rank),
            window => {
                let (object, comm) = self.handles().objects.get(&window)?;
                (Some(*object), self.handles().comms.get(comm)?.peer(touch.target)?)
            }
        };
        Some(WindowAccess {
            rank: self.rank,
            object,
            target,
            function: function.map(|function| function.name),
            site: self.site(touch.site),
            effect: match touch.effect {
                touch::Effect::Read => Effect::Read,
                touch::Effect::Write => Effect::Write,
                touch::Effect::AtomicRead => Effect::AtomicRead,
                touch::Effect::AtomicWrite => Effect::AtomicWrite,
                touch::Effect::LateNews => Effect::LateNews,
            },
            datatype: self.datatype(touch.datatype),
            from_ns: self.clock().ns(touch.from),
            until_ns: self.clock().ns(touch.until),
            displacement: touch.displacement,
            offset: touch.pieces.start,
            bytes: touch.pieces.bytes,
            stride: touch.pieces.stride,
            count: touch.pieces.count,
        })
    }

    /// The rows that follow from the definitions alone.
    pub fn write_defined(&self, tables: &mut TraceWriter) {
        let (rank, defined, clock) = (self.rank, &self.log.defined, self.clock());
        tables.windows.extend(defined.windows.iter().filter_map(|memory| {
            let (object, bytes) = (self.handles().objects.get(&memory.object)?.0, memory.bytes);
            Some(WindowMemory {
                rank,
                object,
                base: memory.base,
                bytes: (!memory.is_dynamic).then_some(bytes),
                unit: memory.unit,
            })
        }));
        let function = |call: &CallSite| Name::from(&call.function);
        tables.misuses.extend(defined.misuses.values().filter(|misuse| misuse.count > 0).map(
            |misuse| Misuse {
                rank,
                fault: match misuse.fault {
                    definition::Fault::Invalid => Fault::Invalid,
                    definition::Fault::Overlap => Fault::Overlap,
                    definition::Fault::Modified => Fault::Modified,
                },
                function: function(&misuse.call),
                site: self.site(misuse.call.site),
                other_function: Some(function(&misuse.other)).filter(|name| !name.is_empty()),
                other_site: self.site(misuse.other.site),
                text: Name::from(&misuse.text),
                time_ns: clock.ns(misuse.ticks),
                count: misuse.count,
            },
        ));
        let mut unfreed =
            Vec::from_iter(defined.unfreed.values().filter(|unfreed| unfreed.count > 0));
        unfreed.sort_by_key(|unfreed| unfreed.first_ticks);
        tables.unfreed.extend(unfreed.into_iter().map(|unfreed| Unfreed {
            rank,
            kind: unfreed.resource.noun().into(),
            function: function(&unfreed.call),
            site: self.site(unfreed.call.site),
            count: unfreed.count,
            first_ns: clock.ns(unfreed.first_ticks),
            last_ns: clock.ns(unfreed.last_ticks),
        }));
    }
}
