//! Totals by function and by call site.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_query::names::{Landmark, Names};
use rankscope_query::seconds;
use rankscope_trace::{Category, Name};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::counters::Counters;
use crate::spread::{RankTimes, Spread};

/// What some calls add up to, over all ranks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Cost {
    pub calls: u64,
    /// A call that never returned counts until its rank's log ends.
    pub time_s: f64,
    /// Some never returned, so they may have taken longer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub time_is_lower_bound: bool,
    pub bytes: u64,
    /// Their part of the time in all calls but start-up and shutdown, for which it is `None`.
    pub share: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FunctionRow {
    pub name: Name,
    pub category: Category,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(flatten)]
    pub spread: Spread,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SiteRow {
    pub function: Name,
    pub category: Category,
    /// `None` for calls whose site was not recorded.
    pub site: Option<String>,
    /// The user's function that made the calls.
    pub caller: Option<Name>,
    /// The site, for a table.
    #[serde(skip)]
    pub label: Option<String>,
    /// Otherwise `site` is an offset in a module.
    #[serde(skip)]
    pub has_line: bool,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(flatten)]
    pub counters: Counters,
}

/// By function and site id.
pub type SiteSums = FxHashMap<(Name, Option<u32>), CallSum>;

#[derive(Clone, Copy, Default)]
pub struct CallSum {
    pub calls: u64,
    pub time_ns: i64,
    pub has_unfinished: bool,
    pub bytes: u64,
    pub counters: Counters,
}

impl CallSum {
    pub fn add(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.has_unfinished |= other.has_unfinished;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.counters.add(other.counters);
    }

    /// Of all calls but start-up and shutdown.
    pub fn all_ns(sums: &SiteSums, names: &Names) -> i64 {
        let counted = sums.iter().filter(|(key, _)| names.category(key.0) != Category::Lifecycle);
        counted.fold(0, |all_ns, (_, sum)| all_ns.saturating_add(sum.time_ns))
    }

    pub fn cost(&self, category: Category, all_ns: i64) -> Cost {
        let share = self.time_ns as f64 / all_ns.max(1) as f64;
        let share = (category != Category::Lifecycle).then_some(share);
        let Self { calls, time_ns, has_unfinished, bytes, .. } = *self;
        Cost { calls, time_s: seconds(time_ns), time_is_lower_bound: has_unfinished, bytes, share }
    }
}

/// The most time first, and start-up and shutdown last.
pub fn order(function: Name, sum: &CallSum, names: &Names) -> impl Ord + use<> {
    (names.category(function) == Category::Lifecycle, Reverse(sum.time_ns))
}

pub fn rows(
    sums: &SiteSums,
    times: &RankTimes<Name>,
    names: &Names,
    ranks: usize,
) -> Vec<FunctionRow> {
    let mut functions = BTreeMap::<Name, CallSum>::new();
    sums.iter().for_each(|(&(function, _), &sum)| functions.entry(function).or_default().add(sum));
    let mut functions = Vec::from_iter(functions);
    functions.sort_by_key(|(name, sum)| order(*name, sum, names));
    let (all_ns, times) = (CallSum::all_ns(sums, names), times.extremes());
    let row = |(name, sum): (Name, CallSum)| {
        let (category, spread) = (names.category(name), times[&name].among(ranks));
        FunctionRow { name, category, cost: sum.cost(category, all_ns), spread }
    };
    functions.into_iter().map(row).collect()
}

pub fn site_rows(sums: &SiteSums, names: &Names) -> Vec<SiteRow> {
    let mut sites = BTreeMap::<_, (CallSum, (Option<Name>, Option<u32>))>::new();
    for (&(function, site), &sum) in sums {
        let frame = names.frame(site);
        let has_line = frame.is_some_and(|frame| frame.line.is_some());
        let location = frame.map(|frame| frame.location());
        let (at_site, example) = sites.entry((function, location, has_line)).or_default();
        at_site.add(sum);
        // One line can lie in several instances of a template; any repeatable choice will do.
        *example = (frame.and_then(|frame| frame.function), site).max(*example);
    }
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|((function, ..), (sum, _))| order(*function, sum, names));
    let all_ns = CallSum::all_ns(sums, names);
    let sites = sites.into_iter().map(|((function, site, has_line), (sum, (caller, number)))| {
        // A row has all paths to its line, and so does a landmark.
        let label = names.label(names.landmark(Landmark::Unknown, number));
        let category = names.category(function);
        let (cost, counters) = (sum.cost(category, all_ns), sum.counters);
        SiteRow { function, category, site, caller, label, has_line, cost, counters }
    });
    sites.collect()
}
