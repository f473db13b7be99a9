//! A trace whose messages and collectives are linked to their calls by time.

use std::collections::HashMap;

use rankscope_trace::rows::{
    Call, Collective, CpuWait, Io, Members, Message, Region, Sample, SiteFrame, State,
};
use rankscope_trace::{
    CallTree, Category, FORMAT_VERSION, Function, Host, Meta, Rank, RankInfo, Trace, write_table,
};
use tempfile::TempDir;

pub const FUNCTIONS: [(&str, Category); 8] = [
    ("MPI_Send", Category::Send),
    ("MPI_Recv", Category::Receive),
    ("MPI_Wait", Category::Wait),
    ("MPI_Test", Category::Poll),
    ("MPI_Allreduce", Category::Collective),
    ("MPI_Barrier", Category::Barrier),
    ("MPI_Init", Category::Lifecycle),
    ("MPI_Finalize", Category::Lifecycle),
];

#[derive(Default)]
pub struct Draft {
    pub meta: Meta,
    pub calls: Vec<Call>,
    pub messages: Vec<Message>,
    pub regions: Vec<Region>,
    pub states: Vec<State>,
    pub sites: Vec<SiteFrame>,
    pub cpu_waits: Vec<CpuWait>,
    pub samples: Vec<Sample>,
    pub tree: CallTree,
    pub io: Vec<Io>,
}

impl Draft {
    /// A complete run of single-threaded ranks, all traced from 0 to `end_ns`.
    pub fn new(ranks: usize, end_ns: i64) -> Self {
        let rank = RankInfo {
            host: Some(0),
            threads: 1,
            to_ns: end_ns,
            complete: true,
            has_every_call: true,
            ..<_>::default()
        };
        let meta = Meta {
            format_version: FORMAT_VERSION,
            complete: true,
            end_ns,
            last_ns: end_ns,
            programs: vec!["./app".to_owned()],
            hosts: vec![Host { name: "node1".to_owned(), ..Host::default() }],
            ranks: vec![rank; ranks],
            functions: FUNCTIONS
                .map(|(name, category)| Function { name: name.into(), category })
                .to_vec(),
            ..Meta::default()
        };
        Self { meta, ..Self::default() }
    }

    pub fn call(&mut self, rank: u32, function: &str, start_ns: i64, end_ns: i64) -> &mut Call {
        let (rank, function, duration_ns) = (Rank(rank), function.into(), Some(end_ns - start_ns));
        push(
            &mut self.calls,
            Call { rank, function, start_ns, duration_ns, count: 1, ..<_>::default() },
        )
    }

    pub fn message(&mut self, src: u32, dst: u32, send_ns: i64, recv_ns: i64) -> &mut Message {
        let (src, dst, recv_ns) = (Rank(src), Rank(dst), Some(recv_ns));
        push(&mut self.messages, Message { src, dst, send_ns, recv_ns, ..<_>::default() })
    }

    pub fn region(
        &mut self,
        (rank, thread): (u32, u32),
        (kind, name): (&str, &str),
        start_ns: i64,
        end_ns: i64,
    ) -> &mut Region {
        let (rank, kind, name) = (Rank(rank), kind.into(), name.into());
        let duration_ns = Some(end_ns - start_ns);
        push(
            &mut self.regions,
            Region { rank, thread, name, kind, start_ns, duration_ns, site: None },
        )
    }

    pub fn state(&mut self, rank: u32, name: &str, time_ns: i64, value: i64) -> &mut State {
        let (rank, name) = (Rank(rank), name.into());
        push(&mut self.states, State { rank, name, time_ns, value, ..<_>::default() })
    }

    /// The thread had no processor for `waited_ns` of this time.
    pub fn cpu_wait(
        &mut self,
        (rank, thread): (u32, u32),
        start_ns: i64,
        end_ns: i64,
        waited_ns: i64,
    ) {
        let (rank, duration_ns) = (Rank(rank), end_ns - start_ns);
        let place = self.cpu_waits.partition_point(|row| row.rank <= rank);
        self.cpu_waits.insert(place, CpuWait { rank, thread, start_ns, duration_ns, waited_ns });
    }

    pub fn site(&mut self, function: &str, file: &str, line: u32) -> Option<u32> {
        let site = self.next_site();
        let (function, file, line) = (Some(function.into()), Some(file.into()), Some(line));
        self.sites.push(SiteFrame { site, function, file, line, ..<_>::default() });
        Some(site)
    }

    /// Numbers the calls, and gives each message the calls that begin at its send and end at its receive.
    fn link(&mut self) {
        for of_rank in self.calls.chunk_by_mut(|a, b| a.rank == b.rank) {
            of_rank.iter_mut().zip(0..).for_each(|(call, number)| call.call = number);
        }
        let numbers = |time: fn(&Call) -> Option<i64>| -> HashMap<_, _> {
            // Backwards, so that the first of several stays.
            self.calls.iter().rev().map(|call| ((call.rank, time(call)), call.call)).collect()
        };
        let (by_start, by_end) = (numbers(|call| Some(call.start_ns)), numbers(Call::end_ns));
        for message in &mut self.messages {
            let send = by_start.get(&(message.src, Some(message.send_ns))).copied();
            let receive = by_end.get(&(message.dst, message.recv_ns)).copied();
            *message = Message {
                send_call: send,
                send_done_call: send,
                recv_call: receive,
                recv_done_call: receive,
                ..*message
            };
        }
    }

    /// Every allreduce and barrier is on all ranks.
    fn collectives(&self) -> Vec<Collective> {
        let of_ranks = self.calls.chunk_by(|a, b| a.rank == b.rank).flat_map(|calls| {
            calls
                .iter()
                .filter(|call| ["MPI_Allreduce", "MPI_Barrier"].contains(&call.function.as_str()))
                .zip(0..)
        });
        let row = |(&Call { rank, function, call, .. }, instance)| Collective {
            rank,
            instance,
            function,
            call,
            done_call: Some(call),
            ..<_>::default()
        };
        of_ranks.map(row).collect()
    }

    /// The trace can be read for as long as the folder is kept.
    pub fn write(mut self) -> (TempDir, Trace) {
        self.calls.sort_by_key(|call| (call.rank, call.start_ns));
        self.link();
        self.messages.sort_by_key(|message| message.dst);
        self.regions.sort_by_key(|region| region.rank);
        self.states.sort_by_key(|state| (state.rank, state.time_ns));
        self.sort_sampled();
        let dir = TempDir::new().unwrap();
        let world = Members {
            count: self.meta.ranks.len() as u32,
            first: Some(Rank(0)),
            stride: 1,
            ..<_>::default()
        };
        write_table(dir.path(), [world]).unwrap();
        write_table(dir.path(), self.collectives()).unwrap();
        write_table(dir.path(), self.calls).unwrap();
        write_table(dir.path(), self.messages).unwrap();
        write_table(dir.path(), self.regions).unwrap();
        write_table(dir.path(), self.states).unwrap();
        write_table(dir.path(), self.sites).unwrap();
        write_table(dir.path(), self.cpu_waits).unwrap();
        write_table(dir.path(), self.samples).unwrap();
        write_table(dir.path(), self.tree.frames().iter().copied()).unwrap();
        write_table(dir.path(), self.io).unwrap();
        self.meta.write(dir.path()).unwrap();
        let trace = Trace::open(dir.path()).unwrap();
        (dir, trace)
    }
}

pub fn push<T>(rows: &mut Vec<T>, row: T) -> &mut T {
    rows.push(row);
    rows.last_mut().unwrap()
}
