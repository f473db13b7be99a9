//! What the results are made from.

use rankscope_graph::Loader;
use rankscope_graph::tracks::{Code, Total, Track, Tracks};
use rankscope_query::Window;
use rankscope_query::names::{Landmark, Names, Point};
use rankscope_query::selection::Scope;
use rankscope_trace::{Meta, Rank};

use crate::wait_times::{WaitKey, WaitSum, WaitTimes};

pub struct Facts<'a> {
    pub meta: &'a Meta,
    pub scope: &'a Scope,
    pub names: &'a Names,
    pub tracks: &'a Tracks,
    /// The tracks of the ranks that left a log.
    pub traced: Vec<u32>,
    /// Those of the selected ranks.
    pub selected: Vec<u32>,
    /// The selected time of the rank that has the most of it.
    pub runtime_ns: i64,
    /// These two come from the sweep.
    pub ideal_ns: i64,
    /// Of all ranks: a gain does not depend on the selection.
    pub wait_times: WaitTimes,
}

impl<'a> Facts<'a> {
    pub fn new(loader: &'a Loader, scope: &'a Scope, tracks: &'a Tracks) -> Self {
        let Loader { meta, names, .. } = loader;
        let track = |number: &u32| &tracks.all[*number as usize];
        let mut traced = Vec::from_iter(0..tracks.all.len() as u32);
        traced.retain(|number| meta.ranks[track(number).lane.rank.index()].has_activity());
        let mut selected = traced.clone();
        selected.retain(|number| scope.has(track(number).lane.rank));
        let runtime_ns =
            selected.iter().map(|number| track(number).mask.length_ns()).max().unwrap_or(0);
        let (ideal_ns, wait_times) = Default::default();
        Self { meta, scope, names, tracks, traced, selected, runtime_ns, ideal_ns, wait_times }
    }

    pub fn track(&self, number: u32) -> &'a Track {
        &self.tracks.all[number as usize]
    }

    pub fn rank(&self, track: u32) -> Rank {
        self.track(track).lane.rank
    }

    pub fn total(&self, track: u32, code: Code) -> Option<Total> {
        self.track(track).totals.get(&code).copied()
    }

    pub fn selected_tracks(&self) -> impl Iterator<Item = &'a Track> {
        self.selected.iter().map(|&number| self.track(number))
    }

    pub fn selected_waits(&self) -> impl Iterator<Item = (&WaitKey, &WaitSum)> {
        self.wait_times.iter().filter(|(key, _)| self.scope.has(self.rank(key.track)))
    }

    pub fn window(&self) -> Window {
        self.scope.window.intersection(Scope::whole(self.meta))
    }

    pub fn site(&self, point: Point) -> Option<String> {
        self.names.location(point).map(str::to_owned)
    }

    /// `between MPI_Barrier (step.c:40) and MPI_Send (step.c:52)`, or `in MPI_Send (step.c:52)`.
    pub fn describe(&self, code: Code) -> String {
        let to = self.names.describe(code.to());
        match code.from() {
            Some(from) => format!("between {} and {to}", self.names.describe(from)),
            None => format!("in {to}"),
        }
    }

    /// Why the numbers may mislead.
    pub fn notes(&self) -> Vec<String> {
        let is_short = |Track { lane, mask, .. }: &Track| {
            let Window { start_ns, end_ns } = lane.recorded;
            mask.length_ns() < self.scope.mask(lane.rank).overlap(start_ns, end_ns)
        };
        let is_helper = |Track { lane, totals, .. }: &Track| {
            lane.thread > 0 && !totals.keys().any(|code| self.names.is(code.to(), Landmark::Idle))
        };
        let mut notes = Vec::new();
        if self.meta.filtered {
            notes.push("A filter left calls out of the trace. Their time counts as computation, and their waits are missing.");
        }
        if self.selected_tracks().any(is_helper) {
            notes.push("Threads outside OpenMP count as workers too, so one that only listens lowers the load balance.");
        }
        if !self.meta.complete {
            notes.push("The trace is partial. Calls that never returned count as time in MPI, not as waits.");
        }
        if self.selected_tracks().any(is_short) {
            notes.push(match self.meta.totals_from_ns() {
                Some(_) => "The end of the run, which has only totals, is left out.",
                None => "Time in which the tracer was paused is left out.",
            });
        }
        if self.meta.is_crowded() {
            notes.push("Threads outnumber processors, so waits measure the operating system's scheduler as well as the program.");
        }
        if self.meta.hosts.iter().skip(1).any(|host| host.clock.uncertainty_ns.is_none()) {
            notes.push(
                "Some hosts' clocks could not be aligned, so waits between hosts may be wrong.",
            );
        }
        notes.into_iter().map(str::to_owned).collect()
    }
}
