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

    #[inline(always)]
    pub fn same_epoch(self, other: Self) -> bool {
        (self.0 ^ other.0) & EPOCH == 0
    }

    #[inline(always)]
    pub fn differs_only_in_bytes(self, other: Self) -> bool {
        self.0 ^ other.0 <= BYTES
    }

    /// Whatever races with `new` races with this entry too, so `new` need not be kept.
    #[inline(always)]
    pub fn stands_for(self, new: Self) -> bool {
        (self.0 ^ new.0) & (EPOCH | ATOMIC | new.0 & (WRITE | BYTES)) == 0
    }

    /// The same for an entry that happens before this one, and the accesses still to come.
    #[inline(always)]
    pub fn supersedes(self, old: Self) -> bool {
        (old.0 ^ ATOMIC) & !(self.0 ^ ATOMIC) & (ATOMIC | WRITE | BYTES) == 0
    }

    #[inline(always)]
    pub fn conflicts_with(self, other: Self) -> bool {
        let both = self.0 & other.0;
        both & BYTES != 0 && both & ATOMIC == 0 && (self.0 | other.0) & WRITE != 0
    }
}
