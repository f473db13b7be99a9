//! The viewer without its terminal: events in, cells out.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, MouseEventKind};
use rankscope_display::plot::PictureFile;
use rankscope_outputs::Rule;
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::TraceError;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;

use super::job::{Urgency, Waker, Workers};
use super::keys::{self, Action};
use super::layout::TimelineLayout;
use super::panels::{self, Status};
use super::prompt::{Prompt, Purpose, Typed};
use super::scene::{Jump, Scene};
use super::stack::Stack;
use super::update::{self, Sequel};
use super::view::{Place, Screen, View};
use super::{Palette, Subject, ViewError, export, mouse, saved, zoom};

const REMEMBERED_PLACES: usize = 1000;
const FOR_EVER: Duration = Duration::from_secs(1 << 30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Continue,
    Quit,
}

pub struct Viewer {
    stack: Stack,
    palette: Palette,
    workers: Workers,
    /// Events wait here while one before them needs data, so that typing ahead works.
    events: VecDeque<Event>,
    jump: Option<Jump>,
    prompt: Option<Prompt>,
    message: Option<String>,
    complaint: Option<String>,
    /// To go back to, and to go forward to.
    places: [VecDeque<Place>; 2],
}

impl Viewer {
    /// One trace, or two above each other.
    pub fn new(first: Subject, second: Option<Subject>, palette: Palette, size: Size) -> Self {
        Self {
            stack: Stack::new([first].into_iter().chain(second).map(Scene::new).collect(), size),
            palette,
            workers: Workers::default(),
            events: VecDeque::new(),
            jump: None,
            prompt: None,
            message: None,
            complaint: None,
            places: Default::default(),
        }
    }

    /// Starts on the window and the ranks of a selection.
    pub fn select(&mut self, scope: &Scope) {
        let (view, stage) = self.stack.focused();
        zoom::fit(view, scope.window, stage.bounds);
        view.cursor_ns = view.window.middle_ns();
        if let Some(filter) =
            scope.ranks.as_ref().and_then(|ranks| format!("ranks={ranks}").parse().ok())
        {
            view.filter = filter;
        }
    }

    pub fn load_view(&mut self, path: &Path) -> Result<(), ViewError> {
        let (loaded, (view, stage)) = (saved::load(path)?, self.stack.focused());
        *view = View { size: view.size, pane: view.pane, ..loaded };
        let window = Window::new(view.window.start_ns, view.window.end_ns);
        zoom::fit(
            view,
            if window.overlaps(stage.bounds) { window } else { stage.run },
            stage.bounds,
        );
        Ok(())
    }

    /// Presses each key, and waits for what it loads. A newline is Enter.
    pub fn type_keys(&mut self, keys: &str) -> Result<(), ViewError> {
        for key in keys.chars() {
            self.receive(Event::Key(
                if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) }.into(),
            ));
            self.finish_loading()?;
        }
        Ok(())
    }

    /// Why the last answer that a prompt refused was refused.
    pub fn complaint(&self) -> Option<&str> {
        self.complaint.as_deref()
    }

    pub fn export(&mut self, file: &PictureFile) -> Result<(), ViewError> {
        let drawing = export::drawing(&mut self.stack, &mut self.workers)?;
        Ok(drawing.write(file)?)
    }

    pub(super) fn wake_with(&mut self, waker: Waker) {
        self.workers.waker = waker;
    }

    pub(super) fn replace_last(&mut self, subject: Subject) {
        self.stack.replace_last(subject);
    }

    pub fn resize(&mut self, size: Size) {
        self.stack.view.size = size;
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
                if self.handle(event) == Outcome::Quit {
                    return Ok(Outcome::Quit);
                }
                self.load()?;
            }
            let matters = |urgency: &Urgency| *urgency != Urgency::Idle || patience == FOR_EVER;
            if !self.workers.pending.iter().any(matters) || !self.workers.wait_until(deadline) {
                return Ok(Outcome::Continue);
            }
        }
    }

    pub fn finish_loading(&mut self) -> Result<Outcome, ViewError> {
        self.advance(FOR_EVER)
    }

    /// Whether the screen still lacks something that the user asked for.
    pub fn is_loading(&self) -> bool {
        self.workers.pending.iter().any(|&urgency| urgency != Urgency::Idle)
    }

    pub fn draw(&self, buffer: &mut Buffer) {
        let status = Status {
            prompt: self.prompt.as_ref(),
            message: self.message.as_deref(),
            is_loading: self.is_loading(),
        };
        panels::draw(&self.stack, self.palette, &status, buffer);
    }

    fn load(&mut self) -> Result<(), TraceError> {
        self.workers.pending.clear();
        if let Some(jump) = self.jump.take() {
            match (self.stack.scene_mut().load_jump(&jump, &mut self.workers)?, &jump) {
                (None, _) => self.jump = Some(jump),
                (Some(Some(position)), _) => {
                    self.remembering(true, |view, stage| update::go_to(view, position, stage))
                }
                (Some(None), Jump::Search { .. }) => {
                    self.message = Some("No further match that way; [ and ] go both ways.".into())
                }
                (Some(None), _) => {
                    self.message =
                        Some("This call has no message. After x or 5, o also follows waits.".into())
                }
            }
        }
        self.stack.load(&mut self.workers)
    }

    fn next_event(&mut self) -> Option<Event> {
        let (key, scene) = (self.events.front()?.as_key_press_event(), self.stack.scene());
        let action = key
            .filter(|_| self.prompt.is_none())
            .and_then(|key| keys::action(key, self.stack.view.screen));
        let lacks_spot = action.is_some_and(Action::needs_spot)
            && scene.cursor.current().is_none()
            && !scene.rows.all.is_empty();
        if lacks_spot || self.jump.is_some() { None } else { self.events.pop_front() }
    }

    fn handle(&mut self, event: Event) -> Outcome {
        let action = match event {
            Event::Key(key) if self.prompt.is_some() => {
                self.edit_prompt(key);
                None
            }
            Event::Key(key) => {
                self.message = None;
                keys::action(key, self.stack.view.screen)
            }
            Event::Mouse(event) => {
                if matches!(event.kind, MouseEventKind::Down(_)) {
                    let is_hit = |(view, scene): (View, &Scene)| {
                        let lanes = TimelineLayout::of(&view, scene).lanes;
                        view.screen == Screen::Timeline
                            && (lanes.top()..lanes.bottom()).contains(&event.row)
                    };
                    let hit = self.stack.panes().position(is_hit);
                    hit.into_iter().for_each(|pane| self.focus(pane));
                }
                self.remembering(false, |view, stage| mouse::handle(view, event, stage))
            }
            _ => None,
        };
        match action {
            Some(Action::Quit) => return Outcome::Quit,
            Some(action) => self.act(action),
            None => {}
        }
        Outcome::Continue
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Ask(purpose) => self.prompt = Some(self.ask(purpose)),
            Action::OtherTrace if self.stack.view.pane.1 == 1 => {
                self.message = Some("Name two traces to compare them: rankscope view A B".into())
            }
            Action::OtherTrace => self.focus(1 - self.stack.view.pane.0),
            Action::Revisit(direction) => {
                let (from, view) = (usize::from(direction > 0), &mut self.stack.view);
                if let Some(place) = self.places[from].pop_back() {
                    self.places[1 - from].push_back(view.place());
                    Place { window: view.window, cursor_ns: view.cursor_ns, lane: view.lane } =
                        place;
                }
            }
            // Holding an arrow key must not fill the history.
            Action::Sideways(_) => drop(self.stack.update(action)),
            _ => {
                let sequel = self.remembering(
                    matches!(action, Action::OtherEnd | Action::Open),
                    |view, stage| update::update(view, action, stage),
                );
                sequel.into_iter().for_each(|sequel| self.follow(sequel));
            }
        }
    }

    fn follow(&mut self, sequel: Sequel) {
        match sequel {
            Sequel::Jump(jump) => self.jump = Some(jump),
            Sequel::Say(text) => self.message = Some(text.to_owned()),
        }
    }

    fn focus(&mut self, pane: usize) {
        if pane != self.stack.view.pane.0 {
            self.stack.view = self.stack.view_of(pane);
            self.places = Default::default();
        }
    }

    /// Keeps the place for undoing if `change` moves the window, or for a jump the cursor.
    fn remembering<T>(
        &mut self,
        is_jump: bool,
        change: impl FnOnce(&mut View, &update::Stage) -> T,
    ) -> T {
        let (view, stage) = self.stack.focused();
        let (before, result) = (view.place(), change(view, &stage));
        if view.window != before.window || (is_jump && view.place() != before) {
            let [back, forward] = &mut self.places;
            back.drain(..back.len().saturating_sub(REMEMBERED_PLACES));
            back.push_back(before);
            forward.clear();
        }
        result
    }

    fn ask(&self, purpose: Purpose) -> Prompt {
        let view = &self.stack.view;
        let [free_view, last_view] = saved::numbered("view", "json");
        let (text, suggestion) = match purpose {
            Purpose::Filter => (view.filter.to_string(), String::new()),
            Purpose::Search => (String::new(), view.search.to_string()),
            Purpose::Save => (String::new(), free_view),
            Purpose::Load => (String::new(), last_view),
            Purpose::Export => (
                String::new(),
                saved::numbered(&view.screen.name().to_lowercase(), "png")[0].clone(),
            ),
        };
        Prompt { purpose, text, suggestion }
    }

    fn edit_prompt(&mut self, key: KeyEvent) {
        let Some(mut prompt) = self.prompt.take() else { return };
        match prompt.press(key) {
            Typed::More => self.prompt = Some(prompt),
            Typed::Cancelled => {}
            Typed::Entered => {
                let outcome = self.answer(prompt.purpose, prompt.answer());
                self.message = outcome
                    .unwrap_or_else(|complaint| Some(self.complaint.insert(complaint).clone()));
            }
        }
    }

    /// Gives what to tell the user, whether it went well or not.
    fn answer(&mut self, purpose: Purpose, text: &str) -> Result<Option<String>, String> {
        let (path, view) = (Path::new(text), &mut self.stack.view);
        let done = match purpose {
            Purpose::Filter => {
                return text.parse().map(|filter| view.filter = filter).map(|()| None);
            }
            Purpose::Search => {
                view.search = text.parse()?;
                let sequel = update::search(view, true);
                self.follow(sequel);
                return Ok(None);
            }
            Purpose::Save => saved::save(view, path).map(|()| "Saved"),
            Purpose::Load => self.load_view(path).map(|()| "Loaded"),
            Purpose::Export => PictureFile::claim(path, &mut Rule::default())
                .map_err(ViewError::from)
                .and_then(|file| self.export(&file))
                .map(|()| "Wrote"),
        };
        done.map(|verb| Some(format!("{verb} {text}")))
            .map_err(|error| error.to_string().replace("\nfix:", ";"))
    }
}
