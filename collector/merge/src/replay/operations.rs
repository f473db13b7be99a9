//! What each call posts, starts or completes. A call is replayed at its entry, with its exit
//! already known, so a handle is released before another thread can be given it.

use rankscope_builder::matching::{NONE, Ticket};
use rankscope_builder::{Instances, Named};
use rankscope_calls::{Class, Detail, Flow, Function, Role};
use rankscope_rawlog::details::{Room, sent_type};
use rankscope_rawlog::event::{self, Arguments, Completion, Envelope, Exit};
use rankscope_rawlog::payload;
use rankscope_trace::Rank;
use rankscope_trace::rows::{Collective, Partner, SendMode};
use rustc_hash::FxHashMap;

use super::details::Details;
use super::lists::List;
use super::pending;
use super::requests::{Open, Requests, Work};
use super::sink::Sink;
use super::traffic::{Intake, Moment, Outgoing, PostedReceive, Traffic};
use crate::identity::comms::LocalHandles;
use crate::logs::ProcessLog;

/// The tracer follows no more in one polling loop, so older ones are left over from earlier loops.
const MOST_PROBES: usize = 1 << 17;

/// The columns of a call that follow from what it does.
#[derive(Clone, Copy, Default)]
pub struct Columns {
    pub bytes: u64,
    pub peer: Option<i32>,
    pub tag: Option<i32>,
    pub comm: Option<u32>,
    pub object: Option<u32>,
}

/// Its columns still lack its bytes.
pub struct CurrentCall<'a> {
    pub named: Named,
    pub function: &'static Function,
    /// Those of its arguments.
    pub words: &'a [u64],
    pub at: &'a Moment,
    pub exit: Option<Exit<'a>>,
    pub columns: &'a mut Columns,
    pub details: &'a Details<'a>,
    pub sink: &'a mut Sink,
}

impl CurrentCall<'_> {
    #[inline(always)]
    fn status(&self) -> Option<Completion> {
        self.exit?.completions().next()
    }

    #[inline(always)]
    fn was_left(&self) -> bool {
        self.exit.is_some_and(|exit| exit.error == Exit::LEFT)
    }

    #[inline(always)]
    fn init_call(&self) -> u64 {
        if self.function.is_persistent() { self.at.call } else { NONE }
    }

    /// The handle that the call returned through `role`.
    #[inline(always)]
    fn made(&self, role: Role) -> Option<u64> {
        self.exit.filter(|exit| exit.error == 0 && self.function.has(role)).map(|exit| exit.made)
    }
}

/// What each start does.
#[derive(Clone)]
enum PersistentRequest {
    Send(Outgoing),
    /// With its lane.
    Receive(Envelope, u32, Option<Intake>),
    /// The row of its next start.
    Collective(Collective),
}

#[derive(Clone)]
pub struct Operations {
    pub traffic: Traffic,
    rank: Rank,
    requests: Requests,
    persistent: FxHashMap<u64, PersistentRequest>,
    /// What matched probes have taken, by message handle.
    probed: FxHashMap<u64, PostedReceive>,
    /// How many partitioned sends (true) and receives were made, per envelope.
    lanes: FxHashMap<(bool, Envelope), u32>,
    instances: Instances,
    /// Calls are missing, so only the tracer's own count of collectives can be trusted.
    has_gap: bool,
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

impl Operations {
    pub fn new(rank: Rank, log: &ProcessLog) -> Self {
        Self {
            traffic: Traffic::new(log),
            rank,
            requests: Requests::default(),
            persistent: FxHashMap::default(),
            probed: FxHashMap::default(),
            lanes: FxHashMap::default(),
            instances: Instances::default(),
            has_gap: log.kept_from.is_some(),
            listed: Vec::new(),
            lists: FxHashMap::default(),
            guessed: Vec::new(),
            unreturned: Vec::new(),
            last_probes: FxHashMap::default(),
        }
    }

    /// At the end of the log.
    pub fn report_open(&mut self, handles: &LocalHandles, sink: &mut Sink) {
        let Some(tables) = &mut sink.tables else { return };
        for list in self.lists.values() {
            if let Some(call) = list.awaited_by {
                self.requests.await_all_in_vain(call, list.membership());
            }
        }
        let mut rows = Vec::new();
        for open in self.requests.drain().chain(self.unreturned.drain(..)) {
            rows.extend(pending::rows(self.rank, &open, handles));
            tables.collectives.extend(open.work.collective.map(|row| *row));
        }
        for ((_, from), call) in self.last_probes.drain() {
            rows.push(pending::probe(self.rank, call, from, handles));
        }
        rows.sort_by_key(|row| row.call);
        tables.pending.extend(rows.into_iter().filter(|row| row.call != NONE));
    }

    pub fn end_thread(&mut self, thread: u32) {
        self.lists.retain(|&(owner, _), _| owner != thread);
    }

    pub fn lose_track(&mut self, sink: &mut Sink) {
        self.traffic.doubt_from_now_on();
        self.has_gap = true;
        self.persistent.retain(|_, request| !matches!(request, PersistentRequest::Collective(_)));
        self.unreturned.clear();
        self.last_probes.clear();
        self.lists.clear();
        let begun = self.requests.drain().filter_map(|open| Some(*open.work.collective?));
        sink.write_traffic(|tables| tables.collectives.extend(begun));
    }

    /// `instance` is the tracer's own count of collectives, where it kept one.
    #[inline(always)]
    pub fn perform(&mut self, call: &mut CurrentCall, arguments: Arguments, instance: Option<u64>) {
        let completes = matches!(call.function.class, Class::Wait | Class::Test);
        if let Arguments::ChangedList { number, length, removed, added } = arguments {
            let list = self.lists.entry((call.at.thread, number)).or_default();
            list.change(length, removed, added);
            list.awaited_by = Some(call.at.call).filter(|_| call.status().is_none());
            if completes && call.was_left() {
                lose_sight(&mut self.traffic, self.requests.listed(list.membership()));
            } else if completes {
                self.complete_listed(call, |_, handle| Some(handle as u64));
            } else {
                self.peek(call, |_, handle| Some(handle as u64));
            }
            return;
        }
        if call.exit.is_some_and(|exit| exit.did_nothing()) && !completes {
            if call.was_left() {
                self.leave_receive(call, arguments);
            }
            return;
        }
        let mut work = Work::default();
        match arguments {
            Arguments::Send { to, bytes } if call.function.detail == Detail::Multicast => {
                self.multicast(call, to, bytes)
            }
            Arguments::Send { to, bytes } => self.send(call, to, bytes, &mut work),
            Arguments::Receive { from } => self.receive(call, from, &mut work),
            Arguments::SendReceive { to, bytes, from, has_status } => {
                self.send(call, to, bytes, &mut work);
                self.receive(call, from, &mut work);
                work.receive.iter_mut().for_each(|posted| posted.has_status = has_status);
            }
            Arguments::Handles(differences) => {
                self.listed.clear();
                self.listed.extend(event::handles(differences));
                self.use_handles(call, &mut work);
            }
            Arguments::Collective { comm, sent, received, .. } if call.function.is_collective() => {
                work.collective = self.collective(call, comm, instance, [sent, received]);
            }
            Arguments::Access { object, bytes, group, .. } => {
                call.columns.bytes = payload::of_access(call.function, bytes, call.status());
                if call.function.has(Role::Group) {
                    self.write_group(call, object, group);
                }
            }
            Arguments::Collective { .. } | Arguments::ChangedList { .. } | Arguments::None => {}
        }
        if let Some(handle) = call.made(Role::NewRequest) {
            self.requests.add(handle, call.at, work);
        } else if call.exit.is_some() {
            self.complete(call, work, call.status().unwrap_or_default());
        } else if work.send.is_some() || work.receive.is_some() || work.collective.is_some() {
            let call = call.at.call;
            self.unreturned.push(Open { work, call, awaited_by: Some(call), mixed_since: None });
        }
    }

    /// A call that its error handler left did nothing, except that a truncated receive took its message.
    #[cold]
    fn leave_receive(&mut self, call: &mut CurrentCall, arguments: Arguments) {
        let (sent, from) = match arguments {
            _ if !call.function.is_blocking() || call.function.class == Class::Probe => return,
            Arguments::Receive { from } => (None, from),
            Arguments::SendReceive { to, bytes, from, .. } => (Some((to, bytes)), from),
            _ => return,
        };
        if self.traffic.is_valid(from) && sent.is_none_or(|(to, _)| self.traffic.is_valid(to)) {
            let mut work = Work::default();
            sent.inspect(|&(to, bytes)| self.send(call, to, bytes, &mut work));
            self.receive(call, from, &mut work);
            self.traffic.doubt(work.send, work.receive);
            self.complete_without_status(call, work);
        }
    }

    /// Only the one request of an `MPI_Wait` or `MPI_Test` is surely the one that failed.
    #[cold]
    fn leave_wait(&mut self, call: &mut CurrentCall, first: u64) {
        if call.function.has(Role::Length) {
            self.listed.sort_unstable();
            let is_listed = |handle| self.listed.binary_search(&handle).is_ok();
            lose_sight(&mut self.traffic, self.requests.listed(is_listed));
        } else if let Some((work, _)) = self.requests.take(first, call.at) {
            self.complete_without_status(call, work);
        }
    }

    fn complete_without_status(&mut self, call: &mut CurrentCall, mut work: Work) {
        work.receive.iter_mut().for_each(|posted| posted.has_status = false);
        self.complete(call, work, Completion::default());
    }

    /// `MPI_Request_get_status` may be the only call to tell of a request's end: the program may
    /// free the request next, and the MPICH family makes a persistent one inactive.
    #[inline(never)]
    fn peek(&mut self, call: &CurrentCall, handle_at: impl Fn(&[u64], usize) -> Option<u64>) {
        let Some(exit) = call.exit.filter(|exit| exit.made == Exit::PEEKED) else { return };
        for status in exit.completions() {
            let work =
                handle_at(&self.listed, status.index).and_then(|handle| self.requests.only(handle));
            if let Some(work) = work.filter(|work| work.seen.is_none()) {
                work.receive = work.receive.map(|posted| self.traffic.peek(posted, &status));
                work.seen = Some(Box::new((*call.at, status)));
            }
        }
    }

    /// The program frees the request, or starts it again, without a wait or a test for it.
    #[inline(never)]
    fn give_up(&mut self, call: &mut CurrentCall, handle: u64) {
        let Some((mut work, _)) = self.requests.take(handle, call.at) else { return };
        self.traffic.doubt(work.send.filter(|_| work.may_be_cancelled), None);
        self.traffic.free_send(work.send);
        let Some(seen) = work.seen.take() else { return self.traffic.free_receive(work.receive) };
        let (at, columns) = (&seen.0, &mut Columns::default());
        self.complete(&mut CurrentCall { at, columns, sink: call.sink, ..*call }, work, seen.1);
    }

    #[inline(always)]
    fn complete(&mut self, call: &mut CurrentCall, work: Work, status: Completion) {
        if let Some(ticket) = work.send {
            // After a blocking call or `MPI_Isendrecv`, the status is the receive's alone.
            let is_void =
                status.is_void() && work.receive.is_none() && call.function.has(Role::Handles);
            self.traffic.end_send(ticket, call.at, is_void);
        }
        if let Some(posted) = work.receive {
            self.traffic.end_receive(posted, call.at, (!status.is_void()).then_some(&status));
            if posted.has_status {
                call.columns.bytes =
                    payload::with_receive(call.function, call.columns.bytes, &status);
            }
        }
        if let Some(row) = work.collective {
            let done_call = Some(call.at.call).filter(|&call| call != NONE);
            call.sink
                .write_traffic(|tables| tables.collectives.push(Collective { done_call, ..*row }));
        }
    }

    /// 0 unless the request `is_partitioned`.
    #[inline(always)]
    fn next_lane(&mut self, is_partitioned: bool, sending: bool, envelope: Envelope) -> u32 {
        if !is_partitioned {
            return 0;
        }
        *self.lanes.entry((sending, envelope)).and_modify(|lanes| *lanes += 1).or_insert(1)
    }

    fn add_persistent(&mut self, call: &CurrentCall, request: PersistentRequest) {
        self.persistent.extend(call.made(Role::NewPersistent).map(|handle| (handle, request)));
    }

    #[inline(always)]
    fn send(&mut self, call: &mut CurrentCall, to: Envelope, bytes: u64, work: &mut Work) {
        let mode = call.named.send_mode();
        let lane = self.next_lane(mode == SendMode::Partitioned, true, to);
        let datatype = call.details.datatype(sent_type(call.function.class, call.words));
        let outgoing = Outgoing { to, bytes, mode, lane, datatype, init_call: call.init_call() };
        if call.function.is_persistent() {
            self.add_persistent(call, PersistentRequest::Send(outgoing));
        } else {
            call.columns.bytes = bytes;
            (work.send, work.to) = (self.traffic.send(call.at, outgoing), Some(to));
        }
    }

    #[inline(never)]
    fn multicast(&mut self, call: &mut CurrentCall, to: Envelope, bytes: u64) {
        let mut all_bytes = 0_u64;
        for Completion { source: peer, .. } in call.exit.into_iter().flat_map(Exit::completions) {
            let mut work = Work::default();
            self.send(call, Envelope { peer, ..to }, bytes, &mut work);
            self.complete(call, work, Completion::default());
            all_bytes = all_bytes.saturating_add(bytes);
        }
        call.columns.bytes = all_bytes;
    }

    #[inline(always)]
    fn receive(&mut self, call: &mut CurrentCall, from: Envelope, work: &mut Work) {
        let is_tentative = call.function.detail == Detail::Tentative;
        if is_tentative {
            self.last_probes.remove(&(call.at.thread, from));
        }
        if call.function.class == Class::Probe || (is_tentative && call.status().is_none()) {
            self.probe(call, from);
        } else if call.function.is_persistent() {
            let lane =
                self.next_lane(call.function.class == Class::PartitionedReceive, false, from);
            self.add_persistent(call, PersistentRequest::Receive(from, lane, self.intake(call)));
        } else {
            let (intake, status) = (self.intake(call), call.status());
            work.receive = self.traffic.receive(call.at, from, 0, intake, status.as_ref());
        }
    }

    #[inline(always)]
    fn intake(&self, call: &CurrentCall) -> Option<Intake> {
        let Room { datatype, bytes } = Room::of(call.function.class, call.words)?;
        Some(Intake {
            datatype: call.details.datatype(datatype),
            bytes,
            init_call: call.init_call(),
        })
    }

    #[inline(always)]
    fn probe(&mut self, call: &CurrentCall, from: Envelope) {
        if self.last_probes.len() >= 2 * MOST_PROBES {
            let mut all = Vec::from_iter(self.last_probes.drain());
            all.sort_unstable_by_key(|&(_, call)| call);
            self.last_probes.extend(all.split_off(MOST_PROBES));
        }
        let Some(status) = call.status() else {
            self.last_probes.insert((call.at.thread, from), call.at.call);
            return;
        };
        self.last_probes.remove(&(call.at.thread, from));
        // A matched probe takes its message; a plain one only looks.
        if let Some(handle) = call.made(Role::New) {
            let posted = self.traffic.receive(call.at, from, 0, None, Some(&status));
            self.probed.extend(posted.map(|posted| (handle, posted)));
        } else {
            self.traffic.find(call.at, from.resolved_by(&status));
        }
    }

    #[inline(always)]
    fn use_handles(&mut self, call: &mut CurrentCall, work: &mut Work) {
        let first = self.listed.first().copied().unwrap_or(0);
        match call.function.class {
            Class::Wait | Class::Test if call.was_left() => self.leave_wait(call, first),
            Class::Wait | Class::Test | Class::Peek if call.status().is_none() => {
                self.listed.iter().for_each(|&handle| self.requests.await_in_vain(handle, call.at));
            }
            Class::Wait | Class::Test => self.complete_listed(call, |all, at| all.get(at).copied()),
            Class::Peek => self.peek(call, |all, at| all.get(at).copied()),
            Class::Start => (0..self.listed.len()).for_each(|at| self.start(call, self.listed[at])),
            Class::MatchedReceive => {
                work.receive = self.probed.remove(&first);
                if let Some((posted, intake)) = work.receive.zip(self.intake(call)) {
                    self.traffic.set_intake(posted, intake);
                }
            }
            Class::Cancel => {
                self.requests.only(first).into_iter().for_each(|work| work.may_be_cancelled = true)
            }
            Class::FreeRequest => {
                self.persistent.remove(&first);
                self.give_up(call, first);
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn complete_listed(
        &mut self,
        call: &mut CurrentCall,
        handle_at: impl Fn(&[u64], usize) -> Option<u64>,
    ) {
        let Some(exit) = call.exit else { return };
        for status in exit.completions() {
            let Some(handle) = handle_at(&self.listed, status.index) else { continue };
            let Some((work, is_shared)) = self.requests.take(handle, call.at) else { continue };
            if status.is_freed() {
                self.traffic.free_send(work.send);
                self.traffic.free_receive(work.receive);
                continue;
            }
            if let (Some(send), true) = (work.send, is_shared) {
                self.guessed.push((handle, send));
            }
            let status = work
                .seen
                .as_ref()
                .map_or(status, |seen| Completion { bytes: status.bytes, ..seen.1 });
            self.complete(call, work, status);
        }
        // If the call took all sends with a handle, none of them was completed later.
        for (_, send) in self.guessed.drain(..).filter(|&(handle, _)| self.requests.has(handle)) {
            self.traffic.doubt_end(send);
        }
    }

    fn start(&mut self, call: &mut CurrentCall, handle: u64) {
        if self.requests.only(handle).is_some_and(|work| work.seen.is_some() || work.may_be_over) {
            self.give_up(call, handle);
        }
        let (at, mut work) = (call.at, Work::default());
        let bytes = match self.persistent.get_mut(&handle) {
            Some(&mut PersistentRequest::Send(outgoing)) => {
                (work.send, work.to) = (self.traffic.send(at, outgoing), Some(outgoing.to));
                work.init_call = Some(outgoing.init_call);
                outgoing.bytes
            }
            Some(&mut PersistentRequest::Receive(from, lane, intake)) => {
                work.receive = self.traffic.receive(at, from, lane, intake, None);
                work.init_call = intake.map(|intake| intake.init_call);
                0
            }
            Some(PersistentRequest::Collective(next)) => {
                let row = Collective { call: at.call, ..*next };
                work.collective = (at.call != NONE).then(|| Box::new(row));
                next.instance += 1;
                payload::of_collective(row.bytes_sent, row.bytes_received)
            }
            None => return,
        };
        call.columns.bytes = call.columns.bytes.saturating_add(bytes);
        self.requests.add(handle, at, work);
    }

    fn collective(
        &mut self,
        call: &mut CurrentCall,
        comm: u32,
        tallied: Option<u64>,
        [mut bytes_sent, mut bytes_received]: [u64; 2],
    ) -> Option<Box<Collective>> {
        let CurrentCall { function, at, .. } = *call;
        // PVM's root has logged one block of those that it has for all.
        if function.is_of_pvm()
            && let Some(group) = call.details.handles().comms.get(&comm)
        {
            let for_all = |bytes: u64| bytes.saturating_mul(group.size() as u64);
            match function.flow() {
                Some(Flow::Gather) => bytes_received = for_all(bytes_received),
                Some(Flow::Scatter) => bytes_sent = for_all(bytes_sent),
                _ => {}
            }
        }
        if !function.is_persistent() {
            call.columns.bytes = payload::of_collective(bytes_sent, bytes_received);
        }
        let row = Collective {
            rank: self.rank,
            comm: call.columns.comm?,
            persistent: None,
            instance: self.instances.next(comm, tallied),
            function: call.named.name,
            call: at.call,
            done_call: None,
            root: call.columns.peer.and_then(|root| root.try_into().ok()).map(Rank),
            bytes_sent,
            bytes_received,
            send_type: None,
            recv_type: None,
            operator: None,
            in_place: false,
            size_sum: None,
            type_sum: None,
        };
        let row = call.details.collective(row, call.words);
        if self.has_gap && tallied.is_none() {
            return None;
        } else if function.is_persistent() {
            let first = Collective { persistent: Some(row.instance), instance: 0, ..row };
            self.add_persistent(call, PersistentRequest::Collective(first));
            return None;
        }
        if let (Some(bounds), Some(_)) = (call.sink.bounds(), call.exit)
            && function.synchronises()
            && (bytes_received > 0 || !function.moves_data())
            && call.details.handles().comms.get(&comm).is_some_and(|comm| !comm.is_inter())
        {
            let during = [at.start, at.end].map(|ticks| call.details.clock().ns(ticks));
            bounds.add_collective((row.comm, row.instance), call.details.host(), during.into());
        }
        (at.call != NONE).then(|| Box::new(row))
    }

    /// That of `MPI_Win_start` or `MPI_Win_post`.
    fn write_group(&self, current: &mut CurrentCall, window: u32, group: &[u64]) {
        let Some((_, comm)) = current.details.handles().objects.get(&window) else { return };
        let Some(comm) = current.details.handles().comms.get(comm) else { return };
        let (rank, call) = (self.rank, Some(current.at.call));
        let outgoing = current.function.detail == Detail::WinStart;
        let peers = group.iter().filter_map(|&rank| comm.peer(rank as i32));
        let rows = peers.map(|peer| Partner { rank, comm: None, call, outgoing, peer });
        current.sink.write_traffic(|tables| tables.partners.extend(rows));
    }
}

/// Of the requests that a call may have ended before it was left.
fn lose_sight<'w>(traffic: &mut Traffic, listed: impl Iterator<Item = &'w mut Work>) {
    for work in listed {
        work.may_be_over = true;
        work.receive.inspect(|&posted| traffic.lose_sight(posted));
    }
}
