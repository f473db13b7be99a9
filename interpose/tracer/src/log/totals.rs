//! Saves the totals so far. They go to two places of the ring in turn, so that one is always whole.

use rankscope_rawlog::block::{BLOCK_BYTES, HEARTBEAT, Header};
use rankscope_rawlog::definition::{Definition, Totals};
use rankscope_rawlog::untimed_payload;

use super::sealed_file::write_sealed;
use crate::os::files::GuardedFile;

/// The heartbeats themselves have the numbers before it.
const FIRST_SEQUENCE: u32 = 2;

pub fn save(ring: &GuardedFile, turn: u32, parts: Vec<Totals>) {
    for part in parts {
        let slot = 2 * part.part + turn % 2;
        let header = Header::open(HEARTBEAT, FIRST_SEQUENCE + slot, 0);
        let payload = untimed_payload([Definition::from(part).to_words()]);
        let _ = write_sealed(ring, u64::from(slot) * BLOCK_BYTES as u64, header, &payload);
    }
}
