//! Logs the GPU's work, in a stream of its own. Call it shielded.

use std::sync::{LazyLock, Mutex};

use rankscope_guest::os::{clock, lock};
use rankscope_rawlog::device::{Device, Work};
use rankscope_rawlog::event::Marker;
use rustc_hash::FxHashMap;

use super::records::{self, Record};
use crate::thread::Stream;
use crate::tracer::{Tracer, note};

#[derive(Default)]
struct Writer {
    stream: Option<Stream>,
    /// By CUDA's number, which other processes may have for another GPU.
    uuids: FxHashMap<u32, u128>,
    devices: FxHashMap<u32, u32>,
    names: FxHashMap<Vec<u8>, u32>,
}

static WRITER: LazyLock<Mutex<Writer>> = LazyLock::new(Mutex::default);

/// Times are logged as ages, since CUPTI has a clock of its own.
pub fn deliver(
    now_ns: &dyn Fn() -> u64,
    records: &mut dyn Iterator<Item = Record>,
    dropped: usize,
) {
    let writer = &mut *lock(&WRITER);
    if let Some(tracer) = Tracer::recording().filter(|_| writer.stream.is_none()) {
        writer.stream =
            Stream::for_files(tracer, None).inspect_err(|cause| tracer.stop(cause)).ok();
    }
    let now = clock::paired_with(now_ns);
    for record in records {
        match (record, Tracer::recording()) {
            (Record::Device { number, uuid }, _) => _ = writer.uuids.insert(number, uuid),
            (Record::Work(work), Some(tracer))
                if work.start_ns > 0 && work.end_ns >= work.start_ns =>
            {
                writer.log(tracer, &work, now);
            }
            _ => {}
        }
    }
    if dropped > 0 {
        note("CUPTI dropped some records, so a GPU seems more idle than it was");
    }
}

impl Writer {
    fn log(
        &mut self,
        tracer: &Tracer,
        work: &records::Work,
        (ticks, now_ns): (u64, u64),
    ) -> Option<()> {
        let &records::Work { name, start_ns, end_ns, device, stream, correlation, bytes } = work;
        let name =
            self.names.get(name).copied().unwrap_or_else(|| {
                *self.names.entry(name.to_vec()).or_insert(tracer.region_id(name))
            });
        let device = *self.devices.entry(device).or_insert_with(|| {
            let name = match self.uuids.get(&device) {
                // As `nvidia-smi -L` begins it.
                Some(uuid) => format!("GPU-{:08x}-{:04x}", uuid >> 96, (uuid >> 80) as u16),
                None => format!("GPU {device} of process {}", std::process::id()),
            };
            tracer.region_id(name.as_bytes())
        });
        let (age_ns, duration_ns) = (now_ns.saturating_sub(start_ns), end_ns - start_ns);
        let work = Work { name, device, stream, correlation, bytes, age_ns, duration_ns };
        let out = self.stream.as_mut()?;
        Marker::Device(Device::Work(work)).encode(|words| out.write(words, || ticks));
        Some(())
    }
}
