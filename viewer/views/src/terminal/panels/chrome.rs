//! The header, the warning banner, the captions of two traces, and the footer.

use rankscope_display::table::{cut, shortened};
use rankscope_text::format::{self, printable};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::Status;
use super::canvas::{flow, indented, write};
use crate::terminal::keys::{Action, BINDINGS, Binding};
use crate::terminal::view::{Screen, View};
use crate::terminal::{Palette, Subject};
use crate::words::counted;

const ROOMY_WIDTH: u16 = 120;
const LOADING: &str = " reading… ";

fn tabs(width: u16) -> impl DoubleEndedIterator<Item = (Screen, String)> {
    let end = if width >= ROOMY_WIDTH { " " } else { "" };
    Screen::TABS
        .into_iter()
        .enumerate()
        .map(move |(at, tab)| (tab, format!(" {} {}{end}", at + 1, tab.name())))
}

pub fn tab_at(header: Rect, x: u16) -> Option<Screen> {
    let mut left = usize::from(header.right()).saturating_sub(1);
    tabs(header.width).rev().find_map(|(tab, label)| {
        left = left.saturating_sub(label.len());
        (usize::from(x) >= left).then_some(tab)
    })
}

fn size(subject: &Subject) -> String {
    format!(
        "{}, {}",
        counted(subject.meta().ranks.len() as u64, "rank"),
        format::nanoseconds(subject.meta().duration_ns())
    )
}

pub fn header(view: &View, subject: &Subject, palette: Palette, area: Rect, buffer: &mut Buffer) {
    let tab = |(tab, label): (Screen, String)| {
        let style = if tab == view.screen { palette.selected() } else { palette.muted() };
        let (gap, label) = label.split_at(usize::from(area.width < ROOMY_WIDTH));
        [Span::raw(gap.to_owned()), Span::styled(label.to_owned(), style)]
    };
    let tabs: Line =
        tabs(area.width).filter(|_| !view.is_figure).flat_map(tab).chain([" ".into()]).collect();
    let room = usize::from(area.width).saturating_sub(tabs.width() + 1);
    let (title, size, name) =
        (shortened(&subject.title, room), format!("  {}", size(subject)), "rankscope  ");
    let fits = |extra: usize| title.width() + extra <= room;
    let name = Span::styled(
        if fits(size.width() + name.len()) { name } else { "" },
        palette.accent().bold(),
    );
    let size = Span::styled(if fits(size.width()) { size.as_str() } else { "" }, palette.muted());
    write(buffer, indented(area, 1), 0, vec![name, title.as_str().bold(), size]);
    write(buffer, area, 0, tabs.right_aligned());
}

pub fn caption(
    subject: &Subject,
    has_cursor: bool,
    palette: Palette,
    area: Rect,
    buffer: &mut Buffer,
) {
    let title = shortened(&subject.title, usize::from(area.width) / 2);
    let title = Span::styled(
        format!(" {title} "),
        if has_cursor { palette.selected() } else { Style::new().bold() },
    );
    let mut line = Line::from(vec![
        " ".into(),
        title,
        Span::styled(format!(" {} ", size(subject)), palette.muted()),
    ]);
    line.extend(
        trouble(subject).map(|trouble| Span::styled(format!("{trouble} "), palette.warning())),
    );
    write(buffer, area, 0, Span::styled("─".repeat(area.width.into()), palette.muted()));
    write(buffer, area, 0, line);
}

fn trouble(subject: &Subject) -> Option<&'static str> {
    match subject.meta() {
        _ if subject.is_live => Some(" Live"),
        meta if !meta.complete => Some(" Partial trace"),
        meta => (!meta.warnings.is_empty()).then_some(" Warning"),
    }
}

pub fn banner(subject: &Subject, palette: Palette, area: Rect, buffer: &mut Buffer) {
    let (warnings, kind) = (&subject.meta().warnings, trouble(subject).unwrap_or_default());
    let first = warnings.first().map(ToString::to_string);
    let first = match first.as_ref().and_then(|warning| warning.lines().next()) {
        _ if subject.is_live => "the job is running; a window at the end follows it",
        first => first.unwrap_or("a rank's log is missing or ends early"),
    };
    let hint = format!("  w: {} ", counted(warnings.len() as u64, "warning"));
    let room = usize::from(area.width).saturating_sub(kind.len() + 2 + hint.len());
    let text = format!(": {}", cut(&printable(first), room));
    buffer.set_style(area, palette.warning());
    write(buffer, area, 0, vec![kind.bold(), text.into()]);
    if !warnings.is_empty() {
        write(buffer, area, 0, Line::from(hint.bold()).right_aligned());
    }
}

pub fn footer(view: &View, palette: Palette, status: &Status, area: Rect, buffer: &mut Buffer) {
    let area = indented(area, 1);
    if let Some(prompt) = status.prompt {
        let question = Span::styled(format!("{}: ", prompt.question()), palette.accent().bold());
        let text = shortened(
            &printable(&prompt.text),
            usize::from(area.width).saturating_sub(question.width() + 1),
        );
        let hint = Span::styled(
            if text.is_empty() { printable(prompt.hint()) } else { String::new() },
            palette.muted(),
        );
        return write(buffer, area, 0, vec![question, text.into(), " ".reversed(), hint]);
    }
    if let Some(message) = status.message {
        return write(buffer, area, 0, shortened(&printable(message), area.width.into()).bold());
    }
    let can_go_back = view.screen != view.tab;
    let usable = |line: &&Binding| {
        line.applies_to(view.screen) && (can_go_back || line.keys[0].1 != Action::Back)
    };
    let hints = BINDINGS.iter().filter(usable).filter_map(|line| {
        let hint = line.hint?;
        let is_pair = matches!(line.keys[0].1, Action::ZoomIn | Action::NextCall | Action::Pan(_));
        let keys = Span::styled(line.names(1 + usize::from(is_pair)), palette.accent().bold());
        Some(Line::from(vec![keys, Span::styled(format!(" {hint}"), palette.muted())]))
    });
    write(buffer, area, 0, flow(hints, area.width).into_iter().next().unwrap_or_default());
    if status.is_loading {
        write(
            buffer,
            area,
            0,
            Line::from(Span::styled(LOADING, palette.selected())).right_aligned(),
        );
    }
}
