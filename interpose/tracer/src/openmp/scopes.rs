//! Writes the markers. A return address of 0 gives no site.

use rankscope_guest::os::clock;
use rankscope_rawlog::event::{Marker, Scope};

use crate::thread::{Thread, Wait, with_current};

/// A quicker start of a team is not worth a record: some 10 µs.
const LEAST_FORK_TICKS: u64 = if cfg!(target_arch = "aarch64") { 1 << 9 } else { 1 << 15 };

/// A runtime may hold the thread here until all workers have come.
pub fn begin_fork() {
    with_current(|thread| thread.waits.forking_since = Some(clock::ticks()));
}

pub fn enter_parallel(team: u64, return_address: usize) {
    with_current(|thread| {
        // A worker is never told that the last region's barrier is over.
        thread.waits.present = None;
        enter(thread, Scope::Parallel, team, return_address);
        let now = thread.stream.ticks();
        if let Some(ticks @ LEAST_FORK_TICKS..) =
            thread.waits.forking_since.take().map(|since| now.saturating_sub(since))
        {
            Marker::Forked { ticks }.encode(|words| thread.stream.write(words, || now));
        }
    });
}

pub fn join(team: u64) {
    with_current(|thread| {
        thread.waits.present = None;
        end_with(thread, Marker::Join { team });
    });
}

pub fn queue_for_critical(return_address: usize) {
    with_current(|thread| enter(thread, Scope::Critical, 0, return_address));
}

pub fn enter_critical() {
    with_current(|thread| end_with(thread, Marker::Leave { scope: Scope::Critical, key: 0 }));
}

/// Of a barrier or a task wait.
pub fn begin_wait(scope: Scope, return_address: usize) {
    with_current(|thread| {
        let site = site(thread, return_address);
        wait_in(thread, Wait { scope, site });
    });
}

pub fn end_wait() {
    with_current(|thread| stop_waiting(thread, None));
}

/// Returns the wait that the task interrupts. Any other task is the thread's computation anyway.
pub fn begin_task(return_address: usize) -> Option<Wait> {
    with_current(|thread| stop_waiting(thread, Some(return_address)))?
}

pub fn resume(wait: Wait) {
    with_current(|thread| wait_in(thread, wait));
}

fn wait_in(thread: &mut Thread, wait: Wait) {
    thread.waits.present = Some(wait);
    if !thread.tracer.is_paused() {
        let before = thread.stream.ticks();
        thread.waits.log_beginning(wait, &mut thread.stream);
        thread.log_cpu_wait(before);
    }
}

fn stop_waiting(thread: &mut Thread, task: Option<usize>) -> Option<Wait> {
    let wait = thread.waits.present.take()?;
    if !thread.tracer.is_paused() {
        let task = task.map(|return_address| site(thread, return_address));
        let before = thread.stream.ticks();
        thread.waits.log_end(wait, task, &mut thread.stream);
        thread.log_cpu_wait(before);
    }
    Some(wait)
}

fn site(thread: &mut Thread, return_address: usize) -> u32 {
    if return_address == 0 { 0 } else { thread.sites.at(return_address) }
}

fn enter(thread: &mut Thread, scope: Scope, key: u64, return_address: usize) {
    if !thread.tracer.is_paused() {
        let site = site(thread, return_address);
        thread.mark(Marker::Enter { scope, key, site });
    }
}

fn end_with(thread: &mut Thread, marker: Marker) {
    // The collector ends all open scopes where a pause begins.
    if !thread.tracer.is_paused() {
        thread.mark(marker);
        thread.stream.between_calls();
    }
}
