//! The MPI library's own view of its queues, on request: from Peruse callbacks where it has them,
//! and otherwise from MPI_T variables. Only Open MPI's `ob1` layer offers either.

mod mpi_t;
mod peruse;

use std::sync::{Mutex, OnceLock};

use rankscope_guest::elf;
use rankscope_guest::mpi::{Family, Handle};
use rankscope_guest::os::{lock, shielded};
use rankscope_rawlog::event::Marker;

use crate::thread::Thread;
use crate::tracer::Tracer;

static STATES: OnceLock<States> = OnceLock::new();

enum States {
    Peruse(Mutex<peruse::Events>),
    MpiT(Mutex<mpi_t::Variables>),
}

pub fn start(tracer: &Tracer) {
    if !tracer.settings.states {
        return;
    }
    let states = (tracer.mpi.abi.family == Family::OpenMpi && uses_ob1()).then(|| {
        let peruse = peruse::Events::open().map(|events| States::Peruse(events.into()));
        peruse.or_else(|| mpi_t::Variables::open().map(|variables| States::MpiT(variables.into())))
    });
    match states.flatten() {
        Some(states) => {
            STATES.get_or_init(|| states);
            watch(tracer.mpi.abi.comm_world);
        }
        None => tracer.note("only derived internal states: Peruse and MPI_T report queues on Open MPI's ob1 layer alone (--mca pml ob1)"),
    }
}

/// On another layer, `ob1`'s variables may still be listed, and reading them crashes.
fn uses_ob1() -> bool {
    let name_at = |function| elf::containing(function, |layer| layer.names_at(function).pop());
    peruse::selected_layer().and_then(name_at).is_some_and(|name| name.starts_with("mca_pml_ob1"))
}

pub fn watch(comm: Handle) {
    match STATES.get() {
        Some(States::Peruse(events)) => lock(events).watch(comm),
        Some(States::MpiT(variables)) => lock(variables).watch(comm),
        None => {}
    }
}

/// Call before the communicator is freed.
pub fn unwatch(comm: Handle) {
    match STATES.get() {
        Some(States::Peruse(events)) => lock(events).unwatch(comm),
        Some(States::MpiT(variables)) => lock(variables).unwatch(comm),
        None => {}
    }
}

pub fn stop() {
    if let Some(States::MpiT(variables)) = STATES.get() {
        lock(variables).close();
    }
}

/// Records the variables that changed, unless another thread is at it or it is too soon.
pub fn sample(thread: &mut Thread) {
    if let Some(States::MpiT(variables)) = STATES.get()
        && let Ok(mut variables) = variables.try_lock()
        && variables.is_due()
    {
        let mark = |gauge, value| thread.mark(Marker::State { peruse: false, gauge, value });
        shielded(|| variables.sample(mark));
    }
}
