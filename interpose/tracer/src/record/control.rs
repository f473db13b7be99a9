//! The calls that change the tracer's own state: start-up and shutdown, pauses and regions, and
//! the lifetimes of handles.

use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::{Class, ObjectKind, Origin, Role};
use rankscope_guest::mpi::{Arguments, Group, Membership};
use rankscope_guest::os::clock;
use rankscope_job::host;
use rankscope_rawlog::definition::{Shutdown, Threading, WatchesBuffers, WindowMemory, World};
use rankscope_rawlog::event::Marker;

use crate::cache::{ANY_CHANGE, OBJECTS};
use crate::handles::{Creation, IS_MPI_UP, registry};
use crate::thread::{Scratch, Thread, ThreadCell};
use crate::{annotations, audit, files, gpu, samples, states, survey};

/// The levels of `MPI_Pcontrol` that `rankscope.h` uses, with a name as the second argument.
const REGION_BEGIN: i32 = 0x7273_0001;
const REGION_END: i32 = 0x7273_0002;

/// Records the call if it begins or ends a named region; it then goes no further.
#[cold]
pub fn is_region(cell: &ThreadCell, arguments: &Arguments) -> bool {
    let Some(level @ (REGION_BEGIN | REGION_END)) = arguments.int(Role::Level) else {
        return false;
    };
    cell.with(|thread| {
        let name = annotations::number(thread, arguments.text());
        annotations::mark(thread, name, level == REGION_BEGIN);
    });
    true
}

#[inline(never)]
pub fn before(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) {
    let tracer = thread.tracer;
    call.entered = clock::ticks();
    call.freed = None;
    if call.by_program && matches!(arguments.function.class, Class::Init | Class::Finalize) {
        files::suspend();
        (arguments.function.class == Class::Init).then(gpu::before_init);
    }
    match arguments.function.class {
        Class::FreeComm | Class::FreeObject(_) => {
            let Some(handle) = arguments.handle_behind(Role::Handles) else { return };
            call.freed = Some((handle, registry().known_id(handle)));
            states::unwatch(handle);
        }
        Class::Init if call.by_program && tracer.is_paused() => thread.mark(Marker::Paused(true)),
        Class::Finalize if call.by_program => {
            let is_last = registry().users == 1;
            if is_last {
                survey::log(tracer);
                gpu::before_finalize(tracer);
            }
            registry().release_groups(arguments.handle_behind(Role::Handles));
            if arguments.function.ends_world() {
                states::stop();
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
    if call.by_program && matches!(arguments.function.class, Class::Init | Class::Finalize) {
        files::start(tracer);
    }
    match arguments.function.class {
        _ if !succeeded => {}
        Class::FreeComm | Class::FreeObject(_) => {
            if let Some((handle, id)) = call.freed {
                registry().forget(handle, id);
            }
        }
        _ if !call.by_program => {}
        Class::Init => started(thread, arguments, call.entered),
        Class::Finalize => {
            let mut registry = registry();
            registry.users = registry.users.saturating_sub(1);
            if registry.users == 0 {
                IS_MPI_UP.store(false, Relaxed);
                audit::log_counts(tracer);
                tracer.define(Shutdown { ticks: call.entered });
                samples::flush(tracer);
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
            let comm = thread.handles.comm(arguments.handle(Role::Comm));
            let handle = arguments.handle_behind(Role::New).unwrap_or(0);
            let object = registry().add_object(tracer, handle, kind, comm, arguments.text());
            if kind == ObjectKind::Window {
                tracer.define(WindowMemory {
                    object,
                    base: arguments.window_base().unwrap_or(0) as u64,
                    bytes: arguments.word(Role::Size).unwrap_or(0) as u64,
                    unit: arguments.int(Role::Unit).unwrap_or(1).cast_unsigned(),
                    is_dynamic: !arguments.has(Role::Size),
                });
            }
            return object.into();
        }
        _ => {}
    }
    0
}

fn started(thread: &mut Thread, arguments: &Arguments, entered: u64) {
    let (tracer, mpi, now) = (thread.tracer, arguments.mpi, clock::ticks());
    let session = arguments.handle_behind(Role::New);
    let parent = if session.is_none() { mpi.parent() } else { None };
    let mut registry = registry();
    registry.users += 1;
    IS_MPI_UP.store(true, Relaxed);
    OBJECTS.advance();
    let group = session.map_or_else(|| Group::of_comm(mpi.abi.comm_world), Group::of_session);
    if let Some(group) = group {
        let Membership { rank, size, .. } = group.membership();
        let (spawned, cpus) = (parent.is_some(), host::cpu_binding());
        tracer.define(World { rank, size, spawned, cpus, ticks: now });
        registry.add_world(group, session);
        tracer.log.set_ranks(size);
    }
    tracer.define(clock::anchor());
    survey::begin();
    gpu::after_init(tracer);
    if tracer.settings.buffers {
        tracer.define(WatchesBuffers { ticks: now });
    }
    if session.is_none() {
        mpi.thread_level().inspect(|&level| tracer.define(Threading { level }));
        mpi.greatest_tag().inspect(|&tag| audit::GREATEST_TAG.store(tag, Relaxed));
        registry.comm(tracer, mpi.abi.comm_world);
        if let Some(parent) = parent {
            let creation = Creation::without_call(Origin::Parent, "MPI_Comm_get_parent");
            registry.add_comm(tracer, parent, Creation { ticks: [entered, now], ..creation });
        }
        drop(registry);
        states::start(tracer);
    }
}

fn new_comm(thread: &mut Thread, arguments: &Arguments, origin: Origin, entered: u64) -> u32 {
    let tracer = thread.tracer;
    let Some(handle) = arguments.new_comm() else { return 0 };
    let parent = thread.handles.comm(arguments.handle(Role::Comm));
    let text_counts = !arguments.has(Role::Root)
        || arguments.rank(Role::Root).cast_unsigned() == parent.membership.rank;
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
    let (by, ticks) = (arguments.function.name, [entered, clock::ticks()]);
    let id = registry().add_comm(tracer, handle, Creation { origin, by, parent, tag, ticks }).id;
    // One from `MPI_Comm_idup` may not be used yet.
    if !arguments.has(Role::NewRequest) {
        states::watch(handle);
    }
    id
}
