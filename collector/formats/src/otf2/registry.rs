//! Numbers what an export names, and lists its definitions.

use indexmap::IndexSet;
use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Name, Rank};
use rustc_hash::FxBuildHasher;

use super::definitions::{Definition, Record};
use super::numbers::{
    BY_TIME, CALLER_ATTRIBUTE, CPU_THREAD, DECIMAL, PATH_ATTRIBUTE, SITE_ATTRIBUTE, STREAM,
    UNDEFINED, group, metric, paradigm, value,
};
use super::streams;
use crate::export::{Comms, Walk};
use crate::extras::{DeviceExtra, Extra, SampleExtra};

const SITE: u32 = Extra::ALL.len() as u32;
const CALLER: u32 = SITE + 1;
pub const PATH: u32 = CALLER + 1;
pub const FIRST_SAMPLE_EXTRA: u32 = PATH + 1;
pub const FIRST_DEVICE_EXTRA: u32 = FIRST_SAMPLE_EXTRA + SampleExtra::ALL.len() as u32;

/// As Score-P numbers them.
pub fn location(rank: Rank, thread: u32) -> u64 {
    u64::from(thread) << 32 | u64::from(rank.0)
}

/// An item's place in its set is its number.
pub struct Registry {
    strings: IndexSet<String, FxBuildHasher>,
    regions: IndexSet<(Name, u8, u8), FxBuildHasher>,
    metrics: IndexSet<u32, FxBuildHasher>,
    lines: u32,
    /// Of all but strings.
    definitions: Vec<Definition>,
}

impl Default for Registry {
    fn default() -> Self {
        let (strings, regions, metrics) = Default::default();
        let mut registry = Self { strings, regions, metrics, lines: 0, definitions: Vec::new() };
        registry.string("");
        let extras = Extra::ALL.map(|(_, name)| (name, value::UNSIGNED));
        let of_paths = [
            (SITE_ATTRIBUTE, value::SOURCE_LINE),
            (CALLER_ATTRIBUTE, value::STRING),
            (PATH_ATTRIBUTE, value::CONTEXT),
        ];
        let of_samples = SampleExtra::ALL.map(|(_, name)| (name, value::UNSIGNED));
        let of_devices = DeviceExtra::ALL.map(|(_, name)| (name, value::UNSIGNED));
        for (id, (name, kind)) in
            (0..).zip(extras.into_iter().chain(of_paths).chain(of_samples).chain(of_devices))
        {
            let name = registry.string(name);
            registry.definitions.push(Definition::Attribute { id, name, kind });
        }
        registry
    }
}

impl Registry {
    pub fn string(&mut self, text: impl Into<String>) -> u32 {
        self.strings.insert_full(text.into()).0 as u32
    }

    #[inline]
    pub fn region(&mut self, label: Name, (paradigm, role): (u8, u8)) -> u32 {
        let (index, is_new) = self.regions.insert_full((label, paradigm, role));
        let id = index as u32;
        if is_new {
            let name = self.string(label.as_str());
            self.definitions.push(Definition::Region {
                id,
                name,
                role,
                paradigm,
                file: 0,
                line: 0,
            });
        }
        id
    }

    pub fn metric(&mut self, label: String) -> u32 {
        let name = self.string(label);
        let (index, is_new) = self.metrics.insert_full(name);
        let id = index as u32;
        if is_new {
            self.definitions.push(Definition::MetricMember {
                id,
                name,
                mode: metric::ABSOLUTE_NEXT,
            });
            self.definitions.push(Definition::MetricClass { id, members: vec![id] });
        }
        id
    }

    pub fn define(&mut self, definition: Definition) {
        self.definitions.push(definition);
    }

    /// Defines it anew each time.
    pub fn line(&mut self, file: &str, line: u32) -> u32 {
        let (id, file) = (self.lines, self.string(file));
        self.lines += 1;
        self.define(Definition::SourceLine { id, file, line });
        id
    }

    /// The one that all samples name.
    pub fn generator(&mut self, period: u64) {
        let (name, mode, base) = (self.string("thread timer"), BY_TIME, DECIMAL);
        self.define(Definition::Generator { id: 0, name, mode, base, exponent: -9, period });
    }

    /// Its attributes. A site without a line has its whole name as the file's, and line 0.
    pub fn site(&mut self, frame: &SiteFrame) -> Vec<Record> {
        let line = match (frame.file, frame.line) {
            (Some(file), Some(line)) => self.line(&file, line),
            _ => self.line(&frame.location(), 0),
        };
        let attribute = |id, kind, value: u32| Record::Attribute { id, kind, value: value.into() };
        let mut attributes = vec![attribute(SITE, value::SOURCE_LINE, line)];
        if let Some(name) = frame.function {
            attributes.push(attribute(CALLER, value::STRING, self.string(name.as_str())));
        }
        attributes
    }

    /// `locations` come with their numbers of events.
    pub fn finish(
        mut self,
        walk @ &Walk { meta, .. }: &Walk,
        comms: &Comms,
        locations: &[(u64, u64)],
        length: u64,
    ) -> Vec<Definition> {
        let [machine, class] = ["machine", "node"].map(|name| self.string(name));
        let mut all =
            vec![Definition::Node { id: 0, name: machine, class: machine, parent: UNDEFINED }];
        for (id, host) in (1..).zip(&meta.hosts) {
            all.push(Definition::Node { id, name: self.string(&host.name), class, parent: 0 });
        }
        for (id, info) in (0..).zip(&meta.ranks) {
            let host = info.host.filter(|&host| (host as usize) < meta.hosts.len());
            let name = self.string(format!("MPI Rank {id}"));
            all.push(Definition::Process {
                id,
                name,
                node: host.map_or(0, |host| host + 1),
                creator: UNDEFINED,
            });
        }
        for &(id, events) in locations {
            let (process, thread) = (id as u32, (id >> 32) as u32);
            let own = walk.streams(Rank(process));
            let (kind, name) =
                match thread.checked_sub(walk.threads(Rank(process))).map(|at| own[at as usize]) {
                    Some(stream) => (STREAM, streams::name(stream.device_among(own), stream.id)),
                    None if thread == 0 => (CPU_THREAD, "Master thread".to_owned()),
                    None => (CPU_THREAD, format!("Thread {thread}")),
                };
            all.push(Definition::Location { id, name: self.string(name), kind, events, process });
        }
        let mut groups = 0..;
        let mut add_group = |all: &mut Vec<_>, kind, ranks: &[Rank]| {
            let id = groups.next().unwrap_or(0);
            let members = ranks.iter().map(|rank| rank.0.into()).collect();
            let paradigm = paradigm::MPI;
            all.push(Definition::Group { id, name: 0, kind, paradigm, flags: 0, members });
            id
        };
        add_group(&mut all, group::RANKS, &comms.all[0].sides[0]);
        for comm in &comms.all {
            let group = add_group(&mut all, group::MEMBERS, &comm.sides[0]);
            let second =
                comm.is_inter().then(|| add_group(&mut all, group::MEMBERS, &comm.sides[1]));
            let name = self.string(&comm.name);
            all.push(Definition::Comm { id: comm.number, name, group, second });
        }
        let start_unix_ns =
            if meta.start_unix_ns > 0 { meta.start_unix_ns.cast_unsigned() } else { u64::MAX };
        let ticks_per_second = 1_000_000_000;
        let clock = Definition::Clock { ticks_per_second, first_tick: 0, length, start_unix_ns };
        let strings = (0..).zip(self.strings).map(|(id, text)| Definition::String(id, text));
        [clock].into_iter().chain(strings).chain(all).chain(self.definitions).collect()
    }
}
