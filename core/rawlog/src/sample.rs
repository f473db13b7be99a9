//! The records of the samples' stream.

/// Added to the number of a thread that has no stream of events. Those count from 0 too.
pub const WITHOUT_STREAM: u32 = 1 << 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    pub ticks: u64,
    pub thread: u32,
    /// The number of a [`CallPath`](crate::definition::CallPath).
    pub path: u32,
    pub is_blocked: bool,
    /// The time that it stands for.
    pub microseconds: u64,
}

impl Sample {
    /// For a record with these ticks, which may be later than its own.
    pub fn words(&self, ticks: u64) -> [u64; 4] {
        let thread = u64::from(self.thread) << 1 | u64::from(self.is_blocked);
        [thread, self.path.into(), self.microseconds, ticks.saturating_sub(self.ticks)]
    }

    pub fn from_words(words: &[u64], ticks: u64) -> Option<Self> {
        let &[thread, path, microseconds, age] = words.first_chunk()?;
        Some(Self {
            ticks: ticks.saturating_sub(age),
            thread: (thread >> 1).try_into().ok()?,
            path: path.try_into().ok()?,
            is_blocked: thread & 1 != 0,
            microseconds,
        })
    }
}
