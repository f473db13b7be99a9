//! What a handle stands for, answered from the thread's caches. Handles are reused after they are
//! freed, so each free advances an epoch.

use std::sync::Arc;

use rankscope_rawlog::definition::Neighbours;

use super::registry::CommInfo;
use crate::cache::{Cache, Epoch};
use crate::mpi::Handle;
use crate::os::shielded;
use crate::thread::Thread;
use crate::tracer::lock;

pub static DATATYPES: Epoch = Epoch::new();
/// Communicators, windows and files.
pub static OBJECTS: Epoch = Epoch::new();

#[derive(Default)]
pub struct HandleCaches {
    sizes: Cache<u64>,
    comms: Cache<CommInfo>,
    objects: Cache<u32>,
    /// Of the communicators last used in neighbourhood collectives.
    neighbours: [Option<Arc<Neighbours>>; 16],
}

impl Thread {
    #[inline(always)]
    pub(super) fn bytes(&mut self, count: u64, datatype: Handle) -> u64 {
        let mpi = &self.tracer.mpi;
        match count {
            0 => 0,
            _ => count.saturating_mul(
                self.handles
                    .sizes
                    .get(datatype, &DATATYPES, || mpi.type_size(datatype).unwrap_or(0)),
            ),
        }
    }

    #[inline(always)]
    pub fn comm(&mut self, handle: Handle) -> CommInfo {
        let tracer = self.tracer;
        self.handles.comms.get(handle, &OBJECTS, || lock(&tracer.registry).comm(tracer, handle))
    }

    pub(super) fn object(&mut self, handle: Handle) -> u32 {
        let tracer = self.tracer;
        self.handles.objects.get(handle, &OBJECTS, || lock(&tracer.registry).object(handle))
    }

    pub(super) fn neighbours(&mut self, handle: Handle, comm: CommInfo) -> Arc<Neighbours> {
        let tracer = self.tracer;
        let slot = &mut self.handles.neighbours[comm.id as usize % 16];
        slot.take_if(|near| near.comm != comm.id);
        let look_up = || shielded(|| lock(&tracer.registry).neighbours(tracer, handle, comm));
        slot.get_or_insert_with(look_up).clone()
    }
}
