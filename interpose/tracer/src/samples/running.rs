//! The sample that a signal takes of its own thread.
//!
//! The handler may have interrupted `malloc` or the loader, so it takes only locks under which no
//! thread ever calls those: the heap's, and those of this folder and of `numbers`.

use std::panic;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_guest::memory::Probed;
use rankscope_guest::os::clock;
use rankscope_guest::os::sample_trigger::tick_ns;
use rankscope_guest::unwind::Stopped;
use rankscope_rawlog::sample::Sample;

use super::threads::{self, random_below};
use super::{period_ns, queue};
use crate::tracer::Tracer;

/// A thread's age is at least so many of its intervals.
const YOUTH: u64 = 8;

pub fn sample(stopped: Stopped) {
    let _ = panic::catch_unwind(|| try_sample(stopped));
}

fn try_sample(stopped: Stopped) -> Option<()> {
    let (ticks, thread) = (clock::ticks(), threads::current()?);
    // A panic has poisoned the lock, or the thread that starts MPI is still arming this one.
    let sampling = &mut *thread.sampling.try_lock().ok()?;
    let Some(tracer) = Tracer::recording() else { return sampling.trigger.take().map(drop) };
    let (now_ns, period_ns) = (clock::nanoseconds(thread.clock), period_ns(tracer));
    (now_ns >= sampling.rest_until_ns).then_some(())?;
    let ran_ns = now_ns.saturating_sub(std::mem::replace(&mut sampling.last_ns, now_ns));
    let ran_ns = sampling.due_ns.map_or_else(|| ran_ns.max(tick_ns().min(period_ns)), |_| ran_ns);
    // The time after a thread's last sample is lost, so a young thread's come sooner.
    let mean_ns = period_ns.min(now_ns / YOUTH);
    // At uneven intervals, or a loop could run in step with them.
    let due_ns = sampling.due_ns.unwrap_or(now_ns) + mean_ns / 2 + random_below(mean_ns);
    sampling.trigger.as_ref()?.fire_after(*sampling.due_ns.insert(due_ns.max(now_ns + 1)) - now_ns);
    if !tracer.is_paused()
        && sampling.paths.read(thread.posix_thread, stopped, &mut Probed::default())
    {
        let (thread, path) = (thread.number.load(Relaxed), sampling.paths.number());
        let microseconds = (ran_ns + 500) / 1000;
        queue::push(Sample { ticks, thread, path, is_blocked: false, microseconds });
    }
    // If a sample took longer than the period, the program would never get on.
    let end_ns = clock::nanoseconds(thread.clock);
    sampling.rest_until_ns = end_ns + 2 * end_ns.saturating_sub(now_ns);
    Some(())
}
