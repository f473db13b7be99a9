//! Finds the site of each call, which is its whole call path, from a thread's own caches.

use std::hash::Hasher;

use rankscope_guest::elf;
use rankscope_guest::frame::Registers;
use rankscope_guest::os::Stack;
use rankscope_guest::python::{Interpreter, NativeFrame};
use rankscope_guest::unwind::{Fingerprint, Layout, Rule};
use rustc_hash::FxHasher;

use super::catalogue::{catalogue, place};
use super::known::{Found, KnownPaths};
use super::module::Part;
use super::python::{self, PythonFrames, PythonPath};
use super::verdict::site_frames;
use crate::cache::{CODE, Cache};
use crate::python::interpreter;
use crate::symbols;
use crate::tracer::Tracer;

/// Enough to get through the `mpi` crate in a debug build, or through a tool's helpers.
const LIBRARY_FRAMES: usize = 8;
/// Bounds the time that a deep recursion costs.
const MOST_STEPS: usize = 512;
/// In place of a symbol's index, for a call that is not one of MPI.
const OTHER_CALL: usize = usize::MAX >> 1;

/// The site that consists of one return address. Call it shielded.
pub fn site_at(tracer: &Tracer, address: usize) -> u32 {
    let place = place(tracer, address);
    catalogue().site(tracer, &[place])
}

/// The site of a function's start, or 0 unless the function is the program's own. Call it shielded.
pub fn function_at(tracer: &Tracer, start: usize) -> u32 {
    // Sites are return addresses, which lie after their instruction.
    let is_own = place(tracer, start + 1).part == Part::Program;
    if is_own { site_at(tracer, start + 1) } else { 0 }
}

pub struct SiteFinder {
    tracer: &'static Tracer,
    pub stack: Stack,
    known: KnownPaths,
    steps: Cache<(Part, Layout)>,
    /// By a 64-bit hash of the return addresses and the occasion.
    verdicts: Cache<Option<u32>>,
    /// Of the last unwinding.
    frames: Vec<NativeFrame>,
    is_whole: bool,
    is_in_signal_handler: bool,
    fingerprint: Fingerprint,
    python: PythonFrames,
}

/// All besides the stack that decides on a call's site.
#[inline(always)]
fn occasion(symbol: usize, nested: bool) -> usize {
    symbol << 1 | usize::from(nested)
}

/// The occasion is no seed: the hasher would add that to the first address.
fn hash_of(occasion: usize, frames: &[NativeFrame]) -> usize {
    let mut hasher = FxHasher::default();
    hasher.write_usize(occasion);
    frames.iter().for_each(|frame| hasher.write_usize(frame.pc));
    hasher.finish() as usize
}

impl SiteFinder {
    pub fn new(tracer: &'static Tracer, stack: Stack) -> Self {
        Self {
            tracer,
            stack,
            known: KnownPaths::default(),
            steps: Cache::default(),
            verdicts: Cache::default(),
            frames: Vec::new(),
            is_whole: false,
            is_in_signal_handler: false,
            fingerprint: Fingerprint::default(),
            python: PythonFrames::of_this_thread(),
        }
    }

    /// `None` if the call is not the program's; 0 if it is, but from no known place.
    #[inline(always)]
    pub fn find(&mut self, caller: Registers, symbol: usize, nested: bool) -> Option<u32> {
        match self.known.get(caller, occasion(symbol, nested)) {
            Some(Found::Site(site)) => site,
            Some(Found::InPython(path)) => self.find_in_python(caller, symbol, nested, path),
            None => self.find_by_unwinding(caller, symbol, nested),
        }
    }

    /// What [`Self::find`] would say of a call that is not nested, if that takes no unwinding.
    #[inline(always)]
    pub fn known(&self, caller: Registers, symbol: usize) -> Option<u32> {
        match self.known.get(caller, occasion(symbol, false))? {
            Found::Site(site) => site,
            Found::InPython(_) => None,
        }
    }

    /// The site of a call that is not one of MPI, without any frames of MPI's.
    pub fn path(&mut self, caller: Registers) -> u32 {
        self.find(caller, OTHER_CALL, false).unwrap_or(0)
    }

    /// As [`site_at`].
    pub fn at(&mut self, address: usize) -> u32 {
        // Stack hashes share this cache; they are as unlikely to equal an address as each other.
        let find = || {
            // The first call of each of GNU's entry points reaches LLVM's runtime from the tracer.
            let is_ours = elf::containing(address, |object| Some(object.is_tracer())) == Some(true);
            (!is_ours).then(|| site_at(self.tracer, address))
        };
        self.verdicts.get(address, &CODE, find).unwrap_or(0)
    }

    #[inline(never)]
    fn find_by_unwinding(&mut self, caller: Registers, symbol: usize, nested: bool) -> Option<u32> {
        let (epoch, occasion) = (CODE.now(), occasion(symbol, nested));
        self.unwind(caller, symbols::entrance(symbol).is_some());
        let (hash, is_plain) =
            (hash_of(occasion, &self.frames), self.is_whole && !self.is_in_signal_handler);
        if let Some(path) =
            interpreter().and_then(|python| PythonPath::of(python, &self.frames, is_plain, hash))
        {
            self.known.add(caller, occasion, epoch, &self.fingerprint, Found::InPython(path));
            return self.find_in_python(caller, symbol, nested, path);
        }
        let site = self.judge(hash, symbol, nested, None);
        self.known.add(caller, occasion, epoch, &self.fingerprint, Found::Site(site));
        site
    }

    #[inline(never)]
    fn find_in_python(
        &mut self,
        caller: Registers,
        symbol: usize,
        nested: bool,
        path: PythonPath,
    ) -> Option<u32> {
        let python = interpreter()?;
        let with_frames = self.python.read(python, path);
        let hash = with_frames.unwrap_or(path.hash);
        self.verdicts.known(hash, &CODE).unwrap_or_else(|| {
            self.unwind(caller, symbols::entrance(symbol).is_some());
            self.judge(hash, symbol, nested, with_frames.and(Some(python)))
        })
    }

    /// The site of the frames that were unwound last, and with `python` of those that were read last.
    fn judge(
        &mut self,
        hash: usize,
        symbol: usize,
        nested: bool,
        python: Option<&Interpreter>,
    ) -> Option<u32> {
        let (tracer, entrance) = (self.tracer, symbols::entrance(symbol));
        self.verdicts.get(hash, &CODE, || {
            let places = self.frames.iter().map(|frame| place(tracer, frame.pc));
            let mut stack = Vec::from_iter(places);
            if let Some(python) = python {
                stack = self.python.mixed(python, (&self.frames, self.is_whole), &stack);
            }
            let frames = entrance.map_or(Some(&stack[..]), |to| site_frames(&stack, to, nested))?;
            let own =
                frames.iter().filter(|place| !matches!(place.part, Part::Mpi | Part::Binding));
            let mut own = Vec::from_iter(own.copied());
            if python.is_some() {
                python::trim(&mut own, tracer.settings.stack_depth);
            }
            Some(catalogue().site(tracer, &own))
        })
    }

    /// Leaves the return addresses in `frames`, and what they depend on in `fingerprint`.
    fn unwind(&mut self, mut frame: Registers, calls_mpi: bool) {
        let tracer = self.tracer;
        let (mut wanted, mut extended, mut inner_function) =
            (tracer.settings.stack_depth, false, 0);
        self.frames.clear();
        (self.is_whole, self.is_in_signal_handler) = (false, false);
        self.fingerprint.restart(frame);
        for _ in 0..MOST_STEPS {
            let (part, layout) = self.steps.get(frame.pc, &CODE, || {
                let place = place(tracer, frame.pc);
                (place.part, place.layout)
            });
            if layout.is_root && !self.frames.is_empty() {
                self.is_whole = true;
                return;
            }
            self.is_in_signal_handler |= layout.rule.is_some_and(Rule::leaves_signal_handler);
            let is_interpreter = interpreter().is_some_and(|python| python.contains(frame.pc));
            // A function that calls itself counts once, or there would be no end of paths.
            let is_recursion =
                inner_function != 0 && inner_function == layout.function_start && !is_interpreter;
            let has_left_bindings = inner_function != 0;
            self.frames
                .extend((!is_recursion).then_some(NativeFrame { pc: frame.pc, sp: frame.sp }));
            match part {
                // MPI itself has made the call.
                Part::Mpi if calls_mpi && !has_left_bindings => return,
                Part::Mpi | Part::Binding => {}
                Part::Mpi4py if interpreter().is_some() => {}
                // Only the whole path tells where Python's frames belong.
                _ if is_interpreter => wanted = MOST_STEPS,
                _ if is_recursion => {}
                Part::RustProgram | Part::ProgramWithTool | Part::Tool if !extended => {
                    (wanted, extended) = (wanted + LIBRARY_FRAMES - 1, true)
                }
                _ => wanted -= 1,
            }
            if part != Part::Binding {
                inner_function = layout.function_start;
            }
            let rule = layout.rule.filter(|_| wanted > 0);
            match rule.and_then(|rule| self.fingerprint.step(rule, frame, &self.stack)) {
                Some(caller) => frame = caller,
                None => return,
            }
        }
    }
}

#[test]
fn calls_of_different_functions_from_nearby_lines_differ() {
    let calls =
        (0..256).flat_map(|symbol| (0..512).map(move |offset| (symbol, 0x40_0000 + offset)));
    let hash = |(symbol, pc)| hash_of(occasion(symbol, false), &[NativeFrame { pc, sp: 0 }]);
    assert_eq!(rustc_hash::FxHashSet::from_iter(calls.map(hash)).len(), 256 * 512);
}
