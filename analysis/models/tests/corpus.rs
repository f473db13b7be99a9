//! Benchmarks' output from real clusters, in the folder that `RANKSCOPE_CORPUS` names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rankscope_models::files::{self, Format, Reading};
use rankscope_models::{Measurements, ModelKind, Point, Request, TestKind, median};
use serde_json::{Value, json};

fn corpus() -> Option<(PathBuf, BTreeMap<String, Value>)> {
    let Some(corpus) = env::var_os("RANKSCOPE_CORPUS") else {
        println!("skipped: RANKSCOPE_CORPUS is not set");
        return None;
    };
    let dir = Path::new(&corpus).join("benchmarks");
    let expected: Value =
        serde_json::from_slice(&fs::read(dir.join("expected.json")).unwrap()).unwrap();
    Some((dir, serde_json::from_value(expected["files"].clone()).unwrap()))
}

fn measurements(paths: impl IntoIterator<Item = PathBuf>) -> Measurements {
    let mut measurements = Measurements::default();
    paths.into_iter().for_each(|path| {
        files::read(&path, &Default::default()).unwrap().add_to(&mut measurements)
    });
    measurements
}

#[test]
fn every_table_has_its_expected_values() {
    let Some((dir, expected)) = corpus() else { return };
    for (name, expected) in expected {
        let (tables, wanted) = (
            files::read(&dir.join(&name), &Default::default()).unwrap().tables,
            expected["tables"].as_array().unwrap(),
        );
        assert_eq!(tables.len(), wanted.len(), "{name}");
        // For a nonblocking collective, the values are those of the first column.
        let overall = Reading { column: Some("Overall(us)".to_owned()), decimal: None };
        let overall = files::read(&dir.join(&name), &overall).map_or(vec![], |file| file.tables);
        for (table, wanted) in tables.iter().zip(wanted) {
            let first = overall.iter().find(|first| first.line == table.line);
            assert_eq!(first.is_some(), table.column == "Pure Comm.(us)");
            let table = first.unwrap_or(table);
            let column = if table.format == Format::Netpipe { "third" } else { &table.column };
            assert_eq!(
                json!([
                    table.format,
                    table.title,
                    table.ranks,
                    column,
                    table.rows.len(),
                    table.failed_rows
                ]),
                json!([
                    expected["format"],
                    wanted["test"],
                    wanted["ranks"],
                    wanted["column"],
                    wanted["rows"],
                    wanted["failed_rows"].as_u64().unwrap_or(0)
                ])
            );
            for (row, wanted) in
                [(table.rows[0], &wanted["first"]), (*table.rows.last().unwrap(), &wanted["last"])]
            {
                let key = if row.seconds.is_some() { "seconds" } else { "bytes_per_s" };
                let (found, value) =
                    (row.seconds.or(row.bytes_per_s).unwrap(), wanted[key].as_f64().unwrap());
                assert!(
                    json!(row.bytes) == wanted["bytes"] && (found - value).abs() <= 1e-9 * value,
                    "{name}: {row:?}"
                );
            }
        }
    }
}

fn least_squares_error(points: &[Point]) -> f64 {
    median((0..points.len()).map(|held| {
        let others = [&points[..held], &points[held + 1..]].concat();
        let mean = |value: &dyn Fn(f64, f64) -> f64| {
            others.iter().map(|other| value(other.bytes as f64, other.time_s)).sum::<f64>()
                / others.len() as f64
        };
        let (x0, y0) = (mean(&|x, _| x), mean(&|_, y| y));
        let slope = mean(&|x, y| (x - x0) * (y - y0)) / mean(&|x, _| (x - x0).powi(2));
        ((y0 + slope * (points[held].bytes as f64 - x0)) / points[held].time_s - 1.0).abs()
    }))
}

/// With `--nocapture`, it prints the manual's table.
#[test]
fn the_best_model_predicts_held_out_sizes_within_four_percent() {
    let Some((dir, expected)) = corpus() else { return };
    let mut all = Vec::new();
    for name in expected.keys() {
        let (measurements, mut rows) = (measurements([dir.join(name)]), Vec::new());
        for test in measurements.tests() {
            if !matches!(test.kind(), TestKind::Message | TestKind::Collective) || test.is_barrier()
            {
                continue;
            }
            let fit = measurements.fit(&Request { test: Some(test.clone()), ..Request::default() });
            let fit = fit.unwrap_or_else(|refusal| panic!("{name}, {test}: {refusal}")).fit;
            let error = |name| {
                fit.models
                    .iter()
                    .find(|model| model.name == name)
                    .map_or(f64::NAN, |model| model.holdout_error)
            };
            let errors =
                [ModelKind::Hockney, ModelKind::GunawanCai, ModelKind::Piecewise, fit.best]
                    .map(error);
            rows.push([&[least_squares_error(&fit.points)], &errors[..]].concat());
        }
        if !rows.is_empty() {
            print_medians(name, &rows);
        }
        all.extend(rows);
    }
    assert!(all.len() == 39 && print_medians("All", &all) <= 0.04);
}

/// Returns the last.
fn print_medians(name: &str, rows: &[Vec<f64>]) -> f64 {
    let mut medians =
        (0..5).map(|at| median(rows.iter().map(|row| row[at]).filter(|error| !error.is_nan())));
    let cells: Vec<_> = medians.clone().map(|error| format!("{:.1}", error * 100.0)).collect();
    println!("| {name} | {} | {} |", rows.len(), cells.join(" | "));
    medians.next_back().unwrap()
}

#[test]
fn allreduce_on_up_to_1024_ranks_predicts_2048() {
    let Some((dir, _)) = corpus() else { return };
    let path = |ranks| dir.join(format!("osu_allreduce-archer2-{ranks}.dat"));
    let fit = measurements([256, 512, 1024].map(path)).fit(&Request::default()).unwrap().fit;
    let rows = &files::read(&path(2048), &Default::default()).unwrap().tables[0].rows;
    for name in [ModelKind::XuHwang, fit.best] {
        let model = fit.models.iter().find(|model| model.name == name).unwrap();
        let ratios = rows
            .iter()
            .map(|row| model.predict(row.bytes.unwrap(), Some(2048)) / row.seconds.unwrap());
        let error = median(ratios.map(|ratio| (ratio - 1.0).abs()));
        println!("{name}: {:.1}%", error * 100.0);
        assert!(error <= 0.25);
    }
}
