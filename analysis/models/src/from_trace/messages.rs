//! The one-way times of one trace's messages.
//!
//! A message's time runs from the entry of its send to the return of the call that completed its
//! receive. That is the time of the transfer only if the receiver was waiting, and for nothing else.

use crate::Measurements;
use rankscope_trace::{Trace, TraceError};

use super::between_hosts::Directions;
use super::conditions::Conditions;
use super::lateness::Survey;
use super::pairs::Pairs;
use super::rules::Rules;
use super::{Route, Skipped, Usage, completions};

pub fn collect(
    trace: &Trace,
    measurements: &mut Measurements,
    usage: &mut Usage,
    conditions: &mut [Conditions; 2],
) -> Result<Pairs, TraceError> {
    let (rules, mut survey) = (Rules::new(trace.meta()), Survey::default());
    completions::visit(trace, |completion| {
        if let Some(timed) = rules.time(completion, &mut Skipped::default()) {
            survey.add(&timed);
        }
    })?;
    // Each trace has its own clock errors, so directions are paired within one trace.
    let (mut directions, mut pairs) = (Directions::default(), Pairs::default());
    let (within, skipped) = (measurements.samples(&Route::WithinNode.test()), &mut usage.skipped);
    let counts = completions::visit(trace, |completion| {
        skipped.not_last += completion.messages - 1;
        let Some(timed) = rules.time(completion, skipped) else { return };
        if !survey.was_waiting(&timed) {
            skipped.receiver_not_waiting += 1;
            return;
        }
        pairs.add(&timed);
        conditions[timed.route() as usize].add(&timed);
        match timed.route() {
            Route::BetweenNodes => directions.add(timed),
            Route::WithinNode => {
                skipped.untimed += u64::from(!within.add(timed.bytes, timed.time_s))
            }
        }
    })?;
    skipped.unmatched += counts.total - counts.joined;
    directions.pair_into(measurements.samples(&Route::BetweenNodes.test()), skipped);
    usage.total += counts.total;
    usage.usable = usage.total - skipped.reasons().iter().map(|(count, _)| count).sum::<u64>();
    Ok(pairs)
}
