//! What happens before and after the real call. What is not inlined gets a copy of the arguments,
//! so that the compiler can tell what the originals hold, and drops other functions' cases.

use rankscope_calls::{Class, Role};
use rankscope_guest::mpi::Arguments;
use rankscope_guest::os::{clock, shielded};
use rankscope_rawlog::Poll;
use rankscope_rawlog::event::{Entry, Exit, Marker};

use super::tallies::tallies;
use super::{control, entry, repeat, repeat_list};
use crate::cache::DATATYPES;
use crate::handles::Caller;
use crate::thread::{OpenCall, Scratch, Thread};
use crate::tracer::Tracer;
use crate::{audit, buffers, samples, states};

/// `epoch` is [`crate::cache::ANY_CHANGE`] from before the recording was known to be on.
#[inline(always)]
pub fn begin(thread: &mut Thread, arguments: &Arguments, epoch: u64) -> Box<Scratch> {
    let mut call = thread.spare.take().unwrap_or_default();
    let (tracer, function, caller) = (thread.tracer, arguments.function, arguments.caller());
    repeat::hand_over(thread);
    if !thread.open.is_empty() {
        abandon_calls_below(thread, caller.sp + 1);
    }
    let nested = !thread.open.is_empty();
    let site = thread.sites.find(caller, arguments.frame.symbol(), nested);
    let id = arguments.entrance.id;
    let hidden = !tracer.settings.filter.records(id.into())
        || (tracer.is_paused() && function.class != Class::Pcontrol);
    call.entry = Entry { function: id, site: site.unwrap_or(0), hidden };
    call.by_program = site.is_some();
    call.logged =
        call.by_program && (!hidden || function.affects_matching() || function.orders_objects());
    // These are checked only if their description has met something unusual.
    let is_screened =
        call.logged && matches!(function.class, Class::Collective(_) | Class::Access(_));
    let is_outermost = call.by_program && !nested;
    let mut is_valid = is_outermost && (is_screened || audit::check(thread, arguments, &mut call));
    if has_side_effects(function.class) {
        let arguments = *arguments;
        shielded(|| control::before(thread, &arguments, &mut call));
    }
    if audit::is_followed(function) {
        call.given_up = audit::will_free(tracer, &{ *arguments });
    }
    if call.by_program {
        let (logged, uses_files) = (call.logged, function.is_on_files());
        thread.open.push(OpenCall { sp: caller.sp, pc: caller.pc, logged, uses_files });
    }
    let extras = thread.counters.is_some() || tracer.settings.states;
    if call.logged {
        if extras && !hidden && !nested {
            before_extras(thread);
        }
        if !entry::describe(thread, arguments, &mut call) && is_outermost {
            is_valid = audit::check(thread, arguments, &mut call);
        }
    }
    if tracer.settings.buffers && call.by_program {
        begin_watching(thread, &{ *arguments }, &mut call, is_valid);
    }
    if call.logged {
        let before = thread.stream.ticks();
        match tracer.drops_blocks {
            false => call.written = thread.stream.write(&call.words, clock::ticks),
            true => tallies().write_entry(thread, function, &mut call),
        }
        if is_valid && !extras && !tracer.drops_blocks && !tracer.settings.buffers {
            repeat::remember(thread, arguments, epoch, &call);
            repeat_list::remember(thread, arguments, epoch, &call);
        }
        thread.log_cpu_wait(before);
    }
    if function.class == Class::Abort {
        shielded(|| {
            samples::flush(tracer);
            tracer.log.beat(None);
            tracer.log.sync();
        });
    }
    call
}

#[inline(always)]
pub fn end(thread: &mut Thread, arguments: &Arguments, mut call: Box<Scratch>, code: i32) {
    let now = if call.logged { clock::ticks() } else { 0 };
    let (tracer, function) = (thread.tracer, arguments.function);
    let code = if function.class == Class::Clock { 0 } else { code };
    repeat::hand_over(thread);
    if call.by_program && !close(thread, arguments.caller().sp) {
        call.logged = false;
    }
    let mut made = 0;
    if has_side_effects(function.class) {
        let arguments = *arguments;
        made = shielded(|| control::after(thread, &arguments, &mut call, code == 0));
    }
    if audit::is_followed(function) && code == 0 {
        audit::follow(tracer, &{ *arguments }, &call);
    }
    if let Some(finding) = call.doubted.take().filter(|_| code == 0) {
        audit::acquit(tracer, &{ *arguments }, finding);
    }
    if code != 0 {
        let is_persistent = |request| tracer.persistent.entry(request).is_some();
        let arguments = *arguments;
        shielded(|| arguments.fail_as_without_statuses(&call.statuses, is_persistent));
    } else if let (true, Some(request)) =
        (call.logged, arguments.handle_behind(Role::NewPersistent))
    {
        tracer.persistent.add(request as u64, &call.words);
    }
    if call.logged {
        let before = thread.stream.ticks();
        let found_nothing =
            describe_exit(&mut thread.words, tracer, arguments, &call.handles, code, made);
        if tracer.drops_blocks {
            tallies().write_before_exit(thread, &mut call, now);
        }
        let has_changing_list = entry::has_changing_list(arguments, &call);
        if has_changing_list {
            Exit::name_by_handle(&mut thread.words, &call.handles);
        }
        if !function.is_poll() && !function.is_trivial() {
            thread.polls.end_streak();
        }
        if found_nothing && tracer.settings.fold {
            let has_news = has_changing_list && thread.lists.has_changed();
            end_empty_poll(thread, &call, has_news, now);
        } else {
            thread.stream.write(&thread.words, || now);
        }
        thread.log_cpu_wait(before);
        thread.stream.between_calls();
        let extras = thread.counters.is_some() || tracer.settings.states;
        if extras && !call.entry.hidden && thread.open.is_empty() {
            after_extras(thread, found_nothing);
        }
    }
    if call.buffers.is_some() {
        end_watching(thread, &{ *arguments }, &mut call, code);
    }
    thread.spare = Some(call);
}

#[inline(never)]
fn begin_watching(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch, is_valid: bool) {
    let by = Caller { function: call.entry.function, site: call.entry.site };
    call.buffers =
        shielded(|| buffers::begin(thread.tracer, &mut thread.handles, arguments, by, is_valid));
}

#[inline(never)]
fn end_watching(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch, code: i32) {
    shielded(|| {
        let Some(begun) = call.buffers.take() else { return };
        let entered = begun.entered;
        for touch in buffers::end(thread.tracer, arguments, begun, code == 0) {
            if touch.window != 0 {
                thread.completed_ticks = entered;
            }
            thread.mark(Marker::Touch(touch));
        }
    });
}

/// Leaves the exit's record in `words`. Returns whether the call was a poll that found nothing.
#[inline(always)]
fn describe_exit(
    words: &mut Vec<u64>,
    tracer: &Tracer,
    arguments: &Arguments,
    handles: &[u64],
    code: i32,
    made: u64,
) -> bool {
    words.clear();
    if code != 0 {
        let arguments = *arguments;
        shielded(|| describe_failure(words, tracer, &arguments, handles, code));
        return false;
    }
    words.extend_from_slice(&Exit::words(0, arguments.made_handle().unwrap_or(made)));
    arguments.for_each_completion(handles, |done| words.extend_from_slice(&done.words()));
    let function = arguments.function;
    if function.class == Class::Peek && function.reports_on_requests() && words.len() > 2 {
        words[..2].copy_from_slice(&Exit::words(0, Exit::PEEKED));
    }
    words.len() == 2 && function.is_poll()
}

#[cold]
#[inline(never)]
fn describe_failure(
    words: &mut Vec<u64>,
    tracer: &Tracer,
    arguments: &Arguments,
    handles: &[u64],
    code: i32,
) {
    let class = arguments.mpi.error_class(code);
    words.extend(Exit::words(class.cast_unsigned(), 0));
    let is_persistent = |request| tracer.persistent.entry(request).is_some();
    arguments.for_each_ended(handles, class, is_persistent, |ended| words.extend(ended.words()));
}

#[inline(always)]
pub(super) fn end_empty_poll(thread: &mut Thread, call: &Scratch, has_news: bool, now: u64) {
    if std::mem::take(&mut thread.repeating_pc) != 0 {
        thread.polls.end_streak();
    }
    let (caller, exit) = (call.entry.words(), &Exit::words(0, 0));
    let poll = Poll { entry: call.written, caller, exit, returned: now };
    let needs_entry =
        |continues_run| thread.polls.needs(&call.words, continues_run, now) || has_news;
    thread.stream.write_empty_poll(&poll, needs_entry);
}

/// The tracer's own state must follow these calls, whoever makes them.
#[inline(always)]
fn has_side_effects(class: Class) -> bool {
    use Class::*;
    matches!(
        class,
        Init | Finalize | Pcontrol | NewComm(_) | FreeComm | NewObject(_) | FreeObject(_)
    )
}

/// False if the call was given up for abandoned, as when the program switches stacks inside MPI.
#[inline(always)]
pub(super) fn close(thread: &mut Thread, sp: usize) -> bool {
    let is_innermost = |thread: &Thread| thread.open.last().is_some_and(|open| open.sp == sp);
    if !is_innermost(thread) {
        abandon_calls_below(thread, sp);
        if !is_innermost(thread) {
            thread.mark(Marker::Lost);
            return false;
        }
    }
    thread.open.pop();
    true
}

/// An exception or a long jump is taking the thread back to this stack pointer.
#[cold]
pub fn leave_calls_below(thread: &mut Thread, sp: usize) {
    repeat::hand_over(thread);
    while let Some(left) = thread.open.pop_if(|open| open.sp <= sp) {
        if left.logged {
            thread.stream.write(&Exit::words(Exit::LEFT, 0), clock::ticks);
        }
        // It may have been freeing a datatype.
        DATATYPES.advance();
    }
    thread.polls.end_streak();
}

/// A call was left unseen, as by `setcontext`, if its frame lies below the stack pointer, or if
/// deeper calls have since overwritten its return address.
#[cold]
pub(super) fn abandon_calls_below(thread: &mut Thread, sp: usize) {
    while let Some(left) = thread.open.pop_if(|open| {
        open.sp < sp || thread.sites.stack.read(open.sp - 8, sp).is_some_and(|pc| pc != open.pc)
    }) {
        if left.logged {
            thread.mark(Marker::Abandoned);
        }
        // It may have been freeing a datatype.
        DATATYPES.advance();
    }
}

#[cold]
pub(super) fn before_extras(thread: &mut Thread) {
    if let Some(spent) = thread.counters.as_mut().and_then(|counters| counters.stop()) {
        thread.mark(Marker::Counters(spent));
    }
    states::sample(thread);
}

#[cold]
pub(super) fn after_extras(thread: &mut Thread, found_nothing: bool) {
    states::sample(thread);
    if let Some(counters) = &mut thread.counters {
        counters.start(found_nothing && thread.tracer.settings.fold);
    }
}
