//! `--buffers`: finds buffers that overlap or change while MPI has them, and tells of each access to
//! a window's memory, which `check` compares with those of other ranks. Call all of this shielded.

pub mod area;
mod held;
pub mod layout;
mod uses;

use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use rankscope_calls::{Class, ObjectKind, Role};
use rankscope_guest::mpi::{Arguments, Exposure};
use rankscope_guest::os::{clock, lock};
use rankscope_rawlog::definition::Fault;
use rankscope_rawlog::event::Completion;
use rankscope_rawlog::touch::Touch;
use rankscope_text::format::count;
use rustc_hash::FxHashMap;

use self::held::{Held, Holdings};
use self::layout::Layouts;
use self::uses::{REMOTE_ORIGIN, Use};
use crate::handles::{Caller, HandleCaches};
use crate::misuse::Finding;
use crate::tracer::Tracer;

/// MPI is never asked under this lock.
static WATCH: LazyLock<Mutex<Watch>> = LazyLock::new(Mutex::default);
static LAYOUTS: LazyLock<Mutex<Layouts>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Watch {
    holdings: Holdings,
    /// What each start uses.
    persistent: FxHashMap<u64, Vec<Use>>,
    /// The process's own memory in each window.
    exposed: Vec<(usize, Range<usize>)>,
}

/// What a call keeps from its entry to its exit.
pub struct Begun {
    pub entered: u64,
    by: Caller,
    /// Each with the request that is started for it, if there is one yet.
    uses: Vec<(Use, Option<u32>, Option<u64>)>,
    requests: Vec<u64>,
    /// Its handle, and its number.
    window: (usize, u32),
}

/// An invalid call's arguments are not read.
pub fn begin(
    tracer: &Tracer,
    handles: &mut HandleCaches,
    arguments: &Arguments,
    by: Caller,
    is_valid: bool,
) -> Option<Begun> {
    let (function, entered) = (arguments.function, clock::ticks());
    match function.class {
        Class::FreeType => lock(&LAYOUTS).forget_all(),
        Class::Init => {
            lock(&LAYOUTS).quiet_comm =
                function.is_of_world().then_some(arguments.mpi.abi.comm_self)
        }
        _ => {}
    }
    let is_on_requests = function.reports_on_requests()
        || matches!(function.class, Class::Start | Class::FreeRequest);
    let requests = Vec::from_iter(arguments.requests().filter(|_| is_on_requests));
    let window = arguments.window().map_or((0, 0), |handle| (handle, handles.object(handle).id));
    let mut begun = Begun { entered, by, uses: Vec::new(), requests, window };
    let has_buffers =
        [Role::SendBuf, Role::RecvBuf, Role::Buf].into_iter().any(|role| arguments.has(role));
    let mut used = Vec::new();
    if is_valid && has_buffers {
        let (uses, clash) = uses::of(&mut lock(&LAYOUTS), handles, arguments, by);
        clash.inspect(|&text| {
            Finding { fault: Fault::Overlap, call: by, other: None }.report(tracer, || text.into())
        });
        used.extend(uses.into_iter().map(|used| (used, None)));
    }
    let mut watch = lock(&WATCH);
    for &request in begun.requests.iter().filter(|_| function.class == Class::Start) {
        let uses = watch.persistent.get(&request).into_iter().flatten();
        used.extend(uses.map(|used| (used.clone(), Some(request))));
    }
    let is_changed_by_mpi = |read: &Use| {
        used.iter().any(|(other, _)| {
            other.is_write() && other.remote.is_none() && other.area.shared_with(&read.area) > 0
        })
    };
    let outlasts_call =
        function.is_nonblocking() || function.is_one_sided() || function.class == Class::Start;
    for (used, request) in &used {
        let is_local = used.remote.is_none() && !function.is_persistent();
        let clashes = is_local && watch.report_clash(tracer, used);
        let is_summed =
            is_local && outlasts_call && !clashes && !used.is_write() && !is_changed_by_mpi(used);
        begun.uses.push((
            used.clone(),
            is_summed.then(|| used.area.checksum()).flatten(),
            *request,
        ));
    }
    Some(begun)
}

/// Returns the accesses to windows that the call has completed.
pub fn end(tracer: &Tracer, arguments: &Arguments, begun: Begun, succeeded: bool) -> Vec<Touch> {
    let (function, Begun { entered, by, uses, requests, window: (handle, window) }) =
        (arguments.function, begun);
    let (mut ended, mut own) = (Vec::new(), None);
    if succeeded {
        arguments.for_each_completion(&requests, |done| match function.reports_on_requests() {
            true => ended.push((requests[done.index], done)),
            false => own = Some(done),
        });
    }
    let (watch, mut touches) = (&mut *lock(&WATCH), Vec::new());
    if !succeeded || function.class == Class::FreeRequest {
        // Nothing will tell when these end.
        requests.iter().for_each(|&request| drop(watch.holdings.end_request(request)));
        requests
            .iter()
            .filter(|_| succeeded)
            .for_each(|request| drop(watch.persistent.remove(request)));
        return touches;
    }
    let mut done = Vec::from_iter(ended.into_iter().flat_map(|(request, completion)| {
        watch.holdings.end_request(request).into_iter().map(move |held| (held, Some(completion)))
    }));
    if let Some((targets, is_local)) = arguments.completed_targets() {
        let ended = watch.holdings.end_window(window, targets, is_local);
        done.extend(ended.into_iter().map(|held| (held, None)));
    }
    for (held, completion) in done {
        if held.checksum.is_some_and(|before| held.used.area.checksum() != Some(before)) {
            let finding = Finding { fault: Fault::Modified, call: held.used.by, other: Some(by) };
            finding.report(tracer, String::new);
        }
        if held.window.is_some() {
            watch.touch(&held.used, held.window, [held.since, entered], &mut touches);
        } else if held.used.is_write() {
            watch.touch_briefly(&held.used, completion, clock::ticks(), &mut touches);
        }
    }
    if let Some(request) = arguments.handle_behind(Role::NewPersistent) {
        watch.persistent.insert(request as u64, uses.into_iter().map(|(used, ..)| used).collect());
        return touches;
    }
    let made = arguments.handle_behind(Role::NewRequest).map(|request| request as u64);
    let target = function.is_one_sided().then(|| (window, arguments.rank(Role::Dest)));
    for (used, checksum, started) in uses {
        let request = started.or(made);
        let is_over = request.is_none() && target.is_none();
        if target.is_none() && (is_over || !used.is_write()) {
            let moment = if used.is_write() { clock::ticks() } else { entered };
            watch.touch_briefly(&used, own, moment, &mut touches);
        }
        if !is_over {
            watch.holdings.add(Held { used, since: entered, checksum, window: target, request });
        }
    }
    match arguments.exposure() {
        Some(Exposure::Begins(handle, memory)) => watch.exposed.push((handle, memory)),
        Some(Exposure::EndsAt(base)) => {
            watch.exposed.retain(|(of, memory)| (*of, memory.start) != (handle, base))
        }
        None if function.class == Class::FreeObject(ObjectKind::Window) => {
            watch.exposed.retain(|&(of, _)| of != handle)
        }
        None => {}
    }
    touches
}

/// The process's memory in windows.
pub fn exposed() -> Vec<Range<usize>> {
    lock(&WATCH).exposed.iter().map(|(_, memory)| memory.clone()).collect()
}

impl Watch {
    fn report_clash(&mut self, tracer: &Tracer, new: &Use) -> bool {
        let Some((old, bytes)) = self.holdings.clash(new) else { return false };
        let verb = |used: &Use| if used.is_write() { "writes" } else { "reads" };
        let text = || {
            format!("it {} {} bytes that the other {}", verb(new), count(bytes as u64), verb(old))
        };
        Finding { fault: Fault::Overlap, call: new.by, other: Some(old.by) }.report(tracer, text);
        true
    }

    fn is_exposed(&self, used: &Use) -> bool {
        let bounds = used.area.bounds();
        self.exposed
            .iter()
            .any(|(_, memory)| memory.start < bounds.end && bounds.start < memory.end)
    }

    /// A message's buffer is in use only for a moment, as far as others can tell.
    fn touch_briefly(
        &self,
        used: &Use,
        completion: Option<Completion>,
        moment: u64,
        touches: &mut Vec<Touch>,
    ) {
        if self.is_exposed(used)
            && let Some(used) = completion.map_or(Some(used.clone()), |done| used.filled_by(&done))
        {
            self.touch(&used, None, [moment; 2], touches);
        }
    }

    fn touch(
        &self,
        used: &Use,
        window: Option<(u32, i32)>,
        [from, until]: [u64; 2],
        touches: &mut Vec<Touch>,
    ) {
        if used.remote.is_none() && !self.is_exposed(used) {
            return;
        }
        let (window, target) = window.filter(|_| used.remote.is_some()).unwrap_or_default();
        let pieces = used.area.strided(used.remote.map_or(0, |_| REMOTE_ORIGIN));
        touches.extend(pieces.into_iter().map(|pieces| Touch {
            window,
            target,
            displacement: used.remote.map_or(0, |remote| remote.displacement),
            function: Some(used.by.function),
            site: used.by.site,
            effect: used.effect,
            datatype: used.remote.map_or(0, |remote| remote.datatype),
            from,
            until,
            pieces,
        }));
    }
}
