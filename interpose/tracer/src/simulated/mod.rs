//! A rank's side of `simulate`. It tells the conductor what the program does, and lets it decide
//! all that depends on timing. MPI still moves the data, and the tracer records in real time.
//!
//! Should the conductor go away, every wait is decided by MPI again, and the program runs on.

mod clocks;
mod collectives;
mod completion;
mod link;
mod probes;
mod rank;
mod raw;
mod stopwatch;
mod transfers;

use std::cell::Cell;
use std::env;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rankscope_calls::{Class, Function, Role};
use rankscope_job::conductor::Act;
use rankscope_job::settings::CONDUCTOR;

use self::rank::Simulator;
use crate::dispatch::{around, dispatch};
use crate::linking::exports::{KINDS, Kind};
use crate::linking::routing::{self, Next};
use crate::linking::trampoline::{Frame, Returned, enter_simulated};
use crate::mpi::Arguments;
use crate::os::{self, clock};
use crate::tracer::Tracer;

static SIMULATOR: OnceLock<&Simulator> = OnceLock::new();
/// The thread that is in a simulated call, and the one that made the last; else 0.
static CALLER: AtomicUsize = AtomicUsize::new(0);
static OWNER: AtomicUsize = AtomicUsize::new(0);

// The stack pointer of the thread's outermost call in progress; else 0.
thread_local!(static OUTERMOST: Cell<usize> = const { Cell::new(0) });

fn this_thread() -> usize {
    OUTERMOST.with(|it| std::ptr::from_ref(it) as usize)
}

pub fn is_asked_for() -> bool {
    env::var_os(CONDUCTOR).is_some()
}

pub fn loaded() {
    for (symbol, kind) in KINDS.iter().enumerate().filter(|_| is_asked_for()) {
        if matches!(kind, Kind::Mpi(it) if it.function().class != Class::Query) {
            routing::divert(symbol, enter_simulated);
        }
    }
}

/// While it lives, the thread sees real clocks, and its calls are MPI's own.
struct Inside;

impl Inside {
    fn enter(stack_pointer: usize) -> Self {
        OUTERMOST.set(stack_pointer);
        Self
    }
}

/// Also when an error handler throws.
impl Drop for Inside {
    fn drop(&mut self) {
        OUTERMOST.set(0);
        let _ = CALLER.compare_exchange(this_thread(), 0, SeqCst, SeqCst);
    }
}

/// Its time is the program's own.
fn is_local(function: &Function) -> bool {
    use Class::*;
    matches!(function.class, Local | Clock | Pcontrol | FreeType | Abort | Init)
}

/// It needs no other rank.
fn is_own_file_access(function: &Function) -> bool {
    let verb = function.name.strip_prefix("MPI_File_").unwrap_or_default();
    ["read", "write", "iread", "iwrite", "seek", "get"].iter().any(|it| verb.starts_with(it))
        && !["_all", "_ordered", "_shared"].iter().any(|it| verb.contains(it))
}

pub extern "C-unwind" fn simulated(symbol: usize, frame: Frame) -> Returned {
    let entered_ns = clock::ticks();
    let (Kind::Mpi(entrance), sp) = (KINDS[symbol], frame.caller().sp) else {
        return dispatch(symbol, frame);
    };
    if sp < OUTERMOST.get() {
        return dispatch(symbol, frame);
    }
    let (_inside, function) = (Inside::enter(sp), entrance.function());
    let simulator = match SIMULATOR.get().copied().filter(|_| !crate::lifecycle::is_forked()) {
        Some(simulator) if function.name == "MPI_Wtime" => {
            return around(symbol, &frame, |_| Returned::seconds(simulator.read_clock()));
        }
        Some(simulator) if !is_local(function) => simulator,
        None if function.class == Class::Init && !function.has(Role::New) => {
            return start(symbol, &frame);
        }
        _ => return dispatch(symbol, frame),
    };
    let (thread, errno) = (this_thread(), os::Errno::of_this_thread());
    let saved = errno.get();
    if ![0, thread].contains(&CALLER.swap(thread, SeqCst)) {
        simulator.with(|it| it.give_up("calls MPI from several threads at once"));
    }
    OWNER.store(thread, SeqCst);
    simulator.with(|it| it.enter(entered_ns, function.is_poll()));
    let arguments = Arguments::new(&frame, entrance, simulator.mpi);
    let returned =
        around(symbol, &frame, |next| Call { simulator, arguments, frame: &frame, next }.perform());
    simulator.with(|it| it.leave());
    errno.set(saved);
    returned
}

fn start(symbol: usize, frame: &Frame) -> Returned {
    let returned = around(symbol, frame, |next| {
        let returned = frame.forward(next);
        let tracer = Tracer::installed().filter(|_| returned.word as i32 == 0);
        if let Some(simulator) = os::on_own_stack(|| Simulator::connect(tracer?).map(Box::new)) {
            SIMULATOR.get_or_init(|| Box::leak(simulator));
            OWNER.store(this_thread(), SeqCst);
            os::shielded(|| {
                crate::lifecycle::take_over_folder();
                clocks::start();
            });
        }
        returned
    });
    SIMULATOR.get().inspect(|simulator| simulator.with(|it| it.leave()));
    returned
}

struct Call<'a> {
    simulator: &'static Simulator,
    arguments: Arguments<'a>,
    frame: &'a Frame,
    next: Next,
}

impl Call<'_> {
    fn forward(&self) -> Returned {
        self.frame.forward(self.next)
    }

    /// For a call that may wait for others in ways that the conductor does not know.
    fn forward_untimed(&self) -> Returned {
        self.simulator.with(|it| {
            // Another rank may have to send to it before this call can end.
            if it.requests.holds_any() && !is_own_file_access(self.arguments.function) {
                let name = self.arguments.function.name;
                it.give_up(&format!("calls {name} while a wildcard receive is open"));
            }
            it.tell(Act::Untimed {});
            it.expect_stall();
        });
        self.forward()
    }

    /// The handle that a successful call has made.
    fn made(&self, role: Role, returned: Returned) -> Option<usize> {
        self.arguments.handle_at(role, 0).filter(|_| returned.word as i32 == 0)
    }

    fn perform(&self) -> Returned {
        use Class::*;
        let function = self.arguments.function;
        let simulated = match function.class {
            Send(_) | Receive | PartitionedReceive | SendReceive => self.transfer(),
            Start => self.start_plans(),
            Probe => self.probe(),
            MatchedReceive => self.receive_matched(),
            Wait | Test | Peek => self.complete(),
            Cancel => self.cancel(),
            FreeRequest => self.free_request(),
            Finalize if !function.has(Role::Handles) => {
                self.simulator.ask(Act::Finish {});
                self.simulator.with(|it| it.shut_down());
                None
            }
            _ => Some(self.collective()),
        };
        simulated.unwrap_or_else(|| self.forward())
    }
}
