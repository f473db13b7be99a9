//! The traces on screen. Two share one view, with the starts of their runs aligned.

use rankscope_query::Window;
use rankscope_trace::TraceError;
use ratatui::layout::Size;

use super::job::Workers;
use super::keys::Action;
use super::scene::Scene;
use super::update::{self, Sequel, Stage};
use super::view::{Screen, View};
use super::{Subject, zoom};

pub struct Stack {
    /// Of the trace that has the cursor.
    pub view: View,
    pub scenes: Vec<Scene>,
}

fn shifted(window: Window, by_ns: i64) -> Window {
    Window::new(window.start_ns + by_ns, window.end_ns + by_ns)
}

fn stage(scenes: &[Scene], pane: usize) -> Stage<'_> {
    let hull = |part: fn(&Subject) -> Window| {
        let own = |scene: &Scene| shifted(part(&scene.subject), shift_ns(scene, &scenes[pane]));
        scenes.iter().map(own).fold(part(&scenes[pane].subject), Window::hull)
    };
    Stage {
        scene: &scenes[pane],
        bounds: hull(|it| it.timeline.extent()),
        run: hull(|it| it.timeline.run()),
    }
}

fn shift_ns(from: &Scene, to: &Scene) -> i64 {
    to.subject.timeline.run().start_ns - from.subject.timeline.run().start_ns
}

impl Stack {
    pub fn new(scenes: Vec<Scene>, size: Size) -> Self {
        let window = stage(&scenes, 0).run;
        Self {
            view: View {
                window,
                cursor_ns: window.middle_ns(),
                size,
                pane: (0, scenes.len()),
                ..View::default()
            },
            scenes,
        }
    }

    pub fn scene(&self) -> &Scene {
        &self.scenes[self.view.pane.0]
    }

    pub fn scene_mut(&mut self) -> &mut Scene {
        &mut self.scenes[self.view.pane.0]
    }

    pub fn focused(&mut self) -> (&mut View, Stage<'_>) {
        let stage = stage(&self.scenes, self.view.pane.0);
        (&mut self.view, stage)
    }

    pub fn update(&mut self, action: Action) -> Option<Sequel> {
        let (view, stage) = self.focused();
        update::update(view, action, &stage)
    }

    pub fn view_of(&self, pane: usize) -> View {
        let mut view = self.view.clone();
        if pane != view.pane.0 {
            let by_ns = shift_ns(self.scene(), &self.scenes[pane]);
            (view.window, view.cursor_ns, view.pane.0) =
                (shifted(view.window, by_ns), view.cursor_ns + by_ns, pane);
            update::settle(&mut view, &stage(&self.scenes, pane));
        }
        view
    }

    pub fn panes(&self) -> impl Iterator<Item = (View, &Scene)> {
        self.scenes.iter().enumerate().map(|(pane, scene)| (self.view_of(pane), scene))
    }

    /// The selection decides what is loaded, and what was loaded limits the selection.
    pub fn load(&mut self, workers: &mut Workers) -> Result<(), TraceError> {
        self.scenes.iter_mut().for_each(|scene| scene.arrange_rows(&self.view));
        self.settle();
        for pane in 0..self.scenes.len() {
            if pane == self.view.pane.0 || self.view.screen == Screen::Timeline {
                let view = self.view_of(pane);
                self.scenes[pane].load(&view, workers)?;
            }
        }
        self.settle();
        Ok(())
    }

    fn settle(&mut self) {
        let (view, stage) = self.focused();
        update::settle(view, &stage);
    }

    /// A window that showed the end goes on showing it: the whole run grows, and a part slides along.
    pub fn replace_last(&mut self, subject: Subject) {
        let (run, window) = (self.focused().1.run, self.view.window);
        self.scenes.last_mut().expect("there is a trace").replace(subject);
        let (view, stage) = self.focused();
        if window.end_ns < run.end_ns {
            zoom::fit(view, window, stage.bounds);
        } else if window.start_ns <= run.start_ns {
            zoom::show(view, if window == run { stage.run } else { stage.bounds });
        } else {
            zoom::pan(view, stage.run.end_ns - window.end_ns, stage.bounds);
        }
    }
}
