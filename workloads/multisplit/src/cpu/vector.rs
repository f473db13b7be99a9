//! Vector instructions, chosen at run time, with plain code for other processors.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// The words of a cache line.
pub const LANES: usize = 16;

#[inline(always)]
fn has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return has_avx2()
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

#[inline(always)]
pub fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

pub fn name() -> &'static str {
    match () {
        () if has_avx512() => "AVX-512",
        () if has_avx2() => "AVX2",
        () => "baseline instructions",
    }
}

/// Runs a copy of `work` that is compiled for this processor's vectors. It must be inlined.
#[inline(always)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512bw,avx512vl,bmi2,popcnt")]
        fn avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(enable = "avx2,bmi2,popcnt")]
        fn avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if has_avx2() {
            // SAFETY: the processor has the features.
            return unsafe { if has_avx512() { avx512(work) } else { avx2(work) } };
        }
    }
    work()
}

/// Asks for the memory that lies a tile or so further on.
#[inline(always)]
pub fn prefetch_ahead(words: &[u32]) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..words.len()).step_by(LANES) {
        // SAFETY: a prefetch of any address is harmless.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(words.as_ptr().wrapping_add(2048 + line).cast()) };
    }
}

/// Adds how often each number occurs. Meanwhile it fetches what follows their `keys`.
#[inline(always)]
pub fn count_each<const N: usize>(buckets: &[u8; N], keys: &[u32], counts: &mut [usize]) {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        const { assert!(N.is_multiple_of(32) && N / 32 < 256) };
        let mut parts = keys.chunks(keys.len().div_ceil(counts.len()).next_multiple_of(LANES));
        for (bucket, count) in counts.iter_mut().enumerate() {
            prefetch_ahead(parts.next().unwrap_or_default());
            // SAFETY: the processor has the instructions, and each load is one chunk.
            unsafe {
                let (wanted, mut sums) = (_mm256_set1_epi8(bucket as i8), _mm256_setzero_si256());
                for chunk in buckets.as_chunks::<32>().0 {
                    sums = _mm256_sub_epi8(
                        sums,
                        _mm256_cmpeq_epi8(_mm256_loadu_si256(chunk.as_ptr().cast()), wanted),
                    );
                }
                let sums: [u64; 4] =
                    std::mem::transmute(_mm256_sad_epu8(sums, _mm256_setzero_si256()));
                *count += sums.iter().sum::<u64>() as usize;
            }
        }
        return;
    }
    buckets.iter().for_each(|&bucket| counts[usize::from(bucket)] += 1);
}

/// Copies the words of one bucket to the start of `to`, and returns their number. It may write a whole vector.
#[inline(always)]
pub fn pick(
    _: Avx512,
    bucket: u8,
    buckets: &[u8; LANES],
    words: &[u32; LANES],
    to: &mut [u32],
) -> usize {
    let to = &mut to[..LANES];
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the token shows that the processor has the instructions, and all three are a vector long.
    unsafe {
        let own = _mm_cmpeq_epi8_mask(
            _mm_loadu_si128(buckets.as_ptr().cast()),
            _mm_set1_epi8(bucket as i8),
        );
        let words = _mm512_loadu_si512(words.as_ptr().cast());
        _mm512_storeu_si512(to.as_mut_ptr().cast(), _mm512_mask_compress_epi32(words, own, words));
        own.count_ones() as usize
    }
    #[cfg(not(target_arch = "x86_64"))]
    words
        .iter()
        .zip(buckets)
        .filter(|&(_, &own)| own == bucket)
        .zip(to)
        .map(|((&word, _), to)| *to = word)
        .count()
}

/// Exists only on a processor that has it.
#[derive(Clone, Copy)]
pub struct Avx512(());

#[inline(always)]
pub fn avx512() -> Option<Avx512> {
    has_avx512().then_some(Avx512(()))
}

/// Copies, past the caches if these are whole lines.
///
/// # Safety
/// [`end_streaming`] must come before `to` is used.
#[inline(always)]
pub unsafe fn stream(from: &[u32], to: &mut [u32]) {
    #[cfg(target_arch = "x86_64")]
    if to.as_ptr().addr().is_multiple_of(4 * LANES) && from.len().is_multiple_of(LANES) {
        if has_avx512() {
            for (from, to) in from.as_chunks::<LANES>().0.iter().zip(to.as_chunks_mut::<LANES>().0)
            {
                // SAFETY: as below, and the processor has the instructions.
                unsafe {
                    _mm512_stream_si512(
                        to.as_mut_ptr().cast(),
                        _mm512_loadu_si512(from.as_ptr().cast()),
                    )
                };
            }
            return;
        }
        for (from, to) in from.as_chunks::<4>().0.iter().zip(to.as_chunks_mut::<4>().0) {
            // SAFETY: both are a vector long, `to` is aligned, and the only caller fences before it gives `to` back.
            unsafe {
                _mm_stream_si128(to.as_mut_ptr().cast(), _mm_loadu_si128(from.as_ptr().cast()))
            };
        }
        return;
    }
    to.copy_from_slice(from);
}

pub fn end_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    unsafe {
        _mm_sfence()
    };
}
