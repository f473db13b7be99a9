//! What the names and ids in the `calls` table stand for.

use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Category, Label, Trace, TraceError};
use rustc_hash::FxHashMap;

pub struct Names {
    categories: FxHashMap<Label, Category>,
    sites: FxHashMap<u32, SiteFrame>,
}

impl Names {
    pub fn of(trace: &Trace) -> Result<Self, TraceError> {
        let mut sites = FxHashMap::default();
        trace.table::<SiteFrame>()?.scan(None, |frame| {
            if frame.depth == 0 {
                sites.insert(frame.site, *frame);
            }
        })?;
        let functions = trace.meta().functions.iter();
        Ok(Self { categories: functions.map(|f| (f.name, f.category)).collect(), sites })
    }

    pub fn category(&self, function: Label) -> Category {
        self.categories.get(&function).copied().unwrap_or(Category::Other)
    }

    /// The user's line that made the call.
    pub fn frame(&self, site: Option<u32>) -> Option<SiteFrame> {
        self.sites.get(&site?).copied()
    }
}
