mod terminal_support;

use rankscope_profile::Profile;
use rankscope_views::summary;
use terminal_support::{Draft, hostile, hybrid, killed, pipeline};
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
    insta::assert_snapshot!("killed", text(killed(), false));
    insta::assert_snapshot!("many_ranks", text(pipeline(16_000), false));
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
