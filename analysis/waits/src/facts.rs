//! What the results are made from.

use rankscope_graph::tracks::{Code, Total, Track, Tracks};
use rankscope_graph::{Loader, WaitKind};
use rankscope_query::Window;
use rankscope_query::names::{Landmark, Names, Point};
use rankscope_query::selection::{Mask, Scope};
use rankscope_trace::{Meta, Rank, Trace};

use crate::retiming::Retiming;
use crate::wait_times::{WaitKey, WaitSum, WaitTimes};

pub struct Facts<'a> {
    pub trace: &'a Trace,
    pub meta: &'a Meta,
    pub scope: &'a Scope,
    pub names: &'a Names,
    pub tracks: &'a Tracks,
    /// The same, unless there is a `retiming`.
    pub real_tracks: &'a Tracks,
    /// The threads of the ranks that left a log.
    pub traced: Vec<u32>,
    /// Those of the selected ranks.
    pub selected: Vec<u32>,
    /// The streams of all ranks' GPUs.
    pub streams: Vec<u32>,
    /// The selected time of the rank that has the most of it.
    pub runtime_ns: i64,
    /// By track: its real waiting for a processor in the selected time.
    pub cpu_wait_ns: &'a [i64],
    /// Set if the tracks are those of the run without that waiting.
    pub retiming: Option<&'a Retiming>,
    /// These two come from the sweep.
    pub ideal_ns: i64,
    /// Of all ranks: a gain does not depend on the selection.
    pub wait_times: WaitTimes,
}

impl<'a> Facts<'a> {
    pub fn new(
        loader: &'a Loader,
        scope: &'a Scope,
        [tracks, real_tracks]: [&'a Tracks; 2],
        cpu_wait_ns: &'a [i64],
    ) -> Self {
        let Loader { trace, meta, names, .. } = loader;
        let track = |number: &u32| &tracks.all[*number as usize];
        let mut traced = Vec::from_iter(0..tracks.all.len() as u32);
        traced.retain(|number| meta.ranks[track(number).lane.rank.index()].has_activity());
        let streams =
            traced.extract_if(.., |number| track(number).lane.stream().is_some()).collect();
        // A thread that only names regions or drives a GPU is no worker.
        let only_launches = |Track { lane, totals, .. }: &Track| {
            let mut ends = totals
                .keys()
                .map(|code| code.to())
                .filter(|&to| !names.is(to, Landmark::Ended))
                .peekable();
            lane.thread > 0 && ends.peek().is_some() && ends.all(|to| names.is_device_call(to))
        };
        traced.retain(|number| track(number).steps > 0 && !only_launches(track(number)));
        let mut selected = traced.clone();
        selected.retain(|number| scope.has(track(number).lane.rank));
        let runtime_ns =
            selected.iter().map(|number| track(number).mask.length_ns()).max().unwrap_or(0);
        let (retiming, ideal_ns, wait_times) = Default::default();
        Self {
            trace,
            meta,
            scope,
            names,
            tracks,
            real_tracks,
            traced,
            selected,
            streams,
            runtime_ns,
            cpu_wait_ns,
            retiming,
            ideal_ns,
            wait_times,
        }
    }

    pub fn track(&self, number: u32) -> &'a Track {
        &self.tracks.all[number as usize]
    }

    pub fn rank(&self, track: u32) -> Rank {
        self.track(track).lane.rank
    }

    /// What the tracer takes to read the clock.
    pub fn clock_cost_ns(&self) -> f64 {
        self.meta.hosts.iter().map(|host| host.clock_cost_ns).fold(0.0, f64::max)
    }

    pub fn traced_ranks(&self) -> usize {
        self.meta.ranks.iter().filter(|info| info.has_activity()).count()
    }

    pub fn total(&self, track: u32, code: Code) -> Option<Total> {
        self.track(track).totals.get(&code).copied()
    }

    /// Over the selected tracks.
    pub fn selected_total(&self, code: Code) -> Total {
        let mut all = Total::default();
        self.selected
            .iter()
            .for_each(|&track| all.add(self.total(track, code).unwrap_or_default()));
        all
    }

    /// The selected track with the most time in this code.
    pub fn busiest_in(&self, code: Code) -> Option<u32> {
        self.selected
            .iter()
            .copied()
            .max_by_key(|&track| self.total(track, code).unwrap_or_default().ns)
    }

    pub fn selected_tracks(&self) -> impl Iterator<Item = &'a Track> {
        self.selected.iter().map(|&number| self.track(number))
    }

    pub fn selected_waits(&self) -> impl Iterator<Item = (&WaitKey, &WaitSum)> {
        let is_wanted = |key: &WaitKey| {
            key.kind != WaitKind::IdleStream && self.scope.has(self.rank(key.track))
        };
        self.wait_times.iter().filter(move |(key, _)| is_wanted(key))
    }

    /// A thread computes through its GPU too, so recording that changes no efficiency.
    pub fn is_useful(&self, code: Code) -> bool {
        code.is_computation() || self.names.is_device_call(code.to())
    }

    pub fn useful_ns(&self, track: &Track) -> i64 {
        track
            .totals
            .iter()
            .filter(|(code, _)| self.is_useful(**code))
            .map(|(_, total)| total.ns)
            .sum()
    }

    /// The kernel or the copy that a stream's computation is.
    pub fn work(&self, code: Code) -> Option<Point> {
        code.from().filter(|&from| self.names.device_kind(from).is_some_and(|kind| !kind.is_call()))
    }

    /// Where the code ends; for a GPU's work, where it was launched.
    pub fn main_point(&self, code: Code) -> Point {
        self.work(code).unwrap_or(code.to())
    }

    pub fn real_runtime_ns(&self) -> i64 {
        self.retiming.map_or(self.runtime_ns, |retiming| retiming.real_runtime_ns)
    }

    /// A moment of a track, as the viewer shows it.
    pub fn real_ns(&self, track: u32, time_ns: i64) -> i64 {
        self.retiming.map_or(time_ns, |retiming| retiming.maps[track as usize].real_ns(time_ns))
    }

    /// A track's selected time, as the tables have it.
    pub fn real_mask(&self, track: u32) -> &'a Mask {
        &self.real_tracks.all[track as usize].mask
    }

    pub fn real_window(&self, track: u32, during: Window) -> Window {
        Window::new(self.real_ns(track, during.start_ns), self.real_ns(track, during.end_ns))
    }

    /// Threads outnumber processors, and the trace does not say when they waited for one.
    pub fn hides_cpu_waits(&self) -> bool {
        self.meta.is_crowded() && self.meta.ranks.iter().all(|info| info.processors.is_none())
    }

    /// A thread other than a rank's first or an OpenMP worker.
    pub fn is_helper(&self, Track { lane, totals, .. }: &Track) -> bool {
        lane.thread > 0 && !totals.keys().any(|code| self.names.is(code.to(), Landmark::Idle))
    }

    /// In real time.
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
            Some(work) if self.work(code).is_some() => format!("in {}", self.names.describe(work)),
            Some(from) => format!("between {} and {to}", self.names.describe(from)),
            None => format!("in {to}"),
        }
    }
}
