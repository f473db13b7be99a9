//! What happens before and after the real call.

use rankscope_calls::{Class, Role};
use rankscope_rawlog::event::{Entry, Envelope, Exit, Marker};
use rankscope_rawlog::{Poll, Written};

use super::{control, entry, exit, handles, repeat};
use crate::mpi::{Arguments, Handle, StatusStorage};
use crate::os::{clock, shielded};
use crate::thread::{OpenCall, Thread};
use crate::tracer::lock;

/// What a call needs from its entry to its exit.
#[derive(Default)]
pub struct Scratch {
    pub entry: Entry,
    pub written: Written,
    /// The entry's record.
    pub words: Vec<u64>,
    /// The handles as they were at the entry, since completion overwrites them.
    pub handles: Vec<u64>,
    /// The receive behind each of those handles, while the ledger has lent it out.
    pub receives: Vec<Option<Envelope>>,
    /// Stands in for the statuses that the program ignores.
    pub statuses: Vec<StatusStorage>,
    /// The handle that the call frees, and the tracer's number for it.
    pub freed: Option<(Handle, u32)>,
    /// The program made this call, as opposed to MPI itself or another tool.
    pub by_program: bool,
    /// When a call that changes the tracer's state was entered, even if it is not logged.
    pub entered: u64,
    logged: bool,
}

impl Scratch {
    /// What [`begin`] would have left for a call that took the short cut.
    pub fn for_repeated_call(mut self: Box<Self>, handle: u64) -> Box<Self> {
        (self.by_program, self.logged) = (true, true);
        self.handles.clear();
        self.handles.push(handle);
        self
    }
}

/// `epoch` is [`crate::cache::ANY_CHANGE`] from before the recording was known to be on.
#[inline(always)]
pub fn begin(
    thread: &mut Thread,
    arguments: &Arguments,
    symbol: usize,
    epoch: u64,
) -> Box<Scratch> {
    let mut call = thread.spare.take().unwrap_or_default();
    let (tracer, function, caller) = (thread.tracer, arguments.function, arguments.caller());
    repeat::hand_over(thread);
    if !thread.open.is_empty() {
        abandon_calls_below(thread, caller.sp + 1);
    }
    let nested = !thread.open.is_empty();
    let site = thread.sites.find(tracer, caller, arguments.entrance, nested);
    let id = arguments.entrance.id;
    let hidden = !tracer.settings.filter.records(id.into())
        || (tracer.is_paused() && function.class != Class::Pcontrol);
    call.entry = Entry { function: id, site: site.unwrap_or(0), hidden };
    call.by_program = site.is_some();
    call.logged = call.by_program && (!hidden || function.affects_matching());
    if has_side_effects(function.class) {
        shielded(|| control::before(thread, arguments, &mut call));
    } else if function.class == Class::FreeType {
        // Before, since another thread may get the handle before this call returns.
        handles::DATATYPES.advance();
    }
    if call.by_program {
        thread.open.push(OpenCall { sp: caller.sp, pc: caller.pc, logged: call.logged });
    }
    if call.logged {
        let extras = thread.counters.is_some() || tracer.settings.states;
        if extras {
            before_extras(thread, hidden || nested);
        }
        entry::describe(thread, arguments, &mut call);
        match &tracer.ledger {
            None => call.written = thread.stream.write(&call.words, clock::ticks),
            Some(ledger) => lock(ledger).write_entry(thread, function, &mut call),
        }
        if !extras && !nested && tracer.ledger.is_none() && thread.sites.is_plain(caller.pc) {
            repeat::remember(thread, arguments, symbol, epoch, call.written);
        }
    }
    if function.class == Class::Abort {
        shielded(|| {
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
        made = shielded(|| control::after(thread, arguments, &mut call, code == 0));
    } else if function.class == Class::FreeType {
        // Again, since an attribute's destructor may have used the datatype.
        handles::DATATYPES.advance();
    }
    if code != 0 {
        let is_persistent = |request| tracer.plans.entry(request).is_some();
        shielded(|| arguments.fail_as_without_statuses(&call.statuses, is_persistent));
    } else if let (true, Some(request)) = (call.logged, arguments.handle_at(Role::NewPlan, 0)) {
        tracer.plans.add(request as u64, &call.words);
    }
    if call.logged {
        let found_nothing = exit::describe(&mut thread.words, arguments, &call.handles, code, made);
        if let Some(ledger) = &tracer.ledger {
            lock(ledger).write_tallies(thread, function, &mut call, now);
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
        thread.stream.between_calls();
        if thread.counters.is_some() || tracer.settings.states {
            after_extras(thread, call.entry.hidden || !thread.open.is_empty(), found_nothing);
        }
    }
    thread.spare = Some(call);
}

#[inline(always)]
fn end_empty_poll(thread: &mut Thread, call: &Scratch, has_news: bool, now: u64) {
    if std::mem::take(&mut thread.repeating_pc) != 0 {
        thread.polls.end_streak();
    }
    let poll = Poll {
        entry: call.written,
        caller: call.entry.words(),
        exit: &Exit::words(0, 0),
        returned: now,
    };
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
fn close(thread: &mut Thread, sp: usize) -> bool {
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

/// A call was left by an exception or a long jump if its frame lies below the stack pointer, or
/// if deeper calls have since overwritten its return address.
#[cold]
fn abandon_calls_below(thread: &mut Thread, sp: usize) {
    while let Some(left) = thread.open.pop_if(|open| {
        open.sp < sp || thread.sites.stack.read(open.sp - 8, sp).is_some_and(|pc| pc != open.pc)
    }) {
        if left.logged {
            thread.mark(Marker::Abandoned);
        }
        // It may have been freeing a datatype.
        handles::DATATYPES.advance();
    }
}

#[cold]
fn before_extras(thread: &mut Thread, unseen: bool) {
    if unseen {
        return;
    }
    if let Some(counters) = &mut thread.counters
        && let Some(spent) = counters.stop()
    {
        thread.mark(Marker::Counters(spent));
    }
    crate::states::sample(thread);
}

#[cold]
fn after_extras(thread: &mut Thread, unseen: bool, found_nothing: bool) {
    if unseen {
        return;
    }
    crate::states::sample(thread);
    if let Some(counters) = &mut thread.counters {
        counters.start(found_nothing && thread.tracer.settings.fold);
    }
}
