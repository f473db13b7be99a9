//! The timeline's bars, message lines and critical path, at a picture's resolution.

use itertools::Itertools;
use rankscope_display::plot::{Drawing, INK, Rgb};
use rankscope_query::Grid;
use rankscope_trace::TraceError;

use super::cells;
use crate::palette::{Palette, on_paper};
use crate::terminal::colour_key::ColourKey;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::panels::{legend, messages, path};
use crate::terminal::panes::Panes;

const PIXELS_PER_COLUMN: i32 = 2;
const PATH: Rgb = [0xff, 0x20, 0x20];

fn fine(grid: Grid) -> Grid {
    Grid { columns: grid.columns * (cells::WIDTH / PIXELS_PER_COLUMN) as usize, ..grid }
}

pub fn add(panes: &mut Panes, drawing: &mut Drawing) -> Result<(), TraceError> {
    let mut all_bars = Vec::new();
    for pane in 0..panes.scenes.len() {
        let (view, scene) = (panes.view_of(pane), &mut panes.scenes[pane]);
        all_bars.push(scene.read_bars(&view, fine(TimelineLayout::of(&view, scene).grid))?);
    }
    let colours = ColourKey::new(&panes.view, Palette::Colours256, &all_bars.iter().collect_vec());
    for ((view, scene), bars) in panes.all().zip(&all_bars) {
        let layout = TimelineLayout::of(&view, scene);
        let (left, top) = cells::corner(layout.bars);
        let x = |column: usize| left + column as i32 * PIXELS_PER_COLUMN;
        let y = |line: f64| top + (line * f64::from(cells::HEIGHT)) as i32;

        let paint = colours.painter(bars);
        let half = f64::from(layout.bar_height()) / 2.0 - 0.04;
        for (row, strip) in layout.shown.clone().zip(&bars.strips) {
            let (top, bottom) = (y(layout.middle(row) - half), y(layout.middle(row) + half));
            let grounds = strip.shades.iter().map(|shade| paint(shade).style.bg.and_then(on_paper));
            let mut column = 0;
            for (length, ground) in grounds.dedup_with_count() {
                if let Some(ground) = ground {
                    drawing.fill((x(column), top), (x(column + length), bottom), ground);
                }
                column += length;
            }
        }
        let pixel =
            |[column, line]: [f64; 2]| (left + (column * f64::from(cells::WIDTH)) as i32, y(line));
        for ([from, to], arrow) in messages::lines(&view, scene, &layout) {
            drawing.line(pixel(from), pixel(to), 2, INK);
            if arrow.is_some() {
                drawing.dot(pixel(to), 5, INK);
            }
        }
        let (mut column, mut last) = (0, None);
        for (length, row) in
            path::rows(&view, scene, fine(layout.grid)).into_iter().dedup_with_count()
        {
            let level =
                row.filter(|row| layout.shown.contains(row)).map(|row| y(layout.middle(row)));
            if let Some(level) = level {
                drawing.line((x(column), level), (x(column + length), level), 6, PATH);
            }
            if let Some((from, to)) = last.zip(level) {
                drawing.line((x(column), from), (x(column), to), 2, PATH);
            }
            (column, last) = (column + length, level);
        }
    }
    let area = TimelineLayout::of(&panes.view_of(0), &panes.scenes[0]).legend;
    let legend =
        cells::drawn(panes.view.size, |canvas| legend::draw(&panes.view, &colours, area, canvas));
    cells::add(&legend, drawing);
    Ok(())
}
