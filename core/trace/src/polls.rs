//! What the time between polls means.

use crate::rows::Call;

/// Polls with less than this between them spin: the loop around them does no useful work.
pub const SPIN_GAP_NS: i64 = 250;
/// A poll this soon after an empty one goes on with the same run.
pub const POLL_GAP_NS: i64 = 20_000;

impl Call {
    /// The computation between the polls of a folded run. It needs `span_ns` and `count`.
    #[inline]
    pub fn computing_ns(&self) -> i64 {
        let between =
            self.span_ns.zip(self.duration_ns).map(|(span, inside)| span.saturating_sub(inside));
        between
            .filter(|&ns| ns > 0 && ns / self.count.max(1).cast_signed() > SPIN_GAP_NS)
            .unwrap_or(0)
    }
}
