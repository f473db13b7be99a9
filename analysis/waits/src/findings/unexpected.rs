//! A long queue of unexpected messages.

use rankscope_text::format::count;

use super::finding::{Analysis, Evidence, Finding, STEADY_SHARE, is_worth, of_run, time};

pub fn find(&Analysis { facts, searches, .. }: &Analysis) -> Vec<Finding> {
    let Some(searches) = searches else { return vec![] };
    let gain_ns = searches.on_path.values().sum();
    let costliest = searches.on_path.iter().max_by(|a, b| a.1.total_cmp(b.1));
    let Some((&code, _)) = costliest.filter(|_| is_worth(facts, gain_ns, STEADY_SHARE)) else {
        return vec![];
    };
    let rank = facts.rank(searches.track);
    let text = format!(
        "Unexpected messages: {}, rank {rank} searches past up to {} messages that came before the one \
         that it asks for. Receive them in the order in which they are sent, or combine them. That would \
         save about {}.",
        facts.describe(code),
        count(searches.longest_queue.into()),
        of_run(facts, gain_ns),
    );
    let quick = searches
        .quick_ns
        .map(|ns| format!(", against {} at the head of the queue", time(ns as f64)));
    let known = format!(
        "{} of these calls typically take {}{}.",
        count(searches.count as u64),
        time(searches.median_ns as f64),
        quick.unwrap_or_default()
    );
    let evidence = Evidence::new(facts, vec![known], searches.track, facts.window());
    let finding = Finding::new("unexpected_messages", text, gain_ns, evidence).in_code(facts, code);
    vec![Finding { cause_ranks: vec![rank], ..finding }]
}
