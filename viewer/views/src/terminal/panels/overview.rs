//! The whole trace in a strip: the share of time in MPI, and where the window lies.

use rankscope_query::Grid;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::{column_chart, put, write};
use crate::terminal::Palette;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;

pub fn draw(view: &View, scene: &Scene, palette: Palette, area: Rect, buffer: &mut Buffer) {
    if area.is_empty() {
        return;
    }
    let name = Line::from(Span::styled("in MPI  ", palette.muted())).right_aligned();
    write(buffer, Rect { x: 0, width: area.x, ..area }, usize::from(area.height - 1), name);
    let grid = Grid { window: scene.subject.timeline.extent(), columns: area.width.into() };
    let shown = grid.column(view.window.start_ns)..=grid.column(view.window.end_ns - 1);
    let shares = scene.overview.value().map_or(&[][..], Vec::as_slice);
    for (column, x) in (area.left()..area.right()).enumerate() {
        let own = &shares[column * shares.len() / grid.columns
            ..((column + 1) * shares.len()).div_ceil(grid.columns)];
        let share = own.iter().flatten().sum::<f32>() / own.iter().flatten().count().max(1) as f32;
        let style = if shown.contains(&column) { palette.accent() } else { palette.muted() };
        column_chart(buffer, Rect { x, width: 1, ..area }, share.into(), style);
    }
    // Beside the window, so that they hide none of it.
    for (x, bracket) in [
        ((area.x + *shown.start() as u16).saturating_sub(1), '['),
        (area.x + *shown.end() as u16 + 1, ']'),
    ] {
        put(buffer, (x, area.bottom() - 1), bracket, palette.accent().bold());
    }
}
