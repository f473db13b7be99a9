//! Pages of text that scroll: the help, the warnings, the findings and the report of the fit.

use itertools::chain;
use rankscope_display::table::wrapped;
use rankscope_text::format::printable;
use rankscope_trace::Meta;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::canvas::Canvas;
use super::{findings, fit, legend};
use crate::fit::report;
use crate::palette::Palette;
use crate::terminal::area::Area;
use crate::terminal::keys::BINDINGS;
use crate::terminal::layout::{self, ScreenLayout, text_width};
use crate::terminal::scene::Scene;
use crate::terminal::view::{Screen, View};
use crate::text::hanging;
use crate::words::PARTIAL;

const KEYS_WIDTH: usize = 16;

pub fn area(view: &View, scene: &Scene) -> Rect {
    if view.screen == Screen::Fit { fit::areas(view, scene)[1] } else { layout::body(view, scene) }
}

pub fn draw(view: &View, scene: &Scene, canvas: &mut Canvas) {
    let (lines, area) = (lines(view, scene, canvas.palette), area(view, scene));
    if lines.len() > view.page_top + usize::from(area.height) {
        canvas.write_right(ScreenLayout::of(view, scene).footer, canvas.accent("↓ more "));
    }
    canvas.write_all(area.indented(1), lines.into_iter().skip(view.page_top));
}

pub fn lines(view: &View, scene: &Scene, palette: Palette) -> Vec<Line<'static>> {
    match (view.screen, scene.fit.value()) {
        (Screen::Help, _) => help(view, palette),
        (Screen::Findings, _) => findings::List::of(view, scene, palette).lines,
        (Screen::Fit, Some(Ok(fitted))) => paragraph(&report(fitted, None), usize::MAX),
        (Screen::Fit, Some(Err(error))) => paragraph(error, text_width(view)),
        (Screen::Fit, None) => Vec::new(),
        _ => warnings(scene.subject.meta(), text_width(view)),
    }
}

/// After an empty line.
fn paragraph(text: &str, width: usize) -> Vec<Line<'static>> {
    let lines = text.lines().flat_map(|line| wrapped(&printable(line), width));
    chain!([String::new()], lines).map(Line::from).collect()
}

fn heading(text: &str) -> [Line<'static>; 2] {
    [Line::default(), text.to_owned().bold().into()]
}

fn help(view: &View, palette: Palette) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for group in BINDINGS.chunk_by(|a, b| a.screen == b.screen) {
        let screen = group[0].screen.map_or("every screen".into(), Screen::name);
        lines.extend(heading(&format!("Keys: {screen}")));
        for binding in group {
            let mut keys = format!("  {}", binding.names(usize::MAX));
            for text in hanging("", binding.help, text_width(view).saturating_sub(KEYS_WIDTH)) {
                let label = format!("{:KEYS_WIDTH$}", std::mem::take(&mut keys));
                lines.push(Span::styled(label, palette.accent()) + text.into());
            }
        }
    }
    lines.extend(heading("States"));
    lines.extend(legend::all_states(palette, view.shows_letters, text_width(view) as u16));
    lines
}

fn warnings(meta: &Meta, width: usize) -> Vec<Line<'static>> {
    let title = match (meta.complete, meta.warnings.is_empty()) {
        (true, true) => "The trace is complete, and has no warnings.",
        (true, false) => "Warnings",
        (false, _) => &format!("The trace is partial: {PARTIAL}."),
    };
    let warnings = meta.warnings.iter().flat_map(|warning| paragraph(&warning.to_string(), width));
    chain!(heading(title), warnings).collect()
}
