//! Turns the beginnings and ends of one rank's regions into rows.

use std::collections::BTreeMap;

use rankscope_builder::region::{begun, ended, of_tracer};
use rankscope_rawlog::event::Scope;
use rankscope_trace::Rank;
use rankscope_trace::rows::Region;
use rustc_hash::FxHashMap;

use super::sink::Sink;

/// What the log repeats at a region's end.
type Key = (Scope, u64);

#[derive(Clone, Default)]
pub struct Regions {
    /// By thread, and by whether they are the user's; outermost first.
    open: BTreeMap<(u32, bool), Vec<(Key, Region)>>,
    /// How many of the user's may be open, by thread and name. An end without a beginning then
    /// needs no search of a deep stack.
    depths: FxHashMap<(u32, Key), u64>,
    pause: Option<Region>,
    pub misnested: u64,
}

fn close(open: impl Iterator<Item = (Key, Region)>, ns: Option<i64>, sink: &mut Sink) {
    sink.write(|tables| tables.regions.extend(open.map(|(_, row)| ended(row, ns))));
}

impl Regions {
    pub fn enter(&mut self, key: Key, row: Region) {
        let is_users = key.0 == Scope::User;
        if is_users {
            *self.depths.entry((row.thread, key)).or_default() += 1;
        }
        self.open.entry((row.thread, is_users)).or_default().push((key, row));
    }

    /// A task ends the OpenMP wait in which it runs, and the next wait ends the task.
    pub fn take_turns(&mut self, thread: u32, next: Scope, ns: i64, sink: &mut Sink) {
        let ended: &[Scope] = match next {
            Scope::Task => &[Scope::Barrier, Scope::Taskwait],
            Scope::Barrier | Scope::Taskwait => &[Scope::Task],
            _ => return,
        };
        let Some(stack) = self.open.get_mut(&(thread, false)) else { return };
        close(stack.pop_if(|(key, _)| ended.contains(&key.0)).into_iter(), Some(ns), sink);
    }

    /// Ending a region ends those inside it. An OpenMP wait that a join has ended is ignored.
    pub fn leave(&mut self, thread: u32, key: Key, ns: i64, sink: &mut Sink) {
        let is_users = key.0 == Scope::User;
        let stack = self.open.entry((thread, is_users)).or_default();
        let depth = self.depths.get_mut(&(thread, key)).filter(|depth| **depth > 0);
        let searched = depth.map_or(1, |depth| {
            *depth -= 1;
            stack.len()
        });
        let inside = stack.iter().rev().take(searched).position(|(open, _)| *open == key);
        self.misnested += u64::from(is_users && inside != Some(0));
        if let Some(inside) = inside {
            close(stack.drain(stack.len() - 1 - inside..), Some(ns), sink);
        }
    }

    pub fn join(&mut self, team: u64, ns: i64, sink: &mut Sink) {
        self.open.retain(|&(_, is_users), stack| {
            let is_team = |(key, _): &(Key, Region)| *key == (Scope::Parallel, team);
            // After a pause or a gap, the barrier is known, but not the region that it closes.
            let is_headless = stack.first().is_some_and(|(key, _)| key.0 != Scope::Parallel);
            if !is_users
                && let Some(index) = stack.iter().rposition(is_team).or(is_headless.then_some(0))
            {
                close(stack.drain(index..), Some(ns), sink);
            }
            !stack.is_empty()
        });
    }

    pub fn end_thread(&mut self, thread: u32, ns: i64, sink: &mut Sink) {
        for is_users in [false, true] {
            let open = self.open.remove(&(thread, is_users)).unwrap_or_default();
            close(open.into_iter(), Some(ns), sink);
        }
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    /// The tracer records no OpenMP event during a pause, so those regions end where it begins.
    pub fn pause(&mut self, rank: Rank, ns: i64, sink: &mut Sink) {
        self.pause.get_or_insert(begun(rank, 0, of_tracer(Region::PAUSED), ns));
        for (_, stack) in self.open.iter_mut().filter(|((_, is_users), _)| !is_users) {
            close(stack.drain(..), Some(ns), sink);
        }
    }

    pub fn resume(&mut self, ns: i64, sink: &mut Sink) {
        let pause = self.pause.take().map(|row| ended(row, Some(ns)));
        sink.write(|tables| tables.regions.extend(pause));
    }

    /// Without a time, they never ended, or ended in a part of the log that is lost.
    pub fn end_all(&mut self, ns: Option<i64>, sink: &mut Sink) {
        close(std::mem::take(&mut self.open).into_values().flatten(), ns, sink);
    }
}
