//! Merges the logs of a running job again and again. Each merge takes over the stretches that the last one
//! could finish, and so reads only what is new. It starts afresh when those no longer hold.

use std::env;
use std::path::{Path, PathBuf};

use rankscope_builder::matching::SpillFile;
use rankscope_outputs::temporary::TempFolder;
use rankscope_trace::{Meta, Trace, TraceError, TraceFolder};
use rankscope_work::Steps;

use crate::folder::{checked_inventory, replace_tables};
use crate::logs::{LogFolder, ProcessLog};
use crate::merge::finish;
use crate::passes::{Merged, Passes, Shelves};
use crate::run::Run;
use crate::walk::Shelf;
use crate::{MergeError, parts};

/// Each merge leaves its last stretches in the spill file. It may grow to so many times what is in use, and this much more.
const MOST_SPILLED: (u64, u64) = (3, 256 << 20);
/// Each stretch has files, so a job that has grown this much gets longer ones.
const MOST_GROWTH: u64 = 8;
/// How far a better estimate of a clock's rate may be from the one in use.
const RATE_TOLERANCE: f64 = 1e-4;

pub struct Follower {
    dir: PathBuf,
    last: Option<(Merged, Store)>,
}

struct Store {
    shelves: Shelves,
    stretch_bytes: u64,
    _folder: TempFolder,
}

impl Store {
    fn new(run: &Run) -> Result<Self, TraceError> {
        let failed = |cause| TraceError::Scratch { path: env::temp_dir(), cause };
        let folder = TempFolder::new("rankscope-follow-").map_err(failed)?;
        let spill = SpillFile::create_in(folder.path()).map_err(failed)?.into();
        let (replays, matchings) =
            (Shelf::new(folder.path().to_owned()), Shelf::new(folder.path().to_owned()));
        Ok(Self {
            shelves: Shelves { spill, replays, matchings },
            stretch_bytes: parts::short_stretch_bytes(run),
            _folder: folder,
        })
    }
}

impl Follower {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), last: None }
    }

    /// Merges into `out`, an empty folder in `TMPDIR`, and leaves the trace's own alone.
    pub fn snapshot(&mut self, out: &Path) -> Result<Trace, MergeError> {
        replace_tables(out, |staging| self.merge(staging))?;
        Ok(TraceFolder::open(out)?.with_calls(&self.dir)?)
    }

    fn merge(&mut self, staging: &Path) -> Result<Meta, MergeError> {
        let (folder, inventory) = (&LogFolder::of(&self.dir), checked_inventory(&self.dir)?);
        let steps = &Steps { folder: Some(staging), ..Steps::default() };
        steps.prepare(None)?;
        let mut run = Run::read(folder, &inventory.processes()?, steps)?;
        let last = self.last.take().filter(|(last, store)| {
            store.shelves.spill.bytes() <= MOST_SPILLED.0 * last.spilled_bytes + MOST_SPILLED.1
                && parts::short_stretch_bytes(&run) < MOST_GROWTH * store.stretch_bytes
                && goes_on(&last.run, &run)
        });
        let aligns_clocks = run.clocks.hosts.len() > 1 && last.is_none();
        let (store, backward) = match last {
            Some((last, store)) => {
                run.clocks = last.run.clocks;
                (store, Some(last.gathered.matches.backward))
            }
            None => (Store::new(&run)?, None),
        };
        let (parts, shelves) =
            (&parts::divide(&run, store.stretch_bytes), (!aligns_clocks).then_some(&store.shelves));
        let merged = Passes { folder, steps, parts, shelves }.perform(run, aligns_clocks, false)?;
        // The hosts' clocks have drifted from their fit.
        if merged.run.clocks.hosts.len() > 1
            && backward.is_some_and(|before| merged.gathered.matches.backward > before)
        {
            return self.merge(staging);
        }
        let meta = finish(&merged, folder, &inventory, staging)?;
        self.last = Some((merged, store));
        Ok(meta)
    }
}

/// Whether `later` only adds to `earlier`: all that has a number in that keeps it.
fn goes_on(earlier: &Run, later: &Run) -> bool {
    let same_rank = |rank: usize| {
        let (old, new) = match (&earlier.numbering.logs[rank], &later.numbering.logs[rank]) {
            (Some(old), Some(new)) => (old, new),
            (old, new) => return old.is_none() && new.is_none(),
        };
        let [old_rate, new_rate] =
            [earlier, later].map(|run| run.clocks.of_rank(rank).length_ns(1));
        let (old_handles, new_handles) = (&earlier.comms.local[rank], &later.comms.local[rank]);
        has_grown(old, new)
            && (new_rate / old_rate - 1.0).abs() < RATE_TOLERANCE
            && earlier.code.local_sites[rank]
                .iter()
                .all(|(own, site)| later.code.local_sites[rank].get(own) == Some(site))
            && earlier.datatypes.local[rank]
                .iter()
                .all(|(own, id)| later.datatypes.local[rank].get(&own) == Some(id))
            && old_handles
                .comms
                .iter()
                .all(|(own, comm)| new_handles.comms.get(&own).is_some_and(|new| new.id == comm.id))
            && old_handles
                .objects
                .iter()
                .all(|(own, object)| new_handles.objects.get(own) == Some(object))
    };
    earlier.ranks() == later.ranks() && (0..later.numbering.logs.len()).all(same_rank)
}

fn has_grown(old: &ProcessLog, new: &ProcessLog) -> bool {
    (old.process.pid, old.process.unix_ns) == (new.process.pid, new.process.unix_ns)
        && old.event_bytes <= new.event_bytes
        && old.threads.keys().eq(new.threads.keys())
        && old.file_only.keys().all(|thread| new.file_only.contains_key(thread))
        && new.kept_from.or(new.defined.totals_from).is_none()
}
