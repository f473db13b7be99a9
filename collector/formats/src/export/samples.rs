//! The samples in a cut, with their call paths.

use rankscope_trace::rows::Sample;
use rankscope_trace::{CallTree, TraceError, TraceFolder};

use super::cut::Cut;

pub struct Samples<'a> {
    pub trace: &'a TraceFolder,
    pub cut: &'a Cut,
    pub tree: CallTree,
}

impl<'a> Samples<'a> {
    pub fn of(trace: &'a TraceFolder, cut: &'a Cut) -> Result<Self, TraceError> {
        Ok(Self { trace, cut, tree: CallTree::of(trace)? })
    }

    /// Rank by rank. Each one's frame is in the tree, and its duration is not negative.
    pub fn try_for_each(
        &self,
        mut visit: impl FnMut(&Sample) -> Result<(), TraceError>,
    ) -> Result<Sums, TraceError> {
        let mut sums = Sums::default();
        self.trace.table()?.try_for_each(|sample: &Sample| {
            let Some(sample) = &self.cut.of_sample(self.trace.meta(), sample) else {
                return Ok(());
            };
            if self.tree.get(sample.frame).is_none() || sample.duration_ns < 0 {
                let cause = "a sample has an unknown frame or a negative duration";
                return Err(TraceError::damaged(&self.trace.dir().join("samples"), cause));
            }
            sums.add(sample);
            visit(sample)
        })?;
        Ok(sums)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub count: u64,
    pub duration_ns: i64,
}

impl Sums {
    pub fn add(&mut self, sample: &Sample) {
        self.count = self.count.saturating_add(sample.count);
        self.duration_ns = self.duration_ns.saturating_add(sample.duration_ns);
    }

    /// What a sample stands for on average, for the formats that want one period.
    pub fn period_ns(self) -> u64 {
        (self.duration_ns.cast_unsigned() / self.count.max(1)).max(1)
    }
}
