//! Tasks on GNU's runtime. It copies a task's data and writes into it, so that stays as it is.
//! Each task construct's function gets a stand-in of its own instead.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rankscope_guest::frame::Frame;
use rankscope_guest::processor::Returned;
use rankscope_rawlog::event::Scope;

use super::scopes::{begin_task, begin_wait, end_wait, resume};
use crate::symbols::Next;
use crate::tracer::note;

const SIDE: usize = 32;
const CONSTRUCTS: usize = SIDE * SIDE;
const TOO_MANY: &str = "the program has over 1,024 OpenMP task constructs; where tasks of the further ones \
    run at a barrier or a task wait, they count as waiting";

type Body = unsafe extern "C-unwind" fn(usize);

/// The program's function behind each stand-in; 0 while it is free.
static BODIES: [AtomicUsize; CONSTRUCTS] = [const { AtomicUsize::new(0) }; CONSTRUCTS];
static IS_FULL: AtomicBool = AtomicBool::new(false);

macro_rules! stand_ins {
    (@row $row:literal [$($column:literal)*]) => { [$(stand_in::<$row, $column>),*] };
    (@rows [$($row:literal)*] $columns:tt) => { [$(stand_ins!(@row $row $columns)),*] };
    ($numbers:tt) => { stand_ins!(@rows $numbers $numbers) };
}

static STAND_INS: [[Body; SIDE]; SIDE] = stand_ins!([
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
]);

/// `GOMP_task` or `GOMP_taskloop*`.
pub fn traced(frame: &Frame, next: Next) -> Returned {
    // SAFETY: each starts with a function of one argument.
    let body = unsafe {
        let body = frame.word(0);
        if let Some(slot) = slot_of(body) {
            frame.replace(0, STAND_INS[slot / SIDE][slot % SIDE] as usize);
        }
        body
    };
    // Making a task is no useful work either, and it may include waiting for others.
    begin_wait(Scope::Taskwait, body + 1);
    let returned = next.call(frame);
    end_wait();
    returned
}

fn slot_of(body: usize) -> Option<usize> {
    let first = body.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - CONSTRUCTS.ilog2());
    let found =
        (first..first + CONSTRUCTS).map(|slot| slot % CONSTRUCTS).find(|&slot| {
            match BODIES[slot].load(Relaxed) {
                0 => (BODIES[slot].compare_exchange(0, body, Relaxed, Relaxed).err())
                    .is_none_or(|other| other == body),
                known => known == body,
            }
        });
    if found.is_none() && !IS_FULL.swap(true, Relaxed) {
        note(TOO_MANY);
    }
    found
}

unsafe extern "C-unwind" fn stand_in<const ROW: usize, const COLUMN: usize>(data: usize) {
    // SAFETY: the runtime only has the stand-ins of slots that are taken.
    unsafe { run(data, ROW * SIDE + COLUMN) }
}

/// # Safety
/// The slot must hold the function that the runtime was asked to call with `data`.
#[inline(never)]
unsafe fn run(data: usize, slot: usize) {
    // The runtime's own lock has passed the task on, and with it the slot.
    let body = BODIES[slot].load(Relaxed);
    // As for a parallel region, the body's start has the directive's line.
    let interrupted = begin_task(body + 1);
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute::<usize, Body>(body)(data) };
    if let Some(wait) = interrupted {
        resume(wait);
    }
}
