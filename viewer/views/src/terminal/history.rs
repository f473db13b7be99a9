//! Where the timeline was, for undoing zooms and jumps.

use std::collections::VecDeque;

use rankscope_query::Window;
use rankscope_timeline::Position;

use super::view::View;

const REMEMBERED: usize = 1000;

#[derive(Default)]
pub struct History {
    back: VecDeque<(Window, Position)>,
    forward: VecDeque<(Window, Position)>,
}

impl History {
    /// Keeps the place if `edit` moves the window, or for a jump the cursor.
    pub fn record<T>(
        &mut self,
        view: &mut View,
        is_jump: bool,
        edit: impl Fn(&mut View) -> T,
    ) -> T {
        let (window, position) = (view.window, view.position());
        let result = edit(view);
        if view.window != window || (is_jump && view.position() != position) {
            self.back.drain(..self.back.len().saturating_sub(REMEMBERED));
            self.back.push_back((window, position));
            self.forward.clear();
        }
        result
    }

    pub fn revisit(&mut self, view: &mut View, forwards: bool) {
        let Self { back, forward } = self;
        let (from, to) = if forwards { (forward, back) } else { (back, forward) };
        if let Some(place) = from.pop_back() {
            to.push_back((view.window, view.position()));
            (view.window, (view.lane, view.cursor_ns)) = place;
        }
    }
}
