//! Parquet's encodings, in whole bytes. They allow any bit width, and whole bytes are both quicker
//! to write and better for Zstandard than the fewest bits.

const DELTA_BLOCK: usize = 256;
const MINIBLOCKS: usize = 4;
const MINIBLOCK: usize = DELTA_BLOCK / MINIBLOCKS;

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
pub fn definition_levels(bitmap: &[u64], rows: usize, values: usize, out: &mut Vec<u8>) {
    let mut levels = Vec::new();
    if values == 0 || values == rows {
        repeated_run(rows, u8::from(values > 0), &mut levels);
    } else {
        packed_run(rows, &mut levels);
        levels.extend(bitmap.iter().flat_map(|word| word.to_le_bytes()).take(rows.div_ceil(8)));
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

/// `DELTA_BINARY_PACKED`, whose sums wrap around at the column's own width.
pub fn deltas(values: &[i64], is_wide: bool, out: &mut Vec<u8>) {
    [DELTA_BLOCK, MINIBLOCKS, values.len()].into_iter().for_each(|size| varint(size as u64, out));
    zigzag(values.first().copied().unwrap_or(0), out);
    let mut block = [0; DELTA_BLOCK];
    for (before, after) in
        values.chunks(DELTA_BLOCK).zip(values.get(1..).unwrap_or_default().chunks(DELTA_BLOCK))
    {
        for (step, (before, after)) in block.iter_mut().zip(before.iter().zip(after)) {
            let wide = after.wrapping_sub(*before);
            *step = if is_wide { wide } else { (wide as i32).into() };
        }
        let least = block[..after.len()].iter().fold(i64::MAX, |least, &step| least.min(step));
        block[after.len()..].fill(least);
        block.iter_mut().for_each(|step| *step = step.wrapping_sub(least));
        zigzag(least, out);
        let miniblocks = block.as_chunks::<MINIBLOCK>().0;
        let width = |at: usize| {
            (71 - miniblocks[at].iter().fold(0, |all, step| all | step).leading_zeros()) as usize
                / 8
        };
        let widths: [usize; MINIBLOCKS] = std::array::from_fn(width);
        out.extend(widths.map(|bytes| 8 * bytes as u8));
        for (steps, bytes) in miniblocks.iter().zip(widths).filter(|&(_, bytes)| bytes > 0) {
            match bytes {
                1 => out.extend_from_slice(&steps.map(|step| step as u8)),
                2 => out.extend_from_slice(
                    steps.map(|step| (step as u16).to_le_bytes()).as_flattened(),
                ),
                _ => {
                    // Each whole word is partly overwritten by the next.
                    let mut packed = [0; 8 * MINIBLOCK];
                    for (place, step) in steps.iter().enumerate() {
                        packed[place * bytes..][..8].copy_from_slice(&step.to_le_bytes());
                    }
                    out.extend_from_slice(&packed[..bytes * MINIBLOCK]);
                }
            }
        }
    }
}
