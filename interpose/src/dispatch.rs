//! The one wrapper behind every exported symbol.

use rankscope_rawlog::functions::Class;

use crate::linking::exports::{Entrance, KINDS, Kind, NAMES};
use crate::linking::routing::Next;
use crate::linking::trampoline::{Frame, Returned};
use crate::mpi::Arguments;
use crate::thread::ThreadCell;
use crate::tracer::Tracer;
use crate::{lifecycle, openmp, os, record};

/// `MPI_ERR_OTHER` or its neighbour, `MPI_ERR_INTERN`, in every ABI.
const ERROR: i32 = 16;

pub extern "C-unwind" fn dispatch(symbol: usize, frame: Frame) -> Returned {
    let next = match Next::cached(symbol).map_or_else(|| first_call(symbol), Route::Traced) {
        Route::Traced(next) => next,
        Route::Direct(next) => return frame.forward(next),
        Route::Missing => return Returned::code(ERROR),
    };
    let Some(tracer) = Tracer::recording() else { return frame.forward(next) };
    match KINDS[symbol] {
        Kind::Mpi(entrance) => traced(tracer, entrance, &frame, next),
        Kind::Gomp(scope) => {
            openmp::gnu::traced(scope, NAMES[symbol] == "GOMP_parallel_reductions", &frame, next)
        }
    }
}

#[inline(always)]
fn traced(tracer: &'static Tracer, entrance: Entrance, frame: &Frame, next: Next) -> Returned {
    let arguments = Arguments::new(frame, entrance, &tracer.mpi);
    let Some(thread) = ThreadCell::current(tracer) else { return frame.forward(next) };
    if arguments.function.class == Class::Pcontrol && record::control::is_region(thread, &arguments)
    {
        return Returned::code(0);
    }
    let call = thread.with(|thread| record::begin(thread, &arguments));
    let returned = frame.forward(next);
    if let Some(call) = call {
        thread.with(|thread| record::end(thread, &arguments, call, returned.word as i32));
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
    os::keeping_errno(|| {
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
            Kind::Gomp(_) => !openmp::reports_by_itself(next.address()),
        };
        if traced {
            next.remember(symbol);
            Route::Traced(next)
        } else {
            next.bypass_tracer(symbol);
            Route::Direct(next)
        }
    })
}
