//! One rank's rows of the `device` table. Work is reported apart from its launch, and often later.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_calls::DeviceCall;
use rankscope_trace::rows::{DeviceEvent, DeviceKind};
use rankscope_trace::{Name, Rank, Stream};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Each is a row of the viewer, and a program may make one for every step.
const MOST_STREAMS: usize = 256;

#[derive(Clone, Default)]
pub struct DeviceRows {
    /// Work comes with its stream.
    rows: Vec<(DeviceEvent, Option<Stream>)>,
    /// By correlation: a number and the members.
    collectives: FxHashMap<u64, (u64, u32)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DeviceFacts {
    pub streams: Vec<Stream>,
    pub names: BTreeSet<(DeviceKind, Name)>,
    pub has_too_many_streams: bool,
    pub without_launch: u64,
}

/// `None` for a function that neither launches nor waits.
pub fn kind_of_call(name: &str) -> Option<DeviceKind> {
    DeviceCall::named(name).map(|call| match call {
        DeviceCall::Launch => DeviceKind::Launch,
        DeviceCall::Wait => DeviceKind::Wait,
    })
}

/// For its demangled name.
pub fn kind_of_kernel(name: &str) -> DeviceKind {
    let own = name.strip_prefix("void ").unwrap_or(name);
    let communicates = ["nccl", "rccl", "mscclKernel"].iter().any(|start| own.starts_with(start));
    if communicates { DeviceKind::Communication } else { DeviceKind::Kernel }
}

/// Where a file does not say which GPU a number stands for.
pub fn private_stream(rank: Rank, device: u32, id: u32) -> Stream {
    Stream { device: format!("GPU {device} of rank {rank}").into(), id }
}

fn is_copy(row: &DeviceEvent) -> bool {
    row.kind == DeviceKind::Copy
        || row.kind.is_call() && ["Memcpy", "Memset"].iter().any(|part| row.name.contains(part))
}

impl DeviceRows {
    pub fn add_call(&mut self, row: DeviceEvent) {
        self.rows.push((row, None));
    }

    pub fn add_work(&mut self, stream: Stream, row: DeviceEvent) {
        self.rows.push((row, Some(stream)));
    }

    pub fn add_collective(&mut self, correlation: u64, number: u64, members: u32) {
        self.collectives.insert(correlation, (number, members));
    }

    pub fn finish(mut self, mut write: impl FnMut(DeviceEvent)) -> DeviceFacts {
        self.rows.sort_by_key(|(row, _)| row.start_ns);
        if self.rows.iter().all(|(row, _)| row.correlation.is_none()) {
            [false, true].into_iter().for_each(|copies| self.correlate_by_order(copies));
        }
        let streams = BTreeSet::from_iter(self.rows.iter().filter_map(|(_, stream)| *stream));
        let places = BTreeMap::from_iter(
            streams.iter().zip((0..).map(|at: u32| at.min(MOST_STREAMS as u32 - 1))),
        );
        let calls = self.rows.iter().filter(|(_, stream)| stream.is_none());
        let launches = FxHashMap::from_iter(
            calls.filter_map(|(row, _)| Some((row.correlation?, (row.thread, row.site)))),
        );
        let mut facts =
            DeviceFacts { has_too_many_streams: streams.len() > MOST_STREAMS, ..<_>::default() };
        for (mut row, stream) in self.rows {
            if let Some(stream) = stream {
                let launch = row.correlation.and_then(|number| launches.get(&number));
                facts.without_launch += u64::from(launch.is_none());
                (row.thread, row.site) = launch.copied().unwrap_or_default();
                row.stream = Some(places[&stream]);
            }
            if row.kind == DeviceKind::Communication
                && let Some((number, members)) =
                    row.correlation.and_then(|number| self.collectives.remove(&number))
            {
                (row.collective, row.members) = (Some(number), members);
            }
            facts.names.insert((row.kind, row.name));
            write(row);
        }
        DeviceFacts { streams: streams.into_iter().take(MOST_STREAMS).collect(), ..facts }
    }

    /// One stream runs its work in the order of the launches, if the file has them all.
    fn correlate_by_order(&mut self, copies: bool) {
        let (mut calls, mut work) = (Vec::new(), Vec::new());
        for (at, (row, stream)) in
            self.rows.iter().enumerate().filter(|(_, (row, _))| is_copy(row) == copies)
        {
            match stream {
                Some(stream) => work.push((at, *stream)),
                None => calls.extend((copies || row.kind == DeviceKind::Launch).then_some(at)),
            }
        }
        if calls.len() == work.len() && work.iter().all(|(_, stream)| *stream == work[0].1) {
            for (call, (work, _)) in calls.into_iter().zip(work) {
                [call, work]
                    .into_iter()
                    .for_each(|at| self.rows[at].0.correlation = Some(call as u64));
            }
        }
    }
}
