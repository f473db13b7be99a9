//! Totals by function and by call site.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_trace::rows::{Call, SiteFrame};
use rankscope_trace::{Category, Label};
use serde::Serialize;

use super::calls::CallSums;
use super::{Counters, Names, seconds};

/// What some calls add up to, over all ranks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Cost {
    pub calls: u64,
    pub time_s: f64,
    pub bytes: u64,
    /// Their part of the time in all calls but start-up and shutdown, for which it is `None`.
    pub share: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FunctionRow {
    pub name: Label,
    pub category: Category,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SiteRow {
    pub function: Label,
    pub category: Category,
    /// `None` for calls whose site was not recorded.
    pub site: Option<String>,
    /// The user's function that made the calls.
    pub caller: Option<Label>,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(flatten)]
    pub counters: Counters,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    calls: u64,
    time_ns: i64,
    bytes: u64,
    counters: Counters,
}

impl Totals {
    pub fn of(call: &Call, time_ns: i64) -> Self {
        Self { calls: call.count, time_ns, bytes: call.bytes, counters: Counters::before(call) }
    }

    pub fn summed(calls: u64, time_ns: i64, bytes: u64) -> Self {
        Self { calls, time_ns, bytes, ..Self::default() }
    }

    pub fn add(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.counters.add(other.counters);
    }

    fn cost(&self, category: Category, all_ns: i64) -> Cost {
        let share = self.time_ns as f64 / all_ns.max(1) as f64;
        Cost {
            calls: self.calls,
            time_s: seconds(self.time_ns),
            bytes: self.bytes,
            share: (category != Category::Lifecycle).then_some(share),
        }
    }
}

/// Both tables have the most time first, and start-up and shutdown last.
pub fn rows(sums: &CallSums, names: &Names) -> (Vec<FunctionRow>, Vec<SiteRow>) {
    let is_lifecycle = |function| names.category(function) == Category::Lifecycle;
    let mut functions = BTreeMap::<Label, Totals>::new();
    let mut sites = BTreeMap::<_, (Totals, Option<Label>)>::new();
    let mut all_ns = 0_i64;
    for (&(function, site), &totals) in &sums.totals {
        let frame = names.frame(site);
        let location = frame.as_ref().map(SiteFrame::location);
        let (at_site, caller) = sites.entry((function, location)).or_default();
        at_site.add(totals);
        // One line can lie in several instances of a template; any repeatable choice will do.
        *caller = frame.and_then(|frame| frame.function).max(*caller);
        functions.entry(function).or_default().add(totals);
        if !is_lifecycle(function) {
            all_ns = all_ns.saturating_add(totals.time_ns);
        }
    }

    let order = |function, totals: &Totals| (is_lifecycle(function), Reverse(totals.time_ns));
    let (mut functions, mut sites) = (Vec::from_iter(functions), Vec::from_iter(sites));
    functions.sort_by_key(|(name, totals)| order(*name, totals));
    sites.sort_by_key(|((function, _), (totals, _))| order(*function, totals));

    let functions = functions.into_iter().map(|(name, totals)| {
        let category = names.category(name);
        FunctionRow { name, category, cost: totals.cost(category, all_ns) }
    });
    let sites = sites.into_iter().map(|((function, site), (totals, caller))| {
        let category = names.category(function);
        let cost = totals.cost(category, all_ns);
        SiteRow { function, category, site, caller, cost, counters: totals.counters }
    });
    (functions.collect(), sites.collect())
}
