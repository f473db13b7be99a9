//! Robust regression of time on size.
//!
//! It minimises the Huber loss of ln(measured / predicted), with both parameters at least zero.
//! The logarithm is a relative error that treats twice too slow and twice too fast alike.

use crate::Point;

/// An error beyond this share counts in proportion, and no longer squared.
const HUBER_KNEE: f64 = 0.05;
const MAX_STEPS: usize = 100;
const MAX_HALVINGS: i32 = 30;
const CONVERGED: f64 = 1e-9;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Line {
    pub latency_s: f64,
    pub seconds_per_byte: f64,
}

impl Line {
    /// `points` rise in size, and there are at least two.
    pub fn fit(points: &[Point]) -> Self {
        let (first, last) = (points[0], points[points.len() - 1]);
        let mut line =
            Self { latency_s: first.time_s, seconds_per_byte: last.time_s / last.bytes as f64 };
        let mut loss = line.loss(points);
        for _ in 0..MAX_STEPS {
            let target = line.gauss_newton_target(points);
            let better = (0..MAX_HALVINGS)
                .map(|halvings| line.towards(target, 0.5f64.powi(halvings)))
                .map(|next| (next, next.loss(points)))
                .find(|&(_, next_loss)| next_loss < loss);
            let Some((next, next_loss)) = better else { break };
            let converged = loss - next_loss < CONVERGED * loss;
            (line, loss) = (next, next_loss);
            if converged {
                break;
            }
        }
        line
    }

    pub fn time_s(self, bytes: u64) -> f64 {
        self.latency_s + bytes as f64 * self.seconds_per_byte
    }

    pub fn latency_share(self, bytes: u64) -> f64 {
        self.latency_s / self.time_s(bytes)
    }

    fn loss(self, points: &[Point]) -> f64 {
        let huber = |point: &Point| {
            let error = (point.time_s / self.time_s(point.bytes)).ln().abs();
            let squared_part = error.min(HUBER_KNEE);
            squared_part * (error - squared_part / 2.0)
        };
        points.iter().map(huber).sum()
    }

    fn towards(self, target: Self, share: f64) -> Self {
        let mix = |from: f64, to: f64| from * (1.0 - share) + to * share;
        Self {
            latency_s: mix(self.latency_s, target.latency_s),
            seconds_per_byte: mix(self.seconds_per_byte, target.seconds_per_byte),
        }
    }

    /// Linearises the errors around this line, and solves the weighted least-squares problem
    /// `latency·a + seconds_per_byte·b ≈ y` that results.
    fn gauss_newton_target(self, points: &[Point]) -> Self {
        let [mut aa, mut ab, mut bb, mut ay, mut by] = [0.0; 5];
        for point in points {
            let predicted = self.time_s(point.bytes);
            let error = (point.time_s / predicted).ln();
            let weight = 1.0 / error.abs().max(HUBER_KNEE);
            let (a, b, y) = (1.0 / predicted, point.bytes as f64 / predicted, 1.0 + error);
            aa += weight * a * a;
            ab += weight * a * b;
            bb += weight * b * b;
            ay += weight * a * y;
            by += weight * b * y;
        }
        let determinant = aa * bb - ab * ab;
        let latency_s = (ay * bb - by * ab) / determinant;
        let seconds_per_byte = (by * aa - ay * ab) / determinant;
        if determinant > 0.0 && latency_s >= 0.0 && seconds_per_byte >= 0.0 {
            return Self { latency_s, seconds_per_byte };
        }
        // The optimum lies on a bound: keep the one parameter that explains more.
        let (latency_s, seconds_per_byte) = ((ay / aa).max(0.0), (by / bb).max(0.0));
        if latency_s * ay >= seconds_per_byte * by {
            Self { latency_s, seconds_per_byte: 0.0 }
        } else {
            Self { latency_s: 0.0, seconds_per_byte }
        }
    }
}

/// Predicted over measured time at each point, for the line fitted to the two or more others.
pub(crate) fn holdout_ratios(points: &[Point]) -> impl Iterator<Item = f64> {
    points.iter().enumerate().map(|(held, point)| {
        let others = [&points[..held], &points[held + 1..]].concat();
        Line::fit(&others).time_s(point.bytes) / point.time_s
    })
}
