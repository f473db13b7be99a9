//! The viewer without its terminal: keys in, cells out.

use crossterm::event::KeyEvent;
use rankscope_analysis::timeline::Timeline;
use rankscope_trace::{Trace, TraceError};
use ratatui::buffer::Buffer;
use ratatui::layout::Size;

use super::keys::{self, Action};
use super::scene::Scene;
use super::view::View;
use super::{Palette, panels, update};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Continue,
    Quit,
}

pub struct Viewer<'a> {
    trace: &'a Trace,
    timeline: Timeline,
    view: View,
    scene: Scene,
}

impl<'a> Viewer<'a> {
    pub fn open(
        trace: &'a Trace,
        title: &str,
        palette: Palette,
        size: Size,
    ) -> Result<Self, TraceError> {
        let timeline = Timeline::open(trace)?;
        let scene = Scene::new(trace, &timeline, title, palette);
        let mut viewer = Self { trace, view: View::new(timeline.run(), size), timeline, scene };
        viewer.load()?;
        Ok(viewer)
    }

    pub fn press(&mut self, key: KeyEvent) -> Result<Outcome, TraceError> {
        match keys::action(key, self.view.screen) {
            Some(Action::Quit) => return Ok(Outcome::Quit),
            Some(action) => {
                update::update(&mut self.view, action, &self.scene);
                self.load()?;
            }
            None => {}
        }
        Ok(Outcome::Continue)
    }

    pub fn resize(&mut self, size: Size) -> Result<(), TraceError> {
        if std::mem::replace(&mut self.view.size, size) == size { Ok(()) } else { self.load() }
    }

    pub fn draw(&self, buffer: &mut Buffer) {
        panels::draw(&self.view, &self.scene, buffer);
    }

    /// The selection decides what is loaded, and what was loaded limits the selection.
    fn load(&mut self) -> Result<(), TraceError> {
        update::settle(&mut self.view, &self.scene);
        self.scene.load(&self.view, self.trace, &mut self.timeline)?;
        update::settle(&mut self.view, &self.scene);
        Ok(())
    }
}
