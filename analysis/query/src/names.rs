//! What the names and ids in the `calls` table stand for.

use rankscope_text::format::caller;
use rankscope_trace::rows::{DeviceKind, SiteFrame};
use rankscope_trace::{Category, Function, Name, TraceError, TraceFolder};
use rustc_hash::FxHashMap;

use crate::call_paths::CallPaths;

/// The timeline keeps a kind in the bits above.
const POINTS: usize = 1 << 29;
/// So many of a path's callers are shown, to tell it from others.
const TELLING_CALLERS: usize = 2;

/// A function at a line of the program, as reached by one call path, as one small number.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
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
    /// A stream has no work.
    NoWork,
    /// Another thread has the turn to launch work.
    Turn,
}

const LANDMARKS: [&str; 15] = [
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
    "an idle stream",
    "another thread's turn",
];

pub struct Names {
    /// The landmarks, the trace's functions, its imported states, and the names in `device`.
    functions: Vec<Function>,
    function_numbers: FxHashMap<Name, u32>,
    state_numbers: FxHashMap<Name, u32>,
    device_numbers: FxHashMap<(DeviceKind, Name), u32>,
    /// Of the last functions.
    device_kinds: Vec<DeviceKind>,
    paths: CallPaths,
    /// The locations of each site's line, and of its whole path.
    sites: FxHashMap<u32, [u32; 2]>,
    /// The first stands for an unknown one.
    locations: Vec<Option<Location>>,
}

struct Location {
    /// Of its innermost frame.
    text: String,
    frame: SiteFrame,
    outermost: u32,
}

impl Names {
    pub fn of(trace: &TraceFolder) -> Result<Self, TraceError> {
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
        let of_devices = &trace.meta().device_names;
        let device_numbers = of_devices.iter().copied().zip(functions.len() as u32..).collect();
        let device_kinds = of_devices.iter().map(|&(kind, _)| kind).collect();
        functions.extend(
            of_devices.iter().map(|&(_, name)| Function { name, category: Category::Other }),
        );
        let (paths, sites, locations) = (CallPaths::of(trace)?, FxHashMap::default(), vec![None]);
        let mut names = Self {
            functions,
            function_numbers,
            state_numbers,
            device_numbers,
            device_kinds,
            paths,
            sites,
            locations,
        };
        names.number_locations();
        Ok(names)
    }

    /// Lines come first, so that a path can do with its line once the numbers run out.
    fn number_locations(&mut self) {
        let mut ends = Vec::from_iter(self.paths.ends.iter().map(|(&site, &ends)| (site, ends)));
        ends.sort_unstable();
        let mut numbers = FxHashMap::default();
        for end in 0..2 {
            for &(site, nodes) in &ends {
                let of_site = self.sites.entry(site).or_default();
                of_site[end] = *numbers.entry(nodes[end]).or_insert_with(|| {
                    if self.locations.len() >= POINTS / self.functions.len() {
                        return of_site[0];
                    }
                    let (number, frame) =
                        (self.locations.len() as u32, *self.paths.frame(nodes[0]));
                    let (text, outermost) = (frame.location(), nodes[end]);
                    self.locations.push(Some(Location { text, frame, outermost }));
                    number
                });
            }
        }
    }

    #[inline]
    pub fn category(&self, function: Name) -> Category {
        self.functions[self.function_number(function) as usize].category
    }

    /// The user's line that made the call.
    pub fn frame(&self, site: Option<u32>) -> Option<SiteFrame> {
        Some(*self.paths.frame(self.paths.ends.get(&site?)?[0]))
    }

    /// Outermost first.
    pub fn path_of_site(&self, site: Option<u32>) -> impl Iterator<Item = &SiteFrame> {
        self.frames_from(site.and_then(|site| self.paths.ends.get(&site)).map(|ends| ends[1]))
    }

    /// Outermost first.
    pub fn path(&self, point: Point) -> impl Iterator<Item = &SiteFrame> {
        self.frames_from(self.site_of(point).map(|location| location.outermost))
    }

    fn frames_from(&self, outermost: Option<u32>) -> impl Iterator<Item = &SiteFrame> {
        let nodes = outermost.into_iter().flat_map(|node| self.paths.inwards(node));
        nodes.map(|node| self.paths.frame(node))
    }

    #[inline]
    pub fn function_number(&self, function: Name) -> u32 {
        self.function_numbers.get(&function).copied().unwrap_or(Landmark::Unknown as u32)
    }

    pub fn point(&self, function: Name, site: Option<u32>) -> Point {
        self.at(self.function_number(function), self.locations_of(site)[1])
    }

    /// By its line alone: the threads of a team come to it by different paths.
    pub fn landmark(&self, landmark: Landmark, site: Option<u32>) -> Point {
        self.at(landmark as u32, self.locations_of(site)[0])
    }

    /// For the name of a region of kind `state`.
    pub fn state(&self, name: Name) -> Point {
        Point(self.state_numbers.get(&name).copied().unwrap_or(Landmark::State as u32))
    }

    /// By its line alone. Work has the site of its launch.
    pub fn of_device(&self, kind: DeviceKind, name: Name, site: Option<u32>) -> Point {
        let number = self.device_numbers.get(&(kind, name)).copied();
        self.at(number.unwrap_or(Landmark::Unknown as u32), self.locations_of(site)[0])
    }

    /// `None` for all that is not of the `device` table.
    #[inline]
    pub fn device_kind(&self, point: Point) -> Option<DeviceKind> {
        (!self.device_kinds.is_empty()).then_some(())?;
        let place = (point.0 as usize % self.functions.len()).checked_sub(self.states_end())?;
        Some(self.device_kinds[place])
    }

    pub fn is_device_call(&self, point: Point) -> bool {
        self.device_kind(point).is_some_and(DeviceKind::is_call)
            || !self.device_kinds.is_empty() && self.is(point, Landmark::Turn)
    }

    fn states_end(&self) -> usize {
        self.functions.len() - self.device_kinds.len()
    }

    fn locations_of(&self, site: Option<u32>) -> [u32; 2] {
        site.and_then(|site| self.sites.get(&site).copied()).unwrap_or_default()
    }

    fn at(&self, function: u32, location: u32) -> Point {
        Point(location * self.functions.len() as u32 + function)
    }

    #[inline]
    pub fn function(&self, point: Point) -> Function {
        self.functions[point.0 as usize % self.functions.len()]
    }

    /// The function's name; a kernel's without its parameters.
    pub fn brief(&self, point: Point) -> String {
        let name = self.function(point).name;
        let is_kernel =
            matches!(self.device_kind(point), Some(DeviceKind::Kernel | DeviceKind::Communication));
        if is_kernel { caller(&name) } else { name.to_string() }
    }

    pub fn is(&self, point: Point, landmark: Landmark) -> bool {
        point.0 as usize % self.functions.len() == landmark as usize
    }

    pub fn is_mpi(&self, point: Point) -> bool {
        let calls = LANDMARKS.len()..self.states_end() - self.state_numbers.len();
        calls.contains(&(point.0 as usize % self.functions.len()))
    }

    pub fn is_state(&self, point: Point) -> bool {
        let number = point.0 as usize % self.functions.len();
        number == Landmark::State as usize
            || (self.states_end() - self.state_numbers.len()..self.states_end()).contains(&number)
    }

    /// Such as `halo.c:88`.
    pub fn location(&self, point: Point) -> Option<&str> {
        Some(&self.site_of(point)?.text)
    }

    /// For a table: the line, or else the function that holds it, or else the offset. A line with
    /// several paths to it has a caller's too, as in `sum.c:10<step.c:40` or `sum.c:10<40`.
    pub fn label(&self, point: Point) -> Option<String> {
        let location @ Location { text, frame, .. } = self.site_of(point)?;
        let function = frame.function.filter(|_| frame.line.is_none());
        let own = function.map_or_else(|| text.clone(), |function| caller(&function));
        let from = self.telling_callers(location).first().map(|&node| self.paths.frame(node));
        Some(match from.filter(|from| from.line.is_some()) {
            Some(from) if from.file == frame.file => format!("{own}<{}", from.line?),
            Some(from) => format!("{own}<{}", from.location()),
            None => own,
        })
    }

    /// Such as `MPI_Send (halo.c:88)`, or without a line `MPI_Send (exchange, app+0x1234)`. Where
    /// several paths lead to the line, `MPI_Allreduce (sum.c:10, from step.c:40)`.
    pub fn describe(&self, point: Point) -> String {
        let name = self.function(point).name;
        if let Some(kind) = self.device_kind(point).filter(|kind| !kind.is_call()) {
            let launch =
                self.site_of(point).map(|at| format!(" (launched at {})", in_full(&at.frame)));
            let what = if kind == DeviceKind::Copy {
                format!("copy `{name}`")
            } else {
                format!("kernel `{}`", caller(&name))
            };
            return format!("the {what}{}", launch.unwrap_or_default());
        }
        let Some(location) = self.site_of(point) else { return name.to_string() };
        let mut text = format!("{name} ({}", in_full(&location.frame));
        for node in self.telling_callers(location) {
            let frame = self.paths.frame(node);
            let is_enough = |&function: &Name| {
                frame.line.is_none()
                    && self.paths.rivals(node).all(|rival| rival.function != Some(function))
            };
            let function = frame.function.filter(is_enough);
            text += ", from ";
            text += &function.map_or_else(|| in_full(frame), |function| caller(&function));
        }
        text + ")"
    }

    /// Where the path parts from others to the same line, the innermost first.
    fn telling_callers(&self, location: &Location) -> Vec<u32> {
        let parts = |&node: &u32| self.paths.rivals(node).next().is_some();
        let mut nodes = Vec::from_iter(self.paths.inwards(location.outermost).filter(parts));
        nodes.reverse();
        // The last one tells it from the path that is most like it.
        if nodes.len() > TELLING_CALLERS {
            nodes.drain(TELLING_CALLERS - 1..nodes.len() - 1);
        }
        nodes
    }

    fn site_of(&self, point: Point) -> Option<&Location> {
        self.locations.get(point.0 as usize / self.functions.len())?.as_ref()
    }
}

/// `halo.c:88`, or without a line `exchange, app+0x1234`.
fn in_full(frame: &SiteFrame) -> String {
    match frame.function.filter(|&function| frame.line.is_none() && function != frame.module) {
        Some(function) => format!("{}, {}", caller(&function), frame.location()),
        None => frame.location(),
    }
}
