//! A trace's graph, with an algorithm for each collective.

use rankscope_graph::Loader;
use rankscope_graph::communicators::Communicators;
use rankscope_graph::cpu_waits::CpuWaits;
use rankscope_graph::memory::{Collective, Part, TimedCall, TimedGraph};
use rankscope_profile::crowding::Crowding;
use rankscope_query::selection::Scope;
use rankscope_text::format::count;
use rankscope_trace::{Category, Meta, Name, Trace};
use rustc_hash::FxHashMap;

use crate::collectives::{Algorithm, Volume, test_name};
use crate::error::SimulationError;

const MOST_CALLS: u64 = 200_000_000;

/// How one collective is played.
pub struct CollectiveModel {
    /// `None` if it is only known that the members wait for each other.
    pub algorithm: Option<Algorithm>,
    pub test: Name,
    pub root: u32,
    /// The shortest that a member took.
    pub least_ns: i64,
}

pub struct Replay {
    pub(super) meta: Meta,
    pub(super) graph: TimedGraph,
    pub(super) comms: Communicators,
    /// By collective.
    pub(super) models: Vec<CollectiveModel>,
    /// By part: the member's position, and its block's bytes.
    pub(super) blocks: Vec<(u32, u64)>,
    /// By communicator and position.
    pub(super) members: FxHashMap<u32, Vec<u32>>,
    /// By rank: multiplies its computation.
    pub(super) loads: Vec<f64>,
    pub(super) notes: Vec<String>,
}

pub fn loader(trace: &Trace) -> Result<Loader<'_>, SimulationError> {
    let loader = Loader::new(trace)?;
    if loader.most_rows()? > MOST_CALLS {
        let cause =
            format!("it has more calls or messages than the limit of {}", count(MOST_CALLS));
        return Err(SimulationError::file(trace.dir(), cause, "record fewer steps"));
    }
    Ok(loader)
}

impl Replay {
    pub fn of(trace: &Trace) -> Result<Self, SimulationError> {
        if trace.meta().totals_from_ns().is_some() {
            let cause = "it has only totals for the end of the run, which cannot be replayed";
            let fix = "record fewer steps, or onto a larger disk";
            return Err(SimulationError::file(trace.dir(), cause, fix));
        }
        if trace.table::<rankscope_trace::rows::Call>()?.rows() == 0 {
            let cause = "it has no MPI calls, so there is nothing to replay";
            return Err(SimulationError::file(
                trace.dir(),
                cause,
                "name the trace of an MPI program",
            ));
        }
        let loader = loader(trace)?;
        let crowding = Crowding::of(trace.meta()).filter(|_| !trace.meta().emulated);
        let run = Scope::whole(trace.meta());
        // A GPU works on while its host has no processor, so that time cannot be taken out.
        let lost = crowding.as_ref().filter(|_| trace.meta().device_names.is_empty());
        let cpu_waits = lost.map(|_| CpuWaits::load(&loader, run)).transpose()?;
        let (graph, left_out) = TimedGraph::load(&loader, cpu_waits.as_ref())?;
        let comms = &loader.comms;
        let mut members = FxHashMap::<_, Vec<_>>::default();
        let mut tests = FxHashMap::default();
        let model = |collective: &Collective| {
            let parts = graph.collectives.parts_of(collective);
            let Part { comm, function, root, .. } = parts[0];
            let ranks = || comms.members(comm).map(|(rank, _)| rank.0).collect();
            let is_plain = members.entry(comm).or_insert_with(ranks).len() == parts.len()
                && !comms.is_inter(comm)
                && !comms.has_outsiders(comm);
            let known = loader.function(function);
            let calls = parts.iter().map(|part| graph.calls[part.rank.index()][part.call.index()]);
            let root = root.and_then(|root| comms.position(comm, root));
            CollectiveModel {
                algorithm: known.and_then(Algorithm::of).filter(|_| is_plain),
                test: *tests.entry(function).or_insert_with(|| test_name(function, known)),
                root: root.filter(|&root| (root as usize) < parts.len()).unwrap_or(0),
                least_ns: calls.map(|call| call.end_ns - call.start_ns).min().unwrap_or(0),
            }
        };
        let block = |part @ &Part { comm, rank, .. }: &Part| {
            let is_root = part.root == Some(rank);
            let volume = Volume { sent: part.bytes_sent, received: part.bytes_received, is_root };
            let neighbours = comms.neighbours(comm, rank, true).len();
            let bytes = |function| volume.block(function, comms.size(comm), neighbours);
            (
                comms.position(comm, rank).unwrap_or(0),
                loader.function(part.function).map_or(0, bytes),
            )
        };
        Ok(Self {
            meta: trace.meta().clone(),
            models: graph.collectives.all.iter().map(model).collect(),
            blocks: graph.collectives.parts.iter().map(block).collect(),
            members,
            loads: vec![1.0; graph.calls.len()],
            notes: notes(trace.meta(), &graph, loader.was_paused()?, left_out, crowding.is_some()),
            comms: loader.comms,
            graph,
        })
    }

    /// Gives every rank the mean of all ranks' computation.
    pub fn balance(&mut self) {
        let total = |calls: &Vec<TimedCall>| calls.iter().map(|call| call.compute_ns as f64).sum();
        let totals: Vec<f64> = self.graph.calls.iter().map(total).collect();
        let mean =
            totals.iter().sum::<f64>() / totals.iter().filter(|&&ns| ns > 0.0).count() as f64;
        self.loads = totals.into_iter().map(|ns| if ns > 0.0 { mean / ns } else { 1.0 }).collect();
        self.notes.push("Every rank computes for the mean time of all.".to_owned());
    }
}

fn notes(
    meta: &Meta,
    graph: &TimedGraph,
    was_paused: bool,
    left_out: u64,
    had_cpu_waits: bool,
) -> Vec<String> {
    let has = |category| meta.functions.iter().any(|function| function.category == category);
    let is_threaded =
        |calls: &Vec<TimedCall>| calls.iter().any(|call| call.thread != calls[0].thread);
    let fate = match meta.emulated {
        true => "take no time, so the prediction is too low",
        false => "keep their recorded times",
    };
    let notes = [
        (was_paused, "The tracer was paused, and that time counts as computation.".to_owned()),
        (left_out > 0, format!("Messages or collectives lack an end in the trace ({}); their calls {fate}.", count(left_out))),
        (meta.filtered, "A filter left calls out of the trace, and their time counts as computation.".to_owned()),
        (had_cpu_waits, "The recorded run waited for processors, and the prediction does not. That much of the difference is not the machine's doing; `analyze` says how much it is.".to_owned()),
        (meta.is_crowded() && !meta.emulated && !had_cpu_waits, "Threads outnumbered processors, so computation includes others' turns; use `record --emulate`.".to_owned()),
        (has(Category::OneSided) || has(Category::Io), format!("One-sided and file calls {fate}.")),
        (graph.calls.iter().any(is_threaded), "Threads that call MPI are replayed apart, without the order between them.".to_owned()),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}
