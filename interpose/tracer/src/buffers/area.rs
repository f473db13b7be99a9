//! A set of bytes in the process's memory.

use std::ops::Range;

use rankscope_guest::memory::{Memory, Probed};
use rankscope_rawlog::touch::Pieces;

use super::layout::Buffer;

/// Its pieces are in order, and apart. There is at least one.
#[derive(Clone)]
pub struct Area(Vec<Comb>);

/// Pieces of one length at one distance, such as a column of a matrix.
#[derive(Clone, Copy)]
struct Comb {
    start: usize,
    bytes: usize,
    /// 0 for a single piece.
    stride: usize,
    count: usize,
}

impl Comb {
    fn piece(&self, number: usize) -> Range<usize> {
        let start = self.start + number * self.stride;
        start..start + self.bytes
    }

    /// Whether the pieces of each fall into the gaps of the other.
    fn interleaves_with(&self, other: &Self) -> bool {
        self.stride == other.stride && self.stride > 0 && {
            let [own, theirs] = [self, other].map(|comb| comb.start % self.stride);
            let ahead = (theirs + self.stride - own) % self.stride;
            self.bytes <= ahead && ahead + other.bytes <= self.stride
        }
    }
}

impl Area {
    /// Also returns whether any byte is in it twice.
    pub fn of(buffers: &[Buffer]) -> Option<(Self, bool)> {
        let mut pieces = Vec::new();
        for buffer in buffers.iter().filter(|buffer| buffer.has_few_pieces()) {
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
        Some((Self::of_separate(pieces)?, has_repeats))
    }

    fn of_separate(pieces: impl IntoIterator<Item = Range<usize>>) -> Option<Self> {
        let (mut combs, mut previous) = (Vec::<Comb>::new(), 0);
        for piece in pieces {
            let (bytes, stride) = (piece.len(), piece.start - previous);
            match combs.last_mut() {
                Some(last) if last.bytes == bytes && (last.count == 1 || last.stride == stride) => {
                    (last.stride, last.count) = (stride, last.count + 1)
                }
                _ => combs.push(Comb { start: piece.start, bytes, stride: 0, count: 1 }),
            }
            previous = piece.start;
        }
        (!combs.is_empty()).then_some(Self(combs))
    }

    fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().flat_map(|comb| (0..comb.count).map(|number| comb.piece(number)))
    }

    /// As much as a message of this length fills.
    pub fn first(&self, mut bytes: usize) -> Option<Self> {
        Self::of_separate(self.pieces().map_while(|piece| {
            let taken = piece.len().min(bytes);
            bytes -= taken;
            (taken > 0).then(|| piece.start..piece.start + taken)
        }))
    }

    pub fn bounds(&self) -> Range<usize> {
        let last = self.0[self.0.len() - 1];
        self.0[0].start..last.piece(last.count - 1).end
    }

    /// How many bytes are in both.
    pub fn shared_with(&self, other: &Self) -> usize {
        if matches!((&self.0[..], &other.0[..]), ([a], [b]) if a.interleaves_with(b)) {
            return 0;
        }
        let (mut own, mut theirs) = (self.pieces().peekable(), other.pieces().peekable());
        let mut bytes = 0;
        while let Some((a, b)) = own.peek().zip(theirs.peek()) {
            bytes += a.end.min(b.end).saturating_sub(a.start.max(b.start));
            let behind = if a.end <= b.end { &mut own } else { &mut theirs };
            behind.next();
        }
        bytes
    }

    /// `None` if it cannot be read, as a device's memory cannot.
    pub fn checksum(&self) -> Option<u32> {
        let (mut memory, mut hasher, mut chunk) =
            (Probed::default(), crc32fast::Hasher::new(), [0; 4096]);
        for piece in self.pieces() {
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
        Vec::from_iter(self.0.iter().map(|comb| Pieces {
            start: comb.start.wrapping_sub(origin) as i64,
            bytes: comb.bytes as u64,
            stride: comb.stride as u64,
            count: comb.count as u64,
        }))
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
                let (is_column, first, width) =
                    (random.bool(), random.usize(..30), random.usize(1..9));
                let pieces = Vec::from_iter((0..random.usize(1..6)).map(|row| {
                    let start = if is_column { first + 12 * row } else { random.usize(..100) };
                    start..start + if is_column { width } else { random.usize(1..20) }
                }));
                let bits = pieces.iter().cloned().flatten().fold(0_u128, |bits, at| bits | 1 << at);
                let all: usize = pieces.iter().map(Range::len).sum();
                let (area, has_repeats) = Area::of_pieces(pieces).unwrap();
                assert_eq!(has_repeats, all > bits.count_ones() as usize);
                (area, bits)
            });
            assert_eq!(a.shared_with(&b), (of_a & of_b).count_ones() as usize);
            let short = random.usize(1..=of_a.count_ones() as usize);
            assert_eq!(a.first(short).unwrap().shared_with(&a), short);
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
