//! The one-way times of traces' messages.
//!
//! A message's time runs from the entry of its send to the return of the call that completed its
//! receive. That is the time of the transfer only if the receiver was waiting, and for nothing else.

use rankscope_trace::{Trace, TraceError};

use super::between_hosts::Directions;
use super::completions::{self, Message};
use super::conditions::Conditions;
use super::lateness::Survey;
use super::pairs::{Pairs, SlowPair};
use super::rules::Rules;
use super::usage::{Skipped, Usage};
use crate::{Measurements, Route, TestFit};

/// What the messages show beside their times.
#[derive(Default)]
pub struct Messages {
    pub usage: Usage,
    /// By route.
    conditions: [Conditions; 2],
    /// By trace.
    pairs: Vec<Pairs>,
}

impl Messages {
    pub fn add(
        &mut self,
        trace: &Trace,
        measurements: &mut Measurements,
    ) -> Result<(), TraceError> {
        let rules = Rules::new(trace.meta());
        let mut survey = Survey::default();
        completions::visit(trace, |completion| {
            if let Ok(timed) = rules.time(completion, &mut Skipped::default()) {
                survey.add(&timed);
            }
        })?;
        // Each trace has its own clock errors, so directions are paired within one trace.
        let mut directions = Directions::default();
        let mut pairs = Pairs::default();
        let within = measurements.series(&Route::WithinNode.test());
        let Usage { total, usable, skipped } = &mut self.usage;
        let rows = trace.table::<Message>()?.rows();
        let mut joined = 0;
        completions::visit(trace, |completion| {
            joined += completion.messages;
            skipped.not_last += completion.messages - 1;
            let timed = match rules.time(completion, skipped) {
                Ok(timed) if survey.was_waiting(&timed) => timed,
                Ok(_) => return skipped.receiver_not_waiting += 1,
                Err(counter) => return *counter += 1,
            };
            pairs.add(&timed);
            self.conditions[timed.route() as usize].add(&timed);
            if timed.route() == Route::BetweenNodes {
                directions.add(timed);
            } else if !within.add(timed.bytes, timed.time_s) {
                skipped.untimed += 1;
            }
        })?;
        skipped.unmatched += rows - joined;
        directions.pair_into(measurements.series(&Route::BetweenNodes.test()), skipped);
        *total += rows;
        *usable = *total - skipped.reasons().iter().map(|(count, _)| count).sum::<u64>();
        self.pairs.push(pairs);
        Ok(())
    }

    /// `None` unless a trace's messages were read.
    pub fn usage(&self) -> Option<Usage> {
        (!self.pairs.is_empty()).then_some(self.usage)
    }

    /// Whether the models of a route predict a ping-pong. `None` for any other test.
    pub fn judge(
        &self,
        traces: &[Trace],
        fit: &mut TestFit,
        slow: &mut Vec<SlowPair>,
    ) -> Option<bool> {
        let route = fit.test.route()?;
        for (place, (trace, pairs)) in traces.iter().zip(&self.pairs).enumerate() {
            slow.extend(pairs.slow(place, trace.meta(), route, fit.fit.best_model()));
        }
        if self.pairs.iter().any(|pairs| pairs.overflowed) {
            let note = "So many pairs of ranks talk that only some were checked for slowness.";
            fit.notes.push(note.to_owned());
        }
        let is_crowded = traces.iter().any(|trace| trace.meta().is_crowded());
        let obstacles = self.conditions[route as usize].obstacles(&fit.fit, is_crowded);
        if !obstacles.is_empty() {
            fit.notes.push(format!(
                "These models describe this program's messages, and cannot predict a ping-pong: {}. \
                 For the machine's own times, record the workload pingpong.",
                obstacles.join("; ")
            ));
        }
        Some(obstacles.is_empty())
    }
}
