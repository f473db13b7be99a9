//! One process's definitions, and where its threads' blocks are.

use std::collections::BTreeMap;
use std::sync::Arc;

use rankscope_builder::Named;
use rankscope_calls::{Class, PVM};
use rankscope_job::alive::BEAT_EVERY;
use rankscope_rawlog::block::{DEFINITIONS, FIRST_FILE_ONLY, FIRST_THREAD, HEARTBEAT, SAMPLES};
use rankscope_rawlog::definition::{
    Anchor, CallPath, CallSite, Comm, Context, Definition, Killed, Label, Load, Membership, Misuse,
    Module, Neighbours, Object, Process, Processors, Race, ScriptLine, Signature, Site, Stopped,
    Sum, ThreadLevel, Totals, Unfreed, WindowMemory, World,
};
use rankscope_rawlog::files::{OPEN, RING};
use rankscope_rawlog::sample::Sample;
use rankscope_rawlog::{Decoder, Record};
use rankscope_trace::Name;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::blocks::{self, Block, Stream};
use super::location::{LogFile, LogFolder};
use crate::MergeError;

#[derive(Default, Serialize, Deserialize)]
pub struct Definitions {
    pub world: Option<World>,
    pub last_anchor: Option<Anchor>,
    pub load: Option<Load>,
    pub processors: Option<Processors>,
    pub functions: FxHashMap<u32, Named>,
    pub modules: FxHashMap<u32, Module>,
    pub sites: Vec<Site>,
    pub script_lines: FxHashMap<u32, ScriptLine>,
    /// They are too many to keep for all ranks; see [`ProcessLog::for_each_call_path`].
    pub has_call_paths: bool,
    pub comms: Vec<Comm>,
    pub neighbours: Vec<Neighbours>,
    pub objects: Vec<Object>,
    pub region_names: FxHashMap<u32, Name>,
    pub file_names: FxHashMap<u32, Name>,
    /// When the call that shut MPI down was entered.
    pub shutdown: Option<u64>,
    pub stopped: Option<Stopped>,
    pub notes: Vec<String>,
    /// By their number; `None` unless the program was instrumented.
    pub races: Option<BTreeMap<u32, Race>>,
    /// Under `--profile`, or since `totals_from`.
    pub totals: Vec<Totals>,
    /// When the log had used its share of the disk.
    pub totals_from: Option<u64>,
    /// How often the open blocks were copied to the disk, unless they were mapped.
    pub copy_interval_ns: Option<u64>,
    pub job_id: Option<String>,
    /// Each after its parts.
    pub signatures: Vec<Signature>,
    pub labels: Vec<Label>,
    pub windows: Vec<WindowMemory>,
    /// By their number.
    pub misuses: BTreeMap<u32, Misuse>,
    pub unfreed: FxHashMap<CallSite, Unfreed>,
    pub thread_level: Option<ThreadLevel>,
    pub watches_buffers: bool,
    /// How often the world model or a session has started.
    pub starts: u32,
    pub task: TaskFacts,
    process: Option<Process>,
    final_blocks: Option<Vec<u32>>,
    other_blocks: Option<u64>,
    damaged: bool,
}

/// From the numbers by which a program names the members of a communicator, to their positions in it.
pub type Aliases = Arc<FxHashMap<i32, i32>>;

/// Of a task of PVM.
#[derive(Default, Serialize, Deserialize)]
pub struct TaskFacts {
    /// It gets a new one if it enrols again.
    pub tids: Vec<i32>,
    pub parent: i32,
    pub contexts: Vec<Context>,
    /// By their number.
    pub memberships: BTreeMap<u32, Membership>,
    pub spawned: Vec<i32>,
    pub killed: Vec<Killed>,
    /// By communicator, once all tasks are known.
    #[serde(skip)]
    pub aliases: FxHashMap<u32, Aliases>,
}

#[derive(Default)]
pub struct ThreadLog {
    pub blocks: Stream,
    /// Those that began after the change to totals: the open one at most.
    pub later: Stream,
    /// Blocks after these were lost.
    pub ends_early: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ProcessLog {
    pub process: Process,
    pub defined: Definitions,
    pub files: Vec<LogFile>,
    /// Only where the files were read; see [`Self::with_blocks`].
    #[serde(skip)]
    pub threads: BTreeMap<u32, ThreadLog>,
    /// Of the threads that only use files, by their numbers in the samples.
    #[serde(skip)]
    pub file_only: BTreeMap<u32, ThreadLog>,
    #[serde(skip)]
    definitions: Stream,
    #[serde(skip)]
    samples: Stream,
    pub event_bytes: u64,
    pub running: bool,
    /// The process ran its exit handlers.
    pub exited: bool,
    /// The size limit dropped what came before these ticks.
    pub kept_from: Option<u64>,
    /// Known to be damaged even before its events are read.
    pub damaged: bool,
}

impl ProcessLog {
    /// `None` if not even the first definition can be read.
    pub fn read(files: &[LogFile], folder: &LogFolder) -> Result<Option<Self>, MergeError> {
        let open_file = files.iter().find(|file| file.is(OPEN));
        let running = open_file.is_some_and(|file| file.is_being_written);
        let mut streams = BTreeMap::new();
        // The open file first: a block that leaves it meanwhile is then found in the log.
        for file in open_file.into_iter().chain(files.iter().filter(|file| !file.is(OPEN))) {
            blocks::index(folder.locate(file), running && file.is(OPEN), &mut streams)?;
        }
        let mut defined = Definitions::default();
        let [definitions, samples] =
            [DEFINITIONS, SAMPLES].map(|stream| streams.remove(&stream).unwrap_or_default());
        defined.read(&definitions);
        let damaged = defined.damaged;
        defined.read(&streams.remove(&HEARTBEAT).unwrap_or_default());
        let Some(process) = defined.process.take() else { return Ok(None) };

        // The totals cover the open blocks too.
        if defined.is_profile() {
            streams.clear();
        } else if defined.totals_from.is_none() {
            // A running process has made the change while its files were read.
            defined.totals.clear();
        }
        let has_ring = defined.totals_from.is_none() && files.iter().any(|file| file.is(RING));
        let tail_lost = defined.final_blocks.is_none() && open_file.is_none();
        let exited = defined.final_blocks.is_some();
        let final_blocks = defined.final_blocks.take().unwrap_or_default();
        let thread_lost = (FIRST_THREAD..)
            .zip(&final_blocks)
            .any(|(stream, &count)| count > 0 && !streams.contains_key(&stream));
        let mut threads = BTreeMap::new();
        for (stream, blocks) in streams {
            let (blocks, later): (Stream, Stream) = blocks.into_iter().partition(|(_, block)| {
                defined.totals_from.is_none_or(|from| block.ticks() < from)
            });
            let thread = stream - FIRST_THREAD;
            let expected = final_blocks.get(thread as usize).copied().unwrap_or(0);
            let next = blocks.keys().next_back().map(|last| last.saturating_add(1));
            let ends_early = tail_lost || next.is_some_and(|next| next < expected);
            threads.insert(thread, ThreadLog { blocks, later, ends_early });
        }
        let file_only = threads.split_off(&(FIRST_FILE_ONLY - FIRST_THREAD));
        let found =
            samples.len() + file_only.values().map(|thread| thread.blocks.len()).sum::<usize>();
        let others_lost = defined.other_blocks.is_some_and(|count| count > found as u64);
        let all = || threads.values().chain(file_only.values());
        let first_blocks = all().filter_map(|thread| thread.blocks.first_key_value());
        let after_gaps = first_blocks.filter(|&(&sequence, _)| has_ring && sequence > 0);
        let blocks = all().flat_map(|thread| thread.blocks.values());
        Ok(Some(Self {
            process,
            defined,
            files: files.to_vec(),
            event_bytes: blocks.chain(samples.values()).map(Block::bytes).sum(),
            definitions,
            samples,
            running,
            exited,
            kept_from: after_gaps.map(|(_, block)| block.ticks()).max(),
            damaged: damaged || tail_lost || others_lost || (thread_lost && !has_ring),
            threads,
            file_only,
        }))
    }

    /// Reads it again if another rank of the merge has only told of it.
    pub fn with_blocks(&self, folder: &LogFolder) -> Result<Option<Self>, MergeError> {
        if !self.definitions.is_empty() {
            return Ok(None);
        }
        let mut log = Self::read(&self.files, folder)?;
        // Another task's log may have told of its end.
        log.iter_mut().for_each(|log| log.defined.shutdown = self.defined.shutdown);
        log.map(Some).ok_or_else(|| MergeError::Unreadable(folder.name(&self.files[0])))
    }

    /// Each after its parent. Needs [`Self::with_blocks`], as the next does.
    pub fn for_each_call_path(&self, mut visit: impl FnMut(CallPath)) {
        for_each_record(&self.definitions, |words, _| {
            if let Some(Definition::CallPath(path)) = Definition::from_words(words) {
                visit(path);
            }
        });
    }

    /// `visit` is also told whether the totals have the sample too.
    pub fn for_each_sample(&self, mut visit: impl FnMut(Sample, bool)) {
        let totals_from =
            if self.defined.is_profile() { Some(0) } else { self.defined.totals_from };
        for_each_record(&self.samples, |words, ticks| {
            if let Some(sample) = Sample::from_words(words, ticks) {
                visit(sample, totals_from.is_some_and(|from| ticks >= from));
            }
        });
    }

    pub fn has_damaged_samples(&self) -> bool {
        self.samples.values().any(|block| block.load().is_none_or(|block| block.cut_off))
    }

    /// It is known never to have tried to start MPI, or to use it without that.
    pub fn is_outside_mpi(&self) -> bool {
        let is_init = |function: &Named| function.class() == Some(Class::Init);
        self.defined.world.is_none()
            && !self.damaged
            && self.defined.misuses.is_empty()
            && !self.defined.functions.values().any(is_init)
    }

    /// How much of its end a killed process may not have saved.
    pub fn unsaved_ns(&self) -> Option<u64> {
        let is_killed = !self.exited && !self.running && self.defined.shutdown.is_none();
        let between_totals = self.defined.totals_from.map(|_| BEAT_EVERY.as_nanos() as u64);
        between_totals.or(self.defined.copy_interval_ns).filter(|_| is_killed)
    }

    pub fn is_of_pvm(&self) -> bool {
        self.process.mpi_library.starts_with(PVM)
    }

    pub fn last_anchor(&self) -> &Anchor {
        self.defined.last_anchor.as_ref().unwrap_or(&self.process.anchor)
    }
}

/// With its ticks. False if a block is missing or damaged.
fn for_each_record(stream: &Stream, mut visit: impl FnMut(&[u64], u64)) -> bool {
    let (mut decoder, mut expected, mut is_whole) = (Decoder::default(), 0, true);
    for (&sequence, block) in stream {
        let Some(block) = block.load() else {
            is_whole = false;
            continue;
        };
        is_whole &= sequence == expected && !block.cut_off;
        decoder.start_block(block.payload, block.ticks, sequence != expected);
        expected = sequence.saturating_add(1);
        while let Ok(Some(Record::Words { words, ticks })) = decoder.next_record() {
            visit(words, ticks);
        }
    }
    is_whole
}

impl Definitions {
    /// Such a log begins with empty totals.
    pub fn is_profile(&self) -> bool {
        self.totals.iter().any(|totals| totals.ticks == 0)
    }

    fn totals_at(&self, ticks: Option<u64>) -> impl Iterator<Item = &Totals> {
        self.totals.iter().filter(move |part| Some(part.ticks) == ticks)
    }

    /// The time of the last totals that have all their parts.
    pub fn newest_totals(&self) -> Option<u64> {
        let is_whole =
            |part: &&Totals| self.totals_at(Some(part.ticks)).count() == part.parts as usize;
        self.totals.iter().filter(is_whole).map(|part| part.ticks).max()
    }

    pub fn newest_sums(&self) -> impl Iterator<Item = &Sum> {
        self.totals_at(self.newest_totals()).flat_map(|part| &part.sums)
    }

    fn read(&mut self, stream: &Stream) {
        let is_whole = for_each_record(stream, |words, _| {
            Definition::from_words(words).into_iter().for_each(|definition| self.add(definition))
        });
        self.damaged |= !is_whole;
    }

    fn add(&mut self, definition: Definition) {
        match definition {
            Definition::Process(process) => self.process = Some(process),
            Definition::Anchor(anchor) => {
                self.last_anchor.take_if(|last| last.ticks <= anchor.ticks);
                self.last_anchor.get_or_insert(anchor);
            }
            Definition::Load(load) => {
                self.load.take_if(|last| last.ticks <= load.ticks);
                self.load.get_or_insert(load);
            }
            Definition::World(world) => {
                // With sessions, MPI can start again after it was shut down.
                (self.shutdown, self.starts) = (None, self.starts.saturating_add(1));
                self.world.get_or_insert(world);
            }
            Definition::FunctionName(function) => {
                self.functions.insert(function.id, Name::from(&function.name).into());
            }
            Definition::Module(module) => drop(self.modules.insert(module.id, module)),
            Definition::Site(site) => self.sites.push(site),
            Definition::CallPath(_) => self.has_call_paths = true,
            Definition::ScriptLine(line) => drop(self.script_lines.insert(line.id, line)),
            Definition::Comm(comm) => self.comms.push(comm),
            Definition::Neighbours(neighbours) => self.neighbours.push(neighbours),
            Definition::Object(object) => self.objects.push(object),
            Definition::RegionName(region) => {
                self.region_names.insert(region.id, region.name.as_str().into());
            }
            Definition::FileName(file) => {
                self.file_names.insert(file.id, file.name.as_str().into());
            }
            Definition::Shutdown(shutdown) => self.shutdown = Some(shutdown.ticks),
            Definition::Stopped(stopped) => self.stopped = Some(stopped),
            Definition::Note(note) => self.notes.push(note.text),
            Definition::Instrumented(_) => drop(self.races.get_or_insert_default()),
            Definition::Race(race) => {
                let known = self.races.get_or_insert_default().entry(race.id);
                let known = known.or_insert_with(|| race.clone());
                (known.count, known.first) = (race.count, race.first);
            }
            Definition::Totals(totals) => self.totals.push(totals),
            Definition::TotalsFrom(from) => self.totals_from = Some(from.ticks),
            Definition::Unmapped(unmapped) => self.copy_interval_ns = Some(unmapped.interval_ns),
            Definition::Job(job) => self.job_id = Some(job.id),
            Definition::Processors(processors) => self.processors = Some(processors),
            Definition::Signature(signature) => self.signatures.push(signature),
            Definition::Label(label) => self.labels.push(label),
            Definition::WindowMemory(memory) => self.windows.push(memory),
            Definition::Misuse(misuse) => drop(self.misuses.insert(misuse.id, misuse)),
            Definition::Unfreed(unfreed) => {
                drop(self.unfreed.insert(unfreed.call.clone(), unfreed))
            }
            Definition::Threading(threading) => self.thread_level = Some(threading.level),
            Definition::WatchesBuffers(_) => self.watches_buffers = true,
            Definition::Task(task) => {
                self.task.tids.push(task.tid);
                self.task.parent = task.parent;
            }
            Definition::Context(context) => self.task.contexts.push(context),
            Definition::Membership(own) => drop(self.task.memberships.insert(own.comm, own)),
            Definition::Spawned(spawned) => self.task.spawned.extend(spawned.tids),
            Definition::Killed(killed) => self.task.killed.push(killed),
            Definition::Alive(_) => {}
            Definition::OtherBlocks(other) => self.other_blocks = Some(other.count),
            Definition::End(end) => self.final_blocks = Some(end.blocks),
        }
    }
}
