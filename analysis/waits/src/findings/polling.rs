//! Polls that find nothing, in loops that have other work to do.

use rankscope_graph::tracks::Code;
use rankscope_text::format::count;

use super::finding::{
    Analysis, Evidence, Finding, LISTED, STEADY_SHARE, is_worth, of_path, of_run, time,
};
use crate::facts::Facts;

const RECORDING: &str = "Recording a poll can cost more than the poll, and counts as computation here. Without the tracer, these loops are shorter, and the gain is a larger share.";

/// The part of the time in this code that goes into such polls.
pub fn share(facts: &Facts, code: Code) -> f64 {
    let total = facts.selected_total(code);
    total.polling_ns as f64 / total.ns.max(1) as f64
}

pub fn find(&Analysis { facts, on_path, .. }: &Analysis) -> Vec<Finding> {
    let clock_ns = facts.clock_cost_ns();
    // A poll is so short that the tracer's own reading of the clock is a real part of it.
    let untraced = |code| {
        let total = facts.selected_total(code);
        (1.0 - clock_ns * total.polls as f64 / total.polling_ns.max(1) as f64).max(0.0)
    };
    let in_calls = on_path.iter().filter(|(code, _)| !code.is_computation());
    let mut places =
        Vec::from_iter(in_calls.map(|(&code, &ns)| (code, ns as f64 * share(facts, code))));
    places.sort_by(|a, b| b.1.total_cmp(&a.1));
    let all_ns: f64 = places.iter().map(|place| place.1).sum();
    let saved_ns: f64 = places.iter().map(|&(code, ns)| ns * untraced(code)).sum();
    let gain_ns = saved_ns.min((facts.runtime_ns - facts.ideal_ns) as f64);
    let Some(&(code, _)) = places.first().filter(|_| is_worth(facts, gain_ns, STEADY_SHARE)) else {
        return vec![];
    };
    let text = format!(
        "Polling: polls that find nothing take {}, most of all {}. The program works \
         between them, so poll only after every so many pieces of work. That would save about {}.",
        of_path(facts, all_ns),
        facts.describe(code),
        of_run(facts, gain_ns),
    );
    let notable = places.iter().take(LISTED).filter(|place| place.1 >= STEADY_SHARE * all_ns);
    let known = notable.map(|&(code, ns)| {
        let total = facts.selected_total(code);
        let [spent, each] = [ns, total.polling_ns as f64 / total.polls.max(1) as f64].map(time);
        format!(
            "{spent} {}: {} empty polls on all ranks, of {each} each.",
            facts.describe(code),
            count(total.polls)
        )
    });
    let Some(track) = facts.busiest_in(code) else { return vec![] };
    let recording = (clock_ns > 0.0).then(|| RECORDING.to_owned());
    let evidence = Evidence::new(facts, known.chain(recording).collect(), track, facts.window());
    vec![Finding::new("polling", text, gain_ns, evidence).in_code(facts, code)]
}
