//! The Firefox Profiler's processed JSON: a process for each rank, written a thread at a time.
//!
//! The crate `fxprof-processed-profile` has only whole numbers for weights and no lines, and keeps
//! all samples in memory.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use rankscope_trace::rows::{Frame, FrameKind, Sample, ThreadState};
use rankscope_trace::{CallTree, Name, Rank, RankInfo, TraceError};
use rustc_hash::FxBuildHasher;
use serde::Serialize;
use serde_json::{Value, json};

use super::{BLOCKED, blocked_frame, exported};
use crate::Exported;
use crate::export::{Samples, Spool, Spooled};

/// The profiler upgrades older versions as it loads them.
const VERSION: u32 = 55;
/// Each with its colour. The profiler needs a grey one.
const CATEGORIES: [[&str; 2]; 5] = [
    ["Other", "grey"],
    ["Native", "blue"],
    ["Python", "yellow"],
    ["MPI", "orange"],
    ["Blocked", "lightblue"],
];

fn category(frame: &Frame) -> usize {
    match frame.kind {
        _ if frame.function == BLOCKED => 4,
        FrameKind::Unknown => 0,
        FrameKind::Native | FrameKind::Inlined => 1,
        FrameKind::Python => 2,
        FrameKind::Mpi => 3,
    }
}

fn ms(ns: i64) -> f64 {
    ns as f64 / 1e6
}

pub fn export(samples: &Samples, scratch: &Path, path: &Path) -> Result<Exported, TraceError> {
    let mut spool = Spool::create_in(scratch)?;
    let sums = samples
        .try_for_each(|row| row.push(&mut spool, row.rank, (row.thread.into(), row.time_ns), 0))?;
    let (spool, meta) = (spool.finish()?, samples.trace.meta());
    let categories = CATEGORIES
        .map(|[name, color]| json!({"name": name, "color": color, "subcategories": ["Other"]}));
    let about = json!({
        "preprocessedProfileVersion": VERSION,
        "version": 24,
        "product": meta.programs.first().map_or("rankscope", String::as_str),
        "importedFrom": "rankscope",
        "startTime": ms(meta.start_unix_ns),
        "interval": ms(sums.period_ns().cast_signed()),
        "categories": categories,
        "sampleUnits": {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "ns"},
        "processType": 0,
        "markerSchema": [],
        // So it asks no server for names or sources.
        "symbolicated": true,
        "sourceCodeIsNotOnSearchfox": true,
        "usesOnlyOneStackType": true,
        "keepProfileThreadOrder": true,
    });
    let failed = |cause| TraceError::write(path, cause);
    let mut file = BufWriter::new(File::create(path).map_err(failed)?);
    write!(file, r#"{{"meta":{about},"libs":[],"threads":["#).map_err(failed)?;
    let (mut tree, blocked, mut separator) = (samples.tree.clone(), blocked_frame(), "");
    for (rank, info) in (0..).map(Rank).zip(&meta.ranks) {
        let mut rows = spool.read(rank, |_, _, words, labels| Sample::unpack(words, labels));
        while let Some(((number, _), first)) = rows.next_if(|_| true)? {
            let mut thread = Thread::default();
            thread.add(&first, &mut tree, blocked);
            while let Some((_, sample)) = rows.next_if(|key| key.0 == number)? {
                thread.add(&sample, &mut tree, blocked);
            }
            file.write_all(std::mem::replace(&mut separator, ",").as_bytes()).map_err(failed)?;
            thread.write(&mut file, &tree, (rank, first.thread), info).map_err(failed)?;
        }
    }
    file.write_all(b"]}\n").and_then(|()| file.flush()).map_err(failed)?;
    Ok(exported(sums, None))
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct SampleTable {
    length: usize,
    stack: Vec<usize>,
    time: Vec<f64>,
    weight: Vec<f64>,
    weight_type: &'static str,
    #[serde(rename = "threadCPUDelta")]
    cpu_ns: Vec<i64>,
}

#[derive(Default)]
struct Thread {
    samples: SampleTable,
    /// The tree's frames on its paths, callers first.
    stacks: IndexSet<u32, FxBuildHasher>,
}

impl Thread {
    fn add(&mut self, sample: &Sample, tree: &mut CallTree, blocked: Frame) {
        let (leaf, cpu_ns) = match sample.state {
            ThreadState::Running => (sample.frame, sample.duration_ns),
            ThreadState::Blocked => (tree.add(Some(sample.frame), blocked), 0),
        };
        let path = tree.path(leaf).map(|frame| frame.frame);
        let new = Vec::from_iter(path.take_while(|frame| !self.stacks.contains(frame)));
        self.stacks.extend(new.into_iter().rev());
        self.samples.length += 1;
        self.samples.stack.push(self.stacks.insert_full(leaf).0);
        self.samples.time.push(ms(sample.time_ns));
        self.samples.weight.push(ms(sample.duration_ns));
        self.samples.cpu_ns.push(cpu_ns);
    }

    fn write(
        self,
        file: &mut impl Write,
        tree: &CallTree,
        (rank, thread): (Rank, u32),
        info: &RankInfo,
    ) -> io::Result<()> {
        #[derive(Serialize)]
        struct Whole {
            samples: SampleTable,
            #[serde(flatten)]
            about: Value,
            #[serde(flatten)]
            paths: Value,
        }
        let about = json!({
            "name": format!("rank {rank}, thread {thread}"),
            "processName": format!("rank {rank}"),
            "pid": rank.to_string(),
            "tid": format!("{rank}.{thread}"),
            "isMainThread": thread == 0,
            "processType": "default",
            "processStartupTime": ms(info.from_ns),
            "processShutdownTime": null,
            "registerTime": ms(info.from_ns),
            "unregisterTime": null,
            "pausedRanges": [],
            "markers": empty_table(&["data", "name", "startTime", "endTime", "phase", "category"]),
            "nativeSymbols": empty_table(&["libIndex", "address", "name", "functionSize"]),
        });
        let paths = self.paths(tree);
        let samples = SampleTable { weight_type: "tracing-ms", ..self.samples };
        Ok(serde_json::to_writer(file, &Whole { samples, about, paths })?)
    }

    /// The tables of stacks, frames, functions and modules, and their strings.
    fn paths(&self, tree: &CallTree) -> Value {
        let mut strings = IndexSet::<Name, FxBuildHasher>::default();
        let mut string = |name| strings.insert_full(name).0;
        let mut modules = IndexSet::<usize, FxBuildHasher>::default();
        // By name and module: its file.
        let mut functions = IndexMap::<(usize, i64), Option<usize>, FxBuildHasher>::default();
        // A function, a line and a category.
        let mut frames = IndexSet::<(usize, Option<u32>, usize), FxBuildHasher>::default();
        let (mut prefixes, mut stack_frames) = (Vec::new(), Vec::new());
        for frame in self.stacks.iter().filter_map(|&frame| tree.get(frame)) {
            let module = match frame.module.rsplit('/').next() {
                None | Some("") => -1,
                Some(name) => modules.insert_full(string(name.into())).0 as i64,
            };
            let file = frame.file.map(&mut string);
            let entry = functions.entry((string(frame.function), module));
            let function = entry.index();
            // A function has one file here.
            let is_in_file = *entry.or_insert(file) == file;
            let line = frame.line.filter(|_| is_in_file);
            stack_frames.push(frames.insert_full((function, line, category(frame))).0);
            prefixes.push(frame.parent.and_then(|parent| self.stacks.get_index_of(&parent)));
        }
        let all = |value: Value, length| vec![value; length];
        json!({
            "stringArray": Vec::from_iter(strings),
            "stackTable": {"length": prefixes.len(), "prefix": prefixes, "frame": stack_frames},
            "frameTable": {
                "length": frames.len(),
                "func": Vec::from_iter(frames.iter().map(|frame| frame.0)),
                "line": Vec::from_iter(frames.iter().map(|frame| frame.1)),
                "category": Vec::from_iter(frames.iter().map(|frame| frame.2)),
                "subcategory": all(json!(0), frames.len()),
                "address": all(json!(-1), frames.len()),
                "inlineDepth": all(json!(0), frames.len()),
                "innerWindowID": all(json!(0), frames.len()),
                "nativeSymbol": all(Value::Null, frames.len()),
                "column": all(Value::Null, frames.len()),
            },
            "funcTable": {
                "length": functions.len(),
                "name": Vec::from_iter(functions.keys().map(|key| key.0)),
                "resource": Vec::from_iter(functions.keys().map(|key| key.1)),
                "fileName": Vec::from_iter(functions.values()),
                "isJS": all(json!(false), functions.len()),
                "relevantForJS": all(json!(false), functions.len()),
                "lineNumber": all(Value::Null, functions.len()),
                "columnNumber": all(Value::Null, functions.len()),
            },
            "resourceTable": {
                "length": modules.len(),
                "name": Vec::from_iter(&modules),
                "type": all(json!(0), modules.len()),
                "lib": all(Value::Null, modules.len()),
                "host": all(Value::Null, modules.len()),
            },
        })
    }
}

fn empty_table(columns: &[&str]) -> Value {
    columns.iter().map(|&name| (name, json!([]))).chain([("length", json!(0))]).collect()
}
