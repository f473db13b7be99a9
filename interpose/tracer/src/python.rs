//! The process's Python interpreter, whose frames sites and samples show.

use std::sync::OnceLock;

use rankscope_guest::elf::{self, Object};
use rankscope_guest::python::{Interpreter, Unsupported};

use crate::tracer::Tracer;

/// The first that was loaded.
static FOUND: OnceLock<Result<Interpreter, Unsupported>> = OnceLock::new();

#[inline]
pub fn interpreter() -> Option<&'static Interpreter> {
    FOUND.get()?.as_ref().ok()
}

/// Call it shielded.
pub fn find() {
    if let Some(found) = elf::find_map(Interpreter::in_object) {
        FOUND.get_or_init(|| found);
    }
}

/// A call has come through `object`, which may have been loaded after MPI's start. Only then is an
/// unknown Python worth a note: many programs link one and never use it. Call it shielded.
pub fn meet(tracer: &Tracer, object: &Object) {
    if let Some(found) = Interpreter::in_object(object)
        && let Err(Unsupported(name)) = FOUND.get_or_init(|| found)
    {
        tracer.note(&format!(
            "call sites and samples have no Python functions, since the tracer cannot read {name}"
        ));
    }
}
