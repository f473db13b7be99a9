//! What each action does to the view. No I/O: all that it needs is in the scene.

use super::keys::Action;
use super::layout::{Chrome, TimelineLayout};
use super::panels::{page, profile};
use super::scene::Scene;
use super::view::{Grouping, Measure, Screen, Selection, View};
use super::zoom;

pub fn update(view: &mut View, action: Action, scene: &Scene) {
    match (action, view.screen) {
        (Action::Back, _) => show(view, view.tab),
        (Action::Show(screen), shown) if screen == shown => show(view, view.tab),
        (Action::Show(screen), _) => show(view, screen),
        (Action::NextTab, _) => {
            let at = Screen::TABS.iter().position(|&tab| tab == view.tab).unwrap_or(0);
            show(view, Screen::TABS[(at + 1) % Screen::TABS.len()]);
        }
        (_, Screen::Timeline) => timeline(view, action, scene),
        (_, Screen::Profile) => profile_table(view, action, scene),
        (_, Screen::Matrix) => matrix(view, action, scene),
        (_, Screen::Help | Screen::Warnings) => text_page(view, action, scene),
    }
}

/// Brings the selection back on screen after a change of size or screen.
pub fn settle(view: &mut View, scene: &Scene) {
    update(view, Action::Vertical(0), scene);
}

fn show(view: &mut View, screen: Screen) {
    view.screen = screen;
    view.page_top = 0;
    if Screen::TABS.contains(&screen) {
        view.tab = screen;
    }
}

fn rows_down(action: Action, page: usize) -> isize {
    match action {
        Action::Vertical(rows) => rows,
        Action::Page(pages) => pages * page as isize,
        _ => 0,
    }
}

fn timeline(view: &mut View, action: Action, scene: &Scene) {
    let facts = &scene.facts;
    let layout = TimelineLayout::of(view, facts);
    let spot = scene.cursor.as_ref().map(|cursor| &cursor.spot);
    match action {
        Action::Sideways(columns) => zoom::step(view, layout.grid, columns, facts.extent),
        Action::Pan(side) => zoom::pan(view, side * view.window.length_ns() / 4, facts.extent),
        Action::ZoomIn => zoom::scale(view, view.window.length_ns() / 2, facts.extent),
        Action::ZoomOut => zoom::scale(view, view.window.length_ns() * 2, facts.extent),
        Action::ZoomToRun => zoom::show(view, facts.run),
        Action::ZoomToAll => zoom::show(view, facts.extent),
        Action::ZoomToCursor => {
            if let Some(spot) = spot {
                zoom::frame(view, spot.extent, facts.extent);
            }
        }
        Action::NextCall | Action::PreviousCall => {
            let start_ns = spot.and_then(|spot| match action {
                Action::NextCall => spot.next_call_ns,
                _ => spot.previous_call_ns,
            });
            zoom::jump(view, start_ns.unwrap_or(view.cursor_ns), facts.extent);
        }
        Action::ToggleMessages => view.messages = !view.messages,
        Action::NextTracks => {
            let next = view.first_track.map_or(0, |_| layout.series.end);
            view.first_track = (next < facts.series.len()).then_some(next);
        }
        _ => {}
    }
    let visible = TimelineLayout::of(view, facts).visible_lanes;
    view.lane = view.lane.moved(rows_down(action, visible), facts.lanes.all().len(), visible);
}

fn profile_table(view: &mut View, action: Action, scene: &Scene) {
    if action == Action::ToggleGrouping {
        view.profile_row = Selection::default();
        view.grouping = match view.grouping {
            Grouping::Function => Grouping::Site,
            Grouping::Site => Grouping::Function,
        };
    }
    let rows = scene.profile.as_ref().map_or(0, |profile| match view.grouping {
        Grouping::Function => profile.functions.len(),
        Grouping::Site => profile.sites.len(),
    });
    let visible = profile::visible_rows(Chrome::of(view, &scene.facts).body);
    view.profile_row = view.profile_row.moved(rows_down(action, visible), rows, visible);
}

fn matrix(view: &mut View, action: Action, scene: &Scene) {
    if action == Action::ToggleMeasure {
        view.measure = match view.measure {
            Measure::Bytes => Measure::Count,
            Measure::Count => Measure::Bytes,
        };
    }
    let side = scene.matrix.as_ref().map_or(0, |(_, matrix)| matrix.side());
    let moved = |at: usize, by| at.saturating_add_signed(by).min(side.saturating_sub(1));
    let right = if let Action::Sideways(columns) = action { columns } else { 0 };
    let (row, column) = view.matrix_cell;
    view.matrix_cell = (moved(row, rows_down(action, side)), moved(column, right));
}

fn text_page(view: &mut View, action: Action, scene: &Scene) {
    let visible = usize::from(Chrome::of(view, &scene.facts).body.height);
    let last_top = page::lines(view, &scene.facts).len().saturating_sub(visible);
    view.page_top = view.page_top.saturating_add_signed(rows_down(action, visible)).min(last_top);
}
