//! The memory that a call reads and writes, in its own process and at its target.

use std::sync::Arc;

use rankscope_calls::{Class, Detail, FUNCTIONS, Mode, Role};
use rankscope_guest::mpi::{self, Arguments, Direction};
use rankscope_rawlog::event::{Completion, NOBODY};
use rankscope_rawlog::touch::Effect;

use super::area::Area;
use super::layout::{Buffer, Layouts};
use crate::handles::{Caller, HandleCaches};

/// Stands for a target's displacement, so that offsets below it stay in order.
pub const REMOTE_ORIGIN: usize = 1 << 62;

#[derive(Clone)]
pub struct Use {
    pub by: Caller,
    pub area: Arc<Area>,
    pub effect: Effect,
    /// `None` for the process's own memory.
    pub remote: Option<Remote>,
}

#[derive(Clone, Copy)]
pub struct Remote {
    pub displacement: i64,
    pub datatype: u32,
}

impl Use {
    /// The part of a receive buffer that a message has filled. Any other use stays whole.
    pub fn filled_by(&self, completion: &Completion) -> Option<Self> {
        let function = &FUNCTIONS[usize::from(self.by.function)];
        let has_length = matches!(function.class, Class::Receive | Class::MatchedReceive)
            || function.class == Class::SendReceive && !function.is_nonblocking();
        if !has_length || !self.is_write() {
            return Some(self.clone());
        }
        let area = self.area.first(completion.bytes as usize).filter(|_| !completion.cancelled)?;
        Some(Self { area: area.into(), ..self.clone() })
    }

    pub fn is_write(&self) -> bool {
        matches!(self.effect, Effect::Write | Effect::AtomicWrite)
    }
}

/// Also says how the call's own buffers overlap, if they must not.
pub fn of(
    layouts: &mut Layouts,
    handles: &mut HandleCaches,
    arguments: &Arguments,
    by: Caller,
) -> (Vec<Use>, Option<&'static str>) {
    let (function, mpi) = (arguments.function, arguments.mpi);
    let mut sides = [Vec::<Buffer>::new(), Vec::new()];
    let mut is_in_place = arguments.has(Role::Buf);
    let has_nobody = |role| arguments.has(role) && arguments.rank(role) == NOBODY;
    match function.class {
        // Each partition has its own time.
        Class::Send(Mode::Partitioned) | Class::PartitionedReceive => {}
        Class::MatchedReceive
            if arguments.handle_behind(Role::Handles) == mpi.abi.message_no_proc => {}
        Class::Collective(_) => {
            handles.with_collective(arguments, |_, collective, comm| {
                is_in_place |= collective.is_in_place();
                for direction in [Direction::Send, Direction::Receive]
                    .into_iter()
                    .filter(|_| !comm.membership.is_inter())
                {
                    collective.for_each_block(direction, |block| {
                        sides[direction as usize].extend(layouts.block(mpi, &block))
                    });
                }
            });
        }
        _ if function.is_one_sided() && has_nobody(Role::Dest) => return (Vec::new(), None),
        _ => {
            let sent = arguments.operands().filter(|_| !has_nobody(Role::Dest));
            sides[0].extend(sent.filter_map(|buffer| layouts.buffer(mpi, buffer)));
            let received =
                arguments.buffer(Direction::Receive).filter(|_| !has_nobody(Role::Source));
            sides[1].extend(received.and_then(|buffer| layouts.buffer(mpi, buffer)));
        }
    }
    let [read, written] = sides.map(|buffers| Area::of(&buffers));
    let clash = match (&read, &written) {
        (_, Some((_, true))) => {
            Some("it would write some bytes twice, since its blocks or its datatype overlap")
        }
        (Some((read, _)), Some((written, _))) if !is_in_place && read.shared_with(written) > 0 => {
            Some("the buffer that it reads overlaps the one that it writes")
        }
        _ => None,
    };
    let local = |(area, effect): (Option<(Area, bool)>, _)| {
        Some(Use { by, area: area?.0.into(), effect, remote: None })
    };
    let mut uses = Vec::from_iter(
        [(read, Effect::Read), (written, Effect::Write)].into_iter().filter_map(local),
    );
    let effect = match function.detail {
        Detail::Get => Effect::Read,
        Detail::Put => Effect::Write,
        _ if arguments.only_fetches() => Effect::AtomicRead,
        _ => Effect::AtomicWrite,
    };
    uses.extend(arguments.target().and_then(|target| {
        let buffer = layouts.buffer(mpi, mpi::Buffer { address: REMOTE_ORIGIN, ..target })?;
        let (area, _) = Area::of(&[buffer])?;
        let displacement = arguments.word(Role::Displacement)? as i64;
        let remote = Remote { displacement, datatype: handles.datatype(target.datatype).signature };
        Some(Use { by, area: area.into(), effect, remote: Some(remote) })
    }));
    (uses, clash)
}
