//! Numbers what an export names, and lists its definitions.

use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Label, Rank};
use rustc_hash::FxHashMap;

use super::definitions::{Definition, Record};
use super::numbers::{
    CALLER_ATTRIBUTE, CPU_THREAD, SITE_ATTRIBUTE, UNDEFINED, group, metric, paradigm, value,
};
use crate::export::{Comms, Walk};
use crate::extras::Extra;

const SITE: u32 = Extra::ALL.len() as u32;
const CALLER: u32 = SITE + 1;

/// As Score-P numbers them.
pub fn location(rank: Rank, thread: u32) -> u64 {
    u64::from(thread) << 32 | u64::from(rank.0)
}

#[derive(Default)]
pub struct Registry {
    strings: Vec<Definition>,
    string_ids: FxHashMap<String, u32>,
    others: Vec<Definition>,
    regions: FxHashMap<(Label, u8, u8), u32>,
    metrics: FxHashMap<String, u32>,
    lines: u32,
}

impl Registry {
    pub fn new() -> Self {
        let mut it = Self::default();
        it.string("");
        let extras = Extra::ALL.map(|(_, name)| (name, value::UNSIGNED));
        for (id, (name, kind)) in (0..).zip(
            extras
                .into_iter()
                .chain([(SITE_ATTRIBUTE, value::SOURCE_LINE), (CALLER_ATTRIBUTE, value::STRING)]),
        ) {
            let name = it.string(name);
            it.others.push(Definition::Attribute { id, name, kind });
        }
        it
    }

    pub fn string(&mut self, text: &str) -> u32 {
        *self.string_ids.entry(text.to_owned()).or_insert_with(|| {
            self.strings.push(Definition::String(self.strings.len() as u32, text.to_owned()));
            self.strings.len() as u32 - 1
        })
    }

    #[inline]
    pub fn region(&mut self, label: Label, (paradigm, role): (u8, u8)) -> u32 {
        if let Some(&id) = self.regions.get(&(label, paradigm, role)) {
            return id;
        }
        let (id, name) = (self.regions.len() as u32, self.string(&label));
        self.others.push(Definition::Region { id, name, role, paradigm, file: 0, line: 0 });
        *self.regions.entry((label, paradigm, role)).or_insert(id)
    }

    pub fn metric(&mut self, label: String) -> u32 {
        if let Some(&id) = self.metrics.get(&label) {
            return id;
        }
        let (id, name) = (self.metrics.len() as u32, self.string(&label));
        self.others.push(Definition::MetricMember { id, name, mode: metric::ABSOLUTE_NEXT });
        self.others.push(Definition::MetricClass { id, members: vec![id] });
        *self.metrics.entry(label).or_insert(id)
    }

    /// Its attributes. A site without a line has its whole name as the file's, and line 0.
    pub fn site(&mut self, frame: &SiteFrame) -> Vec<Record> {
        let (file, line) = frame
            .file
            .zip(frame.line)
            .map_or_else(|| (frame.location(), 0), |(file, line)| (file.to_string(), line));
        let (id, file) = (self.lines, self.string(&file));
        self.others.push(Definition::SourceLine { id, file, line });
        self.lines += 1;
        let function = frame.function.map(|name| Record::Attribute {
            id: CALLER,
            kind: value::STRING,
            value: self.string(&name).into(),
        });
        [Record::Attribute { id: SITE, kind: value::SOURCE_LINE, value: id.into() }]
            .into_iter()
            .chain(function)
            .collect()
    }

    /// `locations` come with their numbers of events.
    pub fn finish(
        mut self,
        walk: &Walk,
        comms: &Comms,
        locations: &[(u64, u64)],
        length: u64,
    ) -> Vec<Definition> {
        let (meta, [machine, class]) = (walk.meta, ["machine", "node"].map(|it| self.string(it)));
        let mut all =
            vec![Definition::Node { id: 0, name: machine, class: machine, parent: UNDEFINED }];
        all.extend((1..).zip(&meta.hosts).map(|(id, host)| Definition::Node {
            id,
            name: self.string(&host.name),
            class,
            parent: 0,
        }));
        for (id, info) in (0..).zip(&meta.ranks) {
            let node =
                info.host.filter(|&it| (it as usize) < meta.hosts.len()).map_or(0, |it| it + 1);
            all.push(Definition::Process {
                id,
                name: self.string(&format!("MPI Rank {id}")),
                node,
            });
        }
        for &(id, events) in locations {
            let name = self.string(&if id >> 32 == 0 {
                "Master thread".to_owned()
            } else {
                format!("Thread {}", id >> 32)
            });
            all.push(Definition::Location {
                id,
                name,
                kind: CPU_THREAD,
                events,
                process: id as u32,
            });
        }
        let mut groups = 0..;
        let mut add_group = |all: &mut Vec<_>, kind, ranks: &[Rank]| {
            let (id, members) =
                (groups.next().unwrap_or(0), ranks.iter().map(|it| it.0.into()).collect());
            all.push(Definition::Group {
                id,
                name: 0,
                kind,
                paradigm: paradigm::MPI,
                flags: 0,
                members,
            });
            id
        };
        add_group(&mut all, group::RANKS, &comms.all[0].sides[0]);
        for comm in &comms.all {
            let group = add_group(&mut all, group::MEMBERS, &comm.sides[0]);
            let second =
                comm.is_inter().then(|| add_group(&mut all, group::MEMBERS, &comm.sides[1]));
            all.push(Definition::Comm {
                id: comm.number,
                name: self.string(&comm.name),
                group,
                second,
            });
        }
        let start_unix_ns =
            if meta.start_unix_ns > 0 { meta.start_unix_ns.cast_unsigned() } else { u64::MAX };
        let clock = Definition::Clock {
            ticks_per_second: 1_000_000_000,
            first_tick: 0,
            length,
            start_unix_ns,
        };
        [clock].into_iter().chain(self.strings).chain(all).chain(self.others).collect()
    }
}
