//! Models of exact curves, and refusals.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_models::{At, CacheLevel, Fit, ModelKind, Options, Refusal, Series};
use serde_json::json;

const CACHES: [CacheLevel; 3] = [
    CacheLevel { level: 1, bytes: 32 << 10 },
    CacheLevel { level: 2, bytes: 1 << 20 },
    CacheLevel { level: 3, bytes: 32 << 20 },
];

fn one_line(bytes: u64) -> f64 {
    2e-6 + bytes as f64 / 5e9
}

fn slower_past_l2(bytes: u64) -> f64 {
    if bytes < 1 << 20 { 1e-6 + bytes as f64 / 1e10 } else { 1e-4 + bytes as f64 / 2e9 }
}

fn octaves() -> impl Iterator<Item = u64> {
    (0..=25).map(|power| 1 << power)
}

fn exact(sizes: impl IntoIterator<Item = u64>, time_s: impl Fn(u64) -> f64) -> Series {
    let mut series = Series::default();
    sizes.into_iter().for_each(|bytes| assert!(series.add(bytes, time_s(bytes))));
    series
}

fn fit(series: &Series, caches: &[CacheLevel], at: Option<At>) -> Result<Fit, Refusal> {
    Fit::of(series.points(), &Options { caches: caches.to_vec(), at, ..Options::default() })
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() <= share, "{found:e} is not {expected:e}");
}

#[track_caller]
fn assert_one_line(fit: &Fit, share: f64) {
    let segment = fit.models[0].segments[0];
    assert_near(segment.latency_s, 2e-6, share);
    assert_near(segment.bandwidth_bytes_per_s, 5e9, share);
}

#[test]
fn an_exact_line_comes_back_and_the_simpler_model_wins_the_tie() {
    let fit = fit(&exact(octaves().chain([0]), one_line), &CACHES, None).unwrap();
    assert_one_line(&fit, 1e-6);
    assert_eq!((fit.best, fit.models.len()), (ModelKind::Hockney, 3));
    assert_near(fit.best_model().half_bandwidth_bytes.unwrap(), 2e-6 * 5e9, 1e-6);
}

#[test]
fn whole_sizes_that_went_wrong_hardly_move_the_line() {
    let spoilt = |bytes| if [1, 512, 1 << 25].contains(&bytes) { 100.0 } else { 1.0 };
    let series = exact(octaves(), |bytes| one_line(bytes) * spoilt(bytes));
    assert_one_line(&fit(&series, &[], None).unwrap(), 0.02);
}

#[test]
fn a_frequent_size_has_one_vote() {
    let mut series = exact(octaves(), one_line);
    (0..100_000).for_each(|_| assert!(series.add(9, 6e-6)));
    assert_one_line(&fit(&series, &[], None).unwrap(), 0.01);
}

#[test]
fn the_split_is_at_a_cache_or_where_it_is_given_or_fitted() {
    let series = exact(octaves(), slower_past_l2);
    let at_cache = fit(&series, &CACHES, None).unwrap();
    assert_eq!(
        (at_cache.best, at_cache.best_model().cache),
        (ModelKind::GunawanCai, Some(CACHES[1]))
    );
    assert_eq!(at_cache.cache_trials[2].reason, Some(Refusal::FewSizesAboveSplit.to_string()));
    for (split_bytes, expected) in [(None, 1 << 20), (Some(5000), 5000)] {
        let options =
            Options { split_bytes, model: Some(ModelKind::GunawanCai), ..Options::default() };
        let fit = Fit::of(series.points(), &options).unwrap();
        assert_eq!(
            (fit.best_model().segments[1].from_bytes, fit.best_model().cache),
            (expected, None)
        );
    }
}

#[test]
fn a_flat_segment_has_only_a_lower_bound_on_its_bandwidth() {
    let fit =
        fit(&exact(octaves(), |bytes| if bytes < 256 { 1e-6 } else { one_line(bytes) }), &[], None)
            .unwrap();
    let [flat, rising] = fit.best_model().segments[..] else { panic!("{fit:?}") };
    assert!(!flat.shows_bandwidth() && rising.shows_bandwidth());
    assert_near(fit.best_model().predict(128, None), 1e-6, 0.002);
    assert_near(fit.best_model().bandwidth(), 5e9, 1e-6);
}

#[test]
fn the_holdout_error_is_that_of_sizes_left_out() {
    // A line through two of these misses the third by 1/3, 2/15 and 2/7, in this order.
    let times = [(0, 3.0), (1, 5.0), (3, 7.0)];
    let mut series = Series::default();
    times.into_iter().for_each(|(bytes, time_s)| assert!(series.add(bytes, time_s)));
    assert_near(fit(&series, &[], None).unwrap().models[0].holdout_error, 2.0 / 7.0, 1e-6);
}

#[test]
fn too_little_data_gives_no_number() {
    let refusal = |sizes: &[u64]| fit(&exact(sizes.to_vec(), one_line), &CACHES, None).unwrap_err();
    assert_eq!(refusal(&[]), Refusal::NoMeasurements);
    assert_eq!(refusal(&[8, 8, 8]), Refusal::OneSize { bytes: 8 });
    assert_eq!(refusal(&[8, 1 << 20]), Refusal::FewSizes { found: 2, needed: 3 });
    assert_eq!(refusal(&[8000, 10_000, 12_000]), Refusal::NarrowRange { min: 8000, max: 12_000 });
    let jumbled =
        exact(octaves(), |bytes| one_line(bytes) * 3_f64.powi(bytes.ilog2() as i32 * 7 % 5));
    assert!(matches!(fit(&jumbled, &[], None), Err(Refusal::Scattered { .. })));
    assert_eq!(refusal(&[1, 8, 64]), Refusal::BandwidthUnseen { max: 64 });
    assert_eq!(refusal(&[1 << 20, 1 << 22, 1 << 24]), Refusal::LatencyUnseen { min: 1 << 20 });
}

#[test]
fn a_model_without_support_is_left_out_with_its_reason() {
    let fit = fit(&exact([8, 1000, 10_000, 20_000], one_line), &CACHES, None).unwrap();
    let reasons: Vec<_> =
        fit.left_out.iter().map(|model| (model.name, model.reason.clone())).collect();
    let no_ranks = Refusal::FewRankCounts { counts: Vec::new() };
    assert_eq!(
        reasons,
        [
            (ModelKind::XuHwang, no_ranks.to_string()),
            (ModelKind::GunawanCai, Refusal::NoSplit.to_string())
        ]
    );
}

#[test]
fn the_json_predicts_only_when_asked() {
    let series = exact(octaves(), slower_past_l2);
    let json = |at| serde_json::to_value(fit(&series, &CACHES, at).unwrap()).unwrap();
    let plain = json(None);
    assert_eq!((&plain["best"], &plain["samples"]), (&json!("gunawan-cai"), &json!(26)));
    assert_eq!(plain["models"][0]["name"], "hockney");
    let model = &plain["models"][1];
    assert!(model["holdout_error"].as_f64().unwrap() < 1e-6 && model.get("predicted_s").is_none());
    assert_eq!(model["segments"][1]["from_bytes"], 1 << 20);
    assert_near(model["segments"][1]["latency_s"].as_f64().unwrap(), 1e-4, 1e-6);
    assert_near(model["segments"][1]["bandwidth_bytes_per_s"].as_f64().unwrap(), 2e9, 1e-6);

    for (bytes, extrapolated) in [(0, true), (1 << 20, false), (1 << 25, false), (1 << 30, true)] {
        let asked = json(Some(At { bytes, ranks: None }));
        assert_near(
            asked["models"][1]["predicted_s"].as_f64().unwrap(),
            slower_past_l2(bytes),
            1e-6,
        );
        assert_eq!(asked["at"], json!({"bytes": bytes, "extrapolated": extrapolated}));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_parameter_is_ever_negative_or_infinite(rows in vec((0..40u32, -0.5..0.5), 0..30), wild in 0.0..4.0) {
        let mut series = Series::default();
        for (power, decade) in rows {
            series.add((1u64 << power) - 1, one_line(1 << power) * 10f64.powf(decade * wild));
        }
        for model in fit(&series, &CACHES, None).iter().flat_map(|fit| &fit.models) {
            prop_assert!(model.holdout_error.is_finite());
            for segment in &model.segments {
                prop_assert!((0.0..f64::INFINITY).contains(&segment.latency_s));
                prop_assert!((f64::MIN_POSITIVE..f64::INFINITY).contains(&segment.bandwidth_bytes_per_s));
            }
        }
    }
}
