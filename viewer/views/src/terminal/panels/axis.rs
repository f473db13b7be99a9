//! The time axis.

use ratatui::text::Span;

use super::canvas::Canvas;
use crate::terminal::area::Area;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::view::View;
use crate::words::moment;

pub fn draw(view: &View, &TimelineLayout { grid, axis, .. }: &TimelineLayout, canvas: &mut Canvas) {
    let window = grid.window;
    let largest_ns = window.start_ns.abs().max(window.end_ns.abs());
    let has_room = |&step_ns: &i64| {
        let widest = Span::raw(moment(largest_ns, largest_ns, step_ns)).width();
        step_ns as f64 / grid.column_ns() >= (widest + 4) as f64
    };
    canvas.rule(axis.line(1));
    let mut round_steps =
        (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
    if let Some(step_ns) = round_steps.find(has_room) {
        let ticks = window.start_ns.div_euclid(step_ns)..=window.end_ns.div_euclid(step_ns);
        for time_ns in ticks.map(|tick| tick * step_ns).filter(|&ns| window.contains(ns)) {
            let rest = axis.indented(grid.column(time_ns));
            let label = canvas.muted(moment(time_ns, largest_ns, step_ns));
            if label.width() <= rest.width.into() {
                canvas.write(rest, label);
            }
            canvas.write(rest.line(1), "┴");
        }
    }
    if !view.is_figure {
        canvas.write(axis.line(1).indented(grid.column(view.cursor_ns)), canvas.accent("▼"));
    }
}
