//! Logs the driver's launches and waits, on the thread that makes them.
#![allow(unsafe_code)]

use std::ffi::c_char;

use rankscope_guest::call_with_frame;
use rankscope_guest::frame::Frame;
use rankscope_guest::memory::c_text;
use rankscope_guest::os::clock;
use rankscope_rawlog::device::Device;
use rankscope_rawlog::event::Marker;

use crate::annotations::number;
use crate::thread::with_current;
use crate::tracer::Tracer;

/// `CUpti_CallbackData`.
#[repr(C)]
struct Call {
    is_exit: u32,
    function: *const c_char,
    _between: [usize; 5],
    /// Ours, from the entry to the exit.
    entered: *mut u64,
    correlation: u32,
}

#[unsafe(naked)]
pub extern "C" fn callback() {
    call_with_frame!(handle)
}

extern "C" fn handle(frame: Frame) {
    // SAFETY: CUPTI's fourth argument describes the call.
    let (call, name, entered) = unsafe {
        let call = &*(frame.word(3) as *const Call);
        (call, c_text(call.function), &mut *call.entered)
    };
    if call.is_exit == 0 {
        *entered = Tracer::recording().map_or(0, |_| clock::ticks());
        return;
    }
    with_current(|thread| {
        // What MPI does with the GPU is part of its call.
        if *entered != 0 && !thread.is_in_call() && !thread.tracer.is_paused() {
            let (name, site, correlation) =
                (number(thread, name), thread.sites.path(frame.caller()), call.correlation);
            thread.last_launch = Some(correlation);
            thread.mark_ended(*entered, |ticks| {
                Marker::Device(Device::Call { name, site, correlation, ticks })
            });
        }
    });
}
