//! The time axis.

use rankscope_query::Grid;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::canvas::{indented, write};
use crate::terminal::Palette;
use crate::terminal::clock::moment;

pub fn draw(grid: Grid, cursor_ns: Option<i64>, palette: Palette, area: Rect, buffer: &mut Buffer) {
    let window = grid.window;
    let largest_ns = window.start_ns.abs().max(window.end_ns.abs());
    let label =
        |time_ns, step_ns| Span::styled(moment(time_ns, largest_ns, step_ns), palette.muted());
    let mut round_steps =
        (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
    let has_room = |&step_ns: &i64| {
        step_ns as f64 / grid.column_ns() >= (label(largest_ns, step_ns).width() + 4) as f64
    };
    let mut ruler = vec!['─'; grid.columns];
    if let Some(step_ns) = round_steps.find(has_room) {
        let ticks = window.start_ns.div_euclid(step_ns)..=window.end_ns.div_euclid(step_ns);
        for time_ns in ticks.map(|tick| tick * step_ns).filter(|&ns| window.contains(ns)) {
            let (column, label) = (grid.column(time_ns), label(time_ns, step_ns));
            if column + label.width() <= grid.columns {
                write(buffer, indented(area, column), 0, label);
            }
            if let Some(tick) = ruler.get_mut(column) {
                *tick = '┴';
            }
        }
    }
    write(buffer, area, 1, Span::styled(String::from_iter(ruler), palette.muted()));
    if let Some(cursor_ns) = cursor_ns {
        write(
            buffer,
            indented(area, grid.column(cursor_ns)),
            1,
            Span::styled("▼", palette.accent()),
        );
    }
}
