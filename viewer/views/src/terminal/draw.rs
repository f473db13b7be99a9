//! Which panels make up each screen.

use itertools::Itertools;
use rankscope_timeline::Colouring;
use ratatui::layout::Rect;

use super::area::Area;
use super::colour_key::ColourKey;
use super::layout::{ScreenLayout, TimelineLayout};
use super::panels::canvas::Canvas;
use super::panels::footer::{self, Status};
use super::panels::{axis, bars, charts, details, fit, flame, header, histogram, legend};
use super::panels::{matrix, messages, overview, page, path, profile, source};
use super::panes::Panes;
use super::view::Screen;

pub fn screen(panes: &Panes, status: &Status, canvas: &mut Canvas) {
    let (view, scene) = (&panes.view, panes.scene());
    let layout = ScreenLayout::of(view, scene);
    header::draw(view, &scene.subject, layout.header, canvas);
    header::banner(&scene.subject, layout.banner, canvas);
    footer::draw(view, status, layout.footer, canvas);
    let is_filtered = view.filter.ranks.is_some();
    let excuse = match view.screen {
        Screen::Timeline if is_filtered => " The filter leaves no rank; f changes it.",
        Screen::Timeline => " The trace has no ranks.",
        _ => " Reading the trace…",
    };
    if body(panes, layout.body, canvas).is_none() {
        canvas.write(layout.body.line(1), excuse);
    }
}

/// `None` if there is nothing to show, or not yet.
fn body(panes: &Panes, area: Rect, canvas: &mut Canvas) -> Option<()> {
    let (view, scene) = (&panes.view, panes.scene());
    let profile = scene.profile.last().filter(|((window, _), _)| scene.may_show(*window, view));
    match view.screen {
        Screen::Timeline if scene.rows.all.is_empty() => return None,
        Screen::Timeline => timeline(panes, canvas),
        Screen::Profile => profile::draw(view, &profile?.1, area, canvas),
        Screen::Matrix => matrix::draw(view, profile.and(scene.matrix.value())?, area, canvas),
        Screen::Histogram => histogram::Table::of(view, scene)?.draw(view, canvas),
        Screen::Flame => flame::Graph::of(view, scene)?.draw(view, scene, canvas),
        Screen::Findings if scene.findings().is_none() => return None,
        Screen::Fit if scene.fit.value().is_none() => return None,
        Screen::Fit => {
            page::draw(view, scene, canvas);
            fit::draw(view, scene, canvas);
        }
        Screen::Findings | Screen::Help | Screen::Warnings => page::draw(view, scene, canvas),
    }
    Some(())
}

fn timeline(panes: &Panes, canvas: &mut Canvas) {
    let all_bars = panes.scenes.iter().filter_map(|scene| scene.bars.value()).collect_vec();
    let colours = ColourKey::new(&panes.view, canvas.palette, &all_bars);
    for (view, scene) in panes.all() {
        let layout = TimelineLayout::of(&view, scene);
        let has_cursor = view.pane == panes.view.pane && !view.is_figure;
        let selected = has_cursor.then_some(view.row.row);
        header::caption(&scene.subject, has_cursor, layout.caption, canvas);
        bars::names(scene, selected, &layout, canvas);
        // A picture gets finer ones.
        if !view.is_figure {
            bars::draw(scene, &colours, &layout, canvas);
            messages::draw(&view, scene, &layout, canvas);
            path::draw(&view, scene, &layout, canvas);
            bars::cursor(&view, selected, &layout, canvas);
            bars::call_names(&view, scene, &layout, canvas);
            bars::separate(&layout, canvas);
        }
    }
    let (view, scene) = (&panes.view, panes.scene());
    let layout = TimelineLayout::of(view, scene);
    overview::draw(view, scene, layout.overview, canvas);
    axis::draw(view, &layout, canvas);
    charts::draw(scene, &layout, canvas);
    details::draw(view, scene, &layout, canvas);
    let place = scene.source_line(view);
    let flames = scene.flames.current().filter(|_| view.colouring == Colouring::Code);
    let codes = flames.map_or(&[][..], |flames| &flames.codes);
    source::draw(scene, (place, place), codes, layout.source, canvas);
    if !view.is_figure {
        legend::draw(view, &colours, layout.legend, canvas);
    }
}
