//! Random runs, written straight into tables.

use std::path::Path;

use proptest::prelude::*;
use rankscope_trace::rows::*;
use rankscope_trace::{Ending, FORMAT_VERSION, Host, Meta, Rank, RankInfo, Trace, write_table};

const RANKS: u32 = 3;

#[derive(Debug, Clone)]
pub enum Action {
    /// Whether each end blocks.
    Message {
        src: u32,
        dst: u32,
        tag: i32,
        comm: u32,
        bytes: u64,
        blocks: [bool; 2],
    },
    Wait(u32),
    Broadcast {
        root: u32,
        comm: u32,
    },
    Polls(u32, u64),
    /// On a rank's thread.
    Sample(u32, u32),
    /// Around a call with another inside, on a second thread.
    Region(u32, String),
}

pub fn actions() -> impl Strategy<Value = Vec<Action>> {
    let message = (
        0..RANKS,
        0..RANKS,
        0..2,
        0..2_u32,
        prop_oneof![0..9_u64, 0..1_u64 << 40],
        any::<[bool; 2]>(),
    );
    let action = prop_oneof![
        5 => message.prop_map(|(src, dst, tag, comm, bytes, blocks)| Action::Message { src, dst, tag, comm, bytes, blocks }),
        1 => (0..RANKS).prop_map(Action::Wait),
        1 => (0..RANKS, 0..2_u32).prop_map(|(rank, thread)| Action::Sample(rank, thread)),
        1 => (0..RANKS, 0..2_u32).prop_map(|(root, comm)| Action::Broadcast { root, comm }),
        1 => (0..RANKS, 2..1000_u64).prop_map(|(rank, count)| Action::Polls(rank, count)),
        1 => (0..RANKS, "(MPI_Send|VALUES|[ ,\"=\\\\\n\r\tnué{}.\\[\\]]{0,8})").prop_map(|(rank, name)| Action::Region(rank, name)),
    ];
    prop::collection::vec(action, 0..40)
}

#[derive(Default)]
pub struct Run {
    pub calls: Vec<Call>,
    pub messages: Vec<Message>,
    pub collectives: Vec<Collective>,
    pub regions: Vec<Region>,
    pub samples: Vec<Sample>,
    now_ns: i64,
    gap_ns: i64,
}

impl Run {
    pub fn of(actions: &[Action], gap_ns: i64) -> Self {
        let mut run = Self { gap_ns, ..Self::default() };
        (0..RANKS).for_each(|rank| _ = run.call(rank, "MPI_Init", Call::default()));
        actions.iter().for_each(|action| run.add(action));
        for rank in 0..RANKS {
            run.add(&Action::Wait(rank));
            run.call(rank, "MPI_Finalize", Call::default());
        }
        run.calls.sort_by_key(|row| row.rank);
        run.messages.sort_by_key(|row| row.dst);
        run.collectives.sort_by_key(|row| row.rank);
        run.regions.sort_by_key(|row| row.rank);
        run.samples.sort_by_key(|row| (row.rank, row.thread));
        run
    }

    fn call(&mut self, rank: u32, function: &str, rest: Call) -> Call {
        let (rank, start_ns) = (Rank(rank), self.now_ns + self.gap_ns);
        let call = self.calls.iter().filter(|call| call.rank == rank).count() as u64;
        self.calls.push(Call {
            rank,
            call,
            function: function.into(),
            start_ns,
            duration_ns: Some(5),
            count: rest.count.max(1),
            ..rest
        });
        self.now_ns = self.calls[self.calls.len() - 1].end_ns().unwrap();
        self.calls[self.calls.len() - 1]
    }

    fn add(&mut self, action: &Action) {
        match *action {
            Action::Message { src, dst, tag, comm, bytes, blocks } => {
                let to = |peer: u32, bytes| Call {
                    peer: Some(peer as i32),
                    tag: Some(tag),
                    comm: Some(comm),
                    bytes,
                    ..Call::default()
                };
                let send = self.call(
                    src,
                    if blocks[0] { "MPI_Send" } else { "MPI_Isend" },
                    to(dst, bytes),
                );
                let receive = self.call(
                    dst,
                    if blocks[1] { "MPI_Recv" } else { "MPI_Irecv" },
                    to(src, if blocks[1] { bytes } else { 0 }),
                );
                self.messages.push(Message {
                    src: send.rank,
                    dst: receive.rank,
                    tag,
                    comm,
                    bytes,
                    send_ns: send.start_ns,
                    recv_ns: receive.end_ns().filter(|_| blocks[1]),
                    send_call: Some(send.call),
                    send_done_call: blocks[0].then_some(send.call),
                    recv_call: Some(receive.call),
                    recv_done_call: blocks[1].then_some(receive.call),
                    ..Message::default()
                });
            }
            Action::Wait(rank) => {
                let is_open =
                    |message: &Message| message.dst.0 == rank && message.recv_ns.is_none();
                let bytes = self
                    .messages
                    .iter()
                    .filter(|message| is_open(message))
                    .map(|message| message.bytes)
                    .sum();
                let wait = self.call(rank, "MPI_Waitall", Call { bytes, ..Call::default() });
                for message in &mut self.messages {
                    message.send_done_call =
                        message.send_done_call.or((message.src.0 == rank).then_some(wait.call));
                    if is_open(message) {
                        (message.recv_ns, message.recv_done_call) =
                            (wait.end_ns(), Some(wait.call));
                    }
                }
            }
            Action::Broadcast { root, comm } => {
                let instance = (self.collectives.iter().filter(|row| row.comm == comm).count()
                    / RANKS as usize) as u64;
                for rank in 0..RANKS {
                    let Call { rank, call, function, .. } = self.call(
                        rank,
                        "MPI_Bcast",
                        Call {
                            peer: Some(root as i32),
                            comm: Some(comm),
                            bytes: 8,
                            ..Call::default()
                        },
                    );
                    let (bytes_sent, bytes_received) = if rank.0 == root { (8, 0) } else { (0, 8) };
                    let root = Some(Rank(root));
                    self.collectives.push(Collective {
                        rank,
                        comm,
                        persistent: None,
                        instance,
                        function,
                        call,
                        done_call: Some(call),
                        root,
                        bytes_sent,
                        bytes_received,
                        ..Collective::default()
                    });
                }
            }
            Action::Sample(rank, thread) => {
                let (rank, time_ns) = (Rank(rank), self.now_ns);
                let sample = Sample { rank, thread, time_ns, count: 1, ..Sample::default() };
                self.samples.push(Sample { frame: 1, duration_ns: time_ns % 3, ..sample });
            }
            Action::Polls(rank, count) => {
                _ = self.call(
                    rank,
                    "MPI_Testany",
                    Call { count, span_ns: Some(50), ..Call::default() },
                )
            }
            Action::Region(rank, ref name) => {
                let outer = self.call(
                    rank,
                    "MPI_Comm_delete_attr",
                    Call { thread: 1, error: Some(3), ..Call::default() },
                );
                self.calls.push(Call {
                    call: outer.call + 1,
                    start_ns: outer.start_ns + 1,
                    duration_ns: Some(2),
                    depth: 1,
                    ..outer
                });
                let (name, kind) = (name.as_str().into(), Region::USER.into());
                self.regions.push(Region {
                    rank: outer.rank,
                    thread: 1,
                    name,
                    kind,
                    start_ns: outer.start_ns,
                    duration_ns: Some(5),
                    site: None,
                });
            }
        }
    }

    /// Communicator 1 has the ranks in reverse.
    pub fn write(&self, dir: &Path) -> Trace {
        let world = Members { count: RANKS, first: Some(Rank(0)), stride: 1, ..Members::default() };
        let written = [
            write_table(dir, self.calls.clone()),
            write_table(dir, self.messages.clone()),
            write_table(dir, self.collectives.clone()),
            write_table(dir, self.regions.clone()),
            write_table::<State>(dir, []),
            write_table::<CpuWait>(dir, []),
            write_table::<SiteFrame>(dir, []),
            write_table(
                dir,
                [world, Members { comm: 1, first: Some(Rank(RANKS - 1)), stride: -1, ..world }],
            ),
            write_table::<Partner>(dir, []),
            write_table::<Object>(dir, []),
            write_table::<Pending>(dir, []),
        ];
        let root = Frame { function: "main".into(), ..Frame::default() };
        write_table(dir, [root, Frame { frame: 1, parent: Some(0), ..root }]).unwrap();
        write_table(dir, self.samples.clone()).unwrap();
        assert!(written.iter().all(Result::is_ok));
        let rank = RankInfo {
            host: Some(0),
            threads: 2,
            to_ns: self.now_ns,
            complete: true,
            ending: Ending::Finished,
            ..RankInfo::default()
        };
        let meta = Meta {
            format_version: FORMAT_VERSION,
            hosts: vec![Host { name: "host".into(), ..Host::default() }],
            ranks: vec![rank; RANKS as usize],
            ..Meta::default()
        };
        meta.write(dir).unwrap();
        Trace::open(dir).unwrap()
    }
}
