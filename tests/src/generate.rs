//! Writes the tables of a run that is too large to record here.

use std::ops::Range;
use std::path::Path;
use std::thread;

use rankscope_trace::rows::{Call, Collective, Members, Message, SiteFrame};
use rankscope_trace::{
    Category, Ending, FORMAT_VERSION, Function, Host, Meta, Name, Rank, RankInfo, TableWriter,
    write_table,
};

const FUNCTIONS: [(&str, Category); 4] = [
    ("MPI_Irecv", Category::Receive),
    ("MPI_Isend", Category::Send),
    ("MPI_Waitall", Category::Wait),
    ("MPI_Allreduce", Category::Collective),
];
/// The function of each call in an iteration.
const CALLS: [usize; 6] = [0, 0, 1, 1, 2, 3];
const RANKS_PER_HOST: u32 = 64;
const PARTS: u32 = 16;
const CALL_NS: i64 = 200;
const LATENCY_NS: i64 = 3000;
const BYTES: u64 = 8192;

/// In each iteration, every rank computes, swaps halos with both neighbours on a ring, and joins an
/// allreduce. Computation takes [`Self::WORK_NS`] and up to 2% of noise, and half as long again on one rank.
pub struct Ring {
    pub ranks: u32,
    pub iterations: usize,
    pub slow_rank: u32,
}

impl Ring {
    pub const WORK_NS: i64 = 100_000;

    pub fn with_calls(calls: usize, ranks: u32) -> Self {
        Self {
            ranks,
            iterations: calls.div_ceil(CALLS.len() * ranks as usize),
            slow_rank: 7 % ranks,
        }
    }

    pub fn calls(&self) -> usize {
        CALLS.len() * self.iterations * self.ranks as usize
    }

    fn work_ns(&self, rank: u32, iteration: usize) -> i64 {
        let seed = (u64::from(rank) << 32 | iteration as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let noise = (seed ^ seed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 56;
        Self::WORK_NS
            + 8 * noise as i64
            + if rank == self.slow_rank { Self::WORK_NS / 2 } else { 0 }
    }

    pub fn write(&self, dir: &Path) {
        let mut starts_ns = vec![0];
        for iteration in 0..self.iterations {
            let busy_ns = self.work_ns(self.slow_rank, iteration) + 10 * CALL_NS + 3 * LATENCY_NS;
            starts_ns.push(starts_ns[iteration] + busy_ns);
        }
        thread::scope(|scope| {
            for part in 0..PARTS {
                let (ranks, starts_ns) =
                    (self.ranks * part / PARTS..self.ranks * (part + 1) / PARTS, &starts_ns);
                scope.spawn(move || self.write_part(dir, part as usize, ranks, starts_ns));
            }
        });
        let frame = |site: u32| {
            let (function, file) = (Some("step".into()), Some("ring.c".into()));
            SiteFrame { site, function, file, line: Some(20 + site), ..SiteFrame::default() }
        };
        write_table(dir, (0..CALLS.len() as u32).map(frame)).unwrap();
        write_table(
            dir,
            [Members { count: self.ranks, first: Some(Rank(0)), stride: 1, ..Members::default() }],
        )
        .unwrap();
        let end_ns = starts_ns[self.iterations];
        let host = |number| Host {
            name: format!("node{number}"),
            cpus: RANKS_PER_HOST,
            ..Host::default()
        };
        let rank = |rank| RankInfo {
            host: Some(rank / RANKS_PER_HOST),
            threads: 1,
            to_ns: end_ns,
            complete: true,
            ending: Ending::Finished,
            has_every_call: true,
            ..RankInfo::default()
        };
        let mut meta = Meta {
            format_version: FORMAT_VERSION,
            complete: true,
            end_ns,
            last_ns: end_ns,
            programs: vec!["ring".into()],
            hosts: (0..self.ranks.div_ceil(RANKS_PER_HOST)).map(host).collect(),
            ranks: (0..self.ranks).map(rank).collect(),
            functions: FUNCTIONS
                .map(|(name, category)| Function { name: name.into(), category })
                .to_vec(),
            ..Meta::default()
        };
        meta.hosts.iter_mut().for_each(|host| host.clock.uncertainty_ns = Some(LATENCY_NS / 2));
        meta.write(dir).unwrap();
    }

    fn write_part(&self, dir: &Path, part: usize, ranks: Range<u32>, starts_ns: &[i64]) {
        let mut calls = TableWriter::create(dir, part).unwrap();
        let mut messages = TableWriter::create(dir, part).unwrap();
        let mut collectives = TableWriter::create(dir, part).unwrap();
        let functions = FUNCTIONS.map(|(name, _)| Name::from(name));
        for (number, iteration) in
            ranks.flat_map(|rank| (0..self.iterations).map(move |iteration| (rank, iteration)))
        {
            let (rank, first) = (Rank(number), (CALLS.len() * iteration) as u64);
            let peers = [self.ranks - 1, 1].map(|step| (number + step) % self.ranks);
            let entry_ns = |rank, place: usize| {
                starts_ns[iteration] + self.work_ns(rank, iteration) + 2 * CALL_NS * place as i64
            };
            // The left neighbour's second send comes here, and the right one's first.
            let sends = [(peers[0], 3), (peers[1], 2)];
            let done_ns = sends
                .iter()
                .map(|&(src, place)| entry_ns(src, place))
                .fold(entry_ns(number, 4), i64::max)
                + LATENCY_NS;
            for (place, function) in CALLS.into_iter().enumerate() {
                let (start_ns, end_ns) = match place {
                    4 => (entry_ns(number, place), done_ns),
                    5 => (done_ns + CALL_NS, starts_ns[iteration + 1]),
                    _ => (entry_ns(number, place), entry_ns(number, place) + CALL_NS),
                };
                let call = Call {
                    rank,
                    call: first + place as u64,
                    function: functions[function],
                    start_ns,
                    duration_ns: Some(end_ns - start_ns),
                    count: 1,
                    bytes: [0, BYTES, 2 * BYTES, 8][function],
                    peer: (place < 4).then_some(peers[place % 2] as i32),
                    tag: (place < 4).then_some(0),
                    comm: (place != 4).then_some(0),
                    site: Some(place as u32),
                    ..Call::default()
                };
                calls.push(call).unwrap();
            }
            for (receive, (src, send)) in (0..).zip(sends) {
                let message = Message {
                    src: Rank(src),
                    dst: rank,
                    bytes: BYTES,
                    send_ns: entry_ns(src, send),
                    recv_ns: Some(done_ns),
                    send_call: Some(first + send as u64),
                    send_done_call: Some(first + 4),
                    recv_call: Some(first + receive),
                    recv_done_call: Some(first + 4),
                    ..Message::default()
                };
                messages.push(message).unwrap();
            }
            let (instance, call, function) = (iteration as u64, first + 5, functions[3]);
            collectives
                .push(Collective {
                    rank,
                    instance,
                    function,
                    call,
                    done_call: Some(call),
                    ..Collective::default()
                })
                .unwrap();
        }
        for written in [calls.finish(), messages.finish(), collectives.finish()] {
            written.unwrap();
        }
    }
}
