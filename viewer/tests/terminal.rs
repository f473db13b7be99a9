mod terminal_support;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_display::format;
use rankscope_viewer::terminal::{Outcome, Palette, Viewer};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::style::Color;
use terminal_support::{Draft, hostile, hybrid, killed, pipeline};

const SMALL: (u16, u16) = (80, 24);

fn drawn(viewer: &mut Viewer, (width, height): (u16, u16)) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    viewer.resize(Size { width, height }).unwrap();
    viewer.draw(&mut buffer);
    buffer
}

fn play(draft: Draft, palette: Palette, size: (u16, u16), keys: &str) -> Buffer {
    let (_dir, trace) = draft.write();
    let mut viewer = Viewer::open(&trace, "app.trace", palette, size.into()).unwrap();
    for key in keys.chars() {
        viewer.press(KeyCode::Char(key).into()).unwrap();
    }
    drawn(&mut viewer, size)
}

fn text(buffer: &Buffer) -> String {
    let lines = buffer.content.chunks(buffer.area.width.max(1).into());
    let lines = lines.map(|cells| cells.iter().map(|cell| cell.symbol()).collect::<String>());
    lines.map(|line| line.trim_end().to_owned() + "\n").collect()
}

/// Without colour, where the text says everything.
fn screen(draft: Draft, keys: &str) -> String {
    text(&play(draft, Palette::NoColour, SMALL, keys))
}

#[test]
fn screens() {
    for (name, draft, keys) in [
        ("timeline", pipeline(4), ""),
        ("zoomed", pipeline(4), "njz"),
        ("scrolled", pipeline(200), "aG"),
        ("threads", hybrid(), ""),
        ("partial", killed(), ""),
        ("warnings", killed(), "w"),
        ("help", pipeline(4), "?"),
        ("help_end", pipeline(4), "?G"),
        ("functions", pipeline(4), "2"),
        ("sites", pipeline(4), "2t"),
        ("matrix", pipeline(4), "3l"),
        ("matrix_grouped", pipeline(200), "3tG"),
        ("no_ranks", Draft::default(), ""),
    ] {
        insta::assert_snapshot!(name, screen(draft, keys));
    }
    insta::assert_snapshot!("large", text(&play(hybrid(), Palette::NoColour, (200, 50), "n")));
}

#[test]
fn the_cursor_steps_from_call_to_call() {
    let send = screen(pipeline(4), "n");
    for part in ["MPI_Send", "duration 50.0 µs", "peer 1", "tag 7", "4.00 KiB", "halo.c:88"] {
        assert!(send.contains(part), "no {part} in\n{send}");
    }
    assert_eq!(screen(pipeline(4), "nnp"), send);
    assert!(screen(pipeline(4), "n++++++++++").contains("MPI_Send"));
    assert!(screen(pipeline(4), "++++nnnnn").contains("MPI_Finalize"));
}

#[test]
fn zooming_and_panning_can_be_undone() {
    assert!(screen(pipeline(4), "++").contains("500 µs shown"));
    assert_eq!(screen(pipeline(4), "++LH--"), screen(pipeline(4), ""));
    assert!(screen(pipeline(4), "------").contains("2.20 ms shown"));
    assert!(screen(pipeline(4), "a0").contains("2.00 ms shown"));
}

#[test]
fn message_lines_can_be_hidden_and_give_way_when_too_many() {
    let has_lines = |screen: &str| screen.contains(|c| ('\u{2801}'..='\u{28ff}').contains(&c));
    assert!(has_lines(&screen(pipeline(4), "")) && !has_lines(&screen(pipeline(4), "m")));
    let mut draft = pipeline(4);
    for at in 0..1000 {
        draft.message(3, 0, 200_000 + at, 300_000);
    }
    let crowded = screen(draft, "");
    assert!(crowded.contains("too many messages to draw") && !has_lines(&crowded));
}

#[test]
fn every_track_can_be_reached() {
    let shown = |keys| screen(hybrid(), keys).matches(") on rank 0").count();
    assert_eq!(["", "s", "ss", "sss"].map(shown), [2, 1, 0, 2]);
}

#[test]
fn each_palette_keeps_to_its_colours_and_matches_its_legend() {
    for palette in [Palette::NoColour, Palette::Colours16, Palette::Colours256] {
        let buffer = play(pipeline(4), palette, SMALL, "");
        let colours = || buffer.content.iter().flat_map(|cell| [cell.fg, cell.bg]);
        assert_eq!(colours().all(|colour| colour == Color::Reset), palette == Palette::NoColour);
        let indexed = colours().any(|colour| matches!(colour, Color::Indexed(_)));
        assert_eq!(indexed, palette == Palette::Colours256);
        // The legend starts with computation, and so does rank 0.
        let rank_0 = text(&buffer).lines().position(|line| line.starts_with(" rank 0")).unwrap();
        assert_eq!(buffer[(9, rank_0 as u16)].bg, buffer[(1, 22)].bg);
    }
}

#[test]
fn marks_leave_no_holes_in_lanes_one_line_high() {
    let buffer = play(pipeline(14), Palette::Colours256, SMALL, "");
    let lanes = Rect::new(10, 3, 69, 14).positions().map(|at| &buffer[at]);
    let (plain, marked): (Vec<_>, Vec<_>) = lanes.partition(|cell| cell.symbol() == "▇");
    assert!(plain.len() > marked.len() && marked.iter().any(|cell| cell.symbol() == "▾"));
    assert!(marked.iter().all(|cell| cell.bg != Color::Reset));
}

#[test]
fn q_and_control_c_quit() {
    let (_dir, trace) = pipeline(2).write();
    let mut viewer = Viewer::open(&trace, "", Palette::NoColour, SMALL.into()).unwrap();
    let control_c = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);
    let keys = [KeyCode::Esc.into(), KeyCode::Char('q').into(), control_c];
    let outcomes = keys.map(|key| viewer.press(key).unwrap());
    assert_eq!(outcomes, [Outcome::Continue, Outcome::Quit, Outcome::Quit]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_keys_at_any_size_draw_only_printable_text(
        steps in prop::collection::vec(
            (
                prop::sample::select(Vec::from_iter("11123?whjklgGHL++-z0anpmst".chars())),
                prop_oneof![Just((1, 1)), Just(SMALL), (0..20_u16, 0..12_u16), (0..220_u16, 0..60_u16)],
            ),
            100,
        ),
    ) {
        for draft in [Draft::default(), Draft::new(1, 0), hostile(), hybrid(), killed(), pipeline(70)] {
            let (_dir, trace) = draft.write();
            let mut viewer = Viewer::open(&trace, "\x1b[2J", Palette::Colours256, Size::ZERO).unwrap();
            for &(key, size) in &steps {
                viewer.press(KeyCode::Char(key).into()).unwrap();
                let screen = text(&drawn(&mut viewer, size));
                prop_assert!(screen.lines().all(|line| format::printable(line) == line));
            }
        }
    }
}
