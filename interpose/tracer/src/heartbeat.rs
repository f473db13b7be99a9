//! A slow timer, off the hot path. It shows that the process lives, dates its death, says whether
//! it was busy, gives the collector a late clock anchor, logs the samples, and lets other hosts see
//! the open blocks.

use std::time::Duration;

use rankscope_guest::os::{background, clock};
use rankscope_job::alive::BEAT_EVERY;
use rankscope_rawlog::definition::Load;

use crate::log::COPY_EVERY;
use crate::samples;
use crate::tracer::Tracer;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const BEATS_PER_SYNC: u64 = 4;

pub fn start() {
    background::start("rankscope", || _ = Tracer::installed().and_then(beat_until_the_end));
}

fn beat_until_the_end(tracer @ Tracer { log, .. }: &Tracer) -> Option<()> {
    let read = || (clock::anchor(), clock::nanoseconds(libc::CLOCK_PROCESS_CPUTIME_ID));
    let longest_rest = if log.is_mapped() { BEAT_EVERY } else { COPY_EVERY };
    let (mut pause, mut last) = (FIRST_PAUSE, read());
    for beat in 0_u64.. {
        let mut left = pause;
        while left > longest_rest {
            background::rest(longest_rest).then(|| log.copy_open_blocks())?;
            left -= longest_rest;
        }
        background::rest(left).then_some(())?;
        let (anchor, cpu_ns) = read();
        let load = Load {
            ticks: anchor.ticks,
            cpu_ns: cpu_ns.saturating_sub(last.1),
            elapsed_ns: anchor.monotonic_ns.saturating_sub(last.0.monotonic_ns),
        };
        samples::flush(tracer);
        log.beat(Some(load)).then_some(())?;
        if beat % BEATS_PER_SYNC == 0 {
            log.sync();
        }
        (pause, last) = (BEAT_EVERY.min(pause * 2), (anchor, cpu_ns));
    }
    None
}
