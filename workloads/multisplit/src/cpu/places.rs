//! Hands out the places in buckets.

/// Keys are loaded, placed and stored in batches. Where speculative store bypass is off, as in many
/// virtual machines, a load waits for the addresses of all earlier stores.
pub const BATCH: usize = 8;

#[inline(always)]
pub fn advance(next: &mut [u32; 256], bucket: u8) -> usize {
    let next = &mut next[usize::from(bucket)];
    std::mem::replace(next, *next + 1) as usize
}
