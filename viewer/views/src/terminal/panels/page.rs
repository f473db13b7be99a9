//! Pages of text that scroll: the help, the warnings, the findings and the report of the fit.

use rankscope_display::table::wrapped;
use rankscope_text::format;
use rankscope_trace::Meta;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::canvas::{indented, write};
use super::{findings, fit, legend};
use crate::terminal::Palette;
use crate::terminal::keys::BINDINGS;
use crate::terminal::layout::Chrome;
use crate::terminal::scene::Scene;
use crate::terminal::view::{Screen, View};
use crate::text::hanging;

const WIDEST: u16 = 100;
const KEYS_WIDTH: usize = 15;

pub fn area(view: &View, scene: &Scene) -> Rect {
    if view.screen == Screen::Fit {
        fit::areas(view, scene)[1]
    } else {
        Chrome::of(view, scene).body
    }
}

pub fn width(view: &View) -> usize {
    view.size.width.saturating_sub(2).min(WIDEST).into()
}

pub fn draw(view: &View, scene: &Scene, palette: Palette, buffer: &mut Buffer) {
    let (lines, area) = (lines(view, scene, palette), area(view, scene));
    let goes_on = lines.len() > view.page_top + usize::from(area.height);
    for (row, line) in lines.into_iter().skip(view.page_top).enumerate() {
        write(buffer, indented(area, 1), row, line);
    }
    if goes_on {
        let more = Line::from(Span::styled("↓ more ", palette.accent())).right_aligned();
        write(buffer, Chrome::of(view, scene).footer, 0, more);
    }
}

pub fn lines(view: &View, scene: &Scene, palette: Palette) -> Vec<Line<'static>> {
    match (view.screen, scene.fit.value()) {
        (Screen::Help, _) => help(view, palette),
        (Screen::Findings, _) => findings::lines(view, scene, palette).0,
        (Screen::Fit, Some(Ok(result))) => format!("\n{}", crate::fit::report(result, None))
            .lines()
            .map(|it| it.to_owned().into())
            .collect(),
        (Screen::Fit, Some(Err(error))) => paragraph(error, width(view)).collect(),
        (Screen::Fit, None) => Vec::new(),
        _ => warnings(scene.subject.meta(), width(view)),
    }
}

/// After an empty line.
fn paragraph(text: &str, width: usize) -> impl Iterator<Item = Line<'static>> {
    let lines = text.lines().flat_map(move |line| wrapped(&format::printable(line), width));
    [String::new()].into_iter().chain(lines).map(Line::from)
}

fn help(view: &View, palette: Palette) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for group in BINDINGS.chunk_by(|a, b| a.screen == b.screen) {
        let title = group[0].screen.map_or("every screen".into(), Screen::name).to_lowercase();
        lines.extend([Line::default(), format!("Keys: {title}").bold().into()]);
        for binding in group {
            let texts = hanging("", binding.help, width(view).saturating_sub(KEYS_WIDTH));
            let keys = [format!("  {}", binding.names(usize::MAX))]
                .into_iter()
                .chain(std::iter::repeat(String::new()));
            let line = |(keys, text): (String, String)| {
                Line::from(vec![
                    Span::styled(format!("{keys:KEYS_WIDTH$}"), palette.accent()),
                    text.into(),
                ])
            };
            lines.extend(keys.zip(texts).map(line));
        }
    }
    lines.extend([Line::default(), "States".bold().into()]);
    lines.extend(legend::all_states(palette, view.shows_letters, width(view) as u16));
    lines
}

fn warnings(meta: &Meta, width: usize) -> Vec<Line<'static>> {
    let title = match (meta.complete, meta.warnings.is_empty()) {
        (true, true) => "The trace is complete, and has no warnings.",
        (true, false) => "Warnings",
        (false, _) => "The trace is partial: a rank's log is missing or ends early.",
    };
    let warnings = meta
        .warnings
        .iter()
        .flat_map(|warning| paragraph(&warning.to_string(), width).collect::<Vec<_>>());
    [Line::default(), title.bold().into()].into_iter().chain(warnings).collect()
}
