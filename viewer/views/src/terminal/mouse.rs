//! What a click, a drag or the wheel does.

use crossterm::event::MouseEventKind::{
    Down, Drag, ScrollDown, ScrollLeft, ScrollRight, ScrollUp, Up,
};
use crossterm::event::{MouseButton, MouseEvent};
use rankscope_query::{Grid, Window};
use ratatui::layout::Position;

use super::keys::Action;
use super::layout::{Chrome, TimelineLayout};
use super::panels::{chrome, findings, histogram, matrix, profile};
use super::update::Stage;
use super::view::{Screen, View};
use super::zoom;

const WHEEL_ROWS: isize = 3;
/// A shorter drag is a click with an unsteady hand.
const LEAST_DRAG_COLUMNS: f64 = 1.5;

/// Moves the selection, and returns what else is to be done.
pub fn handle(view: &mut View, event: MouseEvent, stage: &Stage) -> Option<Action> {
    let (at, areas) = (Position::new(event.column, event.row), Chrome::of(view, stage.scene));
    if view.screen == Screen::Timeline && (areas.body.contains(at) || view.drag_from_ns.is_some()) {
        return timeline(view, event, at, stage);
    }
    match (event.kind, view.screen) {
        (ScrollUp, _) => return Some(Action::Vertical(-1)),
        (ScrollDown, _) => return Some(Action::Vertical(1)),
        (kind, _) if kind != Down(MouseButton::Left) => {}
        _ if areas.header.contains(at) => {
            return chrome::tab_at(areas.header, at.x)
                .filter(|&tab| tab != view.screen)
                .map(Action::Show);
        }
        _ if areas.banner.contains(at) => return Some(Action::Show(Screen::Warnings)),
        (_, Screen::Profile) => {
            let row = view.item.top + profile::line_at(areas.body, at)?;
            return select(&mut view.item.row, row);
        }
        (_, Screen::Matrix) => {
            view.cell = matrix::cell_at(stage.scene.matrix.value()?, areas.body, at)?
        }
        (_, Screen::Histogram) => {
            let cell = histogram::Table::of(view, stage.scene)?.cell_at(at)?;
            return select(&mut view.cell, cell);
        }
        (_, Screen::Findings) => {
            let target = findings::target_at(view, stage.scene, at)?;
            return select(&mut view.item.row, target);
        }
        _ => {}
    }
    None
}

/// A click on what is selected opens it.
fn select<T: PartialEq + Copy>(selected: &mut T, clicked: T) -> Option<Action> {
    (std::mem::replace(selected, clicked) == clicked).then_some(Action::Open)
}

fn timeline(view: &mut View, event: MouseEvent, at: Position, stage: &Stage) -> Option<Action> {
    let layout = TimelineLayout::of(view, stage.scene);
    let column = f64::from(at.x) - f64::from(layout.lanes.x) + 0.5;
    let (time_ns, is_on_names) =
        (view.window.clamp(layout.grid.time_ns(column)), at.x < layout.lanes.x);
    match event.kind {
        ScrollUp if is_on_names => return Some(Action::Vertical(-WHEEL_ROWS)),
        ScrollDown if is_on_names => return Some(Action::Vertical(WHEEL_ROWS)),
        ScrollUp | ScrollDown => {
            view.cursor_ns = time_ns;
            return Some(if event.kind == ScrollUp { Action::ZoomIn } else { Action::ZoomOut });
        }
        ScrollLeft => return Some(Action::Pan(-1)),
        ScrollRight => return Some(Action::Pan(1)),
        Down(MouseButton::Right) => return Some(Action::Revisit(-1)),
        Down(MouseButton::Left) | Drag(MouseButton::Left)
            if layout.overview.contains(at) && view.drag_from_ns.is_none() =>
        {
            let middle_ns = Grid { window: stage.scene.subject.timeline.extent(), ..layout.grid }
                .time_ns(column);
            zoom::pan(view, middle_ns - view.window.middle_ns(), stage.bounds);
        }
        Down(MouseButton::Left) if at.y < layout.details.y => {
            if (layout.lanes.top()..layout.lanes.bottom()).contains(&at.y) {
                view.row.row =
                    layout.shown.start + usize::from((at.y - layout.lanes.y) / layout.lane_height);
                view.lane = stage.scene.rows.all[view.row.row].lanes[0];
            }
            if !is_on_names {
                (view.cursor_ns, view.drag_from_ns) = (time_ns, Some(time_ns));
            }
        }
        Drag(MouseButton::Left) if view.drag_from_ns.is_some() => view.cursor_ns = time_ns,
        Up(MouseButton::Left) => {
            let from_ns = view.drag_from_ns.take()?;
            let dragged = Window::new(from_ns.min(time_ns), from_ns.max(time_ns));
            if dragged.length_ns() as f64 >= LEAST_DRAG_COLUMNS * layout.grid.column_ns() {
                zoom::fit(view, dragged, stage.bounds);
                view.cursor_ns = view.window.middle_ns();
            }
        }
        _ => {}
    }
    None
}
