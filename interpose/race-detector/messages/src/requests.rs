//! Follows nonblocking operations from their start to their completion. Meanwhile each is a
//! *transfer*, which accesses its buffers concurrently with every thread.

use rankscope_calls::{Class, Role};
use rankscope_detector_interface::LOCAL_CHANNEL;
use rankscope_guest::mpi::Arguments;
use rankscope_guest::os::lock;

use crate::operation::{Awaited, Operation, Source};
use crate::watcher::Watcher;

impl Watcher {
    pub fn begin_transfer(&self, operation: &Operation) -> Option<u64> {
        let has_buffers = !(operation.reads.is_empty() && operation.writes.is_empty());
        let transfer =
            has_buffers.then(|| (self.detector.begin_transfer)()).filter(|&id| id != 0)?;
        self.touch(operation, false, transfer, usize::MAX);
        self.touch(operation, true, transfer, usize::MAX);
        Some(transfer)
    }

    pub fn begin_request(&self, handle: u64, operation: &Operation, awaited: Awaited) {
        let transfer = self.begin_transfer(operation);
        let mut requests = lock(&self.requests);
        let active = requests.active.entry(handle).or_default();
        active.holders += 1;
        active.transfers.extend(transfer);
        if !matches!(awaited.from, Source::Nobody) {
            active.awaited.push(awaited);
        }
    }

    /// Gives the buffers back to the thread. With `released`, the request is no longer active.
    pub fn end_transfers(&self, handle: u64, released: bool) {
        let (mut requests, channel) = (lock(&self.requests), LOCAL_CHANNEL | handle);
        let Some(active) = requests.active.get_mut(&handle) else { return };
        for transfer in active.transfers.drain(..) {
            (self.detector.end_transfer)(transfer, channel);
        }
        active.holders -= usize::from(released);
        (self.detector.receive)(channel, active.holders == 0);
        if active.holders == 0 {
            requests.active.remove(&handle);
            requests.flushable.remove(&handle);
        }
    }

    /// After a failure, any of the requests may have ended.
    pub fn complete(
        &self,
        arguments: &Arguments,
        handles: &[u64],
        mut lent: Vec<Vec<Awaited>>,
        succeeded: bool,
    ) {
        let mut end = |index: usize, completion| {
            self.end_transfers(handles[index], true);
            lent[index].drain(..).for_each(|awaited| self.conclude(awaited, completion));
        };
        if succeeded {
            arguments.for_each_completion(handles, |done| end(done.index, Some(done)));
        } else {
            (0..handles.len()).for_each(|index| end(index, None));
        }
        let mut requests = lock(&self.requests);
        handles.iter().zip(lent).for_each(|(&handle, awaited)| requests.take_back(handle, awaited));
    }

    /// The program has learnt of a completion, but its label belongs to the wait that follows.
    pub fn peek(&self, arguments: &Arguments) {
        let answer = arguments.int_behind(Role::Flag).or(arguments.int_behind(Role::Outcount));
        for handle in arguments.requests().filter(|_| answer > Some(0)) {
            self.end_transfers(handle, false);
            if lock(&self.requests).awaits(handle, |_| true) {
                (self.detector.receive_unlabelled)();
            }
        }
    }

    /// A cancelled send leaves a label without a message, and so does a freed receive.
    pub fn give_up(&self, arguments: &Arguments) {
        let Some(handle) = arguments.request(0) else { return };
        let receives =
            lock(&self.requests).awaits(handle, |from| matches!(from, Source::Message { .. }));
        let frees = arguments.function.class == Class::FreeRequest;
        if receives == frees {
            self.lose_step();
        }
        if frees {
            let awaited = lock(&self.requests).lend(handle);
            awaited.into_iter().for_each(|awaited| self.conclude(awaited, None));
            lock(&self.requests).persistent.remove(&handle);
            self.end_transfers(handle, true);
        }
    }
}
