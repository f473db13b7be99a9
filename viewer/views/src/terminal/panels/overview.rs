//! The whole trace in a strip: the share of time in MPI, and where the window lies.

use rankscope_query::Grid;
use ratatui::layout::Rect;

use super::canvas::Canvas;
use crate::terminal::area::Area;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;

pub fn draw(view: &View, scene: &Scene, area: Rect, canvas: &mut Canvas) {
    if area.is_empty() {
        return;
    }
    let (accent, muted) = (canvas.palette.accent(), canvas.palette.muted());
    canvas.write_right(area.margin(0).last_line(), canvas.muted("in MPI  "));
    let grid = Grid { window: scene.subject.timeline.extent(), columns: area.width.into() };
    let [first, last] = [view.window.start_ns, view.window.end_ns - 1].map(|ns| grid.column(ns));
    let shares = scene.overview.value().map_or(&[][..], Vec::as_slice);
    for (column, bar) in area.columns().enumerate() {
        let from = column * shares.len() / grid.columns;
        let own =
            shares[from..((column + 1) * shares.len()).div_ceil(grid.columns)].iter().flatten();
        let share = own.clone().sum::<f32>() / own.count().max(1) as f32;
        let style = if (first..=last).contains(&column) { accent } else { muted };
        canvas.column_chart(bar, share.into(), style);
    }
    // Beside the window, so that they hide none of it.
    canvas.put(((area.x + first as u16).saturating_sub(1), area.bottom() - 1), '[', accent.bold());
    canvas.put((area.x + last as u16 + 1, area.bottom() - 1), ']', accent.bold());
}
