//! Turns Extrae's OpenMP events into regions.
//!
//! Extrae shows no barrier at the end of a parallel region, where threads wait and run tasks. It
//! lasts from the end of each thread's body until the thread that forked goes on.

use rankscope_builder::region::{begun, is_task_or_wait, of_openmp};
use rankscope_trace::rows::Region;

use super::labels::Labels;
use super::numbers::{self as number, FIRST_CALLER, recent};
use crate::import::RankBuilder;

/// What an event does. Most end the last of their type with the value 0.
enum Effect {
    /// With a name, a region.
    Begins(Option<&'static str>),
    Ends,
    Forks,
    Joins,
    /// A loop or sections end here. Only the state says whether the thread waits.
    MayWait,
    None,
}

struct Open {
    /// The type that ends it; for the rest of a parallel region, its fork's [`Fork::key`].
    kind: u64,
    region: Option<Region>,
}

#[derive(Default)]
struct Thread {
    /// The innermost last.
    open: Vec<Open>,
    /// For each open event of a parallel region, the key of the fork if it is one.
    forks: Vec<Option<u64>>,
    may_wait_ns: Option<i64>,
}

struct Fork {
    /// Above any event type.
    key: u64,
    thread: u32,
    start_ns: i64,
    end_ns: Option<i64>,
    /// Those at the closing barrier.
    arrived: Vec<u32>,
}

pub struct OpenMp<'a> {
    labels: &'a Labels,
    /// The file has the types of [`recent`].
    pub is_recent: bool,
    /// Our exports have their closing barriers.
    is_own: bool,
    threads: Vec<Thread>,
    forks: Vec<Fork>,
    next_key: u64,
}

impl<'a> OpenMp<'a> {
    pub fn new(labels: &'a Labels, threads: u32) -> Self {
        Self {
            labels,
            // Programs may use these numbers for events of their own.
            is_recent: labels.of_type(recent::BODY).is_some_and(|label| label.contains("OpenMP")),
            is_own: labels.of_type(number::EXTRA).is_some(),
            threads: (0..threads).map(|_| Thread::default()).collect(),
            forks: Vec::new(),
            next_key: u64::MAX,
        }
    }

    /// False unless the event is OpenMP's. `line` has all events of its record.
    #[inline]
    pub fn event(
        &mut self,
        (thread, has_bodies): (u32, bool),
        time_ns: i64,
        [kind, value]: [u64; 2],
        line: &[[u64; 2]],
        builder: &mut RankBuilder,
    ) -> bool {
        let Some(effect) = self.effect(kind, value, has_bodies) else { return false };
        // A body may end in the same moment as its fork, and yet on a later line.
        let is_end = matches!(effect, Effect::Ends | Effect::Joins);
        self.end_teams(time_ns - i64::from(is_end), builder);
        let own = &mut self.threads[thread as usize];
        match effect {
            Effect::Begins(name) => {
                if name == Some(Region::PARALLEL) {
                    self.leave_last_team(thread, time_ns, builder);
                }
                let site = self.site(kind, value, line, builder);
                let row = |name| begun(builder.rank, thread, of_openmp(name), time_ns);
                let region = name.map(|name| Region { site, ..row(name) });
                self.begin(thread, Open { kind, region }, builder);
            }
            Effect::Ends => self.end_event(thread, kind, time_ns, builder),
            Effect::Forks => {
                let is_fork = kind == number::PARALLEL || value % 2 == 1;
                own.forks.push(is_fork.then_some(self.next_key));
                if is_fork {
                    let (key, arrived) = (self.next_key, Vec::new());
                    self.forks.push(Fork { key, thread, start_ns: time_ns, end_ns: None, arrived });
                    self.next_key -= 1;
                }
            }
            Effect::Joins => {
                if let Some(key) = own.forks.pop().flatten()
                    && let Some(fork) = self.forks.iter_mut().rfind(|fork| fork.key == key)
                {
                    fork.end_ns = Some(time_ns);
                }
            }
            Effect::MayWait => own.may_wait_ns = Some(time_ns),
            Effect::None => {}
        }
        true
    }

    /// Whether a wait of OpenMP says more than the state that begins now.
    #[inline]
    pub fn covers(
        &mut self,
        thread: u32,
        time_ns: i64,
        state: u64,
        builder: &mut RankBuilder,
    ) -> bool {
        self.end_teams(time_ns, builder);
        let own = &mut self.threads[thread as usize];
        if own.may_wait_ns.take() == Some(time_ns) && state == number::state::SYNCHRONISATION {
            let region = Some(begun(builder.rank, thread, of_openmp(Region::BARRIER), time_ns));
            self.begin(thread, Open { kind: number::JOIN, region }, builder);
        }
        let innermost = self.threads[thread as usize].innermost();
        innermost.is_some_and(|row| !matches!(row.name.as_str(), Region::PARALLEL | Region::TASK))
    }

    pub fn finish(&mut self, builder: &mut RankBuilder) {
        self.end_teams(i64::MAX, builder);
        for thread in &mut self.threads {
            thread.end_from(0, None, builder);
        }
    }

    #[inline]
    fn effect(&self, kind: u64, value: u64, has_bodies: bool) -> Option<Effect> {
        use number::*;
        let begins = |name| if value == 0 { Effect::Ends } else { Effect::Begins(name) };
        let only = |wanted, name| if value == wanted { begins(Some(name)) } else { Effect::Ends };
        Some(match kind {
            PARALLEL if !has_bodies => begins(Some(Region::PARALLEL)),
            PARALLEL if value == 0 => Effect::Joins,
            PARALLEL => Effect::Forks,
            PARALLEL_BODY => begins(Some(Region::PARALLEL)),
            BARRIER => begins(Some(Region::BARRIER)),
            JOIN if value == 0 => Effect::Ends,
            JOIN => Effect::MayWait,
            CRITICAL | NAMED_CRITICAL => only(LOCKING, Region::CRITICAL),
            TASKWAIT | TASKLOOP => begins(Some(Region::TASKWAIT)),
            TASKGROUP => begins((value == TASKGROUP_END).then_some(Region::TASKWAIT)),
            TASK => begins(Some(Region::TASK)),
            _ if !self.is_recent => return None,
            recent::PARALLEL if value == 0 => Effect::Joins,
            recent::PARALLEL => Effect::Forks,
            recent::BODY => begins(Some(Region::PARALLEL)),
            recent::SYNC => begins(match value {
                recent::BARRIER | recent::JOIN_WAIT => Some(Region::BARRIER),
                recent::TASKWAIT => Some(Region::TASKWAIT),
                _ => None,
            }),
            recent::LOCK => only(recent::LOCKING, Region::CRITICAL),
            recent::TASKGROUP if value == recent::TASKGROUP_END => begins(Some(Region::TASKWAIT)),
            recent::TASKGROUP if value == 0 => Effect::Ends,
            recent::TASKING => begins((value == recent::TASKLOOP).then_some(Region::TASKWAIT)),
            recent::TASK => begins(Some(Region::TASK)),
            recent::TASKGROUP | recent::BODY_LINE | recent::TASK_LINE => Effect::None,
            _ => return None,
        })
    }

    fn site(
        &self,
        kind: u64,
        value: u64,
        line: &[[u64; 2]],
        builder: &mut RankBuilder,
    ) -> Option<u32> {
        let line_kind = match kind {
            number::PARALLEL_BODY | number::TASK => kind + 100,
            recent::BODY | recent::TASK => kind + 1,
            _ => return None,
        };
        self.labels.of_value(kind, value).filter(|_| value >= FIRST_CALLER)?;
        let line = line.iter().find(|pair| pair[0] == line_kind).map_or(0, |pair| pair[1]);
        Some(builder.sites.number(&[number::TYPED_SITE, kind, line_kind, value, line]))
    }

    fn begin(&mut self, thread: u32, open: Open, builder: &mut RankBuilder) {
        let own = &mut self.threads[thread as usize];
        if let Some(new) = open.region.filter(is_task_or_wait)
            && let Some(outer) = own.innermost().filter(|outer| is_task_or_wait(outer))
        {
            builder.region(*outer, Some(new.start_ns));
        }
        own.open.push(open);
    }

    fn end_event(&mut self, thread: u32, kind: u64, time_ns: i64, builder: &mut RankBuilder) {
        let own = &mut self.threads[thread as usize];
        let Some(place) = own.open.iter().rposition(|open| open.kind == kind) else { return };
        let body =
            own.open[place].region.filter(|row| row.name == Region::PARALLEL && !self.is_own);
        let fork = body.and_then(|body| {
            let earlier = self.forks.iter_mut().filter(|fork| fork.start_ns <= body.start_ns);
            earlier.max_by_key(|fork| fork.thread == thread)
        });
        let Some((body, fork)) = body.zip(fork) else {
            return own.end_from(place, Some(time_ns), builder);
        };
        own.end_from(place + 1, Some(time_ns), builder);
        own.open[place].kind = fork.key;
        let barrier = Region { name: Region::BARRIER.into(), start_ns: time_ns, ..body };
        own.open.push(Open { kind: fork.key, region: Some(barrier) });
        fork.arrived.push(thread);
    }

    /// Those whose forks have ended by then.
    #[inline]
    fn end_teams(&mut self, time_ns: i64, builder: &mut RankBuilder) {
        for fork in self.forks.extract_if(.., |fork| fork.end_ns.is_some_and(|ns| ns <= time_ns)) {
            for &thread in &fork.arrived {
                self.threads[thread as usize].end_team(fork.key, fork.end_ns, builder);
            }
        }
    }

    /// With nested teams, a thread may have been taken for a member of the wrong one.
    fn leave_last_team(&mut self, thread: u32, time_ns: i64, builder: &mut RankBuilder) {
        let own = &mut self.threads[thread as usize];
        if let Some(key) = own.open.last().map(|open| open.kind).filter(|&key| key > self.next_key)
        {
            own.end_team(key, Some(time_ns), builder);
        }
    }
}

impl Thread {
    fn innermost(&mut self) -> Option<&mut Region> {
        self.open.iter_mut().rev().find_map(|open| open.region.as_mut())
    }

    fn end_team(&mut self, key: u64, end_ns: Option<i64>, builder: &mut RankBuilder) {
        if let Some(place) = self.open.iter().position(|open| open.kind == key) {
            self.end_from(place, end_ns, builder);
        }
    }

    /// Ends the event at this place, and those inside it. What they had interrupted goes on.
    fn end_from(&mut self, place: usize, end_ns: Option<i64>, builder: &mut RankBuilder) {
        let mut has_interrupted = false;
        for region in self.open.drain(place..).rev().filter_map(|open| open.region) {
            if !(has_interrupted && is_task_or_wait(&region)) {
                builder.region(region, end_ns);
            }
            has_interrupted = is_task_or_wait(&region);
        }
        if has_interrupted
            && let Some((outer, end_ns)) = self.innermost().zip(end_ns)
            && is_task_or_wait(outer)
        {
            outer.start_ns = end_ns;
        }
    }
}
