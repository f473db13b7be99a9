//! A terminal's cells as shapes. Blocks, lines and braille are drawn, since a font leaves gaps.

use itertools::{Itertools, iproduct};
use rankscope_display::plot::{Drawing, INK, Pixel, Rgb};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Rect, Size};
use ratatui::style::Modifier;

use crate::palette::{PAPER, Palette, on_paper};
use crate::terminal::panels::canvas::Canvas;
use crate::terminal::panels::messages::{BRAILLE, DOTS};

/// Of a cell, in pixels.
pub const WIDTH: i32 = 14;
pub const HEIGHT: i32 = 28;
const FONT_SIZE: u32 = 27;

pub fn drawn(size: Size, draw: impl FnOnce(&mut Canvas)) -> Buffer {
    let mut buffer = Buffer::empty(Rect::from((Position::ORIGIN, size)));
    draw(&mut Canvas { buffer: &mut buffer, palette: Palette::Colours256 });
    buffer
}

/// In pixels, with a margin.
pub fn used_height(buffer: &Buffer) -> i32 {
    let last = buffer.area.positions().filter(|&at| buffer[at].symbol() != " ").last();
    (last.map_or(0, |at| i32::from(at.y)) + 1) * HEIGHT + HEIGHT / 2
}

pub fn corner(at: impl Into<Position>) -> Pixel {
    let Position { x, y } = at.into();
    (i32::from(x) * WIDTH, i32::from(y) * HEIGHT)
}

/// The ink and the ground.
fn colours(cell: &Cell) -> (Rgb, Rgb) {
    let (ink, ground) = (on_paper(cell.fg).unwrap_or(INK), on_paper(cell.bg).unwrap_or(PAPER));
    if cell.modifier.contains(Modifier::REVERSED) { (ground, ink) } else { (ink, ground) }
}

pub fn add(buffer: &Buffer, drawing: &mut Drawing) {
    for row in buffer.area.rows() {
        let mut x = 0;
        for (length, ground) in row.positions().map(|at| colours(&buffer[at]).1).dedup_with_count()
        {
            if ground != PAPER {
                drawing.fill(corner((x, row.y)), corner((x + length as u16, row.y + 1)), ground);
            }
            x += length as u16;
        }
    }
    for at in buffer.area.positions() {
        let symbol = buffer[at].symbol().chars().next().unwrap_or(' ');
        add_symbol(symbol, corner(at), colours(&buffer[at]).0, drawing);
    }
}

fn add_symbol(symbol: char, (left, top): Pixel, ink: Rgb, drawing: &mut Drawing) {
    let (right, bottom) = (left + WIDTH, top + HEIGHT);
    let (x, y) = (left + WIDTH / 2, top + HEIGHT / 2);
    let eighths = |first: char, whole: i32| whole * (symbol as i32 - first as i32) / 8;
    match symbol {
        ' ' => {}
        '▁'..='█' => drawing.fill((left, bottom - eighths('▀', HEIGHT)), (right, bottom), ink),
        '▉'..='▏' => drawing.fill((left, top), (right - eighths('█', WIDTH), bottom), ink),
        '─' => drawing.line((left, y), (right, y), 1, ink),
        '│' => drawing.line((x, top), (x, bottom), 1, ink),
        '┴' => {
            drawing.line((left, y), (right, y), 1, ink);
            drawing.line((x, top + HEIGHT / 5), (x, y), 1, ink);
        }
        '\u{2800}'..='\u{28ff}' => {
            for (row, column) in iproduct!(0..4, 0..2) {
                if (symbol as u32 - BRAILLE) as u8 & DOTS[row as usize][column as usize] != 0 {
                    let x = left + WIDTH * (1 + 2 * column) / 4;
                    drawing.dot((x, top + HEIGHT * (1 + 2 * row) / 8), 2, ink);
                }
            }
        }
        _ => drawing.letter(symbol, (left, y), FONT_SIZE, ink),
    }
}
