//! Drawing that is clipped to an area and to the buffer, so that no size of screen can panic.

use std::borrow::Cow;

use itertools::chain;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::palette::{HEAT, Paint, Palette};
use crate::terminal::area::Area;

const EIGHTHS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub palette: Palette,
}

impl Canvas<'_> {
    pub fn muted<'t>(&self, text: impl Into<Cow<'t, str>>) -> Span<'t> {
        Span::styled(text, self.palette.muted())
    }

    pub fn accent<'t>(&self, text: impl Into<Cow<'t, str>>) -> Span<'t> {
        Span::styled(text, self.palette.accent())
    }

    /// Takes the style of a selection if it is one.
    pub fn selected_if<'t>(&self, is_selected: bool, span: impl Into<Span<'t>>) -> Span<'t> {
        if is_selected { span.into().style(self.palette.selected()) } else { span.into() }
    }

    /// On the area's first line.
    pub fn write<'t>(&mut self, area: Rect, line: impl Into<Line<'t>>) {
        line.into().render(area, self.buffer);
    }

    pub fn write_right<'t>(&mut self, area: Rect, line: impl Into<Line<'t>>) {
        self.write(area, line.into().right_aligned());
    }

    pub fn write_all<'t>(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'t>>) {
        area.rows().zip(lines).for_each(|(row, line)| self.write(row, line));
    }

    /// A screen's heading, on the area's second line.
    pub fn title(&mut self, area: Rect, title: &str, about: &str) {
        self.write(area.indented(1).line(1), vec![title.bold(), self.muted(format!("  {about}"))]);
    }

    pub fn rule(&mut self, area: Rect) {
        self.write(area, self.muted("─".repeat(area.width.into())));
    }

    /// Keeps the cell's background unless the style has one.
    pub fn put(&mut self, at: impl Into<Position>, symbol: char, style: Style) {
        if let Some(cell) = self.buffer.cell_mut(at.into()) {
            cell.set_char(symbol).set_style(style);
        }
    }

    /// For marks across the bars: on a coloured cell they take the ink that is readable there.
    pub fn mark(&mut self, at: impl Into<Position>, symbol: char, on_blank: Style) {
        let Some(cell) = self.buffer.cell_mut(at.into()) else { return };
        if cell.bg == Color::Reset {
            cell.reset();
            cell.set_style(on_blank);
        }
        cell.set_char(symbol);
    }

    pub fn fill(&mut self, area: Rect, paint: Paint) {
        area.positions().for_each(|at| self.put(at, paint.symbol, paint.style));
    }

    /// Fills this share of the area from the bottom, over a base line.
    pub fn column_chart(&mut self, area: Rect, share: f64, style: Style) {
        let eighths = (share * f64::from(area.height) * 8.0).ceil() as usize;
        for at in area.positions() {
            match eighths.saturating_sub(usize::from(area.bottom() - 1 - at.y) * 8) {
                0 if at.y + 1 < area.bottom() => {}
                0 => self.put(at, '_', style),
                filled => self.put(at, EIGHTHS[filled.min(8) - 1], style),
            }
        }
    }

    /// A cell of a heat map, which holds this share of the fullest.
    pub fn heat(&mut self, cell: Rect, share: f64) {
        let level = (share * HEAT.len() as f64).ceil() as usize;
        self.fill(cell, self.palette.fill(HEAT[level.clamp(1, HEAT.len()) - 1], false));
    }

    pub fn brackets(&mut self, cell: Rect) {
        if !cell.is_empty() {
            self.put((cell.right() - 1, cell.middle_line().y), ']', Style::new().bold());
            self.put((cell.left(), cell.middle_line().y), '[', Style::new().bold());
        }
    }

    /// Two lines below a heat map: what the selected cell is and holds, and the scale.
    pub fn heat_foot(&mut self, area: Rect, cell: String, holds: &str, peak: &str) {
        let selected = Line::from(vec![self.accent(cell), format!("  {holds}").into()]);
        let swatches = HEAT.map(|look| swatch(self.palette.fill(look, false)));
        let scale = chain!([Span::raw("0 ")], swatches, [format!(" {peak}").into()]).collect();
        self.write_all(area.indented(1), [selected, scale]);
    }
}

pub fn swatch(paint: Paint) -> Span<'static> {
    Span::styled(paint.symbol.to_string().repeat(2), paint.style)
}

/// Joins items with two spaces, and starts a new line where the next would not fit.
pub fn flow<'a>(items: impl IntoIterator<Item = Line<'a>>, width: u16) -> Vec<Line<'a>> {
    let mut lines: Vec<Line> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.width() + 2 + item.width() <= width.into() => {
                line.spans.push("  ".into());
                line.spans.extend(item.spans);
            }
            _ => lines.push(item),
        }
    }
    lines
}

/// A share as a bar, in eighths of a column.
pub fn bar(share: f64, width: usize) -> String {
    let eighths = (share.clamp(0.0, 1.0) * width as f64 * 8.0).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
