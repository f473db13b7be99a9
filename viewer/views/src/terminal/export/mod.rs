//! A screen as a picture: its cells, and for the timeline a finer drawing of the bars over them.

mod bars;
mod cells;

use std::time::{Duration, Instant};

use rankscope_display::plot::Drawing;
use rankscope_trace::TraceError;
use ratatui::layout::Size;

use super::draw;
use super::job::Workers;
use super::panels::footer::Status;
use super::panes::Panes;
use super::view::{RowKind, Screen, View};

const PAGE: Size = Size::new(110, 40);
const LONGEST_PAGE: u16 = 150;
const TIMELINE_WIDTH: u16 = 160;
/// The header, the axis, the legend and a warning.
const TIMELINE_FRAME: usize = 8;
/// With more rows than this, ranks share them.
const MOST_ROWS: usize = 96;

pub fn drawing(panes: &mut Panes, workers: &mut Workers) -> Result<Drawing, TraceError> {
    let mut figure = View { is_figure: true, size: PAGE, page_top: 0, ..panes.view.clone() };
    match figure.screen {
        Screen::Timeline => size_timeline(&mut figure, panes),
        Screen::Matrix | Screen::Histogram | Screen::Fit => {}
        // A picture ends with its last line.
        _ => figure.size.height = LONGEST_PAGE,
    }
    let on_screen = std::mem::replace(&mut panes.view, figure);
    let drawing = draw(panes, workers);
    panes.view = on_screen;
    drawing
}

fn size_timeline(figure: &mut View, panes: &mut Panes) {
    panes.scenes.iter_mut().for_each(|scene| scene.arrange_rows(&panes.view));
    let rows = panes.scenes.iter().map(|scene| scene.rows.all.len()).max().unwrap_or(0);
    let subject = &panes.scene().subject;
    let lines = match figure.rows {
        RowKind::Fitted => subject.lanes().ranks().clamp(16, MOST_ROWS),
        _ => rows.min(MOST_ROWS) * (32 / rows.max(1)).clamp(1, 4),
    };
    if rows > MOST_ROWS {
        figure.rows = RowKind::Fitted;
    }
    let charts = if subject.timeline.series().is_empty() { 0 } else { lines / 2 };
    let height = TIMELINE_FRAME + (lines + 1) * panes.scenes.len() + charts;
    figure.size = Size::new(TIMELINE_WIDTH, height as u16);
}

fn draw(panes: &mut Panes, workers: &mut Workers) -> Result<Drawing, TraceError> {
    loop {
        workers.pending.clear();
        panes.load(workers)?;
        if workers.pending.is_empty() {
            break;
        }
        workers.wait_until(Instant::now() + Duration::from_secs(1));
    }
    let View { size, screen, .. } = panes.view;
    let buffer = cells::drawn(size, |canvas| draw::screen(panes, &Status::default(), canvas));
    let height = match screen {
        Screen::Timeline => i32::from(size.height) * cells::HEIGHT + 10,
        _ => cells::used_height(&buffer),
    };
    let mut drawing = Drawing::new(i32::from(size.width) * cells::WIDTH, height);
    cells::add(&buffer, &mut drawing);
    if screen == Screen::Timeline {
        bars::add(panes, &mut drawing)?;
    }
    Ok(drawing)
}
