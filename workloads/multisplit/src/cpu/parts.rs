//! Cuts columns into parts, and hands those to threads.

use rayon::prelude::*;

pub type Columns<'a, const N: usize> = [&'a mut [u32]; N];

/// On this thread alone if `threads` is 1.
pub fn map_each<T: Send, R: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    match threads {
        1 => items.into_iter().map(work).collect(),
        _ => items.into_par_iter().with_max_len(1).map(work).collect(),
    }
}

/// Takes the first `length` rows off the columns.
pub fn take<'a, const N: usize>(columns: &mut Columns<'a, N>, length: usize) -> Columns<'a, N> {
    columns.each_mut().map(|column| column.split_off_mut(..length).unwrap_or_default())
}

pub fn borrow<'a, const N: usize>(columns: &'a mut Columns<N>) -> Columns<'a, N> {
    columns.each_mut().map(|column| &mut **column)
}
