//! What changing a function does to the computation before each call. The samples tell the function's
//! share of the computation that ends at each call site of each rank.

use std::hash::Hash;

use itertools::Itertools;
use rankscope_profile::code::FEWEST_SAMPLES;
use rankscope_query::seconds;
use rankscope_text::format::caller;
use rankscope_trace::rows::{Frame, FrameKind, Sample};
use rankscope_trace::{CallTree, Rank, Trace, view};
use rustc_hash::FxHashMap;

use super::Replay;
use crate::SimulationError;
use crate::machine::near_miss;

view! { Ending of calls { rank, thread, site, depth, start_ns, duration_ns, span_ns } with end_ns }

/// A rank, and the site of the call after the computation.
pub type Place = (Rank, Option<u32>);

#[derive(Clone, Copy)]
pub struct Change {
    pub factor: f64,
    pub added_s: f64,
}

impl Default for Change {
    fn default() -> Self {
        Self { factor: 1.0, added_s: 0.0 }
    }
}

/// Of the samples at a place.
#[derive(Clone, Copy, Default)]
struct Share {
    mean: f64,
    samples: f64,
}

impl Share {
    /// Its standard error, after Agresti and Coull.
    fn error(self) -> f64 {
        let (all, hits) = (self.samples + 2.0, self.mean * self.samples + 1.0);
        (hits / all * (1.0 - hits / all) / all).sqrt()
    }
}

fn add<K: Eq + Hash, const N: usize>(sums: &mut FxHashMap<K, [f64; N]>, key: K, more: [f64; N]) {
    sums.entry(key).or_insert([0.0; N]).iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

/// By frame: whether its path has the function. That may be named without its class and its arguments.
fn frames_in(trace: &Trace, tree: &CallTree, name: &str) -> Result<Vec<bool>, SimulationError> {
    let (ending, own) =
        (format!("::{name}"), || tree.frames().iter().filter(|frame| frame.kind != FrameKind::Mpi));
    let is_named = |frame: &Frame| {
        frame.kind != FrameKind::Mpi
            && (frame.function == name
                || caller(&frame.function) == name
                || caller(&frame.function).ends_with(&ending))
    };
    let mut inside = Vec::<bool>::new();
    for frame in tree.frames() {
        inside.push(frame.parent.is_some_and(|parent| inside[parent as usize]) || is_named(frame));
    }
    let (cause, fix) = match own().next() {
        _ if inside.contains(&true) => return Ok(inside),
        None => ("it has no samples".to_owned(), "record it without --sample 0".to_owned()),
        Some(_) => {
            let names = Vec::from_iter(own().map(|frame| caller(&frame.function)).sorted().dedup());
            let distance = |other: &&String| {
                strsim::levenshtein(name, other.rsplit("::").next().unwrap_or(other))
            };
            let nearest =
                Vec::from_iter(names.iter().sorted_by_key(distance).take(3).map(String::as_str));
            let fix = near_miss(name, &nearest);
            let listed = || "name one that `rankscope summary --all` lists".to_owned();
            (format!("no sample lies in a function `{name:.60}`"), fix.unwrap_or_else(listed))
        }
    };
    Err(SimulationError::file(trace.dir(), cause, fix))
}

/// The mean `weight` of the samples at each place, by their frames.
fn shares(
    trace: &Trace,
    tree: &CallTree,
    weight: impl Fn(usize) -> f64,
) -> Result<(FxHashMap<Place, Share>, u64), SimulationError> {
    // The last comes first.
    let mut threads = FxHashMap::<_, Vec<(i64, f64, f64)>>::default();
    trace.table()?.for_each(|&Sample { rank, thread, time_ns, duration_ns, frame, .. }| {
        if tree.get(frame).is_some_and(|frame| frame.kind != FrameKind::Mpi) {
            threads.entry((rank, thread)).or_default().push((
                time_ns,
                seconds(duration_ns),
                weight(frame as usize),
            ));
        }
    })?;
    threads
        .values_mut()
        .for_each(|samples| samples.sort_unstable_by_key(|sample| std::cmp::Reverse(sample.0)));
    let (mut sums, mut count) = (FxHashMap::default(), 0);
    trace.table()?.for_each(|call: &Ending| {
        let Some(samples) = threads.get_mut(&(call.rank, call.thread)).filter(|_| call.depth == 0)
        else {
            return;
        };
        while let Some((_, time_s, weight)) =
            samples.pop_if(|sample| Some(sample.0) <= call.end_ns())
        {
            add(&mut sums, (call.rank, call.site), [weight * time_s, time_s, 1.0]);
            count += u64::from(weight != 0.0);
        }
    })?;
    sums.retain(|_, [_, all_s, _]| *all_s > 0.0);
    Ok((
        sums.into_iter()
            .map(|(place, [own_s, all_s, samples])| (place, Share { mean: own_s / all_s, samples }))
            .collect(),
        count,
    ))
}

impl Replay {
    /// Each function comes with how many times as fast it becomes, with all that it calls but MPI.
    pub fn speed_up(
        &mut self,
        trace: &Trace,
        functions: &[(String, f64)],
    ) -> Result<(), SimulationError> {
        let tree = &CallTree::of(trace)?;
        let mut left = vec![1.0; tree.frames().len()];
        for (name, times) in functions {
            let frames = left.iter_mut().zip(frames_in(trace, tree, name)?);
            frames.filter(|&(_, is_inside)| is_inside).for_each(|(left, _)| *left /= times);
        }
        let (saved, samples) = shares(trace, tree, |frame| 1.0 - left[frame])?;
        saved
            .into_iter()
            .for_each(|(place, share)| self.changes.entry(place).or_default().factor -= share.mean);
        let changes = functions.iter().map(|(name, times)| match times.is_finite() {
            true => format!("`{name}` is {times} times as fast"),
            false => format!("`{name}` takes no time"),
        });
        self.note_change(&{ changes }.join(", and "), samples);
        Ok(())
    }

    /// Gives the ranks that pass each call site the same time in the function before it.
    pub fn balance_function(&mut self, trace: &Trace, name: &str) -> Result<(), SimulationError> {
        let tree = &CallTree::of(trace)?;
        let inside = frames_in(trace, tree, name)?;
        let (shares, samples) = shares(trace, tree, |frame| f64::from(inside[frame]))?;
        // The computation and the calls.
        let mut places = FxHashMap::default();
        for script in &self.scripts.threads {
            let mut reader = self.scripts.read(script);
            while let Some(call) = reader.read()? {
                add(&mut places, (script.rank, call.site), [seconds(call.compute_ns), 1.0]);
            }
        }
        let own = |(&place, &[all_s, calls]): (&Place, &[f64; 2])| {
            let share = shares.get(&place).copied().unwrap_or_default();
            (place.1, (place, share.mean * all_s, share.error() * all_s, all_s, calls))
        };
        for ranks in places.iter().map(own).into_group_map().into_values() {
            let mean_s = ranks.iter().map(|rank| rank.1).sum::<f64>() / ranks.len() as f64;
            let error_s = ranks.iter().map(|rank| rank.2).fold(0.0, f64::max);
            // To level what the samples show by chance would make an imbalance.
            if ranks.iter().all(|rank| (rank.1 - mean_s).abs() < 2.0 * error_s) {
                continue;
            }
            for (place, own_s, _, all_s, calls) in ranks {
                let (change, more_s) = (self.changes.entry(place).or_default(), mean_s - own_s);
                // A rank with little work shows no pattern that could be scaled up.
                if more_s < 0.0 {
                    change.factor += more_s / all_s
                } else {
                    change.added_s += more_s / calls
                }
            }
        }
        self.note_change(
            &format!("The time in `{name}` is evened out among the ranks that run it"),
            samples,
        );
        if self.changes.values().all(|change| change.factor == 1.0 && change.added_s == 0.0) {
            self.notes.push(format!(
                "That changes nothing: they are even already, or only one runs it. To share one rank's work among N, use --faster '{name}=N'."
            ));
        }
        Ok(())
    }

    fn note_change(&mut self, change: &str, samples: u64) {
        let doubt = if samples < FEWEST_SAMPLES { ", which is too few to trust" } else { "" };
        self.notes.push(format!("{change}. That rests on {samples} samples{doubt}."));
        self.change_noise = self.change_noise.max(1.0 / (samples.max(1) as f64).sqrt());
    }
}
