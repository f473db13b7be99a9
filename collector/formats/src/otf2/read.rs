//! Imports an OTF2 archive. Each rank's threads are read together, in the order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use rankscope_trace::{Meta, Rank};

use super::catalogue::{Catalogue, Location};
use super::definitions::Record;
use super::numbers::CREATOR;
use super::reader::{Events, Reader};
use super::replay::{Known, Replay};
use crate::FormatError;
use crate::import::{self, Outline, Tables};

const FIX: &str =
    "copy the whole archive again: the anchor, its .def file, and the folder of the same name";

pub fn import(anchor: &Path, dir: &Path) -> Result<Meta, FormatError> {
    if anchor.extension().is_none_or(|it| it != "otf2") {
        return Err(FormatError::file(
            anchor,
            "this is an OTF2 anchor, whose name must end in .otf2",
            "rename it, like its .def file",
        ));
    }
    if fs::read(anchor).is_ok_and(|bytes| claims_too_much(&bytes) == Some(true)) {
        return Err(FormatError::file(
            anchor,
            "it claims more properties than it has room for",
            FIX,
        ));
    }
    let reader = open(anchor)?;
    let global = anchor.with_extension("def");
    let definitions = reader.definitions().map_err(|it| it.explain(&global, "read it", FIX))?;
    let (creator, mut outline) = (reader.creator(), Outline::default());
    let catalogue = Catalogue::of(definitions, creator.starts_with(CREATOR), &mut outline);
    let known = Known::new(catalogue.map_err(|cause| FormatError::file(&global, cause, FIX))?);
    let read = |ranks, tables: &mut Tables| read_ranks(anchor, &known, ranks, tables);
    let mut meta = import::import(outline, dir, read, || known.frames())?;
    meta.programs = vec![
        known.program.get().map_or("unknown", |&name| known.catalogue.string(name)).to_owned(),
    ];
    if creator.starts_with("Score-P") && known.has_collective_bytes.load(Relaxed) {
        meta.warnings.push(
            "the bytes of collectives are Score-P's, which adds them up over the peers"
                .to_owned()
                .into(),
        );
    }
    Ok(meta)
}

/// The library would take minutes over such an anchor. In its little-endian version 3, the number of
/// properties follows three strings.
fn claims_too_much(anchor: &[u8]) -> Option<bool> {
    const FIRST_STRING: usize = 46;
    let strings = anchor.get(FIRST_STRING..).filter(|_| anchor[1..8] == *b"BOTF2\0\x03")?;
    let rest = strings.splitn(4, |&it| it == 0).nth(3)?;
    Some(u32::from_le_bytes(*rest.first_chunk()?) as usize > rest.len())
}

fn open(anchor: &Path) -> Result<Reader, FormatError> {
    Reader::open(anchor).map_err(|it| it.explain(anchor, "open it", FIX))
}

struct Thread<'a> {
    events: Events<'a>,
    path: PathBuf,
    expected: u64,
    now_ns: i64,
}

impl<'a> Thread<'a> {
    /// `None` for a location that has no events, and no file.
    fn open(
        reader: &'a Reader,
        anchor: &Path,
        location: Location,
    ) -> Result<Option<Self>, FormatError> {
        let path = anchor.with_extension("").join(format!("{}.evt", location.id));
        if location.events == 0 && !path.exists() {
            return Ok(None);
        }
        let events = reader.events(location.id, path.with_extension("def").exists());
        let events = events.map_err(|it| it.explain(&path, "read it, or its .def file", FIX))?;
        Ok(Some(Self { events, path, expected: location.events, now_ns: 0 }))
    }

    #[inline]
    fn read(&mut self, catalogue: &Catalogue) -> Result<Option<(i64, Record)>, FormatError> {
        let cause = match self.events.read().map_err(|it| it.explain(&self.path, "read it", FIX))? {
            None if self.events.count >= self.expected => return Ok(None),
            None => format!("it ends after {} of its {} events", self.events.count, self.expected),
            Some((tick, record)) => match catalogue.ns(tick) {
                Some(ns) => {
                    self.now_ns = self.now_ns.max(ns);
                    return Ok(Some((self.now_ns, record)));
                }
                None => format!("the time {tick} is out of range"),
            },
        };
        Err(FormatError::file(&self.path, cause, FIX))
    }
}

fn read_ranks(
    anchor: &Path,
    known: &Known,
    ranks: Range<u32>,
    tables: &mut Tables,
) -> Result<(), FormatError> {
    let (reader, catalogue) = (open(anchor)?, &known.catalogue);
    let locations = &catalogue.locations[ranks.start as usize..ranks.end as usize];
    reader
        .select(locations.iter().flatten().map(|it| it.id))
        .map_err(|it| it.explain(anchor, "open its events", FIX))?;
    for (rank, locations) in ranks.map(Rank).zip(locations) {
        let (mut replay, mut threads, mut heads) =
            (Replay::new(known, rank, tables), Vec::new(), BinaryHeap::new());
        for (number, &location) in (0..).zip(locations) {
            let Some(mut thread) = Thread::open(&reader, anchor, location)? else { continue };
            if let Some((time_ns, record)) = thread.read(catalogue)? {
                heads.push(Reverse((time_ns, threads.len())));
                threads.push((number, thread, record));
            }
        }
        while let Some(Reverse((mut time_ns, index))) = heads.pop() {
            let ((number, thread, record), until_ns) =
                (&mut threads[index], heads.peek().map_or(i64::MAX, |it| it.0.0));
            loop {
                replay.add(*number, time_ns, *record)?;
                let Some(next) = thread.read(catalogue)? else { break };
                (time_ns, *record) = next;
                if time_ns > until_ns {
                    heads.push(Reverse((time_ns, index)));
                    break;
                }
            }
        }
        replay.finish()?;
    }
    Ok(())
}
