//! What changed between two runs.

use std::collections::BTreeMap;

use rankscope_profile::code::{Loss, OwnTimes, Work};
use rankscope_profile::{Cost, Profile, SiteRow};
use rankscope_trace::{Category, Name};
use serde::Serialize;

use crate::efficiency::Efficiency;
use crate::report::Diagnosis;

/// Serialised, this is the output of `diff --json`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diff {
    pub a: Run,
    pub b: Run,
    /// Of the duration; `None` if A has none.
    pub change_percent: Option<f64>,
    /// The program's functions, the largest loss first.
    pub code: Vec<Loss>,
    /// The largest change first.
    pub functions: Vec<Change>,
    pub sites: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Run {
    pub ranks: usize,
    pub complete: bool,
    pub duration_s: f64,
    /// The mean over the ranks.
    pub useful_s: f64,
    pub efficiency: Option<Efficiency>,
    pub messages: u64,
    pub bytes: u64,
    pub samples: u64,
}

/// Times are means over the ranks, so that runs on different numbers compare.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// Where it was in A, if the line has moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// The site, for a table.
    #[serde(skip)]
    pub label: Option<String>,
    pub a_calls: u64,
    pub b_calls: u64,
    pub a_time_s: f64,
    pub b_time_s: f64,
    pub change_s: f64,
}

impl Diff {
    pub fn of(runs: [(&Profile, &Diagnosis); 2], work: Work) -> Self {
        let [a, b] = runs.map(|(profile, diagnosis)| Run {
            ranks: profile.ranks,
            complete: profile.complete && profile.totals_from_s.is_none(),
            // The diagnosis ends where totals begin.
            duration_s: profile.totals_from_s.map_or(diagnosis.duration_s, |_| profile.duration_s),
            useful_s: diagnosis.per_rank.iter().map(|rank| rank.useful_s).sum::<f64>()
                / diagnosis.per_rank.len().max(1) as f64,
            efficiency: diagnosis.efficiency,
            messages: profile.messages.traffic.count,
            bytes: profile.messages.traffic.bytes,
            samples: profile.code.sampling.samples,
        });
        let ranks = runs.map(|(_, diagnosis)| diagnosis.per_rank.len().max(1) as f64);
        let change = |name, costs: [Option<&Cost>; 2]| {
            let time_s = |run: usize| costs[run].map_or(0.0, |cost| cost.time_s) / ranks[run];
            let [a_calls, b_calls] = costs.map(|cost| cost.map_or(0, |cost| cost.calls));
            let [a_time_s, b_time_s] = [0, 1].map(time_s);
            let (site, moved_from, label) = Default::default();
            let change_s = b_time_s - a_time_s;
            Change { name, site, moved_from, label, a_calls, b_calls, a_time_s, b_time_s, change_s }
        };
        let mut functions = BTreeMap::<_, [Option<&Cost>; 2]>::new();
        for (run, (profile, _)) in runs.iter().enumerate() {
            for row in profile.functions.iter().filter(|row| row.category != Category::Lifecycle) {
                functions.entry(row.name).or_default()[run] = Some(&row.cost);
            }
        }
        let functions = functions.into_iter().map(|(name, costs)| change(name, costs));
        let pairs = pair_sites(runs.map(|(profile, _)| &profile.sites[..]));
        let sites = pairs.into_iter().filter_map(|[a, b]| {
            let row @ SiteRow { function, site, .. } = b.or(a)?;
            let moved_from = a.and_then(|a| a.site.clone().filter(|_| a.site != *site));
            let costs = [a, b].map(|row| Some(&row?.cost));
            Some(Change {
                site: site.clone(),
                moved_from,
                label: row.label.clone(),
                ..change(*function, costs)
            })
        });
        let change_percent =
            (a.duration_s > 0.0).then(|| 100.0 * (b.duration_s / a.duration_s - 1.0));
        let [before, now] = runs.map(|(profile, _)| OwnTimes::of(&profile.code));
        Self {
            code: now.losses(&before, work),
            a,
            b,
            change_percent,
            functions: largest_first(functions),
            sites: largest_first(sites),
        }
    }
}

fn largest_first(changes: impl Iterator<Item = Change>) -> Vec<Change> {
    let mut changes: Vec<_> = changes.collect();
    changes.sort_by(|a, b| b.change_s.abs().total_cmp(&a.change_s.abs()));
    changes
}

/// An edit shifts lines. So where a function of the program has as many calls to an MPI function in
/// both runs, they are paired in order; otherwise by their lines.
fn pair_sites(runs: [&[SiteRow]; 2]) -> Vec<[Option<&SiteRow>; 2]> {
    let mut groups = BTreeMap::<_, [Vec<(u64, &SiteRow)>; 2]>::new();
    for (run, rows) in runs.into_iter().enumerate() {
        for row in rows.iter().filter(|row| row.category != Category::Lifecycle) {
            let Some(site) = &row.site else { continue };
            let (file, line) = site.rsplit_once([':', '+']).unwrap_or((site, ""));
            let line = line
                .strip_prefix("0x")
                .map_or(line.parse(), |offset| u64::from_str_radix(offset, 16));
            groups.entry((row.function, row.caller, file)).or_default()[run]
                .push((line.unwrap_or(0), row));
        }
    }
    let pair = |mut group: [Vec<(u64, _)>; 2]| {
        let by_order = group[0].len() == group[1].len();
        let mut pairs = BTreeMap::<_, [Option<_>; 2]>::new();
        for (run, rows) in group.iter_mut().enumerate() {
            rows.sort_by_key(|(line, _)| *line);
            for (place, &(line, row)) in (0..).zip(&*rows) {
                pairs.entry(if by_order { place } else { line }).or_default()[run] = Some(row);
            }
        }
        pairs.into_values()
    };
    groups.into_values().flat_map(pair).collect()
}
