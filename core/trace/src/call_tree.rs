//! The `frames` table, as the tree of all sampled call paths.

use rankscope_text::paths::base_name;
use rustc_hash::FxHashMap;

use crate::rows::{Frame, FrameKind};
use crate::{Name, TraceError, TraceFolder};

#[derive(Debug, Clone, Default)]
pub struct CallTree {
    frames: Vec<Frame>,
    /// Only of the frames that [`Self::add`] has made, without their own number.
    numbers: FxHashMap<Key, u32>,
}

type Key = (Option<u32>, Name, Name, Option<Name>, Option<u32>, FrameKind);

impl CallTree {
    /// Empty for a trace without samples.
    pub fn of(trace: &TraceFolder) -> Result<Self, TraceError> {
        let frames = trace.table::<Frame>()?.read_all()?;
        let is_in_order = |(frame, number): (&Frame, u32)| {
            frame.frame == number && frame.parent.is_none_or(|parent| parent < number)
        };
        match frames.iter().zip(0..).all(is_in_order) {
            true => Ok(Self { frames, ..Self::default() }),
            false => Err(TraceError::damaged(&trace.dir().join("frames"), "its rows form no tree")),
        }
    }

    /// The number of `frame` below `parent`. Its own two fields for those are ignored.
    pub fn add(&mut self, parent: Option<u32>, frame: Frame) -> u32 {
        let key = (parent, frame.function, frame.module, frame.file, frame.line, frame.kind);
        *self.numbers.entry(key).or_insert_with(|| {
            let number = self.frames.len() as u32;
            self.frames.push(Frame { frame: number, parent, ..frame });
            number
        })
    }

    /// By their number, and so with callers first.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    pub fn get(&self, frame: u32) -> Option<&Frame> {
        self.frames.get(frame as usize)
    }

    /// Innermost first; empty for a frame that the table lacks.
    pub fn path(&self, frame: u32) -> impl Iterator<Item = &Frame> {
        std::iter::successors(self.get(frame), |inner| self.get(inner.parent?))
    }
}

impl Frame {
    /// The function of a frame of kind [`FrameKind::Unknown`].
    pub const UNKNOWN_CALLERS: &str = "(unknown callers)";

    /// Such as `solve.c:88`.
    pub fn location(&self) -> Option<String> {
        Some(format!("{}:{}", base_name(&self.file?), self.line?))
    }
}
