//! The report's comparison of several runs.

use rankscope_drafts::Draft;
use rankscope_query::selection::Scope;
use rankscope_trace::Warning;
use rankscope_views::page::page;
use rankscope_waits::diagnose;
use rankscope_waits::scaling::{ScalingRow, Work, compare};

/// A run on a host with four processors.
fn row(ranks: usize, is_predicted: bool) -> ScalingRow {
    let mut draft = Draft::new(ranks, 8000 / ranks as i64);
    draft.meta.hosts[0].cpus = 4;
    draft.meta.warnings.extend(is_predicted.then(|| Warning::Predicted { machine: "m".into() }));
    let (_dir, trace) = draft.write();
    let run = diagnose(&trace, &Scope::of_window(Scope::run(trace.meta()), None)).unwrap();
    ScalingRow::new(format!("on{ranks}"), trace.meta(), ranks, &run.diagnosis)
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
