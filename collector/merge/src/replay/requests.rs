//! The requests in progress. A handle does not identify one: MPI libraries give every send that
//! is already complete the same handle, and reuse the others at once, also across threads.

use std::collections::VecDeque;

use rankscope_builder::matching::Ticket;
use rankscope_rawlog::event::{Completion, Envelope};
use rankscope_trace::rows::Collective;
use rustc_hash::FxHashMap;

use super::traffic::{Moment, PostedReceive};

/// How far to look among requests with one handle for the caller's own.
const SEARCHED: usize = 64;

/// What a request's completion finishes. All `None` for one that no table follows.
#[derive(Clone, Default)]
pub struct Work {
    pub send: Option<Ticket>,
    /// Of the send.
    pub to: Option<Envelope>,
    pub receive: Option<PostedReceive>,
    pub collective: Option<Box<Collective>>,
    /// The first `MPI_Request_get_status` that found it complete. That is its end, unless a wait or
    /// a test follows.
    pub seen: Option<Box<(Moment, Completion)>>,
    /// A call that was left without returning may have ended it.
    pub may_be_over: bool,
    /// The program has asked for that. Only a status tells whether it worked.
    pub may_be_cancelled: bool,
    /// That made it, if it is persistent.
    pub init_call: Option<u64>,
}

#[derive(Clone)]
struct Request {
    thread: u32,
    /// The handle cannot have been in the program's hands before this.
    returned: u64,
    open: Open,
}

/// Work that is not completed.
#[derive(Clone)]
pub struct Open {
    pub work: Work,
    pub call: u64,
    /// The last call that waited or polled for it.
    pub awaited_by: Option<u64>,
    /// The first request with its handle for which it may have been mistaken.
    pub mixed_since: Option<u64>,
}

#[derive(Clone, Default)]
struct Queue {
    requests: VecDeque<Request>,
    /// The call that began the first request since the queue was last empty.
    since: u64,
    /// A request has been taken out since then, so those that are left are a guess.
    is_mixed: bool,
}

#[derive(Clone, Default)]
pub struct Requests(FxHashMap<u64, Queue>);

impl Requests {
    #[inline(always)]
    pub fn add(&mut self, handle: u64, at: &Moment, work: Work) {
        let queue = self.0.entry(handle).or_default();
        if queue.requests.is_empty() {
            (queue.since, queue.is_mixed) = (at.call, false);
        }
        let open = Open { work, call: at.call, awaited_by: None, mixed_since: None };
        queue.requests.push_back(Request { thread: at.thread, returned: at.end, open });
    }

    pub fn await_in_vain(&mut self, handle: u64, at: &Moment) {
        // Many requests share a handle only if it stands for all that are complete at once.
        if let Some(request) = self.0.get_mut(&handle).and_then(|queue| queue.requests.back_mut()) {
            request.open.awaited_by = Some(at.call);
        }
    }

    /// For a call with a long list, once the log has ended.
    pub fn await_all_in_vain(&mut self, call: u64, is_listed: impl Fn(u64) -> bool) {
        let queues = self.0.iter_mut().filter(|(handle, _)| is_listed(**handle));
        for Request { open, .. } in queues.filter_map(|(_, queue)| queue.requests.back_mut()) {
            if open.call < call {
                open.awaited_by = open.awaited_by.max(Some(call));
            }
        }
    }

    /// The newest with this handle, unless it is one of several sends.
    pub fn only(&mut self, handle: u64) -> Option<&mut Work> {
        let queue = &mut self.0.get_mut(&handle)?.requests;
        let is_shared = queue.len() > 1;
        let work = &mut queue.back_mut()?.open.work;
        (!is_shared || work.receive.is_some()).then_some(work)
    }

    pub fn listed(&mut self, is_listed: impl Fn(u64) -> bool) -> impl Iterator<Item = &mut Work> {
        let queues = self.0.iter_mut().filter(move |(handle, _)| is_listed(**handle));
        queues.flat_map(|(_, queue)| &mut queue.requests).map(|request| &mut request.open.work)
    }

    /// Also returns whether others have the handle.
    #[inline(always)]
    pub fn take(&mut self, handle: u64, at: &Moment) -> Option<(Work, bool)> {
        let Queue { requests: queue, is_mixed, .. } = self.0.get_mut(&handle)?;
        *is_mixed = true;
        if queue.len() > 1 {
            bring_to_front(queue, at);
        }
        queue.pop_front().map(|request| (request.open.work, !queue.is_empty()))
    }

    #[inline]
    pub fn has(&self, handle: u64) -> bool {
        self.0.get(&handle).is_some_and(|queue| !queue.requests.is_empty())
    }

    /// Gives up on all of them, in the order of posting.
    pub fn drain(&mut self) -> impl Iterator<Item = Open> + use<> {
        let mut all = Vec::new();
        for (_, Queue { mut requests, since, is_mixed }) in self.0.drain() {
            let mixed_since = is_mixed.then_some(since);
            requests.iter_mut().for_each(|request| request.open.mixed_since = mixed_since);
            all.extend(requests);
        }
        all.sort_by_key(|request| request.returned);
        all.into_iter().map(|request| request.open)
    }
}

/// The request that the call most likely means.
#[inline(never)]
fn bring_to_front(queue: &mut VecDeque<Request>, at: &Moment) {
    let held = |request: &Request| request.returned <= at.start;
    let index = match queue.iter().rposition(held) {
        // A receive has its handle to itself.
        Some(newest) if queue[newest].open.work.receive.is_some() => newest,
        Some(newest) => {
            let mut oldest = queue.iter().take(SEARCHED);
            let own =
                oldest.clone().position(|request| held(request) && request.thread == at.thread);
            own.or_else(|| oldest.position(held)).unwrap_or(newest)
        }
        None => 0,
    };
    if index > 0
        && let Some(request) = queue.remove(index)
    {
        queue.push_front(request);
    }
}
