//! What the colours mean.

use rankscope_text::format::printable;
use rankscope_timeline::Activity;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;

use super::canvas::{flow, indented, swatch, write};
use crate::terminal::inks::Inks;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::palette::{self, Paint, Palette};
use crate::terminal::view::View;

fn item(paint: Paint, name: &str) -> Line<'static> {
    let is_blank = paint == Paint { symbol: ' ', style: Style::new() };
    Line::from(vec![
        if is_blank { "blank:".into() } else { swatch(paint) },
        format!(" {name}").into(),
    ])
}

/// Names those on screen only.
pub fn draw(view: &View, inks: &Inks, area: Rect, buffer: &mut Buffer) {
    let area = indented(area, 1);
    let title = match view.filter.is_empty() {
        true => inks.title.clone(),
        false => format!("{} [{}]", inks.title, printable(&view.filter.to_string())),
    };
    let items = [title.bold().into()]
        .into_iter()
        .chain(inks.legend.iter().map(|(paint, name)| item(*paint, name)));
    let path = view.shows_path.then(|| {
        if view.is_figure { "red line: critical path" } else { "━━ critical path" }.into()
    });
    let lines = flow(items.chain(path), area.width.saturating_sub(2));
    let (first_row, is_cut) =
        (usize::from(area.height).saturating_sub(lines.len()), lines.len() > area.height.into());
    for (row, mut line) in (first_row..).zip(lines) {
        line.extend((is_cut && row + 1 == usize::from(area.height)).then(|| " …".into()));
        write(buffer, area, row, line);
    }
}

/// A picture's legend alone, in its place.
pub fn figure(view: &View, inks: &Inks, layout: &TimelineLayout) -> Buffer {
    let mut buffer = Buffer::empty(Rect::from((Position::ORIGIN, view.size)));
    draw(view, inks, layout.legend, &mut buffer);
    buffer
}

pub fn all_states(palette: Palette, letters: bool, width: u16) -> Vec<Line<'static>> {
    let mut activities = Activity::ALL;
    activities
        .sort_by_key(|activity| !matches!(activity, Activity::Computation | Activity::Mpi(_)));
    flow(
        activities.map(|activity| item(palette.paint(activity, letters), palette::name(activity))),
        width,
    )
}
