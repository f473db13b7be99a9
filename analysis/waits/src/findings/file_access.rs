//! Reading and writing files through POSIX and stdio, on the critical path.

use std::collections::BTreeSet;

use rankscope_query::selection::RankSet;
use rankscope_text::format::{bytes, count};
use rankscope_trace::Rank;

use super::finding::{Analysis, Evidence, Finding, STEADY_SHARE, is_worth, of_path, of_run, time};
use crate::facts::Facts;
use crate::file_access::{FileAccess, Use};

pub fn is_reported(facts: &Facts, access: &FileAccess) -> bool {
    is_worth(facts, access.gain_ns(facts), STEADY_SHARE)
}

pub fn find(&Analysis { facts, access, .. }: &Analysis) -> Vec<Finding> {
    access.and_then(|access| finding(facts, access)).into_iter().collect()
}

fn finding(facts: &Facts, access: &FileAccess) -> Option<Finding> {
    let (&(file, used), others) = access.files.split_first()?;
    let all_ns: f64 = access.on_path.values().sum();
    let ranks = busy_ranks(facts, access);
    let (doing, advice) = match (used.is_writing(), ranks.is_empty()) {
        (true, true) => ("writing", "Write less often, more compactly or in the background"),
        (true, false) => ("writing", "Write less often, from all ranks or in the background"),
        (false, _) => ("reading", "Read less, from a more compact format or ahead of time"),
    };
    let who = match RankSet::from_iter(ranks.iter().map(|rank| rank.0)) {
        _ if ranks.is_empty() => String::new(),
        ranks => format!(" on {}", ranks.in_words()),
    };
    let place = access.place.as_ref().map(|place| format!(", in {}", place.describe()));
    let gain_ns = access.gain_ns(facts);
    let text = format!(
        "File access{who} takes {}, most of all for {doing} {file}{}{}. {advice}; that would save up to {}.",
        of_path(facts, all_ns),
        more_like_it(&used, others),
        place.unwrap_or_default(),
        of_run(facts, gain_ns),
    );

    let mut all = Use::default();
    access.files.iter().for_each(|(_, used)| all.add(used));
    let moved = format!(
        "All ranks together move {} {}, in {} reads and writes of {} on average.",
        bytes(all.bytes() as u64),
        if others.is_empty() { "in this file" } else { "in the files of this code" },
        count(all.transfers.round() as u64),
        bytes((all.bytes() / all.transfers.max(1.0)) as u64),
    );
    let around_ns = all_ns - access.operations_ns;
    let around = (around_ns > STEADY_SHARE * all_ns).then(|| {
        let [inside, around] = [access.operations_ns, around_ns].map(time);
        format!("{inside} lies in the file operations, and {around} in converting and gathering their data.")
    });
    let recording = (access.recording_ns > STEADY_SHARE * all_ns).then(|| {
        let spent = time(access.recording_ns);
        format!("Timing so many operations took the tracer {spent}, which the gain leaves out.")
    });
    let known = [around, (all.bytes() > 0.0).then_some(moved), recording];
    let known = known.into_iter().flatten().collect();
    let (track, during) = access.example;
    let evidence = Evidence::new(facts, known, track, during.widened(during.length_ns() / 2));
    let evidence = Evidence { moment_ns: during.middle_ns(), ..evidence };
    let (&code, _) = access.on_path.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    let finding = Finding::new("io", text, gain_ns, evidence).in_code(facts, code);
    Some(
        Finding { cause_ranks: ranks, file: Some(file), ..finding }
            .at(facts, access.place.as_ref()),
    )
}

/// Those with at least a third of the greatest time; none if that is all of them.
fn busy_ranks(facts: &Facts, access: &FileAccess) -> Vec<Rank> {
    let most_ns = access.by_track.values().copied().fold(0.0, f64::max);
    let busy = access.by_track.iter().filter(|(_, ns)| **ns >= most_ns / 3.0);
    let ranks = BTreeSet::from_iter(busy.map(|(&track, _)| facts.rank(track)));
    if ranks.len() == facts.traced_ranks() { Vec::new() } else { ranks.into_iter().collect() }
}

/// A program often makes a new file for each step or each rank.
fn more_like_it<T>(first: &Use, others: &[(T, Use)]) -> String {
    let is_like = |(_, used): &&(T, Use)| {
        used.is_writing() == first.is_writing() && used.bytes() >= first.bytes() / 4.0
    };
    match others.iter().filter(is_like).count() {
        0 => String::new(),
        1 => " and one other file".to_owned(),
        more => format!(" and {} other files", count(more as u64)),
    }
}
