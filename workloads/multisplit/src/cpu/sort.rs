//! Multisplits on the leading bits until a bucket fits in a cache, and finishes it there from the
//! last bits on.

use super::parts::{Columns, borrow, map_each, take};
use super::places::{BATCH, advance};
use super::split::split;
use super::vector;
use crate::buckets::Error;

/// The words that are sorted without a further multisplit.
const IN_CACHE: usize = 1 << 18;
const INSERTED: usize = 48;

/// Touching new memory costs as much as a pass, so a split uses only half of `spare`. The back half
/// of the rows goes there, and the front half into the space that this leaves.
pub fn sort<const N: usize>(
    mut own: Columns<N>,
    mut spare: Columns<N>,
    threads: usize,
) -> Result<(), Error> {
    let length = own[0].len();
    let (least, bits) = range(own[0]);
    if length * N <= IN_CACHE || bits == 0 {
        sort_in_cache(own, spare, false, least, bits);
        return Ok(());
    }
    let shift = bits.saturating_sub(8);
    let digit = move |key: u32| key.wrapping_sub(least) >> shift & 0xff;
    let split = |from: &Columns<N>, to: Columns<N>| {
        let offsets = split(from.each_ref().map(|column| &**column), to, 256, &digit, threads)?;
        Ok(Vec::from_iter(offsets.windows(2).map(|ends| ends[1] - ends[0])))
    };
    let (mut back, half) = (borrow(&mut own), length / 2);
    let front = take(&mut back, half);
    let of_back = split(&back, take(&mut borrow(&mut spare), length - half))?;
    take(&mut back, length % 2);
    let lengths = Vec::from_iter(split(&front, back)?.into_iter().zip(of_back));

    let are_sorted = join(&mut own, borrow(&mut spare), &lengths, threads);
    let buckets = lengths.iter().map(|(first, second)| take(&mut own, first + second));
    let unsorted = buckets.zip(are_sorted).filter(|(_, is_sorted)| !is_sorted);
    let jobs = unsorted.map(|(bucket, _)| (take(&mut spare, bucket[0].len()), bucket)).collect();
    let sort_bucket = |(room, bucket): (_, Columns<N>)| {
        let threads = if bucket[0].len() > length / 8 { threads } else { 1 };
        sort(bucket, room, threads)
    };
    map_each(jobs, threads, sort_bucket).into_iter().collect()
}

/// Puts each bucket together from parts of two `lengths`. The first parts end `own`, and the second
/// ones begin `seconds`. Returns which buckets it has also sorted, as they were in a cache.
fn join<const N: usize>(
    own: &mut Columns<N>,
    mut seconds: Columns<N>,
    lengths: &[(usize, usize)],
    threads: usize,
) -> Vec<bool> {
    let (mut are_sorted, mut joined) = (Vec::new(), 0);
    while let rest @ &[(first, second), ..] = &lengths[are_sorted.len()..] {
        // As many rows are free before the first parts as wait in `seconds`.
        let free = rest.iter().map(|parts| parts.1).sum();
        let mut firsts = own.each_mut().map(|column| &mut column[joined..]);
        if first + second > free {
            firsts.iter_mut().for_each(|column| column.copy_within(free..free + first, 0));
            copy(&take(&mut seconds, second), &mut firsts, first);
            are_sorted.push(false);
            joined += first + second;
            continue;
        }
        let mut room = take(&mut firsts, free);
        let jobs = Vec::from_iter(rest.iter().map_while(|&(first, second)| {
            let bucket =
                (first + second <= room[0].len()).then(|| take(&mut room, first + second))?;
            Some([bucket, take(&mut firsts, first), take(&mut seconds, second)])
        }));
        joined += free - room[0].len();
        are_sorted.extend(map_each(jobs, threads, |[mut bucket, first, second]| {
            let is_small = bucket[0].len() * N <= IN_CACHE;
            if is_small {
                let mut rows: [_; N] = std::array::from_fn(|at| [&*first[at], second[at]].concat());
                let (least, bits) = range(&rows[0]);
                sort_in_cache(
                    rows.each_mut().map(|column| &mut column[..]),
                    bucket,
                    true,
                    least,
                    bits,
                );
            } else {
                copy(&first, &mut bucket, 0);
                copy(&second, &mut bucket, first[0].len());
            }
            is_small
        }));
    }
    are_sorted
}

fn copy<const N: usize>(from: &Columns<N>, to: &mut Columns<N>, at: usize) {
    to.iter_mut().zip(from).for_each(|(to, from)| to[at..][..from.len()].copy_from_slice(from));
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

/// The sorted rows end up in `other` if `moves`, and else in `own`.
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
        copy(&own, &mut other, 0);
    }
}

fn count<const DIGITS: usize>(keys: &[u32], least: u32, counts: &mut [[u32; 256]; 4]) {
    let mut add = |key: u32| {
        let digits = key.wrapping_sub(least).to_le_bytes();
        (0..DIGITS).for_each(|digit| counts[digit][usize::from(digits[digit])] += 1);
    };
    let (batches, rest) = keys.as_chunks::<BATCH>();
    batches.iter().for_each(|&batch| batch.into_iter().for_each(&mut add));
    rest.iter().copied().for_each(add);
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
    let batches = from.map(|column| column.as_chunks::<BATCH>().0);
    for (batch, keys) in batches[0].iter().enumerate() {
        let places = keys.map(&digit).map(|digit| advance(next, digit));
        for (to, from) in to.iter_mut().zip(batches) {
            let words = from[batch];
            (0..BATCH).for_each(|at| to[places[at]] = words[at]);
        }
    }
    for row in length - length % BATCH..length {
        let place = advance(next, digit(from[0][row]));
        to.iter_mut().zip(from).for_each(|(to, from)| to[place] = from[row]);
    }
}

fn insertion_sort<const N: usize>(columns: &mut Columns<N>) {
    for row in 1..columns[0].len() {
        let place = columns[0][..row].partition_point(|&key| key <= columns[0][row]);
        columns.iter_mut().for_each(|column| column[place..=row].rotate_right(1));
    }
}
