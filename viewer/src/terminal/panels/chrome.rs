//! The header, the warning banner and the footer.

use rankscope_display::format;
use rankscope_display::table::{cut, shortened};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::canvas::{flow, indented, write};
use crate::summary::words::counted;
use crate::terminal::keys::{Action, BINDINGS, Binding};
use crate::terminal::scene::Facts;
use crate::terminal::view::{Screen, View};

pub fn header(view: &View, facts: &Facts, area: Rect, buffer: &mut Buffer) {
    let palette = facts.palette;
    let tab = |(number, tab): (u32, Screen)| {
        let style = if tab == view.screen { palette.selected() } else { palette.muted() };
        Span::styled(format!(" {number} {} ", tab.name()), style)
    };
    let tabs: Line = (1..).zip(Screen::TABS).map(tab).collect();
    let name = Span::styled(" rankscope  ", palette.accent().bold());
    let size = format!(
        "  {}, {} ",
        counted(facts.meta.ranks.len() as u64, "rank"),
        format::nanoseconds(facts.meta.duration_ns())
    );
    let room = usize::from(area.width).saturating_sub(tabs.width() + name.width() + size.len());
    let title = shortened(&facts.title, room).bold();
    write(buffer, area, 0, vec![name, title, Span::styled(size, palette.muted())]);
    write(buffer, area, 0, tabs.right_aligned());
}

pub fn banner(facts: &Facts, area: Rect, buffer: &mut Buffer) {
    let warnings = &facts.meta.warnings;
    let kind = if facts.meta.complete { " Warning" } else { " Partial trace" };
    let first = warnings.first().and_then(|warning| warning.lines().next());
    let first = first.unwrap_or("a rank's log is missing or ends early");
    let hint = format!("  w: {} ", counted(warnings.len() as u64, "warning"));
    let room = usize::from(area.width).saturating_sub(kind.len() + 2 + hint.len());
    let text = format!(": {}", cut(&format::printable(first), room));
    buffer.set_style(area, facts.palette.warning());
    write(buffer, area, 0, vec![kind.bold(), text.into()]);
    if !warnings.is_empty() {
        write(buffer, area, 0, Line::from(hint.bold()).right_aligned());
    }
}

pub fn footer(view: &View, facts: &Facts, area: Rect, buffer: &mut Buffer) {
    let can_go_back = view.screen != view.tab;
    let usable = |line: &&Binding| {
        line.applies_to(view.screen) && (can_go_back || line.keys[0].1 != Action::Back)
    };
    let hints = BINDINGS.iter().filter(usable).filter_map(|line| {
        let hint = line.hint?;
        let keys = Span::styled(line.names(2), facts.palette.accent().bold());
        Some(Line::from(vec![keys, Span::styled(format!(" {hint}"), facts.palette.muted())]))
    });
    let area = indented(area, 1);
    write(buffer, area, 0, flow(hints, area.width).into_iter().next().unwrap_or_default());
}
