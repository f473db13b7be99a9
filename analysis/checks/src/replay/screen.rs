//! Clears a faultless run without holding its graph in memory.
//!
//! It replays the run with no buffering, a page of each rank at a time, by rules that are at least as
//! strict as those of the checks that explain a fault: a call waits for all its ends as it is entered,
//! and every collective for all members. If all ranks reach their ends, those checks would find nothing.

use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::Function;
use rankscope_graph::hash;
use rankscope_graph::pages::{End, Page, Pages, Sorter};
use rankscope_graph::rules::Protocol;
use rankscope_graph::tape::Varints;
use rankscope_trace::rows::Collective;
use rankscope_trace::{Rank, TraceError, view};
use rankscope_work::Steps;
use rustc_hash::FxHashMap;

use super::mismatches::blocks;
use crate::context::Context;

view! {
    Transfer of messages { src, dst, mode, send_call, send_done_call, recv_call, recv_done_call, probe_call, any_source }
}

/// Of hashes and sums, so that their differences fit in a number on a page.
const BITS: u32 = 56;

#[derive(Clone, Copy, Default, PartialEq)]
enum Act {
    /// For the rank `who` to enter its call `number`.
    #[default]
    Await,
    /// The collective `number`, which has `who` members.
    Join,
    Leave,
}

#[derive(Clone, Copy, Default)]
struct Need {
    act: Act,
    who: u32,
    number: u64,
    contents: Contents,
}

/// A hash of what all members must agree on; the datatype, or 0; and what must add up to 0.
type Contents = [u64; 3];

impl End for Need {
    type Earlier = [u64; 6];

    #[inline(always)]
    fn write(&self, earlier: &mut [u64; 6], out: &mut Varints) {
        out.put_step(self.number, &mut earlier[self.act as usize], (self.act as u64, 2));
        out.put(self.who.into());
        if self.act == Act::Join {
            self.contents
                .iter()
                .zip(&mut earlier[3..])
                .for_each(|(&word, last)| out.put_step(word, last, (0, 0)));
        }
    }

    #[inline(always)]
    fn read(earlier: &mut [u64; 6], from: &mut Varints) -> Self {
        let (word, who) = (from.get(), from.get() as u32);
        let act = [Act::Await, Act::Join, Act::Leave][word as usize & 3];
        let number = Varints::take_step(word >> 2, &mut earlier[act as usize]);
        let contents = match act {
            Act::Join => [3, 4, 5].map(|at| Varints::take_step(from.get(), &mut earlier[at])),
            _ => Contents::default(),
        };
        Self { act, who, number, contents }
    }
}

/// False if the run may have a mismatched collective, an unsafe send or a message race.
pub fn is_faultless(context: &Context) -> Result<bool, TraceError> {
    if !context.called(Function::is_matched_probe).is_empty() {
        return Ok(false);
    }
    let is_doubtful = AtomicBool::new(false);
    let doubt_unless = |is_plain: bool| _ = (!is_plain).then(|| is_doubtful.store(true, Relaxed));
    let pages = Pages::sort(
        context.trace,
        &Steps::default(),
        |sorter, _, row| doubt_unless(add_message(sorter, row)),
        |sorter, row| doubt_unless(add_part(context, sorter, row)),
    )?;
    // A damaged table may name any call.
    let most_calls = context.most_rows()? + (1 << 16);
    if is_doubtful.into_inner() || context.ranks().any(|rank| pages.calls(rank) > most_calls) {
        return Ok(false);
    }
    let ranks = Vec::from_iter(
        context.ranks().map(|rank| Progress { calls: pages.calls(rank), ..Progress::default() }),
    );
    Screen { pages: &pages, ready: context.ranks().collect(), ranks, open: FxHashMap::default() }
        .play()
}

/// False for a message that only the full replay can judge.
#[inline(always)]
fn add_message(sorter: &mut Sorter<Need>, row: &Transfer) -> bool {
    let awaits = |rank: Rank, number| Need { who: rank.0, number, ..Need::default() };
    if let Some((send, arrival)) = row.send_call.zip(row.recv_done_call) {
        sorter.add(row.dst, arrival, awaits(row.src, send));
    }
    if let Some((done, receive)) = row.send_done_call.zip(row.recv_call)
        && Protocol::of_message(row.mode).waits_for_receive(false)
    {
        sorter.add(row.src, done, awaits(row.dst, receive));
    }
    !row.any_source && row.probe_call.is_none()
}

/// False if the part disagrees with itself.
fn add_part(context: &Context, sorter: &mut Sorter<Need>, row: &Collective) -> bool {
    let short = |word: u64| word % (1 << BITS);
    let mut sizes = blocks(
        context,
        (row.function, row.comm),
        row.root == Some(row.rank),
        [row.bytes_sent, row.bytes_received],
    );
    let size = sizes.next();
    let agreed =
        hash((row.function, row.root, size, row.operator, row.in_place && row.root.is_none()));
    let datatype = row.send_type.or(row.recv_type);
    let sum =
        row.size_sum.unwrap_or(0).wrapping_add(row.type_sum.unwrap_or(0).wrapping_mul(hash(0) | 1));
    let join = Need {
        act: Act::Join,
        who: context.comms.size(row.comm),
        number: short(hash((row.comm, row.persistent)).wrapping_add(row.instance)),
        contents: [short(agreed), datatype.map_or(0, |id| u64::from(id) + 1), short(sum)],
    };
    sorter.add(row.rank, row.call, join);
    row.done_call.inspect(|&call| sorter.add(row.rank, call, Need { act: Act::Leave, ..join }));
    sizes.all(|other| Some(other) == size) && row.recv_type.is_none_or(|id| Some(id) == datatype)
}

#[derive(Default)]
struct Progress {
    /// It has entered so many, and needs nothing from `calls` on.
    entered: u64,
    calls: u64,
    /// How many needs of the last of those are met.
    met: usize,
    page: Page<Need>,
    /// The ranks that wait for it, each with the call that it must enter.
    waiters: Vec<(u64, Rank)>,
}

/// A collective that some members have yet to join.
struct Open {
    lacking: u32,
    contents: Contents,
    waiters: Vec<Rank>,
}

struct Screen<'a> {
    pages: &'a Pages,
    ranks: Vec<Progress>,
    ready: Vec<Rank>,
    open: FxHashMap<u64, Open>,
}

impl Screen<'_> {
    fn play(mut self) -> Result<bool, TraceError> {
        while let Some(rank) = self.ready.pop() {
            let mut page = std::mem::take(&mut self.ranks[rank.index()].page);
            if !self.advance(rank, &mut page)? {
                return Ok(false);
            }
            let own = &mut self.ranks[rank.index()];
            own.page = page;
            let entered = own.entered;
            self.ready.extend(
                own.waiters.extract_if(.., |waiter| waiter.0 < entered).map(|waiter| waiter.1),
            );
        }
        Ok(self.open.is_empty() && self.ranks.iter().all(|own| own.entered == u64::MAX))
    }

    /// Runs a rank until it must wait. False if a collective's members disagree.
    fn advance(&mut self, rank: Rank, page: &mut Page<Need>) -> Result<bool, TraceError> {
        let Progress { mut entered, calls, mut met, .. } = self.ranks[rank.index()];
        loop {
            if let Some(call) = entered.checked_sub(1) {
                for need in &page.of_calls(call, 1)[met..] {
                    let is_ours = need.who == rank.0 && need.number < entered;
                    if !(need.act == Act::Await && is_ours) && self.must_wait(rank, need) {
                        let own = &mut self.ranks[rank.index()];
                        (own.entered, own.met) = (entered, met);
                        return Ok(true);
                    }
                    met += 1;
                }
            }
            if entered >= calls {
                self.ranks[rank.index()].entered = u64::MAX;
                return Ok(true);
            }
            page.turn_to(self.pages, rank, entered)?;
            if !page
                .of_calls(entered, 1)
                .iter()
                .all(|need| need.act != Act::Join || self.join(need))
            {
                return Ok(false);
            }
            (entered, met) = (entered + 1, 0);
        }
    }

    /// If so, it is made ready once the need is met.
    #[inline(always)]
    fn must_wait(&mut self, rank: Rank, &Need { act, who, number, .. }: &Need) -> bool {
        match act {
            Act::Await => {
                let other =
                    self.ranks.get_mut(who as usize).filter(|other| other.entered <= number);
                other.map(|other| other.waiters.push((number, rank))).is_some()
            }
            Act::Leave => self.open.get_mut(&number).map(|open| open.waiters.push(rank)).is_some(),
            Act::Join => false,
        }
    }

    fn join(
        &mut self,
        &Need { who, number, contents: [agreed, datatype, part], .. }: &Need,
    ) -> bool {
        let new = Open { lacking: who, contents: [agreed, datatype, 0], waiters: Vec::new() };
        let mut entry = match self.open.entry(number) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(new),
        };
        let Open { lacking, contents: [first, known, sum], .. } = entry.get_mut();
        let agrees =
            *first == agreed && (datatype == *known || datatype.min(*known) == 0) && *lacking > 0;
        (*known, *sum, *lacking) =
            (datatype.max(*known), (*sum + part) % (1 << BITS), lacking.saturating_sub(1));
        let is_balanced = *lacking > 0 || *sum == 0;
        if *lacking == 0 {
            self.ready.extend(entry.remove().waiters);
        }
        agrees && is_balanced
    }
}
