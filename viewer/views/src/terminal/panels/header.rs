//! The top line, the warning banner, and the captions of two traces.

use itertools::chain;
use rankscope_display::table::{cut, shortened};
use rankscope_text::format::{nanoseconds, printable};
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::canvas::Canvas;
use crate::terminal::area::Area;
use crate::terminal::subject::Subject;
use crate::terminal::view::{Screen, View};
use crate::words::{PARTIAL, counted};

const ROOMY_WIDTH: u16 = 120;
const BRAND: &str = "rankscope  ";

fn tabs(width: u16) -> [(Screen, String); Screen::TABS.len()] {
    let end = if width >= ROOMY_WIDTH { " " } else { "" };
    Screen::TABS.map(|tab| (tab, format!(" {} {tab:?}{end}", tab as usize + 1)))
}

pub fn tab_at(header: Rect, x: u16) -> Option<Screen> {
    let mut left = usize::from(header.right()).saturating_sub(1);
    tabs(header.width).into_iter().rev().find_map(|(tab, label)| {
        left = left.saturating_sub(label.len());
        (usize::from(x) >= left).then_some(tab)
    })
}

fn size(subject: &Subject) -> String {
    let meta = subject.meta();
    format!("{}, {}", counted(meta.ranks.len() as u64, "rank"), nanoseconds(meta.duration_ns()))
}

pub fn draw(view: &View, subject: &Subject, area: Rect, canvas: &mut Canvas) {
    let labels = tabs(area.width);
    let shown = labels.iter().filter(|_| !view.is_figure).flat_map(|(tab, label)| {
        let (gap, label) = label.split_at(usize::from(area.width < ROOMY_WIDTH));
        [Span::raw(gap), canvas.selected_if(*tab == view.screen, canvas.muted(label))]
    });
    let tabs: Line = chain!(shown, [" ".into()]).collect();
    let room = usize::from(area.width).saturating_sub(tabs.width() + 1);
    let title = shortened(&subject.title, room);
    let size = format!("  {}", size(subject));
    let spare = room.saturating_sub(title.width());
    let brand = canvas.accent(if size.width() + BRAND.len() <= spare { BRAND } else { "" });
    let size = canvas.muted(if size.width() <= spare { &size } else { "" });
    canvas.write(area.indented(1), vec![brand.bold(), title.bold(), size]);
    canvas.write_right(area, tabs);
}

pub fn caption(subject: &Subject, has_cursor: bool, area: Rect, canvas: &mut Canvas) {
    let title = format!(" {} ", shortened(&subject.title, usize::from(area.width) / 2));
    let size = canvas.muted(format!(" {} ", size(subject)));
    let mut spans = vec![" ".into(), canvas.selected_if(has_cursor, title.bold()), size];
    let style = canvas.palette.warning();
    spans.extend(trouble(subject).map(|trouble| Span::styled(format!("{trouble} "), style)));
    canvas.rule(area);
    canvas.write(area, spans);
}

fn trouble(subject: &Subject) -> Option<&'static str> {
    match subject.meta() {
        _ if subject.is_live => Some(" Live"),
        meta if !meta.complete => Some(" Partial trace"),
        meta => (!meta.warnings.is_empty()).then_some(" Warning"),
    }
}

pub fn banner(subject: &Subject, area: Rect, canvas: &mut Canvas) {
    let warnings = &subject.meta().warnings;
    let sentence = match warnings.first() {
        _ if subject.is_live => "the job is running; a window at the end follows it",
        Some(warning) => &warning.to_string(),
        None => PARTIAL,
    };
    let kind = trouble(subject).unwrap_or_default();
    let hint = format!("  w: {} ", counted(warnings.len() as u64, "warning"));
    let room = usize::from(area.width).saturating_sub(kind.len() + 2 + hint.len());
    let text = cut(&printable(sentence.lines().next().unwrap_or(PARTIAL)), room);
    canvas.buffer.set_style(area, canvas.palette.warning());
    canvas.write(area, vec![kind.bold(), ": ".into(), text.into()]);
    if !warnings.is_empty() {
        canvas.write_right(area, hint.bold());
    }
}
