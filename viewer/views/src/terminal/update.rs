//! What each action does to the view. No I/O: all that it needs is in the scene.

use rankscope_query::Window;
use rankscope_query::filter::Filter;
use rankscope_timeline::{Colouring, Position};

use super::keys::Action;
use super::layout::{Chrome, TimelineLayout};
use super::panels::{findings, histogram, page, profile};
use super::scene::{Jump, Scene};
use super::view::{Choice, Grouping, Screen, Selection, Summary, View};
use super::zoom;

/// What an action leaves to the viewer.
pub enum Sequel {
    Jump(Jump),
    Say(&'static str),
}

/// `bounds` is all the time that can be shown, and `run` the part without start-up and shutdown.
pub struct Stage<'a> {
    pub scene: &'a Scene,
    pub bounds: Window,
    pub run: Window,
}

pub fn update(view: &mut View, action: Action, stage: &Stage) -> Option<Sequel> {
    match (action, view.screen) {
        (Action::Back, _) => show(view, view.tab),
        (Action::Show(screen), shown) if screen == shown => show(view, view.tab),
        (Action::Show(screen), _) => show(view, screen),
        (Action::NextTab(by), _) => {
            let at = Screen::TABS.iter().position(|&tab| tab == view.tab).unwrap_or(0);
            show(
                view,
                Screen::TABS
                    [(at + Screen::TABS.len()).saturating_add_signed(by) % Screen::TABS.len()],
            );
        }
        (_, Screen::Timeline) => return timeline(view, action, stage),
        (_, Screen::Profile) => return profile_table(view, action, stage.scene),
        (_, Screen::Matrix) => matrix(view, action, stage.scene),
        (_, Screen::Histogram) => histogram_cells(view, action, stage),
        (_, Screen::Findings) => finding_list(view, action, stage),
        (_, Screen::Fit | Screen::Help | Screen::Warnings) => scroll(view, action, stage.scene),
    }
    None
}

/// Brings the selection back within what there is, after any change.
pub fn settle(view: &mut View, stage: &Stage) {
    let (rows, visible) = (&stage.scene.rows, TimelineLayout::of(view, stage.scene).shown.len());
    if rows.all.get(view.row.row).is_none_or(|row| !row.lanes.contains(&view.lane)) {
        view.row.row = rows.of_lane(view.lane).unwrap_or(view.row.row);
    }
    view.row = view.row.moved(0, rows.all.len(), visible);
    if let Some(row) = rows.all.get(view.row.row).filter(|row| !row.lanes.contains(&view.lane)) {
        view.lane = row.lanes[0];
    }
    update(view, Action::Vertical(0), stage);
}

pub fn show(view: &mut View, screen: Screen) {
    if Screen::TABS.contains(&screen) && std::mem::replace(&mut view.tab, screen) != screen {
        (view.item, view.cell) = Default::default();
    }
    (view.screen, view.page_top) = (screen, 0);
}

/// Rows that hide the lane are shown again.
pub fn go_to(view: &mut View, (lane, time_ns): Position, stage: &Stage) {
    if stage.scene.rows.of_lane(lane).is_none() {
        view.filter = Filter::default();
    }
    view.lane = lane;
    zoom::jump(view, time_ns, stage.bounds);
    show(view, Screen::Timeline);
}

pub fn search(view: &View, forwards: bool) -> Sequel {
    let (filter, shown) = (view.search.clone(), view.filter.ranks.clone());
    match filter.is_empty() {
        true => Sequel::Say("Search with / first."),
        false => Sequel::Jump(Jump::Search {
            filter,
            shown,
            from: (view.lane, view.cursor_ns),
            forwards,
        }),
    }
}

fn rows_down(action: Action, page: usize) -> isize {
    match action {
        Action::Vertical(rows) => rows,
        Action::Page(pages) => pages * page as isize,
        _ => 0,
    }
}

fn timeline(view: &mut View, action: Action, stage: &Stage) -> Option<Sequel> {
    let Stage { scene, bounds, run } = *stage;
    let (layout, cursor) = (TimelineLayout::of(view, scene), scene.cursor.value());
    match action {
        Action::Sideways(columns) => zoom::step(view, layout.grid, columns, bounds),
        Action::Pan(side) => zoom::pan(view, side * view.window.length_ns() / 4, bounds),
        Action::ZoomIn => zoom::scale(view, view.window.length_ns() / 2, bounds),
        Action::ZoomOut => zoom::scale(view, view.window.length_ns() * 2, bounds),
        Action::ZoomToRun => zoom::show(view, run),
        Action::ZoomToAll => zoom::show(view, bounds),
        Action::ZoomToCursor => zoom::frame(view, cursor?.spot.extent, bounds),
        Action::NextCall => zoom::jump(view, cursor?.spot.next_call_ns?, bounds),
        Action::PreviousCall => zoom::jump(view, cursor?.spot.previous_call_ns?, bounds),
        Action::OtherEnd => match (cursor?.wait, cursor?.spot.call) {
            (Some(wait), _) => go_to(view, (wait.partner, wait.during.end_ns), stage),
            (_, Some(call)) => return Some(Sequel::Jump(Jump::OtherEnd(call.into()))),
            _ => return Some(Sequel::Say("Put the cursor on a call first: n goes to the next.")),
        },
        Action::NextMatch { forwards } => return Some(search(view, forwards)),
        Action::NextColouring(by) => view.colouring = view.colouring.stepped(by),
        Action::NextRows(by) => view.rows = view.rows.stepped(by),
        Action::NextSummary => view.summary = view.summary.stepped(1),
        Action::ToggleMessages => view.hides_messages ^= true,
        Action::TogglePath => view.shows_path ^= true,
        Action::ToggleSource => view.shows_source ^= true,
        Action::Toggle => view.shows_letters ^= true,
        Action::NextTracks => {
            view.first_track = if layout.series.is_empty() { 0 } else { layout.series.end }
        }
        _ => {
            let moved = view.row.moved(
                rows_down(action, layout.shown.len()),
                scene.rows.all.len(),
                layout.shown.len(),
            );
            if std::mem::replace(&mut view.row, moved).row != moved.row {
                view.lane = scene.rows.all[moved.row].lanes[0];
            }
        }
    }
    None
}

fn profile_table(view: &mut View, action: Action, scene: &Scene) -> Option<Sequel> {
    if action == Action::Toggle {
        (view.item, view.grouping) = (Selection::default(), view.grouping.stepped(1));
    }
    let profile = scene.profile.value()?;
    let rows = if view.grouping == Grouping::Function {
        profile.functions.len()
    } else {
        profile.sites.len()
    };
    let visible = profile::visible_rows(Chrome::of(view, scene).body);
    view.item = view.item.moved(rows_down(action, visible), rows, visible);
    if action != Action::Open {
        return None;
    }
    let (function, site) = match view.grouping {
        Grouping::Function => (profile.functions.get(view.item.row)?.name, None),
        Grouping::Site => {
            profile.sites.get(view.item.row).map(|row| (row.function, row.site.as_deref()))?
        }
    };
    view.search = format!("{function} {}", site.unwrap_or_default()).parse().ok()?;
    let from = (0, view.window.start_ns - 1);
    Some(Sequel::Jump(Jump::Search {
        filter: view.search.clone(),
        shown: view.filter.ranks.clone(),
        from,
        forwards: true,
    }))
}

fn move_cell(view: &mut View, action: Action, (rows, columns): (usize, usize)) {
    let moved =
        |at: usize, by, count: usize| at.saturating_add_signed(by).min(count.saturating_sub(1));
    let right = if let Action::Sideways(columns) = action { columns } else { 0 };
    view.cell =
        (moved(view.cell.0, rows_down(action, rows), rows), moved(view.cell.1, right, columns));
}

fn matrix(view: &mut View, action: Action, scene: &Scene) {
    if action == Action::Toggle {
        view.measure = view.measure.stepped(1);
    }
    if let Some(matrix) = scene.matrix.value() {
        move_cell(view, action, (matrix.side(), matrix.side()));
    }
}

fn histogram_cells(view: &mut View, action: Action, stage: &Stage) {
    if action == Action::Toggle {
        view.quantity = view.quantity.stepped(1);
    }
    let Some(table) = histogram::Table::of(view, stage.scene) else { return };
    move_cell(view, action, (table.groups.len(), table.octaves.len()));
    if let Some((_, rank, thread, during)) =
        table.cell(view.cell).example.filter(|_| action == Action::Open)
    {
        let lane = stage.scene.subject.lanes().of_rank(rank).start + thread as usize;
        if during.length_ns() > 1 {
            zoom::frame(view, during, stage.bounds);
        }
        go_to(view, (lane, during.middle_ns()), stage);
    }
}

fn finding_list(view: &mut View, action: Action, stage: &Stage) {
    let targets = findings::targets(stage.scene);
    let before = view.item.row;
    // The arrows select while the selection is on screen, and scroll beyond the list.
    if matches!(action, Action::Vertical(_)) && findings::is_selection_visible(view, stage.scene) {
        view.item = view.item.moved(rows_down(action, 1), targets.len(), usize::MAX);
    }
    match targets.get(view.item.row) {
        Some(&(position, during, shows_causes)) if action == Action::Open => {
            let margin_ns = during.length_ns() / 4;
            zoom::fit(
                view,
                Window::new(during.start_ns - margin_ns, during.end_ns + margin_ns),
                stage.bounds,
            );
            view.colouring = if shows_causes { Colouring::WaitCause } else { Colouring::Site };
            view.summary = Summary::Dominant;
            go_to(view, position, stage);
        }
        _ if view.item.row != before => {
            view.page_top = findings::top_for_selection(view, stage.scene)
        }
        _ => scroll(view, action, stage.scene),
    }
}

fn scroll(view: &mut View, action: Action, scene: &Scene) {
    let visible = usize::from(page::area(view, scene).height);
    let last_top = page::lines(view, scene, super::Palette::NoColour).len().saturating_sub(visible);
    view.page_top = view.page_top.saturating_add_signed(rows_down(action, visible)).min(last_top);
}
