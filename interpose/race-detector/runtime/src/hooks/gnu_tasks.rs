//! Tasks on GNU's OpenMP runtime. A header is put in front of each task's data, so that the task
//! starts and ends in the detector.

use std::sync::Arc;
use std::{mem, ptr};

use super::call::{Call, W, hooks};
use super::openmp::watches_gnu;
use crate::order::{Runner, Strand, Task};
use crate::thread::{self, with_runner, with_strand};
use crate::{history, os};

const FINAL: W = 1 << 1;
const DEPEND: W = 1 << 3;
const LOOP_IF: W = 1 << 10;
const NO_GROUP: W = 1 << 11;
const DETACH: W = 1 << 13;
/// In a dependence object.
const DEPEND_IN: W = 1;

#[repr(C)]
#[derive(Clone, Copy)]
struct Header {
    /// The runtime writes a loop's bounds or an event here, and reads a loop's reductions.
    words: [W; 3],
    /// How many of those it writes.
    written: usize,
    body: W,
    /// The program's function that copies the data, if any, and its argument.
    own_copy: W,
    source: W,
    /// Where the data lies behind the header, and its size.
    offset: usize,
    bytes: usize,
    /// A counted reference, which a single task gives up when it begins.
    task: *const Task,
    is_loop: bool,
}

/// # Safety
/// The runtime passes room for header and data, and what [`launch`] gave it.
unsafe extern "C-unwind" fn copy(to: *mut Header, from: &Header) {
    // SAFETY: see above; `own_copy` has this type.
    unsafe {
        to.write(*from);
        if !from.is_loop && from.written > 0 {
            (from.source as *mut W).write(from.words[0]);
        }
        let own_copy: extern "C-unwind" fn(W, W) = mem::transmute(from.own_copy);
        own_copy(to as W + from.offset, from.source);
        with_strand(|parent| (*from.task).origin.leave(&mut parent.label));
    }
}

/// # Safety
/// The runtime passes what [`launch`] gave it, or a copy.
unsafe extern "C-unwind" fn run(header: *mut Header) {
    // SAFETY: see above; the data follows the header, and starts with the words that are written.
    unsafe {
        let Header { words, written, body, offset, bytes, task, is_loop, .. } = *header;
        let data = header as W + offset;
        (0..written).for_each(|word| (data as *mut W).add(word).write(words[word]));
        if is_loop {
            Arc::increment_strong_count(task);
        }
        let frames = os::stack_pointer();
        with_runner(|runner| runner.begin_task(Arc::from_raw(task), frames));
        mem::transmute::<W, extern "C-unwind" fn(W)>(body)(data);
        history::forget(data..data + bytes);
        with_runner(Runner::end_task);
    }
}

/// `GOMP_task` and `GOMP_taskloop` both start with body, data, copy function, size and alignment.
///
/// # Safety
/// `call` must be one of those, and `task` a counted reference that lasts until its tasks begin.
unsafe fn launch(mut call: Call, task: *const Task, is_loop: bool, written: usize) {
    let [body, source, own_copy, bytes, alignment, ..] = call.arguments;
    let alignment = alignment.max(align_of::<Header>());
    let offset = size_of::<Header>().next_multiple_of(alignment);
    let words = [0; 3];
    let mut header =
        Header { words, written, body, own_copy, source, offset, bytes, task, is_loop };
    // As the detector's own work, these copies are no accesses.
    let fill = || {
        let mut room = vec![0u8; offset + bytes + alignment];
        let start = (room.as_mut_ptr() as W).next_multiple_of(alignment);
        // SAFETY: `room` holds header and data. A loop's source starts like its data.
        unsafe {
            if is_loop {
                ptr::copy(source as *const u8, header.words.as_mut_ptr().cast(), bytes.min(24));
            }
            (start as *mut Header).write(header);
            if own_copy == 0 && bytes > 0 {
                ptr::copy(source as *const u8, (start + offset) as *mut u8, bytes);
            }
        }
        (room, start)
    };
    let (_room, start) = thread::unwatched(fill);
    let copy = if own_copy == 0 { 0 } else { copy as *const () as W };
    let in_place = [run as *const () as W, start, copy, offset + bytes, alignment];
    call.arguments[..5].copy_from_slice(&in_place);
    call.forward();
}

/// # Safety
/// `list` must be a list of dependences, in either of the runtime's two forms.
unsafe fn add_dependences(task: &Task, parent: &mut Strand, list: *const W) {
    // SAFETY: the counts at the start give the list's length.
    unsafe {
        let word = |index| list.add(index).read();
        let (first, count, writing, plain) = match word(0) {
            0 => (5, word(1), word(2) + word(3), word(2) + word(3) + word(4)),
            count => (2, count, word(1), count),
        };
        for index in 0..count {
            let (address, writes) = match word(first + index) {
                address if index < plain => (address, index < writing),
                object => {
                    let [address, kind] = (object as *const [W; 2]).read();
                    (address, kind != DEPEND_IN)
                }
            };
            parent.context.add_dependence(task, address, writes);
        }
    }
}

unsafe fn task(call: Call) -> W {
    let [_, data, _, _, _, deferrable, flags, dependences, ..] = call.arguments;
    let Some(task) = with_strand(|parent| {
        let task = parent.create_task(deferrable as u8 == 0, flags & FINAL != 0);
        if flags & DEPEND != 0 {
            // SAFETY: the flag says that there is a list.
            unsafe { add_dependences(&task, parent, dependences as *const W) };
        }
        task
    }) else {
        return call.forward();
    };
    let has_event = flags & DETACH != 0 && data != 0;
    // SAFETY: this is `GOMP_task`, and the task gives the reference up.
    unsafe { launch(call, Arc::into_raw(task), false, has_event.into()) };
    0
}

unsafe fn taskloop(call: Call) -> W {
    let flags = call.arguments[5];
    let Some(task) = with_strand(|parent| {
        if flags & NO_GROUP == 0 {
            parent.context.open_group();
        }
        parent.create_task(flags & LOOP_IF == 0, flags & FINAL != 0)
    }) else {
        return call.forward();
    };
    // SAFETY: this is `GOMP_taskloop`, and the reference outlives its tasks.
    unsafe { launch(call, Arc::as_ptr(&task), true, 2) };
    if flags & NO_GROUP == 0 {
        with_strand(Strand::close_group);
    } else {
        // Nothing tells when the last of its tasks has begun.
        mem::forget(task);
    }
    0
}

unsafe fn wait_for_dependences(call: Call) -> W {
    call.forward_then(|strand| {
        let empty = strand.create_task(true, false);
        // SAFETY: the only argument is such a list.
        unsafe { add_dependences(&empty, strand, call.arguments[0] as *const W) };
        strand.label.receive(&empty.past());
    })
}

hooks! { "" if watches_gnu:
    GOMP_task => task;
    GOMP_taskloop GOMP_taskloop_ull => taskloop;
    GOMP_taskwait => |call| call.forward_then(Strand::after_taskwait);
    GOMP_taskwait_depend => wait_for_dependences;
    GOMP_taskgroup_start => |call| call.forward_then(|strand| strand.context.open_group());
    GOMP_taskgroup_end => |call| call.forward_then(Strand::close_group);
}
