//! The bytes of a record. Each starts with a varint: one of these, or `FIRST_SHAPE` plus the
//! number of an earlier `LITERAL` in the block, whose words it repeats.

/// A length, that many words, and the ticks since the last record.
pub const LITERAL: u64 = 0;
/// A length and that many words, which go in front of the next record's.
pub const PREFIX: u64 = 1;
/// More empty polls like the last: their count, the ticks to the last return, and the ticks
/// inside them. These are three `u32`s, so that they can be updated in place.
pub const FOLD: u64 = 2;
pub const FIRST_SHAPE: u64 = 3;

pub const FOLD_BYTES: usize = 13;

#[inline(always)]
pub fn put(bytes: &mut [u8], mut at: usize, mut value: u64) -> usize {
    while value >= 0x80 {
        bytes[at] = value as u8 | 0x80;
        value >>= 7;
        at += 1;
    }
    bytes[at] = value as u8;
    at + 1
}

/// Like [`put`], for times: their length is too random for a branch. It may write one spare byte.
#[inline(always)]
pub fn put_time(bytes: &mut [u8], at: usize, value: u64) -> usize {
    if value >= 1 << 14 {
        return put(bytes, at, value);
    }
    let long = u64::from(value >= 0x80);
    let word = value & 0x7f | long << 7 | (value >> 7) << 8;
    bytes[at..at + 2].copy_from_slice(&(word as u16).to_le_bytes());
    at + 1 + long as usize
}

#[inline(always)]
pub fn get(bytes: &[u8], at: &mut usize) -> Option<u64> {
    // The length of a time is too random for a branch.
    if let Some(&four) = bytes.get(*at..).and_then(|rest| rest.first_chunk()) {
        let word = u32::from_le_bytes(four);
        let ends = !word & 0x8080_8080;
        if ends != 0 {
            let word = word & (ends ^ (ends - 1));
            *at += ends.trailing_zeros() as usize / 8 + 1;
            return Some(
                (word & 0x7f | word >> 1 & 0x3f80 | word >> 2 & 0x1f_c000 | word >> 3 & 0xfe0_0000)
                    .into(),
            );
        }
    }
    get_long(bytes, at)
}

/// Like [`get`], for a number that is usually below 128.
#[inline(always)]
pub fn get_small(bytes: &[u8], at: &mut usize) -> Option<u64> {
    match *bytes.get(*at)? {
        byte @ ..0x80 => {
            *at += 1;
            Some(byte.into())
        }
        _ => get(bytes, at),
    }
}

#[inline(always)]
fn get_long(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Keeps small negative numbers short.
#[inline(always)]
pub fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

#[inline(always)]
pub fn unzigzag(word: u64) -> i64 {
    (word >> 1) as i64 ^ -((word & 1) as i64)
}
