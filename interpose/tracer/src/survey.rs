//! Logs what may explain waits for a processor: at the end, and each time that the run's age has
//! doubled, for a job that gets killed. The program's own threads do it, since a file that another
//! thread opens could take a descriptor's number from under them. Call these shielded.

use std::sync::Mutex;

use rankscope_guest::os::{clock, lock};
use rankscope_job::processors::{Clocks, Survey};

use crate::tracer::Tracer;

const FIRST_AFTER_NS: u64 = 100_000_000;

struct Schedule {
    survey: Survey,
    began_ns: u64,
    due_ns: u64,
}

static SCHEDULE: Mutex<Option<Schedule>> = Mutex::new(None);

fn now() -> Clocks {
    let clocks = [libc::CLOCK_MONOTONIC, libc::CLOCK_PROCESS_CPUTIME_ID];
    let [wall_ns, cpu_ns] = clocks.map(clock::nanoseconds);
    Clocks { wall_ns, cpu_ns }
}

pub fn begin() {
    lock(&SCHEDULE).get_or_insert_with(|| {
        let now = now();
        let (began_ns, due_ns) = (now.wall_ns, now.wall_ns + FIRST_AFTER_NS);
        Schedule { survey: Survey::begin(now), began_ns, due_ns }
    });
}

pub fn log_if_due(tracer: &Tracer, now_ns: u64) {
    // A profile must not grow. And the thread that holds the lock may be waiting for a processor.
    if !tracer.settings.profile
        && let Ok(Some(schedule)) = SCHEDULE.try_lock().as_deref_mut()
        && now_ns >= schedule.due_ns
    {
        schedule.due_ns = now_ns + (now_ns - schedule.began_ns);
        schedule.log(tracer);
    }
}

pub fn log(tracer: &Tracer) {
    lock(&SCHEDULE).iter_mut().for_each(|schedule| schedule.log(tracer));
}

impl Schedule {
    fn log(&mut self, tracer: &Tracer) {
        self.survey.so_far(now()).into_iter().for_each(|processors| tracer.define(processors));
    }
}
