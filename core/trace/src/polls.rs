//! What the time between polls means.

/// Polls with less than this between them spin: the loop around them does no useful work.
pub const SPIN_GAP_NS: i64 = 250;
/// A poll this soon after an empty one goes on with the same run.
pub const POLL_GAP_NS: i64 = 20_000;
