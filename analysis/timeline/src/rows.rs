//! The columns that the timeline reads, and where each row lies.

use std::collections::BTreeSet;

use rankscope_query::{Lane, Window};
use rankscope_trace::rows::{Call, CpuWait, DeviceEvent, Io, Message, Region, Sample};
use rankscope_trace::{Rank, view};

view! { pub CallTimes of calls { rank, thread, start_ns, duration_ns, span_ns, depth } }
view! { pub MessageTimes of messages { dst, send_ns, recv_ns } }
view! { pub NamedRegion of regions { rank, thread, name, kind, start_ns, duration_ns } }
view! { pub StateValue of states { rank, time_ns, source, name, value } }

pub trait Timed: Copy + Send + Sync + 'static {
    /// The rank, the thread and the time.
    fn place(&self) -> (Rank, u32, Window);

    #[inline]
    fn extent(&self) -> Window {
        self.place().2
    }
}

impl Timed for CallTimes {
    fn place(&self) -> (Rank, u32, Window) {
        (self.rank, self.thread, Window::lasting(self.start_ns, self.span_ns.or(self.duration_ns)))
    }
}

impl Timed for Call {
    fn place(&self) -> (Rank, u32, Window) {
        CallTimes::from(self).place()
    }
}

impl Timed for MessageTimes {
    fn place(&self) -> (Rank, u32, Window) {
        let (send_ns, recv_ns) = (self.send_ns, self.recv_ns.unwrap_or(self.send_ns));
        (self.dst, 0, Window::new(send_ns.min(recv_ns), send_ns.max(recv_ns).saturating_add(1)))
    }
}

impl Timed for Message {
    fn place(&self) -> (Rank, u32, Window) {
        MessageTimes::from(self).place()
    }
}

impl Timed for NamedRegion {
    fn place(&self) -> (Rank, u32, Window) {
        (self.rank, self.thread, Window::lasting(self.start_ns, self.duration_ns))
    }
}

impl Timed for StateValue {
    fn place(&self) -> (Rank, u32, Window) {
        (self.rank, 0, Window::lasting(self.time_ns, Some(1)))
    }
}

pub fn thread_bit(thread: u32) -> u64 {
    1 << (thread % 64)
}

/// The threads that have a parallel region, in order.
pub fn teams(regions: &[NamedRegion]) -> Box<[u32]> {
    let openmp = regions.iter().filter(|region| region.kind == Region::OPENMP);
    let parallel = openmp.filter(|region| region.name == Region::PARALLEL);
    BTreeSet::from_iter(parallel.map(|region| region.thread)).into_iter().collect()
}

impl Timed for CpuWait {
    fn place(&self) -> (Rank, u32, Window) {
        (self.rank, self.thread, Window::lasting(self.start_ns, Some(self.duration_ns)))
    }
}

impl Timed for Sample {
    fn place(&self) -> (Rank, u32, Window) {
        let start_ns = self.time_ns.saturating_sub(self.duration_ns);
        (self.rank, self.thread, Window::lasting(start_ns, Some(self.duration_ns)))
    }
}

impl Timed for Io {
    fn place(&self) -> (Rank, u32, Window) {
        let length_ns = self.span_ns.unwrap_or(self.duration_ns);
        (self.rank, self.thread, Window::lasting(self.start_ns, Some(length_ns)))
    }
}

impl Timed for DeviceEvent {
    fn place(&self) -> (Rank, u32, Window) {
        (self.rank, Lane::thread_of(self), Window::lasting(self.start_ns, Some(self.duration_ns)))
    }
}
