//! Resolves the processes' sampled call paths into one tree.

use rankscope_rawlog::definition::{self as logged, CallPath};
use rankscope_text::paths::{base_name, is_c_library};
use rankscope_trace::rows::{Frame, FrameKind};
use rankscope_trace::{CallTree, Name};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::modules::{ModuleNumbers, Modules};
use super::numbered::Numbered;
use crate::logs::{Definitions, ProcessLog};

const GENERATED_CODE: &str = "(generated code)";

/// What a logged frame means in every process.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Code { module: usize, offset: u64 },
    Python { function: Name, file: Name, line: u32 },
    Named(Name, FrameKind),
}

impl Place {
    pub fn of(
        frame: &logged::Frame,
        defined: &Definitions,
        modules: &FxHashMap<u32, usize>,
    ) -> Option<Self> {
        let id = frame.offset as u32;
        Some(match frame.module {
            logged::Frame::NO_MODULE => Self::Named(GENERATED_CODE.into(), FrameKind::Native),
            logged::Frame::UNKNOWN => {
                Self::Named(Frame::UNKNOWN_CALLERS.into(), FrameKind::Unknown)
            }
            logged::Frame::MPI => {
                let name =
                    defined.functions.get(&id).map_or("MPI".into(), |function| function.name);
                Self::Named(name, FrameKind::Mpi)
            }
            logged::Frame::SCRIPT => {
                let logged::ScriptLine { function, file, line, .. } =
                    defined.script_lines.get(&id)?;
                Self::Python { function: function.into(), file: file.into(), line: *line }
            }
            module => Self::Code { module: *modules.get(&module)?, offset: frame.offset },
        })
    }
}

/// The frame that each place is below each parent; `None` for what comes before `main`.
#[derive(Default, Serialize, Deserialize)]
pub struct Children(FxHashMap<(Option<u32>, Place), Option<u32>>);

impl Children {
    /// From the numbers of the process's paths to the trace's frames.
    pub fn of_process(&self, log: &ProcessLog, modules: &ModuleNumbers) -> Numbered<Option<u32>> {
        let modules = modules.of_process(&log.defined);
        number_paths(log, &modules, |parent, place, _| self.0.get(&(parent, place)).copied())
    }
}

/// A path that damage has robbed of a part gets no number.
fn number_paths(
    log: &ProcessLog,
    modules: &FxHashMap<u32, usize>,
    mut child: impl FnMut(Option<u32>, Place, &CallPath) -> Option<Option<u32>>,
) -> Numbered<Option<u32>> {
    let mut frames = Numbered::default();
    log.for_each_call_path(|path| {
        let parent = if path.parent == 0 { Some(None) } else { frames.get(&path.parent).copied() };
        let known = parent.zip(Place::of(&path.frame, &log.defined, modules));
        if let Some(frame) = known.and_then(|(parent, place)| child(parent, place, &path)) {
            frames.insert(path.id, frame);
        }
    });
    frames
}

#[derive(Default)]
pub struct FrameResolver {
    pub tree: CallTree,
    pub children: Children,
    /// Outermost first.
    resolved: FxHashMap<Place, Vec<Frame>>,
}

impl FrameResolver {
    pub fn add(&mut self, log: &ProcessLog, local: &FxHashMap<u32, usize>, modules: &Modules) {
        number_paths(log, local, |parent, place, path| {
            Some(*self.children.0.entry((parent, place)).or_insert_with(|| {
                let frames =
                    self.resolved.entry(place).or_insert_with(|| resolve(place, path, modules));
                let own =
                    frames.iter().filter(|frame| parent.is_some() || !is_c_library(&frame.module));
                own.fold(parent, |parent, &frame| Some(self.tree.add(parent, frame)))
            }))
        });
    }
}

fn resolve(place: Place, path: &CallPath, modules: &Modules) -> Vec<Frame> {
    let found = match place {
        Place::Code { module, offset } => modules.at(module, offset),
        Place::Named(function, kind) => return vec![Frame { function, kind, ..Frame::default() }],
        Place::Python { function, file, line } => {
            let (line, kind) = (Some(line).filter(|&line| line > 0), FrameKind::Python);
            return vec![Frame {
                function,
                module: file,
                file: Some(file),
                line,
                kind,
                ..Frame::default()
            }];
        }
    };
    // A stub that leads to another library is a part of the call.
    if found.is_stub {
        return Vec::new();
    }
    let frame = |(depth, found): (usize, rankscope_trace::rows::SiteFrame)| {
        let by_address = || {
            let name = base_name(&found.module);
            match path.function_start {
                0 => format!("(somewhere in {name})").into(),
                start => format!("{name}+{start:#x}").into(),
            }
        };
        Frame {
            function: found.function.unwrap_or_else(by_address),
            module: found.module,
            file: found.file,
            line: found.line,
            kind: if depth == 0 { FrameKind::Native } else { FrameKind::Inlined },
            ..Frame::default()
        }
    };
    found.frames.iter().copied().rev().enumerate().map(frame).collect()
}
