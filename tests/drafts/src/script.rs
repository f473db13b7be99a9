//! A trace whose calls name each other, for tests of what waits for what.

use rankscope_calls::{Flow, Function};
use rankscope_trace::rows::{
    Call, Collective, Members, Message, Object, Partner, Pending, PendingKind,
};
use rankscope_trace::{Ending, Rank, Trace, TraceWriter};
use tempfile::TempDir;

use crate::draft::{Draft, push};

pub const MS: i64 = 1_000_000;
pub const WORLD: u32 = 0;

/// A call: its rank, its number there, and its place in [`Draft::calls`].
#[derive(Clone, Copy)]
pub struct Id(Rank, u64, usize);

/// Times are milliseconds, and each rank's calls must be given in order.
#[derive(Default)]
pub struct Script {
    pub draft: Draft,
    pub collectives: Vec<Collective>,
    members: Vec<Members>,
    partners: Vec<Partner>,
    pending: Vec<Pending>,
}

impl Script {
    /// A run that finished. Its window 0 is on [`WORLD`].
    pub fn new(ranks: u32, end_ms: i64) -> Self {
        let mut script = Self { draft: Draft::new(ranks as usize, end_ms * MS), ..Self::default() };
        script.draft.meta.functions.clear();
        script.draft.meta.ranks.iter_mut().for_each(|info| info.ending = Ending::Finished);
        script.group(WORLD, 0, 0..ranks);
        script
    }

    /// A run that was still going at its end.
    pub fn unfinished(ranks: u32, end_ms: i64) -> Self {
        let mut script = Self::new(ranks, end_ms);
        script.draft.meta.complete = false;
        script.draft.meta.ranks.iter_mut().for_each(|info| info.ending = Ending::Running);
        script
    }

    pub fn group(&mut self, comm: u32, side: u32, ranks: std::ops::Range<u32>) {
        let created_by = if comm == WORLD { "MPI_COMM_WORLD" } else { "MPI_Comm_split" }.into();
        let (first, count) = (Some(Rank(ranks.start)), ranks.len() as u32);
        self.members.push(Members {
            comm,
            created_by,
            side,
            count,
            first,
            stride: 1,
            ..<_>::default()
        });
    }

    pub fn call(&mut self, rank: u32, function: &str, start_ms: i64, end_ms: i64) -> Id {
        let category = Function::named(function).unwrap().category();
        let functions = &mut self.draft.meta.functions;
        if functions.iter().all(|known| known.name != function) {
            functions.push(rankscope_trace::Function { name: function.into(), category });
        }
        let number = self.draft.calls.iter().filter(|call| call.rank.0 == rank).count() as u64;
        self.draft.call(rank, function, start_ms * MS, end_ms * MS).call = number;
        Id(Rank(rank), number, self.draft.calls.len() - 1)
    }

    pub fn row(&mut self, call: Id) -> &mut Call {
        &mut self.draft.calls[call.2]
    }

    /// Puts a call at this line of `a.c`.
    pub fn at_line(&mut self, call: Id, line: u32) {
        self.row(call).site = self.draft.site("main", "a.c", line);
    }

    /// A call that never returns.
    pub fn block(&mut self, rank: u32, function: &str, start_ms: i64) -> Id {
        let call = self.call(rank, function, start_ms, start_ms);
        self.row(call).duration_ns = None;
        call
    }

    /// Each call completes its end.
    pub fn message(&mut self, send: Id, receive: Id) -> &mut Message {
        let recv_ns = self.row(receive).end_ns();
        let message = self.unreceived(send, receive.0.0);
        *message = Message {
            recv_ns,
            recv_call: Some(receive.1),
            recv_done_call: Some(receive.1),
            ..*message
        };
        message
    }

    pub fn unreceived(&mut self, send: Id, dst: u32) -> &mut Message {
        let send_ns = self.row(send).start_ns;
        let (src, dst, send_call) = (send.0, Rank(dst), Some(send.1));
        let message =
            Message { src, dst, send_ns, send_call, send_done_call: send_call, ..<_>::default() };
        push(&mut self.draft.messages, message)
    }

    /// The call began an operation on [`WORLD`] with tag 0, and still waits for it.
    pub fn pending(&mut self, Id(rank, call, _): Id, kind: PendingKind, peer: i32) -> &mut Pending {
        let (peer, tag, comm, awaited_by) = (Some(peer), Some(0), Some(WORLD), Some(call));
        push(
            &mut self.pending,
            Pending { rank, call, kind, peer, tag, comm, awaited_by, ..Pending::default() },
        )
    }

    /// A rank's next collective on the communicator, with 8 bytes wherever data flows.
    pub fn join(&mut self, call: Id, comm: u32, root: Option<u32>) -> &mut Collective {
        let &mut Call { rank, function, call, duration_ns, .. } = self.row(call);
        let is_root = root == Some(rank.0);
        let [bytes_sent, bytes_received] = match Function::named(&function).unwrap().flow() {
            None | Some(Flow::Barrier) => [false; 2],
            Some(Flow::Broadcast) => [is_root, root.is_some() && !is_root],
            Some(Flow::Reduce) => [true, is_root],
            _ => [true; 2],
        }
        .map(|flows| 8 * u64::from(flows));
        let earlier = self.collectives.iter().filter(|row| (row.rank, row.comm) == (rank, comm));
        let row = Collective {
            rank,
            comm,
            persistent: None,
            instance: earlier.count() as u64,
            function,
            call,
            done_call: duration_ns.and(Some(call)),
            root: root.map(Rank),
            bytes_sent,
            bytes_received,
            ..Collective::default()
        };
        push(&mut self.collectives, row)
    }

    /// The first ranks enter it at these times, and all leave together.
    pub fn collective(
        &mut self,
        function: &str,
        comm: u32,
        root: Option<u32>,
        starts_ms: &[i64],
        end_ms: i64,
    ) {
        for (rank, &start_ms) in (0..).zip(starts_ms) {
            let call = self.call(rank, function, start_ms, end_ms);
            self.join(call, comm, root);
        }
    }

    /// A call on window 0, which names a group if it has `peers`.
    pub fn on_window(
        &mut self,
        rank: u32,
        function: &str,
        [start_ms, end_ms]: [i64; 2],
        peers: &[u32],
    ) -> Id {
        let id @ Id(rank, call, _) = self.call(rank, function, start_ms, end_ms);
        self.row(id).object = Some(0);
        let partner =
            |&peer| Partner { rank, call: Some(call), peer: Rank(peer), ..<_>::default() };
        self.partners.extend(peers.iter().map(partner));
        id
    }

    /// In the topology of [`WORLD`], data flows from one to the other.
    pub fn neighbours(&mut self, from: u32, to: u32) {
        for (rank, peer, outgoing) in [(from, to, true), (to, from, false)] {
            let (rank, peer) = (Rank(rank), Rank(peer));
            self.partners.push(Partner { rank, comm: Some(WORLD), call: None, outgoing, peer });
        }
    }

    /// The trace can be read for as long as the folder is kept.
    pub fn write(mut self) -> (TempDir, Trace) {
        self.draft.sort_sampled();
        let Draft { mut meta, mut calls, mut messages, mut regions, sites, cpu_waits, .. } =
            self.draft;
        calls.sort_by_key(|call| call.rank);
        messages.sort_by_key(|message| (message.dst, message.recv_call.unwrap_or(u64::MAX)));
        regions.sort_by_key(|region| region.rank);
        self.collectives.sort_by_key(|row| row.rank);
        self.partners.sort_by_key(|row| row.rank);
        self.pending.sort_by_key(|row| (row.rank, row.call));
        let dir = TempDir::new().unwrap();
        let mut out = TraceWriter::new(dir.path(), 0);
        out.calls.extend(calls);
        out.messages.extend(messages);
        out.regions.extend(regions);
        out.sites.extend(sites);
        out.cpu_waits.extend(cpu_waits);
        out.samples.extend(self.draft.samples);
        out.frames.extend(self.draft.tree.frames().iter().copied());
        out.io.extend(self.draft.io);
        out.collectives.extend(self.collectives);
        out.communicators.extend(self.members);
        out.partners.extend(self.partners);
        out.pending.extend(self.pending);
        out.objects.push(Object::default());
        out.finish(&mut meta.rows).unwrap();
        meta.write(dir.path()).unwrap();
        let trace = Trace::open(dir.path()).unwrap();
        (dir, trace)
    }
}
