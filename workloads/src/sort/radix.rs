//! A rank's own sort of 32-bit keys. One pass on the top byte leaves buckets that fit in a cache,
//! where three more passes finish each.

/// Below this, counting costs more than comparing.
const SHORT: usize = 512;

/// `spare` is at least as long as `keys`.
pub fn sort(keys: &mut [u32], spare: &mut [u32]) {
    if keys.len() < SHORT {
        return keys.sort_unstable();
    }
    let mut counts = [0; 256];
    keys.iter().for_each(|key| counts[(key >> 24) as usize] += 1);
    distribute(keys, spare, &counts, 24);
    let mut start = 0;
    for count in counts {
        let bucket = start..start + count;
        finish_bucket(&mut spare[bucket.clone()], &mut keys[bucket]);
        start += count;
    }
}

fn finish_bucket(bucket: &mut [u32], sorted: &mut [u32]) {
    if bucket.len() < SHORT {
        sorted.copy_from_slice(bucket);
        return sorted.sort_unstable();
    }
    let mut counts = [[0; 256]; 3];
    for key in &*bucket {
        counts.iter_mut().zip(key.to_le_bytes()).for_each(|(of, byte)| of[usize::from(byte)] += 1);
    }
    distribute(bucket, sorted, &counts[0], 0);
    distribute(sorted, bucket, &counts[1], 8);
    distribute(bucket, sorted, &counts[2], 16);
}

/// A stable pass on the byte at `shift`.
fn distribute(from: &[u32], to: &mut [u32], counts: &[usize; 256], shift: u32) {
    let mut total = 0;
    let mut next = counts.map(|count| {
        total += count;
        total - count
    });
    for &key in from {
        let slot = &mut next[usize::from((key >> shift) as u8)];
        to[*slot] = key;
        *slot += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::scramble;

    #[test]
    fn agrees_with_the_standard_sort() {
        for length in [0, SHORT - 1, SHORT, 5000, 140_000] {
            for mask in [0, 0xff, 0x0300_ff0f, u32::MAX] {
                let mut keys: Vec<_> =
                    (0..length as u64).map(|at| scramble(at) as u32 & mask).collect();
                let mut expected = keys.clone();
                expected.sort_unstable();
                sort(&mut keys, &mut vec![0; length]);
                assert!(keys == expected, "{length} keys under {mask:x}");
            }
        }
    }
}
