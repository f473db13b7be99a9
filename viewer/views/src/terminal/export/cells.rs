//! A terminal's cells as shapes. Blocks, lines and braille are drawn, since a font leaves gaps.

use rankscope_display::plot::{Drawing, Rgb, Shape};
use ratatui::buffer::Buffer;
use ratatui::style::Modifier;

use crate::terminal::palette::on_paper;
use crate::terminal::panels::messages::{BRAILLE, DOTS};

pub const CELL: (i32, i32) = (14, 28);
pub const INK: Rgb = [0x20; 3];
const PAPER: Rgb = [0xff; 3];
const FONT_SIZE: u32 = 27;

pub fn drawing(buffer: &Buffer) -> Drawing {
    let (mut grounds, mut marks) = (Vec::<(Shape, Rgb)>::new(), Vec::new());
    let used = buffer
        .area
        .positions()
        .filter(|&at| buffer[at].symbol() != " ")
        .map(|at| at.y + 1)
        .max()
        .unwrap_or(1);
    for at in buffer.area.positions() {
        let (cell, (left, top)) =
            (&buffer[at], (i32::from(at.x) * CELL.0, i32::from(at.y) * CELL.1));
        let (mut ink, mut ground) =
            (on_paper(cell.fg).unwrap_or(INK), on_paper(cell.bg).unwrap_or(PAPER));
        if cell.modifier.contains(Modifier::REVERSED) {
            (ink, ground) = (ground, ink);
        }
        let (right, bottom) = (left + CELL.0, top + CELL.1);
        match grounds.last_mut() {
            _ if ground == PAPER => {}
            Some((Shape::Box([_, corner]), colour))
                if *colour == ground && *corner == (left, bottom) =>
            {
                corner.0 = right
            }
            _ => grounds.push((Shape::Box([(left, top), (right, bottom)]), ground)),
        }
        let symbol = cell.symbol().chars().next().unwrap_or(' ');
        marks.extend(shapes(symbol, (left, top)).into_iter().map(|shape| (shape, ink)));
    }
    grounds.append(&mut marks);
    Drawing {
        pixels: (
            (i32::from(buffer.area.width) * CELL.0) as u32,
            (i32::from(used) * CELL.1 + CELL.1 / 2) as u32,
        ),
        shapes: grounds,
    }
}

fn shapes(symbol: char, (left, top): (i32, i32)) -> Vec<Shape> {
    let (right, bottom, middle) =
        (left + CELL.0, top + CELL.1, (left + CELL.0 / 2, top + CELL.1 / 2));
    let across = Shape::Line([(left, middle.1), (right, middle.1)], 1);
    match symbol {
        ' ' => Vec::new(),
        '▁'..='█' => vec![Shape::Box([
            (left, bottom - CELL.1 * (symbol as i32 - '▀' as i32) / 8),
            (right, bottom),
        ])],
        '▉'..='▏' => vec![Shape::Box([
            (left, top),
            (right - CELL.0 * (symbol as i32 - '█' as i32) / 8, bottom),
        ])],
        '─' => vec![across],
        '│' => vec![Shape::Line([(middle.0, top), (middle.0, bottom)], 1)],
        '┴' => vec![across, Shape::Line([(middle.0, top + CELL.1 / 5), middle], 1)],
        '\u{2800}'..='\u{28ff}' => (0..8)
            .filter(|dot| (symbol as u32 - BRAILLE) as u8 & DOTS[dot / 2][dot % 2] != 0)
            .map(|dot| {
                Shape::Dot(
                    (
                        left + CELL.0 * (1 + 2 * (dot as i32 % 2)) / 4,
                        top + CELL.1 * (1 + 2 * (dot as i32 / 2)) / 8,
                    ),
                    2,
                )
            })
            .collect(),
        _ => vec![Shape::Letter(symbol, (left, middle.1), FONT_SIZE)],
    }
}
