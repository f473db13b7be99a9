//! Numbers the call paths, and holds the samples until the heartbeat logs them. Call it shielded.

use std::sync::{LazyLock, Mutex};

use rankscope_guest::os::lock;
use rankscope_rawlog::definition::{CallPath, Frame, Note};
use rankscope_rawlog::sample::Sample;
use rustc_hash::FxHashMap;

use crate::numbers;
use crate::tracer::Tracer;

/// Bounds the memory of a program whose paths never repeat.
const MOST_PATHS: usize = 1 << 18;
const TOO_MANY_PATHS: &str =
    "a rank's samples had over 262,144 different call paths; further ones lack their callers";
/// The same while the disk does not answer.
const MOST_WAITING: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PathFrame {
    pub module: u32,
    pub offset: u64,
    pub function_start: u64,
}

impl PathFrame {
    /// One that is not machine code in a file.
    pub fn other(module: u32, offset: u64) -> Self {
        Self { module, offset, function_start: 0 }
    }
}

/// By their parent.
static PATHS: LazyLock<Mutex<FxHashMap<(u32, PathFrame), u32>>> = LazyLock::new(Mutex::default);
static WAITING: Mutex<Vec<Sample>> = Mutex::new(Vec::new());

/// `frames` has the innermost first.
pub fn path_number(frames: &[PathFrame]) -> u32 {
    let paths = &mut *lock(&PATHS);
    let mut number = |frames: &[PathFrame], most_paths: usize| {
        frames.iter().rev().try_fold(0, |parent, &frame| {
            paths.get(&(parent, frame)).copied().or_else(|| {
                let id = (paths.len() < most_paths).then_some(paths.len() as u32 + 1)?;
                let PathFrame { module, offset, function_start } = frame;
                paths.insert((parent, frame), id);
                let frame = Frame { module, offset };
                numbers::define_later(CallPath { id, parent, frame, function_start });
                if paths.len() == MOST_PATHS {
                    numbers::define_later(Note { text: TOO_MANY_PATHS.to_owned() });
                }
                Some(id)
            })
        })
    };
    let without_callers = [frames[0], PathFrame::other(Frame::UNKNOWN, 0)];
    number(frames, MOST_PATHS).or_else(|| number(&without_callers, usize::MAX)).unwrap_or(0)
}

pub fn push(sample: Sample) {
    let waiting = &mut *lock(&WAITING);
    if waiting.len() < MOST_WAITING {
        waiting.push(sample);
    }
}

pub fn flush(tracer: &Tracer) {
    if Tracer::recording().is_none() {
        return;
    }
    let mut samples = std::mem::take(&mut *lock(&WAITING));
    samples.sort_by_key(|sample| sample.ticks);
    numbers::log_new(tracer);
    if !samples.is_empty() {
        tracer
            .log
            .add_samples(&samples, || tracer.past())
            .unwrap_or_else(|cause| tracer.stop(&cause));
    }
}
