//! A slow timer, off the hot path. It dates the death of a killed process, gives the collector a
//! late clock anchor, and makes the open blocks visible to other hosts.

use std::thread::sleep;
use std::time::Duration;

use crate::os;
use crate::tracer::Tracer;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Without the thread, a log still holds every call; only those three things are lost.
pub fn start_heartbeat() {
    let _ = os::spawn_quiet_thread("rankscope", || {
        let mut pause = FIRST_PAUSE;
        loop {
            sleep(pause);
            let Some(tracer) = Tracer::recording() else { return };
            tracer.log.beat();
            if pause == LONGEST_PAUSE {
                tracer.log.sync();
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    });
}
