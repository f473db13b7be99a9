mod terminal_support;

use rankscope_profile::Profile;
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::{Host, Warning};
use rankscope_views::summary;
use terminal_support::{Draft, hostile, hybrid, killed, pipeline, sampled};
use unicode_width::UnicodeWidthStr;

fn text(draft: Draft, all: bool) -> String {
    let text = summary::text(&Profile::of(&draft.write().1).unwrap(), all);
    for line in text.lines() {
        assert!(line.width() <= 80, "too wide: {line}");
    }
    text
}

#[test]
fn summaries() {
    insta::assert_snapshot!("plain", text(pipeline(4), false));
    insta::assert_snapshot!("hybrid", text(hybrid(), false));
    insta::assert_snapshot!("sampled", text(sampled(600), false));
    insta::assert_snapshot!("killed", text(killed(), false));
    insta::assert_snapshot!("many_ranks", text(pipeline(16_000), false));
}

#[test]
fn a_handful_of_samples_names_nothing_and_incomplete_stacks_are_owned_up_to() {
    let draft = |end_ns| {
        let mut draft = Draft::new(1, end_ns);
        draft.running((0, 0), "(unknown callers) > solve", 0, end_ns);
        draft
    };
    let (few, many) = (text(draft(50_000_000), false), text(draft(500_000_000), false));
    assert!(few.contains("too few samples") && !few.contains("solve"), "{few}");
    assert!(
        many.contains("solve") && many.contains("100.0% of the stacks are incomplete"),
        "{many}"
    );
}

#[test]
fn all_shows_the_rows_that_were_announced() {
    let (short, long) = (text(pipeline(20), false), text(pipeline(20), true));
    assert!(short.contains("--all shows 12 more ranks") && short.contains("11 more pairs"));
    assert_eq!(long.lines().filter(|line| line.contains("  node1  ")).count(), 20);
    assert!(long.contains("MPI_Finalize") && !long.contains("--all"));
}

#[test]
fn names_from_the_trace_cannot_drive_the_terminal() {
    let text = text(hostile(), true);
    assert!(text.contains("\\u{1b}[2J"));
    assert!(!text.contains(|c: char| c != '\n' && (c.is_control() || c == '\u{202e}')));
}

#[test]
fn a_call_that_never_returned_lasts_at_least_until_its_log_ends() {
    let mut draft = Draft::new(2, 9000);
    draft.meta.ranks[1].to_ns = 2000;
    draft.call(0, "MPI_Recv", 0, 1000);
    draft.call(0, "MPI_Recv", 4000, 4000).duration_ns = None;
    draft.call(1, "MPI_Send", 2000, 2000).duration_ns = None;
    let (_dir, trace) = draft.write();
    let text = summary::text(&Profile::of(&trace).unwrap(), false);
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    for row in ["MPI_Recv 2 ≥ 6.00 µs 100.0% ≥ 3.00 µs", "4.00 µs ≥ 5.00 µs", "MPI_Send 1 unknown"]
    {
        assert!(words.contains(row), "no `{row}` in\n{text}");
    }
    let part = Profile::within(&trace, &Scope::of_window(Window::new(7000, 20_000), None)).unwrap();
    assert_eq!(part.functions[0].cost.time_s, 2e-6);
}

#[test]
fn a_prediction_has_no_clocks_to_align_and_no_start_up() {
    let draft = |warnings: &[Warning]| {
        let mut draft = Draft::new(2, 1000);
        draft.meta.hosts.push(Host::default());
        draft.meta.warnings = warnings.to_vec();
        draft.call(0, "MPI_Init", 0, 700);
        draft
    };
    let predicted = text(draft(&[Warning::Predicted { machine: "m.toml".into() }]), false);
    let says = |text: &str| {
        ["Clocks", "700 ns", "predicted, not measured"].map(|phrase| text.contains(phrase))
    };
    assert_eq!(
        [says(&text(draft(&[]), false)), says(&predicted)],
        [[true, true, false], [false, false, true]]
    );
}
