//! From runs on several numbers of ranks to the time on more. A run's time is the sum of a rank's mean
//! times in computation and in each MPI function, and each of those has a law of its own.

mod law;

use std::collections::BTreeSet;

use itertools::Itertools;
use rankscope_calls::Function;
use rankscope_profile::crowding::Crowding;
use rankscope_profile::{Cost, Profile};
use rankscope_query::selection::Scope;
use rankscope_trace::{Category, Name, Trace};
use serde::Serialize;

use self::law::{Datum, Growth, Laws, usual_growths};
use crate::SimulationError;

pub const LEAST_RANK_COUNTS: usize = 3;
/// How much a time differs from run to run, as a share of itself.
const COMPUTATION_NOISE: f64 = 0.01;
const MPI_NOISE: f64 = 0.1;
/// Of the run: no time is known better.
const LEAST_NOISE: f64 = 0.002;
/// A function that has less of the computation in every run gets no row.
const LEAST_SHARE: f64 = 0.03;
const OTHER: &str = "other computation";

#[derive(Debug, Serialize)]
pub struct Extrapolation {
    pub ranks: u32,
    pub predicted_s: f64,
    pub interval_s: [f64; 2],
    /// By rising number of ranks.
    pub runs: Vec<Run>,
    /// The longest first.
    pub parts: Vec<Part>,
    /// From so many ranks on, the first part is the longest.
    pub dominates_from_ranks: u32,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Run {
    pub ranks: u32,
    pub measured_s: f64,
}

/// Its times are means over the ranks.
#[derive(Debug, Serialize)]
pub struct Part {
    pub function: Name,
    /// In each run.
    pub measured_s: Vec<f64>,
    /// How it grows with the number of ranks, p.
    pub law: String,
    pub predicted_s: f64,
}

fn cost(profile: &Profile, name: Name) -> Option<Cost> {
    profile.functions.iter().find(|row| row.name == name).map(|row| row.cost)
}

/// Xu and Hwang's terms for a collective: a start-up time for each call and a time for each byte, which both grow
/// with the ranks. A rank's calls and bytes go on as they did between the last two numbers of ranks.
fn xu_hwang<'a>(profiles: &'a [Profile], name: Name) -> Vec<Growth<'a>> {
    let amount = move |of: fn(Cost) -> u64, ranks: f64| {
        let each = |profile: &Profile| {
            (profile.ranks as f64, cost(profile, name).map_or(0, of) as f64 / profile.ranks as f64)
        };
        let known = Vec::from_iter(profiles.iter().map(each).dedup_by(|a, b| a.0 == b.0));
        let upper = known.partition_point(|&(other, _)| other < ranks).clamp(1, known.len() - 1);
        let [(low, before), (high, after)] = [known[upper - 1], known[upper]];
        let power =
            Some((after / before).ln() / (high / low).ln()).filter(|power| power.is_finite());
        after * (ranks / high).powf(power.unwrap_or(0.0))
    };
    let term = |name, cost, of: fn(Cost) -> u64, growth: fn(f64) -> f64| Growth {
        name,
        cost,
        of: Box::new(move |p| amount(of, p) * growth(p)),
    };
    vec![
        term("calls × log p", -0.5, |cost| cost.calls, f64::log2),
        term("calls × p", 0.5, |cost| cost.calls, |p| p),
        term("bytes", 0.0, |cost| cost.bytes, |_| 1.0),
        term("bytes × log p", 0.0, |cost| cost.bytes, f64::log2),
    ]
}

/// Each trace comes with its name.
pub fn extrapolate(
    traces: &[(String, Trace)],
    ranks: u32,
) -> Result<Extrapolation, SimulationError> {
    let (mut profiles, mut warnings) = (Vec::new(), Vec::new());
    for (name, trace) in traces.iter().sorted_by_key(|(_, trace)| trace.meta().ranks.len()) {
        let (meta, path) = (trace.meta(), name.as_ref());
        if !meta.complete || meta.end_ns <= meta.begin_ns {
            return Err(SimulationError::file(
                path,
                "its run did not finish, so its time is not known",
                "leave it out",
            ));
        } else if meta.emulated && !meta.is_predicted() {
            let cause = "it was recorded with --emulate, so its times are not those of a real run";
            return Err(SimulationError::file(
                path,
                cause,
                "give the trace that `rankscope predict -o` makes of it",
            ));
        } else if meta.is_crowded() {
            warnings.push(format!(
                "{name}: its threads outnumbered the processors, which spoils the laws"
            ));
        } else if let Some(Crowding { rank, share, .. }) =
            Crowding::of(meta).filter(|_| !meta.is_predicted())
        {
            let percent = 100.0 * share;
            warnings.push(format!(
                "{name}: rank {rank} waited for a processor {percent:.0}% of the time, which spoils the laws"
            ));
        }
        profiles.push(Profile::within(trace, &Scope::of_window(Scope::run(meta), None))?);
    }
    let counts = Vec::from_iter(profiles.iter().map(|profile| profile.ranks as u32).dedup());
    if counts.len() < LEAST_RANK_COUNTS {
        return Err(SimulationError::FewRankCounts { counts: counts.iter().join(" and ") });
    }
    if counts[0] == 1 && counts.len() == LEAST_RANK_COUNTS {
        warnings.push(
            "one rank has no communication, so its laws rest on two runs; add a larger one"
                .to_owned(),
        );
    }
    let fit = |times_s: &[f64], growths, noise_s: &dyn Fn(usize) -> f64| {
        let datum = |(run, profile): (usize, &Profile)| {
            let noise_s = noise_s(run).hypot(LEAST_NOISE * profile.duration_s);
            Datum { ranks: profile.ranks as f64, time_s: times_s[run], noise_s }
        };
        Laws::fit(growths, &Vec::from_iter(profiles.iter().enumerate().map(datum)))
    };

    let calls = profiles
        .iter()
        .flat_map(|profile| &profile.functions)
        .filter(|row| row.category != Category::Lifecycle);
    let of_call = |name: Name| {
        let times_s = Vec::from_iter(
            profiles
                .iter()
                .map(|run| cost(run, name).map_or(0.0, |cost| cost.time_s) / run.ranks as f64),
        );
        let is_collective =
            Function::named(&name).is_some_and(|function| function.flow().is_some());
        let own = if is_collective { xu_hwang(&profiles, name) } else { Vec::new() };
        // One rank has nobody to talk to.
        let growths = usual_growths().into_iter().chain(own).map(|Growth { name, cost, of }| {
            Growth { name, cost, of: Box::new(move |p| if p > 1.0 { of(p) } else { 0.0 }) }
        });
        let laws = fit(&times_s, growths.collect(), &|run| MPI_NOISE * times_s[run]);
        (name, times_s, laws)
    };
    let calls =
        Vec::from_iter(BTreeSet::from_iter(calls.map(|row| row.name)).into_iter().map(of_call));
    let computing_s = |(run, profile): (usize, &Profile)| {
        (profile.duration_s - calls.iter().map(|call| call.1[run]).sum::<f64>()).max(0.0)
    };
    let computing_s = &Vec::from_iter(profiles.iter().enumerate().map(computing_s));
    let computation =
        fit(computing_s, usual_growths(), &|run| COMPUTATION_NOISE * computing_s[run]);

    // The computation is timed, but its functions are only sampled. So they only divide it.
    let share = |profile: &Profile, name: Name| {
        let rows =
            || profile.code.rows.iter().map(|row| (row.function, row.self_s + row.self_blocked_s));
        rows().filter(|row| row.0 == name).map(|row| row.1).sum::<f64>()
            / rows().map(|row| row.1).sum::<f64>().max(f64::MIN_POSITIVE)
    };
    let named = profiles.iter().flat_map(|run| {
        let costliest = run.code.rows.iter().sorted_by(|a, b| {
            (b.self_s + b.self_blocked_s).total_cmp(&(a.self_s + a.self_blocked_s))
        });
        costliest.map(|row| row.function).take_while(move |&name| share(run, name) >= LEAST_SHARE)
    });
    let named = BTreeSet::from_iter(named);
    let of_function = |name: Option<Name>| {
        let share = |run: &Profile| {
            name.map_or_else(
                || 1.0 - named.iter().map(|&name| share(run, name)).sum::<f64>(),
                |name| share(run, name),
            )
            .max(0.0)
        };
        let times_s =
            Vec::from_iter(profiles.iter().zip(computing_s).map(|(run, all_s)| share(run) * all_s));
        let chance_s = |run: usize| {
            (times_s[run] * computing_s[run] / profiles[run].code.sampling.samples.max(1) as f64)
                .sqrt()
        };
        let laws = if named.is_empty() {
            fit(&times_s, usual_growths(), &|run| COMPUTATION_NOISE * times_s[run])
        } else {
            fit(&times_s, usual_growths(), &chance_s)
        };
        (name.unwrap_or(if named.is_empty() { "computation" } else { OTHER }.into()), times_s, laws)
    };
    let functions = Vec::from_iter(named.iter().copied().map(Some).chain([None]).map(of_function));

    let all = || functions.iter().chain(&calls);
    let times_at = |ranks: u32| {
        let p = f64::from(ranks);
        let scale = computation.at(p)
            / functions.iter().map(|part| part.2.at(p)).sum::<f64>().max(f64::MIN_POSITIVE);
        Vec::from_iter(
            functions
                .iter()
                .map(|part| scale * part.2.at(p))
                .chain(calls.iter().map(|part| part.2.at(p))),
        )
    };
    let longest = |ranks| times_at(ranks).into_iter().position_max_by(f64::total_cmp);
    // In steps of a twentieth, or of one rank.
    let fewer = std::iter::successors(Some(ranks), |&ranks| {
        Some(ranks - (ranks / 20).max(1)).filter(|&fewer| fewer >= counts[0])
    });
    let dominates_from_ranks =
        fewer.take_while(|&fewer| longest(fewer) == longest(ranks)).last().unwrap_or(ranks);
    let parts = all().zip(times_at(ranks)).map(|((function, measured_s, laws), predicted_s)| {
        // An empty sum is -0.
        let predicted_s = predicted_s.abs();
        Part { function: *function, measured_s: measured_s.clone(), law: laws.name(), predicted_s }
    });

    let (p, timed) = (f64::from(ranks), || calls.iter().map(|call| &call.2).chain([&computation]));
    let predicted_s: f64 = timed().map(|laws| laws.at(p)).sum();
    let reach_s =
        |side: usize| timed().map(|laws| laws.interval(p)[side] - laws.at(p)).fold(0.0, f64::hypot);
    Ok(Extrapolation {
        ranks,
        predicted_s,
        interval_s: [(predicted_s - reach_s(0)).max(0.0), predicted_s + reach_s(1)],
        runs: profiles.iter().map(|run| Run { ranks: run.ranks as u32, measured_s: run.duration_s }).collect(),
        parts: parts.sorted_by(|a, b| b.predicted_s.total_cmp(&a.predicted_s)).collect(),
        dominates_from_ranks,
        notes: vec!["The laws know only what these runs show. A second node, a full memory bus or data that fit in the cache can change them.".to_owned()],
        warnings,
    })
}
