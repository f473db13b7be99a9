//! Turns the beginnings and ends of one rank's regions into rows.

use std::collections::BTreeMap;

use rankscope_rawlog::event::Scope;
use rankscope_trace::rows::Region;
use rankscope_trace::{Label, Rank};

use super::Sink;

/// A program that never ends its regions must not take unbounded memory.
const MAX_OPEN: usize = 1024;

struct Open {
    scope: Scope,
    key: u64,
    row: Region,
}

pub struct Scopes {
    rank: Rank,
    /// By thread, and by whether they are the user's; outermost first.
    open: BTreeMap<(u32, bool), Vec<Open>>,
    paused_since: Option<i64>,
    pub misnested: u64,
}

fn close(open: impl Iterator<Item = Open>, ns: i64, sink: &mut impl Sink) {
    open.for_each(|Open { row, .. }| {
        sink.region(Region { duration_ns: Some((ns - row.start_ns).max(0)), ..row })
    });
}

impl Scopes {
    pub fn new(rank: Rank) -> Self {
        Self { rank, open: BTreeMap::new(), paused_since: None, misnested: 0 }
    }

    fn row(&self, thread: u32, kind: &str, name: Label, start_ns: i64) -> Region {
        Region {
            rank: self.rank,
            thread,
            name,
            kind: kind.into(),
            start_ns,
            duration_ns: None,
            site: None,
        }
    }

    /// `user_name` counts for [`Scope::User`] only.
    pub fn enter(
        &mut self,
        thread: u32,
        (scope, key): (Scope, u64),
        user_name: Option<Label>,
        site: Option<u32>,
        ns: i64,
    ) {
        let (kind, name) = match scope {
            Scope::User => (Region::USER, user_name.unwrap_or_default()),
            Scope::Parallel => (Region::OPENMP, Region::PARALLEL.into()),
            Scope::Barrier => (Region::OPENMP, Region::BARRIER.into()),
            Scope::Critical => (Region::OPENMP, Region::CRITICAL.into()),
            Scope::Taskwait => (Region::OPENMP, Region::TASKWAIT.into()),
        };
        let row = Region { site, ..self.row(thread, kind, name, ns) };
        let stack = self.open.entry((thread, scope == Scope::User)).or_default();
        if stack.len() < MAX_OPEN {
            stack.push(Open { scope, key, row });
        } else {
            self.misnested += 1;
        }
    }

    /// Ending a region ends those inside it. An OpenMP wait that a join has ended is ignored.
    pub fn leave(
        &mut self,
        thread: u32,
        (scope, key): (Scope, u64),
        ns: i64,
        sink: &mut impl Sink,
    ) {
        let stack = self.open.entry((thread, scope == Scope::User)).or_default();
        let found = stack.iter().rposition(|open| (open.scope, open.key) == (scope, key));
        let innermost = found.is_some_and(|index| index + 1 == stack.len());
        if scope == Scope::User {
            self.misnested += u64::from(!innermost);
        }
        if let Some(index) = found.filter(|_| innermost || scope == Scope::User) {
            close(stack.drain(index..), ns, sink);
        }
    }

    pub fn join(&mut self, team: u64, ns: i64, sink: &mut impl Sink) {
        self.open.retain(|_, stack| {
            if let Some(index) =
                stack.iter().rposition(|open| (open.scope, open.key) == (Scope::Parallel, team))
            {
                close(stack.drain(index..), ns, sink);
            }
            !stack.is_empty()
        });
    }

    pub fn flushed(&self, thread: u32, start_ns: i64, end_ns: i64, sink: &mut impl Sink) {
        sink.region(Region {
            duration_ns: Some(end_ns - start_ns),
            ..self.row(thread, Region::TRACER, Region::FLUSH.into(), start_ns)
        });
    }

    pub fn is_paused(&self) -> bool {
        self.paused_since.is_some()
    }

    /// The tracer records no OpenMP event during a pause, so those regions end where it begins.
    pub fn pause(&mut self, paused: bool, ns: i64, sink: &mut impl Sink) {
        if paused {
            self.paused_since.get_or_insert(ns);
            self.open
                .iter_mut()
                .filter(|((_, user), _)| !user)
                .for_each(|(_, stack)| close(stack.drain(..), ns, sink));
        } else if let Some(since) = self.paused_since.take() {
            sink.region(Region {
                duration_ns: Some(ns - since),
                ..self.row(0, Region::TRACER, Region::PAUSED.into(), since)
            });
        }
    }

    pub fn end_all(&mut self, ns: i64, sink: &mut impl Sink) {
        close(std::mem::take(&mut self.open).into_values().flatten(), ns, sink);
    }

    /// What is still open never ended, or ended in a part of the log that is lost.
    pub fn abandon_all(&mut self, sink: &mut impl Sink) {
        std::mem::take(&mut self.open)
            .into_values()
            .flatten()
            .for_each(|open| sink.region(open.row));
    }
}
