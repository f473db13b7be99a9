//! Finds the site of each call from a thread's own caches.

use super::CODE_EPOCH;
use super::catalogue::Place;
use super::module::Part;
use super::unwind::Rule;
use super::verdict::site_frames;
use crate::cache::Cache;
use crate::linking::exports::Entrance;
use crate::linking::trampoline::Registers;
use crate::os::Stack;
use crate::tracer::{Tracer, lock};

/// Enough to get through the `mpi` crate in a debug build, or through a tool's helpers.
const LIBRARY_FRAMES: usize = 8;
const MAX_FRAMES: usize = 64;

pub struct SiteFinder {
    pub stack: Stack,
    /// For a return address that is a whole site by itself; otherwise 0.
    plain_sites: Cache<u32>,
    steps: Cache<(Part, Option<Rule>)>,
    /// By a 64-bit hash of the stack, the symbol and the nesting.
    verdicts: Cache<Option<u32>>,
    addresses: Vec<usize>,
    last_plain: usize,
}

impl SiteFinder {
    pub fn new() -> Self {
        let stack = Stack::of_this_thread();
        Self {
            stack,
            plain_sites: Cache::default(),
            steps: Cache::default(),
            verdicts: Cache::default(),
            addresses: Vec::new(),
            last_plain: 0,
        }
    }

    /// `None` if the call is not the program's; 0 if it is, but from no known place.
    #[inline(always)]
    pub fn find(
        &mut self,
        tracer: &Tracer,
        caller: Registers,
        entrance: Entrance,
        nested: bool,
    ) -> Option<u32> {
        let plain = self.plain_sites.get(caller.pc, &CODE_EPOCH, || {
            let mut catalogue = lock(&tracer.sites);
            let place = catalogue.place(tracer, caller.pc);
            if place.part == Part::Program && tracer.settings.stack_depth == 1 {
                catalogue.site(tracer, &[place])
            } else {
                0
            }
        });
        self.last_plain = if plain != 0 { caller.pc } else { 0 };
        if plain != 0 && !nested {
            Some(plain)
        } else {
            self.find_by_unwinding(tracer, caller, entrance, nested)
        }
    }

    /// Whether [`Self::find`] has just found that this return address is a whole site.
    #[inline(always)]
    pub fn is_plain(&self, address: usize) -> bool {
        self.last_plain == address
    }

    /// The site that consists of one return address.
    pub fn at(&mut self, tracer: &Tracer, address: usize) -> u32 {
        // Stack hashes share this cache; they are as unlikely to equal an address as each other.
        let site = self.verdicts.get(address, &CODE_EPOCH, || {
            let mut catalogue = lock(&tracer.sites);
            let place = catalogue.place(tracer, address);
            Some(catalogue.site(tracer, &[place]))
        });
        site.unwrap_or(0)
    }

    #[inline(never)]
    fn find_by_unwinding(
        &mut self,
        tracer: &Tracer,
        caller: Registers,
        entrance: Entrance,
        nested: bool,
    ) -> Option<u32> {
        let mut hash = usize::from(entrance.id) << 2
            | usize::from(entrance.profiling) << 1
            | usize::from(nested);
        let (mut frame, mut wanted, mut extended) = (caller, tracer.settings.stack_depth, false);
        self.addresses.clear();
        loop {
            let mixed = (hash ^ frame.pc.rotate_left(16)) as u128 * 0x9e37_79b9_7f4a_7c15;
            hash = mixed as usize ^ (mixed >> 64) as usize;
            self.addresses.push(frame.pc);
            let (part, rule) = self.steps.get(frame.pc, &CODE_EPOCH, || {
                let place = lock(&tracer.sites).place(tracer, frame.pc);
                (place.part, place.rule)
            });
            match part {
                Part::Binding => {}
                Part::Mpi => break,
                Part::RustProgram | Part::ProgramWithTool | Part::Tool if !extended => {
                    (wanted, extended) = (wanted + LIBRARY_FRAMES - 1, true)
                }
                _ => wanted -= 1,
            }
            match rule
                .filter(|_| wanted > 0 && self.addresses.len() < MAX_FRAMES)
                .and_then(|rule| rule.caller(frame, &self.stack))
            {
                Some(caller) => frame = caller,
                None => break,
            }
        }
        self.verdicts.get(hash, &CODE_EPOCH, || {
            let mut catalogue = lock(&tracer.sites);
            let stack: Vec<Place> =
                self.addresses.iter().map(|&address| catalogue.place(tracer, address)).collect();
            site_frames(&stack, entrance, nested).map(|frames| catalogue.site(tracer, frames))
        })
    }
}
