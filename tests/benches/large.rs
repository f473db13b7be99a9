//! The viewer on 100 million calls from 1,024 ranks. The trace is kept in
//! `target/large-trace`.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};
use rankscope_tests::{Ring, project_dir};
use rankscope_trace::Trace;
use rankscope_views::terminal::{PATIENCE, Palette, Subject, Viewer};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};

const SCREEN: Rect = Rect::new(0, 0, 200, 50);
/// Zooms, moves, steps and scrolls in each colouring and kind of rows, and visits the other screens.
const TOUR: &str = "+++++++++lllllnnnnzuLLLLHHjjjjjkk++nopo---G++g---d++d--d0";
const BETWEEN_TOURS: [&str; 12] =
    ["c", "c", "c", "c", "cx", "cxr", "r", "r", "rr+++21", "31", "41", "51"];
/// As if a key were held down.
const KEY_INTERVAL: Duration = Duration::from_millis(33);

fn milliseconds(times: &mut [Duration]) -> String {
    times.sort();
    let [median, high, most] =
        [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100].as_secs_f64() * 1e3);
    format!("median {median:.1} ms, 99th percentile {high:.1} ms, most {most:.1} ms")
}

fn peak_mebibytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status
        .split("VmHWM:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<u64>()
        .unwrap()
        >> 10
}

fn view(dir: &Path) {
    let options = TerminalOptions { viewport: Viewport::Fixed(SCREEN) };
    let mut terminal =
        Terminal::with_options(CrosstermBackend::new(std::io::sink()), options).unwrap();
    let mut frame = |viewer: &mut Viewer| {
        viewer.advance(PATIENCE).unwrap();
        terminal.draw(|frame| viewer.draw(frame.buffer_mut())).unwrap();
    };
    let start = Instant::now();
    let subject = Subject::open(Trace::open(dir).unwrap(), "large").unwrap();
    let mut viewer = Viewer::new(subject, None, Palette::Colours256, SCREEN.as_size());
    frame(&mut viewer);
    while viewer.is_loading() {
        frame(&mut viewer);
    }
    println!("First frame, with all its data: {:.0} ms", start.elapsed().as_secs_f64() * 1e3);

    let (mut answered, mut finished) = (Vec::new(), Vec::new());
    for key in BETWEEN_TOURS.iter().flat_map(|between| TOUR.chars().chain(between.chars())) {
        let start = Instant::now();
        viewer.receive(Event::Key(KeyCode::Char(key).into()));
        frame(&mut viewer);
        answered.push(start.elapsed());
        while viewer.is_loading() {
            frame(&mut viewer);
        }
        finished.push(start.elapsed());
        std::thread::sleep(KEY_INTERVAL.saturating_sub(start.elapsed()));
    }
    println!("{} keys, to the next frame: {}", answered.len(), milliseconds(&mut answered));
    println!("To the frame with all its data: {}", milliseconds(&mut finished));
    println!("Most memory: {} MiB", peak_mebibytes());
}

fn main() {
    let (ring, dir) =
        (Ring::with_calls(100_000_000, 1024), project_dir().join("target/large-trace"));
    if Trace::open(&dir).is_err() {
        ring.write(&dir);
        fs::write("/proc/self/clear_refs", "5").unwrap();
    }
    view(&dir);
}
