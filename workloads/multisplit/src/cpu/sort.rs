//! Multisplits on the leading bits until a bucket fits in a cache, and finishes it there from the
//! last bits on.

use super::parts::{Columns, map_each, take};
use super::split::split;
use super::vector;
use crate::buckets::Error;

/// The words that are sorted without a further multisplit.
const IN_CACHE: usize = 1 << 18;
const INSERTED: usize = 48;

/// The sorted rows end up in `other` if `moves`, and else in `own`.
pub fn sort<const N: usize>(
    mut own: Columns<N>,
    mut other: Columns<N>,
    moves: bool,
    threads: usize,
) -> Result<(), Error> {
    let length = own[0].len();
    let (least, bits) = range(own[0]);
    if length * N <= IN_CACHE || bits == 0 {
        sort_in_cache(own, other, moves, least, bits);
        return Ok(());
    }
    let shift = bits.saturating_sub(8);
    let digit = move |key: u32| key.wrapping_sub(least) >> shift & 0xff;
    let from = own.each_ref().map(|column| &**column);
    let offsets = split(from, other.each_mut().map(|column| &mut **column), 256, &digit, threads)?;
    let lengths = offsets.windows(2).map(|ends| ends[1] - ends[0]);
    let buckets = lengths.map(|rows| (take(&mut other, rows), take(&mut own, rows))).collect();
    let sort_bucket = |(bucket, room): (Columns<N>, _)| {
        let threads = if bucket[0].len() > length / 8 { threads } else { 1 };
        sort(bucket, room, !moves, threads)
    };
    map_each(buckets, threads, sort_bucket).into_iter().collect()
}

/// A key that none is below, and the bits of the greatest distance from it.
fn range(keys: &[u32]) -> (u32, u32) {
    let of = |keys: &[u32]| {
        let (least, greatest) = vector::widest(
            #[inline(always)]
            || keys.iter().fold((u32::MAX, 0), |(low, high), &key| (low.min(key), high.max(key))),
        );
        (least, u32::BITS - greatest.saturating_sub(least).leading_zeros())
    };
    // A few keys often show that all bits matter.
    if of(&keys[..keys.len().min(64)]).1 == u32::BITS { (0, u32::BITS) } else { of(keys) }
}

fn sort_in_cache<'a, const N: usize>(
    mut own: Columns<'a, N>,
    mut other: Columns<'a, N>,
    mut moves: bool,
    least: u32,
    bits: u32,
) {
    let mut passes = bits.div_ceil(8) as usize;
    if own[0].len() <= INSERTED {
        insertion_sort(&mut own);
        passes = 0;
    }
    if passes > 0 {
        let mut counts = [[0_u32; 256]; 4];
        match passes {
            4 => count::<4>(own[0], least, &mut counts),
            _ => count::<3>(own[0], least, &mut counts),
        }
        for (shift, counts) in (0..).step_by(8).zip(&mut counts[..passes]) {
            counts.iter_mut().fold(0, |total, count| total + std::mem::replace(count, total));
            vector::widest(
                #[inline(always)]
                || {
                    distribute(&own, &mut other, counts, |key| {
                        (key.wrapping_sub(least) >> shift) as u8
                    })
                },
            );
            (own, other, moves) = (other, own, !moves);
        }
    }
    if moves {
        other.iter_mut().zip(own).for_each(|(to, from)| to.copy_from_slice(from));
    }
}

fn count<const DIGITS: usize>(keys: &[u32], least: u32, counts: &mut [[u32; 256]; 4]) {
    for key in keys {
        let digits = key.wrapping_sub(least).to_le_bytes();
        (0..DIGITS).for_each(|digit| counts[digit][usize::from(digits[digit])] += 1);
    }
}

#[inline(always)]
fn distribute<const N: usize>(
    from: &Columns<N>,
    to: &mut Columns<N>,
    next: &mut [u32; 256],
    digit: impl Fn(u32) -> u8,
) {
    let length = from[0].len();
    let from = from.each_ref().map(|column| &column[..length]);
    let mut to = to.each_mut().map(|column| &mut column[..length]);
    for row in 0..length {
        let words = from.map(|column| column[row]);
        let next = &mut next[usize::from(digit(from[0][row]))];
        let place = std::mem::replace(next, *next + 1) as usize;
        to.iter_mut().zip(words).for_each(|(to, word)| to[place] = word);
    }
}

fn insertion_sort<const N: usize>(columns: &mut Columns<N>) {
    for row in 1..columns[0].len() {
        let place = columns[0][..row].partition_point(|&key| key <= columns[0][row]);
        columns.iter_mut().for_each(|column| column[place..=row].rotate_right(1));
    }
}
