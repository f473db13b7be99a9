//! The pages of text: the help and the warnings.

use rankscope_display::format;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::canvas::{indented, write};
use super::legend;
use crate::terminal::keys::BINDINGS;
use crate::terminal::scene::Facts;
use crate::terminal::view::{Screen, View};

const WIDEST: u16 = 100;

pub fn draw(view: &View, facts: &Facts, area: Rect, buffer: &mut Buffer) {
    let lines = lines(view, facts);
    let goes_on = lines.len() > view.page_top + usize::from(area.height);
    for (row, line) in lines.into_iter().skip(view.page_top).enumerate() {
        write(buffer, indented(area, 1), row, line);
    }
    if goes_on {
        // On the footer's line, where it covers no text.
        let more = Line::from(Span::styled("↓ more ", facts.palette.accent())).right_aligned();
        write(buffer, Rect { y: area.bottom(), height: 1, ..area }, 0, more);
    }
}

pub fn lines(view: &View, facts: &Facts) -> Vec<Line<'static>> {
    let width = view.size.width.saturating_sub(2).min(WIDEST);
    if view.screen == Screen::Help { help(facts, width) } else { warnings(facts, width) }
}

fn help(facts: &Facts, width: u16) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for group in BINDINGS.chunk_by(|a, b| a.screen == b.screen) {
        let title = group[0].screen.map_or("every screen", Screen::name).to_lowercase();
        lines.extend([Line::default(), format!("Keys: {title}").bold().into()]);
        lines.extend(group.iter().map(|binding| {
            let keys = format!("  {:14}", binding.names(usize::MAX));
            Line::from(vec![Span::styled(keys, facts.palette.accent()), binding.help.into()])
        }));
    }
    lines.extend([
        Line::default(),
        "States: a column shows the one that took most of it".bold().into(),
    ]);
    lines.extend(legend::lines(facts.palette, |_| true, width));
    lines
}

fn warnings(facts: &Facts, width: u16) -> Vec<Line<'static>> {
    let title = match (facts.meta.complete, facts.meta.warnings.is_empty()) {
        (true, true) => "The trace is complete, and has no warnings.",
        (true, false) => "Warnings",
        (false, _) => "The trace is partial: a rank's log is missing or ends early.",
    };
    let mut lines = vec![Line::default(), title.bold().into()];
    for warning in &facts.meta.warnings {
        lines.push(Line::default());
        let wrap = |text| wrapped(&format::printable(text), width.into());
        lines.extend(warning.lines().flat_map(wrap).map(Line::from));
    }
    lines
}

/// Breaks between words, and inside one that is longer than a line, such as a path.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for word in text.split_inclusive(' ') {
        if !line.is_empty() && line.width() + word.trim_end().width() > width {
            lines.push(std::mem::take(&mut line));
        }
        for c in word.chars() {
            if c != ' ' && line.width() + c.width().unwrap_or(0) > width {
                lines.push(std::mem::take(&mut line));
            }
            line.push(c);
        }
    }
    lines.push(line);
    lines
}
