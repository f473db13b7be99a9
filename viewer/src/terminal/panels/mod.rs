//! Drawing: a file for each panel. Nothing here changes the view or reads the trace.

mod axis;
mod canvas;
mod chrome;
mod details;
pub mod lanes;
mod legend;
pub mod matrix;
mod messages;
pub mod page;
pub mod profile;
mod tracks;

use ratatui::buffer::Buffer;

use super::layout::{Chrome, TimelineLayout};
use super::scene::{Cursor, Messages, Picture, Scene};
use super::view::{Screen, View};

pub fn draw(view: &View, scene: &Scene, buffer: &mut Buffer) {
    let (facts, palette) = (&scene.facts, scene.facts.palette);
    let Chrome { header, banner, body, footer } = Chrome::of(view, facts);
    chrome::header(view, facts, header, buffer);
    chrome::banner(facts, banner, buffer);
    chrome::footer(view, facts, footer, buffer);
    match (view.screen, scene) {
        (Screen::Timeline, Scene { picture: Some(picture), cursor: Some(cursor), .. }) => {
            timeline(view, scene, (picture, cursor), buffer);
        }
        (Screen::Profile, Scene { profile: Some(profile), .. }) => {
            profile::draw(view, palette, profile, body, buffer);
        }
        (Screen::Matrix, Scene { matrix: Some((_, matrix)), .. }) => {
            matrix::draw(view, palette, matrix, body, buffer);
        }
        (Screen::Help | Screen::Warnings, _) => page::draw(view, facts, body, buffer),
        _ => canvas::write(buffer, body, 1, " The trace has no ranks."),
    }
}

fn timeline(
    view: &View,
    scene: &Scene,
    (picture, cursor): (&Picture, &Cursor),
    buffer: &mut Buffer,
) {
    let (facts, palette) = (&scene.facts, scene.facts.palette);
    let layout = TimelineLayout::of(view, facts);
    axis::draw(layout.grid, view.cursor_ns, palette, layout.axis, buffer);
    lanes::draw(view, facts, &picture.strips, &layout, buffer);
    if let Messages::Lines(flights) = &picture.messages {
        messages::draw(view, facts, flights, &layout, buffer);
    }
    lanes::cursor(view, palette, &layout, buffer);
    lanes::call_names(palette, &picture.strips, &layout, buffer);
    lanes::separate(&layout, buffer);
    tracks::draw(view, facts, &cursor.tracks, &layout, buffer);
    details::draw(view, facts, (&cursor.spot, &picture.messages), &layout, buffer);
    legend::draw(palette, &picture.strips, layout.legend, buffer);
}
