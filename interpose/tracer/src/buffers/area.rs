//! A set of bytes in the process's memory.

use std::ops::Range;

use rankscope_guest::memory::{Memory, Probed};
use rankscope_rawlog::touch::Pieces;

use super::layout::Buffer;

/// Its pieces are in order, and apart. There is at least one.
#[derive(Clone)]
pub struct Area(Vec<Range<usize>>);

impl Area {
    /// Also returns whether any byte is in it twice.
    pub fn of(buffers: &[Buffer]) -> Option<(Self, bool)> {
        let mut pieces = Vec::new();
        for buffer in buffers {
            buffer.for_each_piece(usize::MAX, |start, bytes| {
                pieces.push(start..start.saturating_add(bytes))
            });
        }
        let (area, has_repeats) = Self::of_pieces(pieces)?;
        Some((area, has_repeats || buffers.iter().any(Buffer::has_repeats)))
    }

    pub fn of_pieces(mut pieces: Vec<Range<usize>>) -> Option<(Self, bool)> {
        let mut has_repeats = false;
        pieces.retain(|piece| !piece.is_empty());
        pieces.sort_unstable_by_key(|piece| piece.start);
        pieces.dedup_by(|next, piece| {
            has_repeats |= next.start < piece.end;
            (next.start <= piece.end).then(|| piece.end = piece.end.max(next.end)).is_some()
        });
        (!pieces.is_empty()).then_some((Self(pieces), has_repeats))
    }

    pub fn bounds(&self) -> Range<usize> {
        self.0[0].start..self.0[self.0.len() - 1].end
    }

    /// How many bytes are in both.
    pub fn shared_with(&self, other: &Self) -> usize {
        let (mut own, mut theirs, mut bytes) = (&self.0[..], &other.0[..], 0);
        while let ([a, ..], [b, ..]) = (own, theirs) {
            bytes += a.end.min(b.end).saturating_sub(a.start.max(b.start));
            if a.end <= b.end { own = &own[1..] } else { theirs = &theirs[1..] }
        }
        bytes
    }

    /// `None` if it cannot be read, as a device's memory cannot.
    pub fn checksum(&self) -> Option<u32> {
        let (mut memory, mut hasher, mut chunk) =
            (Probed::default(), crc32fast::Hasher::new(), [0; 4096]);
        for piece in &self.0 {
            for start in piece.clone().step_by(chunk.len()) {
                let bytes = &mut chunk[..(piece.end - start).min(4096)];
                memory.read(start, bytes)?;
                hasher.update(bytes);
            }
        }
        Some(hasher.finalize())
    }

    /// As the log has it, counted from `origin`.
    pub fn strided(&self, origin: usize) -> Vec<Pieces> {
        let (mut all, mut previous) = (Vec::<Pieces>::new(), 0);
        for piece in &self.0 {
            let (bytes, stride) = (piece.len() as u64, (piece.start - previous) as u64);
            match all.last_mut() {
                Some(last) if last.bytes == bytes && (last.count == 1 || last.stride == stride) => {
                    (last.stride, last.count) = (stride, last.count + 1)
                }
                _ => all.push(Pieces {
                    start: piece.start.wrapping_sub(origin) as i64,
                    bytes,
                    stride: 0,
                    count: 1,
                }),
            }
            previous = piece.start;
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn areas_share_what_sets_of_their_bytes_share() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [(a, of_a), (b, of_b)] = [(); 2].map(|()| {
                let starts = Vec::from_iter((0..random.usize(1..6)).map(|_| random.usize(..100)));
                let pieces =
                    Vec::from_iter(starts.iter().map(|&start| start..start + random.usize(1..20)));
                let bits = pieces.iter().cloned().flatten().fold(0_u128, |bits, at| bits | 1 << at);
                let all: usize = pieces.iter().map(Range::len).sum();
                let (area, has_repeats) = Area::of_pieces(pieces).unwrap();
                assert_eq!(has_repeats, all > bits.count_ones() as usize);
                (area, bits)
            });
            assert_eq!(a.shared_with(&b), (of_a & of_b).count_ones() as usize);
            let mut logged = 0_u128;
            for Pieces { start, bytes, stride, count } in a.strided(0) {
                (0..count).for_each(|step| {
                    logged |= ((1 << bytes) - 1) << (start as u64 + step * stride)
                });
            }
            assert_eq!(logged, of_a);
        }
    }
}
