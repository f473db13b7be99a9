//! A stretch of time, and its division into columns.

/// From `start_ns` up to, but without, `end_ns`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Window {
    pub start_ns: i64,
    pub end_ns: i64,
}

/// About 9 years. Damaged times are held within it, so that sums and differences cannot overflow.
const LIMIT_NS: i64 = 1 << 58;

impl Window {
    pub fn new(start_ns: i64, end_ns: i64) -> Self {
        let start_ns = start_ns.clamp(-LIMIT_NS, LIMIT_NS);
        Self { start_ns, end_ns: end_ns.clamp(start_ns, LIMIT_NS) }
    }

    /// The time that a call or region takes. It is at least 1 ns, so that a cursor can lie in it,
    /// and goes on for ever without a length.
    pub fn lasting(start_ns: i64, length_ns: Option<i64>) -> Self {
        Self::new(start_ns, length_ns.map_or(LIMIT_NS, |ns| start_ns.saturating_add(ns.max(1))))
    }

    pub fn length_ns(self) -> i64 {
        self.end_ns - self.start_ns
    }

    pub fn middle_ns(self) -> i64 {
        self.start_ns + self.length_ns() / 2
    }

    pub fn contains(self, time_ns: i64) -> bool {
        (self.start_ns..self.end_ns).contains(&time_ns)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start_ns < other.end_ns && other.start_ns < self.end_ns
    }

    pub fn intersection(self, other: Self) -> Self {
        Self::new(self.start_ns.max(other.start_ns), self.end_ns.min(other.end_ns))
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start_ns.min(other.start_ns), self.end_ns.max(other.end_ns))
    }

    pub fn shifted(self, by_ns: i64) -> Self {
        Self::new(self.start_ns + by_ns, self.end_ns + by_ns)
    }

    /// By so much at either end.
    pub fn widened(self, by_ns: i64) -> Self {
        Self::new(self.start_ns - by_ns, self.end_ns + by_ns)
    }

    /// The nearest time inside.
    pub fn clamp(self, time_ns: i64) -> i64 {
        time_ns.min(self.end_ns - 1).max(self.start_ns)
    }
}

/// A window cut into columns of equal length.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    pub window: Window,
    pub columns: usize,
}

impl Grid {
    pub fn column_ns(self) -> f64 {
        self.window.length_ns().max(1) as f64 / self.columns.max(1) as f64
    }

    /// In columns from the left edge; beyond `0..columns` for a time outside the window.
    pub fn position(self, time_ns: i64) -> f64 {
        let offset_ns = time_ns.saturating_sub(self.window.start_ns) as f64;
        offset_ns * self.columns as f64 / self.window.length_ns().max(1) as f64
    }

    /// The nearest column.
    pub fn column(self, time_ns: i64) -> usize {
        (self.position(time_ns) as usize).min(self.columns.saturating_sub(1))
    }

    pub fn time_ns(self, position: f64) -> i64 {
        self.window.start_ns.saturating_add((position * self.column_ns()).round() as i64)
    }
}
