//! Drawing: a file for each panel. Nothing here changes the view or reads the trace.

mod axis;
mod canvas;
pub mod chrome;
mod details;
pub mod findings;
mod fit;
pub mod histogram;
mod lanes;
pub mod legend;
pub mod matrix;
pub mod messages;
mod overview;
pub mod page;
pub mod path;
pub mod profile;
mod source;
mod tracks;

use ratatui::buffer::Buffer;

use super::Palette;
use super::inks::Inks;
use super::layout::{Chrome, TimelineLayout};
use super::prompt::Prompt;
use super::stack::Stack;
use super::view::Screen;

/// What the footer says instead of the keys.
#[derive(Default)]
pub struct Status<'a> {
    pub prompt: Option<&'a Prompt>,
    pub message: Option<&'a str>,
    pub is_loading: bool,
}

pub fn draw(stack: &Stack, palette: Palette, status: &Status, buffer: &mut Buffer) {
    let (view, scene) = (&stack.view, stack.scene());
    let Chrome { header, banner, body, footer } = Chrome::of(view, scene);
    chrome::header(view, &scene.subject, palette, header, buffer);
    chrome::banner(&scene.subject, palette, banner, buffer);
    chrome::footer(view, palette, status, footer, buffer);
    // The last result may stand in while a running job's trace is read again, but not for another window.
    let profile =
        scene.profile.last().filter(|(key, _)| key.0 == view.window || scene.subject.is_live);
    let table =
        (view.screen == Screen::Histogram).then(|| histogram::Table::of(view, scene)).flatten();
    let mut say = |text: &str| canvas::write(buffer, body, 1, format!(" {text}"));
    match (view.screen, profile, table) {
        (Screen::Timeline, ..) if !scene.rows.all.is_empty() => timeline(stack, palette, buffer),
        (Screen::Timeline, ..) if view.filter.ranks.is_some() => {
            say("The filter leaves no rank; f changes it.")
        }
        (Screen::Timeline, ..) => say("The trace has no ranks."),
        (Screen::Profile, Some((_, profile)), _) => {
            profile::draw(view, palette, profile, body, buffer)
        }
        (Screen::Matrix, Some(_), _) => scene
            .matrix
            .value()
            .into_iter()
            .for_each(|it| matrix::draw(view, palette, it, body, buffer)),
        (Screen::Histogram, _, Some(table)) => table.draw(view, palette, buffer),
        (Screen::Findings, ..) if findings::results(scene).is_some() => {
            page::draw(view, scene, palette, buffer)
        }
        (Screen::Fit, ..) if scene.fit.value().is_some() => fit::draw(view, scene, palette, buffer),
        (Screen::Help | Screen::Warnings, ..) => page::draw(view, scene, palette, buffer),
        _ => say("Reading the trace…"),
    }
}

fn timeline(stack: &Stack, palette: Palette, buffer: &mut Buffer) {
    let pictures: Vec<_> = stack.scenes.iter().filter_map(|scene| scene.picture.value()).collect();
    let inks = Inks::new(&stack.view, palette, &pictures);
    for (view, scene) in stack.panes() {
        let (layout, has_cursor) =
            (TimelineLayout::of(&view, scene), view.pane == stack.view.pane && !view.is_figure);
        chrome::caption(&scene.subject, has_cursor, palette, layout.caption, buffer);
        lanes::names(&view, scene, has_cursor, palette, &layout, buffer);
        // A picture gets finer ones.
        if !view.is_figure {
            lanes::bars(scene, &inks, palette, &layout, buffer);
            messages::draw(&view, scene, &layout, buffer);
            path::draw(&view, scene, &layout, buffer);
            lanes::cursor(&view, has_cursor, palette, &layout, buffer);
            lanes::call_names(&view, scene, palette, &layout, buffer);
            lanes::separate(&layout, buffer);
        }
    }
    let (view, scene) = (&stack.view, stack.scene());
    let layout = TimelineLayout::of(view, scene);
    overview::draw(view, scene, palette, layout.overview, buffer);
    axis::draw(
        layout.grid,
        (!view.is_figure).then_some(view.cursor_ns),
        palette,
        layout.axis,
        buffer,
    );
    tracks::draw(view, scene, palette, &layout, buffer);
    details::draw(view, scene, palette, &layout, buffer);
    source::draw(scene, palette, layout.source, buffer);
    if !view.is_figure {
        legend::draw(view, &inks, layout.legend, buffer);
    }
}
