//! The GPU's multisplit beside a copy on the device, its radix sort, and CUB's sort over the same bits.

mod support;

use std::process::Command;
use std::time::Instant;

use rankscope_multisplit::Error;
use rankscope_multisplit::gpu::{Columns, Form, Gpu};
use support::{BUCKETS, medians, random_keys};

fn seconds<T>(gpu: &Gpu, done: Result<T, Error>) -> f64 {
    done.and_then(|_| gpu.last_time_s()).unwrap()
}

/// The seconds for 1 to 8 bits, for 32, and for a copy. They are not numbers without CUDA's toolkit.
fn cub_seconds(keys: usize, columns: usize, turns: usize) -> Vec<f64> {
    let script = format!(
        r#"cd "$(mktemp -d)" && trap 'rm -r "$PWD"' EXIT && printf %s "$0" > cub.cu &&
        nvcc -O3 -arch=native cub.cu && ./a.out {keys} {columns} {turns}"#
    );
    let run = Command::new("sh").args(["-c", &script, include_str!("cub.cu")]).output().unwrap();
    if !run.status.success() {
        println!("CUB was not measured: {}", String::from_utf8_lossy(&run.stderr).trim());
        return vec![f64::NAN; BUCKETS.len() + 2];
    }
    String::from_utf8_lossy(&run.stdout).lines().map(|line| line.parse().unwrap()).collect()
}

/// A GPU lowers its clocks while kernels are compiled, and takes a second of work to raise them.
fn warm_up<const N: usize>(gpu: &Gpu, from: &Columns<N>, to: &mut Columns<N>) -> Result<(), Error> {
    let start = Instant::now();
    while start.elapsed().as_secs() < 2 {
        gpu.copy(from, to)?;
    }
    Ok(())
}

fn table<const N: usize>(gpu: &Gpu, keys: &[u32], turns: usize) -> Result<(), Error> {
    let cub_s = cub_seconds(keys.len(), N, turns);
    let (from, mut to, mut spare) =
        (gpu.upload([keys; N])?, gpu.allocate(keys.len())?, gpu.allocate(keys.len())?);
    // The first sort compiles its kernels.
    gpu.sort(&mut to, &mut spare)?;
    warm_up(gpu, &from, &mut to)?;
    let rate = |time_s: f64| keys.len() as f64 / time_s / 1e9;
    let [copy_s, sort_s] = medians(turns, || {
        [seconds(gpu, gpu.copy(&from, &mut to)), seconds(gpu, gpu.sort(&mut to, &mut spare))]
    });
    // The keys are read twice; a copy reads and writes each column once.
    let bound_s = copy_s.min(cub_s[BUCKETS.len() + 1]) * (2 * N + 1) as f64 / (2 * N) as f64;
    println!(
        "\n{}, 10^9 a second: copy {:.3}, CUDA's {:.3}, bound {:.3}, radix sort {:.3}, CUB's {:.3}",
        ["Keys", "Pairs"][N - 1],
        rate(copy_s),
        rate(cub_s[BUCKETS.len() + 1]),
        rate(bound_s),
        rate(sort_s),
        rate(cub_s[BUCKETS.len()])
    );
    println!("buckets   direct     warp    block  best of bound  over the sort  over CUB");
    for (buckets, cub_s) in BUCKETS.into_iter().zip(cub_s) {
        let function =
            format!("fn bucket(key: u32) -> u32 {{ return key >> {}u; }}", 32 - buckets.ilog2());
        let plans = [Form::Direct, Form::Warp, Form::Block]
            .map(|form| gpu.plan(&function, buckets as usize, form).unwrap());
        warm_up(gpu, &from, &mut to)?;
        let times_s = medians(turns, || {
            plans.each_ref().map(|plan| seconds(gpu, gpu.multisplit(plan, &[], &from, &mut to)))
        });
        let (best_s, [direct, warp, block]) =
            (times_s.into_iter().fold(f64::MAX, f64::min), times_s.map(rate));
        println!(
            "{buckets:>7} {direct:>8.3} {warp:>8.3} {block:>8.3} {:>13.0}% {:>14.1} {:>9.2}",
            100.0 * bound_s / best_s,
            sort_s / best_s,
            cub_s / best_s
        );
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    let Ok(gpu) = Gpu::open(0, std::env::args().any(|flag| flag == "--software")) else {
        println!(
            "There is no GPU, so nothing was measured. --software tries the benchmark on a software driver."
        );
        return Ok(());
    };
    let (keys, turns) =
        if gpu.is_software() { (1 << 16, 3) } else { (gpu.most_keys().min(1 << 27), 21) };
    println!("{gpu}; {keys} keys; times by the device's clock");
    table::<1>(&gpu, &random_keys(keys), turns)?;
    table::<2>(&gpu, &random_keys(keys), turns)
}
