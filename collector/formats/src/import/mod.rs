//! Makes a trace's tables from what a reader finds on each rank.

mod calls;
mod collectives;
mod describe;
mod outline;
mod rank;
mod samples;
mod sites;
mod traffic;

use std::ops::Range;
use std::path::Path;

use rankscope_builder::matching::{Bookmark, MatchCounts, Outcome, RunOperations};
use rankscope_builder::{RowCounts, add_rows};
use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Meta, Rank, TraceError, TraceWriter};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub use self::calls::{CallDraft, Counter};
pub use self::collectives::{Begun, CollectiveArguments};
pub use self::describe::RankFacts;
pub use self::outline::*;
use self::rank::Scratch;
pub use self::rank::{PartBuilder, RankBuilder, series_name};
pub use self::samples::{MOST_FRAMES, unknown_root};
pub use self::traffic::Envelope;
use crate::FormatError;

const MOST_PARTS: usize = 16;

/// `read` builds the given ranks, in order. `frames` gives those of a site, from its number and key.
pub fn import(
    mut outline: Outline,
    dir: &Path,
    read: impl Fn(Range<u32>, &mut PartBuilder) -> Result<(), FormatError> + Sync,
    frames: impl Fn(u32, &[u64]) -> Vec<SiteFrame>,
) -> Result<Meta, FormatError> {
    let scratch = &Scratch::create_in(dir)?;
    let count = outline.ranks.len().clamp(1, MOST_PARTS);
    let first_rank = |part: usize| (outline.ranks.len() * part / count) as u32;
    let ranks_of = |part| first_rank(part)..first_rank(part + 1);
    let parts = || (0..count).into_par_iter().with_max_len(1);
    let built = parts().map(|part| {
        let mut builder = PartBuilder::new(scratch, part);
        read(ranks_of(part), &mut builder)?;
        Ok(builder.finish()?)
    });
    let (mut ranks, mut functions, mut rows) = (Vec::new(), FxHashSet::default(), RowCounts::new());
    for part in built.collect::<Result<Vec<_>, FormatError>>()? {
        ranks.extend(part.ranks);
        functions.extend(part.functions);
        add_rows(&mut rows, part.rows);
    }
    let (facts, operations): (Vec<_>, _) = ranks.into_iter().unzip();
    let operations = &RunOperations::new(operations);
    let matched = parts().map(|part| write_messages(scratch, operations, part, ranks_of(part)));
    let mut tables = TraceWriter::new(dir, 0);
    let (matched, misaligned) = rayon::join(
        || matched.collect::<Result<Vec<_>, _>>(),
        || collectives::write(&scratch.collectives, &facts, &mut tables),
    );
    let mut matches = MatchCounts::default();
    for (of_part, counts) in matched? {
        add_rows(&mut rows, of_part);
        matches.absorb(counts);
    }
    let meta = describe::describe(&outline, &facts, functions, matches, misaligned?);
    tables.sites.extend(scratch.sites.all().iter().flat_map(|(site, key)| frames(*site, key)));
    tables.frames.extend(scratch.paths.frames());
    for (rank, facts) in (0..).map(Rank).zip(&facts) {
        facts.self_comms.iter().for_each(|&comm| outline.add_comm(comm, &[vec![rank]]));
    }
    tables.communicators.extend(outline.members);
    tables.finish(&mut rows)?;
    Ok(Meta { rows, ..meta })
}

fn write_messages(
    scratch: &Scratch,
    operations: &RunOperations,
    part: usize,
    ranks: Range<u32>,
) -> Result<(RowCounts, MatchCounts), TraceError> {
    let mut tables = TraceWriter::new(&scratch.dir, part);
    let mut counts = MatchCounts::default();
    for dst in ranks.map(Rank) {
        let report = |outcome: Outcome| {
            counts.count(&outcome);
            if let Outcome::Message { message, .. } = outcome {
                tables.messages.push(message);
            }
        };
        let all = (&mut Bookmark::default(), None);
        let matched =
            operations.match_destination(dst, all, |_| &scratch.spill, |_, ns| ns, report);
        matched.map_err(|cause| TraceError::write(&scratch.dir, cause))?;
    }
    let mut rows = RowCounts::new();
    tables.finish(&mut rows).map(|()| (rows, counts))
}
