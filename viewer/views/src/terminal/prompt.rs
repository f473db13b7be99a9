//! The line in which the user types a filter or a file name.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::saved::numbered;
use super::view::View;

const LONGEST: usize = 4096;
const EXAMPLE: &str = "send halo.c >1ms <4K peer=3 tag=7 ranks=0-3 !not";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Filter,
    Search,
    Save,
    Load,
    Export,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub text: String,
    /// What Enter alone stands for.
    suggestion: String,
}

pub enum Typed {
    More,
    Cancelled,
    Entered,
}

impl Prompt {
    pub fn new(purpose: Purpose, view: &View) -> Self {
        let text = if purpose == Purpose::Filter { view.filter.to_string() } else { String::new() };
        let suggestion = match purpose {
            Purpose::Filter => String::new(),
            Purpose::Search => view.search.to_string(),
            Purpose::Save => numbered("view", "json").0,
            Purpose::Load => numbered("view", "json").1,
            Purpose::Export => numbered(&view.screen.name(), "png").0,
        };
        Self { purpose, text, suggestion }
    }

    pub fn question(&self) -> &'static str {
        match self.purpose {
            Purpose::Filter => "Filter",
            Purpose::Search => "Search",
            Purpose::Save => "Save the view as",
            Purpose::Load => "Load the view",
            Purpose::Export => "Export as",
        }
    }

    /// Shown while nothing is typed.
    pub fn hint(&self) -> &str {
        if self.suggestion.is_empty() { EXAMPLE } else { &self.suggestion }
    }

    pub fn answer(&self) -> &str {
        if self.text.trim().is_empty() { &self.suggestion } else { self.text.trim() }
    }

    pub fn press(&mut self, key: KeyEvent) -> Typed {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return Typed::Entered,
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), true) => return Typed::Cancelled,
            (KeyCode::Char('u'), true) => self.text.clear(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(self.text.pop()),
            (KeyCode::Char(c), false) if self.text.len() < LONGEST => self.text.push(c),
            _ => {}
        }
        Typed::More
    }
}
