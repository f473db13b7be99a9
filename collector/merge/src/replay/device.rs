//! The rows of a rank's GPUs.

use rankscope_builder::demangled;
use rankscope_builder::device::{DeviceFacts, DeviceRows, kind_of_call, kind_of_kernel};
use rankscope_rawlog::device::{Device, Work};
use rankscope_trace::rows::{DeviceEvent, DeviceKind};
use rankscope_trace::{Name, Rank, Stream};
use rustc_hash::FxHashMap;

use super::sink::Sink;
use crate::clock::HostClock;
use crate::logs::ProcessLog;
use crate::run::Run;

/// Longer than any run.
const OLDEST_NS: u64 = 1 << 58;

pub struct Devices<'a> {
    rank: Rank,
    clock: &'a HostClock,
    sites: &'a FxHashMap<u32, u32>,
    names: &'a FxHashMap<u32, Name>,
    /// By the number of a call's or a kernel's name.
    known: FxHashMap<u32, (DeviceKind, Name)>,
    rows: DeviceRows,
    pub last_ns: i64,
}

impl<'a> Devices<'a> {
    pub fn new(run: &'a Run, rank: Rank, log: &'a ProcessLog) -> Self {
        let (clock, sites) =
            (run.clocks.of_rank(rank.index()), &run.code.local_sites[rank.index()]);
        let (known, rows) = Default::default();
        Self {
            rank,
            clock,
            sites,
            names: &log.defined.region_names,
            known,
            rows,
            last_ns: i64::MIN,
        }
    }

    /// `None` if a name is lost.
    pub fn add(&mut self, thread: u32, record: Device, ticks: u64) -> Option<()> {
        let now_ns = self.clock.ns(ticks);
        let row = |(kind, name), correlation: u32| DeviceEvent {
            rank: self.rank,
            kind,
            name,
            correlation: Some(correlation.into()),
            ..<_>::default()
        };
        match record {
            Device::Call { name, site, correlation, ticks: length } => {
                let text = *self.names.get(&name)?;
                let named = *self
                    .known
                    .entry(name)
                    .or_insert_with(|| (kind_of_call(&text).unwrap_or(DeviceKind::Launch), text));
                let (start_ns, site) =
                    (self.clock.ns(ticks.saturating_sub(length)), self.sites.get(&site).copied());
                self.rows.add_call(DeviceEvent {
                    thread,
                    start_ns,
                    duration_ns: now_ns - start_ns,
                    site,
                    ..row(named, correlation)
                });
            }
            Device::Work(Work {
                name,
                device,
                stream,
                correlation,
                bytes,
                age_ns,
                duration_ns,
            }) => {
                let (text, stream) = (
                    *self.names.get(&name)?,
                    Stream { device: *self.names.get(&device)?, id: stream },
                );
                let named = *self.known.entry(name).or_insert_with(|| match bytes {
                    Some(_) => (DeviceKind::Copy, text),
                    None => (kind_of_kernel(&demangled(&text)), demangled(&text)),
                });
                let [age_ns, duration_ns] =
                    [age_ns, duration_ns].map(|ns| ns.min(OLDEST_NS) as i64);
                let work = DeviceEvent {
                    start_ns: now_ns - age_ns,
                    duration_ns,
                    bytes: bytes.unwrap_or(0),
                    ..row(named, correlation)
                };
                self.last_ns = self.last_ns.max(work.end_ns().min(now_ns));
                self.rows.add_work(stream, work);
            }
            Device::Collective { correlation, id, members } => {
                self.rows.add_collective(correlation.into(), id, members)
            }
        }
        Some(())
    }

    /// Work from before the recording is left out.
    pub fn finish(self, from_ns: i64, sink: &mut Sink) -> DeviceFacts {
        self.rows.finish(|row| {
            sink.write(|tables| tables.device.extend((row.start_ns >= from_ns).then_some(row)))
        })
    }
}
