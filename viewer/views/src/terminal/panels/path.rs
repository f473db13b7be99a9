//! The critical path, as a line along the rows.

use itertools::Itertools;
use rankscope_query::{Grid, Window};
use ratatui::style::Style;

use super::canvas::Canvas;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::scene::Scene;
use crate::terminal::view::View;

/// Of the segments in a column, at most about this many are looked at.
const SAMPLES: usize = 32;

/// For each column, the row in which the path spends most of it.
pub fn rows(view: &View, scene: &Scene, grid: Grid) -> Vec<Option<usize>> {
    let Some(diagnosed) = scene.diagnosed.value().filter(|_| view.shows_path) else {
        return vec![];
    };
    let path = &diagnosed.path;
    let row_of = |column: usize| {
        let window = Window::new(grid.time_ns(column as f64), grid.time_ns(column as f64 + 1.0));
        let from = &path[path.partition_point(|part| part.during.end_ns <= window.start_ns)..];
        let inside = &from[..from.partition_point(|part| part.during.start_ns < window.end_ns)];
        // An odd step does not fall in with two ranks that take turns.
        let sample = inside.iter().step_by((inside.len() / SAMPLES) | 1);
        let times =
            sample.map(|part| (scene.rows.of_lane(part.lane), part.during.intersection(window)));
        let times = times.sorted_by_key(|(row, _)| *row).collect_vec();
        let rows = times.chunk_by(|a, b| a.0 == b.0);
        rows.max_by_key(|row| row.iter().map(|(_, during)| during.length_ns()).sum::<i64>())?[0].0
    };
    (0..grid.columns).map(row_of).collect()
}

pub fn draw(view: &View, scene: &Scene, layout: &TimelineLayout, canvas: &mut Canvas) {
    let area = layout.bars;
    let mut last = None;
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
                canvas.mark((x, area.y + y as u16), symbol, Style::new().bold());
            }
        }
        last = line;
    }
}
