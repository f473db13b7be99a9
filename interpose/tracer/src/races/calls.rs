//! What happens around each MPI call of an instrumented program.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::{Class, Function, Role};
use rankscope_rawlog::event::Completion;

use super::attach::{note, place_of_call};
use super::mailbox::Mailbox;
use super::operation::{Awaited, Operation, orders_without_label};
use super::post::Post;
use super::requests::handles;
use super::roll_call::RollCall;
use super::{WATCHER, Watcher};
use crate::linking::exports::{HANDLERS, KINDS, Kind};
use crate::linking::trampoline::{Frame, Returned};
use crate::mpi::{Arguments, StatusStorage};
use crate::record::for_each_completion;
use crate::tracer::lock;
use crate::{os, thread};

// The stack pointer of the thread's outermost call in progress; else 0.
thread_local!(static OUTERMOST: Cell<usize> = const { Cell::new(0) });
/// Above every stack pointer, so that all calls count as nested.
const WATCHER_AT_WORK: usize = usize::MAX;

pub fn matters(function: &Function) -> bool {
    let plain = matches!(
        function.class,
        Class::Local | Class::Query | Class::Clock | Class::Pcontrol | Class::Abort
    );
    !plain || function.has(Role::NewRequest) || orders_without_label(function)
}

/// What a call keeps from its entry to its exit.
enum Entered {
    Nothing,
    Starting(Option<RollCall>),
    Operation(Operation, Awaited),
    Plan(Operation),
    Plans(Vec<(u64, Arc<Operation>, Awaited)>),
    Requests(Vec<u64>, Vec<Vec<Awaited>>),
}

/// While it lives, MPI has the thread. A user's reduction then works on pending buffers by right.
struct InsideMpi(&'static Watcher);

impl InsideMpi {
    fn enter(watcher: &'static Watcher, stack_pointer: usize) -> Self {
        OUTERMOST.set(stack_pointer);
        (watcher.detector.ignore_accesses)(true);
        Self(watcher)
    }
}

/// Also when an error handler throws.
impl Drop for InsideMpi {
    fn drop(&mut self) {
        OUTERMOST.set(0);
        (self.0.detector.ignore_accesses)(false);
    }
}

pub extern "C-unwind" fn watched(symbol: usize, frame: Frame) -> Returned {
    let (Some(watcher), Kind::Mpi(entrance)) = (WATCHER.get(), KINDS[symbol]) else {
        return HANDLERS[symbol](symbol, frame);
    };
    let arguments = Arguments::new(&frame, entrance, &watcher.tracer.mpi);
    watcher.forget_freed(&arguments);
    // What MPI or another tool calls is a part of the outer call.
    if arguments.caller().sp < OUTERMOST.get() {
        return HANDLERS[symbol](symbol, frame.again());
    }
    let mut statuses = Vec::new();
    let entered = watcher.guarded(|| watcher.before(&arguments, &mut statuses));
    let inside = InsideMpi::enter(watcher, arguments.caller().sp);
    let returned = HANDLERS[symbol](symbol, frame.again());
    drop(inside);
    if let Some(entered) = entered {
        let succeeded = returned.word as i32 == 0;
        watcher.guarded(|| {
            if !succeeded {
                let is_persistent = |request| lock(&watcher.requests).plans.contains_key(&request);
                arguments.fail_as_without_statuses(&statuses, is_persistent);
            }
            watcher.after(&arguments, entered, succeeded);
        });
    }
    returned
}

impl Watcher {
    /// The program sees neither `errno` nor panics. Calls that MPI makes meanwhile pass through.
    fn guarded<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let outermost = OUTERMOST.replace(WATCHER_AT_WORK);
        let result = os::on_own_stack(|| panic::catch_unwind(AssertUnwindSafe(work)).ok());
        OUTERMOST.set(outermost);
        if result.is_none() {
            super::distrust();
        }
        result
    }

    /// Before the call, since another thread may get the handle before it returns.
    fn forget_freed(&self, arguments: &Arguments) {
        match arguments.function.class {
            // MPI may free objects of its own while the watcher holds a lock.
            _ if OUTERMOST.get() == WATCHER_AT_WORK => {}
            Class::FreeComm => {
                lock(&self.comms).forget(arguments.handle_at(Role::Handles, 0).unwrap_or(0))
            }
            Class::FreeType => lock(&self.layouts).forget_all(),
            _ => {}
        }
    }

    fn before(&self, arguments: &Arguments, statuses: &mut Vec<StatusStorage>) -> Entered {
        let function = arguments.function;
        match function.class {
            Class::Init => {
                self.started_mpi.store(true, Relaxed);
                let is_world = !arguments.has(Role::New);
                return if is_world {
                    Entered::Starting(RollCall::answer())
                } else {
                    Entered::Nothing
                };
            }
            Class::Finalize if !arguments.has(Role::Handles) => {
                (self.detector.flush)();
                if let Some(mailbox) = lock(&self.mailbox).take() {
                    mailbox.close();
                }
            }
            Class::Start => return self.start_plans(arguments),
            Class::Wait | Class::Test => {
                let (handles, mut requests) = (handles(arguments), lock(&self.requests));
                arguments.provide_statuses(handles.len(), statuses);
                let lent = handles.iter().map(|&handle| requests.lend(handle)).collect();
                return Entered::Requests(handles, lent);
            }
            Class::Cancel | Class::FreeRequest => self.give_up(arguments),
            Class::Peek | Class::Finalize | Class::FreeComm | Class::FreeType => {}
            _ => {
                let operation =
                    Operation { place: self.place(arguments), ..self.describe(arguments) };
                if arguments.has(Role::NewPlan) {
                    return Entered::Plan(operation);
                }
                if !arguments.has(Role::NewRequest) {
                    self.touch(&operation, false, 0, usize::MAX);
                    arguments.provide_statuses(1, statuses);
                }
                let awaited = self.announce(&operation);
                return Entered::Operation(operation, awaited);
            }
        }
        Entered::Nothing
    }

    fn after(&self, arguments: &Arguments, entered: Entered, succeeded: bool) {
        let made =
            |role| arguments.handle_at(role, 0).filter(|_| succeeded).map(|handle| handle as u64);
        match entered {
            Entered::Starting(roll_call) if succeeded => self.open_mailbox(roll_call),
            Entered::Plan(operation) => lock(&self.requests)
                .plans
                .extend(made(Role::NewPlan).zip(Some(Arc::new(operation)))),
            Entered::Operation(operation, mut awaited) => {
                self.handed_over(&operation, &mut awaited);
                match made(Role::NewRequest) {
                    Some(handle) => self.begin_request(handle, &operation, awaited),
                    None if succeeded => self.end_blocking(arguments, &operation, awaited),
                    None => self.conclude(awaited, None),
                }
            }
            Entered::Plans(started) => {
                for (handle, operation, mut awaited) in started {
                    self.handed_over(&operation, &mut awaited);
                    self.begin_request(handle, &operation, awaited);
                }
            }
            Entered::Requests(handles, lent) => self.complete(arguments, &handles, lent, succeeded),
            Entered::Starting(_) | Entered::Nothing => {}
        }
        let function = arguments.function;
        match function.class {
            _ if !succeeded && function.affects_matching() => self.lose_step(),
            Class::NewComm(origin) if succeeded => lock(&self.comms).add(arguments, origin),
            Class::Peek if succeeded => self.peek(arguments),
            _ => {}
        }
    }

    fn place(&self, arguments: &Arguments) -> u64 {
        let mut site = None;
        thread::with_current(|thread| {
            site = thread.sites.find(thread.tracer, arguments.caller(), arguments.entrance, false)
        });
        place_of_call(arguments.entrance.id, site.unwrap_or(0))
    }

    fn open_mailbox(&self, roll_call: Option<RollCall>) {
        let mpi = &self.tracer.mpi;
        lock(&self.layouts).quiet_comm = mpi.private_copy(mpi.abi.comm_self);
        lock(&self.comms).add_predefined(mpi);
        let Some(world) = lock(&self.comms).get(mpi.abi.comm_world) else { return };
        let ranks = world.peers.len() as u32;
        if ranks > 1 && !roll_call.as_ref().is_some_and(|roll_call| roll_call.is_complete(ranks)) {
            return note(
                "not every rank is known to be instrumented, so messages carry no labels; data races between threads that call MPI may be missing",
            );
        }
        *lock(&self.mailbox) =
            Post::open(mpi).map(|post| Mailbox::new(self.detector, post, world.rank as i32));
        if let (0, Some(roll_call)) = (world.rank, roll_call) {
            roll_call.dismiss();
        }
    }

    fn end_blocking(&self, arguments: &Arguments, operation: &Operation, awaited: Awaited) {
        let mut status = (arguments.int_at(Role::Flag, 0) != Some(0)).then(Completion::default);
        let mut limit = usize::MAX;
        for_each_completion(arguments, &[], |completion| {
            (status, limit) = (Some(completion), completion.bytes as usize)
        });
        self.conclude(awaited, status);
        self.touch(operation, true, 0, limit);
    }

    fn start_plans(&self, arguments: &Arguments) -> Entered {
        let start = |handle| {
            let operation = lock(&self.requests).plans.get(&handle)?.clone();
            let awaited = self.announce(&operation);
            Some((handle, operation, awaited))
        };
        Entered::Plans(handles(arguments).into_iter().filter_map(start).collect())
    }
}
