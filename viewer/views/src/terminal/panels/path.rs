//! The critical path, as a line along the rows.

use rankscope_query::{Grid, Window};
use ratatui::buffer::Buffer;
use ratatui::style::Style;

use super::canvas::mark;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;

/// Of the segments in a column, at most about this many are looked at.
const SAMPLES: usize = 32;

/// For each column, the row in which the path spends most of it.
pub fn rows(view: &View, scene: &Scene, grid: Grid) -> Vec<Option<usize>> {
    let path = scene.diagnosed.value().filter(|_| view.shows_path).map_or(&[][..], |it| &it.path);
    let row_of = |column: usize| {
        let window = Window::new(grid.time_ns(column as f64), grid.time_ns(column as f64 + 1.0));
        let from = &path[path.partition_point(|it| it.during.end_ns <= window.start_ns)..];
        let inside = &from[..from.partition_point(|it| it.during.start_ns < window.end_ns)];
        // An odd step does not fall in with two ranks that take turns.
        let sample = inside.iter().step_by((inside.len() / SAMPLES) | 1);
        let mut times: Vec<_> = sample
            .map(|it| (scene.rows.of_lane(it.lane), it.during.intersection(window).length_ns()))
            .collect();
        times.sort_unstable();
        times
            .chunk_by(|a, b| a.0 == b.0)
            .max_by_key(|run| run.iter().map(|it| it.1).sum::<i64>())?[0]
            .0
    };
    (0..grid.columns).map(row_of).collect()
}

pub fn draw(view: &View, scene: &Scene, layout: &TimelineLayout, buffer: &mut Buffer) {
    let (area, mut last) = (layout.lanes, None);
    for (x, row) in (area.x..).zip(rows(view, scene, layout.grid)) {
        let line = row.map(|row| (layout.middle(row) - 0.25).floor() as i64);
        if let Some(to) = line {
            let from = last.unwrap_or(to);
            for y in from.min(to).max(0)..=from.max(to).min(i64::from(area.height) - 1) {
                let symbol = match (y == from, y == to, to > from) {
                    (true, true, _) => '━',
                    (true, _, downwards) => ['┛', '┓'][usize::from(downwards)],
                    (_, true, downwards) => ['┏', '┗'][usize::from(downwards)],
                    _ => '│',
                };
                mark(buffer, (x, area.y + y as u16), symbol, Style::new().bold());
            }
        }
        last = line;
    }
}
