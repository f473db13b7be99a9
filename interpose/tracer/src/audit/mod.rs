//! The checks that need no other rank. They run before the call, since MPI may abort in it. A call
//! that repeats an earlier one's arguments takes the short cut, and skips them.

mod arguments;
mod invalid;
mod lifetimes;

use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::{Class, Resource, Role};
use rankscope_guest::mpi::{Arguments, was_initialised};
use rankscope_guest::os::shielded;
use rankscope_rawlog::definition::Fault;

pub use self::arguments::GREATEST_TAG;
use self::invalid::Invalid;
pub use self::lifetimes::{follow, is_followed, will_free};
use crate::cache::OBJECTS;
use crate::handles::{Caller, IS_MPI_UP, with_lifetimes};
use crate::misuse::{self, Finding};
use crate::thread::{Scratch, Thread};
use crate::tracer::Tracer;

/// For a call of the program's that is inside no other. Returns whether it may be valid.
#[inline(always)]
pub fn check(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) -> bool {
    let verdict = match IS_MPI_UP.load(Relaxed) && arguments.function.class != Class::Init {
        true => arguments::check(&mut thread.handles, arguments),
        false => check_lifetime(*arguments),
    };
    verdict.map_err(|invalid| report(thread.tracer, &{ *arguments }, call, invalid)).is_ok()
}

#[cold]
#[inline(never)]
fn check_lifetime(arguments: Arguments) -> Result<(), Invalid> {
    let (function, mpi) = (arguments.function, arguments.mpi);
    shielded(|| match function.class {
        Class::Init if function.is_of_world() && was_initialised() => Err(Invalid::SecondInit),
        _ if !function.needs_mpi() => Ok(()),
        // Its start has passed the tracer by.
        _ if mpi.is_up() => {
            IS_MPI_UP.store(true, Relaxed);
            Ok(())
        }
        _ if mpi.was_finalised() => Err(Invalid::AfterFinalize),
        _ => Err(Invalid::BeforeInit),
    })
}

#[cold]
#[inline(never)]
fn report(tracer: &Tracer, arguments: &Arguments, call: &mut Scratch, invalid: Invalid) {
    shielded(|| {
        let (text, other) = invalid.explain(arguments);
        let by = Caller { function: call.entry.function, site: call.entry.site };
        let finding = Finding { fault: Fault::Invalid, call: by, other };
        finding.report(tracer, || text);
        let is_on_comm = matches!(invalid, Invalid::Handle(Resource::Communicator, _));
        call.doubted = (is_on_comm && other.is_some()).then_some(finding);
    });
}

/// MPI has accepted a communicator that seemed freed, so an extension's function has made it anew.
#[cold]
#[inline(never)]
pub fn acquit(tracer: &Tracer, arguments: &Arguments, finding: Finding) {
    shielded(|| {
        finding.withdraw(tracer);
        with_lifetimes(|all| all.revive(Resource::Communicator, arguments.handle(Role::Comm)));
        OBJECTS.advance();
    });
}

/// Call it shielded, when MPI has shut down and at exit.
pub fn log_counts(tracer: &Tracer) {
    with_lifetimes(|all| all.log_all(tracer));
    misuse::log_all(tracer);
}
