//! Who sends how much to whom.

use rankscope_analysis::profile::{Matrix, Traffic};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::canvas::{fill, indented, put, swatch, write};
use crate::format;
use crate::summary::words::counted;
use crate::terminal::Palette;
use crate::terminal::layout::{take_bottom, take_top};
use crate::terminal::view::{Measure, View};

const NAME_WIDTH: u16 = 8;
/// The title, a blank line and the receivers' names.
const HEAD_LINES: u16 = 3;
/// The selected cell and the scale.
const FOOT_LINES: u16 = 2;
const TALLEST_CELL: u16 = 7;

/// Cells two columns wide and one line high look square.
pub fn max_side(area: Rect) -> usize {
    let height = area.height.saturating_sub(HEAD_LINES + FOOT_LINES);
    height.min(area.width.saturating_sub(NAME_WIDTH + 1) / 2).into()
}

pub fn draw(view: &View, palette: Palette, matrix: &Matrix, mut area: Rect, buffer: &mut Buffer) {
    let head = take_top(&mut area, HEAD_LINES);
    let foot = indented(take_bottom(&mut area, FOOT_LINES), 1);
    let title = match view.measure {
        Measure::Bytes => "Bytes sent",
        Measure::Count => "Messages sent",
    };
    let about = match matrix.group_size() {
        _ if matrix.peak().count == 0 => "  there are no point-to-point messages".to_owned(),
        1 => "  from the row's rank to the column's".to_owned(),
        size => format!("  from the row's ranks to the column's, in groups of {size}"),
    };
    write(buffer, indented(head, 1), 1, vec![title.bold(), Span::styled(about, palette.muted())]);
    if matrix.peak().count == 0 {
        return;
    }
    cells(view, palette, matrix, (head, area), buffer);

    let (row, column) = view.matrix_cell;
    let name = |group| match matrix.ranks(group).into_inner() {
        (first, last) if first == last => format!("rank {first}"),
        (first, last) => format!("ranks {first}-{last}"),
    };
    let Traffic { count, bytes } = matrix.cell(row, column);
    let pair = Span::styled(format!("{} to {}", name(row), name(column)), palette.accent());
    let traffic = format!("  {}, {}", counted(count, "message"), format::bytes(bytes));
    write(buffer, foot, 0, vec![pair, traffic.into()]);

    let mut scale = Line::from("0 ");
    scale.extend((0..Palette::HEAT_LEVELS).map(|level| swatch(palette.heat(level))));
    scale.push_span(format!(" {}", amount(view.measure, matrix.peak()).1));
    write(buffer, foot, 1, scale);
}

fn amount(measure: Measure, traffic: Traffic) -> (u64, String) {
    match measure {
        Measure::Bytes => (traffic.bytes, format::bytes(traffic.bytes)),
        Measure::Count => (traffic.count, format::count(traffic.count)),
    }
}

fn cells(
    view: &View,
    palette: Palette,
    matrix: &Matrix,
    (head, area): (Rect, Rect),
    buffer: &mut Buffer,
) {
    let side = matrix.side().max(1) as u16;
    let plot = indented(area, NAME_WIDTH.into());
    let height = (plot.height / side).clamp(1, TALLEST_CELL);
    // Wide enough for its number where the screen allows, and otherwise square.
    let width = match plot.width.saturating_sub(1) / side {
        room @ 10.. => room.min((height * 5 / 2).max(12)),
        room => room.min(height * 2).max(1),
    };
    let middle = usize::from(height - 1) / 2;
    let first_rank = |group| matrix.ranks(group).start().to_string();
    let name_every =
        (matrix.ranks(matrix.side() - 1).end().to_string().len() + 1).div_ceil(width.into());
    let peak = amount(view.measure, matrix.peak()).0.max(1) as f64;

    for row in 0..matrix.side() {
        let line = Rect { y: area.y + row as u16 * height, height, ..area }.intersection(area);
        let style = if row == view.matrix_cell.0 { palette.selected() } else { palette.muted() };
        let name = Line::from(Span::styled(first_rank(row), style)).right_aligned();
        write(buffer, Rect { width: line.width.min(NAME_WIDTH - 1), ..line }, middle, name);

        for column in 0..matrix.side() {
            let cell = Rect { x: plot.x + column as u16 * width, width, ..line }.intersection(plot);
            if row == 0 && column % name_every == 0 {
                let selected = column == view.matrix_cell.1;
                let style = if selected { palette.selected() } else { palette.muted() };
                let name = Span::styled(first_rank(column), style);
                let centring = usize::from(width).saturating_sub(name.width()) / 2;
                write(buffer, indented(head, usize::from(cell.x) + centring), 2, name);
            }
            let traffic = matrix.cell(row, column);
            let (value, text) = amount(view.measure, traffic);
            let label = if traffic.count == 0 {
                Span::styled("·", palette.muted())
            } else {
                let level = (value as f64 / peak * Palette::HEAT_LEVELS as f64).ceil() as usize;
                fill(buffer, cell, palette.heat(level.saturating_sub(1)));
                Span::raw(if text.len() + 2 <= width.into() {
                    format!(" {text} ")
                } else {
                    String::new()
                })
            };
            write(buffer, cell, middle, Line::from(label).centered());
            if (row, column) == view.matrix_cell && !cell.is_empty() {
                let (y, bold) = (cell.y + middle as u16, ratatui::style::Style::new().bold());
                put(buffer, (cell.left(), y), '[', bold);
                put(buffer, (cell.right() - 1, y), ']', bold);
            }
        }
    }
}
