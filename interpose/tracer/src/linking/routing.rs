//! Finds the function that each exported symbol stands in front of.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::exports::{ARGUMENTS, COUNT, NAMES, TARGETS};
use super::objects::{self, Object};
use super::processor::RESOLVER_OFFSET;
use super::trampoline::enter;

static NEXT: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; COUNT];

/// The definition that a call would have reached without the tracer.
#[derive(Clone, Copy)]
pub struct Next {
    address: usize,
    symbol: usize,
}

impl Next {
    pub fn address(self) -> usize {
        self.address
    }

    /// At least as many as the function has on the stack.
    #[inline(always)]
    pub fn arguments(self) -> usize {
        ARGUMENTS[self.symbol].into()
    }

    /// Known once [`Self::remember`] has been called for the symbol.
    #[inline(always)]
    pub fn cached(symbol: usize) -> Option<Self> {
        Some(NEXT[symbol].load(Acquire))
            .filter(|&address| address != 0)
            .map(|address| Self { address, symbol })
    }

    /// Searches the objects after this one, so that another PMPI tool still gets its calls.
    pub fn find(symbol: usize) -> Option<Self> {
        let mut after_us = false;
        let behind = |object: &Object| {
            after_us |= is_this_library(object);
            if after_us { defined_elsewhere(object, NAMES[symbol]) } else { None }
        };
        objects::find_map(behind).map(|address| Self { address, symbol })
    }

    pub fn remember(self) {
        NEXT[self.symbol].store(self.address, Release);
    }

    /// From now on the symbol costs one jump.
    pub fn bypass_tracer(self) {
        let address = self.address as *mut ();
        let direct =
            TARGETS[self.symbol].compare_exchange(enter as *mut (), address, Relaxed, Relaxed);
        // Other ranks still rely on what a diverted symbol does.
        if direct.is_err_and(|target| target != address) {
            self.remember();
        }
    }
}

/// From now on the symbol's calls pass the race detector, or the simulator, first.
pub fn divert(symbol: usize, entry: extern "C" fn()) {
    TARGETS[symbol].store(entry as *mut (), Relaxed);
}

pub fn is_this_library(object: &Object) -> bool {
    object.segment_of((&raw const NEXT) as usize).is_some()
}

/// Of several copies of this library, only the first gets the calls.
pub fn is_first_tracer() -> bool {
    objects::find_map(|object| object.is_tracer().then(|| is_this_library(object))) == Some(true)
}

fn defined_elsewhere(object: &Object, name: &str) -> Option<usize> {
    object.lookup(name).filter(|_| !object.is_tracer())
}

/// The first definition outside the tracer. For data, that is the program's copy if it has one.
pub fn find_symbol(name: &str) -> Option<usize> {
    objects::find_map(|object| defined_elsewhere(object, name))
}

/// Answers the loader when a library opened later asks for one of our symbols: null if the MPI
/// library lacks the function, so that a test of a weak symbol tells the truth.
pub extern "C" fn resolve_late(symbol: u32) -> usize {
    let symbol = symbol as usize;
    let stub =
        |object: &Object| is_this_library(object).then(|| object.lookup(NAMES[symbol])).flatten();
    Next::find(symbol)
        .and_then(|_| objects::find_map(stub))
        .map_or(0, |resolver| resolver - RESOLVER_OFFSET as usize)
}
