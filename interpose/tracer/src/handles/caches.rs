//! A thread's own answers.

use std::sync::Arc;

use rankscope_calls::{Resource, Role};
use rankscope_guest::mpi::collective::Collective;
use rankscope_guest::mpi::{Arguments, Buffer, Handle};
use rankscope_guest::os::shielded;
use rankscope_rawlog::definition::Neighbours;
use rankscope_rawlog::details::{Operator, Room};

use super::datatypes::{self, TypeInfo};
use super::lifetimes::{Life, life};
use super::registry::{CommInfo, ObjectInfo, registry};
use crate::cache::{Cache, DATATYPES, OBJECTS};
use crate::sites::function_at;
use crate::tracer::Tracer;

pub struct HandleCaches {
    tracer: &'static Tracer,
    datatypes: Cache<TypeInfo>,
    comms: Cache<CommInfo>,
    objects: Cache<ObjectInfo>,
    operators: Cache<Option<Operator>>,
    /// Of the communicators last used in neighbourhood collectives.
    neighbours: [Option<Arc<Neighbours>>; 16],
}

impl HandleCaches {
    pub fn new(tracer: &'static Tracer) -> Self {
        let (datatypes, comms, objects, operators, neighbours) = Default::default();
        Self { tracer, datatypes, comms, objects, operators, neighbours }
    }

    #[inline(always)]
    pub fn datatype(&mut self, handle: Handle) -> TypeInfo {
        let tracer = self.tracer;
        self.datatypes.get(handle, &DATATYPES, || {
            if !datatypes::is_usable(&tracer.mpi, handle) {
                // So that this answer does not outlast a commit, or the handle's next life.
                DATATYPES.advance();
                return TypeInfo::default();
            }
            datatypes::describe(tracer, handle)
        })
    }

    /// With a count of 0, the datatype may be garbage.
    #[inline(always)]
    pub fn room(&mut self, buffer: Option<Buffer>) -> Room {
        match buffer {
            Some(Buffer { count: count @ 1.., datatype, .. }) => {
                self.datatype(datatype).room(count.cast_unsigned())
            }
            _ => Room::default(),
        }
    }

    #[inline(always)]
    pub fn comm(&mut self, handle: Handle) -> CommInfo {
        let tracer = self.tracer;
        self.comms.get(handle, &OBJECTS, || {
            let is_freed = matches!(life(Resource::Communicator, handle), Life::FreedBy(_));
            match is_freed {
                true => CommInfo { is_freed, ..CommInfo::default() },
                false => registry().comm(tracer, handle),
            }
        })
    }

    pub fn object(&mut self, handle: Handle) -> ObjectInfo {
        self.objects.get(handle, &OBJECTS, || registry().object(handle))
    }

    /// `None` for a null or a freed one.
    #[inline(always)]
    pub fn operator(&mut self, handle: Handle) -> Option<Operator> {
        let (tracer, abi) = (self.tracer, &self.tracer.mpi.abi);
        self.operators.get(handle, &OBJECTS, || {
            if let Some(place) = abi.operators.iter().position(|&known| known == Some(handle)) {
                return Some(Operator::Predefined(place as u8));
            }
            match life(Resource::Operator, handle) {
                Life::Live(made) => Some(Operator::User(function_at(tracer, made.function))),
                Life::FreedBy(_) => None,
                Life::Unknown => {
                    abi.may_be(Resource::Operator, handle).then_some(Operator::Unknown)
                }
            }
        })
    }

    /// Does nothing unless the call is a collective on a valid communicator.
    #[allow(unsafe_code)]
    #[inline(always)]
    pub fn with_collective<T>(
        &mut self,
        arguments: &Arguments,
        work: impl FnOnce(&mut Self, &Collective, CommInfo) -> T,
    ) -> Option<T> {
        let (flow, handle) = (arguments.function.flow()?, arguments.handle(Role::Comm));
        let comm = Some(self.comm(handle)).filter(|comm| comm.id != 0)?;
        let near = flow.is_neighbourhood().then(|| self.neighbours(handle, comm));
        let near = near.as_ref().map(|near| (&near.sources[..], &near.destinations[..]));
        // SAFETY: both are those of the call's communicator.
        let collective =
            unsafe { Collective::new(arguments, comm.membership, near.unwrap_or_default()) }?;
        Some(work(self, &collective, comm))
    }

    fn neighbours(&mut self, handle: Handle, comm: CommInfo) -> Arc<Neighbours> {
        let slot = &mut self.neighbours[comm.id as usize % 16];
        slot.take_if(|near| near.comm != comm.id);
        let look_up = || shielded(|| registry().neighbours(self.tracer, handle, comm));
        slot.get_or_insert_with(look_up).clone()
    }
}
