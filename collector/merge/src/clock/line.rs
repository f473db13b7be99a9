//! Finds the straight line that runs above one set of points and below another.

/// Crystals are within 100 ppm of their rate, and NTP slews by at most 500.
const MAX_SLOPE: f64 = 2e-3;
/// A slope must buy this much room, as a share of the run times the slope. Without it, a short
/// burst of traffic would decide a drift for the whole run.
const SLOPE_PENALTY: f64 = 0.02;

#[derive(Clone, Copy, Default)]
pub struct Line {
    pub start: f64,
    pub slope: f64,
}

#[derive(Default)]
pub struct Corridor {
    pub floor: Vec<(f64, f64)>,
    pub ceiling: Vec<(f64, f64)>,
}

impl Corridor {
    pub fn is_closed(&self) -> bool {
        !self.floor.is_empty() && !self.ceiling.is_empty()
    }

    /// The least and the greatest start of a line with this slope; infinite on an open side.
    pub fn starts(&self, slope: f64) -> (f64, f64) {
        let start = |&(x, y): &(f64, f64)| y - slope * x;
        let least = self.floor.iter().map(start).fold(f64::NEG_INFINITY, f64::max);
        (least, self.ceiling.iter().map(start).fold(f64::INFINITY, f64::min))
    }

    fn room(&self, slope: f64) -> f64 {
        let (least, greatest) = self.starts(slope);
        greatest - least
    }

    fn extent(&self) -> (f64, f64) {
        let times = self.floor.iter().chain(&self.ceiling).map(|&(x, _)| x);
        (times.clone().fold(f64::INFINITY, f64::min), times.fold(f64::NEG_INFINITY, f64::max))
    }

    /// The line down the middle of a closed corridor.
    pub fn centre(&self, span: f64) -> Line {
        let mut slope = peak(|slope| self.room(slope) - SLOPE_PENALTY * span * slope.abs());
        // The traffic does not bound the slope, or needs more of one than the penalty allows.
        if slope.abs() > 0.99 * MAX_SLOPE || self.room(slope) < 0.0 {
            slope = self.last_that_fits(peak(|slope| self.room(slope)), 0.0);
        }
        let (least, greatest) = self.starts(slope);
        Line { start: least.midpoint(greatest), slope }
    }

    /// The line that lies along the one side that there is.
    pub fn along_wall(&self, span: f64) -> Line {
        let (first, last) = self.extent();
        let side = if self.floor.is_empty() { 1.0 } else { -1.0 };
        let start =
            |slope| if self.floor.is_empty() { self.starts(slope).1 } else { self.starts(slope).0 };
        let slope = peak(|slope| {
            side * (start(slope) + slope * first.midpoint(last))
                - SLOPE_PENALTY * span * slope.abs()
        });
        let slope = if slope.abs() > 0.99 * MAX_SLOPE { 0.0 } else { slope };
        Line { start: start(slope), slope }
    }

    /// How far another line that fits can be from `line`, between the first point and the last.
    pub fn uncertainty(&self, line: Line) -> f64 {
        let (first, last) = self.extent();
        let limits = [-MAX_SLOPE, MAX_SLOPE].map(|goal| self.last_that_fits(line.slope, goal));
        let distances = |slope: f64| {
            let (least, greatest) = self.starts(slope);
            let corners = [(least, first), (least, last), (greatest, first), (greatest, last)];
            corners.map(|(start, x)| (start - line.start + (slope - line.slope) * x).abs())
        };
        limits.into_iter().chain([line.slope]).flat_map(distances).fold(0.0, f64::max)
    }

    /// Moves from `inside` toward `goal` for as long as the slope leaves room.
    fn last_that_fits(&self, mut inside: f64, mut goal: f64) -> f64 {
        for _ in 0..50 {
            let middle = inside.midpoint(goal);
            *(if self.room(middle) >= 0.0 { &mut inside } else { &mut goal }) = middle;
        }
        inside
    }
}

/// The slope at which a concave function is greatest.
fn peak(value: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = (-MAX_SLOPE, MAX_SLOPE);
    for _ in 0..64 {
        let third = (high - low) / 3.0;
        if value(low + third) < value(high - third) { low += third } else { high -= third }
    }
    low.midpoint(high)
}
