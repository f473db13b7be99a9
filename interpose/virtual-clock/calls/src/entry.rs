//! Where each call of a simulated program arrives.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;

use rankscope_calls::{Class, Detail, Function};
use rankscope_guest::call_with_frame;
use rankscope_guest::frame::Frame;
use rankscope_guest::os::{self, clock};
use rankscope_guest::processor::Returned;
use rankscope_job::conductor::Act;
use rankscope_tracer::dispatch::{around, dispatch, divert};
use rankscope_tracer::tracer::Tracer;
use rankscope_tracer::{folder, lifecycle, symbols};

use crate::call::Call;
use crate::clocks;
use crate::rank::Rank;
use crate::simulator::{SIMULATOR, Simulator};
use crate::threads::{CALLER, Inside, OUTERMOST, OWNER, this_thread};

/// Call when the library is loaded.
pub fn loaded() {
    if lifecycle::is_simulated() {
        // SAFETY: `enter` is such a function.
        unsafe { divert(|function| function.class != Class::Query, enter) };
    }
}

#[unsafe(naked)]
extern "C" fn enter() {
    call_with_frame!(simulated)
}

/// Its time is the program's own.
fn is_local(function: &Function) -> bool {
    use Class::*;
    matches!(function.class, Local | Clock | Pcontrol | FreeType | Abort | Init)
}

extern "C-unwind" fn simulated(frame: Frame) -> Returned {
    let entered_ns = clock::ticks();
    let sp = frame.caller().sp;
    let Some(entrance) = symbols::entrance(frame.symbol()).filter(|_| sp >= OUTERMOST.get()) else {
        return dispatch(frame);
    };
    let _inside = Inside::enter(sp);
    let function = entrance.function();
    let simulator = match SIMULATOR.get().copied().filter(|_| !os::is_forked()) {
        Some(simulator) if function.detail == Detail::Now => {
            return around(&frame, |_| Returned::seconds(simulator.read_clock()));
        }
        Some(simulator) if !is_local(function) => simulator,
        None if function.class == Class::Init && function.is_of_world() => return start(&frame),
        _ => return dispatch(frame),
    };
    let Some(arguments) = symbols::arguments(&frame, simulator.mpi) else { return dispatch(frame) };
    os::keeping_errno(|| {
        if ![0, this_thread()].contains(&CALLER.swap(this_thread(), SeqCst)) {
            simulator.with(|rank| rank.give_up("calls MPI from several threads at once"));
        }
        OWNER.store(this_thread(), SeqCst);
        simulator.with(|rank| rank.enter(entered_ns, function.is_poll()));
        let returned = around(&frame, |next| perform(&Call { simulator, arguments, next }));
        simulator.with(Rank::leave);
        returned
    })
}

fn start(frame: &Frame) -> Returned {
    let returned = around(frame, |next| {
        let returned = next.call(frame);
        let tracer = Tracer::installed().filter(|_| returned.error() == 0);
        if let Some(simulator) = os::on_own_stack(|| Simulator::connect(tracer?).map(Box::new)) {
            let simulator = SIMULATOR.get_or_init(|| Box::leak(simulator));
            OWNER.store(this_thread(), SeqCst);
            os::shielded(|| {
                folder::take_over();
                clocks::start(simulator);
            });
        }
        returned
    });
    SIMULATOR.get().inspect(|simulator| simulator.with(Rank::leave));
    returned
}

fn perform(call: &Call) -> Returned {
    use Class::*;
    let function = call.arguments.function;
    let simulated = match function.class {
        Send(_) | Receive | PartitionedReceive | SendReceive => call.transfer(),
        Start => call.start_persistent(),
        Probe => call.probe(),
        MatchedReceive => call.receive_matched(),
        Wait | Test | Peek => call.complete(),
        Cancel => call.cancel(),
        FreeRequest => call.free_request(),
        Finalize if function.is_of_world() => {
            call.simulator.ask(Act::Finish {});
            call.simulator.with(Rank::shut_down);
            None
        }
        _ => Some(call.collective()),
    };
    simulated.unwrap_or_else(|| call.forward())
}
