//! Totals by function and by call site.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_query::names::Names;
use rankscope_query::seconds;
use rankscope_text::format::caller;
use rankscope_trace::{Category, Name};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::counters::Counters;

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
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SiteRow {
    pub function: Name,
    pub category: Category,
    /// `None` for calls whose site was not recorded.
    pub site: Option<String>,
    /// The user's function that made the calls.
    pub caller: Option<Name>,
    /// Otherwise `site` is an offset in a module.
    #[serde(skip)]
    pub has_line: bool,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(flatten)]
    pub counters: Counters,
}

impl SiteRow {
    /// For a table: the line, or else the function that holds it, or else the offset.
    pub fn label(&self) -> Option<String> {
        let function = self.caller.filter(|_| !self.has_line);
        function.map(|function| caller(&function)).or_else(|| self.site.clone())
    }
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

    fn cost(&self, category: Category, all_ns: i64) -> Cost {
        let share = self.time_ns as f64 / all_ns.max(1) as f64;
        let share = (category != Category::Lifecycle).then_some(share);
        let Self { calls, time_ns, has_unfinished, bytes, .. } = *self;
        Cost { calls, time_s: seconds(time_ns), time_is_lower_bound: has_unfinished, bytes, share }
    }
}

/// Both tables have the most time first, and start-up and shutdown last.
pub fn rows(sums: &SiteSums, names: &Names) -> (Vec<FunctionRow>, Vec<SiteRow>) {
    let is_lifecycle = |function| names.category(function) == Category::Lifecycle;
    let mut functions = BTreeMap::<Name, CallSum>::new();
    let mut sites = BTreeMap::<_, (CallSum, Option<Name>)>::new();
    let mut all_ns = 0_i64;
    for (&(function, site), &totals) in sums {
        let frame = names.frame(site);
        let has_line = frame.is_some_and(|frame| frame.line.is_some());
        let location = frame.map(|frame| frame.location());
        let (at_site, caller) = sites.entry((function, location, has_line)).or_default();
        at_site.add(totals);
        // One line can lie in several instances of a template; any repeatable choice will do.
        *caller = frame.and_then(|frame| frame.function).max(*caller);
        functions.entry(function).or_default().add(totals);
        if !is_lifecycle(function) {
            all_ns = all_ns.saturating_add(totals.time_ns);
        }
    }

    let order = |function, totals: &CallSum| (is_lifecycle(function), Reverse(totals.time_ns));
    let (mut functions, mut sites) = (Vec::from_iter(functions), Vec::from_iter(sites));
    functions.sort_by_key(|(name, totals)| order(*name, totals));
    sites.sort_by_key(|((function, ..), (totals, _))| order(*function, totals));

    let functions = functions.into_iter().map(|(name, totals)| {
        let category = names.category(name);
        FunctionRow { name, category, cost: totals.cost(category, all_ns) }
    });
    let sites = sites.into_iter().map(|((function, site, has_line), (totals, caller))| {
        let category = names.category(function);
        let cost = totals.cost(category, all_ns);
        SiteRow { function, category, site, caller, has_line, cost, counters: totals.counters }
    });
    (functions.collect(), sites.collect())
}
