//! The call paths that a thread has met lately. Two callers of one wrapper often have the same stack
//! pointer, so a look-up compares the return addresses above it too.

use rankscope_guest::frame::Registers;
use rankscope_guest::unwind::Fingerprint;

use super::python::PythonPath;
use crate::cache::CODE;

const SET_BITS: u32 = 9;
/// So many callers of one wrapper take no unwinding.
const MOST_IN_SET: usize = 12;

#[derive(Clone, Copy)]
pub enum Found {
    Site(Option<u32>),
    InPython(PythonPath),
}

struct Known {
    occasion: usize,
    epoch: u64,
    found: Found,
    stack: Fingerprint,
}

pub struct KnownPaths {
    sets: [Vec<Known>; 1 << SET_BITS],
    additions: usize,
}

impl Default for KnownPaths {
    fn default() -> Self {
        Self { sets: [const { Vec::new() }; _], additions: 0 }
    }
}

#[inline(always)]
fn set_of(caller: Registers) -> usize {
    (caller.pc ^ caller.sp << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SET_BITS)
}

impl KnownPaths {
    #[inline(always)]
    pub fn get(&self, caller: Registers, occasion: usize) -> Option<Found> {
        let now = (occasion, CODE.now());
        let fits =
            |known: &&Known| (known.occasion, known.epoch) == now && known.stack.fits(caller);
        self.sets[set_of(caller)].iter().find(fits).map(|known| known.found)
    }

    /// `epoch` must have been read before the site was worked out.
    pub fn add(
        &mut self,
        caller: Registers,
        occasion: usize,
        epoch: u64,
        stack: &Fingerprint,
        found: Found,
    ) {
        let set = &mut self.sets[set_of(caller)];
        set.retain(|known| known.epoch == epoch);
        self.additions += 1;
        // A full set changes seldom: each change allocates, and would only push out the next path.
        if set.len() == MOST_IN_SET && self.additions.is_multiple_of(61) {
            set.remove(0);
        }
        if set.len() < MOST_IN_SET {
            set.push(Known { occasion, epoch, found, stack: stack.clone() });
        }
    }
}
