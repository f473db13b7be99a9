//! A slow timer, off the hot path. It dates the death of a killed process, says whether it was
//! busy, gives the collector a late clock anchor, and makes the open blocks visible to other hosts.

use std::thread::sleep;
use std::time::Duration;

use rankscope_rawlog::definition::Load;

use crate::os::{self, clock};
use crate::tracer::Tracer;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
/// Well below the second that Open MPI lets the other ranks live after one has died.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const BEATS_PER_SYNC: u64 = 4;

/// Without the thread, a log still holds every call; only those things are lost.
pub fn start_heartbeat() {
    let _ = os::spawn_quiet_thread("rankscope", || {
        let read = || (clock::anchor(), clock::nanoseconds(libc::CLOCK_PROCESS_CPUTIME_ID));
        let (mut pause, mut last) = (FIRST_PAUSE, read());
        for beat in 0_u64.. {
            sleep(pause);
            let Some(tracer) = Tracer::recording() else { return };
            let (anchor, cpu_ns) = read();
            let load = Load {
                ticks: anchor.ticks,
                cpu_ns: cpu_ns.saturating_sub(last.1),
                elapsed_ns: anchor.monotonic_ns.saturating_sub(last.0.monotonic_ns),
            };
            tracer.log.beat(&[anchor.clone().into(), load.into()]);
            if pause == LONGEST_PAUSE && beat % BEATS_PER_SYNC == 0 {
                tracer.log.sync();
            }
            (pause, last) = (LONGEST_PAUSE.min(pause * 2), (anchor, cpu_ns));
        }
    });
}
