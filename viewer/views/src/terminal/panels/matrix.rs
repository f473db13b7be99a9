//! Who sends how much to whom.

use itertools::iproduct;
use rankscope_profile::{Matrix, Traffic, Transfers};
use rankscope_text::format;
use ratatui::layout::{Rect, Size};

use super::canvas::Canvas;
use crate::terminal::area::{Area, HeatMap};
use crate::terminal::view::{Measure, View};
use crate::words::{self, counted, or_blank};

const NAME_WIDTH: usize = 8;
/// The title, a blank line and the receivers' names.
const HEAD_LINES: u16 = 3;
/// The selected cell and the scale.
const FOOT_LINES: u16 = 2;
const TALLEST_CELL: u16 = 7;
const NUMBER_WIDTH: u16 = 12;

/// The head, the cells and the foot.
fn areas(mut body: Rect) -> [Rect; 3] {
    let (head, foot) = (body.take_top(HEAD_LINES), body.take_bottom(FOOT_LINES));
    [head, body.indented(NAME_WIDTH), foot]
}

/// Cells two columns wide and one line high look square.
pub fn max_side(body: Rect) -> usize {
    let [_, cells, _] = areas(body);
    cells.height.min(cells.width.saturating_sub(1) / 2).into()
}

/// Cells are wide enough for a number where the screen allows, and otherwise square.
pub fn heat_map(matrix: &Matrix, body: Rect) -> HeatMap {
    let [_, area, _] = areas(body);
    let side = matrix.side().max(1) as u16;
    let height = (area.height / side).clamp(1, TALLEST_CELL);
    let width = match area.width.saturating_sub(1) / side {
        room @ NUMBER_WIDTH.. => room.min((height * 5 / 2).max(NUMBER_WIDTH)),
        room => room.min(height * 2).max(1),
    };
    HeatMap { area, cell_size: Size { width, height } }
}

pub fn draw(view: &View, matrix: &Matrix, body: Rect, canvas: &mut Canvas) {
    type Amount = fn(Traffic) -> u64;
    let [head, _, foot] = areas(body);
    let (title, amount, show): (_, Amount, fn(u64) -> String) = match view.measure {
        Measure::Bytes => ("Bytes sent", |traffic| traffic.bytes, format::bytes),
        Measure::Count if view.transfers != Transfers::Messages => {
            ("Transfers", |traffic| traffic.count, format::count)
        }
        Measure::Count => ("Messages sent", |traffic| traffic.count, format::count),
    };
    let window = words::window(view.window);
    let kind = words::transfers(view.transfers);
    let title = &match view.transfers {
        Transfers::Messages => title.to_owned(),
        _ => format!("{title} in {kind}"),
    };
    match matrix.group_size() {
        _ if matrix.peak().count == 0 => {
            return canvas.title(head, title, &format!("no {kind} {window}"));
        }
        1 => canvas.title(head, title, &format!("row to column, {window}")),
        size => canvas.title(head, title, &format!("row to column, in groups of {size}, {window}")),
    }
    let (map, peak) = (heat_map(matrix, body), amount(matrix.peak()));
    names(view, matrix, map, head.line(2), canvas);
    for (row, column) in iproduct!(0..matrix.side(), 0..matrix.side()) {
        let (cell, traffic) = (map.cell((row, column)), matrix.cell(row, column));
        let mut label = canvas.muted("·");
        if traffic.count > 0 {
            canvas.heat(cell, amount(traffic) as f64 / peak.max(1) as f64);
            let has_room = map.cell_size.width >= NUMBER_WIDTH;
            label = or_blank(has_room.then(|| format!(" {} ", show(amount(traffic))))).into();
        }
        canvas.write(cell.middle_line(), label.into_centered_line());
        if (row, column) == view.cell {
            canvas.brackets(cell);
        }
    }

    let [row, column] = [view.cell.0, view.cell.1].map(|at| at.min(matrix.side() - 1));
    let name = |group| match matrix.ranks(group).into_inner() {
        (first, last) if first == last => format!("rank {first}"),
        (first, last) => format!("ranks {first}-{last}"),
    };
    let Traffic { count, bytes } = matrix.cell(row, column);
    let noun = if view.transfers == Transfers::Messages { "message" } else { "transfer" };
    let traffic = format!("{}, {}", counted(count, noun), format::bytes(bytes));
    canvas.heat_foot(foot, format!("{} to {}", name(row), name(column)), &traffic, &show(peak));
}

fn names(view: &View, matrix: &Matrix, map: HeatMap, above: Rect, canvas: &mut Canvas) {
    let name = |group| matrix.ranks(group).start().to_string();
    for row in 0..matrix.side() {
        let name = canvas.selected_if(row == view.cell.0, canvas.muted(name(row)));
        canvas.write_right(map.name_line(row), name);
    }
    let width = usize::from(map.cell_size.width);
    let every = (name(matrix.side() - 1).len() + 1).div_ceil(width);
    for column in (0..matrix.side()).step_by(every) {
        let name = canvas.selected_if(column == view.cell.1, canvas.muted(name(column)));
        let left =
            usize::from(map.area.x) + column * width + width.saturating_sub(name.width()) / 2;
        canvas.write(above.indented(left), name);
    }
}
