//! From traces to message times, and on to latency models.
//!
//! A message's time runs from the entry of its send to the return of the call that completed its
//! receive. That is the time of the transfer only if the receiver was waiting, and for nothing else.

mod between_hosts;
mod completions;
mod error;
mod lateness;
mod rules;
mod usage;

use rankscope_models::{At, CacheLevel, Fit, Samples};
use rankscope_trace::{Meta, Trace, TraceError};
use serde::Serialize;

use self::between_hosts::Directions;
pub use self::error::FitError;
use self::lateness::Survey;
use self::rules::Rules;
pub use self::usage::{Route, Skipped, Usage};

/// The message times of some traces, all by one route.
#[derive(Debug, Clone)]
pub struct TraceSamples {
    pub samples: Samples,
    /// The cache levels on which all hosts agree.
    pub caches: Vec<CacheLevel>,
    pub messages: Usage,
}

/// The result of `rankscope fit`; it serialises to that command's JSON.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TraceFit {
    #[serde(flatten)]
    pub fit: Fit,
    pub messages: Usage,
}

pub fn fit_traces(traces: &[Trace], at: Option<At>) -> Result<TraceFit, FitError> {
    let TraceSamples { samples, caches, messages } = collect(traces)?;
    match rankscope_models::fit(&samples, &caches, at) {
        Ok(fit) => Ok(TraceFit { fit, messages }),
        Err(reason) => {
            let dirs = traces.iter().map(|trace| trace.dir().to_owned()).collect();
            Err(FitError::Unsupported { dirs, reason, messages: Box::new(messages) })
        }
    }
}

/// Traffic within and between hosts follow different laws, so only the kind with more usable
/// messages is kept.
pub fn collect(traces: &[Trace]) -> Result<TraceSamples, TraceError> {
    let (mut within, mut between) = (Samples::default(), Samples::default());
    let mut skipped = Skipped::default();
    let mut total = 0;
    for trace in traces {
        total += collect_trace(trace, &mut within, &mut between, &mut skipped)?;
    }
    let (route, samples, others) = if between.count() > within.count() {
        (Route::BetweenHosts, between, within)
    } else {
        (Route::WithinHost, within, between)
    };
    skipped.other_route = others.count();
    let messages = Usage { total, usable: samples.count(), route, skipped };
    Ok(TraceSamples { samples, caches: shared_caches(traces.iter().map(Trace::meta)), messages })
}

/// Returns the number of messages in the trace.
fn collect_trace(
    trace: &Trace,
    within: &mut Samples,
    between: &mut Samples,
    skipped: &mut Skipped,
) -> Result<u64, TraceError> {
    let rules = Rules::new(trace.meta());
    let mut survey = Survey::default();
    completions::visit(trace, |completion| {
        if let Some(timed) = rules.time(completion, &mut Skipped::default()) {
            survey.add(&timed);
        }
    })?;
    // Each trace has its own clock errors, so directions are paired within one trace.
    let mut directions = Directions::default();
    let counts = completions::visit(trace, |completion| {
        skipped.not_last += completion.messages - 1;
        match rules.time(completion, skipped) {
            Some(timed) if !survey.was_waiting(&timed) => skipped.receiver_not_waiting += 1,
            Some(timed) if timed.from_host != timed.to_host => directions.add(timed),
            Some(timed) => skipped.untimed += u64::from(!within.add(timed.bytes, timed.time_s)),
            None => {}
        }
    })?;
    skipped.unmatched += counts.total - counts.joined;
    directions.pair_into(between, skipped);
    Ok(counts.total)
}

fn shared_caches<'a>(metas: impl Iterator<Item = &'a Meta>) -> Vec<CacheLevel> {
    let mut hosts = metas.flat_map(|meta| &meta.hosts);
    let mut shared = hosts.next().map(|host| host.caches.clone()).unwrap_or_default();
    hosts.for_each(|host| shared.retain(|cache| host.caches.contains(cache)));
    shared.iter().map(|cache| CacheLevel { level: cache.level, bytes: cache.bytes }).collect()
}
