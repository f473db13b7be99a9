//! Imports an OTF2 archive. Each rank's threads are read together, in the order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rankscope_trace::{Meta, Rank, Warning};

use super::catalogue::{Catalogue, Location};
use super::definitions::Record;
use super::library::Failure;
use super::numbers::CREATOR;
use super::paths;
use super::reader::{Events, Reader};
use super::replay::{Discovered, Recorder, Replay};
use super::streams::StreamReplay;
use crate::FormatError;
use crate::import::{self, Outline, PartBuilder};

const FIX: &str =
    "copy the whole archive again: the anchor, its .def file, and the folder of the same name";

fn cannot(path: &Path, doing: &str) -> impl Fn(Failure) -> FormatError {
    move |failure| failure.explain(path, doing, FIX)
}

pub fn import(anchor: &Path, dir: &Path) -> Result<Meta, FormatError> {
    if anchor.extension().is_none_or(|end| end != "otf2") {
        let cause = "this is an OTF2 anchor, whose name must end in .otf2";
        return Err(FormatError::file(anchor, cause, "rename it, like its .def file"));
    } else if fs::read(anchor).is_ok_and(|bytes| claims_too_much(&bytes) == Some(true)) {
        let cause = "it claims more properties than it has room for";
        return Err(FormatError::file(anchor, cause, FIX));
    }
    let reader = Reader::open(anchor).map_err(cannot(anchor, "open it"))?;
    let global = anchor.with_extension("def");
    let definitions = reader.definitions().map_err(cannot(&global, "read it"))?;
    let creator = reader.creator();
    let mut outline = Outline::default();
    let catalogue = Catalogue::of(definitions, creator.starts_with(CREATOR), &mut outline);
    let catalogue = &catalogue.map_err(|cause| FormatError::file(&global, cause, FIX))?;
    let discovered = &Discovered::default();
    let read =
        |ranks, part: &mut PartBuilder| read_ranks(anchor, catalogue, discovered, ranks, part);
    let frames = |site, key: &[u64]| paths::site(catalogue, site, key);
    let mut meta = import::import(outline, dir, read, frames)?;
    let program = discovered.program.get().map_or("unknown", |&name| catalogue.string(name));
    meta.programs = vec![program.to_owned()];
    if creator.starts_with("Score-P") && discovered.collective_bytes.get().is_some() {
        meta.warnings.push(Warning::ScorePBytes);
    }
    Ok(meta)
}

/// The library would take minutes over such an anchor. In its little-endian version 3, the number of
/// properties follows three strings.
fn claims_too_much(anchor: &[u8]) -> Option<bool> {
    const FIRST_STRING: usize = 46;
    let strings = anchor.get(FIRST_STRING..).filter(|_| anchor[1..8] == *b"BOTF2\0\x03")?;
    let rest = strings.splitn(4, |&byte| byte == 0).nth(3)?;
    Some(u32::from_le_bytes(*rest.first_chunk()?) as usize > rest.len())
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
        let events = events.map_err(cannot(&path, "read it, or its .def file"))?;
        Ok(Some(Self { events, path, expected: location.events, now_ns: 0 }))
    }

    #[inline]
    fn read(&mut self, catalogue: &Catalogue) -> Result<Option<(i64, Record)>, FormatError> {
        let cause = match self.events.read().map_err(cannot(&self.path, "read it"))? {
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
    catalogue: &Catalogue,
    discovered: &Discovered,
    ranks: Range<u32>,
    part: &mut PartBuilder,
) -> Result<(), FormatError> {
    let reader = Reader::open(anchor).map_err(cannot(anchor, "open it"))?;
    let places = ranks.start as usize..ranks.end as usize;
    let locations = &catalogue.locations[places.clone()];
    let others =
        catalogue.metric_locations[places.clone()].iter().chain(&catalogue.streams[places]);
    let others = others.flatten().map(|(location, _)| location);
    let ids = locations.iter().flatten().chain(others).map(|location| location.id);
    reader.select(ids).map_err(cannot(anchor, "open its events"))?;
    for (rank, locations) in ranks.map(Rank).zip(locations) {
        let mut replay =
            Replay::new(catalogue, discovered, part.rank(rank, locations.len() as u32));
        let (mut threads, mut heads) = (Vec::new(), BinaryHeap::new());
        for (number, &location) in (0..).zip(locations) {
            let Some(mut thread) = Thread::open(&reader, anchor, location)? else { continue };
            if let Some((time_ns, record)) = thread.read(catalogue)? {
                heads.push(Reverse((time_ns, threads.len())));
                threads.push((number, thread, record));
            }
        }
        while let Some(Reverse((mut time_ns, index))) = heads.pop() {
            let (number, thread, record) = &mut threads[index];
            let until_ns = heads.peek().map_or(i64::MAX, |Reverse((next_ns, _))| *next_ns);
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
        for &(location, name) in &catalogue.metric_locations[rank.index()] {
            let Some(mut events) = Thread::open(&reader, anchor, location)? else { continue };
            while let Some((time_ns, record)) = events.read(catalogue)? {
                if let Record::Metric { metric, member, value } = record {
                    let recorder = Recorder::Metrics { id: location.id, name };
                    replay.metric((recorder, metric, member), time_ns, value);
                }
            }
        }
        for (place, &(location, name)) in (0..).zip(&catalogue.streams[rank.index()]) {
            let Some(mut events) = Thread::open(&reader, anchor, location)? else { continue };
            let mut stream = StreamReplay::new(catalogue, &replay.builder, name, place);
            while let Some((time_ns, record)) = events.read(catalogue)? {
                stream.add(&mut replay.builder, time_ns, record);
            }
        }
        replay.finish()?;
    }
    Ok(())
}
