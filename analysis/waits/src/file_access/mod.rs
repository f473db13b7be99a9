//! What reading and writing files costs the run, with the work that only serves it.

mod callers;
mod costs;
mod names;
mod usage;

use std::collections::BTreeMap;

use rankscope_graph::tracks::Code;
use rankscope_query::Window;
use rankscope_query::selection::Mask;
use rankscope_trace::rows::Io;
use rankscope_trace::{CallTree, Category, Name, TraceError};
use rustc_hash::FxHashSet;

use self::callers::{Callers, SLOWEST_NS_PER_BYTE};
use self::costs::Costs;
use self::usage::Usage;
pub use self::usage::Use;
use crate::facts::Facts;
use crate::inside::Place;
use crate::path::CriticalPath;

/// Of the run. Less is not worth a pass over the tracks.
const LEAST_SHARE: f64 = 0.025;

#[derive(Default)]
pub struct Files {
    /// The costliest of those that MPI accessed for its `MPI_File` calls.
    pub of_mpi: Option<Name>,
    pub own: Option<FileAccess>,
}

/// Through POSIX and stdio.
pub struct FileAccess {
    /// Its time on the critical path, in computations and in the MPI calls that gather for it.
    pub on_path: BTreeMap<Code, f64>,
    /// The part of that inside the operations.
    pub operations_ns: f64,
    /// And the part in which the tracer reads the clock around them.
    pub recording_ns: f64,
    /// Over all tracks.
    in_all: BTreeMap<Code, f64>,
    pub by_track: BTreeMap<u32, f64>,
    /// The sampled frames that it consists of.
    pub frames: FxHashSet<u32>,
    /// Where most of it lies, and the files that are accessed from there, the costliest first.
    pub place: Option<Place>,
    pub files: Vec<(Name, Use)>,
    /// A track and a real time that show it.
    pub example: (u32, Window),
}

impl Files {
    pub fn find(
        facts: &Facts,
        tree: &CallTree,
        path: &CriticalPath,
        by_code: &BTreeMap<Code, i64>,
    ) -> Result<Self, TraceError> {
        if facts.trace.table::<Io>()?.rows() == 0 {
            return Ok(Self::default());
        }
        let on_path = path.real_times(facts);
        let usage = Usage::of(facts, &on_path)?;
        let of_mpi = usage.in_mpi.iter().filter(|(_, used)| used.bytes() > 0.0);
        let of_mpi = of_mpi.max_by(|a, b| a.1.ns.total_cmp(&b.1.ns)).map(|(&file, _)| file);
        Ok(Self { of_mpi, own: FileAccess::find(facts, tree, &usage, &on_path, by_code)? })
    }
}

impl FileAccess {
    fn find(
        facts: &Facts,
        tree: &CallTree,
        usage: &Usage,
        on_path: &[Mask],
        by_code: &BTreeMap<Code, i64>,
    ) -> Result<Option<Self>, TraceError> {
        let least_ns = LEAST_SHARE * facts.runtime_ns as f64;
        let at_most = usage.own.values().map(|used| used.ns + SLOWEST_NS_PER_BYTE * used.bytes());
        if at_most.sum::<f64>() <= least_ns {
            return Ok(None);
        }
        let mut callers = Callers::new(facts, usage);
        callers.weigh(facts, tree, on_path)?;
        if callers.on_path_ns() <= least_ns {
            return Ok(None);
        }
        let mut costs = Costs::of_operations(facts, on_path)?;
        let operations_ns = costs.on_path_ns();
        if !callers.frames.is_empty() {
            let sampled = Costs::of_samples(facts, (tree, &callers.frames), on_path)?;
            costs = if sampled.exceed(&costs, facts.runtime_ns) { sampled } else { costs };
        }
        let Costs { mut on_path, in_all, by_track, longest } = costs;
        let Some((_, track, during)) = longest else { return Ok(None) };

        let gathers = |&(code, _): &(&Code, &i64)| {
            let category = facts.names.function(code.to()).category;
            !code.is_computation()
                && !matches!(category, Category::Io | Category::Lifecycle)
                && callers.is_in_job(facts.names.path(code.to()))
        };
        on_path.extend(by_code.iter().filter(gathers).map(|(&code, &ns)| (code, ns as f64)));
        let recording_ns = 2.0 * facts.clock_cost_ns() * usage.operations_on_path;
        let (place, files) = callers.costliest();
        let (frames, example) = (callers.frames, (track, during));
        Ok(Some(Self {
            on_path,
            operations_ns,
            recording_ns,
            in_all,
            by_track,
            frames,
            place,
            files,
            example,
        }))
    }

    /// What sharing the file access in this code evenly would gain.
    pub fn uneven_ns(&self, code: Code, workers: usize) -> f64 {
        let times = self.on_path.get(&code).zip(self.in_all.get(&code));
        times.map_or(0.0, |(on_path_ns, all_ns)| (on_path_ns - all_ns / workers as f64).max(0.0))
    }

    /// Without the files, the run would still last as long as any thread's other work.
    pub fn gain_ns(&self, facts: &Facts) -> f64 {
        let workers = facts.selected.iter().filter(|&&track| !facts.is_helper(facts.track(track)));
        let rest_ns = workers.map(|track| {
            facts.useful_ns(facts.track(*track)) as f64 - self.by_track.get(track).unwrap_or(&0.0)
        });
        let most_ns = facts.runtime_ns as f64 - rest_ns.fold(0.0, f64::max);
        self.on_path.values().sum::<f64>().min(most_ns) - self.recording_ns
    }
}
