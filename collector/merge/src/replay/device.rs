//! The rows of a rank's GPUs.

use rankscope_builder::demangled;
use rankscope_builder::device::{DeviceFacts, DeviceRows, kind_of_call, kind_of_kernel};
use rankscope_rawlog::device::{Device, Work};
use rankscope_trace::rows::{DeviceEvent, DeviceKind};
use rankscope_trace::{Name, Stream};
use rustc_hash::FxHashMap;

use super::details::Details;
use super::sink::Sink;

/// Longer than any run.
const OLDEST_NS: u64 = 1 << 58;

#[derive(Clone)]
pub struct Devices {
    /// By the number of a call's or a kernel's name.
    known: FxHashMap<u32, (DeviceKind, Name)>,
    rows: DeviceRows,
    pub last_ns: i64,
}

impl Default for Devices {
    fn default() -> Self {
        Self { known: FxHashMap::default(), rows: DeviceRows::default(), last_ns: i64::MIN }
    }
}

impl Devices {
    /// `None` if a name is lost.
    pub fn add(
        &mut self,
        details: &Details,
        thread: u32,
        record: Device,
        ticks: u64,
    ) -> Option<()> {
        let (clock, names) = (details.clock(), &details.log.defined.region_names);
        let now_ns = clock.ns(ticks);
        let row = |(kind, name), correlation: u32| DeviceEvent {
            rank: details.rank,
            kind,
            name,
            correlation: Some(correlation.into()),
            ..<_>::default()
        };
        match record {
            Device::Call { name, site, correlation, ticks: length } => {
                let text = *names.get(&name)?;
                let named = *self
                    .known
                    .entry(name)
                    .or_insert_with(|| (kind_of_call(&text).unwrap_or(DeviceKind::Launch), text));
                let (start_ns, site) = (clock.ns(ticks.saturating_sub(length)), details.site(site));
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
                let (text, stream) =
                    (*names.get(&name)?, Stream { device: *names.get(&device)?, id: stream });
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
