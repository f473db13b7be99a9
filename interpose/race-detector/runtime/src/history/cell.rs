//! One word's history: four entries, which are compared with a new access all at once.
#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::{Entry, Pattern};

pub const SLOTS: usize = 4;

/// A set of slots, with a bit for each.
pub type Slots = u32;
pub const ALL: Slots = (1 << SLOTS) - 1;

#[repr(C, align(32))]
pub struct Cell([AtomicU64; SLOTS]);

/// A cell's entries at one moment.
#[derive(Clone, Copy)]
pub struct Snapshot([__m128i; 2]);

impl Cell {
    #[inline(always)]
    pub fn any(&self, pattern: Pattern) -> bool {
        self.0.iter().any(|slot| pattern.matches(Entry(slot.load(Relaxed))))
    }

    #[inline(always)]
    pub fn snapshot(&self) -> Snapshot {
        let (first, second);
        // SAFETY: reads the cell, which is aligned. The processor reads each slot whole.
        unsafe {
            asm!("movdqa {0}, [{2}]", "movdqa {1}, [{2} + 16]", out(xmm_reg) first, out(xmm_reg) second,
                in(reg) self, options(nostack, readonly, preserves_flags));
        }
        Snapshot([first, second])
    }

    #[inline(always)]
    pub fn load(&self, slot: u32) -> Entry {
        Entry(self.0[slot as usize % SLOTS].load(Relaxed))
    }

    #[inline(always)]
    pub fn store(&self, slot: u32, entry: Entry) {
        self.0[slot as usize % SLOTS].store(entry.0, Relaxed);
    }

    /// Makes the first entry of an empty cell, unless another thread is quicker.
    #[inline(always)]
    pub fn claim(&self, entry: Entry) -> bool {
        self.0[0].compare_exchange(0, entry.0, Relaxed, Relaxed).is_ok()
    }

    /// Reading first leaves untouched pages unallocated.
    #[inline(always)]
    pub fn clear(&self) {
        if self.snapshot().matching(Pattern::EMPTY) != ALL {
            self.0.iter().for_each(|slot| slot.store(0, Relaxed));
        }
    }
}

impl Snapshot {
    #[inline(always)]
    pub fn entry(&self, slot: u32) -> Entry {
        // SAFETY: both types are 32 bytes of plain data.
        let entries: [u64; SLOTS] = unsafe { std::mem::transmute(self.0) };
        Entry(entries[slot as usize % SLOTS])
    }

    #[inline(always)]
    pub fn matching(&self, Pattern { bits, mask }: Pattern) -> Slots {
        // SAFETY: every x86-64 processor has SSE2.
        unsafe {
            let [first, second] = self.0.map(|pair| _mm_castsi128_ps(pair));
            let differing = |halves, shift: u32| {
                let [bits, mask] = [bits, mask].map(|word| _mm_set1_epi32((word >> shift) as i32));
                _mm_and_si128(_mm_xor_si128(_mm_castps_si128(halves), bits), mask)
            };
            let low = differing(_mm_shuffle_ps::<0b10_00_10_00>(first, second), 0);
            let high = differing(_mm_shuffle_ps::<0b11_01_11_01>(first, second), 32);
            let equal = _mm_cmpeq_epi32(_mm_or_si128(low, high), _mm_setzero_si128());
            _mm_movemask_ps(_mm_castsi128_ps(equal)) as Slots
        }
    }
}

#[inline(always)]
pub fn for_each(mut slots: Slots, mut visit: impl FnMut(u32)) {
    while slots != 0 {
        visit(slots.trailing_zeros());
        slots &= slots - 1;
    }
}
