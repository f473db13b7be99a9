//! The traces on screen. Two share one view, with the starts of their runs aligned.

use std::sync::Arc;

use rankscope_query::Window;
use rankscope_timeline::Timeline;
use rankscope_trace::TraceError;
use ratatui::layout::Size;

use super::job::Workers;
use super::scene::Scene;
use super::subject::Subject;
use super::update::{self, Context};
use super::view::{Screen, View};
use super::zoom;

pub struct Panes {
    /// Of the trace that has the cursor.
    pub view: View,
    pub scenes: Vec<Scene>,
}

fn context(scenes: &[Scene], pane: usize) -> Context<'_> {
    let scene = &scenes[pane];
    let hull = |part: fn(&Timeline) -> Window| {
        let aligned = |other: &Scene| part(&other.subject.timeline).shifted(shift_ns(other, scene));
        scenes.iter().map(aligned).fold(aligned(scene), Window::hull)
    };
    Context { scene, bounds: hull(Timeline::extent), run: hull(Timeline::run) }
}

fn shift_ns(from: &Scene, to: &Scene) -> i64 {
    to.subject.timeline.run().start_ns - from.subject.timeline.run().start_ns
}

impl Panes {
    pub fn new(scenes: Vec<Scene>, size: Size) -> Self {
        let window = context(&scenes, 0).run;
        let cursor_ns = window.middle_ns();
        let view = View { window, cursor_ns, size, panes: scenes.len(), ..View::default() };
        Self { view, scenes }
    }

    pub fn scene(&self) -> &Scene {
        &self.scenes[self.view.pane]
    }

    pub fn focused(&mut self) -> (&mut View, Context<'_>) {
        let context = context(&self.scenes, self.view.pane);
        (&mut self.view, context)
    }

    pub fn view_of(&self, pane: usize) -> View {
        let mut view = View { pane, ..self.view.clone() };
        if pane != self.view.pane {
            let by_ns = shift_ns(self.scene(), &self.scenes[pane]);
            (view.window, view.cursor_ns) = (view.window.shifted(by_ns), view.cursor_ns + by_ns);
            update::settle(&mut view, context(&self.scenes, pane));
        }
        view
    }

    pub fn all(&self) -> impl Iterator<Item = (View, &Scene)> {
        self.scenes.iter().enumerate().map(|(pane, scene)| (self.view_of(pane), scene))
    }

    /// The selection decides what is loaded, and what was loaded limits the selection.
    pub fn load(&mut self, workers: &mut Workers) -> Result<(), TraceError> {
        self.scenes.iter_mut().for_each(|scene| scene.arrange_rows(&self.view));
        self.settle();
        for pane in 0..self.scenes.len() {
            if pane == self.view.pane || self.view.screen == Screen::Timeline {
                let view = self.view_of(pane);
                let other = (self.scenes.len() > 1 && view.screen == Screen::Flame).then(|| {
                    (Arc::clone(&self.scenes[1 - pane].subject), self.view_of(1 - pane).window)
                });
                self.scenes[pane].load(&view, other, workers)?;
            }
        }
        self.settle();
        Ok(())
    }

    fn settle(&mut self) {
        let (view, context) = self.focused();
        update::settle(view, context);
    }

    /// A window that showed the end goes on showing it: the whole run grows, and a part slides along.
    pub fn replace_last(&mut self, subject: Subject) {
        let (old_run, window) = (self.focused().1.run, self.view.window);
        self.scenes.last_mut().expect("there is a trace").replace(subject);
        let (view, Context { bounds, run, .. }) = self.focused();
        if window.end_ns < old_run.end_ns {
            zoom::fit(view, window, bounds);
        } else if window.start_ns <= old_run.start_ns {
            zoom::show(view, if window == old_run { run } else { bounds });
        } else {
            zoom::pan(view, run.end_ns - window.end_ns, bounds);
        }
    }
}
