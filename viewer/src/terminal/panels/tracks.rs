//! The selected rank's internal states, as charts under the lanes.

use rankscope_analysis::timeline::Track;
use rankscope_display::format;
use ratatui::buffer::Buffer;
use ratatui::text::{Line, Span};

use super::canvas::{put, write};
use crate::terminal::layout::{TimelineLayout, take_top};
use crate::terminal::scene::Facts;
use crate::terminal::view::View;

const EIGHTHS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn draw(
    view: &View,
    facts: &Facts,
    tracks: &[(Track, Option<i64>)],
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    let (palette, rank) = (facts.palette, facts.lanes.all()[view.lane.row].rank);
    let mut rest = layout.tracks;
    for (track, value) in tracks {
        let mut chart = take_top(&mut rest, layout.track_height);
        let caption = take_top(&mut chart, 1);
        let values = match (value, track.peak()) {
            (_, None) => "no values".to_owned(),
            (None, Some(peak)) => format!("peak {peak}"),
            (Some(value), Some(peak)) => format!("{value} at cursor, peak {peak}"),
        };
        let about = format!(" ({}) on rank {rank}: {values}", track.series.source.name());
        let name = Span::raw(format::printable(&track.series.name));
        write(buffer, caption, 0, vec![name, Span::styled(about, palette.muted())]);

        let peak = track.peak().unwrap_or(0).max(1) as f64;
        for (x, value) in (chart.x..).zip(&track.peaks) {
            let Some(value) = *value else { continue };
            let eighths = (value as f64 / peak * f64::from(chart.height * 8)).ceil() as usize;
            put(buffer, (x, chart.bottom() - 1), '_', palette.muted());
            for (y, filled) in (chart.top()..chart.bottom()).rev().zip((0..eighths).step_by(8)) {
                put(buffer, (x, y), EIGHTHS[(eighths - filled).min(8) - 1], palette.chart());
            }
        }
    }
    if let hidden @ 1.. = facts.series.len() - tracks.len() {
        let more = Span::styled(format!(" s: {hidden} more"), palette.muted());
        write(buffer, layout.tracks, 0, Line::from(more).right_aligned());
    }
}
