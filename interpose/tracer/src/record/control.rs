//! The calls that change the tracer's own state: start-up and shutdown, pauses and regions, and
//! the lifetimes of handles.

use std::sync::atomic::Ordering::Relaxed;

use rankscope_rawlog::definition::{Shutdown, World};

use rankscope_calls::Origin;
use rankscope_calls::{Class, Role};
use rankscope_job::host;
use rankscope_rawlog::event::{Marker, Scope};

use super::Scratch;
use super::handles::OBJECTS;
use super::registry::Creation;
use crate::cache::ANY_CHANGE;
use crate::mpi::Arguments;
use crate::os::{clock, shielded};
use crate::states;
use crate::thread::{Thread, ThreadCell};
use crate::tracer::lock;

/// The levels of `MPI_Pcontrol` that `rankscope.h` uses, with a name as the second argument.
const REGION_BEGIN: i32 = 0x7273_0001;
const REGION_END: i32 = 0x7273_0002;
const MAX_NAME_BYTES: usize = 1024;

/// Records the call if it begins or ends a named region; it then goes no further.
#[cold]
pub fn is_region(cell: &ThreadCell, arguments: &Arguments) -> bool {
    let Some(level @ (REGION_BEGIN | REGION_END)) = arguments.int(Role::Level) else {
        return false;
    };
    cell.with(|thread| {
        let (tracer, name) = (thread.tracer, arguments.text());
        let name = &name[..name.len().min(MAX_NAME_BYTES)];
        let key = thread.region_ids.get(name).copied().unwrap_or_else(|| {
            shielded(|| *thread.region_ids.entry(name.to_vec()).or_insert(tracer.region_id(name)))
        });
        let (scope, key) = (Scope::User, key.into());
        // Also while paused, since the other end of the region may not be.
        thread.mark(if level == REGION_BEGIN {
            Marker::Enter { scope, key, site: 0 }
        } else {
            Marker::Leave { scope, key }
        });
        thread.stream.between_calls();
    });
    true
}

#[inline(never)]
pub fn before(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) {
    let tracer = thread.tracer;
    call.entered = clock::ticks();
    call.freed = None;
    match arguments.function.class {
        Class::FreeComm | Class::FreeObject(_) => {
            call.freed = arguments
                .handle_at(Role::Handles, 0)
                .map(|handle| (handle, lock(&tracer.registry).known_id(handle)));
            if let Some((handle, _)) = call.freed {
                states::unwatch(tracer, handle);
            }
        }
        Class::Init if call.by_program && tracer.is_paused() => thread.mark(Marker::Paused(true)),
        Class::Finalize if call.by_program => {
            lock(&tracer.registry)
                .release_groups(&tracer.mpi, arguments.handle_at(Role::Handles, 0));
            if !arguments.has(Role::Handles) {
                states::stop(tracer);
            }
        }
        _ => {}
    }
}

/// Returns the number of what the call created, or 0.
#[inline(never)]
pub fn after(
    thread: &mut Thread,
    arguments: &Arguments,
    call: &mut Scratch,
    succeeded: bool,
) -> u64 {
    let tracer = thread.tracer;
    match arguments.function.class {
        _ if !succeeded => {}
        Class::FreeComm | Class::FreeObject(_) => {
            if let Some((handle, id)) = call.freed {
                lock(&tracer.registry).forget(handle, id);
            }
        }
        _ if !call.by_program => {}
        Class::Init => started(thread, arguments, call.entered),
        Class::Finalize => {
            let mut registry = lock(&tracer.registry);
            registry.users = registry.users.saturating_sub(1);
            if registry.users == 0 {
                tracer.define(Shutdown { ticks: call.entered });
                tracer.log.beat(None);
            }
        }
        Class::Pcontrol => {
            if let Some(level @ (0 | 1)) = arguments.int(Role::Level)
                && tracer.paused.swap(level == 0, Relaxed) != (level == 0)
            {
                ANY_CHANGE.advance();
                thread.mark(Marker::Paused(level == 0));
            }
        }
        Class::NewComm(origin) => return new_comm(thread, arguments, origin, call.entered).into(),
        Class::NewObject(kind) => {
            let comm = thread.comm(arguments.handle(Role::Comm)).id;
            let handle = arguments.handle_at(Role::New, 0).unwrap_or(0);
            return lock(&tracer.registry)
                .add_object(tracer, handle, kind, comm, arguments.text())
                .into();
        }
        _ => {}
    }
    0
}

fn started(thread: &mut Thread, arguments: &Arguments, entered: u64) {
    let (tracer, mpi, now) = (thread.tracer, arguments.mpi, clock::ticks());
    let session = arguments.handle_at(Role::New, 0);
    let parent = if session.is_none() { mpi.parent() } else { None };
    let mut registry = lock(&tracer.registry);
    registry.users += 1;
    OBJECTS.advance();
    if let Some(group) =
        session.map_or_else(|| mpi.group(mpi.abi.comm_world), |session| mpi.session_world(session))
    {
        let (rank, size) = (mpi.group_rank(group), mpi.group_size(group));
        tracer.define(World {
            rank,
            size,
            spawned: parent.is_some(),
            cpus: host::cpu_binding(),
            ticks: now,
        });
        registry.add_world(group, session);
        tracer.log.set_ranks(size);
    }
    tracer.define(clock::anchor());
    if session.is_none() {
        registry.comm(tracer, mpi.abi.comm_world);
        if let Some(parent) = parent {
            let creation = Creation {
                ticks: [entered, now],
                ..Creation::without_call(Origin::Parent, "MPI_Comm_get_parent")
            };
            registry.add_comm(tracer, parent, creation);
        }
        drop(registry);
        states::start(tracer);
    }
}

fn new_comm(thread: &mut Thread, arguments: &Arguments, origin: Origin, entered: u64) -> u32 {
    let tracer = thread.tracer;
    let Some(handle) =
        arguments.handle_at(Role::New, 0).filter(|&handle| tracer.mpi.abi.is_comm(handle))
    else {
        return 0;
    };
    let parent = thread.comm(arguments.handle(Role::Comm));
    let text_counts =
        !arguments.has(Role::Root) || arguments.rank(Role::Root).cast_unsigned() == parent.rank;
    let tag = match arguments.int(Role::Tag) {
        Some(tag) => tag.cast_unsigned().into(),
        // FNV-1a, which every version of the tracer computes alike.
        None if text_counts && arguments.has(Role::Text) => {
            arguments.text().iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
                (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
            })
        }
        None => 0,
    };
    let creation = Creation {
        origin,
        by: arguments.function.name,
        parent,
        tag,
        ticks: [entered, clock::ticks()],
    };
    let id = lock(&tracer.registry).add_comm(tracer, handle, creation).id;
    // One from `MPI_Comm_idup` may not be used yet.
    if !arguments.has(Role::NewRequest) {
        states::watch(tracer, handle);
    }
    id
}
