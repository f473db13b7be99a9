//! What happens around each MPI call of an instrumented program.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::{Class, Function, Role};
use rankscope_detector_interface::MPI_PLACE;
use rankscope_guest::frame::Frame;
use rankscope_guest::mpi::{Arguments, Membership, StatusStorage};
use rankscope_guest::os::{self, clock, lock};
use rankscope_guest::processor::Returned;
use rankscope_rawlog::event::Completion;
use rankscope_tracer::tracer::note;
use rankscope_tracer::{dispatch, symbols, thread};

use crate::describe::orders_without_label;
use crate::label_comm::LabelComm;
use crate::mailbox::Mailbox;
use crate::operation::{Awaited, Operation};
use crate::roll_call::RollCall;
use crate::watcher::{WATCHER, Watcher, distrust};

// The stack pointer of the thread's outermost call in progress; else 0.
thread_local!(static OUTERMOST: Cell<usize> = const { Cell::new(0) });
/// Above every stack pointer, so that all calls count as nested.
const WATCHER_AT_WORK: usize = usize::MAX;

pub fn matters(function: &Function) -> bool {
    use Class::*;
    let is_plain = matches!(function.class, Local | Query | Clock | Pcontrol | Abort);
    !is_plain || function.is_nonblocking() || orders_without_label(function)
}

/// What a call keeps from its entry to its exit.
enum Entered {
    Nothing,
    Starting(Option<RollCall>),
    Operation(Operation, Awaited),
    Persistent(Operation),
    Started(Vec<(u64, Arc<Operation>, Awaited)>),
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

/// The thread is about to make a long jump to this stack pointer.
pub fn jumping_to(stack_pointer: usize) {
    if (1..=stack_pointer).contains(&OUTERMOST.get()) {
        drop(WATCHER.get().map(InsideMpi));
    }
}

pub extern "C-unwind" fn watched(frame: Frame) -> Returned {
    let Some(watcher) = WATCHER.get() else { return dispatch::proceed(&frame) };
    let Some(arguments) = symbols::arguments(&frame, &watcher.tracer.mpi) else {
        return dispatch::proceed(&frame);
    };
    watcher.forget_freed(&arguments);
    // What MPI or another tool calls is a part of the outer call.
    if arguments.caller().sp < OUTERMOST.get() {
        return dispatch::proceed(&frame);
    }
    let mut statuses = Vec::new();
    let window = arguments.window();
    let entered = watcher.guarded(|| watcher.before(&arguments, &mut statuses));
    let inside = InsideMpi::enter(watcher, arguments.caller().sp);
    let returned = dispatch::proceed(&frame);
    drop(inside);
    if let Some(entered) = entered {
        let succeeded = returned.error() == 0;
        watcher.guarded(|| {
            if !succeeded {
                let is_persistent =
                    |request| lock(&watcher.requests).persistent.contains_key(&request);
                arguments.fail_as_without_statuses(&statuses, is_persistent);
            }
            watcher.after(&arguments, entered, succeeded);
            if succeeded {
                watcher.follow_windows(&arguments, window);
            }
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
            distrust();
        }
        result
    }

    /// Before the call, since another thread may get the handle before it returns.
    fn forget_freed(&self, arguments: &Arguments) {
        match arguments.function.class {
            // MPI may free objects of its own while the watcher holds a lock.
            _ if OUTERMOST.get() == WATCHER_AT_WORK => {}
            Class::FreeComm => lock(&self.comms).forget(arguments),
            Class::FreeType => lock(&self.layouts).forget_all(),
            _ => {}
        }
    }

    fn before(&self, arguments: &Arguments, statuses: &mut Vec<StatusStorage>) -> Entered {
        let function = arguments.function;
        if self.tracer.settings.buffers {
            (self.detector.entering)(clock::ticks());
        }
        match function.class {
            Class::Init => {
                self.started_mpi.store(true, Relaxed);
                if function.is_of_world() {
                    return Entered::Starting(RollCall::answer());
                }
            }
            Class::Finalize if function.is_of_world() => {
                (self.detector.flush)();
                if let Some(mailbox) = lock(&self.mailbox).take() {
                    mailbox.close();
                }
            }
            Class::Start => return self.start_persistent(arguments),
            Class::Wait | Class::Test => {
                let handles = Vec::from_iter(arguments.requests());
                let mut requests = lock(&self.requests);
                arguments.provide_statuses(handles.len(), statuses);
                let lent = handles.iter().map(|&handle| requests.lend(handle)).collect();
                return Entered::Requests(handles, lent);
            }
            Class::Cancel | Class::FreeRequest => self.give_up(arguments),
            Class::Peek | Class::Finalize | Class::FreeComm | Class::FreeType => {}
            _ => {
                let operation =
                    Operation { place: self.place(arguments), ..self.describe(arguments) };
                if function.is_persistent() {
                    return Entered::Persistent(operation);
                }
                if !function.is_nonblocking() && !function.is_one_sided() {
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
        let made = |role| Some(arguments.handle_behind(role).filter(|_| succeeded)? as u64);
        match entered {
            Entered::Starting(roll_call) if succeeded => self.open_mailbox(roll_call),
            Entered::Persistent(operation) => {
                let request = made(Role::NewPersistent).zip(Some(Arc::new(operation)));
                lock(&self.requests).persistent.extend(request)
            }
            Entered::Operation(operation, mut awaited) => {
                self.handed_over(&operation, &mut awaited);
                match made(Role::NewRequest) {
                    Some(handle) => {
                        self.begin_request(handle, &operation, awaited);
                        self.await_flush(arguments, handle);
                    }
                    None if succeeded && arguments.function.is_one_sided() => {
                        self.conclude(awaited, Some(Completion::default()));
                        self.begin_one_sided(arguments, &operation);
                    }
                    None if succeeded => self.end_blocking(arguments, &operation, awaited),
                    None => self.conclude(awaited, None),
                }
            }
            Entered::Started(started) => {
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

    /// That of the accesses that the call makes.
    fn place(&self, arguments: &Arguments) -> u64 {
        let (caller, entrance) = (arguments.caller(), arguments.entrance);
        let site = thread::with_current(|thread| {
            thread.sites.find(caller, arguments.frame.symbol(), false)
        });
        MPI_PLACE | u64::from(entrance.id) << 32 | u64::from(site.flatten().unwrap_or(0))
    }

    fn open_mailbox(&self, roll_call: Option<RollCall>) {
        let mpi = &self.tracer.mpi;
        lock(&self.layouts).quiet_comm = mpi.private_copy(mpi.abi.comm_self);
        lock(&self.comms).add_predefined(mpi);
        let Some(world) = lock(&self.comms).get(mpi.abi.comm_world) else { return };
        let Membership { rank, size: ranks, .. } = world.membership;
        if ranks > 1 && !roll_call.as_ref().is_some_and(|roll_call| roll_call.is_complete(ranks)) {
            return note(
                "not every rank is known to be instrumented, so messages carry no labels; data races between threads that call MPI may be missing",
            );
        }
        *lock(&self.mailbox) =
            LabelComm::open(mpi).map(|comm| Mailbox::new(self.detector, comm, rank as i32));
        if let (0, Some(roll_call)) = (rank, roll_call) {
            roll_call.dismiss();
        }
    }

    fn end_blocking(&self, arguments: &Arguments, operation: &Operation, awaited: Awaited) {
        let mut status = (arguments.int_behind(Role::Flag) != Some(0)).then(Completion::default);
        let mut limit = usize::MAX;
        arguments.for_each_completion(&[], |completion| {
            (status, limit) = (Some(completion), completion.bytes as usize)
        });
        self.conclude(awaited, status);
        self.touch(operation, true, 0, limit);
    }

    fn start_persistent(&self, arguments: &Arguments) -> Entered {
        let start = |handle| {
            let operation = lock(&self.requests).persistent.get(&handle)?.clone();
            let awaited = self.announce(&operation);
            Some((handle, operation, awaited))
        };
        Entered::Started(arguments.requests().filter_map(start).collect())
    }
}
