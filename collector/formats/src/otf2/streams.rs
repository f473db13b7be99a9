//! Turns the records of a GPU's stream into its work.

use rankscope_builder::demangled;
use rankscope_builder::device::{kind_of_kernel, private_stream};
use rankscope_trace::Stream;
use rankscope_trace::rows::{DeviceEvent, DeviceKind};

use super::catalogue::{Attribute, Catalogue};
use super::definitions::Record;
use crate::import::RankBuilder;

/// Score-P's regions for the time in which a stream does nothing.
const IDLE: [&str; 2] = ["compute_idle", "gpu_idle"];

pub struct StreamReplay<'a> {
    catalogue: &'a Catalogue,
    stream: Stream,
    open: Option<DeviceEvent>,
}

/// As Score-P names a stream's location.
pub fn name(device: usize, id: u32) -> String {
    format!("CUDA[{device}:{id}]")
}

fn numbers(name: &str) -> Option<(u32, u32)> {
    let (device, id) = name.split_once('[')?.1.split_once(']')?.0.split_once(':')?;
    device.parse().ok().zip(id.parse().ok())
}

impl<'a> StreamReplay<'a> {
    /// `place` is the location's among those of its rank's streams.
    pub fn new(catalogue: &'a Catalogue, builder: &RankBuilder, name: u32, place: u32) -> Self {
        let (device, id) = numbers(catalogue.string(name)).unwrap_or((0, place));
        Self { catalogue, stream: private_stream(builder.rank, device, id), open: None }
    }

    pub fn add(&mut self, builder: &mut RankBuilder, start_ns: i64, record: Record) {
        let (from_ns, to_ns) = builder.facts.extent_ns.get_or_insert((start_ns, start_ns));
        (*from_ns, *to_ns) = (start_ns.min(*from_ns), start_ns.max(*to_ns));
        let begun = |kind, name| DeviceEvent { kind, name, start_ns, ..DeviceEvent::default() };
        match record {
            Record::Enter(id) => {
                let region = self
                    .catalogue
                    .regions
                    .get(&id)
                    .filter(|region| !IDLE.contains(&region.name.as_str()));
                self.open = region.map(|region| match demangled(&region.name) {
                    name if region.is_copy => begun(DeviceKind::Copy, name),
                    name => begun(kind_of_kernel(&name), name),
                });
            }
            Record::CopyBegin { is_put, bytes } => {
                let name = if is_put { "Memcpy DtoH" } else { "Memcpy HtoD" };
                self.open = Some(DeviceEvent { bytes, ..begun(DeviceKind::Copy, name.into()) });
            }
            Record::Attribute { id, value, .. } => {
                if let (Some(Attribute::OfDevice(extra)), Some(row)) =
                    (self.catalogue.attributes.get(&id), &mut self.open)
                {
                    extra.set(row, value);
                }
            }
            Record::Leave(_) | Record::CopyEnd => self
                .open
                .take()
                .into_iter()
                .for_each(|row| builder.device(row, Some(self.stream), start_ns)),
            _ => {}
        }
    }
}
