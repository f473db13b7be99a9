//! The timeline's coloured bars, their names, and the cursor across them.

use std::ops::Range;

use itertools::chain;
use rankscope_display::table::shortened;
use rankscope_text::format::printable;
use rankscope_timeline::Strip;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use unicode_width::UnicodeWidthStr;

use super::canvas::Canvas;
use crate::palette::Palette;
use crate::terminal::area::Area;
use crate::terminal::colour_key::ColourKey;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::scene::{Bars, BarsKey, Scene};
use crate::terminal::view::View;
use crate::words::short_name;

pub fn names(scene: &Scene, selected: Option<usize>, layout: &TimelineLayout, canvas: &mut Canvas) {
    for (number, bar) in layout.shown.clone().filter_map(|row| Some((row, layout.bar(row)?))) {
        let (row, area) = (&scene.rows.all[number], bar.margin(1).middle_line());
        let name = format!(" {} ", shortened(&row.name, usize::from(area.width).saturating_sub(2)));
        let name = if row.is_detail { canvas.muted(name) } else { name.into() };
        canvas.write_right(area, canvas.selected_if(selected == Some(number), name));
    }
    scroll_bar(scene.rows.all.len(), &layout.shown, layout.bars, canvas);
}

/// Those that were read last, unless they are of other rows.
fn last_bars(scene: &Scene) -> Option<&(BarsKey, Bars)> {
    scene.bars.last().filter(|(key, _)| key.rows == scene.rows.key)
}

/// The strips that are still on screen, with their rows and their areas.
fn strips<'a>(
    (key, bars): &'a (BarsKey, Bars),
    layout: &TimelineLayout,
) -> impl Iterator<Item = (usize, Rect, &'a Strip)> {
    let rows = key.shown.clone().zip(&bars.strips);
    rows.filter_map(|(row, strip)| Some((row, layout.bar(row)?, strip)))
}

/// Until the bars for a new window are ready, the last ones are stretched to fit.
pub fn draw(scene: &Scene, colours: &ColourKey, layout: &TimelineLayout, canvas: &mut Canvas) {
    let Some(last @ (BarsKey { grid, .. }, bars)) = last_bars(scene) else { return };
    let paint = colours.painter(bars);
    let source = |column: usize| match layout.grid.time_ns(column as f64 + 0.5) {
        _ if *grid == layout.grid => Some(column),
        time_ns => grid.window.contains(time_ns).then(|| grid.column(time_ns)),
    };
    let is_missing = |&lane: &usize| scene.subject.lanes().all()[lane].recorded.length_ns() == 0;
    for (row, bar, strip) in strips(last, layout) {
        for (column, cell) in bar.columns().enumerate() {
            if let Some(shade) = source(column).and_then(|column| strip.shades.get(column)) {
                canvas.fill(cell, paint(shade));
            }
        }
        if scene.rows.all[row].lanes.iter().all(is_missing) {
            canvas.write(bar.middle_line(), canvas.muted("no log"));
        }
    }
}

/// Keeps bars that touch apart, by a sliver of background above each cell that bears no mark.
pub fn separate(layout: &TimelineLayout, canvas: &mut Canvas) {
    if layout.row_height > 1 {
        return;
    }
    for at in layout.bars.intersection(canvas.buffer.area).positions() {
        let cell = &mut canvas.buffer[at];
        if cell.symbol() == " " && cell.bg != Color::Reset {
            (cell.fg, cell.bg) = (cell.bg, Color::Reset);
            cell.set_char('▇');
        }
    }
}

/// Names would crowd bars that touch, and among letters would read as states.
pub fn call_names(view: &View, scene: &Scene, layout: &TimelineLayout, canvas: &mut Canvas) {
    if canvas.palette == Palette::NoColour || view.shows_letters || layout.row_height == 1 {
        return;
    }
    let Some(last) = last_bars(scene).filter(|(key, _)| key.grid == layout.grid) else { return };
    for (_, bar, strip) in strips(last, layout) {
        for (columns, function) in &strip.wide_calls {
            let full = printable(function);
            let fits = |name: &&str| name.width() < columns.len();
            if let Some(name) = [&full, short_name(&full)].into_iter().find(fits) {
                let left = columns.start + (columns.len() - name.width()) / 2;
                canvas.write(bar.middle_line().indented(left), name);
            }
        }
    }
}

pub fn cursor(view: &View, selected: Option<usize>, layout: &TimelineLayout, canvas: &mut Canvas) {
    let selected_bar = selected.and_then(|row| layout.bar(row)).unwrap_or_default();
    for time_ns in chain!(selected.and(view.drag_from_ns), [view.cursor_ns]) {
        let rest = layout.bars.indented(layout.grid.column(time_ns));
        for at in (Rect { width: rest.width.min(1), ..rest }).positions() {
            if selected_bar.contains(at) {
                canvas.mark(at, '┃', Style::new().bold());
            } else if canvas.buffer.cell(at).is_some_and(|cell| cell.symbol() == " ") {
                canvas.mark(at, '┊', canvas.palette.accent());
            }
        }
    }
}

fn scroll_bar(rows: usize, shown: &Range<usize>, bars: Rect, canvas: &mut Canvas) {
    if shown.len() < rows {
        let height = usize::from(bars.height);
        let thumb = shown.start * height / rows..(shown.end * height).div_ceil(rows);
        for (line, y) in (bars.top()..bars.bottom()).enumerate() {
            let symbol = if thumb.contains(&line) { '▐' } else { '▕' };
            canvas.put((bars.right(), y), symbol, canvas.palette.muted());
        }
    }
}
