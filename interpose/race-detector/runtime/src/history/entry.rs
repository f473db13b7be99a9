//! One access in 64 bits. From the top: identifier (13), version (23), place (18), kind (2), and
//! the bytes of the word that it touched (8). The first two are its epoch. No entry is 0.

use rankscope_labels::{IDENTIFIERS, Stamp};

pub const READ: u64 = 0;
pub const WRITE: u64 = 1 << 8;
pub const ATOMIC: u64 = 1 << 9;
pub const PLACES: usize = 1 << 18;
/// Leaves room for the few steps that a label may take before it is looked at.
pub const LAST_VERSION: u32 = (1 << VERSION_BITS) - 1024;

const BYTES: u64 = 0xff;
const PLACE_SHIFT: u32 = 10;
const VERSION_SHIFT: u32 = PLACE_SHIFT + PLACES.ilog2();
const ID_SHIFT: u32 = 64 - IDENTIFIERS.ilog2();
const VERSION_BITS: u32 = ID_SHIFT - VERSION_SHIFT;
const EPOCH: u64 = u64::MAX << VERSION_SHIFT;

#[derive(Clone, Copy)]
pub struct Entry(pub u64);

/// The entries that have these bits wherever the mask is set.
#[derive(Clone, Copy)]
pub struct Pattern {
    pub bits: u64,
    pub mask: u64,
}

impl Pattern {
    pub const EMPTY: Self = Self { bits: 0, mask: BYTES };
    pub const READS: Self = Self { bits: READ, mask: WRITE };

    #[inline(always)]
    pub fn matches(self, entry: Entry) -> bool {
        (entry.0 ^ self.bits) & self.mask == 0
    }
}

impl Entry {
    pub fn epoch_of(stamp: Stamp) -> u64 {
        u64::from(stamp.id) << ID_SHIFT | u64::from(stamp.version) << VERSION_SHIFT
    }

    #[inline(always)]
    pub fn new(epoch: u64, kind: u64, offset: usize, bytes: usize) -> Self {
        Self(epoch | kind | ((1 << bytes) - 1) << offset)
    }

    #[inline(always)]
    pub fn at(self, place: u32) -> Self {
        Self(self.0 | u64::from(place) << PLACE_SHIFT)
    }

    #[inline(always)]
    pub fn stamp(self) -> Stamp {
        let version = (self.0 >> VERSION_SHIFT) as u32 & ((1 << VERSION_BITS) - 1);
        Stamp { id: (self.0 >> ID_SHIFT) as u32, version }
    }

    pub fn place(self) -> u32 {
        ((self.0 & !EPOCH) >> PLACE_SHIFT) as u32
    }

    pub fn kind(self) -> u64 {
        self.0 & (WRITE | ATOMIC)
    }

    /// The offset and the length of a single access.
    pub fn span(self) -> (usize, usize) {
        let bytes = self.0 as u8;
        (bytes.trailing_zeros() as usize, bytes.count_ones() as usize)
    }

    #[inline(always)]
    pub fn is_write(self) -> bool {
        self.0 & WRITE != 0
    }

    /// An identifier's versions follow each other, so these all happen before this entry.
    #[inline(always)]
    pub fn same_identifier(self) -> Pattern {
        Pattern { bits: self.0, mask: u64::MAX << ID_SHIFT }
    }

    /// The same access by the same identifier, at any time and place.
    #[inline(always)]
    pub fn likes(self) -> Pattern {
        Pattern { bits: self.0, mask: u64::MAX << ID_SHIFT | ATOMIC | WRITE | BYTES }
    }

    #[inline(always)]
    pub fn same_but_for_bytes(self) -> Pattern {
        Pattern { bits: self.0, mask: !BYTES }
    }

    /// Whatever races with this entry races with those too, so it need not be kept beside one.
    #[inline(always)]
    pub fn stand_ins(self) -> Pattern {
        Pattern { bits: self.0, mask: EPOCH | ATOMIC | self.0 & (WRITE | BYTES) }
    }

    /// The entries that this one can replace, if they happen before it.
    #[inline(always)]
    pub fn superseded(self) -> Pattern {
        Pattern { bits: ATOMIC, mask: !(self.0 ^ ATOMIC) & (ATOMIC | WRITE | BYTES) }
    }

    #[inline(always)]
    pub fn conflicts_with(self, other: Self) -> bool {
        let both = self.0 & other.0;
        both & BYTES != 0 && both & ATOMIC == 0 && (self.0 | other.0) & WRITE != 0
    }
}
