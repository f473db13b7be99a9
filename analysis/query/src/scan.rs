//! Parallel reading with a repeatable result.

use rankscope_trace::{Chunk, Row, Table, TraceError};
use rayon::prelude::*;

/// Digests chunks in parallel and combines the digests in the table's order. Only a few digests
/// exist at a time, so memory does not grow with the table.
pub fn fold_chunks<R: Row, Digest: Send>(
    table: &Table<R>,
    digest: impl Fn(&Chunk) -> Result<Digest, TraceError> + Sync,
    mut combine: impl FnMut(Digest),
) -> Result<(), TraceError> {
    for batch in table.chunks().chunks(4 * rayon::current_num_threads()) {
        let digests: Vec<_> = batch.par_iter().map(&digest).collect();
        digests.into_iter().try_for_each(|digest| digest.map(&mut combine))?;
    }
    Ok(())
}
