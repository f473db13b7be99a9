//! Reads a trace's tables into a [`Replay`].

use rankscope_calls::{Class, FUNCTIONS, Function};
use rankscope_graph::communicators::Communicators;
use rankscope_text::format::count;
use rankscope_trace::polls::POLL_GAP_NS;
use rankscope_trace::rows::{Call, Collective, Message, Region, SendMode};
use rankscope_trace::{Category, Label, Rank, Trace, TraceError};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Act, Block, Kind, Meeting, RankScript, Replay};
use crate::SimulationError;
use crate::collectives::{Algorithm, Volume, test_name};
use crate::engine::{Key, Protocol};

const MOST_CALLS: u64 = 200_000_000;

type Functions = FxHashMap<Label, &'static Function>;

fn known_functions() -> Functions {
    FUNCTIONS.iter().map(|it| (it.name.into(), it)).collect()
}

impl Replay {
    fn empty(trace: &Trace) -> Result<Self, SimulationError> {
        let meta = trace.meta();
        if trace.table::<Call>()?.rows() > MOST_CALLS {
            let cause = format!("it has more calls than the limit of {}", count(MOST_CALLS));
            return Err(SimulationError::file(trace.dir(), cause, "record fewer steps"));
        }
        let ranks =
            meta.ranks.iter().map(|_| RankScript { load: 1.0, ..RankScript::default() }).collect();
        let (meetings, members, notes) = Default::default();
        Ok(Self {
            meta: meta.clone(),
            ranks,
            meetings,
            comms: Communicators::of(trace)?,
            members,
            notes,
        })
    }

    /// Enough to write it with new times, but not to play it.
    pub(super) fn calls_of(trace: &Trace) -> Result<Self, SimulationError> {
        let mut it = Self::empty(trace)?;
        it.read_calls(trace, &known_functions())?;
        Ok(it)
    }

    pub fn of(trace: &Trace) -> Result<Self, SimulationError> {
        if trace.meta().totals_from_ns().is_some() {
            let cause = "it has only totals for the end of the run, which cannot be replayed";
            return Err(SimulationError::file(
                trace.dir(),
                cause,
                "record fewer steps, or onto a larger disk",
            ));
        }
        let (mut it, meta, functions) = (Self::empty(trace)?, trace.meta(), known_functions());
        let (read, messages) =
            rayon::join(|| it.read_calls(trace, &functions), || read_messages(trace));
        let ((), (acts, halves)) = (read?, messages?);
        it.ranks.iter_mut().zip(acts).for_each(|(rank, acts)| rank.acts = acts);
        let partial = it.read_collectives(trace, &functions)?;
        it.ranks.par_iter_mut().for_each(RankScript::settle);
        let has = |category| meta.functions.iter().any(|it| it.category == category);
        let is_threaded = it
            .ranks
            .iter()
            .any(|rank| rank.blocks.iter().any(|it| it.thread != rank.blocks[0].thread));
        let mut is_paused = false;
        trace.table::<Region>()?.scan(Some(&["name", "kind"]), |it| {
            is_paused |= it.name == Region::PAUSED && it.kind == Region::TRACER
        })?;
        let fate = if meta.emulated {
            "take no time, so the prediction is too low"
        } else {
            "keep their recorded times"
        };
        let notes = [
            (is_paused, "The tracer was paused, and that time counts as computation.".to_owned()),
            (halves + partial > 0, format!("Messages or collectives lack an end in the trace ({}); their calls {fate}.", count(halves + partial))),
            (meta.filtered, "A filter left calls out of the trace, and their time counts as computation.".to_owned()),
            (meta.is_crowded() && !meta.emulated, "Threads outnumbered processors, so computation includes others' turns; use `record --emulate`.".to_owned()),
            (has(Category::OneSided) || has(Category::Io), format!("One-sided and file calls {fate}.")),
            (is_threaded, "Threads that call MPI are replayed apart, without the order between them.".to_owned()),
        ];
        it.notes = notes.into_iter().filter(|it| it.0).map(|it| it.1).collect();
        Ok(it)
    }

    fn read_calls(&mut self, trace: &Trace, functions: &Functions) -> Result<(), TraceError> {
        let kind = |it: &rankscope_trace::Function| match (
            functions.get(&it.name).map(|it| it.class),
            it.category,
        ) {
            (Some(Class::Init), _) => Kind::Init,
            (Some(Class::Finalize), _) => Kind::Finalize,
            // The receive that follows a probe does its waiting.
            (Some(Class::Probe), _) | (_, Category::Poll) => Kind::Poll,
            (_, Category::Other) => Kind::Local,
            _ => Kind::Fixed,
        };
        let kinds: FxHashMap<_, _> =
            self.meta.functions.iter().map(|it| (it.name, kind(it))).collect();
        let columns = [
            "rank",
            "thread",
            "function",
            "start_ns",
            "duration_ns",
            "span_ns",
            "count",
            "depth",
            "cpu_ns",
        ];
        // Of this rank's threads: when the last call ended.
        let (mut free_ns, mut current) = (FxHashMap::default(), None);
        trace.table::<Call>()?.scan(Some(&columns), |call| {
            let Some((rank, info)) =
                self.ranks.get_mut(call.rank.index()).zip(self.meta.ranks.get(call.rank.index()))
            else {
                return;
            };
            if current.replace(call.rank) != Some(call.rank) {
                free_ns.clear();
            }
            let (start_ns, end_ns) =
                (call.start_ns, call.end_ns().unwrap_or(info.to_ns).max(call.start_ns));
            let mut block =
                Block { thread: call.thread, kind: Kind::Nested, start_ns, end_ns, compute_ns: 0 };
            if call.depth == 0 {
                let first_ns =
                    self.meta.begin_ns.max(if rank.blocks.is_empty() { info.from_ns } else { 0 });
                let gap_ns = start_ns
                    .saturating_sub(free_ns.insert(call.thread, end_ns).unwrap_or(first_ns))
                    .max(0);
                block.kind = kinds.get(&call.function).copied().unwrap_or(Kind::Fixed);
                block.compute_ns = match self.meta.emulated {
                    true => call.cpu_ns.unwrap_or(0).cast_signed(),
                    false => gap_ns + call.computing_ns(),
                };
            }
            rank.blocks.push(block);
        })
    }

    /// Returns how many lack a member.
    fn read_collectives(
        &mut self,
        trace: &Trace,
        functions: &Functions,
    ) -> Result<u64, TraceError> {
        let (mut numbers, mut tests, mut parts) =
            (FxHashMap::default(), FxHashMap::default(), Vec::new());
        trace.table::<Collective>()?.scan(None, |row| {
            let (function, size) =
                (functions.get(&row.function).copied(), self.comms.size(row.comm));
            let position = |rank| self.comms.position(row.comm, rank).filter(|&it| it < size);
            let block =
                self.ranks.get(row.rank.index()).and_then(|it| it.blocks.get(row.call as usize));
            let (Some(block), Some(done), Some(own)) =
                (block.filter(|it| it.kind != Kind::Nested), row.done_call, position(row.rank))
            else {
                return;
            };
            let number =
                *numbers.entry((row.comm, row.persistent, row.instance)).or_insert_with(|| {
                    let members = self
                        .members
                        .entry(row.comm)
                        .or_insert_with(|| self.comms.members(row.comm).map(|it| it.0.0).collect());
                    let is_plain = members.len() == size as usize
                        && !self.comms.is_inter(row.comm)
                        && !self.comms.has_outsiders(row.comm);
                    let (algorithm, test) = *tests.entry(row.function).or_insert_with(|| {
                        (function.and_then(Algorithm::of), test_name(row.function, function))
                    });
                    let root = row.root.and_then(position).unwrap_or(0);
                    self.meetings.push(Meeting {
                        comm: row.comm,
                        algorithm: algorithm.filter(|_| is_plain),
                        test,
                        root,
                        members: 0,
                        least_ns: i64::MAX,
                    });
                    self.meetings.len() as u32 - 1
                });
            let meeting = &mut self.meetings[number as usize];
            (meeting.members, meeting.least_ns) =
                (meeting.members + 1, meeting.least_ns.min(block.end_ns - block.start_ns));
            let neighbours = self.comms.neighbours(row.comm, row.rank, true).len();
            let volume = Volume {
                sent: row.bytes_sent,
                received: row.bytes_received,
                is_root: row.root == Some(row.rank),
            };
            let bytes = function.map_or(0, |it| volume.block(it, size, neighbours));
            parts.push((row.rank, [row.call, done].map(|it| it as u32), number, own, bytes));
        })?;
        let is_whole = |meeting: &Meeting| meeting.members == self.comms.size(meeting.comm);
        for (rank, [call, done], meeting, position, block) in
            parts.into_iter().filter(|it| is_whole(&self.meetings[it.2 as usize]))
        {
            let acts = &mut self.ranks[rank.index()].acts;
            acts.push((call, Act::Begin { meeting, position, block, blocks: call == done }));
            acts.extend((call != done).then_some((done, Act::End(meeting))));
        }
        Ok(self.meetings.iter().filter(|it| !is_whole(it)).count() as u64)
    }
}

type Acts = Vec<Vec<(u32, Act)>>;

/// By rank; and how many messages lack an end.
fn read_messages(trace: &Trace) -> Result<(Acts, u64), TraceError> {
    let (mut acts, mut halves, mut number): (Acts, _, _) =
        (vec![Vec::new(); trace.meta().ranks.len()], 0, 0);
    let columns = [
        "src",
        "dst",
        "bytes",
        "mode",
        "send_call",
        "send_done_call",
        "recv_call",
        "recv_done_call",
    ];
    trace.table::<Message>()?.scan(Some(&columns), |it| {
        let (Some(send), Some(receive), true) =
            (it.send_call, it.recv_done_call, it.src.max(it.dst).index() < acts.len())
        else {
            return halves += 1;
        };
        number += 1;
        let key = Key { src: it.src.0, dst: it.dst.0, number };
        let protocol = match it.mode {
            SendMode::Synchronous => Protocol::Rendezvous,
            SendMode::Buffered | SendMode::Ready => Protocol::Eager,
            SendMode::Standard | SendMode::Partitioned => Protocol::BySize,
        };
        let mut add = |rank: Rank, call: Option<u64>, act| {
            acts[rank.index()].extend(call.map(|call| (call as u32, act)))
        };
        add(it.src, Some(send), Act::Send(key, it.bytes, protocol));
        add(it.src, it.send_done_call, Act::EndSend(key));
        add(it.dst, it.recv_call.or(Some(receive)), Act::Post(key));
        add(it.dst, Some(receive), Act::EndReceive(key));
    })?;
    Ok((acts, halves))
}

impl RankScript {
    /// Sorts the acts, and takes the gaps out of loops that only poll.
    fn settle(&mut self) {
        let order = |act: &Act| match act {
            Act::Post(_) => 0,
            Act::Send(..) => 1,
            Act::Begin { .. } => 2,
            Act::EndSend(_) => 3,
            Act::EndReceive(_) | Act::End(_) => 4,
        };
        self.acts.sort_by_key(|(call, act)| (*call, order(act)));
        for call in 1..self.blocks.len() {
            let (last, own) = (self.blocks[call - 1], &mut self.blocks[call]);
            let gap_ns = own.start_ns.saturating_sub(last.end_ns);
            if (last.kind, own.kind, last.thread) == (Kind::Poll, Kind::Poll, own.thread)
                && gap_ns <= POLL_GAP_NS
                && self.acts.binary_search_by_key(&(call as u32 - 1), |it| it.0).is_err()
            {
                own.compute_ns = (own.compute_ns - gap_ns).max(0);
            }
        }
    }
}
