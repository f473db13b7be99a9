//! Measures the processor time that the program spends between calls.

use rankscope_guest::os::clock;

/// In so short a time the thread has kept its processor, and the wall clock is finer and cheaper.
const SHORT_NS: u64 = 3_000;

struct Lap {
    cpu_clock: libc::clockid_t,
    cpu_ns: u64,
    wall_ns: u64,
}

pub struct Stopwatch {
    running: Option<Lap>,
    /// What a reading takes.
    cost_ns: u64,
}

impl Stopwatch {
    pub fn new() -> Self {
        Self { running: None, cost_ns: clock::cost_in_ticks() }
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// On the calling thread.
    pub fn start(&mut self) {
        let cpu_clock = clock::of_this_thread();
        self.running =
            Some(Lap { cpu_clock, cpu_ns: clock::nanoseconds(cpu_clock), wall_ns: clock::ticks() });
    }

    /// The time since the last reading. Any thread may ask.
    pub fn lap(&mut self, now_ns: u64) -> u64 {
        let Some(lap) = &mut self.running else { return 0 };
        let wall_ns = now_ns.saturating_sub(lap.wall_ns);
        if wall_ns < SHORT_NS {
            (lap.cpu_ns, lap.wall_ns) = (lap.cpu_ns + wall_ns, lap.wall_ns + wall_ns);
            return wall_ns;
        }
        let cpu_ns = clock::nanoseconds(lap.cpu_clock);
        let worked_ns = cpu_ns.saturating_sub(lap.cpu_ns).min(wall_ns);
        (lap.cpu_ns, lap.wall_ns) = (cpu_ns, clock::ticks());
        worked_ns
    }

    pub fn stop(&mut self, now_ns: u64) -> u64 {
        let worked_ns = self.lap(now_ns);
        self.running = None;
        worked_ns.saturating_sub(self.cost_ns)
    }
}
