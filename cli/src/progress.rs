//! Shows how far a long merge has come, on stderr.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rankscope_work::{Meter, Reading};

use crate::output;

const QUIET_FOR: Duration = Duration::from_secs(2);
const ON_TERMINAL: Duration = Duration::from_millis(250);
/// In a job's log, the pause between lines starts at [`QUIET_FOR`] and doubles up to this.
const LONGEST_IN_LOG: Duration = Duration::from_secs(300);
const CLEAR_LINE: &str = "\r\x1b[K";

pub fn showing<T>(meter: &Meter, work: impl FnOnce() -> T) -> T {
    let (finish, finished) = mpsc::channel::<()>();
    let show = move || {
        let is_terminal =
            io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|kind| kind != "dumb");
        let (mut pause, start, mut is_shown) = (QUIET_FOR, Instant::now(), false);
        while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            pause = if is_terminal { ON_TERMINAL } else { LONGEST_IN_LOG.min(2 * pause) };
            let Some(line) = meter.reading().map(|reading| line(&reading, start.elapsed())) else {
                continue;
            };
            output::to_stderr(&if is_terminal {
                format!("{CLEAR_LINE}{line}")
            } else {
                line + "\n"
            });
            is_shown = true;
        }
        if is_terminal && is_shown {
            output::to_stderr(CLEAR_LINE);
        }
    };
    thread::scope(|scope| {
        let _ = thread::Builder::new().spawn_scoped(scope, show);
        let _finish = finish;
        work()
    })
}

fn line(&Reading { done, resumed }: &Reading, elapsed: Duration) -> String {
    let left = match (elapsed.as_secs_f64() * (1.0 - done) / (done - resumed)).ceil() {
        _ if done - resumed < 0.005 => String::new(),
        seconds @ ..120.0 => format!(", about {seconds} s left"),
        seconds => format!(", about {:.0} min left", seconds / 60.0),
    };
    let resumed = if resumed > 0.0 { " (resumed)" } else { "" };
    format!("rankscope: merging{resumed}: {:.0}%{left}", (100.0 * done).floor())
}
