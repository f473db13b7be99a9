//! The coloured bars, their names, and the cursor across them.

use rankscope_display::table::shortened;
use rankscope_query::Grid;
use rankscope_text::format;
use rankscope_timeline::Strip;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::canvas::{fill, indented, mark, put, write};
use crate::terminal::inks::Inks;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::palette::Palette;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;

pub fn names(
    view: &View,
    scene: &Scene,
    has_cursor: bool,
    palette: Palette,
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    for (number, bar) in
        layout.shown.clone().filter_map(|number| Some((number, layout.bar(number)?)))
    {
        let row = &scene.rows.all[number];
        let style = match row.is_detail {
            _ if has_cursor && number == view.row.row => palette.selected(),
            true => palette.muted(),
            false => Style::new(),
        };
        let names = Rect { x: 0, width: bar.x.saturating_sub(1), ..bar };
        let name =
            format!(" {} ", shortened(&row.name, usize::from(names.width).saturating_sub(2)));
        write(
            buffer,
            names,
            usize::from(bar.height - 1) / 2,
            Line::from(Span::styled(name, style)).right_aligned(),
        );
    }
    scroll_bar(scene.rows.all.len(), palette, layout, buffer);
}

/// The strips of the last picture that are still on screen, with their bars and the grid that they were made for.
fn strips<'a>(
    scene: &'a Scene,
    layout: &'a TimelineLayout,
) -> impl Iterator<Item = (usize, Rect, Grid, &'a Strip)> {
    let picture = scene.picture.last().filter(|(key, _)| key.rows == scene.rows.key);
    picture.into_iter().flat_map(move |(key, picture)| {
        key.shown
            .clone()
            .zip(&picture.strips)
            .filter_map(move |(row, strip)| Some((row, layout.bar(row)?, key.grid, strip)))
    })
}

/// Until the picture for a new window is ready, the last one is stretched to fit.
pub fn bars(
    scene: &Scene,
    inks: &Inks,
    palette: Palette,
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    let paints = scene.picture.value().map(|picture| inks.of_classes(picture)).unwrap_or_default();
    for (row, bar, grid, strip) in strips(scene, layout) {
        for (column, x) in (bar.left()..bar.right()).enumerate() {
            let time_ns = layout.grid.time_ns(column as f64 + 0.5);
            let source = if grid == layout.grid {
                Some(column)
            } else {
                grid.window.contains(time_ns).then(|| grid.column(time_ns))
            };
            if let Some(shade) = source.and_then(|column| strip.shades.get(column)) {
                fill(buffer, Rect { x, width: 1, ..bar }, inks.paint(shade, &paints));
            }
        }
        if scene.rows.all[row]
            .lanes
            .iter()
            .all(|&lane| scene.subject.lanes().all()[lane].recorded.length_ns() == 0)
        {
            write(
                buffer,
                bar,
                usize::from(bar.height - 1) / 2,
                Span::styled("no log", palette.muted()),
            );
        }
    }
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

/// Names would crowd lanes that touch, and among letters would read as states.
pub fn call_names(
    view: &View,
    scene: &Scene,
    palette: Palette,
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    if palette == Palette::NoColour || view.shows_letters || layout.lane_height == 1 {
        return;
    }
    for (_, bar, _, strip) in strips(scene, layout).filter(|(_, _, grid, _)| *grid == layout.grid) {
        for (columns, function) in &strip.wide_calls {
            let full = format::printable(function);
            let names = [full.as_str(), full.trim_start_matches("MPI_")];
            if let Some(name) = names.into_iter().find(|name| name.width() < columns.len()) {
                let left = columns.start + (columns.len() - name.width()) / 2;
                write(buffer, indented(bar, left), usize::from(bar.height - 1) / 2, name);
            }
        }
    }
}

pub fn cursor(
    view: &View,
    has_cursor: bool,
    palette: Palette,
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    let selected = layout.bar(view.row.row).filter(|_| has_cursor).unwrap_or_default();
    for time_ns in view
        .drag_from_ns
        .filter(|_| has_cursor)
        .into_iter()
        .chain([view.cursor_ns])
        .filter(|_| !layout.lanes.is_empty())
    {
        let x = layout.lanes.x + layout.grid.column(time_ns) as u16;
        for y in layout.lanes.top()..layout.lanes.bottom() {
            if selected.contains((x, y).into()) {
                mark(buffer, (x, y), '┃', Style::new().bold());
            } else if buffer.cell((x, y)).is_some_and(|cell| cell.symbol() == " ") {
                mark(buffer, (x, y), '┊', palette.accent());
            }
        }
    }
}

fn scroll_bar(rows: usize, palette: Palette, layout: &TimelineLayout, buffer: &mut Buffer) {
    if layout.shown.len() == rows {
        return;
    }
    let (area, height) = (layout.lanes, usize::from(layout.lanes.height));
    let thumb = layout.shown.start * height / rows..(layout.shown.end * height).div_ceil(rows);
    for (row, y) in (area.top()..area.bottom()).enumerate() {
        put(
            buffer,
            (area.right(), y),
            if thumb.contains(&row) { '▐' } else { '▕' },
            palette.muted(),
        );
    }
}
