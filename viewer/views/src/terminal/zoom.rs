//! Moves in time. Each keeps the cursor in the window, and the window within `bounds`.

use rankscope_query::{Grid, Window};

use super::view::View;

/// At least a nanosecond for each column of a wide terminal, so that the cursor can reach all.
const SHORTEST_NS: i64 = 500;

pub fn show(view: &mut View, window: Window) {
    view.window = window;
    view.cursor_ns = window.clamp(view.cursor_ns);
}

/// The cursor stays in its column.
pub fn scale(view: &mut View, length_ns: i64, bounds: Window) {
    let length_ns = length_ns.max(SHORTEST_NS);
    let left_ns = i128::from(view.cursor_ns - view.window.start_ns) * i128::from(length_ns)
        / i128::from(view.window.length_ns().max(1));
    show(view, placed(view.cursor_ns - left_ns as i64, length_ns, bounds));
}

/// Gives `subject` the middle third of the screen.
pub fn frame(view: &mut View, subject: Window, bounds: Window) {
    let length_ns = (subject.length_ns() * 3).max(SHORTEST_NS);
    show(view, placed(subject.middle_ns() - length_ns / 2, length_ns, bounds));
}

/// As much of `window` as there is.
pub fn fit(view: &mut View, window: Window, bounds: Window) {
    let window = Window::new(window.start_ns, window.end_ns);
    show(view, placed(window.start_ns, window.length_ns().max(SHORTEST_NS), bounds));
}

pub fn pan(view: &mut View, by_ns: i64, bounds: Window) {
    let window = placed(view.window.start_ns + by_ns, view.window.length_ns(), bounds);
    view.cursor_ns += window.start_ns - view.window.start_ns;
    show(view, window);
}

/// To the middle of a neighbouring column; past an edge the window follows.
pub fn step(view: &mut View, grid: Grid, columns: isize, bounds: Window) {
    let target = grid.column(view.cursor_ns) as f64 + columns as f64 + 0.5;
    let by_ns = grid.time_ns(target) - view.cursor_ns;
    let by_ns = if columns < 0 { by_ns.min(-1) } else { by_ns.max(1) };
    let target_ns = bounds.clamp(view.cursor_ns + by_ns);
    if !view.window.contains(target_ns) {
        pan(view, by_ns, bounds);
    }
    view.cursor_ns = view.window.clamp(target_ns);
}

pub fn jump(view: &mut View, time_ns: i64, bounds: Window) {
    view.cursor_ns = bounds.clamp(time_ns);
    if !view.window.contains(view.cursor_ns) {
        let length_ns = view.window.length_ns();
        show(view, placed(view.cursor_ns - length_ns / 2, length_ns, bounds));
    }
}

fn placed(start_ns: i64, length_ns: i64, bounds: Window) -> Window {
    let length_ns = length_ns.min(bounds.length_ns());
    let start_ns = start_ns.clamp(bounds.start_ns, bounds.end_ns - length_ns);
    Window::new(start_ns, start_ns + length_ns)
}
