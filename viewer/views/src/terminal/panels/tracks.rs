//! The selected rank's internal states, as charts under the lanes.

use rankscope_text::format;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::canvas::{column_chart, write};
use crate::terminal::Palette;
use crate::terminal::layout::{TimelineLayout, take_top};
use crate::terminal::scene::Scene;
use crate::terminal::view::View;

pub fn draw(
    view: &View,
    scene: &Scene,
    palette: Palette,
    layout: &TimelineLayout,
    buffer: &mut Buffer,
) {
    let (Some((key, cursor)), Some(lane)) = (scene.cursor.last(), scene.subject.lane(view.lane))
    else {
        return;
    };
    let (tracks, rank) = (&cursor.tracks, scene.subject.lane(key.0.0).unwrap_or(lane).rank);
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
        for (x, value) in (chart.left()..chart.right()).zip(&track.peaks) {
            if let Some(value) = *value {
                column_chart(
                    buffer,
                    Rect { x, width: 1, ..chart },
                    value as f64 / peak,
                    palette.chart(),
                );
            }
        }
    }
    if let hidden @ 1.. = scene.subject.timeline.series().len().saturating_sub(tracks.len()) {
        let more = Span::styled(format!(" s: {hidden} more"), palette.muted());
        write(buffer, layout.tracks, 0, Line::from(more).right_aligned());
    }
}
