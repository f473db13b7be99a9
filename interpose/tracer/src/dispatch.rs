//! The wrapper behind every exported symbol. The frequent functions get their own compiled copies
//! of it. On their short cut, all that follows from the table is constant.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::{Class, Function};
use rankscope_guest::frame::Frame;
use rankscope_guest::mpi::{Arguments, ERROR, Entrance};
use rankscope_guest::processor::Returned;
use rankscope_guest::{call_with_frame, os};

use crate::cache::ANY_CHANGE;
use crate::folder::warn;
use crate::handles::IS_MPI_UP;
use crate::openmp::gnu;
use crate::record::{self, control, repeat, repeat_list};
use crate::symbols::{self, COUNT, NAMES, Next};
use crate::thread::{OpenCall, Scratch, Thread, ThreadCell, with_current};
use crate::tracer::Tracer;
use crate::{audit, files, lifecycle, pvm, samples};

/// Where each stub jumps: into the tracer, or straight on once there is nothing to record.
pub static TARGETS: [AtomicPtr<()>; COUNT] = [const { AtomicPtr::new(enter as *mut ()) }; COUNT];

macro_rules! handlers {
    ($($index:literal $name:ident $kind:expr, $handler:expr, $arguments:literal;)*) => {
        static HANDLERS: [extern "C-unwind" fn(Frame) -> Returned; COUNT] = [$($handler),*];
    };
}
with_symbols!(handlers);

#[unsafe(naked)]
extern "C" fn enter() {
    call_with_frame!(one of HANDLERS)
}

/// Call first of all when the library is loaded.
pub fn loaded() {
    files::loaded(&TARGETS);
    samples::MPI_ENTRY.get_or_init(|| enter as *const () as usize);
}

/// From now on these functions' calls come to `entry` first, so that no other program pays for a
/// test of whether it is simulated or instrumented.
///
/// # Safety
/// The body of `entry` must be a [`call_with_frame`].
pub unsafe fn divert(is_wanted: impl Fn(&Function) -> bool, entry: extern "C" fn()) {
    for (symbol, target) in TARGETS.iter().enumerate() {
        if symbols::entrance(symbol).is_some_and(|entrance| is_wanted(entrance.function())) {
            target.store(entry as *mut (), Relaxed);
        }
    }
}

/// Does what would have become of a diverted call.
pub fn proceed(frame: &Frame) -> Returned {
    HANDLERS[frame.symbol()](frame.again())
}

#[inline(never)]
pub extern "C-unwind" fn dispatch(frame: Frame) -> Returned {
    around(&frame, |next| next.call(&frame))
}

/// Records a call that `perform` carries out.
#[inline(always)]
pub fn around(frame: &Frame, perform: impl FnOnce(Next) -> Returned) -> Returned {
    let symbol = frame.symbol();
    let next = match Next::cached(symbol).map_or_else(|| first_call(symbol), Route::Traced) {
        Route::Traced(next) => next,
        Route::Direct(next) => return perform(next),
        Route::Missing => return Returned::code(ERROR),
    };
    let Some(tracer) = Tracer::recording() else { return perform(next) };
    match symbols::arguments(frame, &tracer.mpi) {
        Some(arguments) => {
            let returned = traced(tracer, || arguments, || perform(next));
            if arguments.function.class == Class::Finalize {
                watch_queries_again();
            }
            returned
        }
        None => gnu::traced(frame, next),
    }
}

#[inline(never)]
extern "C-unwind" fn specialised<const ID: u16>(frame: Frame) -> Returned {
    let symbol = frame.symbol();
    let (Some(tracer), Some(entrance), Some(next)) =
        (Tracer::recording(), symbols::entrance(symbol), Next::cached(symbol))
    else {
        return dispatch(frame);
    };
    traced(
        tracer,
        #[inline(always)]
        // SAFETY: this handler is only that of the function's own symbols.
        || unsafe { Arguments::new(&frame, Entrance { id: ID, ..entrance }, &tracer.mpi) },
        #[inline(always)]
        || next.call(&frame),
    )
}

/// Takes a short cut if the thread has just made the very same call.
extern "C-unwind" fn repeated<const ID: u16>(frame: Frame) -> Returned {
    short_cut::<ID, false>(frame)
}

/// The same, if only its tag is new.
#[inline(never)]
extern "C-unwind" fn retagged<const ID: u16>(frame: Frame) -> Returned {
    short_cut::<ID, true>(frame)
}

#[inline(always)]
fn short_cut<const ID: u16, const HAS_NEW_TAG: bool>(frame: Frame) -> Returned {
    let symbol = frame.symbol();
    let (Some(thread), Some(next)) = (ThreadCell::existing(), Next::cached(symbol)) else {
        return specialised::<ID>(frame);
    };
    // The short cut reads no count, so it need not know which form of the function this is.
    let entrance = Entrance { id: ID, large: false, profiling: false };
    // SAFETY: as in `specialised`.
    let arguments = unsafe { Arguments::new(&frame, entrance, thread.mpi) };
    let call = match thread.borrow() {
        Some(mut own) if !HAS_NEW_TAG => repeat::begin(&mut own, &arguments, symbol),
        Some(mut own) => repeat::begin_with_new_tag(&mut own, &arguments, symbol),
        None => None,
    };
    let Some(call) = call else {
        let may_have_new_tag = !HAS_NEW_TAG && repeat::has_one_tag(arguments.function);
        return if may_have_new_tag { retagged::<ID>(frame) } else { specialised::<ID>(frame) };
    };
    let mut status = [0; _];
    arguments.provide_status(&mut status);
    let on_exception = OnException(frame.caller().sp);
    // SAFETY: the row of a function with a plain entry lists all of its parameters.
    let returned = unsafe { frame.forward(next.address(), arguments.function.roles) };
    std::mem::forget(on_exception);
    // A user-level thread may have moved to another of the kernel's meanwhile.
    let has_stayed = ThreadCell::existing().is_some_and(|now| std::ptr::eq(now, thread));
    if !(returned.error() == 0
        && has_stayed
        && thread.borrow().is_some_and(|mut thread| repeat::end(&mut thread, &arguments, call)))
    {
        // Copies, so that the originals can stay in registers.
        let frame = frame.again();
        // SAFETY: as above.
        let arguments = unsafe { Arguments::new(&frame, entrance, thread.mpi) };
        let call = |thread: &mut Thread| {
            thread.spare.take().unwrap_or_default().for_repeated_call(call.handle)
        };
        end_the_long_way(&arguments, call, returned.error());
    }
    returned
}

/// The short cut for a call with a list of requests.
extern "C-unwind" fn repeated_list<const ID: u16>(frame: Frame) -> Returned {
    let symbol = frame.symbol();
    let (Some(thread), Some(next)) = (ThreadCell::existing(), Next::cached(symbol)) else {
        return specialised::<ID>(frame);
    };
    let entrance = Entrance { id: ID, large: false, profiling: false };
    // SAFETY: as in `specialised`.
    let arguments = unsafe { Arguments::new(&frame, entrance, thread.mpi) };
    let begun = match thread.borrow() {
        Some(mut own) => repeat_list::begin(&mut own, &arguments, symbol),
        None => None,
    };
    let Some((slot, call)) = begun else { return specialised::<ID>(frame) };
    let on_exception = OnException(frame.caller().sp);
    let returned = next.call(&frame);
    std::mem::forget(on_exception);
    let has_stayed = ThreadCell::existing().is_some_and(|now| std::ptr::eq(now, thread));
    if returned.error() == 0
        && has_stayed
        && let Some(mut own) = thread.borrow()
        && repeat_list::end(&mut own, &arguments, slot, &call.handles)
    {
        own.spare = Some(call);
    } else {
        let frame = frame.again();
        // SAFETY: as above.
        let arguments = unsafe { Arguments::new(&frame, entrance, thread.mpi) };
        end_the_long_way(&arguments, |_| call, returned.error());
    }
    returned
}

#[cold]
#[inline(never)]
fn end_the_long_way(
    arguments: &Arguments,
    call: impl FnOnce(&mut Thread) -> Box<Scratch>,
    code: i32,
) {
    with_current(|thread| {
        let call = call(thread);
        record::end(thread, arguments, call, code);
    });
}

/// Each step makes the arguments anew, so that the compiler can still tell what they hold.
#[inline(always)]
fn traced<'a>(
    tracer: &'static Tracer,
    arguments: impl Fn() -> Arguments<'a>,
    perform: impl FnOnce() -> Returned,
) -> Returned {
    let Some(thread) = ThreadCell::current(tracer) else { return perform() };
    if arguments().function.class == Class::Pcontrol && control::is_region(thread, &arguments()) {
        return Returned::code(0);
    }
    let epoch = ANY_CHANGE.now();
    let call = thread.with(
        #[inline(always)]
        |thread| record::begin(thread, &arguments(), epoch),
    );
    let on_exception = OnException(arguments().caller().sp);
    let returned = perform();
    std::mem::forget(on_exception);
    if let (Some(call), Some(thread)) = (call, ThreadCell::current(tracer)) {
        thread.with(
            #[inline(always)]
            |thread| record::end(thread, &arguments(), call, returned.error()),
        );
    }
    returned
}

/// Ends the call whose caller has this stack pointer. Only the unwinder runs it, so it is free.
struct OnException(usize);

impl Drop for OnException {
    #[inline(always)]
    fn drop(&mut self) {
        unwinding_to(self.0);
    }
}

#[cold]
#[inline(never)]
fn unwinding_to(sp: usize) {
    ThreadCell::existing()
        .and_then(|cell| cell.with(|thread| record::leave_calls_below(thread, sp)));
}

/// Ends the calls that a long jump to this stack pointer leaves. False unless there are any.
pub fn jumping_to(sp: usize) -> bool {
    let leave = |thread: &mut Thread| {
        repeat::hand_over(thread);
        // A jump from one stack to another is a switch between coroutines, which may come back.
        let stack = &thread.sites.stack;
        let leaves =
            |open: &OpenCall| open.sp <= sp && stack.contains(open.sp) && stack.contains(sp);
        let has_left = thread.open.last().is_some_and(leaves);
        has_left.then(|| record::leave_calls_below(thread, sp)).is_some()
    };
    ThreadCell::existing().and_then(|cell| cell.with(leave)).unwrap_or(false)
}

/// So that a query after MPI's end is seen, each passes through [`first_call`] once more.
#[cold]
#[inline(never)]
fn watch_queries_again() {
    for (symbol, target) in TARGETS.iter().enumerate().filter(|_| !IS_MPI_UP.load(Relaxed)) {
        let is_query = |entrance: Entrance| entrance.function().class == Class::Query;
        if symbols::entrance(symbol).is_some_and(is_query) {
            target.store(enter as *mut (), Relaxed);
        }
    }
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
            warn(&format!("the program called {}, which none of its libraries has", NAMES[symbol]));
            return Route::Missing;
        };
        let is_traced = match symbols::entrance(symbol) {
            Some(_) if lifecycle::is_starting() => return Route::Direct(next),
            Some(entrance @ Entrance { id, .. }) => {
                let (function, tracer) = (entrance.function(), lifecycle::start());
                let is_needed = !function.is_trivial() || audit::is_followed(function);
                let wants =
                    |tracer: &&Tracer| is_needed || tracer.settings.filter.records(id.into());
                let wanted = tracer.filter(wants).inspect(|tracer| tracer.name_function(id));
                let is_out_of_time = function.needs_mpi() && !IS_MPI_UP.load(Relaxed);
                if wanted.is_none() && tracer.is_some() && is_out_of_time {
                    return Route::Traced(next);
                }
                wanted.is_some()
            }
            // The race detector's own wrappers would be the sites of all regions.
            None => lifecycle::DETECTOR.get().is_none() && !gnu::is_llvms(next.address()),
        };
        if is_traced {
            next.remember();
            return Route::Traced(next);
        }
        // From now on the symbol costs one jump, unless it is diverted: other ranks rely on that.
        let address = next.address() as *mut ();
        let direct = TARGETS[symbol].compare_exchange(enter as *mut (), address, Relaxed, Relaxed);
        if direct.is_err_and(|target| target != address) {
            next.remember();
        }
        Route::Direct(next)
    })
}
