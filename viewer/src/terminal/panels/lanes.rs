//! The coloured bars, their names, and the cursor across them.

use rankscope_analysis::timeline::{Lane, Lanes, Strip};
use rankscope_display::format;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::canvas::{fill, indented, mark, put, write};
use crate::terminal::layout::TimelineLayout;
use crate::terminal::palette::Palette;
use crate::terminal::scene::Facts;
use crate::terminal::view::View;

fn name(lane: &Lane) -> String {
    match lane.thread {
        0 => format!(" rank {} ", lane.rank),
        thread => format!(" {}.{thread} ", lane.rank),
    }
}

pub fn name_width(lanes: &Lanes) -> u16 {
    lanes.all().iter().map(|lane| name(lane).len() as u16 + 1).max().unwrap_or(0)
}

pub fn draw(
    view: &View,
    facts: &Facts,
    strips: &[Strip],
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    let palette = facts.palette;
    for (row, strip) in strips.iter().enumerate() {
        let (index, bar) = (view.lane.top + row, layout.bar(row));
        let lane = &facts.lanes.all()[index];
        let style = match lane.thread {
            _ if index == view.lane.row => palette.selected(),
            0 => Style::new(),
            _ => palette.muted(),
        };
        let names = Rect { x: 0, width: bar.x.saturating_sub(1), ..bar };
        let name = Line::from(Span::styled(name(lane), style)).right_aligned();
        write(buffer, names, usize::from(bar.height - 1) / 2, name);

        for (x, &activity) in (bar.x..).zip(&strip.activities) {
            fill(buffer, Rect { x, width: 1, ..bar }, palette.paint(activity));
        }
        if lane.recorded.length_ns() == 0 {
            let note = Span::styled("no log", palette.muted());
            write(buffer, bar, usize::from(bar.height - 1) / 2, note);
        }
    }
    scroll_bar(view, facts, layout, buffer);
}

/// Keeps lanes that touch apart, by a sliver of background above each cell that bears no mark.
pub fn separate(layout: &TimelineLayout, buffer: &mut Buffer) {
    if layout.lane_height > 1 {
        return;
    }
    for at in layout.lanes.intersection(buffer.area).positions() {
        let cell = &mut buffer[at];
        if cell.symbol() == " " && cell.bg != Color::Reset {
            (cell.fg, cell.bg) = (cell.bg, Color::Reset);
            cell.set_char('▇');
        }
    }
}

/// Names would crowd lanes that touch, and without colour would read as the letters of states.
pub fn call_names(
    palette: Palette,
    strips: &[Strip],
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    if palette == Palette::NoColour || layout.lane_height == 1 {
        return;
    }
    for (row, strip) in strips.iter().enumerate() {
        for (columns, function) in &strip.wide_calls {
            let full = format::printable(function);
            let names = [full.as_str(), full.trim_start_matches("MPI_")];
            if let Some(name) = names.into_iter().find(|name| name.width() < columns.len()) {
                let left = columns.start + (columns.len() - name.width()) / 2;
                let bar = layout.bar(row);
                write(buffer, indented(bar, left), usize::from(bar.height - 1) / 2, name);
            }
        }
    }
}

pub fn cursor(view: &View, palette: Palette, layout: &TimelineLayout, buffer: &mut Buffer) {
    if layout.lanes.is_empty() {
        return;
    }
    let x = layout.lanes.x + layout.grid.column(view.cursor_ns) as u16;
    let selected = layout.bar(view.lane.row - view.lane.top);
    for y in layout.lanes.top()..layout.lanes.bottom() {
        if selected.contains((x, y).into()) {
            mark(buffer, (x, y), '┃', Style::new().bold());
        } else if buffer.cell((x, y)).is_some_and(|cell| cell.symbol() == " ") {
            mark(buffer, (x, y), '┊', palette.accent());
        }
    }
}

fn scroll_bar(view: &View, facts: &Facts, layout: &TimelineLayout, buffer: &mut Buffer) {
    let (lanes, area) = (facts.lanes.all().len(), layout.lanes);
    if layout.visible_lanes == lanes {
        return;
    }
    let height = usize::from(area.height);
    let thumb = view.lane.top * height / lanes
        ..((view.lane.top + layout.visible_lanes) * height).div_ceil(lanes);
    for (row, y) in (area.top()..area.bottom()).enumerate() {
        let symbol = if thumb.contains(&row) { '▐' } else { '▕' };
        put(buffer, (area.right(), y), symbol, facts.palette.muted());
    }
}
