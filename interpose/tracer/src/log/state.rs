//! The steps in a log's life: definitions, full blocks, the change to totals, heartbeats, the end.

use std::collections::BTreeMap;
use std::io;

use rankscope_guest::os::clock;
use rankscope_job::alive;
use rankscope_rawlog::block::{
    DEFINITIONS, FIRST_FILE_ONLY, FIRST_THREAD, HEARTBEAT, HEARTBEAT_BYTES, Header, SAMPLES,
};
use rankscope_rawlog::definition::{Alive, Definition, End, Load, OtherBlocks, TotalsFrom};
use rankscope_rawlog::sample::Sample;
use rankscope_rawlog::untimed_payload;

use super::digest::{Digest, Past};
use super::sealed_file::write_sealed;
use super::store::{BLOCK, Keep, Store};
use super::writer::{BlockWriter, FULL};

/// They take turns, and have the first numbers of their stream.
const HEARTBEATS: u32 = 2;

pub struct State {
    pub definitions: BlockWriter,
    /// From the first sample on.
    pub samples: Option<BlockWriter>,
    pub store: Store,
    pub alive: Alive,
    pub beats: u32,
    /// The number of threads' streams, and those whose last thread has ended.
    pub threads: u32,
    pub idle: BTreeMap<u32, BlockWriter>,
    /// The streams of threads that only use files; `None` while one is in use.
    pub file_only: BTreeMap<u32, Option<BlockWriter>>,
    pub is_closed: bool,
}

impl State {
    pub fn define(&mut self, definition: Definition) -> io::Result<()> {
        if let Keep::Totals(digest) = &mut self.store.keep {
            match &definition {
                // A program may make these without end.
                Definition::Comm(_)
                | Definition::Neighbours(_)
                | Definition::Object(_)
                | Definition::Label(_)
                | Definition::WindowMemory(_) => {
                    return Ok(());
                }
                Definition::World(world) => {
                    (digest.start, digest.shutdown) = (digest.start.or(Some(world.ticks)), None)
                }
                Definition::Shutdown(shutdown) => digest.shutdown = Some(shutdown.ticks),
                _ => {}
            }
        }
        let mut result = Ok(());
        let make_room = |writer: &mut BlockWriter| {
            let room = self.store.check_room(BLOCK);
            result = room.and_then(|()| self.store.append_definitions(writer));
            result.is_ok()
        };
        self.definitions.write_long(&definition.to_words(), || 0, make_room);
        result
    }

    fn store_events(
        &mut self,
        header: Header,
        payload: &[u8],
        past: impl Fn() -> Past,
    ) -> io::Result<bool> {
        self.make_room(payload.len() as u64, &past)?;
        match self.try_store_events(header, payload) {
            Err(cause) if is_full(&cause) && matches!(self.store.keep, Keep::First { .. }) => {
                self.give_back_space(past()).map_err(|_| cause)?;
                self.try_store_events(header, payload)
            }
            result => result,
        }
    }

    /// Stores the writer's block, and begins the next. False if the user's limit is reached.
    pub fn store_block(
        &mut self,
        writer: &mut BlockWriter,
        past: impl Fn() -> Past,
    ) -> io::Result<bool> {
        let (header, payload) = writer.committed();
        // Another thread may still be running while the process exits.
        let is_stored = !self.is_closed && self.store_events(header, payload, past)?;
        if is_stored {
            self.store.open.forget(header.stream);
            writer.next_block();
        }
        Ok(is_stored)
    }

    pub fn new_stream(&mut self, stream: u32, past: impl Fn() -> Past) -> io::Result<BlockWriter> {
        self.store.check_room(BLOCK)?;
        self.make_room(2 * BLOCK, past)?;
        Ok(BlockWriter::new(self.store.open.take()?, stream))
    }

    /// False if the user's limit is reached.
    pub fn add_samples(&mut self, samples: &[Sample], past: impl Fn() -> Past) -> io::Result<bool> {
        let mut writer = self.samples.take().map_or_else(|| self.new_stream(SAMPLES, &past), Ok)?;
        for sample in samples {
            if writer.encoder.length() > FULL && !self.store_block(&mut writer, &past)? {
                return Ok(false);
            }
            let ticks = sample.ticks.max(writer.encoder.ticks());
            writer.encoder.write(&mut writer.block, &sample.words(ticks), || ticks);
        }
        self.samples = Some(writer);
        Ok(true)
    }

    /// Definitions go first, so that any prefix of the file can be read.
    fn try_store_events(&mut self, header: Header, payload: &[u8]) -> io::Result<bool> {
        self.store.append_definitions(&mut self.definitions)?;
        self.store.keep_block(header, payload)
    }

    /// Changes to totals if so many more bytes would leave too little of the rank's share.
    fn make_room(&mut self, bytes: u64, past: impl Fn() -> Past) -> io::Result<()> {
        if !matches!(self.store.keep, Keep::First { .. }) || self.store.has_room_to_spare(bytes) {
            return Ok(());
        }
        self.begin_totals(Digest::new(clock::ticks(), past()))
    }

    fn begin_totals(&mut self, digest: Digest) -> io::Result<()> {
        let ticks = digest.from;
        self.store.keep = Keep::Totals(Box::new(digest));
        self.define(TotalsFrom { ticks }.into())
    }

    /// The disk is full after all: it has a quota that it does not tell, or others have filled it.
    /// The later part of the log becomes totals, so that the program can write again.
    fn give_back_space(&mut self, past: Past) -> io::Result<()> {
        let sealed = &mut self.store.sealed;
        let allowed = self.store.budget.part_of(sealed.bytes).min(sealed.bytes - sealed.bytes / 8);
        let mark = sealed.last_mark_within(allowed.saturating_sub(self.store.open.bytes()));
        let mut digest = Digest::new(mark.ticks, past);
        sealed.thin_out(mark, |header, payload| {
            if header.stream != DEFINITIONS {
                digest.add(header, payload.to_vec());
            }
            header.stream == DEFINITIONS || header.ticks < mark.ticks
        })?;
        self.begin_totals(digest)
    }

    pub fn beat(&mut self, load: Option<Load>) -> io::Result<()> {
        let (turn, store) = (self.beats % HEARTBEATS, &mut self.store);
        self.beats = self.beats.wrapping_add(1);
        store.open.copy_changed();
        if let (Keep::Totals(digest), Some(ring)) = (&store.keep, store.ring_for_totals()) {
            // They go to two places of the ring in turn, so that one is always whole.
            for part in digest.totals(store.open.of_threads(), clock::ticks) {
                let slot = 2 * part.part + turn;
                let header = Header::open(HEARTBEAT, HEARTBEATS + slot, 0);
                let payload = untimed_payload([Definition::from(part).to_words()]);
                let _ = write_sealed(ring, u64::from(slot) * BLOCK, header, &payload);
            }
        }
        let mut facts = vec![clock::anchor().into(), alive::renewed(&self.alive).into()];
        facts.extend(load.map(Definition::from));
        let payload = untimed_payload(facts.iter().map(Definition::to_words));
        let offset = u64::from(turn) * HEARTBEAT_BYTES as u64;
        write_sealed(&store.files.open, offset, Header::open(HEARTBEAT, turn, 0), &payload)
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.define(clock::anchor().into())?;
        self.store.append_definitions(&mut self.definitions)?;
        let (mut blocks, mut count) = (vec![0; self.threads as usize], 0);
        for (header, payload) in self.store.open.of_threads() {
            if header.stream < FIRST_FILE_ONLY {
                blocks[(header.stream - FIRST_THREAD) as usize] = header.sequence + 1;
            } else {
                count += u64::from(header.sequence) + 1;
            }
            match self.store.keep {
                Keep::Totals(_) => drop(self.store.keep_block(header, &payload)?),
                _ => self.store.sealed.append(header, &payload)?,
            }
        }
        if let Keep::Totals(digest) = &self.store.keep {
            for part in digest.totals(Vec::new(), clock::ticks) {
                self.define(part.into())?;
            }
            blocks.fill(0);
        }
        if matches!(self.store.keep, Keep::First { .. }) {
            self.define(OtherBlocks { count }.into())?;
        }
        self.define(End { blocks }.into())?;
        self.store.append_definitions(&mut self.definitions)
    }
}

fn is_full(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
