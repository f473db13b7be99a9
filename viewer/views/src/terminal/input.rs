//! Keys, the mouse and resizes.
//!
//! crossterm retries for ever when it reads a terminal that has hung up, so it gets a thread of
//! its own while the viewer watches for the hang-up.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use crossterm::event::{self, Event};

use super::job::Waker;

const PATIENCE: Duration = Duration::from_millis(200);

pub struct Input {
    /// `None` only wakes the viewer.
    events: Receiver<Option<io::Result<Event>>>,
    wakes: Sender<Option<io::Result<Event>>>,
    /// The thread stops reading when this is dropped.
    _listening: Arc<()>,
}

impl Input {
    pub fn listen() -> io::Result<Self> {
        // The first poll subscribes to resizes, which must precede asking for the size.
        event::poll(Duration::ZERO)?;
        let (sender, events) = mpsc::channel();
        let wakes = sender.clone();
        let listening = Arc::new(());
        let listener = Arc::downgrade(&listening);
        thread::Builder::new().name("input".to_owned()).spawn(move || {
            while listener.strong_count() > 0 {
                let polled = event::poll(PATIENCE);
                let read = polled.and_then(|ready| ready.then(event::read).transpose());
                if read.transpose().is_some_and(|event| sender.send(Some(event)).is_err()) {
                    break;
                }
            }
        })?;
        Ok(Self { events, wakes, _listening: listening })
    }

    pub fn waker(&self) -> Waker {
        let wakes = self.wakes.clone();
        Arc::new(move || drop(wakes.send(None)))
    }

    /// Waits for an event or a wake-up, and returns all that are queued. With `ticks` it waits only briefly.
    pub fn wait(&self, ticks: bool) -> io::Result<Vec<Event>> {
        loop {
            match self.events.recv_timeout(PATIENCE) {
                Ok(first) => {
                    return [first].into_iter().chain(self.events.try_iter()).flatten().collect();
                }
                Err(RecvTimeoutError::Timeout) if io::stdin().is_terminal() => {}
                Err(_) => return Err(io::Error::other("it was closed")),
            }
            if ticks {
                return Ok(Vec::new());
            }
        }
    }
}
