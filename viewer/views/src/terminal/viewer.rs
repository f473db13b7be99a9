//! The viewer without its terminal: events in, cells out.

use std::collections::VecDeque;
use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, MouseEvent};
use itertools::chain;
use rankscope_display::plot::PictureFile;
use rankscope_outputs::Rule;
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::TraceError;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;

use super::error::ViewError;
use super::history::History;
use super::job::{Urgency, Workers};
use super::keys::{self, Action};
use super::layout::TimelineLayout;
use super::panels::canvas::Canvas;
use super::panels::footer::Status;
use super::panes::Panes;
use super::prompt::{Prompt, Purpose, Typed};
use super::scene::{Jump, Scene};
use super::subject::Subject;
use super::update::{self, Context, FollowUp};
use super::view::{Screen, View};
use super::{draw, export, mouse, saved, zoom};
use crate::palette::Palette;

const FOR_EVER: Duration = Duration::from_secs(1 << 30);
const NO_MATCH: &str = "No further match that way; [ and ] go both ways.";
const NO_MESSAGE: &str = "This call has no message. After x or 5, o also follows waits.";
const ONE_TRACE: &str = "Name two traces to compare them: rankscope view A B";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Continue,
    Quit,
}

pub struct Viewer {
    pub(super) panes: Panes,
    pub(super) workers: Workers,
    palette: Palette,
    /// Events wait here while one before them needs data, so that typing ahead works.
    events: VecDeque<Event>,
    jump: Option<Jump>,
    status: Status,
    complaint: Option<String>,
    history: History,
}

impl Viewer {
    /// One trace, or two above each other.
    pub fn new(first: Subject, second: Option<Subject>, palette: Palette, size: Size) -> Self {
        Self {
            panes: Panes::new(chain!([first], second).map(Scene::new).collect(), size),
            workers: Workers::new(),
            palette,
            events: VecDeque::new(),
            jump: None,
            status: Status::default(),
            complaint: None,
            history: History::default(),
        }
    }

    /// Starts on the window and the ranks of a selection.
    pub fn select(&mut self, scope: &Scope) {
        let (view, context) = self.panes.focused();
        zoom::fit(view, scope.window, context.bounds);
        view.cursor_ns = view.window.middle_ns();
        if let Some(Ok(filter)) = scope.ranks.as_ref().map(|ranks| format!("ranks={ranks}").parse())
        {
            view.filter = filter;
        }
    }

    pub fn load_view(&mut self, path: &Path) -> Result<(), ViewError> {
        let (view, Context { bounds, run, .. }) = self.panes.focused();
        *view = View { size: view.size, pane: view.pane, panes: view.panes, ..saved::load(path)? };
        let window = Window::new(view.window.start_ns, view.window.end_ns);
        zoom::fit(view, if window.overlaps(bounds) { window } else { run }, bounds);
        Ok(())
    }

    /// Presses each key, and waits for what it loads. A newline is Enter.
    pub fn type_keys(&mut self, keys: &str) -> Result<(), ViewError> {
        for key in keys.chars() {
            let code = if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) };
            self.receive(Event::Key(code.into()));
            self.finish_loading()?;
        }
        Ok(())
    }

    /// Why the last answer that a prompt refused was refused.
    pub fn complaint(&self) -> Option<&str> {
        self.complaint.as_deref()
    }

    pub fn export(&mut self, file: &PictureFile) -> Result<(), ViewError> {
        Ok(export::drawing(&mut self.panes, &mut self.workers)?.write(file)?)
    }

    pub fn resize(&mut self, size: Size) {
        self.panes.view.size = size;
    }

    pub fn receive(&mut self, event: Event) {
        // Neither waits for a slow search.
        let action = event.as_key_press_event().and_then(|key| keys::action(key, Screen::Timeline));
        if matches!(action, Some(Action::Quit | Action::Back)) && self.events.is_empty() {
            self.jump = None;
        }
        self.events.push_back(event);
    }

    /// Acts on the events, and waits at most `patience` for the data that they call for.
    pub fn advance(&mut self, patience: Duration) -> Result<Outcome, ViewError> {
        let deadline = Instant::now() + patience;
        loop {
            self.load()?;
            while let Some(event) = self.next_event() {
                match self.action_of(event) {
                    Some(Action::Quit) => return Ok(Outcome::Quit),
                    Some(action) => self.act(action),
                    None => {}
                }
                self.load()?;
            }
            let waits_for_idle = patience == FOR_EVER && !self.workers.pending.is_empty();
            if !(self.is_loading() || waits_for_idle) || !self.workers.wait_until(deadline) {
                return Ok(Outcome::Continue);
            }
        }
    }

    pub fn finish_loading(&mut self) -> Result<Outcome, ViewError> {
        self.advance(FOR_EVER)
    }

    pub fn is_loading(&self) -> bool {
        self.status.is_loading
    }

    pub fn draw(&self, buffer: &mut Buffer) {
        draw::screen(&self.panes, &self.status, &mut Canvas { buffer, palette: self.palette });
    }

    fn load(&mut self) -> Result<(), TraceError> {
        self.workers.pending.clear();
        if let Some(jump) = self.jump.take() {
            let scene = &mut self.panes.scenes[self.panes.view.pane];
            scene.load_jump(jump.clone(), &mut self.workers)?;
            match (scene.jump.current().copied(), jump) {
                (None, jump) => self.jump = Some(jump),
                (Some(Some(position)), _) => {
                    let (view, context) = self.panes.focused();
                    self.history.record(view, true, |view| update::go_to(view, position, context));
                }
                (_, Jump::Search { .. }) => self.say(NO_MATCH),
                _ => self.say(NO_MESSAGE),
            }
        }
        self.panes.load(&mut self.workers)?;
        self.status.is_loading = self.workers.pending.iter().any(|&job| job != Urgency::Idle);
        Ok(())
    }

    fn next_event(&mut self) -> Option<Event> {
        let key =
            self.events.front()?.as_key_press_event().filter(|_| self.status.prompt.is_none());
        let action = key.and_then(|key| keys::action(key, self.panes.view.screen));
        let scene = self.panes.scene();
        let lacks_spot = scene.cursor.current().is_none() && !scene.rows.all.is_empty();
        let must_wait = match self.panes.view.screen {
            Screen::Flame => {
                scene.flames.current().is_none() && action.is_some_and(Action::needs_boxes)
            }
            _ => lacks_spot && action.is_some_and(Action::needs_spot),
        } || self.jump.is_some();
        if must_wait { None } else { self.events.pop_front() }
    }

    /// What is left to do once a prompt has had its key, or the mouse has moved the selection.
    fn action_of(&mut self, event: Event) -> Option<Action> {
        match event {
            Event::Key(key) if self.status.prompt.is_some() => self.edit_prompt(key),
            Event::Key(key) => {
                self.status.message = None;
                return keys::action(key, self.panes.view.screen);
            }
            Event::Mouse(event) => return self.point(event),
            _ => {}
        }
        None
    }

    fn point(&mut self, event: MouseEvent) -> Option<Action> {
        if event.kind.is_down() && self.panes.view.screen == Screen::Timeline {
            let row = |view: &View, scene| TimelineLayout::of(view, scene).row_at(event.row);
            let hit = self.panes.all().position(|(view, scene)| row(&view, scene).is_some());
            self.focus(hit.unwrap_or(self.panes.view.pane));
        }
        let (view, context) = self.panes.focused();
        self.history.record(view, false, |view| mouse::handle(view, event, context))
    }

    fn act(&mut self, action: Action) {
        let (view, context) = self.panes.focused();
        let update = |view: &mut View| update::update(view, action, context);
        match (action, view.pane, view.panes) {
            (Action::Ask(purpose), ..) => self.status.prompt = Some(Prompt::new(purpose, view)),
            (Action::OtherTrace, _, 1) => self.say(ONE_TRACE),
            (Action::OtherTrace, pane, _) => self.focus(1 - pane),
            (Action::Revisit(direction), ..) => self.history.revisit(view, direction > 0),
            // Holding an arrow key must not fill the history.
            (Action::Sideways(_), ..) => drop(update(view)),
            _ => {
                let is_jump = matches!(action, Action::OtherEnd | Action::Open);
                if let Some(follow_up) = self.history.record(view, is_jump, update) {
                    self.follow(follow_up);
                }
            }
        }
    }

    fn follow(&mut self, follow_up: FollowUp) {
        match follow_up {
            FollowUp::Jump(jump) => self.jump = Some(jump),
            FollowUp::Say(text) => self.say(text),
        }
    }

    fn say(&mut self, text: &str) {
        self.status.message = Some(text.to_owned());
    }

    fn focus(&mut self, pane: usize) {
        if pane != self.panes.view.pane {
            self.panes.view = self.panes.view_of(pane);
            self.history = History::default();
        }
    }

    fn edit_prompt(&mut self, key: KeyEvent) {
        let Some(mut prompt) = self.status.prompt.take() else { return };
        match prompt.press(key) {
            Typed::More => self.status.prompt = Some(prompt),
            Typed::Cancelled => {}
            Typed::Entered => {
                if let Err(error) = self.answer(prompt.purpose, prompt.answer()) {
                    self.complaint = Some(error.to_string().replace("\nfix:", ";"));
                    self.status.message = self.complaint.clone();
                }
            }
        }
    }

    fn answer(&mut self, purpose: Purpose, text: &str) -> Result<(), Box<dyn Error>> {
        let (path, view) = (Path::new(text), &mut self.panes.view);
        let verb = match purpose {
            Purpose::Filter => return Ok(text.parse().map(|filter| view.filter = filter)?),
            Purpose::Search => {
                view.search = text.parse()?;
                // An empty answer is no search, and needs no remark.
                if let FollowUp::Jump(jump) = update::search(view, view.position(), true) {
                    self.jump = Some(jump);
                }
                return Ok(());
            }
            Purpose::Save => saved::save(view, path).map(|()| "Saved")?,
            Purpose::Load => self.load_view(path).map(|()| "Loaded")?,
            Purpose::Export => {
                self.export(&PictureFile::claim(path, &mut Rule::default())?).map(|()| "Wrote")?
            }
        };
        self.say(&format!("{verb} {text}"));
        Ok(())
    }
}
