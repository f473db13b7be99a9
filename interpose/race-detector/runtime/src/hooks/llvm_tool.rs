//! LLVM's OpenMP runtime reports teams and tasks through the tool interface (OMPT).

use std::ffi::{c_char, c_int};
use std::mem;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use super::attach::attach;
use super::call::W;
use crate::order::{Runner, Strand, Task, Team};
use crate::thread::{self, with_runner, with_strand};
use crate::{detector, history};

const BEGIN: c_int = 1;

type Lookup = unsafe extern "C" fn(*const c_char) -> W;
type SetCallback = unsafe extern "C" fn(c_int, *const ()) -> c_int;
type TaskInfo = unsafe extern "C" fn(c_int, W, W, *mut *const W, W, W) -> c_int;
type TaskMemory = unsafe extern "C" fn(*mut W, *mut usize, c_int) -> c_int;

#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup) -> c_int,
    finalize: extern "C" fn(),
    data: AtomicU64,
}

static TOOL: Tool = Tool { initialize, finalize, data: AtomicU64::new(0) };
static INQUIRIES: OnceLock<(Option<TaskInfo>, Option<TaskMemory>)> = OnceLock::new();

/// A runtime takes only one tool, and asks the program before the tracer.
#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool() -> Option<&'static Tool> {
    attach();
    detector::is_running().then_some(&TOOL)
}

unsafe extern "C" fn initialize(lookup: Lookup) -> c_int {
    let callbacks = [
        (3, parallel_begin as *const ()),
        (4, parallel_end as *const ()),
        (5, task_create as *const ()),
        (6, task_schedule as *const ()),
        (7, implicit_task as *const ()),
        (16, sync_region_wait as *const ()),
        (18, dependences as *const ()),
        (23, sync_region as *const ()),
    ];
    // SAFETY: the numbers and the signatures are those of OpenMP 5.0.
    unsafe {
        let set_callback: Option<SetCallback> =
            mem::transmute(lookup(c"ompt_set_callback".as_ptr()));
        let Some(set_callback) = set_callback else { return 0 };
        for (event, callback) in callbacks {
            set_callback(event, callback);
        }
        let task_info: Option<TaskInfo> = mem::transmute(lookup(c"ompt_get_task_info".as_ptr()));
        let memory: Option<TaskMemory> = mem::transmute(lookup(c"ompt_get_task_memory".as_ptr()));
        INQUIRIES.get_or_init(|| (task_info, memory));
    }
    1
}

extern "C" fn finalize() {}

/// The word that the runtime keeps for a tool in each team. Members read it at the same time.
type TeamWord = *const Team;

extern "C" fn parallel_begin(_task: W, _frame: W, word: &mut TeamWord) {
    let team = thread::with(|thread| {
        thread.forked.push(Team::fork(&thread.runner.strand().label));
        thread.forked.last().map(Arc::as_ptr)
    });
    *word = team.flatten().unwrap_or(std::ptr::null());
}

/// The runtime may have given the team's word to another thread's team already.
extern "C" fn parallel_end() {
    thread::with(|thread| {
        thread.forked.pop().map(|team| team.join(&mut thread.runner.strand().label))
    });
}

/// The word of an explicit task. That of an implicit one stays null.
type TaskWord = Option<Box<Progress>>;

struct Progress {
    stage: Stage,
    /// Where the runtime keeps the task's data.
    memory: Range<usize>,
}

enum Stage {
    Created(Arc<Task>),
    Running,
    /// An untied task between two of its parts.
    Parked(Box<Strand>),
}

unsafe extern "C" fn implicit_task(
    endpoint: c_int,
    team: Option<&TeamWord>,
    task: Option<&mut W>,
    size: u32,
    index: u32,
) {
    if endpoint != BEGIN {
        with_runner(Runner::end_member);
        return;
    }
    if let Some(task) = task {
        *task = 0;
    }
    // A thread's own initial task has no team. Those of a `teams` construct have one.
    if let Some(&team) = team.filter(|team| !team.is_null()) {
        // SAFETY: the reference of `parallel_begin` lasts until the region ends.
        let team = mem::ManuallyDrop::new(unsafe { Arc::from_raw(team) });
        with_runner(|runner| runner.begin_member(Arc::clone(&team), index, size));
    }
}

const TASKWAIT: c_int = 5;
const TASKGROUP: c_int = 6;
const REDUCTION: c_int = 7;

extern "C" fn sync_region(kind: c_int, endpoint: c_int) {
    with_strand(|strand| match (kind, endpoint == BEGIN) {
        (TASKWAIT, false) => strand.after_taskwait(),
        (TASKGROUP, true) => strand.context.open_group(),
        (TASKWAIT | TASKGROUP | REDUCTION, _) => {}
        (_, true) => strand.reach_barrier(),
        (_, false) => strand.pass_barrier(),
    });
}

/// A group's reductions are combined after its wait, but before its end.
extern "C" fn sync_region_wait(kind: c_int, endpoint: c_int) {
    if kind == TASKGROUP && endpoint != BEGIN {
        with_strand(Strand::close_group);
    }
}

extern "C" fn task_create(_parent: W, _frame: W, word: &mut TaskWord, flags: u32) {
    const UNDEFERRED: u32 = 1 << 27;
    const FINAL: u32 = 1 << 29;
    let progress = with_strand(|parent| {
        let task = parent.create_task(flags & UNDEFERRED != 0, flags & FINAL != 0);
        Box::new(Progress { stage: Stage::Created(task), memory: 0..0 })
    });
    // The old word is no pointer of ours.
    mem::forget(mem::replace(word, progress));
}

#[repr(C)]
struct Dependence {
    address: W,
    kind: c_int,
}

unsafe extern "C" fn dependences(word: &TaskWord, list: *const Dependence, count: c_int) {
    const IN: c_int = 1;
    if let Some(Progress { stage: Stage::Created(task), .. }) = word.as_deref()
        && count > 0
    {
        // SAFETY: the runtime passes that many.
        let list = unsafe { std::slice::from_raw_parts(list, count as usize) };
        with_strand(|parent| {
            for on in list {
                parent.context.add_dependence(task, on.address, on.kind != IN);
            }
        });
    }
}

unsafe extern "C" fn task_schedule(prior: *mut TaskWord, status: c_int, next: *mut TaskWord) {
    const COMPLETE: c_int = 1;
    const YIELD: c_int = 2;
    const CANCEL: c_int = 3;
    const DETACH: c_int = 4;
    const SWITCH: c_int = 7;
    const TASKWAIT_COMPLETE: c_int = 8;
    // SAFETY: each word is null or as `task_create` left it. The two may be the same, so they are
    // borrowed in turn.
    with_runner(|runner| unsafe {
        match status {
            COMPLETE | CANCEL | DETACH | TASKWAIT_COMPLETE => {
                if let Some(progress) = prior.as_mut().and_then(Option::take) {
                    finish(runner, *progress, status == TASKWAIT_COMPLETE);
                }
            }
            YIELD | SWITCH => {
                let started =
                    next.as_mut().and_then(Option::as_mut).is_some_and(|next| run(runner, next));
                if !started && let Some(Some(progress)) = prior.as_mut() {
                    progress.stage = runner.leave().map_or(Stage::Running, Stage::Parked);
                }
            }
            _ => {}
        }
    });
}

/// False if the thread merely returns to a task that it had suspended.
fn run(runner: &mut Runner, progress: &mut Progress) -> bool {
    match mem::replace(&mut progress.stage, Stage::Running) {
        Stage::Created(task) => {
            progress.memory = memory_of_current_task();
            history::forget(progress.memory.clone());
            let frames = if task.undeferred { 0 } else { frames_of_current_task() };
            runner.begin_task(task, frames);
        }
        Stage::Parked(strand) => {
            let undeferred = strand.context.task.as_ref().is_some_and(|task| task.undeferred);
            runner.enter(strand, if undeferred { 0 } else { frames_of_current_task() })
        }
        Stage::Running => return false,
    }
    true
}

fn finish(runner: &mut Runner, progress: Progress, only_waited: bool) {
    history::forget(progress.memory);
    match progress.stage {
        Stage::Created(task) if only_waited => runner.strand().label.receive(&task.past()),
        Stage::Created(_) => {}
        Stage::Running => runner.end_task(),
        Stage::Parked(strand) => {
            runner.enter(strand, 0);
            runner.end_task();
        }
    }
}

/// The runtime's frame that calls the body of a deferred task; 0 if it does not say.
fn frames_of_current_task() -> usize {
    let Some((Some(task_info), _)) = INQUIRIES.get() else { return 0 };
    let mut frames = std::ptr::null();
    // SAFETY: the runtime skips null answers, and its description starts with that frame's address.
    unsafe {
        task_info(0, 0, 0, &mut frames, 0, 0);
        frames.as_ref().copied().unwrap_or(0)
    }
}

/// The runtime reuses this memory without freeing it.
fn memory_of_current_task() -> Range<usize> {
    /// The compiler's code also touches the fields before the private variables.
    const DESCRIPTOR_BYTES: usize = 40;
    let (mut start, mut bytes) = (0, 0);
    if let Some((_, Some(task_memory))) = INQUIRIES.get() {
        // SAFETY: both are writable.
        unsafe { task_memory(&mut start, &mut bytes, 0) };
    }
    if start == 0 { 0..0 } else { start - DESCRIPTOR_BYTES..start + bytes }
}
