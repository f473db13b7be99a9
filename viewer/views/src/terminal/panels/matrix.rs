//! Who sends how much to whom.

use rankscope_profile::{Matrix, Traffic};
use rankscope_text::format;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::canvas::{fill, heat_level, heat_scale, indented, put, write};
use crate::terminal::Palette;
use crate::terminal::layout::{take_bottom, take_top};
use crate::terminal::view::{Measure, View};
use crate::words::{self, counted};

const NAME_WIDTH: u16 = 8;
/// The title, a blank line and the receivers' names.
const HEAD_LINES: u16 = 3;
/// The selected cell and the scale.
const FOOT_LINES: u16 = 2;
const TALLEST_CELL: u16 = 7;
const NUMBER_WIDTH: u16 = 12;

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
    let window = words::window(view.window);
    let about = match matrix.group_size() {
        _ if matrix.peak().count == 0 => format!("  no point-to-point messages {window}"),
        1 => format!("  row to column, {window}"),
        size => format!("  row to column, in groups of {size}, {window}"),
    };
    write(buffer, indented(head, 1), 1, vec![title.bold(), Span::styled(about, palette.muted())]);
    if matrix.peak().count == 0 {
        return;
    }
    let plot = indented(area, NAME_WIDTH.into());
    names(view, palette, matrix, (head, plot), buffer);
    cells(view, palette, matrix, plot, buffer);

    let [row, column] = [view.cell.0, view.cell.1].map(|at| at.min(matrix.side() - 1));
    let name = |group| match matrix.ranks(group).into_inner() {
        (first, last) if first == last => format!("rank {first}"),
        (first, last) => format!("ranks {first}-{last}"),
    };
    let Traffic { count, bytes } = matrix.cell(row, column);
    let pair = Span::styled(format!("{} to {}", name(row), name(column)), palette.accent());
    let traffic = format!("  {}, {}", counted(count, "message"), format::bytes(bytes));
    write(buffer, foot, 0, vec![pair, traffic.into()]);

    write(buffer, foot, 1, heat_scale(palette, &amount(view.measure, matrix.peak()).1));
}

pub fn cell_at(matrix: &Matrix, mut area: Rect, at: Position) -> Option<(usize, usize)> {
    take_top(&mut area, HEAD_LINES);
    take_bottom(&mut area, FOOT_LINES);
    let plot = indented(area, NAME_WIDTH.into());
    let size = cell_size(plot, matrix.side().max(1) as u16);
    Some((
        usize::from(at.y.checked_sub(plot.y)? / size.height),
        usize::from(at.x.checked_sub(plot.x)? / size.width),
    ))
}

fn amount(measure: Measure, traffic: Traffic) -> (u64, String) {
    match measure {
        Measure::Bytes => (traffic.bytes, format::bytes(traffic.bytes)),
        Measure::Count => (traffic.count, format::count(traffic.count)),
    }
}

/// Wide enough for a number where the screen allows, and otherwise square.
fn cell_size(plot: Rect, side: u16) -> Size {
    let height = (plot.height / side).clamp(1, TALLEST_CELL);
    let width = match plot.width.saturating_sub(1) / side {
        room @ NUMBER_WIDTH.. => room.min((height * 5 / 2).max(NUMBER_WIDTH)),
        room => room.min(height * 2).max(1),
    };
    Size { width, height }
}

fn names(
    view: &View,
    palette: Palette,
    matrix: &Matrix,
    (head, plot): (Rect, Rect),
    buffer: &mut Buffer,
) {
    let Size { width, height } = cell_size(plot, matrix.side() as u16);
    let (width, height) = (usize::from(width), usize::from(height));
    let name = |group, selected| {
        let style = if group == selected { palette.selected() } else { palette.muted() };
        Span::styled(matrix.ranks(group).start().to_string(), style)
    };
    let senders = Rect { x: 0, width: plot.x.saturating_sub(1), ..plot };
    for row in 0..matrix.side() {
        let name = Line::from(name(row, view.cell.0)).right_aligned();
        write(buffer, senders, row * height + (height - 1) / 2, name);
    }
    let every = (name(matrix.side() - 1, 0).width() + 1).div_ceil(width);
    for column in (0..matrix.side()).step_by(every) {
        let name = name(column, view.cell.1);
        let left = usize::from(plot.x) + column * width + width.saturating_sub(name.width()) / 2;
        write(buffer, indented(head, left), 2, name);
    }
}

fn cells(view: &View, palette: Palette, matrix: &Matrix, plot: Rect, buffer: &mut Buffer) {
    let side = matrix.side() as u16;
    let Size { width, height } = cell_size(plot, side);
    let peak = amount(view.measure, matrix.peak()).0.max(1) as f64;
    for Position { x, y } in Rect::new(0, 0, side, side).positions() {
        let cell =
            Rect::new(plot.x + x * width, plot.y + y * height, width, height).intersection(plot);
        let traffic = matrix.cell(y.into(), x.into());
        let (value, text) = amount(view.measure, traffic);
        let mut label = Span::styled("·", palette.muted());
        if traffic.count > 0 {
            fill(buffer, cell, palette.heat(heat_level(value as f64 / peak), false));
            label = if width >= NUMBER_WIDTH { format!(" {text} ").into() } else { "".into() };
        }
        let middle = (height - 1) / 2;
        write(buffer, cell, middle.into(), Line::from(label).centered());
        if (y.into(), x.into()) == view.cell && !cell.is_empty() {
            put(buffer, (cell.left(), cell.y + middle), '[', Style::new().bold());
            put(buffer, (cell.right() - 1, cell.y + middle), ']', Style::new().bold());
        }
    }
}
