//! Computation that makes others wait.
//!
//! Were its work shared evenly, the waiting that it causes would turn into progress everywhere. So
//! the gain is that waiting over the number of ranks or threads, but no more than the code's time on
//! the critical path.

use std::collections::BTreeMap;

use rankscope_text::format::count;
use rankscope_trace::Rank;

use super::harm::{self, Between, Comparison, Harm, leaders};
use super::{Evidence, Finding, NOISY_SHARE, STEADY_SHARE, is_worth, of_run, time};
use crate::{Facts, Iterations};
use rankscope_graph::Code;
use rankscope_query::Window;
use rankscope_query::selection::RankSet;

/// Of the codes that cause waits, only this many are looked at.
const MOST_CODES: usize = 200;
const LISTED: usize = 3;
/// Of the main code's gain: less is not worth a line.
const NOTABLE: f64 = 0.2;

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    /// The same ranks are late throughout.
    Imbalance,
    Varying,
    Stall,
    ThreadImbalance,
    Serial,
}

/// Codes with one trouble and the same threads at fault. The first gains most.
struct Case {
    trouble: Trouble,
    codes: Vec<(Code, f64)>,
    late: Vec<u32>,
    comparison: Option<Comparison>,
    harm: Harm,
}

pub fn find(
    facts: &Facts,
    on_path: &BTreeMap<Code, i64>,
    iterations: Option<&Iterations>,
) -> Vec<Finding> {
    let (threads, ranks) =
        (facts.all_lanes().count(), facts.meta.ranks.iter().filter(|it| it.host.is_some()).count());
    let gain = |((code, between), harm): ((Code, Between), Harm)| {
        let is_stall = between == Between::Ranks && harm.is_one_off(facts, code);
        let shared_ns =
            harm.sum.ns / if between == Between::Ranks { ranks } else { threads } as f64;
        let saved_ns = if is_stall { harm.sum.longest_ns() as f64 } else { shared_ns };
        (
            saved_ns.min(on_path.get(&code).copied().unwrap_or(0) as f64),
            code,
            between,
            is_stall,
            harm,
        )
    };
    let mut harms: Vec<_> = harm::by_code(facts).into_iter().map(gain).collect();
    harms.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut cases: Vec<Case> = Vec::new();
    for (gain_ns, code, between, is_stall, harm) in harms.into_iter().take(MOST_CODES) {
        let late = if is_stall { vec![harm.culprit] } else { harm.late(facts, code) };
        let comparison = harm.compare(facts, code, &late);
        let trouble = match between {
            Between::Threads => Trouble::ThreadImbalance,
            Between::SerialAndIdle => Trouble::Serial,
            _ if is_stall => Trouble::Stall,
            // The difference in total time explains most of the waiting.
            _ if comparison
                .as_ref()
                .is_some_and(|it| it.late_ns - it.waiting_ns >= 0.5 * gain_ns) =>
            {
                Trouble::Imbalance
            }
            _ => Trouble::Varying,
        };
        let is_alike = |case: &&mut Case| match trouble {
            _ if case.trouble != trouble => false,
            Trouble::Imbalance => late.iter().any(|lane| case.late.binary_search(lane).is_ok()),
            _ => trouble != Trouble::Stall,
        };
        match cases.iter_mut().find(is_alike) {
            Some(case) => {
                case.codes.push((code, gain_ns));
                case.harm.absorb(&harm);
            }
            None => {
                cases.push(Case { trouble, codes: vec![(code, gain_ns)], late, comparison, harm })
            }
        }
    }
    let concerns_selection = |case: &&Case| {
        case.late
            .iter()
            .chain(&leaders(&case.harm.by_waiter))
            .any(|&lane| facts.scope.has(facts.rank(lane)))
    };
    cases
        .iter()
        .filter(concerns_selection)
        .filter_map(|case| case.finding(facts, iterations))
        .collect()
}

impl Case {
    fn finding(&self, facts: &Facts, iterations: Option<&Iterations>) -> Option<Finding> {
        let gain_ns: f64 = self.codes.iter().map(|(_, gain_ns)| gain_ns).sum();
        let noisy_share = if facts.meta.is_crowded() { 2.0 * NOISY_SHARE } else { NOISY_SHARE };
        let (kind, share) = match self.trouble {
            Trouble::Imbalance => ("imbalance", STEADY_SHARE),
            Trouble::Varying => ("varying_delay", noisy_share),
            Trouble::Stall => ("stall", NOISY_SHARE),
            Trouble::ThreadImbalance => ("thread_imbalance", 2.0 * STEADY_SHARE),
            Trouble::Serial => ("serial_code", 2.0 * STEADY_SHARE),
        };
        let (longest, since_ns) =
            self.harm.sum.longest.filter(|_| is_worth(facts, gain_ns, share))?;
        let (code, site) =
            (self.codes[0].0, |point| facts.names.location(point).map(str::to_owned));
        let mut cause_ranks: Vec<Rank> = self.late.iter().map(|&lane| facts.rank(lane)).collect();
        cause_ranks.dedup();
        let outlier = iterations
            .and_then(|it| it.outliers.iter().find(|it| it.during.contains(longest.middle_ns())));
        let when = outlier.map_or_else(
            || format!("at {}", time(longest.start_ns as f64)),
            |it| format!("in iteration {}", it.index),
        );
        // A long time may have passed since the two last met.
        let shown =
            Window::new(since_ns.max(longest.start_ns - 2 * longest.length_ns()), longest.end_ns);
        Some(Finding {
            kind,
            text: self.text(facts, gain_ns, &when),
            gain_s: gain_ns / 1e9,
            cause_ranks,
            site: site(code.to()),
            from_site: code.from().and_then(site),
            evidence: Evidence::new(
                facts,
                self.evidence(facts),
                self.harm.culprit as usize,
                shown,
                longest.middle_ns(),
            ),
        })
    }

    fn text(&self, facts: &Facts, gain_ns: f64, when: &str) -> String {
        let ranks =
            |lanes: &[u32]| lanes.iter().map(|&lane| facts.rank(lane).0).collect::<RankSet>();
        let waiters = leaders(&self.harm.by_waiter);
        let times = || waiters.iter().map(|lane| self.harm.by_waiter[lane]);
        let mean_ns = times().sum::<f64>() / waiters.len() as f64;
        let how = match waiters.len() {
            1 => "",
            _ if times().all(|ns| (ns / mean_ns - 1.0).abs() < 0.1) => " each",
            _ => " on average",
        };
        let (waiting, late, place) =
            (ranks(&waiters), ranks(&self.late), facts.describe(self.codes[0].0));
        let (lost, gain) = (
            format!("{}{how} of this {} run", time(mean_ns), time(facts.runtime_ns as f64)),
            of_run(facts, gain_ns),
        );
        let [waits, computes] =
            [&waiting, &late].map(|who| if who.count() == 1 { "s" } else { "" });
        let (waiting, late) = (waiting.in_words(), late.in_words());
        match (self.trouble, &self.comparison) {
            (Trouble::Imbalance, Some(it)) => {
                let longer = match it.late_ns / it.waiting_ns {
                    ratio @ ..1.5 if it.is_of_code => {
                        format!("{:.0}% longer {place}", 100.0 * (ratio - 1.0))
                    }
                    ratio @ ..100.0 if it.is_of_code => format!("{ratio:.1} times as long {place}"),
                    _ if it.is_of_code => {
                        format!("for {} against {} {place}", time(it.late_ns), time(it.waiting_ns))
                    }
                    _ => format!(
                        "for {} in all against {}. The delay arises {place}",
                        time(it.late_ns),
                        time(it.waiting_ns)
                    ),
                };
                format!(
                    "Load imbalance: {waiting} wait{waits} {lost} for {late}, which compute{computes} {longer}. Balancing that would save about {gain}."
                )
            }
            (Trouble::Imbalance | Trouble::Varying, _) => format!(
                "Varying delays: {waiting} wait{waits} {lost}, mostly for the computation {place}. No rank has much \
                 more of it: they are late by turns, or work one after another. Evening it out or overlapping it \
                 would save about {gain}."
            ),
            (Trouble::Stall, _) => format!(
                "One stall: {when}, {late} takes {} longer than usual {place}, and holds up {waiting}. Removing it \
                 would save about {gain}.",
                time(self.harm.sum.longest_ns() as f64)
            ),
            (Trouble::ThreadImbalance, _) => format!(
                "Thread imbalance: threads of {waiting} wait {lost} for the slowest, which computes longer {place}. \
                 Sharing that work evenly would save about {gain}."
            ),
            (Trouble::Serial, _) => format!(
                "Serial code: threads of {waiting} idle {lost} while one thread computes {place}. Running that in \
                 parallel would save about {gain}."
            ),
        }
    }

    fn evidence(&self, facts: &Facts) -> Vec<String> {
        let mut places = Vec::from_iter(&self.harm.by_place);
        places.sort_by(|a, b| b.1.ns.total_cmp(&a.1.ns));
        places.retain(|(_, sum)| sum.ns >= STEADY_SHARE * self.harm.sum.ns);
        let waits = places.iter().take(LISTED).map(|((kind, point), sum)| {
            let times = if sum.count == 1 {
                "once".to_owned()
            } else {
                format!("{} times", count(sum.count))
            };
            let kind = if kind.name().starts_with("wait") {
                String::new()
            } else {
                format!(" ({})", kind.name())
            };
            format!(
                "{} of waiting{kind}, {times}, in {}.",
                time(sum.ns),
                facts.names.describe(*point)
            )
        });
        let others = self.codes[1..]
            .iter()
            .take(LISTED)
            .filter(|other| other.1 >= NOTABLE * self.codes[0].1);
        let others = others
            .map(|&(code, ns)| format!("{} of the gain lies {}.", time(ns), facts.describe(code)));
        waits.chain(others).collect()
    }
}
