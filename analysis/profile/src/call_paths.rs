//! Totals by the call path of an MPI call.

use std::collections::BTreeMap;

use rankscope_query::names::Names;
use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Category, Name, TraceFolder};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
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
pub fn rows(trace: &TraceFolder, sums: &SiteSums, names: &Names) -> Result<Vec<PathRow>> {
    let mut paths = FxHashMap::<_, Vec<_>>::default();
    trace.table::<SiteFrame>()?.for_each(|frame| {
        paths.entry(frame.site).or_default().push(Step::of(frame));
    })?;
    if paths.values().all(|path| path.len() < 2) {
        return Ok(Vec::new());
    }
    paths.values_mut().for_each(|path| path.reverse());
    let mut totals = BTreeMap::<_, CallSum>::new();
    for (&(function, site), &sum) in sums {
        if let Some(path) = site.and_then(|site| paths.get(&site)) {
            totals.entry((function, path)).or_default().add(sum);
        }
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|((function, _), sum)| order(*function, sum, names));
    let all_ns = CallSum::all_ns(sums, names);
    let row = |((function, path), sum): ((Name, &Vec<Step>), CallSum)| {
        let category = names.category(function);
        PathRow { function, category, path: path.clone(), cost: sum.cost(category, all_ns) }
    };
    Ok(totals.into_iter().map(row).collect())
}
