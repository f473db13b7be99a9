//! What each action does to the view. No I/O: all that it needs is in the scene.

use rankscope_query::Window;
use rankscope_query::filter::Filter;
use rankscope_timeline::{Colouring, Position};
use rankscope_trace::Rank;

use super::keys::Action;
use super::layout::{self, TimelineLayout};
use super::panels::{findings, flame, histogram, page, profile};
use super::scene::{Jump, Scene};
use super::view::{
    Aggregate, FlameOf, FlameView, Grouping, Screen, Selection, View, step, step_among,
};
use super::{flames, zoom};
use crate::palette::Palette;

/// What an action leaves to the viewer.
pub enum FollowUp {
    Jump(Jump),
    Say(&'static str),
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub scene: &'a Scene,
    /// All the time that can be shown.
    pub bounds: Window,
    /// The part without start-up and shutdown.
    pub run: Window,
}

pub fn update(view: &mut View, action: Action, context: Context) -> Option<FollowUp> {
    match (action, view.screen) {
        (Action::Back, _) => show(view, view.tab),
        (Action::Show(screen), shown) if screen == shown => show(view, view.tab),
        (Action::Show(screen), _) => show(view, screen),
        (Action::NextTab(by), _) => show(view, step_among(&Screen::TABS, view.tab, by)),
        (_, Screen::Timeline) => return timeline(view, action, context),
        (_, Screen::Profile) => return profile_table(view, action, context.scene),
        (_, Screen::Matrix) => matrix(view, action, context.scene),
        (_, Screen::Histogram) => histogram_cells(view, action, context),
        (_, Screen::Findings) => finding_list(view, action, context),
        (_, Screen::Flame) => return flame_graph(view, action, context.scene),
        (_, Screen::Fit | Screen::Help | Screen::Warnings) => scroll(view, action, context.scene),
    }
    None
}

/// Brings the selection back within what there is, after any change.
pub fn settle(view: &mut View, context: Context) {
    let rows = &context.scene.rows;
    let visible = TimelineLayout::of(view, context.scene).shown.len();
    if rows.all.get(view.row.row).is_none_or(|row| !row.lanes.contains(&view.lane)) {
        view.row.row = rows.of_lane(view.lane).unwrap_or(view.row.row);
    }
    view.row = view.row.moved(0, rows.all.len(), visible);
    if let Some(row) = rows.all.get(view.row.row).filter(|row| !row.lanes.contains(&view.lane)) {
        view.lane = row.lanes[0];
    }
    update(view, Action::Vertical(0), context);
}

fn show(view: &mut View, screen: Screen) {
    if Screen::TABS.contains(&screen) && std::mem::replace(&mut view.tab, screen) != screen {
        (view.item, view.cell) = Default::default();
    }
    (view.screen, view.page_top) = (screen, 0);
}

/// Rows that hide the lane are shown again.
pub fn go_to(view: &mut View, (lane, time_ns): Position, context: Context) {
    if context.scene.rows.of_lane(lane).is_none() {
        view.filter = Filter::default();
    }
    view.lane = lane;
    zoom::jump(view, time_ns, context.bounds);
    show(view, Screen::Timeline);
}

pub fn search(view: &View, from: Position, forwards: bool) -> FollowUp {
    if view.search.is_empty() {
        return FollowUp::Say("Search with / first.");
    }
    let (filter, shown) = (view.search.clone(), view.filter.ranks.clone());
    FollowUp::Jump(Jump::Search { filter, shown, from, forwards })
}

fn rows_down(action: Action, page: usize) -> isize {
    match action {
        Action::Vertical(rows) => rows,
        Action::Page(pages) => pages * page as isize,
        _ => 0,
    }
}

fn timeline(view: &mut View, action: Action, context: Context) -> Option<FollowUp> {
    let Context { scene, bounds, run } = context;
    let TimelineLayout { grid, shown, series, .. } = TimelineLayout::of(view, scene);
    let cursor = scene.cursor.value();
    match action {
        Action::Sideways(columns) => zoom::step(view, grid, columns, bounds),
        Action::Pan(side) => zoom::pan(view, side * view.window.length_ns() / 4, bounds),
        Action::ZoomIn => zoom::scale(view, view.window.length_ns() / 2, bounds),
        Action::ZoomOut => zoom::scale(view, view.window.length_ns() * 2, bounds),
        Action::ZoomToRun => zoom::show(view, run),
        Action::ZoomToAll => zoom::show(view, bounds),
        Action::ZoomToCursor => zoom::frame(view, cursor?.spot.extent, bounds),
        Action::NextCall => zoom::jump(view, cursor?.spot.next_call_ns?, bounds),
        Action::PreviousCall => zoom::jump(view, cursor?.spot.previous_call_ns?, bounds),
        Action::OtherEnd => match (cursor?.wait, cursor?.spot.call) {
            (Some(wait), _) => go_to(view, (wait.partner, wait.during.end_ns), context),
            (_, Some(call)) => return Some(FollowUp::Jump(Jump::OtherEnd(call.into()))),
            _ => return Some(FollowUp::Say("Put the cursor on a call first: n goes to the next.")),
        },
        Action::NextMatch(by) => return Some(search(view, view.position(), by > 0)),
        Action::NextColouring(by) => step(&mut view.colouring, by),
        Action::ToggleCode if !scene.subject.timeline.has_samples() => {
            return Some(FollowUp::Say(flame::NO_SAMPLES));
        }
        Action::ToggleCode if view.colouring == Colouring::Code => {
            view.colouring = Colouring::State
        }
        Action::ToggleCode => view.colouring = Colouring::Code,
        Action::NextRows(by) => step(&mut view.rows, by),
        Action::NextAggregate => step(&mut view.summary, 1),
        Action::ToggleMessages => view.hides_messages ^= true,
        Action::TogglePath => view.shows_path ^= true,
        Action::ToggleSource => view.shows_source ^= true,
        Action::Toggle => view.shows_letters ^= true,
        Action::NextCharts => view.first_chart = if series.is_empty() { 0 } else { series.end },
        _ => {
            let by = rows_down(action, shown.len());
            let moved = view.row.moved(by, scene.rows.all.len(), shown.len());
            if std::mem::replace(&mut view.row, moved).row != moved.row {
                view.lane = scene.rows.all[moved.row].lanes[0];
            }
        }
    }
    None
}

fn profile_table(view: &mut View, action: Action, scene: &Scene) -> Option<FollowUp> {
    if action == Action::Toggle {
        view.item = Selection::default();
        step(&mut view.grouping, 1);
    }
    let profile = scene.profile.value()?;
    let rows = profile::rows(view, profile);
    let visible = profile::visible_rows(layout::body(view, scene));
    view.item = view.item.moved(rows_down(action, visible), rows, visible);
    if action != Action::Open {
        return None;
    }
    let (function, site) = match view.grouping {
        Grouping::Site => {
            profile.sites.get(view.item.row).map(|row| (row.function, row.site.as_deref()))?
        }
        Grouping::Function => (profile.functions.get(view.item.row)?.name, None),
        Grouping::Code => {
            let (function, flame) =
                (profile.code.rows.get(view.item.row)?.function, &profile.code.flame);
            let places =
                flame.nodes().iter().enumerate().filter(|(_, node)| node.function == function);
            let (node, _) = places.max_by_key(|(_, node)| (node.own.ns, node.total.ns))?;
            let selected = flame.path(node);
            let zoom = selected[..selected.len().saturating_sub(1)].to_vec();
            view.flame = FlameView { zoom, selected, ..FlameView::default() };
            show(view, Screen::Flame);
            return None;
        }
        Grouping::File => return None,
    };
    view.search = format!("{function} {}", site.unwrap_or_default()).parse().ok()?;
    Some(search(view, (0, view.window.start_ns - 1), true))
}

fn move_cell(view: &mut View, action: Action, rows: usize, columns: usize) {
    let moved = |at: usize, by, count: usize| at.saturating_add_signed(by).min(count.max(1) - 1);
    let right = if let Action::Sideways(columns) = action { columns } else { 0 };
    let (row, column) = view.cell;
    view.cell = (moved(row, rows_down(action, rows), rows), moved(column, right, columns));
}

fn matrix(view: &mut View, action: Action, scene: &Scene) {
    match action {
        Action::Toggle => step(&mut view.measure, 1),
        Action::NextColouring(by) => step(&mut view.transfers, by),
        _ => {}
    }
    if let Some(matrix) = scene.matrix.value() {
        move_cell(view, action, matrix.side(), matrix.side());
    }
}

fn histogram_cells(view: &mut View, action: Action, context: Context) {
    if action == Action::Toggle {
        step(&mut view.quantity, 1);
    }
    let Some(table) = histogram::Table::of(view, context.scene) else { return };
    move_cell(view, action, table.groups.len(), table.octaves.len());
    if let (Action::Open, Some((_, rank, thread, during))) =
        (action, table.bucket(view.cell).example)
    {
        let lane = context.scene.subject.lanes().of_rank(rank).start + thread as usize;
        if during.length_ns() > 1 {
            zoom::frame(view, during, context.bounds);
        }
        go_to(view, (lane, during.middle_ns()), context);
    }
}

fn finding_list(view: &mut View, action: Action, context: Context) {
    let Context { scene, bounds, .. } = context;
    let list = findings::List::of(view, scene, Palette::NoColour);
    let before = view.item.row;
    // The arrows select while the selection is on screen, and scroll beyond the list.
    if let (Action::Vertical(by), Some(selected)) = (action, list.targets.get(before))
        && selected.lines.start >= view.page_top
    {
        view.item = view.item.moved(by, list.targets.len(), usize::MAX);
    }
    match list.targets.get(view.item.row) {
        Some(target) if action == Action::Open => {
            zoom::fit(view, target.during.widened(target.during.length_ns() / 4), bounds);
            view.colouring =
                if target.shows_waits { Colouring::WaitCause } else { Colouring::Site };
            view.summary = Aggregate::Dominant;
            go_to(view, target.position, context);
        }
        Some(target) if view.item.row != before => {
            let least_top =
                target.lines.end.saturating_sub(layout::body(view, scene).height.into());
            let top = view.page_top.max(least_top).min(target.lines.start);
            view.page_top = if view.item.row == 0 { 0 } else { top };
        }
        _ => scroll(view, action, scene),
    }
}

fn flame_graph(view: &mut View, action: Action, scene: &Scene) -> Option<FollowUp> {
    let (subject, of) = (&scene.subject, view.flame.of);
    let chosen = || subject.ranks(&view.filter.ranks);
    match action {
        Action::ToggleSource => view.shows_source ^= true,
        Action::Toggle if of == FlameOf::ChosenRanks => view.flame.of = FlameOf::Rank,
        Action::Toggle => view.flame.of = FlameOf::ChosenRanks,
        Action::NextDifference => {
            view.flame.of = match of {
                FlameOf::ChosenRanks | FlameOf::Rank if view.panes > 1 => FlameOf::Runs,
                FlameOf::Ranks => FlameOf::ChosenRanks,
                _ if chosen().len() > 1 => FlameOf::Ranks,
                FlameOf::Runs => FlameOf::ChosenRanks,
                _ => return Some(FollowUp::Say("A difference needs two ranks, or two traces.")),
            }
        }
        Action::NextRank(_) if matches!(of, FlameOf::ChosenRanks | FlameOf::Runs) => {
            view.flame.of = FlameOf::Rank;
        }
        Action::NextRank(by) => {
            let [own, _] = flames::ranks(view, subject)?;
            view.lane = subject.lanes().of_rank(step_among(&chosen(), own, by)).start;
        }
        Action::NextOtherRank(by) => {
            let [own, other] = flames::ranks(view, subject)?;
            let others = Vec::from_iter(chosen().into_iter().filter(|&rank| rank != own));
            let by = if of == FlameOf::Ranks { by } else { 0 };
            let Rank(next) = others.first().map(|_| step_among(&others, other, by))?;
            (view.flame.of, view.flame.other_rank) = (FlameOf::Ranks, Some(next));
        }
        Action::Vertical(0) => {}
        _ => flame_boxes(view, action, scene)?,
    }
    None
}

fn flame_boxes(view: &mut View, action: Action, scene: &Scene) -> Option<()> {
    let flame::Graph { flame, boxes, source, .. } = flame::Graph::of(view, scene)?;
    let (nodes, top, selected) = (flame.nodes(), boxes.all[0].node, boxes.selected().node);
    let is_drawn = |node: &usize| boxes.all.iter().any(|placed| placed.node == *node);
    let below = |&node: &usize| nodes[node].children.iter().copied().find(is_drawn);
    let (top, selected) = match action {
        Action::Sideways(by) => (top, boxes.beside(by)?),
        Action::Vertical(isize::MIN) => (top, top),
        Action::Vertical(..0) if selected == top => (nodes[top].parent?, nodes[top].parent?),
        Action::Vertical(..0) => (top, nodes[selected].parent?),
        Action::Vertical(rows) => {
            (top, std::iter::successors(below(&selected), below).take(rows as usize).last()?)
        }
        Action::ZoomIn | Action::Open => (selected, selected),
        Action::ZoomOut => (nodes[top].parent?, selected),
        Action::ZoomToRun => (0, selected),
        Action::Page(pages) => {
            let (_, line) = flames::source_place(view, flame, &boxes)?;
            let last = scene.source.value()?.lines.last().map_or(u32::MAX, |last| last.0);
            let by = pages as i32 * i32::from(source.height / 2);
            view.flame.source_line = Some(line.saturating_add_signed(by).min(last).max(1));
            return None;
        }
        _ => return None,
    };
    view.flame.zoom = flame.path(top);
    view.flame.select(flame.path(selected));
    None
}

fn scroll(view: &mut View, action: Action, scene: &Scene) {
    let visible = usize::from(page::area(view, scene).height);
    let last_top = page::lines(view, scene, Palette::NoColour).len().saturating_sub(visible);
    view.page_top = view.page_top.saturating_add_signed(rows_down(action, visible)).min(last_top);
}
