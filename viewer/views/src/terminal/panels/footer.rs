//! The last line: a prompt, a message, or the most useful keys.

use rankscope_display::table::shortened;
use rankscope_text::format::printable;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::canvas::{Canvas, flow};
use crate::terminal::area::Area;
use crate::terminal::keys::{Action, BINDINGS};
use crate::terminal::prompt::Prompt;
use crate::terminal::view::View;

/// What the footer says instead of the keys.
#[derive(Default)]
pub struct Status {
    pub prompt: Option<Prompt>,
    pub message: Option<String>,
    /// The screen still lacks something that the user asked for.
    pub is_loading: bool,
}

pub fn draw(view: &View, status: &Status, area: Rect, canvas: &mut Canvas) {
    let area = area.indented(1);
    if let Some(prompt) = &status.prompt {
        let question = canvas.accent(format!("{}: ", prompt.question())).bold();
        let room = usize::from(area.width).saturating_sub(question.width() + 1);
        let text = shortened(&printable(&prompt.text), room);
        let hint = canvas.muted(printable(if text.is_empty() { prompt.hint() } else { "" }));
        return canvas.write(area, vec![question, text.into(), " ".reversed(), hint]);
    }
    if let Some(message) = &status.message {
        return canvas.write(area, shortened(&printable(message), area.width.into()).bold());
    }
    let hints = BINDINGS.iter().filter(|line| line.applies_to(view.screen)).filter_map(|line| {
        let (hint, keys) = match line.keys[0].1 {
            Action::Back if view.screen == view.tab => return None,
            Action::ZoomIn | Action::NextCall | Action::Pan(_) => (line.hint?, line.names(2)),
            _ => (line.hint?, line.names(1)),
        };
        Some(Line::from(vec![canvas.accent(keys).bold(), canvas.muted(format!(" {hint}"))]))
    });
    canvas.write_all(area, flow(hints, area.width));
    if status.is_loading {
        canvas.write_right(area, canvas.selected_if(true, " reading… "));
    }
}
