mod terminal_support;

use std::time::Duration;

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_display::plot::PictureFile;
use rankscope_outputs::Rule;
use rankscope_text::format;
use rankscope_views::terminal::{Outcome, Palette, Subject, Viewer};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::style::Color;
use tempfile::TempDir;
use terminal_support::{Draft, hostile, hybrid, killed, ping_pong, pipeline, sampled, uneven};

const SMALL: (u16, u16) = (80, 24);

fn open<const N: usize>(
    drafts: [Draft; N],
    palette: Palette,
    size: (u16, u16),
) -> (Vec<TempDir>, Viewer) {
    let (dirs, traces): (Vec<_>, Vec<_>) = drafts.into_iter().map(Draft::write).unzip();
    let mut subjects = traces
        .into_iter()
        .zip(["app.trace", "\x1b[2J"])
        .map(|(trace, title)| Subject::open(trace, title).unwrap());
    (dirs, Viewer::new(subjects.next().unwrap(), subjects.next(), palette, size.into()))
}

fn drawn(viewer: &mut Viewer, (width, height): (u16, u16)) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    viewer.resize(Size { width, height });
    viewer.finish_loading().unwrap();
    viewer.draw(&mut buffer);
    buffer
}

fn play(draft: Draft, palette: Palette, size: (u16, u16), keys: &str) -> Buffer {
    let (_dirs, mut viewer) = open([draft], palette, size);
    viewer.type_keys(keys).unwrap();
    drawn(&mut viewer, size)
}

fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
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
        ("functions_in_window", pipeline(4), "++2"),
        ("by_function", pipeline(4), "c"),
        ("by_site", pipeline(4), "cc"),
        ("by_size", pipeline(4), "ccc"),
        ("by_computation", uneven(), "CC"),
        ("by_cause_with_path", pipeline(4), "Cxmjjj"),
        ("filtered", pipeline(8), "frecv >200us ranks=2-5\n"),
        ("prompt", pipeline(4), "/"),
        ("fitted_share", pipeline(200), "rd"),
        ("longest", pipeline(4), "dd"),
        ("nodes", hybrid(), "rr"),
        ("ranks_with_threads", hybrid(), "Rss"),
        ("source_missing", pipeline(4), "nS"),
        ("histogram", uneven(), "4"),
        ("histogram_sizes", pipeline(200), "4tt"),
        ("findings", uneven(), "5"),
        ("evidence", uneven(), "5\n"),
        ("fit", ping_pong(), "6"),
        ("by_code", sampled(600), "F"),
        ("file_access", sampled(600), "Flllllllllllllll"),
        ("code", sampled(600), "2tt"),
        ("files", sampled(600), "2ttt"),
        ("flame", sampled(600), "7jjj"),
        ("flame_zoomed", sampled(600), "7jjjl+"),
        ("flame_of_ranks", sampled(600), "7djjj"),
        ("flame_without_samples", pipeline(4), "7"),
        ("no_ranks", Draft::default(), ""),
    ] {
        insta::assert_snapshot!(name, screen(draft, keys));
    }
    let (_dirs, mut two) = open([uneven(), pipeline(4)], Palette::NoColour, SMALL);
    insta::assert_snapshot!("two_traces", text(&drawn(&mut two, SMALL)));
    let (_dirs, mut two) = open([sampled(600), sampled(240)], Palette::NoColour, SMALL);
    two.type_keys("7djjj").unwrap();
    insta::assert_snapshot!("flame_of_runs", text(&drawn(&mut two, SMALL)));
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
    assert_eq!(screen(pipeline(4), "++Luu"), screen(pipeline(4), "+"));
    assert_eq!(screen(pipeline(4), "++LuuU"), screen(pipeline(4), "++"));
}

#[test]
fn jumps_reach_the_other_end_and_the_next_match() {
    for (keys, rank, call) in [
        ("no", 1, "MPI_Recv"),
        ("noo", 0, "MPI_Send"),
        ("nou", 0, "MPI_Send"),
        ("xnno", 3, "MPI_Allreduce"),
        ("/send peer=2\n", 1, "MPI_Send"),
        ("/halo.c:88\n]][", 1, "MPI_Send"),
        ("2jj\n", 0, "MPI_Send"),
    ] {
        let shown = screen(pipeline(4), keys);
        assert!(
            shown.contains(&format!("─ rank {rank} at"))
                && shown.contains(&format!(" {call}  start")),
            "{keys:?}\n{shown}"
        );
    }
    assert!(screen(pipeline(4), "/nothing\n").contains("No further match"));
    assert!(screen(pipeline(4), "f>3parsecs\n").contains("cannot read `>3parsecs`"));
}

#[test]
fn keys_typed_ahead_act_in_order() {
    let (_dirs, mut viewer) = open([pipeline(4)], Palette::NoColour, SMALL);
    "nojnzk".chars().for_each(|key| viewer.receive(Event::Key(KeyCode::Char(key).into())));
    assert_eq!(text(&drawn(&mut viewer, SMALL)), screen(pipeline(4), "nojnzk"));
}

#[test]
fn the_mouse_selects_zooms_and_changes_screens() {
    use MouseEventKind::{Down, Drag, ScrollDown, Up};
    let (_dirs, mut viewer) = open([pipeline(4)], Palette::NoColour, SMALL);
    let mut after = |events: &[Event]| {
        events.iter().for_each(|event| viewer.receive(event.clone()));
        text(&drawn(&mut viewer, SMALL))
    };
    let left = MouseButton::Left;
    // The 70 columns from the tenth on hold 2 ms.
    let dragged =
        after(&[mouse(Down(left), 16, 10), mouse(Drag(left), 20, 3), mouse(Up(left), 23, 3)]);
    assert!(dragged.contains("rank 2 at") && dragged.contains("200 µs shown"), "{dragged}");
    assert!(after(&[mouse(ScrollDown, 40, 10)]).contains("400 µs shown"));
    assert!(after(&[mouse(Down(MouseButton::Right), 40, 10)]).contains("200 µs shown"));
    assert!(after(&[mouse(Down(left), 27, 0)]).contains("Profile by function"));
}

#[test]
fn a_saved_view_comes_back_and_replaces_no_file() {
    let dir = TempDir::new().unwrap();
    let (file, keys) = (dir.path().join("view.json").display().to_string(), "ccxj++fsend\n");
    assert!(screen(pipeline(4), &format!("{keys}v{file}\n")).contains("Saved"));
    assert_eq!(screen(pipeline(4), &format!("V{file}\nmm")), screen(pipeline(4), keys));
    assert!(screen(pipeline(4), &format!("v{file}\n")).contains("name a new file"));
}

/// As Windows' Notepad saves "Unicode".
fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_view_saved_earlier_keeps_its_keys() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("view.json");
    let saved = r#"{"rankscope_view": {"lane": 4, "first_track": 2, "summary": "share"}}"#;
    std::fs::write(&path, utf_16(saved)).unwrap();
    let shown = screen(hybrid(), &format!("V{}\n", path.display()));
    assert!(shown.contains("rank 1 thread 1") && shown.contains("Share of time in"), "{shown}");
    assert_eq!(shown.matches(") on rank 1").count(), 1, "{shown}");
}

#[test]
fn source_files_are_decoded_like_any_other() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("ring.c");
    for (bytes, line) in [
        (utf_16("wait(2 µs);"), "1  wait(2 µs);"),
        (b"\xef\xbb\xbfwait(2 \xb5s);".to_vec(), "1  wait(2 \u{fffd}s);"),
    ] {
        std::fs::write(&path, bytes).unwrap();
        let mut draft = Draft::new(1, 1000);
        let site = draft.site("main", path.to_str().unwrap(), 1);
        draft.call(0, "MPI_Send", 0, 1000).site = site;
        let shown = screen(draft, "S");
        assert!(shown.contains(line), "{shown}");
    }
}

#[test]
fn the_flame_graph_follows_the_window_the_ranks_and_the_keys() {
    for (keys, parts) in [
        ("7G", ["all ranks", "▶exp", "total 800 ms (10.0%)"]),
        ("7Gk", ["▶forces", "total 3.20 s (40.0%)", "self 2.40 s (30.0%)"]),
        ("7jjjrr", ["rank 1,", "▶forces", "total 800 ms"]),
        ("franks=0\n7jjj", ["rank 0,", "400 samples", "total 2.40 s"]),
        ("+7jjj", ["from 1.00 s to 3.00 s", "400 samples", "total 1.60 s"]),
        ("7jjj+k", ["all > main >", "▶Verlet::step", "|lists"]),
        ("7jjj+0", ["|all", "▶forces", "|lists"]),
        ("7jjjdr", ["rank 1 against rank 0", "difference -1.60 s", "▶forces-"]),
        ("2ttj\n", ["Flame graph", "▶lists", "at verlet.c:30"]),
    ] {
        let shown = screen(sampled(600), keys);
        assert!(parts.iter().all(|part| shown.contains(part)), "{keys:?}\n{shown}");
    }
    let (_dirs, mut viewer) = open([sampled(600)], Palette::NoColour, SMALL);
    "7jjj+".chars().for_each(|key| viewer.receive(Event::Key(KeyCode::Char(key).into())));
    let ahead = text(&drawn(&mut viewer, SMALL));
    viewer.type_keys("0g").unwrap();
    (0..2).for_each(|_| viewer.receive(mouse(MouseEventKind::Down(MouseButton::Left), 5, 10)));
    let zoomed = screen(sampled(600), "7jjj+");
    assert_eq!([&ahead, &text(&drawn(&mut viewer, SMALL))], [&zoomed; 2]);
}

#[test]
fn the_matrix_has_messages_or_collectives() {
    let mut script = rankscope_drafts::Script::new(2, 10);
    script.collective("MPI_Bcast", rankscope_drafts::WORLD, Some(0), &[0, 0], 10);
    let (_dir, trace) = script.write();
    let subject = Subject::open(trace, "app").unwrap();
    let mut viewer = Viewer::new(subject, None, Palette::NoColour, SMALL.into());
    for (keys, part) in [("3", "no point-to-point messages"), ("cl", "rank 1  1 transfer, 8 B")] {
        viewer.type_keys(keys).unwrap();
        assert!(text(&drawn(&mut viewer, SMALL)).contains(part), "{keys}");
    }
}

#[test]
fn the_source_has_the_time_of_each_line() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("solve.c");
    std::fs::write(&path, "void solve() {\n  sweep();\n  x = exp(x);\n}\n").unwrap();
    let draft = || {
        let (mut draft, file) = (Draft::new(2, 1_000_000_000), path.display());
        draft.running((0, 0), &format!("solve {file}:2"), 0, 250_000_000);
        draft.running((0, 0), &format!("solve {file}:3 > exp"), 250_000_000, 1_000_000_000);
        draft.running((1, 0), &format!("solve {file}:3 > exp"), 0, 1_000_000_000);
        draft
    };
    for (keys, line) in [
        ("7SG", "1.75 s ██████ 3 x = exp(x);"),
        ("7dSj", "750 ms ████▌ 1.00 s ██████ 3 x = exp(x);"),
        ("FS", "250 ms ██ 2 sweep();"),
    ] {
        let shown = screen(draft(), keys);
        assert!(Vec::from_iter(shown.split_whitespace()).join(" ").contains(line), "{shown}");
    }
}

#[test]
fn every_screen_exports_and_names_stay_text() {
    let dir = TempDir::new().unwrap();
    for keys in ["ccx", "2t", "3", "4", "5", "6", "7"] {
        let mut draft = ping_pong();
        draft.running((0, 0), "main > <script>&", 0, 1_000_000);
        draft.sites.iter_mut().for_each(|site| site.file = Some("<script>&".into()));
        let (path, (_dirs, mut viewer)) =
            (dir.path().join("out.svg"), open([draft], Palette::NoColour, SMALL));
        viewer.type_keys(keys).unwrap();
        viewer.export(&PictureFile::claim(&path, &mut Rule::default()).unwrap()).unwrap();
        let svg = std::fs::read_to_string(path).unwrap();
        assert!(svg.matches("<text").count() > 50 && !svg.contains("<script"), "{keys}");
    }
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
fn every_chart_can_be_reached() {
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
        assert_eq!(buffer[(9, rank_0 as u16)].bg, buffer[(8, 22)].bg);
    }
}

#[test]
fn marks_leave_no_holes_in_lanes_one_line_high() {
    let buffer = play(pipeline(13), Palette::Colours256, SMALL, "");
    let lanes = Rect::new(10, 4, 69, 13).positions().map(|at| &buffer[at]);
    let (plain, marked): (Vec<_>, Vec<_>) = lanes.partition(|cell| cell.symbol() == "▇");
    assert!(plain.len() > marked.len() && marked.iter().any(|cell| cell.symbol() == "▾"));
    assert!(marked.iter().all(|cell| cell.bg != Color::Reset));
}

#[test]
fn q_and_control_c_quit() {
    let (_dirs, mut viewer) = open([pipeline(2)], Palette::NoColour, SMALL);
    let control_c = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);
    let keys = [KeyCode::Esc.into(), KeyCode::Char('q').into(), control_c];
    let outcomes = keys.map(|key| {
        viewer.receive(Event::Key(key));
        viewer.advance(Duration::ZERO).unwrap()
    });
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
                prop::sample::select(Vec::from_iter("11112345677?whjklgGHL++-z0anpmstcCFrRdxoOSuUb\n".chars())),
                prop_oneof![Just((1, 1)), Just(SMALL), (0..20_u16, 0..12_u16), (0..220_u16, 0..60_u16)],
                (0..12_usize, 0..90_u16, 0..30_u16),
            ),
            100,
        ),
    ) {
        use MouseEventKind::{Down, Drag, ScrollUp, Up};
        let alone = [Draft::default(), Draft::new(1, 0), hostile(), hybrid(), killed(), pipeline(70), ping_pong(), sampled(600)];
        let alone = alone.map(|draft| open([draft], Palette::Colours256, (0, 0)));
        for (_dirs, mut viewer) in alone.into_iter().chain([open([uneven(), hostile()], Palette::Colours16, (0, 0))]) {
            for &(key, size, (button, x, y)) in &steps {
                let kinds = [Down(MouseButton::Left), Drag(MouseButton::Left), Up(MouseButton::Left), ScrollUp];
                kinds.get(button).into_iter().for_each(|&kind| viewer.receive(mouse(kind, x, y)));
                viewer.receive(Event::Key(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) }.into()));
                // First with what was loaded for the last view.
                viewer.resize(size.into());
                viewer.advance(Duration::ZERO).unwrap();
                viewer.draw(&mut Buffer::empty(Rect::new(0, 0, size.0, size.1)));
                let screen = text(&drawn(&mut viewer, size));
                prop_assert!(screen.lines().all(|line| format::printable(line) == line));
            }
        }
    }
}
