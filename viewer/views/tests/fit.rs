use std::fs;

use rankscope_display::markup::Markup;
use rankscope_display::plot::PictureFile;
use rankscope_models::from_trace::{Skipped, Usage};
use rankscope_models::{CacheLevel, Fitted, Measurements, Options, Request, Route};
use rankscope_outputs::Rule;
use rankscope_views::fit::{figure, report};
use tempfile::TempDir;

const L2: CacheLevel = CacheLevel { level: 2, bytes: 1 << 20 };
const L3: CacheLevel = CacheLevel { level: 3, bytes: 32 << 20 };

/// 1 µs and 10 GB/s below 1 MiB; 100 µs and 2 GB/s from there to 16 MiB.
fn two_regimes(caches: &[CacheLevel], at: Option<&str>) -> Fitted {
    let mut measurements = Measurements::default();
    measurements.agree_on_caches(caches);
    for bytes in (0..=24).map(|power| 1 << power).chain([0]) {
        let (latency_s, bandwidth) = if bytes < L2.bytes { (1e-6, 1e10) } else { (1e-4, 2e9) };
        measurements
            .series(&Route::WithinNode.test())
            .add(bytes, latency_s + bytes as f64 / bandwidth);
    }
    let options = Options { at: at.map(|text| text.parse().unwrap()), ..Options::default() };
    let skipped = Skipped { warm_up: 2, not_last: 1_000, ..Skipped::default() };
    Fitted {
        main: measurements.fit(&Request { options, ..Request::default() }).unwrap(),
        others: Vec::new(),
        unfitted: Vec::new(),
        other_tests: Vec::new(),
        messages: Some(Usage { total: 1_028, usable: 26, skipped }),
        predicts_ping_pong: None,
        slow_pairs: Vec::new(),
    }
}

#[track_caller]
fn assert_shows(text: &str, phrases: &[&str]) {
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    let flowed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    phrases.iter().for_each(|phrase| assert!(flowed.contains(phrase), "no `{phrase}` in\n{text}"));
}

#[test]
fn the_report_gives_the_parameters_and_names_the_winners() {
    let text = report(&two_regimes(&[L2, L3], None), None);
    let phrases = [
        "26 of 1,028 messages were usable",
        "26 sizes, 0 B to 16 MiB",
        "Gunawan-Cai 0 B 1.00 µs ±0.0% 10.0 GB/s ±0.0% 1 MiB 100 µs ±0.0% 2.00 GB/s",
        "Best: Gunawan-Cai",
        "split at the cache L2 (1 MiB)",
        "2 dropped as warm-up",
    ];
    assert_shows(&text, &phrases);
    assert!(!text.contains("Predicted") && !text.contains("is left out"), "{text}");
}

#[test]
fn a_prediction_says_when_it_extrapolates() {
    let inside = report(&two_regimes(&[L2], Some("10kB")), None);
    assert_shows(&inside, &["Gunawan-Cai 2.00 µs ±0.0% best"]);
    assert!(!inside.contains("extrapolated"), "{inside}");
    let outside = report(&two_regimes(&[L2], Some("1GB,16")), None);
    assert_shows(&outside, &["Gunawan-Cai 500 ms", "extrapolated", "whatever the number of ranks"]);
}

#[test]
fn documents_get_the_same_rows() {
    for (markup, row) in [
        (Markup::Markdown, "| Gunawan-Cai | 0 B | 1.00 µs | ±0.0% | 10.0 GB/s | ±0.0% |"),
        (
            Markup::Latex,
            r"Gunawan-Cai & 0 B & 1.00 $\mu$s & $\pm$0.0\% & 10.0 GB/s & $\pm$0.0\% \\",
        ),
    ] {
        let text = report(&two_regimes(&[L2], None), Some(markup));
        assert!(text.lines().any(|line| line == row), "{text}");
    }
}

#[test]
fn the_extension_chooses_the_picture() {
    let (dir, fit) = (TempDir::new().unwrap(), two_regimes(&[L2], None).main.fit);
    let written = |name| {
        let file = PictureFile::claim(&dir.path().join(name), &mut Rule::default());
        figure(&fit).write(&file.unwrap()).unwrap();
        fs::read(dir.path().join(name)).unwrap()
    };
    assert!(written("fit.PNG").starts_with(b"\x89PNG"));
    let svg = String::from_utf8(written("fit.svg")).unwrap();
    for label in ["Hockney", "Gunawan-Cai (error 0.0%)", "L2 (1 MiB)", "10 µs", "1 GB/s", "</svg>"]
    {
        assert!(svg.contains(label), "{label}");
    }
    // Each size but 0 in the three panels, and one in the legend.
    assert_eq!(svg.matches("<circle").count(), 3 * 25 + 1);
}

#[test]
fn a_bad_name_is_an_error_and_leaves_no_file() {
    let dir = TempDir::new().unwrap();
    let error =
        |name| PictureFile::claim(&dir.path().join(name), &mut Rule::default()).err().unwrap();
    for name in ["fit.pdf", "fit"] {
        assert!(error(name).to_string().contains(".svg or .png"));
    }
    for name in ["missing/fit.png", "missing/fit.svg"] {
        assert!(error(name).to_string().contains(&format!("{name}: cannot write")));
    }
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}
