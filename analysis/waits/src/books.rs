//! Keeps each thread's history, traces its waits back, and books them.

use std::sync::mpsc::Receiver;

use rankscope_trace::TraceError;

use super::blame::{Blame, Judge, Side};
use super::history::{Cause, Entry, History, Partner};
use super::ledger::{Account, Ledger, Sum};
use super::wait_log::{Wait, WaitLog, WaitWriter};
use rankscope_graph::{Arrival, Code, Steps, WaitKind};
use rankscope_query::names::Point;
use rankscope_query::{Lanes, Window};

/// A wait is traced back once those at its point add up to this part of all threads' time. Until
/// then it shares the last verdict. That bounds the work, and leaves every long wait exact.
const TRACED_WAITS: i64 = 300_000;

/// Of one lane, in an order in which causes come before their effects.
pub enum Event {
    Ran { code: Code, during: Window, ns: i64 },
    Waited { point: Point, from_ns: i64, to_ns: i64, ns: i64, selected_ns: i64, arrival: Arrival },
    Met { group: u32, members: u32, time_ns: i64, kind: WaitKind },
}

pub type Batch = Vec<(u32, Event)>;

#[derive(Default)]
struct Thread {
    history: History,
    /// Sorted by point and kind.
    accounts: Vec<((Point, WaitKind), Account)>,
}

pub struct Books {
    threads: Vec<Thread>,
    ranks: u32,
    trace_back_ns: i64,
    judge: Judge,
    ledger: Ledger,
    log: WaitWriter,
}

impl Books {
    pub fn new(steps: &Steps, lanes: &Lanes, runtime_ns: i64) -> Self {
        let (is_small, count) = (steps.count() <= TRACED_WAITS as u64, steps.lanes.len());
        Self {
            threads: (0..count).map(|_| Thread::default()).collect(),
            ranks: lanes.ranks() as u32,
            trace_back_ns: if is_small {
                0
            } else {
                (runtime_ns / TRACED_WAITS).saturating_mul(count as i64)
            },
            judge: Judge::default(),
            ledger: Ledger::default(),
            log: WaitWriter::new(count),
        }
    }

    pub fn keep(mut self, batches: Receiver<Batch>) -> Result<(Ledger, WaitLog), TraceError> {
        for batch in batches {
            batch.iter().for_each(|(lane, event)| self.enter(*lane, event));
        }
        for (lane, thread) in (0..).zip(&mut self.threads) {
            for ((point, kind), account) in &mut thread.accounts {
                account.settle((lane, *point, *kind), &mut self.ledger);
            }
        }
        Ok((self.ledger, self.log.finish()?))
    }

    #[inline(always)]
    fn enter(&mut self, lane: u32, event: &Event) {
        let history = &mut self.threads[lane as usize].history;
        match *event {
            Event::Ran { code, during: Window { start_ns, end_ns }, ns } => {
                history.push(Entry {
                    start_ns,
                    end_ns,
                    ns: ns as f32,
                    waited: false,
                    cause: Cause { lane, code },
                });
            }
            Event::Met { group, members, time_ns, kind } => {
                match members == self.ranks && kind != WaitKind::WaitAtOmpBarrier {
                    true => history.all_met_ns = time_ns,
                    false => history.meet(Partner::Group(group), time_ns),
                }
            }
            Event::Waited { point, from_ns, to_ns, ns, selected_ns, ref arrival } => {
                self.wait(
                    lane,
                    point,
                    Window { start_ns: from_ns, end_ns: to_ns },
                    [ns, selected_ns],
                    arrival,
                );
            }
        }
    }

    fn wait(
        &mut self,
        lane: u32,
        point: Point,
        during: Window,
        [ns, selected_ns]: [i64; 2],
        arrival: &Arrival,
    ) {
        let (accounts, key) = (&mut self.threads[lane as usize].accounts, (point, arrival.kind));
        let at = accounts.binary_search_by_key(&key, |it| it.0).unwrap_or_else(|at| {
            accounts.insert(at, (key, Account::default()));
            at
        });
        accounts[at].1.untraced_ns += ns;
        let is_due =
            accounts[at].1.blame.is_none() || accounts[at].1.untraced_ns >= self.trace_back_ns;
        let traced = is_due.then(|| self.trace_back(lane, during.start_ns, arrival));

        let Thread { history, accounts } = &mut self.threads[lane as usize];
        let (account, mut since_ns, mut main) = (&mut accounts[at].1, during.start_ns, None);
        if let Some((blame, compared_since_ns)) = traced {
            account.settle((lane, point, arrival.kind), &mut self.ledger);
            (account.blame, account.untraced_ns, since_ns) = (Some(blame), 0, compared_since_ns);
        }
        if selected_ns > 0 {
            account.sum.add(&Sum {
                ns: selected_ns as f64,
                count: 1,
                longest: Some((during, since_ns)),
            });
        }
        for &(cause, share) in account.blame.as_ref().map_or(&[][..], Blame::parts) {
            let Window { start_ns, end_ns } = during;
            history.push(Entry { start_ns, end_ns, ns: ns as f32 * share, waited: true, cause });
            main.get_or_insert(cause.lane as usize);
        }
        history.meet(Partner::Lane(arrival.lane), arrival.time_ns);
        let partner = arrival.lane as usize;
        self.log.add(
            lane as usize,
            &Wait { during, kind: arrival.kind, partner, cause: main.unwrap_or(partner) },
        );
    }

    /// Also returns since when the two threads were compared.
    #[inline(never)]
    fn trace_back(&mut self, lane: u32, from_ns: i64, arrival: &Arrival) -> (Blame, i64) {
        let side = |lane: u32, arrival_ns| Side {
            lane,
            history: &self.threads[lane as usize].history,
            arrival_ns,
        };
        let (waiter, late) = (side(lane, from_ns), side(arrival.lane, arrival.time_ns));
        let meetings = [
            Some(waiter.history.all_met_ns),
            waiter.history.last_met_ns(Partner::Lane(late.lane)),
            late.history.last_met_ns(Partner::Lane(waiter.lane)),
            arrival
                .meeting()
                .and_then(|(group, _)| waiter.history.last_met_ns(Partner::Group(group))),
            (arrival.kind == WaitKind::IdleThread).then_some(from_ns),
        ];
        let since_ns =
            meetings.into_iter().flatten().filter(|&ns| ns <= from_ns).max().unwrap_or(0);
        (self.judge.blame(&waiter, &late, since_ns), since_ns)
    }
}
