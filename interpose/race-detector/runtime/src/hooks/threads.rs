//! The start and the join of POSIX threads.

use rankscope_labels::Vector;

use super::call::{Call, W, hooks};

use crate::thread::{self, with_strand};

struct Start {
    routine: W,
    argument: W,
    past: Vector,
}

unsafe extern "C-unwind" fn run(start: Box<Start>) -> W {
    // Nothing may be left to drop, since `pthread_exit` unwinds through this frame.
    let Start { routine, argument, past } = *{ start };
    thread::begin(past);
    // SAFETY: this is the call that the program asked for.
    unsafe { std::mem::transmute::<W, extern "C-unwind" fn(W) -> W>(routine)(argument) }
}

fn create(mut call: Call) -> W {
    let [_, _, routine, argument, ..] = call.arguments;
    let Some(start) = with_strand(|strand| {
        let mut past = Vector::default();
        strand.label.send(&mut past);
        Box::into_raw(Box::new(Start { routine, argument, past }))
    }) else {
        return call.forward();
    };
    (call.arguments[2], call.arguments[3]) = (run as *const () as W, start as W);
    let code = call.forward_int();
    if code != 0 {
        // SAFETY: no thread was started that could have taken it.
        drop(unsafe { Box::from_raw(start) });
    }
    code
}

fn join(call: Call) -> W {
    let code = call.forward_int();
    if code == 0 {
        thread::acquire(call.arguments[0]);
    }
    code
}

hooks! { "":
    pthread_create => create;
    pthread_join pthread_tryjoin_np pthread_timedjoin_np => join;
}
