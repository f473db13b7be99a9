//! The GPU's multisplit beside a copy on the device and its radix sort, which is the sort-based baseline.

mod support;

use rankscope_multisplit::Error;
use rankscope_multisplit::gpu::{Form, Gpu};
use support::{BUCKETS, medians, random_keys};

fn seconds<T>(gpu: &Gpu, done: Result<T, Error>) -> f64 {
    done.and_then(|_| gpu.last_time_s()).unwrap()
}

fn table<const N: usize>(gpu: &Gpu, keys: &[u32], turns: usize) -> Result<(), Error> {
    let (from, mut to, mut spare) =
        (gpu.upload([keys; N])?, gpu.allocate(keys.len())?, gpu.allocate(keys.len())?);
    let rate = |time_s: f64| keys.len() as f64 / time_s / 1e9;
    let [copy_s, sort_s] = medians(turns, || {
        [seconds(gpu, gpu.copy(&from, &mut to)), seconds(gpu, gpu.sort(&mut to, &mut spare))]
    });
    // The keys are read twice; a copy reads and writes each column once.
    let bound_s = copy_s * (2 * N + 1) as f64 / (2 * N) as f64;
    println!(
        "\n{}, 10^9 a second: copy {:.3}, bound {:.3}, radix sort {:.3}",
        ["Keys", "Pairs"][N - 1],
        rate(copy_s),
        rate(bound_s),
        rate(sort_s)
    );
    println!("buckets   direct     warp    block  best of bound  over the sort");
    for buckets in BUCKETS {
        let function =
            format!("fn bucket(key: u32) -> u32 {{ return key >> {}u; }}", 32 - buckets.ilog2());
        let plans = [Form::Direct, Form::Warp, Form::Block]
            .map(|form| gpu.plan(&function, buckets as usize, form).unwrap());
        let times_s = medians(turns, || {
            plans.each_ref().map(|plan| seconds(gpu, gpu.multisplit(plan, &[], &from, &mut to)))
        });
        let (best_s, [direct, warp, block]) =
            (times_s.into_iter().fold(f64::MAX, f64::min), times_s.map(rate));
        println!(
            "{buckets:>7} {direct:>8.3} {warp:>8.3} {block:>8.3} {:>13.0}% {:>14.1}",
            100.0 * bound_s / best_s,
            sort_s / best_s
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
