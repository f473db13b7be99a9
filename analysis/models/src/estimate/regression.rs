//! Robust linear regression on relative errors, with no negative coefficient.

use std::array;

use super::data::Datum;

/// In units of the noise: a larger error counts in proportion, and no longer squared.
const KNEE: f64 = 2.0;
/// Between these errors, which are factors of 1.7 and 3, a point loses its vote.
const FADING: (f64, f64) = (0.5, 1.0);
/// In squared units of the noise: what an outlier costs when fits are compared.
const OUTLIER_COST: f64 = 9.0;
const CONVEX_STEPS: usize = 4;
const MOST_STEPS: usize = 40;
const CONVERGED: f64 = 1e-5;

/// Close to ln(measured / predicted), but cheaper, and within ±2.
pub fn error(measured: f64, predicted: f64) -> f64 {
    2.0 * (measured - predicted) / (measured + predicted)
}

pub fn cost(error: f64, noise: f64) -> f64 {
    (error / noise).powi(2).min(OUTLIER_COST)
}

/// The coefficients of `terms`, by iteratively reweighted least squares.
pub fn solve<const N: usize>(
    data: &[Datum],
    noise: f64,
    terms: impl Fn(&Datum) -> [f64; N],
) -> [f64; N] {
    let knee = KNEE * noise;
    let mut coefficients = [0.0; N];
    for step in 0..MOST_STEPS {
        let (mut matrix, mut right) = ([[0.0; N]; N], [0.0; N]);
        for datum in data {
            let (x, time) = (terms(datum), datum.time_s);
            let predicted = if step == 0 { datum.typical_s } else { dot(&x, &coefficients) };
            // The first steps solve a convex problem, so that the later ones start near the optimum.
            let weight = if step < CONVEX_STEPS {
                1.0 / (datum.typical_s * (time - predicted).abs().max(knee * datum.typical_s))
            } else {
                let size = error(time, predicted).abs();
                let vote = ((FADING.1 - size) / (FADING.1 - FADING.0)).clamp(1e-4, 1.0);
                vote / (size.max(knee) * (time + predicted) * predicted.max(1e-3 * time))
            };
            for row in 0..N {
                right[row] += weight * x[row] * time;
                (0..N).for_each(|column| matrix[row][column] += weight * x[row] * x[column]);
            }
        }
        let next = non_negative(&matrix, &right);
        let total = dot(&next, &right);
        let is_settled =
            |at: usize| (next[at] - coefficients[at]).abs() * right[at] <= CONVERGED * total;
        let is_done = step >= CONVEX_STEPS && (0..N).all(is_settled);
        coefficients = next;
        if is_done {
            break;
        }
    }
    coefficients
}

fn dot<const N: usize>(a: &[f64; N], b: &[f64; N]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// With so few unknowns, every choice of those that are zero can be tried.
fn non_negative<const N: usize>(matrix: &[[f64; N]; N], right: &[f64; N]) -> [f64; N] {
    let usable = (0..N).filter(|&at| matrix[at][at] > 0.0).fold(0, |set, at| set | 1 << at);
    let is_feasible = |solution: &[f64; N]| solution.iter().all(|&coefficient| coefficient >= 0.0);
    let feasible = |free| eliminate(*matrix, *right, free).filter(is_feasible);
    feasible(usable).unwrap_or_else(|| {
        let subsets = (1..usable).filter(|free| free & usable == *free).filter_map(feasible);
        subsets.max_by(|a, b| dot(a, right).total_cmp(&dot(b, right))).unwrap_or([0.0; N])
    })
}

/// Solves the normal equations for the unknowns whose bits are in `free`, unless they depend on
/// each other.
fn eliminate<const N: usize>(
    mut matrix: [[f64; N]; N],
    mut right: [f64; N],
    free: u32,
) -> Option<[f64; N]> {
    let is_free = |at: &usize| free >> at & 1 == 1;
    let diagonal: [f64; N] = array::from_fn(|at| matrix[at][at]);
    for pivot in (0..N).filter(is_free) {
        (matrix[pivot][pivot] > 1e-10 * diagonal[pivot]).then_some(())?;
        for row in (0..N).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / matrix[pivot][pivot];
            matrix[row] =
                array::from_fn(|column| matrix[row][column] - factor * matrix[pivot][column]);
            right[row] -= factor * right[pivot];
        }
    }
    Some(array::from_fn(|at| if is_free(&at) { right[at] / matrix[at][at] } else { 0.0 }))
}
