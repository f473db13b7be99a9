//! Totals by the call path of an MPI call.

use std::collections::BTreeMap;

use rankscope_query::names::Names;
use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Category, Name};
use serde::Serialize;

use crate::functions::{CallSum, Cost, SiteSums, order};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PathRow {
    pub function: Name,
    pub category: Category,
    /// Outermost first. The last made the calls.
    pub path: Vec<Step>,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Step {
    /// Without a symbol, its address.
    pub function: Name,
    /// Such as `halo.c:88`.
    pub line: Option<String>,
}

impl Step {
    fn of(frame: &SiteFrame) -> Self {
        let function = frame.function.unwrap_or_else(|| frame.location().into());
        Self { function, line: frame.file.and(frame.line).map(|_| frame.location()) }
    }
}

/// The most time first, and start-up and shutdown last. Empty if no site has callers.
pub fn rows(sums: &SiteSums, names: &Names) -> Vec<PathRow> {
    let mut totals = BTreeMap::<_, CallSum>::new();
    for (&(function, site), &sum) in sums.iter().filter(|((_, site), _)| site.is_some()) {
        let path = Vec::from_iter(names.path_of_site(site).map(Step::of));
        totals.entry((function, path)).or_default().add(sum);
    }
    if totals.keys().all(|(_, path)| path.len() < 2) {
        return Vec::new();
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|((function, _), sum)| order(*function, sum, names));
    let all_ns = CallSum::all_ns(sums, names);
    let row = |((function, path), sum): (_, CallSum)| {
        let category = names.category(function);
        PathRow { function, category, path, cost: sum.cost(category, all_ns) }
    };
    totals.into_iter().map(row).collect()
}
