//! A screen as a picture: its cells, and for the timeline a finer drawing of the lanes over them.

mod cells;
mod lanes;

use std::time::{Duration, Instant};

use rankscope_display::plot::Drawing;
use rankscope_trace::TraceError;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

use super::Palette;
use super::job::Workers;
use super::panels::{self, Status};
use super::stack::Stack;
use super::view::{RowKind, Screen, View};

const PAGE: Size = Size::new(110, 40);
const LONGEST_PAGE: u16 = 150;
const TIMELINE_WIDTH: u16 = 160;
/// The header, the axis, the legend and a warning.
const TIMELINE_FRAME: usize = 8;
/// With more rows than this, ranks share them.
const MOST_ROWS: usize = 96;

pub fn drawing(stack: &mut Stack, workers: &mut Workers) -> Result<Drawing, TraceError> {
    let mut figure = View { is_figure: true, size: PAGE, page_top: 0, ..stack.view.clone() };
    if matches!(figure.screen, Screen::Profile | Screen::Findings | Screen::Help | Screen::Warnings)
    {
        // A picture ends with its last line.
        figure.size.height = LONGEST_PAGE;
    } else if figure.screen == Screen::Timeline {
        stack.scenes.iter_mut().for_each(|scene| scene.arrange_rows(&stack.view));
        let rows = stack.scenes.iter().map(|scene| scene.rows.all.len()).max().unwrap_or(0);
        let lines =
            if rows > MOST_ROWS { MOST_ROWS } else { rows * (32 / rows.max(1)).clamp(1, 4) };
        let lines = if figure.rows == RowKind::Fitted {
            stack.scene().subject.lanes().ranks().clamp(16, MOST_ROWS)
        } else {
            lines
        };
        figure.rows = if rows > MOST_ROWS { RowKind::Fitted } else { figure.rows };
        let tracks = if stack.scene().subject.timeline.series().is_empty() { 0 } else { lines / 2 };
        figure.size = Size::new(
            TIMELINE_WIDTH,
            (TIMELINE_FRAME + (lines + 1) * stack.scenes.len() + tracks) as u16,
        );
    }
    let on_screen = std::mem::replace(&mut stack.view, figure);
    let drawing = draw(stack, workers);
    stack.view = on_screen;
    drawing
}

fn draw(stack: &mut Stack, workers: &mut Workers) -> Result<Drawing, TraceError> {
    loop {
        workers.pending.clear();
        stack.load(workers)?;
        if workers.pending.is_empty() {
            break;
        }
        workers.wait_until(Instant::now() + Duration::from_secs(1));
    }
    let mut buffer = Buffer::empty(Rect::from((Position::ORIGIN, stack.view.size)));
    panels::draw(stack, Palette::Colours256, &Status::default(), &mut buffer);
    let mut drawing = cells::drawing(&buffer);
    if stack.view.screen == Screen::Timeline {
        drawing.pixels.1 = u32::from(stack.view.size.height) * cells::CELL.1 as u32 + 10;
        lanes::add(stack, &mut drawing.shapes)?;
    }
    Ok(drawing)
}
