//! One rank's cube of the periodic problem (1 + σ) u − mean of u's 26 neighbours = f.
//!
//! f is one Fourier mode, which the mean only scales. So every iterate is a known multiple of f,
//! and any wrong halo cell shows in the result.

use std::array;
use std::f64::consts::TAU;
use std::hint::black_box;

use rankscope_torus::Torus;

use super::openmp;
use crate::error::{Result, bad_use};

const SIGMA: f64 = 0.01;
/// They leave f without a symmetry that could hide swapped halos.
const PHASES: [f64; 3] = [0.3, 0.7, 1.1];

pub struct Grid {
    cells: usize,
    /// f is the product of these along the three axes.
    waves: [Vec<f64>; 3],
    /// The factor by which an iteration shrinks the error.
    contraction: f64,
}

impl Grid {
    pub fn new(torus: &Torus, cells: usize) -> Result<Self> {
        let Ok(extents) = <[i32; 3]>::try_from(torus.extents()) else {
            return Err(bad_use("the solver has three dimensions", "give three --extents"));
        };
        let angles = extents.map(|extent| TAU / (f64::from(extent) * cells as f64));
        let waves = array::from_fn(|axis| {
            let first = torus.coordinates()[axis] as usize * cells;
            let wave = |at| (angles[axis] * at as f64 + PHASES[axis]).cos();
            (first..first + cells).map(wave).collect()
        });
        let sum_of_27: f64 = angles.iter().map(|angle| 1.0 + 2.0 * angle.cos()).product();
        Ok(Self { cells, waves, contraction: (sum_of_27 - 1.0) / 26.0 / (1.0 + SIGMA) })
    }

    /// Of an array with its halo.
    pub fn length(&self) -> usize {
        (self.cells + 2).pow(3)
    }

    /// One iteration, computed `work` times over. Returns the greatest change.
    pub fn sweep(&self, current: &[f64], next: &mut [f64], threads: u16, work: f64) -> f64 {
        let planes = next.chunks_mut((self.cells + 2).pow(2)).skip(1).take(self.cells);
        let mut planes: Vec<_> = planes.enumerate().map(|(x, plane)| (x, plane, 0.0)).collect();
        openmp::for_each(threads, &mut planes, |(x, plane, change)| {
            let done_before = |x: usize| (x as f64 * work).round() as usize;
            for _ in done_before(*x)..done_before(*x + 1) {
                *change = self.sweep_plane(*x, black_box(current), plane);
            }
        });
        planes.iter().map(|&(_, _, change)| change).fold(0.0, f64::max)
    }

    fn sweep_plane(&self, x: usize, current: &[f64], next: &mut [f64]) -> f64 {
        let side = self.cells + 2;
        let mut change = 0.0;
        let mut column_sums = vec![0.0; side];
        for (y, updated) in next.chunks_mut(side).skip(1).take(self.cells).enumerate() {
            let rows: [_; 9] = array::from_fn(|at| self.row(current, x + at / 3, y + at % 3));
            for (z, sum) in column_sums.iter_mut().enumerate() {
                *sum = rows.iter().map(|row| row[z]).sum();
            }
            let weight = self.waves[0][x] * self.waves[1][y];
            let inputs = column_sums.windows(3).zip(&rows[4][1..]).zip(&self.waves[2]);
            for (cell, ((sums, own), wave)) in updated[1..].iter_mut().zip(inputs) {
                let mean = (sums[0] + sums[1] + sums[2] - own) * (1.0 / 26.0);
                *cell = (mean + weight * wave) * (1.0 / (1.0 + SIGMA));
                change = f64::max(change, (*cell - own).abs());
            }
        }
        change
    }

    fn row<'a>(&self, values: &'a [f64], x: usize, y: usize) -> &'a [f64] {
        let side = self.cells + 2;
        &values[(x * side + y) * side..][..side]
    }

    /// The greatest difference from the closed form, relative to its amplitude.
    pub fn error(&self, values: &[f64], iterations: u64) -> f64 {
        let ratio = self.contraction;
        let amplitude = (1.0 - ratio.powf(iterations as f64)) / (1.0 - ratio) / (1.0 + SIGMA);
        let rows = (0..self.cells).flat_map(|x| (0..self.cells).map(move |y| (x, y)));
        let differences = rows.flat_map(|(x, y)| {
            let weight = self.waves[0][x] * self.waves[1][y];
            let cells = self.row(values, x + 1, y + 1)[1..].iter().zip(&self.waves[2]);
            cells.map(move |(cell, wave)| (cell / amplitude - weight * wave).abs())
        });
        differences.map(|gap| if gap.is_nan() { f64::INFINITY } else { gap }).fold(0.0, f64::max)
    }
}
