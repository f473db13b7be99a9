//! The two passes. Both first work out the buckets of a tile, in a loop that vectorises.

use super::parts::{map_each, take};
use super::places::BATCH;
use super::stage::Stage;
use super::vector;
use crate::buckets::{Error, MOST_BUCKETS, offsets};

const TILE: usize = 1536;
/// A thread is not worth fewer keys.
const LEAST_SLICE: usize = 1 << 15;
/// Up to here, comparing a vector of keys with each bucket beats a table of counts.
const FEW_TO_COUNT: usize = 32;

type Counts = [usize; MOST_BUCKETS];

pub fn check(keys: &[u32], buckets: usize, bucket_of: &impl Fn(u32) -> u32) -> Result<(), Error> {
    let mut all = keys.iter().map(|&key| (key, bucket_of(key)));
    let wrong = all.find(|&(_, bucket)| bucket as usize >= buckets);
    wrong.map_or(Ok(()), |(key, bucket)| Err(Error::OutOfRange { key, bucket, buckets }))
}

/// All that it returns are below `buckets`.
#[inline(always)]
fn classify<'a>(
    keys: &[u32],
    tile: &'a mut [u8; TILE],
    buckets: usize,
    bucket_of: &impl Fn(u32) -> u32,
) -> Result<&'a [u8], Error> {
    let mut greatest = 0;
    for (&key, own) in keys.iter().zip(&mut *tile) {
        let bucket = bucket_of(key);
        (*own, greatest) = (bucket as u8, greatest.max(bucket));
    }
    if greatest as usize >= buckets {
        return check(keys, buckets, bucket_of).and(Err(Error::Inconsistent));
    }
    Ok(&tile[..keys.len()])
}

#[inline(always)]
fn count(keys: &[u32], buckets: usize, bucket_of: &impl Fn(u32) -> u32) -> Result<Counts, Error> {
    // Several tables, so that equal neighbours do not wait for each other's stores.
    let (mut tile, mut tables) = ([0; TILE], [[0; MOST_BUCKETS]; 4]);
    let compares = buckets <= FEW_TO_COUNT && vector::has_avx2();
    for keys in keys.chunks(TILE) {
        classify(keys, &mut tile, buckets, bucket_of)?;
        if keys.len() == TILE && compares {
            vector::count_each(&tile, keys, &mut tables[0][..buckets]);
            continue;
        }
        let (groups, rest) = tile[..keys.len()].as_chunks::<BATCH>();
        for &group in groups {
            (0..BATCH).for_each(|at| tables[at % 4][usize::from(group[at])] += 1);
        }
        rest.iter().for_each(|&bucket| tables[0][usize::from(bucket)] += 1);
    }
    Ok(std::array::from_fn(|bucket| tables.iter().map(|table| table[bucket]).sum()))
}

#[inline(always)]
fn scatter<const N: usize>(
    from: [&[u32]; N],
    to: [Vec<&mut [u32]>; N],
    bucket_of: &impl Fn(u32) -> u32,
) -> Result<(), Error> {
    let (buckets, mut tile, mut stages) = (to[0].len(), [0; TILE], to.map(Stage::new));
    for (start, keys) in (0..).step_by(TILE).zip(from[0].chunks(TILE)) {
        let tile = classify(keys, &mut tile, buckets, bucket_of)?;
        for (stage, column) in stages.iter_mut().zip(from) {
            stage.add(tile, &column[start..][..keys.len()]);
        }
    }
    stages.into_iter().all(Stage::finish).then_some(()).ok_or(Error::Inconsistent)
}

pub fn split<const N: usize>(
    from: [&[u32]; N],
    mut to: [&mut [u32]; N],
    buckets: usize,
    bucket_of: &(impl Fn(u32) -> u32 + Sync),
    threads: usize,
) -> Result<Vec<usize>, Error> {
    let length = from[0].len();
    let step = length.div_ceil(threads).max(LEAST_SLICE).next_multiple_of(TILE);
    let slice = |start: usize| from.map(|column| &column[start..length.min(start + step)]);
    let slices = Vec::from_iter((0..length).step_by(step).map(slice));
    let threads = slices.len().max(1);
    let counts = map_each(slices.clone(), threads, |slice| {
        vector::widest(
            #[inline(always)]
            || count(slice[0], buckets, bucket_of),
        )
    });
    let counts: Vec<Counts> = counts.into_iter().collect::<Result<_, _>>()?;
    // Each thread gets its own part of each bucket, so no write can land elsewhere.
    let job = |slice| (slice, [(); N].map(|()| Vec::with_capacity(buckets)));
    let mut jobs = Vec::from_iter(slices.into_iter().map(job));
    for bucket in 0..buckets {
        for ((_, parts), counts) in jobs.iter_mut().zip(&counts) {
            let taken = take(&mut to, counts[bucket]);
            parts.iter_mut().zip(taken).for_each(|(parts, part)| parts.push(part));
        }
    }
    let results = map_each(jobs, threads, |(from, to)| {
        vector::widest(
            #[inline(always)]
            || scatter(from, to, bucket_of),
        )
    });
    results.into_iter().collect::<Result<(), _>>()?;
    Ok(offsets((0..buckets).map(|bucket| counts.iter().map(|own| own[bucket]).sum())))
}
