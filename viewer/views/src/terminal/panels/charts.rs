//! The selected rank's internal states, as charts under the bars.

use rankscope_text::format::printable;

use super::canvas::Canvas;
use crate::terminal::area::Area;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::scene::Scene;

pub fn draw(scene: &Scene, layout: &TimelineLayout, canvas: &mut Canvas) {
    let Some(cursor) = scene.cursor.value() else { return };
    let Some(lane) = scene.subject.lane(cursor.lane) else { return };
    let mut rest = layout.charts;
    for (series, peaks, value) in &cursor.charts {
        let mut chart = rest.take_top(layout.chart_height);
        let peak = peaks.iter().copied().max().flatten();
        let values = match (value, peak) {
            (_, None) => "no values".to_owned(),
            (None, Some(peak)) => format!("peak {peak}"),
            (Some(value), Some(peak)) => format!("{value} at cursor, peak {peak}"),
        };
        let about = format!(" ({}) on rank {}: {values}", series.source.name(), lane.rank);
        canvas.write(chart.take_top(1), vec![printable(&series.name).into(), canvas.muted(about)]);
        let top = peak.unwrap_or(0).max(1) as f64;
        for (column, value) in chart.columns().zip(peaks) {
            if let Some(value) = *value {
                canvas.column_chart(column, value as f64 / top, canvas.palette.chart());
            }
        }
    }
    let all = scene.subject.timeline.series().len();
    if let hidden @ 1.. = all.saturating_sub(cursor.charts.len()) {
        canvas.write_right(layout.charts, canvas.muted(format!(" s: {hidden} more")));
    }
}
