//! Memory in huge pages.
#![allow(unsafe_code)]

const HUGE_PAGE: usize = 2 << 20;

/// Zeros for an output or a spare column. On Linux it asks for huge pages, which take far fewer
/// faults to touch, and misses to scatter into.
pub fn room(length: usize) -> Vec<u32> {
    let mut words = vec![0; length];
    let skipped = words.as_ptr().align_offset(HUGE_PAGE).min(length);
    let pages = &mut words[skipped..];
    let bytes = size_of_val(pages) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    // SAFETY: the memory is ours, and this advice does not change its contents.
    unsafe {
        libc::madvise(pages.as_mut_ptr().cast(), bytes, libc::MADV_HUGEPAGE)
    };
    words
}
