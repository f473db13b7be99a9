//! The sample that a signal takes of its own thread.
//!
//! The handler may have interrupted `malloc` or the loader, so it takes only locks under which no
//! thread ever calls those: the heap's, and those of this folder and of `numbers`.

use std::panic;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_guest::memory::Probed;
use rankscope_guest::os::clock;
use rankscope_guest::unwind::Stopped;
use rankscope_rawlog::sample::Sample;

use super::threads::{self, random_below};
use super::{period_ns, queue};
use crate::tracer::Tracer;

pub fn sample(stopped: Stopped) {
    let _ = panic::catch_unwind(|| try_sample(stopped));
}

fn try_sample(stopped: Stopped) -> Option<()> {
    let (ticks, thread) = (clock::ticks(), threads::current()?);
    // A panic has poisoned the lock, or the thread that starts MPI is still arming this one.
    let sampling = &mut *thread.sampling.try_lock().ok()?;
    let Some(tracer) = Tracer::recording() else { return sampling.trigger.take().map(drop) };
    let (now_ns, period_ns) = (clock::nanoseconds(thread.clock), period_ns(tracer));
    let ran_ns = now_ns.saturating_sub(std::mem::replace(&mut sampling.last_ns, now_ns));
    // At uneven intervals, or a loop could run in step with them.
    let interval_ns = period_ns / 2 + random_below(period_ns);
    sampling.due_ns = (sampling.due_ns + interval_ns).max(now_ns + period_ns / 8);
    sampling.trigger.as_ref()?.fire_at(sampling.due_ns);
    if !tracer.is_paused()
        && sampling.paths.read(thread.posix_thread, stopped, &mut Probed::default())
    {
        let (thread, path) = (thread.number.load(Relaxed), sampling.paths.number());
        let microseconds = (ran_ns + 500) / 1000;
        queue::push(Sample { ticks, thread, path, is_blocked: false, microseconds });
    }
    Some(())
}
