//! What the names and ids in the `calls` table stand for.

use rankscope_text::format::caller;
use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Category, Function, Name, TraceError, TraceFolder};
use rustc_hash::FxHashMap;

/// A function at a line of the program, as one small number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point(pub u32);

/// What a thread passes besides MPI calls. They are numbered before the trace's functions.
#[derive(Clone, Copy, PartialEq)]
pub enum Landmark {
    Start,
    End,
    Unknown,
    Unfinished,
    Fork,
    Idle,
    Barrier,
    Critical,
    Taskwait,
    /// At a barrier, until the thread gets a task.
    NoTask,
    /// The start of one.
    Task,
    /// An imported state whose name the trace does not list.
    State,
    /// Until a new thread takes over its number.
    Ended,
}

const LANDMARKS: [&str; 13] = [
    "the start",
    "the end",
    "an unknown call",
    "a call that never returned",
    "OpenMP parallel",
    "OpenMP parallel",
    "OpenMP barrier",
    "OpenMP critical",
    "OpenMP taskwait",
    "OpenMP barrier",
    "OpenMP task",
    "an imported state",
    "a thread's start or end",
];

pub struct Names {
    /// The landmarks, the trace's functions, and its imported states.
    functions: Vec<Function>,
    function_numbers: FxHashMap<Name, u32>,
    state_numbers: FxHashMap<Name, u32>,
    /// Each with the number of its location. Inlining gives one line several sites.
    sites: FxHashMap<u32, (SiteFrame, u32)>,
    /// The first stands for an unknown one.
    locations: Vec<Option<(String, SiteFrame)>>,
}

impl Names {
    pub fn of(trace: &TraceFolder) -> Result<Self, TraceError> {
        let mut sites = FxHashMap::default();
        let mut locations = vec![None];
        let mut numbers = FxHashMap::default();
        trace.table::<SiteFrame>()?.for_each(|frame| {
            if frame.depth == 0 {
                let number = *numbers.entry((frame.file, frame.location())).or_insert_with(|| {
                    locations.push(Some((frame.location(), *frame)));
                    locations.len() as u32 - 1
                });
                sites.insert(frame.site, (*frame, number));
            }
        })?;
        let landmarks =
            LANDMARKS.map(|name| Function { name: name.into(), category: Category::Other });
        let mut functions = [&landmarks[..], &trace.meta().functions].concat();
        let numbered = functions.iter().map(|function| function.name).zip(0..);
        let function_numbers = numbered.skip(LANDMARKS.len()).collect();
        let states = &trace.meta().thread_states;
        let state_numbers = states.iter().copied().zip(functions.len() as u32..).collect();
        functions.extend(states.iter().map(|name| Function {
            name: format!("the state \"{name}\"").into(),
            category: Category::Other,
        }));
        Ok(Self { functions, function_numbers, state_numbers, sites, locations })
    }

    pub fn category(&self, function: Name) -> Category {
        self.functions[self.function_number(function) as usize].category
    }

    /// The user's line that made the call.
    pub fn frame(&self, site: Option<u32>) -> Option<SiteFrame> {
        Some(self.sites.get(&site?)?.0)
    }

    pub fn function_number(&self, function: Name) -> u32 {
        self.function_numbers.get(&function).copied().unwrap_or(Landmark::Unknown as u32)
    }

    pub fn point(&self, function: Name, site: Option<u32>) -> Point {
        self.at(self.function_number(function), site)
    }

    pub fn landmark(&self, landmark: Landmark, site: Option<u32>) -> Point {
        self.at(landmark as u32, site)
    }

    /// For the name of a region of kind `state`.
    pub fn state(&self, name: Name) -> Point {
        Point(self.state_numbers.get(&name).copied().unwrap_or(Landmark::State as u32))
    }

    fn at(&self, function: u32, site: Option<u32>) -> Point {
        let location = site.and_then(|site| self.sites.get(&site)).map_or(0, |site| site.1);
        let first = location.checked_mul(self.functions.len() as u32);
        Point(first.filter(|&first| first < 1 << 31).unwrap_or(0) + function)
    }

    pub fn function(&self, point: Point) -> Function {
        self.functions[point.0 as usize % self.functions.len()]
    }

    pub fn is(&self, point: Point, landmark: Landmark) -> bool {
        point.0 as usize % self.functions.len() == landmark as usize
    }

    pub fn is_mpi(&self, point: Point) -> bool {
        let calls = LANDMARKS.len()..self.functions.len() - self.state_numbers.len();
        calls.contains(&(point.0 as usize % self.functions.len()))
    }

    pub fn is_state(&self, point: Point) -> bool {
        let number = point.0 as usize % self.functions.len();
        number == Landmark::State as usize
            || number >= self.functions.len() - self.state_numbers.len()
    }

    /// Such as `halo.c:88`.
    pub fn location(&self, point: Point) -> Option<&str> {
        Some(&self.site_of(point)?.0)
    }

    /// For a table: the line, or else the function that holds it, or else the offset.
    pub fn label(&self, point: Point) -> Option<String> {
        let (location, frame) = self.site_of(point)?;
        let function = frame.function.filter(|_| frame.line.is_none());
        Some(function.map_or_else(|| location.clone(), |function| caller(&function)))
    }

    /// Such as `MPI_Send (halo.c:88)`, or without a line `MPI_Send (exchange, app+0x1234)`.
    pub fn describe(&self, point: Point) -> String {
        let name = self.function(point).name;
        match self.site_of(point) {
            Some((site, SiteFrame { line: None, function: Some(function), .. })) => {
                format!("{name} ({}, {site})", caller(function))
            }
            Some((site, _)) => format!("{name} ({site})"),
            None => name.to_string(),
        }
    }

    fn site_of(&self, point: Point) -> Option<&(String, SiteFrame)> {
        self.locations.get(point.0 as usize / self.functions.len())?.as_ref()
    }
}
