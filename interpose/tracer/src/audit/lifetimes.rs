//! Follows the calls that make, name, commit and free handles.

use rankscope_calls::{Class, Detail, Function, Resource, Role};
use rankscope_guest::mpi::{Arguments, Handle};
use rankscope_guest::os::shielded;
use rankscope_rawlog::definition::Label;

use crate::cache::{DATATYPES, OBJECTS};
use crate::handles::{Caller, Life, Made, life, registry, with_lifetimes};
use crate::thread::Scratch;
use crate::tracer::Tracer;

const LONGEST_NAME: usize = 128;

/// Also if it is not recorded.
#[inline(always)]
pub fn is_followed(function: &Function) -> bool {
    function.resource().is_some() || function.has(Role::Named)
}

/// Before the call, which overwrites the handle. Another thread may get it before this call returns.
#[inline(never)]
pub fn will_free(tracer: &Tracer, arguments: &Arguments) -> Option<Handle> {
    let handle = arguments.handle_behind(Role::Freed).or(arguments.handle_behind(Role::Handles))?;
    match arguments.function.class {
        Class::FreeType => DATATYPES.advance(),
        Class::FreeRequest if !tracer.persistent.is_used() => return None,
        _ => {}
    }
    Some(handle)
}

/// After a call that succeeded.
#[inline(never)]
pub fn follow(tracer: &Tracer, arguments: &Arguments, call: &Scratch) {
    let Some(resource) = arguments.function.resource() else {
        return shielded(|| name(tracer, arguments));
    };
    let by =
        call.by_program.then_some(Caller { function: call.entry.function, site: call.entry.site });
    if let Some(handle) = call.given_up {
        by.map(|by| with_lifetimes(|all| all.free(tracer, resource, handle, by)));
        // Again, since an attribute's destructor may have used the datatype.
        (resource == Resource::Datatype).then(|| DATATYPES.advance());
    } else if let Some(datatype) = arguments.handle_behind(Role::Committed) {
        with_lifetimes(|all| all.commit(datatype));
    } else if arguments.function.detail == Detail::RevealsTypes {
        by.map(|_| with_lifetimes(|all| all.admit_foreign_types()));
    } else {
        made(tracer, arguments, resource, by);
    }
    if matches!(resource, Resource::Communicator | Resource::Operator) {
        OBJECTS.advance();
    }
}

/// `by` is `None` if MPI has made it for itself.
fn made(tracer: &Tracer, arguments: &Arguments, resource: Resource, by: Option<Caller>) {
    let (abi, roles) = (&arguments.mpi.abi, [Role::NewPersistent, Role::Made, Role::New]);
    let handle = roles.into_iter().find_map(|role| arguments.handle_behind(role));
    let is_new = |&handle: &Handle| abi.may_be(resource, handle) && Some(handle) != abi.group_empty;
    let Some(handle) = handle.filter(is_new) else { return };
    let Some(by) = by else {
        return with_lifetimes(|all| all.revive(resource, handle)).unwrap_or(());
    };
    let is_committed = arguments.has(Role::Original)
        && !matches!(
            life(resource, arguments.handle(Role::Original)),
            Life::Live(Made { is_committed: false, .. })
        );
    let function = arguments.word(Role::UserFunction).unwrap_or(0);
    with_lifetimes(|all| {
        all.add(tracer, resource, handle, Made { by, is_committed, function, serial: 0 })
    });
    if arguments.has(Role::New) {
        shielded(|| {
            let id = registry().known_id(handle);
            tracer.define(Label { id, site: by.site, name: String::new() });
        });
    }
}

fn name(tracer: &Tracer, arguments: &Arguments) {
    let (id, text) = (registry().known_id(arguments.handle(Role::Named)), arguments.text());
    let name = String::from_utf8_lossy(&text[..text.len().min(LONGEST_NAME)]).into_owned();
    tracer.define(Label { id, site: 0, name });
}
