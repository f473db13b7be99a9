//! Durations or sizes: a row for each rank, a column for each octave, and their sum above.

use std::ops::Range;

use rankscope_profile::histogram::{Bucket, Quantity, octave_start};
use rankscope_text::format::{bytes, nanoseconds, round_bytes, seconds};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::canvas::{column_chart, fill, heat_level, heat_scale, indented, put, write};
use crate::terminal::Palette;
use crate::terminal::layout::{Chrome, take_bottom, take_top};
use crate::terminal::scene::Scene;
use crate::terminal::view::View;
use crate::words::{self, counted};

const NAME_WIDTH: usize = 12;
const WIDEST_CELL: u16 = 12;
const TALLEST_CELL: u16 = 3;
/// A cell with less than this of the fullest gets only a dot.
const FAINT: f64 = 0.02;

pub struct Table {
    quantity: Quantity,
    /// The ranks of each row.
    pub groups: Vec<Vec<u32>>,
    pub octaves: Range<u32>,
    cells: Vec<Bucket>,
    /// The title, the sums, the octaves' names, the cells, and the selected cell.
    areas: [Rect; 5],
    cell_size: (u16, u16),
}

impl Table {
    /// `None` while it is being read.
    pub fn of(view: &View, scene: &Scene) -> Option<Self> {
        let (key, histogram) = scene.histogram.last().filter(|(key, _)| {
            key.2 == view.quantity && (key.0 == view.window || scene.subject.is_live)
        })?;
        let mut rest = Chrome::of(view, scene).body;
        let (title, foot, sums_height) =
            (take_top(&mut rest, 3), take_bottom(&mut rest, 3), rest.height / 4);
        rest = indented(rest, NAME_WIDTH);
        let (sums, names, octaves) =
            (take_top(&mut rest, sums_height), take_top(&mut rest, 1), histogram.octaves());
        let ranks: Vec<_> = (0..scene.subject.lanes().ranks() as u32)
            .filter(|&it| key.1.ranks.as_ref().is_none_or(|set| set.contains(it)))
            .collect();
        let per_row = ranks.len().div_ceil(rest.height.max(1).into()).max(1);
        let groups: Vec<_> = ranks.chunks(per_row).map(<[_]>::to_vec).collect();
        let mut cells = vec![Bucket::default(); groups.len() * octaves.len()];
        for (&(rank, octave), bucket) in &histogram.buckets {
            if let Ok(place) = ranks.binary_search(&rank.0) {
                cells[place / per_row * octaves.len() + (octave - octaves.start) as usize]
                    .add(bucket);
            }
        }
        let width =
            (rest.width.saturating_sub(1) / octaves.len().max(1) as u16).clamp(1, WIDEST_CELL);
        let cell_size = (width, (rest.height / groups.len().max(1) as u16).clamp(1, TALLEST_CELL));
        Some(Self {
            quantity: key.2,
            groups,
            octaves,
            cells,
            areas: [title, sums, names, rest, foot],
            cell_size,
        })
    }

    pub fn cell(&self, (row, column): (usize, usize)) -> Bucket {
        self.cells.get(row * self.octaves.len() + column).copied().unwrap_or_default()
    }

    pub fn cell_at(&self, at: Position) -> Option<(usize, usize)> {
        let (x, y) = (at.x.checked_sub(self.areas[3].x)?, at.y.checked_sub(self.areas[3].y)?);
        let cell = (usize::from(y / self.cell_size.1), usize::from(x / self.cell_size.0));
        (cell.0 < self.groups.len() && cell.1 < self.octaves.len()).then_some(cell)
    }

    /// Time says where a run went; of sizes, it is the number that tells.
    fn weight(&self, bucket: Bucket) -> f64 {
        if self.quantity == Quantity::MessageSize { bucket.count as f64 } else { bucket.sum }
    }

    fn bound(&self, octave: u32) -> String {
        let value = octave_start(octave);
        if self.quantity == Quantity::MessageSize {
            round_bytes(value)
        } else {
            nanoseconds(value.min(i64::MAX as u64) as i64)
        }
    }

    fn name(&self, row: usize) -> String {
        match self.groups[row][..] {
            [first, .., last] => format!("{first}-{last}"),
            _ => format!("rank {}", self.groups[row][0]),
        }
    }

    pub fn draw(&self, view: &View, palette: Palette, buffer: &mut Buffer) {
        let ([title, sums, names, plot, foot], (width, height)) = (self.areas, self.cell_size);
        let (heading, noun) = match self.quantity {
            Quantity::Computation => ("Computation between calls, by length", "burst"),
            Quantity::CallDuration => ("MPI calls, by duration", "call"),
            Quantity::MessageSize => ("Messages sent, by size", "message"),
        };
        let about = format!(
            "  {}{}",
            if self.cells.is_empty() { "none " } else { "" },
            words::window(view.window)
        );
        write(
            buffer,
            indented(title, 1),
            1,
            vec![heading.bold(), Span::styled(about, palette.muted())],
        );
        if self.cells.is_empty() {
            return;
        }
        let (columns, rows) = (0..self.octaves.len(), 0..self.groups.len());
        let totals: Vec<f64> = columns
            .clone()
            .map(|column| rows.clone().map(|row| self.weight(self.cell((row, column)))).sum())
            .collect();
        let (most, peak) = (
            totals.iter().copied().fold(1.0, f64::max),
            self.cells.iter().map(|&it| self.weight(it)).fold(1.0, f64::max),
        );
        write(
            buffer,
            Rect { x: 0, width: sums.x, ..sums },
            usize::from(sums.height.saturating_sub(1)),
            Line::styled("all ranks  ", palette.muted()).right_aligned(),
        );
        for column in columns {
            let x = plot.x + column as u16 * width;
            column_chart(
                buffer,
                Rect { x, width: width - u16::from(width > 2), ..sums }.intersection(sums),
                totals[column] / most,
                palette.chart(),
            );
            if column % 9_usize.div_ceil(width.into()) == 0 {
                let label = format!("▏{}", self.bound(self.octaves.start + column as u32));
                write(
                    buffer,
                    indented(names, usize::from(x - names.x)),
                    0,
                    Span::styled(label, palette.muted()),
                );
            }
            for row in rows.clone() {
                let (bucket, area) = (
                    self.cell((row, column)),
                    Rect::new(x, plot.y + row as u16 * height, width, height).intersection(plot),
                );
                if self.weight(bucket) >= FAINT * peak {
                    fill(buffer, area, palette.heat(heat_level(self.weight(bucket) / peak), false));
                } else if bucket.count > 0 {
                    write(
                        buffer,
                        area,
                        usize::from(height - 1) / 2,
                        Line::styled("·", palette.muted()).centered(),
                    );
                }
                if (row, column) == view.cell && !area.is_empty() && !view.is_figure {
                    put(
                        buffer,
                        (area.right() - 1, area.y + (height - 1) / 2),
                        ']',
                        Style::new().bold(),
                    );
                    put(buffer, (area.left(), area.y + (height - 1) / 2), '[', Style::new().bold());
                }
            }
        }
        for row in rows {
            let style = if row == view.cell.0 && !view.is_figure {
                palette.selected()
            } else {
                Style::new()
            };
            let name =
                Line::from(Span::styled(format!(" {} ", self.name(row)), style)).right_aligned();
            write(
                buffer,
                Rect { x: 0, width: plot.x.saturating_sub(1), ..plot },
                row * usize::from(height) + usize::from(height - 1) / 2,
                name,
            );
        }
        let (bucket, octave, is_size) = (
            self.cell(view.cell),
            self.octaves.start + view.cell.1 as u32,
            self.quantity == Quantity::MessageSize,
        );
        let place = format!(
            "{}, {} to {}",
            self.name(view.cell.0.min(self.groups.len() - 1)),
            self.bound(octave),
            self.bound(octave + 1)
        );
        let sum = if is_size { bytes(bucket.sum as u64) } else { seconds(bucket.sum / 1e9) };
        let found = format!("  {}, {sum} in all", counted(bucket.count, noun));
        write(
            buffer,
            indented(foot, 1),
            1,
            vec![Span::styled(place, palette.accent()), found.into()],
        );
        write(
            buffer,
            indented(foot, 1),
            2,
            heat_scale(
                palette,
                &if is_size { counted(peak as u64, noun) } else { seconds(peak / 1e9) },
            ),
        );
    }
}
