//! Extrae's events for GPUs. A stream is a thread that has kernels or copies.

use rankscope_builder::demangled;
use rankscope_builder::device::{kind_of_call, kind_of_kernel, private_stream};
use rankscope_trace::rows::{DeviceEvent, DeviceKind};

use super::labels::Labels;
use super::numbers::{DEVICE_EXTRA, cuda};
use crate::extras::DeviceExtra;
use crate::import::RankBuilder;

/// CUDA's type for one of CUDA's or HIP's, if its label confirms it.
pub fn known_type(labels: &Labels, kind: u64) -> Option<u64> {
    let is_it = |&(own, label): &(u64, &str)| {
        (kind == own || kind == own + cuda::FOR_HIP)
            && labels.of_type(kind).is_some_and(|found| found.replace("HIP", "CUDA") == label)
    };
    [cuda::CALL, cuda::COPY, cuda::KERNEL].into_iter().find(is_it).map(|(own, _)| own)
}

/// The call or the work that a thread has begun.
#[derive(Default)]
pub struct OpenEvent(Option<DeviceEvent>);

impl OpenEvent {
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Returns whether the event is used up.
    pub fn event(
        &mut self,
        labels: &Labels,
        (thread, start_ns): (u32, i64),
        [kind, value]: [u64; 2],
        builder: &mut RankBuilder,
    ) -> bool {
        let extra =
            DeviceExtra::ALL.get(kind.wrapping_sub(DEVICE_EXTRA) as usize).map(|extra| extra.0);
        let is_size = [cuda::BYTES, cuda::BYTES + cuda::FOR_HIP].contains(&kind) && self.is_open();
        if let Some(extra) = extra.or(is_size.then_some(DeviceExtra::Bytes)) {
            let open = self.0.iter_mut().filter(|row| !is_size || row.kind == DeviceKind::Copy);
            open.for_each(|row| extra.set(row, value));
            return true;
        }
        let Some(known) = known_type(labels, kind) else { return false };
        let ended = self.0.take().inspect(|&row| {
            let stream = (!row.kind.is_call()).then(|| private_stream(builder.rank, 0, thread));
            builder.device(row, stream, start_ns);
        });
        if value == 0 {
            return ended.is_some();
        }
        let name = labels
            .of_value(kind, value)
            .map_or_else(|| format!("kernel {value}").into(), demangled);
        let kind = match known {
            _ if known == cuda::CALL.0 => kind_of_call(&name),
            _ if known == cuda::COPY.0 => Some(DeviceKind::Copy),
            _ => Some(kind_of_kernel(&name)),
        };
        self.0 = kind.map(|kind| DeviceEvent { thread, kind, name, start_ns, ..<_>::default() });
        self.is_open()
    }

    pub fn set_site(&mut self, time_ns: i64, site: impl FnOnce() -> u32) {
        if let Some(row) = self.0.as_mut().filter(|row| row.start_ns == time_ns) {
            row.site = Some(site());
        }
    }
}
