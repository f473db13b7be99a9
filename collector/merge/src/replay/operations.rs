//! What each call posts, starts or completes. A call is replayed at its entry, with its exit
//! already known, so a handle is released before another thread can be given it.

use rankscope_calls::{Class, Function, Mode, Role};
use rankscope_rawlog::event::{self, Arguments, Completion, Envelope, Exit};
use rankscope_trace::rows::{Collective, Partner, SendMode};
use rankscope_trace::{Label, Rank};
use rustc_hash::FxHashMap;

use super::collectives::{Instances, synchronises};
use super::lists::List;
use super::requests::{Open, Requests, Work};
use super::traffic::{Moment, Outgoing, PostedReceive, Traffic};
use super::{Sink, pending};
use crate::identity::comms::LocalHandles;
use crate::logs::ProcessLog;
use crate::matching::{NONE, SpillFile, Ticket};

/// A polling loop looks for a few envelopes; more are left over from earlier loops.
const MOST_PROBES: usize = 1 << 12;

/// The columns of a call that follow from what it does.
pub struct Draft {
    pub rank: Rank,
    pub function: Label,
    pub bytes: u64,
    pub peer: Option<i32>,
    pub tag: Option<i32>,
    pub comm: Option<u32>,
    pub object: Option<u32>,
}

/// A call in the replay. Its row still lacks its bytes.
pub struct Step<'a, S> {
    pub function: &'static Function,
    pub at: &'a Moment,
    pub exit: Option<Exit<'a>>,
    pub row: &'a mut Draft,
    pub sink: &'a mut S,
}

impl<S> Step<'_, S> {
    #[inline(always)]
    fn status(&self) -> Option<Completion> {
        self.exit?.completions().next()
    }

    /// The handle that the call returned through `role`.
    #[inline(always)]
    fn made(&self, role: Role) -> Option<u64> {
        self.exit.filter(|exit| exit.error == 0 && self.function.has(role)).map(|exit| exit.made)
    }
}

/// What each start of a persistent request does.
enum Plan {
    Send(Outgoing),
    Receive(Envelope, u32),
    /// The row of its next start.
    Collective(Collective),
}

pub struct Operations<'a> {
    pub traffic: Traffic<'a>,
    handles: &'a LocalHandles,
    host: usize,
    requests: Requests,
    plans: FxHashMap<u64, Plan>,
    /// What matched probes have taken, by message handle.
    probed: FxHashMap<u64, PostedReceive>,
    /// How many partitioned sends (true) and receives were made, per envelope.
    lanes: FxHashMap<(bool, Envelope), u32>,
    instances: Instances,
    /// The handles that the current call lists.
    listed: Vec<u64>,
    /// By thread and number.
    lists: FxHashMap<(u32, u32), List>,
    /// The sends that it completes, whose handles other requests have too.
    guessed: Vec<(u64, Ticket)>,
    /// The work of calls that never returned.
    unreturned: Vec<Open>,
    /// By thread and envelope: the last probe, unless it found a message.
    last_probes: FxHashMap<(u32, Envelope), u64>,
}

impl<'a> Operations<'a> {
    pub fn new(
        handles: &'a LocalHandles,
        host: usize,
        spill: &'a SpillFile,
        log: &ProcessLog,
    ) -> Self {
        Self {
            traffic: Traffic::new(handles, spill, log.threads.len() > 1, log.kept_from.is_some()),
            handles,
            host,
            requests: Requests::default(),
            plans: FxHashMap::default(),
            probed: FxHashMap::default(),
            lanes: FxHashMap::default(),
            instances: Instances::new(log.kept_from.is_none()),
            listed: Vec::new(),
            lists: FxHashMap::default(),
            guessed: Vec::new(),
            unreturned: Vec::new(),
            last_probes: FxHashMap::default(),
        }
    }

    fn abandon_all(&mut self, sink: &mut impl Sink) {
        self.unreturned.clear();
        self.last_probes.clear();
        self.lists.clear();
        self.requests
            .drain()
            .filter_map(|open| open.work.collective)
            .for_each(|row| sink.collective(*row));
    }

    /// At the end of the log.
    pub fn report_open(&mut self, rank: Rank, sink: &mut impl Sink) {
        for list in self.lists.values() {
            list.awaited_by
                .inspect(|&call| self.requests.await_all_in_vain(call, list.membership()));
        }
        let open = self.requests.drain().chain(self.unreturned.drain(..));
        let mut rows = Vec::new();
        for mut open in open {
            rows.extend(pending::rows(rank, &open, self.handles));
            open.work.collective.take().into_iter().for_each(|row| sink.collective(*row));
        }
        rows.extend(
            self.last_probes
                .drain()
                .map(|((_, from), call)| pending::probe(rank, call, from, self.handles)),
        );
        rows.sort_by_key(|row| row.call);
        rows.into_iter().filter(|row| row.call != NONE).for_each(|row| sink.pending(row));
    }

    pub fn lose_track(&mut self, sink: &mut impl Sink) {
        self.traffic.doubt_from_now_on();
        self.instances.lose_count();
        self.plans.retain(|_, plan| !matches!(plan, Plan::Collective(_)));
        self.abandon_all(sink);
    }

    /// `instance` is the tracer's own count of collectives, where it kept one.
    #[inline(always)]
    pub fn perform<S: Sink>(
        &mut self,
        step: &mut Step<S>,
        arguments: Arguments,
        instance: Option<u64>,
    ) {
        let completes = matches!(step.function.class, Class::Wait | Class::Test);
        if let Arguments::ChangedList { number, length, removed, added } = arguments {
            let list = self.lists.entry((step.at.thread, number)).or_default();
            list.change(length, removed, added);
            list.awaited_by = Some(step.at.call).filter(|_| step.status().is_none());
            if completes {
                self.complete_listed(step, |_, handle| Some(handle as u64));
            }
            return;
        }
        if step.exit.is_some_and(|exit| exit.did_nothing()) && !completes {
            return;
        }
        let mut work = Work::default();
        match arguments {
            Arguments::Send { to, bytes } => self.send(step, to, bytes, &mut work),
            Arguments::Receive { from } => self.receive(step, from, &mut work),
            Arguments::SendReceive { to, bytes, from } => {
                self.send(step, to, bytes, &mut work);
                self.receive(step, from, &mut work);
            }
            Arguments::Handles(differences) => {
                self.listed.clear();
                self.listed.extend(event::handles(differences));
                self.use_handles(step, &mut work);
            }
            Arguments::Collective { comm, sent, received, .. } if step.function.is_collective() => {
                work.collective = self.collective(step, comm, instance, [sent, received]);
            }
            Arguments::Access { object, bytes, group, .. } => {
                self.access(step, object, bytes, group)
            }
            Arguments::Collective { .. } | Arguments::ChangedList { .. } | Arguments::None => {}
        }
        if let Some(handle) = step.made(Role::NewRequest) {
            self.requests.add(handle, step.at, work);
        } else if step.exit.is_some() {
            self.complete(step, work, step.status().unwrap_or_default());
        } else if work.send.is_some() || work.receive.is_some() || work.collective.is_some() {
            self.unreturned.push(Open {
                work,
                call: step.at.call,
                awaited_by: Some(step.at.call),
                mixed_since: None,
            });
        }
    }

    #[inline(always)]
    fn complete<S: Sink>(&mut self, step: &mut Step<S>, work: Work, status: Completion) {
        // After a blocking call or `MPI_Isendrecv`, the status is the receive's alone.
        let void = status.cancelled || status.failed;
        if let Some(ticket) = work.send {
            self.traffic.end_send(
                ticket,
                step.at,
                void && work.receive.is_none() && step.function.has(Role::Handles),
            );
        }
        if let Some(posted) = work.receive {
            self.traffic.end_receive(posted, step.at, (!void).then_some(&status));
            if !void && (step.function.class != Class::SendReceive || step.row.bytes == 0) {
                step.row.bytes = step.row.bytes.saturating_add(status.bytes);
            }
        }
        if let Some(row) = work.collective {
            step.sink.collective(Collective {
                done_call: Some(step.at.call).filter(|&call| call != NONE),
                ..*row
            });
        }
    }

    fn next_lane(&mut self, sending: bool, envelope: Envelope) -> u32 {
        let lanes = self.lanes.entry((sending, envelope)).or_default();
        *lanes += 1;
        *lanes
    }

    #[inline(always)]
    fn send<S>(&mut self, step: &mut Step<S>, to: Envelope, bytes: u64, work: &mut Work) {
        let (mode, lane) = match step.function.class {
            Class::Send(Mode::Synchronous) => (SendMode::Synchronous, 0),
            Class::Send(Mode::Buffered) => (SendMode::Buffered, 0),
            Class::Send(Mode::Ready) => (SendMode::Ready, 0),
            Class::Send(Mode::Partitioned) => (SendMode::Partitioned, self.next_lane(true, to)),
            _ => (SendMode::Standard, 0),
        };
        let outgoing = Outgoing { to, bytes, mode, lane };
        if step.function.has(Role::NewPlan) {
            self.plans
                .extend(step.made(Role::NewPlan).map(|handle| (handle, Plan::Send(outgoing))));
        } else {
            step.row.bytes = bytes;
            (work.send, work.to) = (self.traffic.send(step.at, outgoing), Some(to));
        }
    }

    #[inline(always)]
    fn receive<S>(&mut self, step: &mut Step<S>, from: Envelope, work: &mut Work) {
        let status = step.status();
        if step.function.class == Class::Probe {
            if self.last_probes.len() >= MOST_PROBES {
                self.last_probes.clear();
            }
            match status {
                None => drop(self.last_probes.insert((step.at.thread, from), step.at.call)),
                Some(_) => drop(self.last_probes.remove(&(step.at.thread, from))),
            }
            // A matched probe takes its message; a plain one only looks.
            if let (Some(handle), Some(status)) = (step.made(Role::New), status) {
                self.probed.extend(
                    self.traffic
                        .receive(step.at, from, 0, Some(&status))
                        .map(|posted| (handle, posted)),
                );
            } else if let Some(status) = status {
                self.traffic.find(step.at, from.resolved_by(&status));
            }
        } else if step.function.has(Role::NewPlan) {
            let lane = if step.function.class == Class::PartitionedReceive {
                self.next_lane(false, from)
            } else {
                0
            };
            self.plans
                .extend(step.made(Role::NewPlan).map(|handle| (handle, Plan::Receive(from, lane))));
        } else {
            work.receive = self.traffic.receive(step.at, from, 0, status.as_ref());
        }
    }

    #[inline(always)]
    fn use_handles<S: Sink>(&mut self, step: &mut Step<S>, work: &mut Work) {
        let first = self.listed.first().copied().unwrap_or(0);
        match step.function.class {
            Class::Wait | Class::Test | Class::Peek if step.status().is_none() => {
                self.listed.iter().for_each(|&handle| self.requests.await_in_vain(handle, step.at));
            }
            Class::Wait | Class::Test => {
                self.complete_listed(step, |listed, index| listed.get(index).copied())
            }
            Class::Start => {
                (0..self.listed.len()).for_each(|index| self.start(step, self.listed[index]))
            }
            Class::MatchedReceive => work.receive = self.probed.remove(&first),
            Class::FreeRequest => {
                self.plans.remove(&first);
                if let Some(posted) =
                    self.requests.take(first, step.at).and_then(|(work, _)| work.receive)
                {
                    self.traffic.free_receive(posted);
                }
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn complete_listed<S: Sink>(
        &mut self,
        step: &mut Step<S>,
        handle_at: impl Fn(&[u64], usize) -> Option<u64>,
    ) {
        let Some(exit) = step.exit else { return };
        for status in exit.completions() {
            let Some(handle) = handle_at(&self.listed, status.index) else { continue };
            let Some((work, is_shared)) = self.requests.take(handle, step.at) else { continue };
            if status.is_freed() {
                work.receive.into_iter().for_each(|posted| self.traffic.free_receive(posted));
                continue;
            }
            if let (Some(send), true) = (work.send, is_shared) {
                self.guessed.push((handle, send));
            }
            self.complete(step, work, status);
        }
        // If the call took all sends with a handle, none of them was completed later.
        for (_, send) in self.guessed.drain(..).filter(|it| self.requests.has(it.0)) {
            self.traffic.doubt_end(send);
        }
    }

    fn start<S>(&mut self, step: &mut Step<S>, handle: u64) {
        let mut work = Work::default();
        let bytes = match self.plans.get_mut(&handle) {
            Some(&mut Plan::Send(outgoing)) => {
                (work.send, work.to) = (self.traffic.send(step.at, outgoing), Some(outgoing.to));
                outgoing.bytes
            }
            Some(&mut Plan::Receive(from, lane)) => {
                work.receive = self.traffic.receive(step.at, from, lane, None);
                0
            }
            Some(Plan::Collective(next)) => {
                work.collective = (step.at.call != NONE)
                    .then(|| Box::new(Collective { call: step.at.call, ..*next }));
                next.instance += 1;
                payload(next.bytes_sent, next.bytes_received)
            }
            None => return,
        };
        step.row.bytes = step.row.bytes.saturating_add(bytes);
        self.requests.add(handle, step.at, work);
    }

    fn collective<S: Sink>(
        &mut self,
        step: &mut Step<S>,
        comm: u32,
        tallied: Option<u64>,
        bytes: [u64; 2],
    ) -> Option<Box<Collective>> {
        let [bytes_sent, bytes_received] = bytes;
        if !step.function.has(Role::NewPlan) {
            step.row.bytes = payload(bytes_sent, bytes_received);
        }
        let row = Collective {
            rank: step.row.rank,
            comm: step.row.comm?,
            persistent: None,
            instance: self.instances.next(comm, tallied)?,
            function: step.row.function,
            call: step.at.call,
            done_call: None,
            root: step.row.peer.and_then(|root| root.try_into().ok()).map(Rank),
            bytes_sent,
            bytes_received,
        };
        if step.function.has(Role::NewPlan) {
            let start =
                Plan::Collective(Collective { persistent: Some(row.instance), instance: 0, ..row });
            self.plans.extend(step.made(Role::NewPlan).map(|handle| (handle, start)));
            return None;
        }
        let blocking = step.exit.is_some() && !step.function.has(Role::NewRequest);
        if blocking
            && synchronises(step.function, &row)
            && self.handles.comms.get(&comm).is_some_and(|comm| !comm.is_inter())
        {
            step.sink.meeting(&row, self.host, step.at.start_ns, step.at.end_ns);
        }
        (step.at.call != NONE).then(|| Box::new(row))
    }

    fn access<S: Sink>(&mut self, step: &mut Step<S>, object: u32, bytes: u64, group: &[u64]) {
        // A read may end early, at the end of the file.
        step.row.bytes = step
            .status()
            .filter(|_| step.function.has(Role::Status))
            .map_or(bytes, |status| status.bytes.min(bytes));
        if let Some(comm) =
            self.handles.objects.get(&object).and_then(|(_, comm)| self.handles.comms.get(comm))
        {
            for peer in group.iter().filter_map(|&rank| comm.peer(rank as i32)) {
                let outgoing = step.function.name == "MPI_Win_start";
                step.sink.partner(Partner {
                    rank: step.row.rank,
                    comm: None,
                    call: Some(step.at.call),
                    outgoing,
                    peer,
                });
            }
        }
    }
}

fn payload(sent: u64, received: u64) -> u64 {
    if sent > 0 { sent } else { received }
}
