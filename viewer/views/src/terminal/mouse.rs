//! What a click, a drag or the wheel does.

use crossterm::event::MouseButton::{Left, Right};
use crossterm::event::MouseEvent;
use crossterm::event::MouseEventKind::{
    Down, Drag, ScrollDown, ScrollLeft, ScrollRight, ScrollUp, Up,
};
use rankscope_query::{Grid, Window};
use ratatui::layout::Position;

use super::keys::Action;
use super::layout::{ScreenLayout, TimelineLayout};
use super::panels::{findings, flame, header, histogram, matrix, profile};
use super::scene::Scene;
use super::update::Context;
use super::view::{Screen, View};
use super::zoom;

const WHEEL_ROWS: isize = 3;
/// A shorter drag is a click with an unsteady hand.
const LEAST_DRAG_COLUMNS: f64 = 1.5;

/// Moves the selection, and returns what else is to be done.
pub fn handle(view: &mut View, event: MouseEvent, context: Context) -> Option<Action> {
    let at = Position::new(event.column, event.row);
    let is_in_body = ScreenLayout::of(view, context.scene).body.contains(at);
    if view.screen == Screen::Timeline && (is_in_body || view.drag_from_ns.is_some()) {
        return timeline(view, event, at, context);
    }
    match event.kind {
        ScrollUp => Some(Action::Vertical(-1)),
        ScrollDown => Some(Action::Vertical(1)),
        Down(Left) => click(view, at, context.scene),
        _ => None,
    }
}

fn click(view: &mut View, at: Position, scene: &Scene) -> Option<Action> {
    let ScreenLayout { header, banner, body, .. } = ScreenLayout::of(view, scene);
    match view.screen {
        shown if header.contains(at) => {
            header::tab_at(header, at.x).filter(|&tab| tab != shown).map(Action::Show)
        }
        _ if banner.contains(at) => Some(Action::Show(Screen::Warnings)),
        Screen::Profile => select(view.item.top + profile::line_at(body, at)?, &mut view.item.row),
        Screen::Matrix => {
            select(matrix::heat_map(scene.matrix.value()?, body).cell_at(at)?, &mut view.cell)
        }
        Screen::Histogram => {
            select(histogram::Table::of(view, scene)?.cell_at(at)?, &mut view.cell)
        }
        Screen::Findings => select(findings::target_at(view, scene, at.y)?, &mut view.item.row),
        Screen::Flame => {
            let graph = flame::Graph::of(view, scene)?;
            let clicked = graph.node_at(at)?;
            view.flame.select(graph.flame.path(clicked));
            (clicked == graph.boxes.selected().node).then_some(Action::Open)
        }
        _ => None,
    }
}

/// A click on what is selected opens it.
fn select<T: PartialEq + Copy>(clicked: T, selected: &mut T) -> Option<Action> {
    (std::mem::replace(selected, clicked) == clicked).then_some(Action::Open)
}

fn timeline(view: &mut View, event: MouseEvent, at: Position, context: Context) -> Option<Action> {
    let Context { scene, bounds, .. } = context;
    let layout = TimelineLayout::of(view, scene);
    let column = f64::from(at.x) - f64::from(layout.bars.x) + 0.5;
    let time_ns = view.window.clamp(layout.grid.time_ns(column));
    let is_on_names = at.x < layout.bars.x;
    match event.kind {
        ScrollUp if is_on_names => return Some(Action::Vertical(-WHEEL_ROWS)),
        ScrollDown if is_on_names => return Some(Action::Vertical(WHEEL_ROWS)),
        ScrollUp | ScrollDown => {
            view.cursor_ns = time_ns;
            return Some(if event.kind == ScrollUp { Action::ZoomIn } else { Action::ZoomOut });
        }
        ScrollLeft => return Some(Action::Pan(-1)),
        ScrollRight => return Some(Action::Pan(1)),
        Down(Right) => return Some(Action::Revisit(-1)),
        Down(Left) | Drag(Left) if layout.overview.contains(at) && view.drag_from_ns.is_none() => {
            let whole = Grid { window: scene.subject.timeline.extent(), ..layout.grid };
            zoom::pan(view, whole.time_ns(column) - view.window.middle_ns(), bounds);
        }
        Down(Left) if at.y < layout.details.y => {
            if let Some(row) = layout.row_at(at.y) {
                (view.row.row, view.lane) = (row, scene.rows.all[row].lanes[0]);
            }
            if !is_on_names {
                (view.cursor_ns, view.drag_from_ns) = (time_ns, Some(time_ns));
            }
        }
        Drag(Left) if view.drag_from_ns.is_some() => view.cursor_ns = time_ns,
        Up(Left) => {
            let from_ns = view.drag_from_ns.take()?;
            let dragged = Window::new(from_ns.min(time_ns), from_ns.max(time_ns));
            if dragged.length_ns() as f64 >= LEAST_DRAG_COLUMNS * layout.grid.column_ns() {
                zoom::fit(view, dragged, bounds);
                view.cursor_ns = view.window.middle_ns();
            }
        }
        _ => {}
    }
    None
}
