//! Call-path samples. A signal takes them of [`running`] threads, and a thread of ours those of
//! [`blocked`] ones. Both leave them in the [`queue`], which the heartbeat writes to the log.

mod path;
mod queue;
pub mod threads;

mod blocked;
mod running;

use rankscope_guest::os::{background, sample_signal, sample_trigger};

pub(crate) use self::path::MPI_ENTRY;
pub(crate) use self::queue::flush;
use crate::tracer::Tracer;

/// Call it shielded, once the heartbeat's thread exists.
pub(crate) fn start(tracer: &'static Tracer) {
    if tracer.settings.sample_hz == 0 {
        return;
    }
    if let Some(version) = sample_trigger::rough_kernel() {
        return tracer.note(&format!(
            "no samples were taken: on Linux {version}, their timer could interrupt the program's system calls; `--sample 0` hides this warning"
        ));
    }
    if !sample_signal::install(running::sample) {
        return tracer.note("no samples were taken: their signal is not available");
    }
    threads::arm_all(tracer);
    background::start("rankscope-watch", blocked::watch);
}

fn period_ns(tracer: &Tracer) -> u64 {
    1_000_000_000 / u64::from(tracer.settings.sample_hz.max(1))
}
