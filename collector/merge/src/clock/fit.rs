//! Fits each host's offset and drift so that nothing arrives before it was sent.

use std::collections::VecDeque;

use super::bounds::{Constraint, stretches};
use super::line::{Corridor, Line};

/// Reading the clock takes about this long, so finer digits are noise, and an eighth of the tables.
pub const RESOLUTION_NS: i64 = 8;
const REFITS: usize = 12;
const BENDING_ROUNDS: usize = 2000;
/// The constraints' times are rounded, and the order must hold for the exact ones.
const MARGIN_NS: f64 = RESOLUTION_NS as f64 + 2.0;

/// What to add to a host's own time: straight between evenly spaced knots.
#[derive(Clone, Default)]
pub struct Correction {
    knots: Vec<f64>,
    step: f64,
}

impl Correction {
    fn straight(line: Line, span: f64) -> Self {
        let step = span / stretches(span) as f64;
        let knots = (0..=stretches(span)).map(|knot| line.start + line.slope * step * knot as f64);
        Self { knots: knots.collect(), step }
    }

    /// The knot before `ns`, and the weight of the next one.
    #[inline]
    fn locate(&self, ns: f64) -> (usize, f64) {
        let knot = ((ns / self.step) as usize).min(self.knots.len() - 2);
        (knot, ns / self.step - knot as f64)
    }

    #[inline]
    pub fn at(&self, ns: f64) -> f64 {
        if self.knots.is_empty() {
            return 0.0;
        }
        let (knot, weight) = self.locate(ns);
        self.knots[knot] + (self.knots[knot + 1] - self.knots[knot]) * weight
    }

    pub fn mean_slope(&self) -> f64 {
        let span = self.step * (self.knots.len() - 1) as f64;
        (self.at(span) - self.at(0.0)) / span
    }

    pub fn shift(&mut self, by: f64) {
        self.knots.iter_mut().for_each(|knot| *knot += by);
    }

    /// The least change of two knots that moves the value at `ns` by `by`.
    fn bend(&mut self, ns: f64, by: f64) {
        let (knot, weight) = self.locate(ns);
        let norm = (1.0 - weight).powi(2) + weight.powi(2);
        self.knots[knot] += by * (1.0 - weight) / norm;
        self.knots[knot + 1] += by * weight / norm;
    }
}

#[derive(Clone, Default)]
pub struct Fitted {
    pub correction: Correction,
    pub uncertainty_ns: Option<f64>,
}

struct Fit<'a> {
    spans: &'a [f64],
    by_host: Vec<Vec<&'a Constraint>>,
    lines: Vec<Option<Line>>,
}

/// Host 0 is the reference. `by_wall` is where each host's wall clock puts its start.
pub fn fit(spans: &[f64], by_wall: &[f64], constraints: &[Constraint]) -> Vec<Fitted> {
    let mut fit =
        Fit { spans, by_host: vec![Vec::new(); spans.len()], lines: vec![None; spans.len()] };
    for constraint in constraints {
        fit.by_host[constraint.from].push(constraint);
        fit.by_host[constraint.to].push(constraint);
    }
    let order = fit.place_all(by_wall);
    for _ in 0..REFITS {
        for &(host, parent) in &order {
            let corridor = fit.corridor(host);
            if parent.is_some() && corridor.is_closed() {
                fit.lines[host] = Some(corridor.centre(spans[host]));
            }
        }
    }
    let mut fitted = vec![Fitted::default(); spans.len()];
    fitted[0].uncertainty_ns = Some(0.0);
    for &(host, parent) in &order {
        let (corridor, line) = (fit.corridor(host), fit.lines[host].unwrap_or_default());
        fitted[host].correction = Correction::straight(line, spans[host]);
        if let Some(parent) = parent.filter(|_| corridor.is_closed()) {
            let inherited = fitted[parent].uncertainty_ns;
            fitted[host].uncertainty_ns = inherited.map(|ns| ns + corridor.uncertainty(line));
        }
    }
    bend_until_ordered(&mut fitted, constraints);
    fitted
}

impl Fit<'_> {
    /// Where the hosts that are placed allow this one's line to be.
    fn corridor(&self, host: usize) -> Corridor {
        let mut corridor = Corridor::default();
        let time =
            |host: usize, ns: f64| self.lines[host].map(|line| ns + line.start + line.slope * ns);
        for &&Constraint { from, sent_ns, to, received_ns } in &self.by_host[host] {
            if to == host {
                corridor
                    .floor
                    .extend(time(from, sent_ns).map(|ns| (received_ns, ns - received_ns)));
            } else {
                corridor.ceiling.extend(time(to, received_ns).map(|ns| (sent_ns, ns - sent_ns)));
            }
        }
        corridor
    }

    /// Places hosts outward from the reference. Returns them in that order, each with the host
    /// that it was reached from.
    fn place_all(&mut self, by_wall: &[f64]) -> Vec<(usize, Option<usize>)> {
        let mut order = Vec::new();
        let mut reached = vec![false; by_wall.len()];
        let mut is_new = |host: usize| !std::mem::replace(&mut reached[host], true);
        for root in 0..by_wall.len() {
            let mut queue = VecDeque::from_iter(is_new(root).then_some((root, None)));
            while let Some((host, parent)) = queue.pop_front() {
                self.lines[host] = Some(self.first_line(host, by_wall[host]));
                order.push((host, parent));
                let partners = self.by_host[host].iter().map(|bound| bound.from + bound.to - host);
                queue.extend(partners.filter(|&other| is_new(other)).map(|new| (new, Some(host))));
            }
        }
        order
    }

    fn first_line(&self, host: usize, by_wall: f64) -> Line {
        let (corridor, bounds) = (self.corridor(host), &self.by_host[host]);
        let (least, greatest) = corridor.starts(0.0);
        let both_ways = bounds.iter().any(|bound| bound.to == host)
            && bounds.iter().any(|bound| bound.from == host);
        if corridor.is_closed() {
            corridor.centre(self.spans[host])
        } else if both_ways && (least.is_finite() || greatest.is_finite()) {
            // As in a ring: the other side is closed only by hosts that come later.
            corridor.along_wall(self.spans[host])
        } else {
            Line { start: by_wall.clamp(least, greatest), slope: 0.0 }
        }
    }
}

/// Where straight lines do not fit, bends them, one broken constraint at a time. This converges
/// whenever some bent lines do fit.
fn bend_until_ordered(hosts: &mut [Fitted], constraints: &[Constraint]) {
    for _ in 0..BENDING_ROUNDS {
        let mut ordered = true;
        for &Constraint { from, sent_ns, to, received_ns } in constraints {
            let corrected = |host: usize, ns: f64| ns + hosts[host].correction.at(ns);
            let lack = corrected(from, sent_ns) + MARGIN_NS - corrected(to, received_ns);
            if lack > 0.0 {
                ordered = false;
                // Overshooting ends in finitely many steps. The reference stays as it is.
                let step = 1.5 * lack + MARGIN_NS;
                let share = match (from, to) {
                    (0, _) => 1.0,
                    (_, 0) => 0.0,
                    _ => 0.5,
                };
                hosts[to].correction.bend(received_ns, step * share);
                hosts[from].correction.bend(sent_ns, step * (share - 1.0));
            }
        }
        if ordered {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::Bounds;
    use super::*;

    const LATENCY: f64 = 2000.0;

    /// Sends along `links` throughout the run, and returns the worst error of any corrected clock.
    fn worst_error(span: f64, clocks: &[&dyn Fn(f64) -> f64], links: &[(usize, usize)]) -> f64 {
        let mut bounds = Bounds::new(vec![span; clocks.len()]);
        let mut messages = Vec::new();
        for (step, &(from, to)) in links.iter().cycle().take(20_000).enumerate() {
            let sent = span * step as f64 / 20_000.0;
            let received = sent + LATENCY + (step * 7919 % 13) as f64 * 300.0;
            messages.push((from, clocks[from](sent), to, clocks[to](received)));
            bounds.add_message(from, clocks[from](sent) as i64, to, clocks[to](received) as i64);
        }
        let wrong_walls: Vec<f64> = (0..clocks.len()).map(|host| host as f64 * 3e9).collect();
        let fitted = fit(&bounds.spans(), &wrong_walls, &bounds.into_constraints());
        let corrected = |host: usize, ns: f64| ns + fitted[host].correction.at(ns);
        assert!(messages.iter().all(|&(from, sent, to, received)| corrected(from, sent) <= corrected(to, received)));
        let errors = (0..clocks.len()).flat_map(|host| {
            [0.01, 0.3, 0.6, 0.99]
                .map(|part| corrected(host, clocks[host](part * span)) - part * span)
        });
        errors.map(f64::abs).fold(0.0, f64::max)
    }

    #[test]
    fn a_wandering_clock_is_bent_into_order() {
        let wandering = |ns: f64| ns + 2e5 + 1e5 * (ns / 6e10).sin();
        assert!(worst_error(3e11, &[&|ns| ns, &wandering], &[(0, 1), (1, 0)]) < 2.0 * LATENCY);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn offsets_and_drifts_come_back(skews in prop::array::uniform3((0.0..1e6, -2e-4..2e-4))) {
            let [a, b, c] = skews.map(|(offset, drift): (f64, f64)| move |ns: f64| offset + ns * (1.0 + drift));
            let clocks: [&dyn Fn(f64) -> f64; 4] = [&|ns| ns, &a, &b, &c];
            prop_assert!(worst_error(2e9, &clocks, &[(0, 1), (1, 0), (1, 2), (2, 1), (3, 2), (2, 3)]) < LATENCY);
            // One way round a ring bounds each clock only by the sum of the latencies.
            prop_assert!(worst_error(2e9, &clocks, &[(0, 1), (1, 2), (2, 3), (3, 0)]) < 3.0 * LATENCY);
        }
    }
}
