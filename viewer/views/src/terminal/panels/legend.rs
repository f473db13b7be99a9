//! What the colours mean.

use itertools::chain;
use rankscope_text::format::printable;
use rankscope_timeline::Activity;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, flow, swatch};
use crate::palette::{self, Paint, Palette};
use crate::terminal::area::Area;
use crate::terminal::colour_key::ColourKey;
use crate::terminal::view::View;

pub fn item(paint: Paint, name: &str) -> Line<'static> {
    let is_blank = paint == Paint { symbol: ' ', style: Style::new() };
    let sample = if is_blank { Span::raw("blank:") } else { swatch(paint) };
    sample + format!(" {name}").into()
}

/// Names those on screen only.
pub fn draw(view: &View, colours: &ColourKey, area: Rect, canvas: &mut Canvas) {
    let mut area = area.indented(1);
    let filter = (!view.filter.is_empty()).then(|| format!(" [{}]", view.filter));
    let title = printable(&(colours.title() + &filter.unwrap_or_default()));
    let items = colours.legend.iter().map(|(paint, name)| item(*paint, name));
    let path = if view.is_figure { "red line: critical path" } else { "━━ critical path" };
    let items = chain!([title.bold().into()], items, view.shows_path.then(|| path.into()));
    let mut lines = flow(items, area.width.saturating_sub(2));
    if (1..lines.len()).contains(&area.height.into()) {
        lines[usize::from(area.height) - 1].push_span(" …");
    }
    canvas.write_all(area.take_bottom(lines.len() as u16), lines);
}

pub fn all_states(palette: Palette, letters: bool, width: u16) -> Vec<Line<'static>> {
    let mut states = Activity::ALL;
    states.sort_by_key(|state| !matches!(state, Activity::Computation | Activity::Mpi(_)));
    flow(states.map(|state| item(palette.paint(state, letters), palette::name(state))), width)
}
