//! The symbols that the tracer stands in front of, and what is behind each: `MPI_X` and `PMPI_X` for
//! each row of the table, since Fortran bindings call the second, PVM's own names, a few of GNU's OpenMP runtime, and
//! the C library's functions on files.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use rankscope_guest::elf::{self, Object, SymbolName};
use rankscope_guest::frame::Frame;
use rankscope_guest::mpi::{Arguments, Entrance, Mpi};
use rankscope_guest::os::descriptors::substitute;
use rankscope_guest::processor::{IN_REGISTERS, Returned};
use rankscope_rawlog::event::Scope;

use crate::FIRST_ON_FILES;
use crate::usage::Usage;

#[derive(Clone, Copy)]
pub enum Kind {
    Mpi(Entrance),
    /// With its row in the table.
    Pvm(u16),
    /// Fills or empties one of PVM's buffers.
    Packing {
        unpacks: bool,
    },
    Gomp(Scope),
    File(Usage),
}

macro_rules! tables {
    ($($index:literal $name:ident $kind:expr, $handler:expr, $arguments:literal;)*) => {
        pub const COUNT: usize = [$($index),*].len();
        pub static NAMES: [&str; COUNT] = [$(stringify!($name)),*];
        pub static KINDS: [Kind; COUNT] = {
            use crate::usage::words::*;
            [$($kind),*]
        };
        /// At least as many as the function has on the stack.
        static ARGUMENTS: [u8; COUNT] = [$($arguments),*];
    };
}
with_symbols!(tables);

pub const FILE_SYMBOLS: Range<usize> = FIRST_ON_FILES..COUNT;

static NEXT: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; COUNT];

#[inline(always)]
pub fn entrance(symbol: usize) -> Option<Entrance> {
    if let &Kind::Mpi(entrance) = KINDS.get(symbol)? { Some(entrance) } else { None }
}

/// Its row in the table, for MPI and PVM alike.
pub fn function(symbol: usize) -> Option<u16> {
    match *KINDS.get(symbol)? {
        Kind::Mpi(Entrance { id, .. }) | Kind::Pvm(id) => Some(id),
        Kind::Packing { .. } | Kind::Gomp(_) | Kind::File(_) => None,
    }
}

#[inline(always)]
pub fn usage(symbol: usize) -> Option<&'static Usage> {
    if let Kind::File(usage) = KINDS.get(symbol)? { Some(usage) } else { None }
}

/// `None` unless it is a call of MPI.
#[inline(always)]
pub fn arguments<'a>(frame: &'a Frame, mpi: &'static Mpi) -> Option<Arguments<'a>> {
    // SAFETY: it is the frame's own entrance.
    entrance(frame.symbol()).map(|entrance| unsafe { Arguments::new(frame, entrance, mpi) })
}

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

    /// Known once [`Self::remember`] has been called for the symbol.
    #[inline(always)]
    pub fn cached(symbol: usize) -> Option<Self> {
        let address = NEXT[symbol].load(Acquire);
        (address != 0).then_some(Self { address, symbol })
    }

    pub fn find(symbol: usize) -> Option<Self> {
        Self::find_all(symbol..symbol + 1)[0]
    }

    /// Searches the objects after this one, so that another PMPI tool still gets its calls.
    pub fn find_all(symbols: Range<usize>) -> Vec<Option<Self>> {
        let name = |symbol: usize| (symbol, SymbolName::from(NAMES[symbol]));
        let mut missing = Vec::from_iter(symbols.clone().map(name));
        let (mut found, mut after_us) = (vec![None; symbols.len()], false);
        elf::find_map(|object| {
            after_us = after_us || is_this_library(object);
            let table = after_us.then(|| object.symbols())??;
            missing.retain(|&(symbol, name)| {
                let Some(address) = table.address(name).filter(|_| !object.is_tracer()) else {
                    return true;
                };
                found[symbol - symbols.start] = Some(Self { address, symbol });
                false
            });
            missing.is_empty().then_some(())
        });
        found
    }

    /// For a function of the C library, which the tracer may call itself.
    pub fn find_or_substitute(symbol: usize) -> Option<Self> {
        let name = NAMES[symbol];
        let elsewhere = || substitute(name).or_else(|| elf::find_symbol(name));
        Self::find(symbol).or_else(|| Some(Self { address: elsewhere()?, symbol }))
    }

    pub fn remember(self) {
        NEXT[self.symbol].store(self.address, Release);
    }

    /// Makes the call, which must be one of the same symbol.
    #[inline(always)]
    pub fn call(self, frame: &Frame) -> Returned {
        let count = usize::from(ARGUMENTS[self.symbol]).max(IN_REGISTERS);
        // SAFETY: this is the function that the caller meant, and it has that many arguments.
        unsafe { frame.forward(self.address, count) }
    }
}

pub fn is_this_library(object: &Object) -> bool {
    object.segment_of((&raw const NEXT) as usize).is_some()
}

/// Of several copies of this library, only the first gets the calls.
pub fn is_first_tracer() -> bool {
    elf::find_map(|object| object.is_tracer().then(|| is_this_library(object))) == Some(true)
}
