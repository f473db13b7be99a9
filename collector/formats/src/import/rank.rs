//! Builds one rank's rows. Its reader goes through all of its threads in the order of time.

use std::collections::VecDeque;

use rankscope_calls::Class;
use rankscope_trace::rows::{Call, Region, State, StateSource};
use rankscope_trace::{Label, Rank, TraceError};

use super::collectives::Joining;
use super::traffic::Traffic;
use super::{LATEST_NS, Tables};
use crate::extras::Extra;
use crate::functions::Named;

#[derive(Default)]
pub struct RankFacts {
    /// `None` without any record.
    pub extent_ns: Option<(i64, i64)>,
    pub calls: u64,
    /// The return of `MPI_Init`, and the entry of an `MPI_Finalize` that returned.
    pub init_ns: Option<i64>,
    pub finalize_ns: Option<i64>,
    pub is_paused: bool,
    pub lost_receives: u64,
    pub first_lost_receive: Option<u64>,
    pub unplaced_collectives: u64,
    pub unaddressed: u64,
    pub silent_exchanges: u64,
    pub unended_collectives: u64,
    pub is_filtered: bool,
    pub numbers_collectives: bool,
}

#[derive(Clone, Copy)]
pub enum Counter {
    Instructions,
    Cycles,
}

/// A rank has one series of each name, so each further thread's is named apart.
pub fn series_name(name: &str, thread: u32) -> Label {
    let suffix = format!(", thread {thread}");
    if thread == 0 || name.ends_with(&suffix) {
        name.into()
    } else {
        format!("{name}{suffix}").as_str().into()
    }
}

/// A call that may still gain details.
pub struct Slot {
    pub row: Call,
    pub function: Named,
    /// `None` while it is open.
    pub end_ns: Option<i64>,
    pub joining: Option<Joining>,
    /// The bytes that it sent and received, if it did.
    pub moved: [Option<u64>; 2],
    pub has_posted: bool,
    /// Of its collective, where the file says.
    pub instance: Option<u64>,
    inside_ns: Option<i64>,
    is_unfinished: bool,
}

#[derive(Default)]
struct Thread {
    /// The innermost last.
    open: Vec<u64>,
    /// Those and the calls that have only just returned, the latest last.
    recent: Vec<u64>,
    returned_ns: Option<i64>,
    counted: [Option<u64>; 2],
}

pub struct RankBuilder<'a, 't> {
    pub rank: Rank,
    pub facts: RankFacts,
    pub(super) traffic: Traffic<'t>,
    tables: &'a mut Tables<'t>,
    /// The last of `facts.calls` calls.
    slots: VecDeque<Slot>,
    threads: Vec<Thread>,
    /// Making one takes the lock of all labels.
    blank: Call,
}

impl<'a, 't> RankBuilder<'a, 't> {
    pub fn new(tables: &'a mut Tables<'t>, rank: Rank, threads: u32) -> Self {
        let threads = (0..threads).map(|_| Thread::default()).collect();
        Self {
            rank,
            facts: RankFacts::default(),
            traffic: Traffic::new(tables.spill),
            tables,
            slots: VecDeque::new(),
            threads,
            blank: Call::default(),
        }
    }

    /// Nothing more will be said of earlier times.
    #[inline]
    pub fn advance(&mut self, time_ns: i64) -> Result<(), TraceError> {
        while self.slots.front().is_some_and(|it| it.end_ns.is_some_and(|end_ns| end_ns < time_ns))
        {
            self.write_first()?;
        }
        Ok(())
    }

    #[inline]
    pub fn slot(&mut self, call: u64) -> Option<&mut Slot> {
        let first = self.facts.calls - self.slots.len() as u64;
        self.slots.get_mut(call.checked_sub(first)? as usize)
    }

    pub fn innermost(&self, thread: u32) -> Option<u64> {
        self.threads[thread as usize].open.last().copied()
    }

    /// The latest call of the thread that is open or returned at this moment, and is wanted.
    #[inline]
    pub fn find(
        &self,
        thread: u32,
        time_ns: i64,
        is_wanted: impl Fn(&Slot) -> bool,
    ) -> Option<u64> {
        let first = self.facts.calls - self.slots.len() as u64;
        let fits = |&call: &u64| {
            let slot = call.checked_sub(first).and_then(|index| self.slots.get(index as usize));
            slot.is_some_and(|it| it.end_ns.is_none_or(|end_ns| end_ns >= time_ns) && is_wanted(it))
        };
        self.threads[thread as usize].recent.iter().copied().rev().take(MOST_RECENT).find(fits)
    }

    #[inline]
    pub fn enter(&mut self, thread: u32, start_ns: i64, function: Named) -> u64 {
        let (call, own) = (self.facts.calls, &mut self.threads[thread as usize]);
        if own.returned_ns.is_some_and(|ns| ns < start_ns) && own.open.len() < MOST_RECENT {
            own.recent.clone_from(&own.open);
        }
        let (depth, [instructions, cycles]) =
            (own.open.len() as u32, std::mem::take(&mut own.counted));
        let row = Call {
            rank: self.rank,
            thread,
            call,
            function: function.name,
            start_ns,
            count: 1,
            depth,
            instructions,
            cycles,
            ..self.blank
        };
        own.open.push(call);
        own.recent.push(call);
        self.slots.push_back(Slot {
            row,
            function,
            end_ns: None,
            joining: None,
            moved: [None; 2],
            has_posted: false,
            instance: None,
            inside_ns: None,
            is_unfinished: false,
        });
        self.facts.calls += 1;
        call
    }

    /// Ends the thread's innermost call; unless it `returned`, all that is known is that it is over.
    #[inline]
    pub fn leave(&mut self, thread: u32, end_ns: i64, returned: bool) {
        let own = &mut self.threads[thread as usize];
        own.returned_ns = Some(end_ns);
        if let Some(slot) = own.open.pop().and_then(|call| self.slot(call)) {
            (slot.end_ns, slot.is_unfinished) = (Some(end_ns), slot.is_unfinished || !returned);
        }
    }

    /// `comm` gives the number of the communicator that a value stands for.
    #[inline]
    pub fn add_extra(
        &mut self,
        call: u64,
        (extra, value): (Extra, u64),
        comm: impl FnOnce(u64) -> Option<u32>,
    ) {
        let Some(slot) = self.slot(call).filter(|_| value != 0) else { return };
        let signed = Extra::unshifted(value);
        match extra {
            Extra::Bytes => slot.row.bytes = value,
            Extra::Peer => slot.row.peer = signed.try_into().ok(),
            Extra::Tag => slot.row.tag = signed.try_into().ok(),
            Extra::Comm => slot.row.comm = comm(value),
            Extra::Polls => slot.row.count = value.min(u32::MAX.into()),
            Extra::Inside => slot.inside_ns = Some(signed.max(0)),
            Extra::Depth => {}
            Extra::Error => slot.row.error = signed.try_into().ok(),
            Extra::Unfinished => slot.is_unfinished = true,
            Extra::Instance => slot.instance = Some((value - 1).min(LATEST_NS as u64)),
            Extra::Filtered => self.facts.is_filtered = true,
        }
    }

    /// An increase since the last reading. Only that of the computation before a call is kept.
    #[inline]
    pub fn count(&mut self, thread: u32, time_ns: i64, counter: Counter, increase: u64) {
        let add = |sum: &mut Option<u64>| *sum = Some(sum.unwrap_or(0).saturating_add(increase));
        match (self.innermost(thread), &mut self.threads[thread as usize]) {
            (_, own) if own.returned_ns == Some(time_ns) => {}
            (None, own) => add(&mut own.counted[counter as usize]),
            (Some(call), _) => {
                match (self.slot(call).filter(|it| it.row.start_ns == time_ns), counter) {
                    (Some(slot), Counter::Instructions) => add(&mut slot.row.instructions),
                    (Some(slot), Counter::Cycles) => add(&mut slot.row.cycles),
                    (None, _) => {}
                }
            }
        }
    }

    /// `region` lacks its rank and its end.
    #[inline]
    pub fn region(&mut self, region: Region, end_ns: Option<i64>) {
        self.facts.is_paused |= region.kind == Region::TRACER && region.name == Region::PAUSED;
        let duration_ns = end_ns.map(|end_ns| (end_ns - region.start_ns).max(0));
        self.tables.regions.push(Region { rank: self.rank, duration_ns, ..region });
    }

    #[inline]
    pub fn value(&mut self, thread: u32, time_ns: i64, name: Label, value: i64) {
        self.tables.states.push(State {
            rank: self.rank,
            thread,
            time_ns,
            source: StateSource::Imported,
            name,
            value,
        });
    }

    /// For a collective whose call may be written already.
    pub fn join(&mut self, call: u64, joining: &Joining) -> Result<(), TraceError> {
        self.facts.numbers_collectives |= joining.instance.is_some();
        let (batch, sorter) = &mut self.tables.joinings;
        joining.store(self.rank, call, batch);
        sorter.add_if_full(batch)
    }

    #[inline]
    fn write_first(&mut self) -> Result<(), TraceError> {
        let Some(Slot {
            mut row,
            function,
            end_ns,
            joining,
            moved,
            inside_ns,
            is_unfinished,
            instance,
            ..
        }) = self.slots.pop_front()
        else {
            return Ok(());
        };
        let end_ns = end_ns.filter(|_| !is_unfinished);
        let length_ns = end_ns.map(|end_ns| end_ns - row.start_ns);
        (row.duration_ns, row.span_ns) = match inside_ns.zip(length_ns) {
            Some((inside_ns, span_ns)) => (Some(inside_ns.min(span_ns)), Some(span_ns)),
            None => (length_ns, None),
        };
        let mut bytes = moved.map(Option::unwrap_or_default);
        match (joining, function.class()) {
            (Some(it), _) if function.is_collective() => {
                (row.comm, bytes) = (Some(it.comm), [it.bytes_sent, it.bytes_received]);
                row.peer = row.peer.or(it.root.map(|root| root.0.cast_signed()));
                self.facts.unended_collectives += u64::from(function.is_nonblocking());
                let is_done = end_ns.is_some() && !function.is_nonblocking();
                let root = row.peer.and_then(|root| root.try_into().ok()).map(Rank);
                let during_ns = end_ns.filter(|_| is_done).map(|end_ns| (row.start_ns, end_ns));
                self.join(
                    row.call,
                    &Joining {
                        root,
                        done_call: is_done.then_some(row.call),
                        during_ns,
                        instance,
                        ..it
                    },
                )?;
            }
            (_, Some(Class::Collective(_)))
                if !function.is_nonblocking() && function.is_collective() =>
            {
                self.facts.unplaced_collectives += u64::from(end_ns.is_some())
            }
            (_, Some(Class::SendReceive)) => {
                self.facts.silent_exchanges += u64::from(moved == [None; 2] && row.tag.is_none())
            }
            (_, Some(Class::Init)) => self.facts.init_ns = self.facts.init_ns.or(end_ns),
            (_, Some(Class::Finalize)) => self.facts.finalize_ns = end_ns.map(|_| row.start_ns),
            _ => {}
        }
        row.bytes = [row.bytes, bytes[0], bytes[1]].into_iter().find(|&it| it > 0).unwrap_or(0);
        self.tables.functions.insert(row.function);
        self.tables.calls.push(row);
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), TraceError> {
        while !self.slots.is_empty() {
            self.write_first()?;
        }
        let operations = self
            .traffic
            .finish(&mut self.facts)
            .map_err(|cause| TraceError::write(self.tables.dir, cause))?;
        self.tables.ranks.push((self.facts, operations));
        Ok(())
    }
}

/// Keeps a file in which countless calls share one moment from taking quadratic time.
const MOST_RECENT: usize = 64;
