//! The timeline's bars, message lines and critical path, at a picture's resolution.

use rankscope_display::plot::{Rgb, Shape};
use rankscope_query::Grid;
use rankscope_trace::TraceError;

use super::cells::{CELL, INK};
use crate::terminal::Palette;
use crate::terminal::inks::Inks;
use crate::terminal::layout::TimelineLayout;
use crate::terminal::palette::on_paper;
use crate::terminal::panels::{messages, path};
use crate::terminal::scene::{Picture, PictureKey};
use crate::terminal::stack::Stack;

const PIXELS_PER_COLUMN: i32 = 2;
const PATH: Rgb = [0xff, 0x20, 0x20];

pub fn add(stack: &mut Stack, shapes: &mut Vec<(Shape, Rgb)>) -> Result<(), TraceError> {
    let mut panes = Vec::new();
    for pane in 0..stack.scenes.len() {
        let (view, scene) = (stack.view_of(pane), &mut stack.scenes[pane]);
        let (layout, (layer_key, layer)) = (TimelineLayout::of(&view, scene), scene.layer(&view));
        let grid = Grid {
            columns: layout.grid.columns * (CELL.0 / PIXELS_PER_COLUMN) as usize,
            ..layout.grid
        };
        let key = PictureKey {
            grid,
            shown: layout.shown.clone(),
            rows: scene.rows.key.clone(),
            layer: layer_key,
        };
        panes.push((Picture::of(&scene.subject, &scene.rows, &layer, &key)?, view, layout, grid));
    }
    let inks = Inks::new(
        &stack.view,
        Palette::Colours256,
        &Vec::from_iter(panes.iter().map(|pane| &pane.0)),
    );
    for ((picture, view, layout, grid), scene) in panes.iter().zip(&stack.scenes) {
        let (left, top) = (i32::from(layout.lanes.x) * CELL.0, i32::from(layout.lanes.y) * CELL.1);
        let (x, y) = (
            |column: usize| left + column as i32 * PIXELS_PER_COLUMN,
            |line: f64| top + (line * f64::from(CELL.1)) as i32,
        );
        let (paints, half) =
            (inks.of_classes(picture), f64::from(layout.bar_height()) / 2.0 - 0.04);
        for (row, strip) in layout.shown.clone().zip(&picture.strips) {
            let colours: Vec<_> = strip
                .shades
                .iter()
                .map(|shade| inks.paint(shade, &paints).style.bg.and_then(on_paper))
                .collect();
            let mut column = 0;
            for run in colours.chunk_by(PartialEq::eq) {
                let corners = [
                    (x(column), y(layout.middle(row) - half)),
                    (x(column + run.len()), y(layout.middle(row) + half)),
                ];
                shapes.extend(run[0].map(|colour| (Shape::Box(corners), colour)));
                column += run.len();
            }
        }
        let pixel =
            |[column, line]: [f64; 2]| (left + (column * f64::from(CELL.0)) as i32, y(line));
        for line in messages::lines(view, scene, layout) {
            shapes.push((Shape::Line(line.ends.map(pixel), 2), INK));
            shapes.extend(line.head.map(|_| (Shape::Dot(pixel(line.ends[1]), 5), INK)));
        }
        let rows = path::rows(view, scene, *grid);
        let (mut column, mut last) = (0, None);
        for run in rows.chunk_by(PartialEq::eq) {
            let level =
                run[0].filter(|row| layout.shown.contains(row)).map(|row| y(layout.middle(row)));
            shapes.extend(level.map(|level| {
                (Shape::Line([(x(column), level), (x(column + run.len()), level)], 6), PATH)
            }));
            shapes.extend(
                level
                    .zip(last)
                    .map(|(to, from)| (Shape::Line([(x(column), from), (x(column), to)], 2), PATH)),
            );
            (column, last) = (column + run.len(), level);
        }
    }
    let legend = crate::terminal::panels::legend::figure(&stack.view, &inks, &panes[0].2);
    shapes.extend(super::cells::drawing(&legend).shapes);
    Ok(())
}
