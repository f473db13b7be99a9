//! Parquet's encodings, in whole bytes. They allow any bit width, and whole bytes are both quicker
//! to write and better for Zstandard than the fewest bits.

use std::ops::Range;

const DELTA_BLOCK: usize = 256;
const MINIBLOCKS: usize = 4;
const MINIBLOCK: usize = DELTA_BLOCK / MINIBLOCKS;
/// fastparquet unpacks deltas in a 64-bit word, which silently overflows above this width.
const WIDEST_DELTA: u32 = 28;
/// Fewer values save less as deltas than a page of their own costs.
const SHORTEST_DELTA_PAGE: usize = 64;

fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn zigzag(value: i64, out: &mut Vec<u8>) {
    varint((value << 1 ^ value >> 63) as u64, out);
}

fn repeated_run(count: usize, value: u8, out: &mut Vec<u8>) {
    varint((count as u64) << 1, out);
    out.push(value);
}

/// The header of a run of values that are listed in groups of 8.
fn packed_run(count: usize, out: &mut Vec<u8>) {
    varint((count.div_ceil(8) as u64) << 1 | 1, out);
}

/// `bitmap` has a bit for each row, which is set if the row has a value.
pub fn definition_levels(bitmap: &[u64], rows: Range<usize>, values: usize, out: &mut Vec<u8>) {
    let mut levels = Vec::new();
    if values == 0 || values == rows.len() {
        repeated_run(rows.len(), u8::from(values > 0), &mut levels);
    } else {
        packed_run(rows.len(), &mut levels);
        let word = |at: usize| u128::from(bitmap.get(at).copied().unwrap_or(0));
        let from = |row: usize| ((word(row / 64) | word(row / 64 + 1) << 64) >> (row % 64)) as u64;
        let bytes = rows.clone().step_by(64).map(from).flat_map(u64::to_le_bytes);
        levels.extend(bytes.take(rows.len().div_ceil(8)));
    }
    out.extend((levels.len() as u32).to_le_bytes());
    out.extend(levels);
}

pub fn dictionary_indexes(indexes: &[u16], entries: usize, out: &mut Vec<u8>) {
    let bytes = if entries > 256 { 2 } else { 1 };
    out.push(8 * bytes as u8);
    if entries == 1 {
        return repeated_run(indexes.len(), 0, out);
    }
    packed_run(indexes.len(), out);
    let end = out.len() + bytes * indexes.len().next_multiple_of(8);
    match bytes {
        1 => out.extend(indexes.iter().map(|&index| index as u8)),
        _ => out.extend(indexes.iter().flat_map(|index| index.to_le_bytes())),
    }
    out.resize(end, 0);
}

pub fn plain_flags(values: &[i64], out: &mut Vec<u8>) {
    out.extend(
        values.chunks(8).map(|bits| bits.iter().rfold(0, |byte, &bit| byte << 1 | bit as u8)),
    );
}

pub fn plain_integers(values: &[i64], is_wide: bool, out: &mut Vec<u8>) {
    match is_wide {
        true => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
        false => out.extend(values.iter().flat_map(|&value| (value as i32).to_le_bytes())),
    }
}

/// Consecutive values of a column that share a page.
pub struct Run {
    pub values: Range<usize>,
    pub as_deltas: bool,
}

/// Cuts a column at each step that is too long for a delta, since a page's first value may be any.
pub fn delta_runs(values: &[i64]) -> Vec<Run> {
    let excess = |before: &i64, after: &i64| {
        after.wrapping_sub(*before).wrapping_add(1 << (WIDEST_DELTA - 1)) >> WIDEST_DELTA
    };
    // Without a branch, this takes several values at once.
    let steps = values.iter().zip(values.get(1..).unwrap_or_default());
    if steps.fold(0, |all, (before, after)| all | excess(before, after)) == 0 {
        return vec![Run { values: 0..values.len(), as_deltas: values.len() > 1 }];
    }
    let mut runs = Vec::<Run>::new();
    for close in values.chunk_by(|before, after| excess(before, after) == 0) {
        let start = runs.last().map_or(0, |last| last.values.end);
        let (values, as_deltas) = (start..start + close.len(), close.len() >= SHORTEST_DELTA_PAGE);
        match runs.last_mut() {
            Some(last) if !last.as_deltas && !as_deltas => last.values.end = values.end,
            _ => runs.push(Run { values, as_deltas }),
        }
    }
    runs
}

/// `DELTA_BINARY_PACKED`, for one of the [`delta_runs`].
pub fn deltas(values: &[i64], out: &mut Vec<u8>) {
    [DELTA_BLOCK, MINIBLOCKS, values.len()].into_iter().for_each(|size| varint(size as u64, out));
    zigzag(values.first().copied().unwrap_or(0), out);
    let mut block = [0_i32; DELTA_BLOCK];
    for (before, after) in
        values.chunks(DELTA_BLOCK).zip(values.get(1..).unwrap_or_default().chunks(DELTA_BLOCK))
    {
        for (step, (before, after)) in block.iter_mut().zip(before.iter().zip(after)) {
            *step = after.wrapping_sub(*before) as i32;
        }
        let least = block[..after.len()].iter().fold(i32::MAX, |least, &step| least.min(step));
        block[after.len()..].fill(least);
        block.iter_mut().for_each(|step| *step -= least);
        zigzag(least.into(), out);
        let miniblocks = block.as_chunks::<MINIBLOCK>().0;
        let width = |at: usize| {
            let all = miniblocks[at].iter().fold(0, |all, step| all | step);
            (i32::BITS - all.leading_zeros()).next_multiple_of(8).min(WIDEST_DELTA) as u8
        };
        let widths: [u8; MINIBLOCKS] = std::array::from_fn(width);
        out.extend(widths);
        for (steps, bits) in miniblocks.iter().zip(widths) {
            match bits {
                0 => {}
                8 => out.extend_from_slice(&steps.map(|step| step as u8)),
                16 => out.extend_from_slice(
                    steps.map(|step| (step as u16).to_le_bytes()).as_flattened(),
                ),
                _ => {
                    // Two steps fill whole bytes. Each word is partly overwritten by the next.
                    let (mut packed, bytes) = ([0; 4 * MINIBLOCK], usize::from(bits / 4));
                    for (place, &[first, second]) in steps.as_chunks::<2>().0.iter().enumerate() {
                        let pair = first as u64 | (second as u64) << bits;
                        packed[place * bytes..][..8].copy_from_slice(&pair.to_le_bytes());
                    }
                    out.extend_from_slice(&packed[..bytes * MINIBLOCK / 2]);
                }
            }
        }
    }
}
