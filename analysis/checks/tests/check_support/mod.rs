//! Random MPI programs, an explorer of all their executions that follows the standard's matching
//! rules step by step, and the trace of one execution.

use std::collections::{BTreeSet, HashSet};

use proptest::prelude::*;
use rankscope_trace::rows::{ANY, Call, Collective, Members, Message, SendMode, SiteFrame};
use rankscope_trace::{
    Category, Ending, FORMAT_VERSION, Function, Meta, Rank, RankInfo, Trace, write_table,
};
use tempfile::TempDir;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Op {
    Send {
        to: usize,
        tag: i32,
        synchronous: bool,
    },
    Receive {
        from: i32,
        tag: i32,
        blocking: bool,
    },
    /// For the receive at this place.
    Wait(usize),
    Collective {
        function: &'static str,
        root: usize,
        bytes: u64,
    },
}

pub type Program = Vec<Vec<Op>>;
/// A rank, and a place in its program.
pub type At = (usize, usize);
/// Pairs of a receive and a send.
pub type Matches = BTreeSet<(At, At)>;

#[derive(Clone, Copy)]
pub struct Features {
    pub wildcards: bool,
    pub nonblocking: bool,
    pub synchronous: bool,
}

pub fn programs(features: Features) -> impl Strategy<Value = Program> {
    let step = (0..14usize, [0..12usize, 0..12], 0..2, any::<[u8; 4]>());
    (3..5usize, prop::collection::vec(step, 2..10)).prop_map(move |(ranks, steps)| {
        // Each operation has a time, by which its rank's are sorted.
        let mut timed = vec![Vec::new(); ranks];
        for (time, (kind, [a, b], tag, dice)) in (0..).step_by(10).zip(steps) {
            let (src, dst, roll) =
                (a % ranks, (a + 1 + b % (ranks - 1)) % ranks, |die: usize, sides| {
                    dice[die] % sides == 0
                });
            if let Some(&function) = ["MPI_Barrier", "MPI_Bcast", "MPI_Reduce", "MPI_Scan"]
                .get(kind)
                .filter(|_| dice[3] < 160)
            {
                let bytes = if roll(0, 4) || function == "MPI_Barrier" { 0 } else { 8 };
                timed.iter_mut().for_each(|ops| {
                    ops.push((time, time, Op::Collective { function, root: src, bytes }))
                });
                continue;
            }
            timed[src].push((
                time,
                time,
                Op::Send { to: dst, tag, synchronous: features.synchronous && roll(0, 3) },
            ));
            let from = if features.wildcards && !roll(1, 3) { ANY } else { src as i32 };
            let tag = if features.wildcards && roll(1, 4) { ANY } else { tag };
            let (blocking, late) =
                (!features.nonblocking || roll(2, 2), time + 1 + i32::from(dice[3] % 4) * 10);
            timed[dst].push((
                if blocking { late } else { time - 15 },
                time,
                Op::Receive { from, tag, blocking },
            ));
            timed[dst].extend((!blocking).then_some((late, time, Op::Wait(0))));
        }
        let in_order = |mut ops: Vec<(i32, i32, Op)>| {
            ops.sort_by_key(|op| op.0);
            let receive = |id| ops.iter().position(|op| op.1 == id).unwrap();
            ops.iter()
                .map(|&(_, id, op)| if op == Op::Wait(0) { Op::Wait(receive(id)) } else { op })
                .collect()
        };
        timed.into_iter().map(in_order).collect()
    })
}

/// Each rank has entered the operation at its place, and completed those before it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    places: Vec<usize>,
    matches: Matches,
}

pub struct Explorer<'a> {
    pub program: &'a Program,
    /// Else every send and every collective is synchronous.
    pub buffers: bool,
}

impl Explorer<'_> {
    fn entered(&self, state: &State, rank: usize) -> impl Iterator<Item = (At, Op)> {
        self.program[rank]
            .iter()
            .enumerate()
            .take(state.places[rank] + 1)
            .map(move |(at, op)| ((rank, at), *op))
    }

    fn can_complete(&self, state: &State, rank: usize) -> bool {
        let is_matched = |at| state.matches.iter().any(|pair| pair.0 == at || pair.1 == at);
        let here = (rank, state.places[rank]);
        let collectives = |rank| {
            self.entered(state, rank)
                .filter(|entered| matches!(entered.1, Op::Collective { .. }))
                .count()
        };
        match self.program[rank].get(here.1) {
            None => false,
            Some(&Op::Send { synchronous, .. }) => {
                (self.buffers && !synchronous) || is_matched(here)
            }
            Some(&Op::Receive { blocking, .. }) => !blocking || is_matched(here),
            Some(&Op::Wait(receive)) => is_matched((rank, receive)),
            Some(&Op::Collective { function, root, bytes }) => {
                (0..self.program.len()).all(|other| {
                    let is_needed = match function {
                        "MPI_Bcast" => bytes > 0 && other == root,
                        "MPI_Reduce" => bytes > 0 && rank == root,
                        "MPI_Scan" => bytes > 0 && other < rank,
                        _ => true,
                    };
                    (self.buffers && !is_needed) || collectives(other) >= collectives(rank)
                })
            }
        }
    }

    /// No message overtakes another of its sender, and no receive another of its rank.
    fn possible_matches(&self, state: &State) -> Vec<(At, At)> {
        let open = (0..self.program.len()).flat_map(|rank| self.entered(state, rank));
        let open: Vec<_> = open
            .filter(|(at, _)| state.matches.iter().all(|pair| pair.0 != *at && pair.1 != *at))
            .collect();
        let mut fitting = Vec::new();
        for (&(receive, a), &(send, b)) in
            open.iter().flat_map(|a| open.iter().map(move |b| (a, b)))
        {
            if let (Op::Receive { from, tag: wanted, .. }, Op::Send { to, tag, .. }) = (a, b)
                && to == receive.0
                && [ANY, send.0 as i32].contains(&from)
                && [ANY, tag].contains(&wanted)
            {
                fitting.push((receive, send));
            }
        }
        let precedes = |a: &(At, At), b: &(At, At)| {
            (a.0 == b.0 && a.1.0 == b.1.0 && a.1 < b.1) || (a.1 == b.1 && a.0 < b.0)
        };
        fitting
            .iter()
            .copied()
            .filter(|pair| !fitting.iter().any(|other| precedes(other, pair)))
            .collect()
    }

    /// Makes every match that `follows` allows, in every order. Returns the ways to finish, and
    /// whether there is one to get stuck.
    pub fn explore(&self, mut follows: impl FnMut(At, At) -> bool) -> (BTreeSet<Matches>, bool) {
        let mut open = vec![State { places: vec![0; self.program.len()], matches: Matches::new() }];
        let (mut seen, mut finished, mut hangs) = (HashSet::new(), BTreeSet::new(), false);
        while let Some(mut state) = open.pop() {
            // Going on never takes a possibility away.
            while let Some(rank) =
                (0..self.program.len()).find(|&rank| self.can_complete(&state, rank))
            {
                state.places[rank] += 1;
            }
            if !seen.insert(state.clone()) {
                continue;
            }
            if state.places.iter().zip(self.program).all(|(&place, ops)| place == ops.len()) {
                finished.insert(state.matches.clone());
            } else {
                hangs |= self.possible_matches(&state).is_empty();
            }
            for pair in
                self.possible_matches(&state).into_iter().filter(|pair| follows(pair.0, pair.1))
            {
                open.push(state.clone());
                open.last_mut().unwrap().matches.insert(pair);
            }
        }
        (finished, hangs)
    }
}

pub fn site((rank, place): At) -> String {
    format!("r{rank}.c:{place}")
}

pub fn trace(program: &Program, matches: &Matches) -> (TempDir, Trace) {
    let dir = TempDir::new().unwrap();
    let ops: Vec<_> = (0..program.len())
        .flat_map(|rank| program[rank].iter().enumerate().map(move |(at, op)| ((rank, at), *op)))
        .collect();
    let rank = |rank: usize| Rank(rank as u32);
    let name = |op| match op {
        Op::Send { synchronous, .. } => ["MPI_Send", "MPI_Ssend"][usize::from(synchronous)],
        Op::Receive { blocking, .. } => ["MPI_Irecv", "MPI_Recv"][usize::from(blocking)],
        Op::Wait(_) => "MPI_Wait",
        Op::Collective { function, .. } => function,
    };
    let calls = (0..).zip(&ops).map(|(site, &(at, op))| Call {
        rank: rank(at.0),
        call: at.1 as u64,
        function: name(op).into(),
        start_ns: 10 * at.1 as i64,
        duration_ns: Some(5),
        site: Some(site),
        ..Call::default()
    });
    write_table(dir.path(), calls).unwrap();
    let frames = (0..).zip(&ops).map(|(site, (at, _))| SiteFrame {
        site,
        file: Some(format!("r{}.c", at.0).into()),
        line: Some(at.1 as u32),
        ..SiteFrame::default()
    });
    write_table(dir.path(), frames).unwrap();
    let messages = matches.iter().map(|&((dst, receive), (src, send))| {
        let (Op::Receive { from, tag: wanted, .. }, Op::Send { tag, synchronous, .. }) =
            (program[dst][receive], program[src][send])
        else {
            unreachable!()
        };
        let done = program[dst].iter().position(|op| *op == Op::Wait(receive)).unwrap_or(receive);
        let [send_call, send_done_call, recv_call, recv_done_call] =
            [send, send, receive, done].map(|at| Some(at as u64));
        Message {
            src: rank(src),
            dst: rank(dst),
            tag,
            recv_ns: Some(0),
            send_call,
            send_done_call,
            recv_call,
            recv_done_call,
            mode: if synchronous { SendMode::Synchronous } else { SendMode::Standard },
            any_source: from == ANY,
            any_tag: wanted == ANY,
            ..Message::default()
        }
    });
    write_table(dir.path(), messages).unwrap();
    let mut instances = vec![0; program.len()];
    let collectives = ops.iter().filter_map(|&((own, place), op)| {
        let Op::Collective { function, root, bytes } = op else { return None };
        let (root, [sends, receives]) = match function {
            "MPI_Bcast" => (Some(rank(root)), [own == root, own != root]),
            "MPI_Reduce" => (Some(rank(root)), [true, own == root]),
            _ => (None, [true; 2]),
        };
        instances[own] += 1;
        Some(Collective {
            rank: rank(own),
            instance: instances[own] - 1,
            function: function.into(),
            call: place as u64,
            done_call: Some(place as u64),
            root,
            bytes_sent: bytes * u64::from(sends),
            bytes_received: bytes * u64::from(receives),
            ..Collective::default()
        })
    });
    write_table(dir.path(), collectives).unwrap();
    let world = Members {
        count: program.len() as u32,
        first: Some(Rank(0)),
        stride: 1,
        ..Members::default()
    };
    write_table(dir.path(), [world]).unwrap();
    let info = RankInfo {
        host: Some(0),
        threads: 1,
        complete: true,
        ending: Ending::Finished,
        has_every_call: true,
        ..RankInfo::default()
    };
    let names = BTreeSet::from_iter(ops.iter().map(|entered| name(entered.1)));
    let meta = Meta {
        format_version: FORMAT_VERSION,
        complete: true,
        ranks: vec![info; program.len()],
        functions: names
            .into_iter()
            .map(|name| Function { name: name.into(), category: Category::Other })
            .collect(),
        ..Meta::default()
    };
    meta.write(dir.path()).unwrap();
    let trace = Trace::open(dir.path()).unwrap();
    (dir, trace)
}
