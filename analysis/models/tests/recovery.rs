//! Known parameters come back from times with 5% of noise, of which 5% are outliers.

use std::f64::consts::TAU;

use rankscope_models::{At, Fit, Growth, Model, ModelKind, Options, Series};

const RUNS: u64 = 200;
/// From which size, with which latency and bandwidth.
const ONE: [(u64, f64, f64); 1] = [(0, 2e-6, 5e9)];
const EAGER: [(u64, f64, f64); 2] = [(0, 1e-6, 1e9), (16 << 10, 3e-5, 1e10)];
const THREE: [(u64, f64, f64); 3] = [(0, 1e-6, 2e8), (2 << 10, 2e-5, 2e9), (512 << 10, 1e-3, 1e9)];

fn lines(segments: &[(u64, f64, f64)]) -> impl Fn(f64, f64) -> f64 {
    |bytes, _| {
        let (_, latency, bandwidth) =
            segments.iter().rfind(|(from, ..)| *from as f64 <= bytes).unwrap();
        latency + bytes / bandwidth
    }
}

fn noisy(
    seed: u64,
    repeats: usize,
    ranks: &[u32],
    model: Option<ModelKind>,
    time_s: impl Fn(f64, f64) -> f64,
) -> Fit {
    let (mut random, mut series) = (fastrand::Rng::with_seed(seed), Series::default());
    for (bytes, &p) in (0..=24).flat_map(|power| ranks.iter().map(move |p| (1 << power, p))) {
        for _ in 0..repeats {
            let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos();
            let outlier = if random.f64() < 0.05 { 2.0 + 8.0 * random.f64() } else { 1.0 };
            series.add_on(
                Some(p),
                bytes,
                time_s(bytes as f64, p.into()) * (1.0 + 0.05 * normal) * outlier,
            );
        }
    }
    let at = Some(At { bytes: 100_000, ranks: None });
    Fit::of(series.points(), &Options { model, at, ..Options::default() }).unwrap()
}

fn is_near(found: f64, expected: f64) -> bool {
    (found / expected - 1.0).abs() <= 0.03
}

fn has_switches(model: &Model, truth: &[(u64, f64, f64)]) -> bool {
    let is_next = |(found, expected): (u64, u64)| found <= 2 * expected && expected <= 2 * found;
    let starts = model
        .segments
        .iter()
        .map(|segment| segment.from_bytes)
        .zip(truth.iter().map(|&(from, ..)| from));
    model.segments.len() == truth.len() && starts.into_iter().all(is_next)
}

#[test]
fn parameters_are_within_three_percent() {
    for (truth, best, repeats) in [
        (&ONE[..], ModelKind::Hockney, 20),
        (&EAGER, ModelKind::GunawanCai, 200),
        (&THREE, ModelKind::Piecewise, 400),
    ] {
        for seed in 0..10 {
            let fit = noisy(seed, repeats, &[2], None, lines(truth));
            let model = fit.models.iter().find(|model| model.name == best).unwrap();
            assert!(has_switches(fit.best_model(), truth), "{seed}: {fit:?}");
            for (found, &(_, latency, bandwidth)) in model.segments.iter().zip(truth) {
                assert!(
                    is_near(found.latency_s, latency)
                        && is_near(found.bandwidth_bytes_per_s, bandwidth),
                    "{seed}: {found:?}"
                );
            }
        }
    }
}

/// With one time for each size, an outlier beside a switch can hide it.
#[test]
fn switches_are_found_within_one_size_and_none_is_invented() {
    for (truth, repeats, least) in [
        (&ONE[..], 1, 95),
        (&ONE, 5, 95),
        (&EAGER, 1, 90),
        (&EAGER, 5, 95),
        (&THREE, 1, 90),
        (&THREE, 5, 95),
    ] {
        let fits = (0..100)
            .map(|seed| noisy(seed, repeats, &[2], Some(ModelKind::Piecewise), lines(truth)));
        let right = fits.filter(|fit| has_switches(fit.best_model(), truth)).count();
        println!(
            "{} segments, {repeats} times for each size: right in {right} of 100",
            truth.len()
        );
        assert!(right >= least);
    }
}

#[test]
fn the_growth_with_the_ranks_is_found() {
    let growths = [Growth::Constant, Growth::LogP, Growth::SqrtP, Growth::P, Growth::PLogP];
    for (seed, (latency, per_byte)) in
        (0..).zip(growths.iter().flat_map(|a| growths.map(|b| (*a, b))))
    {
        let grown = |growth, p: f64| match growth {
            Growth::Constant => 1.0,
            Growth::LogP => 1.0 + p.log2(),
            Growth::SqrtP => 1.0 + p.sqrt(),
            Growth::P => 1.0 + p,
            Growth::PLogP => 1.0 + p * p.log2(),
        };
        let time_s =
            |bytes: f64, p: f64| 2e-6 * grown(latency, p) + bytes * 1e-9 * grown(per_byte, p);
        let fit = noisy(seed, 3, &[2, 4, 8, 16, 32, 64, 128], Some(ModelKind::XuHwang), time_s);
        let (model, law) = (fit.best_model(), fit.best_model().segments[0].scaling.unwrap());
        assert_eq!([law.latency_s.growth, law.seconds_per_byte.growth], [latency, per_byte]);
        for (bytes, p) in [(0, 16), (1 << 24, 16), (0, 128), (1 << 24, 128)] {
            assert!(
                is_near(model.predict(bytes, Some(p)), time_s(bytes as f64, p.into())),
                "{law:?}"
            );
        }
    }
}

#[track_caller]
fn assert_coverage(
    what: &str,
    ranks: &[u32],
    repeats: usize,
    model: ModelKind,
    time_s: impl Fn(f64, f64) -> f64,
) {
    let p = f64::from(*ranks.last().unwrap());
    let (latency, bandwidth) = (time_s(0.0, p), 1e9 / (time_s(2e9, p) - time_s(1e9, p)));
    let mut covered = [0; 3];
    for seed in 0..RUNS {
        let fit = noisy(seed, repeats, ranks, Some(model), &time_s);
        let (model, segments) = (fit.best_model(), &fit.best_model().segments);
        let cases = [
            (segments[0].latency_interval_s, latency),
            (segments.last().unwrap().bandwidth_interval_bytes_per_s, bandwidth),
            (model.predicted_interval_s.unwrap(), time_s(1e5, p)),
        ];
        for (count, ([low, high], truth)) in covered.iter_mut().zip(cases) {
            *count += u64::from((low..=high).contains(&truth));
        }
    }
    println!(
        "{what}, {repeats} times for each size: latency, bandwidth and prediction covered in {covered:?} of {RUNS}"
    );
    assert!(covered.iter().all(|count| (180..=198).contains(count)));
}

#[test]
fn intervals_of_one_line_cover_the_truth() {
    for repeats in [1, 2, 5, 10, 50] {
        assert_coverage("Hockney", &[2], repeats, ModelKind::Hockney, lines(&ONE));
    }
}

#[test]
fn intervals_of_segments_cover_the_truth() {
    assert_coverage(
        "Gunawan-Cai",
        &[2],
        1,
        ModelKind::GunawanCai,
        lines(&[ONE[0], (16 << 10, 3e-5, 1e9)]),
    );
    assert_coverage("Piecewise", &[2], 5, ModelKind::Piecewise, lines(&EAGER));
}

#[test]
fn intervals_over_ranks_cover_the_truth() {
    let time_s = |bytes: f64, p: f64| 1e-6 + 2e-6 * p.log2() + bytes * (1e-10 + 1e-11 * p);
    assert_coverage("Xu-Hwang", &[2, 8, 32, 128], 1, ModelKind::XuHwang, time_s);
}

#[test]
fn a_slope_among_a_few_tiny_sizes_is_no_bandwidth() {
    let time_s = |bytes: f64, _| 1e-6 + bytes.min(8.0) / 13e6 + bytes / 5e9;
    for seed in 0..20 {
        for model in noisy(seed, 20, &[2], None, time_s).models {
            let slowest = model
                .segments
                .iter()
                .map(|segment| segment.bandwidth_bytes_per_s)
                .fold(f64::MAX, f64::min);
            assert!(slowest > 4e7, "{model:?}");
        }
    }
}
