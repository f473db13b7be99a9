//! Parts of a rectangle. One that does not fit is empty, so that no size of screen can panic.

use ratatui::layout::{Position, Rect, Size};

pub trait Area {
    fn take_top(&mut self, height: u16) -> Rect;
    fn take_bottom(&mut self, height: u16) -> Rect;
    fn line(self, number: usize) -> Rect;
    fn middle_line(self) -> Rect;
    fn last_line(self) -> Rect;
    /// From its `columns`th column on.
    fn indented(self, columns: usize) -> Rect;
    /// What lies to its left, but for a gap.
    fn margin(self, gap: u16) -> Rect;
}

impl Area for Rect {
    fn take_top(&mut self, height: u16) -> Rect {
        let top = Rect { height: height.min(self.height), ..*self };
        *self = Rect { y: top.bottom(), height: self.height - top.height, ..*self };
        top
    }

    fn take_bottom(&mut self, height: u16) -> Rect {
        let height = height.min(self.height);
        self.height -= height;
        Rect { y: self.bottom(), height, ..*self }
    }

    fn line(mut self, number: usize) -> Rect {
        self.take_top(number.try_into().unwrap_or(u16::MAX));
        self.take_top(1)
    }

    fn middle_line(self) -> Rect {
        self.line(usize::from(self.height.saturating_sub(1)) / 2)
    }

    fn last_line(mut self) -> Rect {
        self.take_bottom(1)
    }

    fn indented(self, columns: usize) -> Rect {
        let columns = columns.min(self.width.into()) as u16;
        Rect { x: self.x + columns, width: self.width - columns, ..self }
    }

    fn margin(self, gap: u16) -> Rect {
        Rect { x: 0, width: self.x.saturating_sub(gap), ..self }
    }
}

/// A row and a column.
pub type Cell = (usize, usize);

/// The equal cells of the matrix or the histogram.
#[derive(Clone, Copy)]
pub struct HeatMap {
    pub area: Rect,
    pub cell_size: Size,
}

impl HeatMap {
    pub fn cell(self, (row, column): Cell) -> Rect {
        let Size { width, height } = self.cell_size;
        let (x, y) = (self.area.x + column as u16 * width, self.area.y + row as u16 * height);
        Rect::new(x, y, width, height).intersection(self.area)
    }

    /// It may lie beyond the last row or column.
    pub fn cell_at(self, at: Position) -> Option<Cell> {
        let (x, y) = (at.x.checked_sub(self.area.x)?, at.y.checked_sub(self.area.y)?);
        Some(((y / self.cell_size.height).into(), (x / self.cell_size.width).into()))
    }

    /// Where a row's name goes.
    pub fn name_line(self, row: usize) -> Rect {
        let height = usize::from(self.cell_size.height);
        self.area.margin(1).line(row * height + (height - 1) / 2)
    }
}
