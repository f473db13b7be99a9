//! Finds the site of each call, which is its whole call path, from a thread's own caches.

use std::hash::BuildHasher;

use rankscope_guest::elf;
use rankscope_guest::frame::Registers;
use rankscope_guest::os::Stack;
use rankscope_guest::unwind::{Fingerprint, Layout};
use rustc_hash::FxBuildHasher;

use super::catalogue::{catalogue, place};
use super::known::KnownPaths;
use super::module::Part;
use super::verdict::site_frames;
use crate::cache::{CODE, Cache};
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

pub struct SiteFinder {
    tracer: &'static Tracer,
    pub stack: Stack,
    known: KnownPaths,
    steps: Cache<(Part, Layout)>,
    /// By a 64-bit hash of the return addresses and the occasion.
    verdicts: Cache<Option<u32>>,
    addresses: Vec<usize>,
    fingerprint: Fingerprint,
}

/// All besides the stack that decides on a call's site.
#[inline(always)]
fn occasion(symbol: usize, nested: bool) -> usize {
    symbol << 1 | usize::from(nested)
}

impl SiteFinder {
    pub fn new(tracer: &'static Tracer, stack: Stack) -> Self {
        Self {
            tracer,
            stack,
            known: KnownPaths::default(),
            steps: Cache::default(),
            verdicts: Cache::default(),
            addresses: Vec::new(),
            fingerprint: Fingerprint::default(),
        }
    }

    /// `None` if the call is not the program's; 0 if it is, but from no known place.
    #[inline(always)]
    pub fn find(&mut self, caller: Registers, symbol: usize, nested: bool) -> Option<u32> {
        let known = self.known.get(caller, occasion(symbol, nested));
        known.unwrap_or_else(|| self.find_by_unwinding(caller, symbol, nested))
    }

    /// What [`Self::find`] would say of a call that is not nested, if that takes no unwinding.
    #[inline(always)]
    pub fn known(&self, caller: Registers, symbol: usize) -> Option<u32> {
        self.known.get(caller, occasion(symbol, false))?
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
        let (tracer, epoch, entrance) = (self.tracer, CODE.now(), symbols::entrance(symbol));
        self.unwind(caller, entrance.is_some());
        let occasion = occasion(symbol, nested);
        let hash = FxBuildHasher.hash_one((&self.addresses, occasion)) as usize;
        let site = self.verdicts.get(hash, &CODE, || {
            let places = self.addresses.iter().map(|&address| place(tracer, address));
            let stack = Vec::from_iter(places);
            let frames = entrance.map_or(Some(&stack[..]), |to| site_frames(&stack, to, nested))?;
            let own =
                frames.iter().filter(|place| !matches!(place.part, Part::Mpi | Part::Binding));
            Some(catalogue().site(tracer, &Vec::from_iter(own.copied())))
        });
        self.known.add(caller, occasion, epoch, &self.fingerprint, site);
        site
    }

    /// Leaves the return addresses in `addresses`, and what they depend on in `fingerprint`.
    fn unwind(&mut self, mut frame: Registers, calls_mpi: bool) {
        let tracer = self.tracer;
        let (mut wanted, mut extended, mut inner_function) =
            (tracer.settings.stack_depth, false, 0);
        self.addresses.clear();
        self.fingerprint.restart(frame);
        for _ in 0..MOST_STEPS {
            let (part, layout) = self.steps.get(frame.pc, &CODE, || {
                let place = place(tracer, frame.pc);
                (place.part, place.layout)
            });
            if layout.is_root && !self.addresses.is_empty() {
                return;
            }
            // A function that calls itself counts once, or there would be no end of paths.
            let is_recursion = inner_function != 0 && inner_function == layout.function_start;
            let has_left_bindings = inner_function != 0;
            self.addresses.extend((!is_recursion).then_some(frame.pc));
            match part {
                // MPI itself has made the call.
                Part::Mpi if calls_mpi && !has_left_bindings => return,
                Part::Mpi | Part::Binding => {}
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
