//! A trace's graph, with an algorithm for each collective.

use rankscope_calls::Function;
use rankscope_graph::Loader;
use rankscope_graph::communicators::Communicators;
use rankscope_graph::cpu_waits::CpuWaits;
use rankscope_graph::scripts::Scripts;
use rankscope_graph::timed_calls::TimedCall;
use rankscope_profile::crowding::Crowding;
use rankscope_query::selection::Scope;
use rankscope_text::format::count;
use rankscope_trace::{Category, Meta, Name, Trace};
use rustc_hash::FxHashMap;

use super::what_if::{Change, Place};
use crate::collectives::{Algorithm, test_name};
use crate::error::SimulationError;

/// A predicted trace is put together in memory.
const MOST_WRITTEN_CALLS: u64 = 200_000_000;

/// How the collectives of one function are played.
pub struct CollectiveModel {
    pub function: Option<&'static Function>,
    /// `None` if it is only known that the members wait for each other.
    pub algorithm: Option<Algorithm>,
    pub test: Name,
}

pub struct Replay {
    pub(super) meta: Meta,
    pub(super) scripts: Scripts,
    pub(super) comms: Communicators,
    /// By the number of the function.
    pub(super) models: FxHashMap<u32, CollectiveModel>,
    /// By communicator and position, for those whose collectives have algorithms.
    pub(super) members: FxHashMap<u32, Vec<u32>>,
    /// By rank: multiplies its computation.
    pub(super) loads: Vec<f64>,
    /// What else changes it.
    pub(super) changes: FxHashMap<Place, Change>,
    /// How far chance in the samples may have put their effect off, as a share.
    pub(super) change_noise: f64,
    /// The recorded time is that of the computation in the scripts and of the calls, and nothing else.
    pub(super) is_comparable: bool,
    pub(super) notes: Vec<String>,
}

/// By rank.
pub fn all_calls(trace: &Trace) -> Result<Vec<Vec<TimedCall>>, SimulationError> {
    let loader = Loader::new(trace)?;
    if loader.most_rows()? > MOST_WRITTEN_CALLS {
        let cause = format!(
            "a predicted trace can have at most {} calls or messages",
            count(MOST_WRITTEN_CALLS)
        );
        return Err(SimulationError::file(
            trace.dir(),
            cause,
            "record fewer steps, or predict without -o",
        ));
    }
    Ok(TimedCall::load(&loader)?)
}

impl Replay {
    pub fn of(trace: &Trace) -> Result<Self, SimulationError> {
        if trace.meta().totals_from_ns().is_some() {
            let cause = "it has only totals for the end of the run, which cannot be replayed";
            let fix = "record fewer steps, or onto a larger disk";
            return Err(SimulationError::file(trace.dir(), cause, fix));
        }
        let loader = Loader::new(trace)?;
        if loader.most_rows()? == 0 {
            let cause = "it has no MPI calls, so there is nothing to replay";
            return Err(SimulationError::file(
                trace.dir(),
                cause,
                "name the trace of an MPI program",
            ));
        }
        let crowding = Crowding::of(trace.meta()).filter(|_| !trace.meta().emulated);
        let run = Scope::whole(trace.meta());
        // A GPU works on while its host has no processor, so that time cannot be taken out.
        let lost = crowding.as_ref().filter(|_| trace.meta().device_names.is_empty());
        let cpu_waits = lost.map(|_| CpuWaits::load(&loader, run)).transpose()?;
        let (comms, ranks) = (&loader.comms, trace.meta().ranks.len());
        let model = |name| {
            let (number, function) = (loader.names.function_number(name), loader.function(name));
            let test = test_name(name, function);
            (
                number,
                CollectiveModel { function, algorithm: function.and_then(Algorithm::of), test },
            )
        };
        let models = FxHashMap::from_iter(
            trace.meta().functions.iter().map(|function| model(function.name)),
        );
        let is_plain = |comm| !comms.is_inter(comm) && !comms.has_outsiders(comm);
        let is_timed = |comm, function| {
            !is_plain(comm) || models.get(&function).is_none_or(|own| own.algorithm.is_none())
        };
        let scripts = Scripts::load(&loader, cpu_waits.as_ref(), &is_timed)?;
        let mut members = FxHashMap::<_, Vec<_>>::default();
        for &comm in scripts.collectives.comms().iter().filter(|&&comm| is_plain(comm)) {
            members
                .entry(comm)
                .or_insert_with(|| comms.members(comm).map(|(rank, _)| rank.0).collect());
        }
        members.retain(|&comm, ranks| ranks.len() == comms.size(comm) as usize);
        Ok(Self {
            meta: trace.meta().clone(),
            models,
            members,
            loads: vec![1.0; ranks],
            changes: FxHashMap::default(),
            change_noise: 0.0,
            is_comparable: crowding.is_none() && !trace.meta().emulated,
            notes: notes(trace.meta(), &scripts, loader.was_paused()?, crowding.is_some()),
            comms: loader.comms,
            scripts,
        })
    }

    /// Gives every rank the mean of all ranks' computation.
    pub fn balance(&mut self) {
        let totals = self.scripts.compute_ns.clone();
        let mean =
            totals.iter().sum::<f64>() / totals.iter().filter(|&&ns| ns > 0.0).count() as f64;
        self.loads = totals.into_iter().map(|ns| if ns > 0.0 { mean / ns } else { 1.0 }).collect();
        self.notes.push("Every rank computes for the mean time of all.".to_owned());
    }
}

fn notes(
    meta: &Meta,
    &Scripts { left_out, is_threaded, .. }: &Scripts,
    was_paused: bool,
    had_cpu_waits: bool,
) -> Vec<String> {
    let has = |category| meta.functions.iter().any(|function| function.category == category);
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
        (is_threaded, "Threads that call MPI are replayed apart, without the order between them.".to_owned()),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}
