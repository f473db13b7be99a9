//! The line in which the user types a filter or a file name.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const LONGEST: usize = 4096;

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
    pub suggestion: String,
}

pub enum Typed {
    More,
    Cancelled,
    Entered,
}

impl Prompt {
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
        if self.suggestion.is_empty() {
            "send halo.c >1ms <4K peer=3 tag=7 ranks=0-3 !not"
        } else {
            &self.suggestion
        }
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
