//! Durations or sizes: a row for each rank, a column for each octave, and their sum above.

use std::ops::Range;

use itertools::{Itertools, iproduct};
use rankscope_profile::histogram::{Bucket, Quantity, octave_start};
use rankscope_text::format::{bytes, nanoseconds, round_bytes, seconds};
use rankscope_trace::Rank;
use ratatui::layout::{Position, Rect, Size};
use ratatui::text::Line;

use super::canvas::Canvas;
use crate::terminal::area::{Area, Cell, HeatMap};
use crate::terminal::scene::Scene;
use crate::terminal::view::View;
use crate::terminal::{layout, rows};
use crate::words::{self, counted};

const NAME_WIDTH: usize = 12;
const WIDEST_CELL: u16 = 12;
const TALLEST_CELL: u16 = 3;
/// A cell with less than this of the fullest gets only a dot.
const FAINT: f64 = 0.02;

pub struct Table {
    is_of_sizes: bool,
    /// The ranks of each row.
    pub groups: Vec<Vec<Rank>>,
    pub octaves: Range<u32>,
    buckets: Vec<Bucket>,
    /// The title, the sums, the octaves' names, and the selected cell.
    areas: [Rect; 4],
    map: HeatMap,
}

impl Table {
    /// `None` while it is being read.
    pub fn of(view: &View, scene: &Scene) -> Option<Self> {
        let ((window, filter, quantity), histogram) = scene.histogram.last()?;
        if *quantity != view.quantity || !scene.may_show(*window, view) {
            return None;
        }
        let mut rest = layout::body(view, scene);
        let (title, mut foot) = (rest.take_top(3), rest.take_bottom(3));
        foot.take_top(1);
        let mut area = rest.indented(NAME_WIDTH);
        let areas = [title, area.take_top(rest.height / 4), area.take_top(1), foot];

        let (ranks, octaves) = (scene.subject.ranks(&filter.ranks), histogram.octaves());
        let per_row = ranks.len().div_ceil(area.height.max(1).into()).max(1);
        let groups = ranks.chunks(per_row).map(<[_]>::to_vec).collect_vec();
        let mut buckets = vec![Bucket::default(); groups.len() * octaves.len()];
        for ((rank, octave), bucket) in &histogram.buckets {
            if let Ok(place) = ranks.binary_search(rank) {
                buckets[place / per_row * octaves.len() + (octave - octaves.start) as usize]
                    .add(bucket);
            }
        }
        let width =
            (area.width.saturating_sub(1) / octaves.len().max(1) as u16).clamp(1, WIDEST_CELL);
        let height = (area.height / groups.len().max(1) as u16).clamp(1, TALLEST_CELL);
        let map = HeatMap { area, cell_size: Size { width, height } };
        let is_of_sizes = view.quantity == Quantity::MessageSize;
        Some(Self { is_of_sizes, groups, octaves, buckets, areas, map })
    }

    pub fn bucket(&self, (row, column): Cell) -> Bucket {
        self.buckets.get(row * self.octaves.len() + column).copied().unwrap_or_default()
    }

    pub fn cell_at(&self, at: Position) -> Option<Cell> {
        let (row, column) = self.map.cell_at(at)?;
        (row < self.groups.len() && column < self.octaves.len()).then_some((row, column))
    }

    /// Time says where a run went; of sizes, it is the number that tells.
    fn weight(&self, cell: Cell) -> f64 {
        if self.is_of_sizes { self.bucket(cell).count as f64 } else { self.bucket(cell).sum }
    }

    /// The least value of a column.
    fn bound(&self, column: usize) -> String {
        let value = octave_start(self.octaves.start + column as u32);
        let ns = i64::try_from(value).unwrap_or(i64::MAX);
        if self.is_of_sizes { round_bytes(value) } else { nanoseconds(ns) }
    }

    pub fn draw(&self, view: &View, canvas: &mut Canvas) {
        let [title, .., foot] = self.areas;
        let (heading, noun) = match view.quantity {
            Quantity::Computation => ("Computation between calls, by length", "burst"),
            Quantity::CallDuration => ("MPI calls, by duration", "call"),
            Quantity::MessageSize => ("Messages sent, by size", "message"),
        };
        if self.buckets.is_empty() {
            return canvas.title(title, heading, &format!("none {}", words::window(view.window)));
        }
        canvas.title(title, heading, &words::window(view.window));
        self.draw_sums(canvas);
        let cells = iproduct!(0..self.groups.len(), 0..self.octaves.len());
        let peak = cells.clone().map(|cell| self.weight(cell)).fold(1.0, f64::max);
        for cell in cells {
            if self.weight(cell) >= FAINT * peak {
                canvas.heat(self.map.cell(cell), self.weight(cell) / peak);
            } else if self.bucket(cell).count > 0 {
                let dot = Line::styled("·", canvas.palette.muted()).centered();
                canvas.write(self.map.cell(cell).middle_line(), dot);
            }
            if cell == view.cell && !view.is_figure {
                canvas.brackets(self.map.cell(cell));
            }
        }
        let (row, column) = view.cell;
        for (number, ranks) in self.groups.iter().enumerate() {
            let name = format!(" {} ", rows::name(ranks));
            let name = canvas.selected_if(number == row && !view.is_figure, name);
            canvas.write_right(self.map.name_line(number), name);
        }

        let ranks = rows::name(&self.groups[row.min(self.groups.len() - 1)]);
        let place = format!("{ranks}, {} to {}", self.bound(column), self.bound(column + 1));
        let Bucket { count, sum, .. } = self.bucket(view.cell);
        let (sum, peak) = match self.is_of_sizes {
            true => (bytes(sum as u64), counted(peak as u64, noun)),
            false => (seconds(sum / 1e9), seconds(peak / 1e9)),
        };
        canvas.heat_foot(foot, place, &format!("{}, {sum} in all", counted(count, noun)), &peak);
    }

    fn draw_sums(&self, canvas: &mut Canvas) {
        let [_, sums, names, _] = self.areas;
        let width = self.map.cell_size.width;
        let total =
            |column| (0..self.groups.len()).map(|row| self.weight((row, column))).sum::<f64>();
        let most = (0..self.octaves.len()).map(total).fold(1.0, f64::max);
        let name = Line::styled("all ranks  ", canvas.palette.muted());
        canvas.write_right(sums.margin(0).last_line(), name);
        for column in 0..self.octaves.len() {
            let left = column as u16 * width;
            let bar = Rect { x: sums.x + left, width: width - u16::from(width > 2), ..sums };
            let share = total(column) / most;
            canvas.column_chart(bar.intersection(sums), share, canvas.palette.chart());
            if column % 9_usize.div_ceil(width.into()) == 0 {
                let label = canvas.muted(format!("▏{}", self.bound(column)));
                canvas.write(names.indented(left.into()), label);
            }
        }
    }
}
