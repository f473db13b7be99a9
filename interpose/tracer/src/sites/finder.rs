//! Finds the site of each call from a thread's own caches.

use rankscope_guest::elf;
use rankscope_guest::frame::Registers;
use rankscope_guest::mpi::Entrance;
use rankscope_guest::os::Stack;
use rankscope_guest::unwind::Rule;

use super::catalogue::catalogue;
use super::module::Part;
use super::verdict::site_frames;
use crate::cache::{CODE, Cache};
use crate::tracer::Tracer;

/// Enough to get through the `mpi` crate in a debug build, or through a tool's helpers.
const LIBRARY_FRAMES: usize = 8;
const MAX_FRAMES: usize = 64;

/// The site that consists of one return address. Call it shielded.
pub fn site_at(tracer: &Tracer, address: usize) -> u32 {
    let mut catalogue = catalogue();
    let place = catalogue.place(tracer, address);
    catalogue.site(tracer, &[place])
}

pub struct SiteFinder {
    tracer: &'static Tracer,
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
    pub fn new(tracer: &'static Tracer) -> Self {
        Self {
            tracer,
            stack: Stack::of_this_thread(),
            plain_sites: Cache::default(),
            steps: Cache::default(),
            verdicts: Cache::default(),
            addresses: Vec::new(),
            last_plain: 0,
        }
    }

    /// `None` if the call is not the program's; 0 if it is, but from no known place.
    #[inline(always)]
    pub fn find(&mut self, caller: Registers, entrance: Entrance, nested: bool) -> Option<u32> {
        let tracer = self.tracer;
        let plain = self.plain_sites.get(caller.pc, &CODE, || {
            let is_program = catalogue().place(tracer, caller.pc).part == Part::Program;
            let is_plain = is_program && tracer.settings.stack_depth == 1;
            if is_plain { site_at(tracer, caller.pc) } else { 0 }
        });
        self.last_plain = if plain != 0 { caller.pc } else { 0 };
        if plain != 0 && !nested {
            Some(plain)
        } else {
            self.find_by_unwinding(caller, entrance, nested)
        }
    }

    /// Whether [`Self::find`] has just found that this return address is a whole site.
    #[inline(always)]
    pub fn is_plain(&self, address: usize) -> bool {
        self.last_plain == address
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
    fn find_by_unwinding(
        &mut self,
        caller: Registers,
        entrance: Entrance,
        nested: bool,
    ) -> Option<u32> {
        let tracer = self.tracer;
        let mut hash = usize::from(entrance.id) << 2
            | usize::from(entrance.profiling) << 1
            | usize::from(nested);
        let (mut frame, mut wanted, mut extended) = (caller, tracer.settings.stack_depth, false);
        self.addresses.clear();
        loop {
            let mixed = (hash ^ frame.pc.rotate_left(16)) as u128 * 0x9e37_79b9_7f4a_7c15;
            hash = mixed as usize ^ (mixed >> 64) as usize;
            self.addresses.push(frame.pc);
            let (part, rule) = self.steps.get(frame.pc, &CODE, || {
                let place = catalogue().place(tracer, frame.pc);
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
            let rule = rule.filter(|_| wanted > 0 && self.addresses.len() < MAX_FRAMES);
            let Some(caller) = rule.and_then(|rule| rule.caller(frame, &self.stack)) else { break };
            frame = caller;
        }
        self.verdicts.get(hash, &CODE, || {
            let mut catalogue = catalogue();
            let places = self.addresses.iter().map(|&address| catalogue.place(tracer, address));
            let stack = Vec::from_iter(places);
            site_frames(&stack, entrance, nested).map(|frames| catalogue.site(tracer, frames))
        })
    }
}
