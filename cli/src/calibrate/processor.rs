//! Two small kernels. Only the ratio of two machines' rates means anything.

use std::hint::black_box;
use std::time::Instant;

const STEPS: usize = 1 << 20;
/// Enough to keep a processor's units busy.
const CHAINS: usize = 16;
/// 96 MiB, which is more than one core's part of a cache.
const DOUBLES: usize = 12 << 20;

pub fn operations_per_s() -> f64 {
    let (start, mut values, [factor, term]) =
        (Instant::now(), black_box([1.0_f64; CHAINS]), black_box([0.999, 0.001]));
    for _ in 0..STEPS {
        values.iter_mut().for_each(|value| *value = *value * factor + term);
    }
    black_box(values);
    (2 * STEPS * CHAINS) as f64 / start.elapsed().as_secs_f64()
}

/// STREAM's triad.
pub fn memory_bytes_per_s(memory: &mut Vec<f64>) -> f64 {
    memory.resize(DOUBLES, 1.0);
    let (sums, terms) = memory.split_at_mut(DOUBLES / 3);
    let ((firsts, seconds), start) = (terms.split_at(DOUBLES / 3), Instant::now());
    sums.iter_mut()
        .zip(firsts.iter().zip(seconds))
        .for_each(|(sum, (first, second))| *sum = first + 3.0 * second);
    black_box(sums);
    (DOUBLES * size_of::<f64>()) as f64 / start.elapsed().as_secs_f64()
}
