//! pprof's gzipped protobuf. Samples are added up for each thread and call path.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;
use rankscope_trace::rows::{Frame, ThreadState};
use rankscope_trace::{CallTree, Name, Rank, TraceError};
use rustc_hash::FxBuildHasher;

use super::exported;
use super::pprof_schema::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};
use crate::Exported;
use crate::export::{Samples, Sums};

/// A sample's values, each with its unit.
const VALUES: [[&str; 2]; 3] =
    [["samples", "count"], ["cpu", "nanoseconds"], ["blocked", "nanoseconds"]];

/// By thread and frame: running, and blocked.
type RankSums = BTreeMap<(u32, u32), [Sums; 2]>;

/// A string's number is its place, and the others' ids count from 1.
#[derive(Default)]
struct Tables {
    strings: IndexSet<&'static str, FxBuildHasher>,
    modules: IndexSet<Name, FxBuildHasher>,
    functions: IndexSet<(Name, Option<Name>), FxBuildHasher>,
    /// A module's id, a function's, and a line.
    locations: IndexSet<(u64, u64, u32), FxBuildHasher>,
}

pub fn export(samples: &Samples, path: &Path) -> Result<Exported, TraceError> {
    let failed = |cause| TraceError::write(path, cause);
    let mut file = GzEncoder::new(File::create(path).map_err(failed)?, Compression::default());
    // Messages in a row read as one, so only one rank's sums are in memory.
    let mut write = |part: Profile| file.write_all(&part.encode_to_vec()).map_err(failed);
    let mut tables = Tables::default();
    tables.string("");
    // The first mapping is taken for the program's.
    let is_root = |frame: &&Frame| frame.parent.is_none() && !frame.module.is_empty();
    let program =
        samples.tree.frames().iter().filter(is_root).min_by_key(|it| it.function != "main");
    tables.modules.extend(program.map(|root| root.module));
    let (mut rank, mut of_rank) = (Rank(0), RankSums::new());
    let sums = samples.try_for_each(|sample| {
        if sample.rank != rank {
            write(tables.samples(&samples.tree, rank, std::mem::take(&mut of_rank)))?;
            rank = sample.rank;
        }
        let is_blocked = sample.state == ThreadState::Blocked;
        of_rank.entry((sample.thread, sample.frame)).or_default()[usize::from(is_blocked)]
            .add(sample);
        Ok(())
    })?;
    write(tables.samples(&samples.tree, rank, of_rank))?;
    let (meta, cut) = (samples.trace.meta(), samples.cut);
    let from_ns = cut.start_ns.max(0);
    write(Profile {
        time_nanos: meta.start_unix_ns.saturating_add(from_ns),
        duration_nanos: meta.last_ns.min(cut.end_ns).saturating_sub(from_ns).max(0),
        ..tables.finish()
    })?;
    file.finish().map_err(failed)?;
    Ok(exported(sums, Some("the samples' times")))
}

impl Tables {
    fn string(&mut self, text: &'static str) -> i64 {
        self.strings.insert_full(text).0 as i64
    }

    fn location(&mut self, frame: &Frame) -> u64 {
        let id = |(place, _): (usize, bool)| place as u64 + 1;
        let has_module = !frame.module.is_empty();
        let module = if has_module { id(self.modules.insert_full(frame.module)) } else { 0 };
        let function = id(self.functions.insert_full((frame.function, frame.file)));
        id(self.locations.insert_full((module, function, frame.line.unwrap_or(0))))
    }

    fn samples(&mut self, tree: &CallTree, rank: Rank, sums: RankSums) -> Profile {
        let sample = |((thread, frame), [running, blocked]): ((u32, u32), [Sums; 2])| {
            // Without a unit, a label with the number 0 would be no label.
            let label = [("rank", rank.0), ("thread", thread)].map(|(key, number)| Label {
                key: self.string(key),
                num: number.into(),
                num_unit: self.string("count"),
            });
            let count = running.count.saturating_add(blocked.count).cast_signed();
            Sample {
                location_id: tree.path(frame).map(|frame| self.location(frame)).collect(),
                value: vec![count, running.duration_ns, blocked.duration_ns],
                label: label.into(),
            }
        };
        Profile { sample: sums.into_iter().map(sample).collect(), ..Profile::default() }
    }

    fn finish(mut self) -> Profile {
        let mut profile =
            Profile { default_sample_type: self.string(VALUES[1][0]), ..Profile::default() };
        for names in VALUES {
            let [r#type, unit] = names.map(|name| self.string(name));
            profile.sample_type.push(ValueType { r#type, unit });
        }
        // With these flags, pprof does not look for the files to find names in.
        for (id, module) in (1..).zip(std::mem::take(&mut self.modules)) {
            profile.mapping.push(Mapping {
                id,
                filename: self.string(module.as_str()),
                has_functions: true,
                has_filenames: true,
                has_line_numbers: true,
            });
        }
        for (id, (name, file)) in (1..).zip(std::mem::take(&mut self.functions)) {
            let name = self.string(name.as_str());
            let filename = file.map_or(0, |file| self.string(file.as_str()));
            profile.function.push(Function { id, name, system_name: name, filename });
        }
        for (id, (mapping_id, function_id, line)) in (1..).zip(self.locations) {
            let line = vec![Line { function_id, line: line.into() }];
            profile.location.push(Location { id, mapping_id, line });
        }
        Profile { string_table: self.strings.into_iter().map(str::to_owned).collect(), ..profile }
    }
}
