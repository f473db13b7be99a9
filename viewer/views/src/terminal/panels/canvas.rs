//! Drawing that is clipped to an area and to the buffer, so that no size of screen can panic.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::terminal::palette::{Paint, Palette};

const EIGHTHS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Writes on the `row`th line of the area.
pub fn write<'a>(buffer: &mut Buffer, area: Rect, row: usize, line: impl Into<Line<'a>>) {
    if row < area.height.into() {
        line.into().render(Rect { y: area.y + row as u16, height: 1, ..area }, buffer);
    }
}

/// Keeps the cell's background unless the style has one.
pub fn put(buffer: &mut Buffer, at: impl Into<Position>, symbol: char, style: Style) {
    if let Some(cell) = buffer.cell_mut(at.into()) {
        cell.set_char(symbol).set_style(style);
    }
}

/// For marks across the lanes: on a coloured cell they take the ink that is readable there.
pub fn mark(buffer: &mut Buffer, at: impl Into<Position>, symbol: char, on_blank: Style) {
    let Some(cell) = buffer.cell_mut(at.into()) else { return };
    if cell.bg == Color::Reset {
        cell.reset();
        cell.set_style(on_blank);
    }
    cell.set_char(symbol);
}

pub fn fill(buffer: &mut Buffer, area: Rect, paint: Paint) {
    area.positions().for_each(|at| put(buffer, at, paint.symbol, paint.style));
}

/// Fills this share of the area from the bottom, over a base line.
pub fn column_chart(buffer: &mut Buffer, area: Rect, share: f64, style: Style) {
    let eighths = (share * f64::from(area.height) * 8.0).ceil() as usize;
    for at in area.positions() {
        match eighths.saturating_sub(usize::from(area.bottom() - 1 - at.y) * 8) {
            0 if at.y + 1 < area.bottom() => {}
            0 => put(buffer, at, '_', style),
            filled => put(buffer, at, EIGHTHS[filled.min(8) - 1], style),
        }
    }
}

pub fn heat_level(share: f64) -> usize {
    ((share * Palette::HEAT_LEVELS as f64).ceil() as usize).clamp(1, Palette::HEAT_LEVELS) - 1
}

pub fn heat_scale(palette: Palette, peak: &str) -> Line<'static> {
    let swatches = (0..Palette::HEAT_LEVELS).map(|level| swatch(palette.heat(level, false)));
    ["0 ".into()].into_iter().chain(swatches).chain([format!(" {peak}").into()]).collect()
}

pub fn swatch(paint: Paint) -> Span<'static> {
    Span::styled(paint.symbol.to_string().repeat(2), paint.style)
}

/// The part of the area from its `columns`th column on.
pub fn indented(area: Rect, columns: usize) -> Rect {
    let columns = columns.min(area.width.into()) as u16;
    Rect { x: area.x + columns, width: area.width - columns, ..area }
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
