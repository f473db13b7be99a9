//! What the colours mean.

use rankscope_analysis::timeline::{Activity, Strip};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{flow, indented, swatch, write};
use crate::terminal::palette::{self, Palette};

/// Names those on screen only; the help has them all.
pub fn draw(palette: Palette, strips: &[Strip], area: Rect, buffer: &mut Buffer) {
    let area = indented(area, 1);
    let on_screen = |activity| strips.iter().any(|strip| strip.activities.contains(&activity));
    let lines = lines(palette, on_screen, area.width);
    let first_row = usize::from(area.height).saturating_sub(lines.len());
    (first_row..).zip(lines).for_each(|(row, line)| write(buffer, area, row, line));
}

pub fn lines(
    palette: Palette,
    wanted: impl Fn(Activity) -> bool,
    width: u16,
) -> Vec<Line<'static>> {
    let mut activities = Activity::ALL;
    activities.sort_by_key(|activity| match activity {
        Activity::Computation | Activity::Mpi(_) => 0,
        Activity::OpenMpBarrier | Activity::OpenMpCritical | Activity::OpenMpTaskwait => 1,
        Activity::Idle => 2,
        Activity::Flush | Activity::Paused => 3,
        Activity::Unrecorded => 4,
    });
    let item = |activity| {
        let swatch = match activity {
            Activity::Unrecorded => "blank:".into(),
            _ => swatch(palette.paint(activity)),
        };
        Line::from(vec![swatch, " ".into(), palette::name(activity).into()])
    };
    flow(activities.into_iter().filter(|&activity| wanted(activity)).map(item), width)
}
