//! The wrapper behind every exported symbol. The frequent functions get their own compiled copies
//! of it, in which all that follows from the table is constant.

use rankscope_calls::Class;

use crate::cache::ANY_CHANGE;
use crate::linking::exports::{Entrance, KINDS, Kind, NAMES};
use crate::linking::routing::Next;
use crate::linking::thread_word;
use crate::linking::trampoline::{Frame, Returned};
use crate::mpi::Arguments;
use crate::record::repeat;
use crate::thread::{ThreadCell, with_current};
use crate::tracer::Tracer;
use crate::{lifecycle, openmp, os, races, record};

/// `MPI_ERR_OTHER` or its neighbour, `MPI_ERR_INTERN`, in every ABI.
pub const ERROR: i32 = 16;

#[inline(never)]
pub extern "C-unwind" fn dispatch(symbol: usize, frame: Frame) -> Returned {
    around(symbol, &frame, |next| frame.forward(next))
}

/// Records a call that `perform` carries out.
#[inline(always)]
pub fn around(symbol: usize, frame: &Frame, perform: impl FnOnce(Next) -> Returned) -> Returned {
    let next = match Next::cached(symbol).map_or_else(|| first_call(symbol), Route::Traced) {
        Route::Traced(next) => next,
        Route::Direct(next) => return perform(next),
        Route::Missing => return Returned::code(ERROR),
    };
    let Some(tracer) = Tracer::recording() else { return perform(next) };
    match KINDS[symbol] {
        Kind::Mpi(entrance) => traced(tracer, symbol, entrance, frame, || perform(next)),
        Kind::Gomp(scope) => {
            openmp::gnu::traced(scope, NAMES[symbol] == "GOMP_parallel_reductions", frame, next)
        }
    }
}

#[inline(always)]
fn entrance<const ID: u16>(symbol: usize) -> Option<Entrance> {
    let &Kind::Mpi(entrance) = KINDS.get(symbol)? else { return None };
    Some(Entrance { id: ID, ..entrance })
}

#[inline(never)]
pub extern "C-unwind" fn specialised<const ID: u16>(symbol: usize, frame: Frame) -> Returned {
    match (Tracer::recording(), entrance::<ID>(symbol), Next::cached(symbol)) {
        (Some(tracer), Some(entrance), Some(next)) => traced(
            tracer,
            symbol,
            entrance,
            &frame,
            #[inline(always)]
            || frame.forward(next),
        ),
        _ => dispatch(symbol, frame),
    }
}

/// Takes a short cut if the thread has just made the very same call.
pub extern "C-unwind" fn repeated<const ID: u16>(symbol: usize, frame: Frame) -> Returned {
    let (Some(thread), Some(next)) = (thread_word::get(), Next::cached(symbol)) else {
        return specialised::<ID>(symbol, frame);
    };
    // The short cut reads no count, so it need not know which form of the function this is.
    let entrance = Entrance { id: ID, large: false, profiling: false };
    let arguments = Arguments::new(&frame, entrance, thread.mpi);
    let Some(call) =
        thread.borrow().and_then(|mut thread| repeat::begin(&mut thread, &arguments, symbol))
    else {
        return specialised::<ID>(symbol, frame);
    };
    let mut status = [0; _];
    arguments.provide_status(&mut status);
    let returned = frame.forward_first(arguments.function.roles, next);
    let code = returned.word as i32;
    // A user-level thread may have moved to another of the kernel's meanwhile.
    let has_stayed = thread_word::get().is_some_and(|now| std::ptr::eq(now, thread));
    if !(code == 0
        && has_stayed
        && thread.borrow().is_some_and(|mut thread| repeat::end(&mut thread, &arguments, call)))
    {
        end_the_long_way(&Arguments::new(&frame, entrance, thread.mpi), call.handle, code);
    }
    returned
}

#[cold]
#[inline(never)]
fn end_the_long_way(arguments: &Arguments, handle: u64, code: i32) {
    with_current(|thread| {
        let call = thread.spare.take().unwrap_or_default().for_repeated_call(handle);
        record::end(thread, arguments, call, code);
    });
}

#[inline(always)]
fn traced(
    tracer: &'static Tracer,
    symbol: usize,
    entrance: Entrance,
    frame: &Frame,
    perform: impl FnOnce() -> Returned,
) -> Returned {
    let arguments = Arguments::new(frame, entrance, &tracer.mpi);
    let Some(thread) = ThreadCell::current(tracer) else { return perform() };
    if arguments.function.class == Class::Pcontrol && record::control::is_region(thread, &arguments)
    {
        return Returned::code(0);
    }
    let epoch = ANY_CHANGE.now();
    let call = thread.with(
        #[inline(always)]
        |thread| {
            record::begin(thread, &Arguments::new(frame, entrance, &tracer.mpi), symbol, epoch)
        },
    );
    let returned = perform();
    if let (Some(call), Some(thread)) = (call, ThreadCell::current(tracer)) {
        thread.with(
            #[inline(always)]
            |thread| {
                record::end(
                    thread,
                    &Arguments::new(frame, entrance, &tracer.mpi),
                    call,
                    returned.word as i32,
                )
            },
        );
    }
    returned
}

enum Route {
    Traced(Next),
    /// There will never be anything to record.
    Direct(Next),
    Missing,
}

#[cold]
#[inline(never)]
fn first_call(symbol: usize) -> Route {
    os::shielded(|| {
        let Some(next) = Next::find(symbol) else {
            lifecycle::warn(&format!(
                "the program called {}, which none of its libraries has",
                NAMES[symbol]
            ));
            return Route::Missing;
        };
        let traced = match KINDS[symbol] {
            Kind::Mpi(_) if lifecycle::is_starting() => return Route::Direct(next),
            Kind::Mpi(entrance) => lifecycle::start()
                .filter(|tracer| {
                    !entrance.function().is_trivial()
                        || tracer.settings.filter.records(entrance.id.into())
                })
                .inspect(|tracer| tracer.name_function(entrance.id))
                .is_some(),
            // The race detector's own wrappers would be the sites of all regions.
            Kind::Gomp(_) if races::is_attached() => false,
            Kind::Gomp(_) => !openmp::reports_by_itself(next.address()),
        };
        if traced {
            next.remember();
            Route::Traced(next)
        } else {
            next.bypass_tracer();
            Route::Direct(next)
        }
    })
}
