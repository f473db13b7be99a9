//! The report's comparison of several runs.

use rankscope_drafts::{Draft, MS};
use rankscope_profile::Profile;
use rankscope_query::selection::Scope;
use rankscope_trace::Warning;
use rankscope_views::page::page;
use rankscope_waits::diagnose;
use rankscope_waits::scaling::{ScalingRow, Work, compare};

/// A run on a host with four processors.
fn row(ranks: usize, is_predicted: bool) -> ScalingRow {
    let (shared_ns, serial_ns) = (8000 * MS / ranks as i64, 500 * MS);
    let mut draft = Draft::new(ranks, shared_ns + serial_ns);
    for rank in 0..ranks as u32 {
        draft.running((rank, 0), "main > divided", 0, shared_ns);
        draft.running((rank, 0), "main > repeated", shared_ns, shared_ns + serial_ns);
    }
    draft.meta.hosts[0].cpus = 4;
    draft.meta.warnings.extend(is_predicted.then(|| Warning::Predicted { machine: "m".into() }));
    let (_dir, trace) = draft.write();
    let run = diagnose(&trace, &Scope::of_window(Scope::run(trace.meta()), None)).unwrap();
    ScalingRow::new(
        format!("on{ranks}"),
        trace.meta(),
        ranks,
        &run.diagnosis,
        &Profile::of(&trace).unwrap().code,
    )
}

#[test]
fn predicted_and_oversubscribed_runs_are_marked_in_the_table_and_the_plots() {
    let phrases = [
        "Measured",
        "(predicted) on2",
        "Predicted runs",
        "(oversubscribed) on8",
        "(oversubscribed) on4",
    ];
    for (runs, expected) in [
        ([(2, false), (4, false)], [true, false, false, false, false]),
        ([(2, true), (4, true)], [false, true, true, false, false]),
        ([(4, false), (8, false)], [true, false, false, true, false]),
        ([(2, true), (8, false)], [false, true, true, true, false]),
    ] {
        let rows =
            compare(runs.map(|(ranks, is_predicted)| row(ranks, is_predicted)).into(), Work::Fixed);
        let html = page(&[], &rows, Work::Fixed);
        assert_eq!(phrases.map(|phrase| html.contains(phrase)), expected, "{runs:?}");
    }
}

#[test]
fn the_function_that_does_not_scale_is_named() {
    let rows = compare(vec![row(1, false), row(4, false)], Work::Fixed);
    let losses = Vec::from_iter(rows[1].code.iter().map(|row| (row.function.as_str(), row.loss_s)));
    assert_eq!((losses, rows[0].code.len()), (vec![("repeated", 0.5 - 0.5 / 4.0)], 0));
    let html = page(&[], &rows, Work::Fixed);
    assert!(html.contains("repeated") && html.contains("+375 ms") && !html.contains("divided<"));
    assert!(compare(vec![row(1, false), row(4, false)], Work::GrowsWithRanks)[1].code.is_empty());
}
