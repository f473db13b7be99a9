//! A thread's own answers.

use std::sync::Arc;

use rankscope_guest::mpi::Handle;
use rankscope_guest::os::shielded;
use rankscope_rawlog::definition::Neighbours;

use super::registry::{CommInfo, registry};
use crate::cache::{Cache, DATATYPES, OBJECTS};
use crate::tracer::Tracer;

pub struct HandleCaches {
    tracer: &'static Tracer,
    sizes: Cache<u64>,
    comms: Cache<CommInfo>,
    objects: Cache<u32>,
    /// Of the communicators last used in neighbourhood collectives.
    neighbours: [Option<Arc<Neighbours>>; 16],
}

impl HandleCaches {
    pub fn new(tracer: &'static Tracer) -> Self {
        let (sizes, comms, objects, neighbours) = Default::default();
        Self { tracer, sizes, comms, objects, neighbours }
    }

    /// With a count of 0, the datatype may be garbage.
    #[inline(always)]
    pub fn bytes(&mut self, count: u64, datatype: Handle) -> u64 {
        let mpi = &self.tracer.mpi;
        let look_up = || mpi.type_size(datatype).unwrap_or(0);
        match count {
            0 => 0,
            _ => count.saturating_mul(self.sizes.get(datatype, &DATATYPES, look_up)),
        }
    }

    #[inline(always)]
    pub fn comm(&mut self, handle: Handle) -> CommInfo {
        let tracer = self.tracer;
        self.comms.get(handle, &OBJECTS, || registry().comm(tracer, handle))
    }

    pub fn object(&mut self, handle: Handle) -> u32 {
        self.objects.get(handle, &OBJECTS, || registry().object(handle))
    }

    pub fn neighbours(&mut self, handle: Handle, comm: CommInfo) -> Arc<Neighbours> {
        let slot = &mut self.neighbours[comm.id as usize % 16];
        slot.take_if(|near| near.comm != comm.id);
        let look_up = || shielded(|| registry().neighbours(self.tracer, handle, comm));
        slot.get_or_insert_with(look_up).clone()
    }
}
