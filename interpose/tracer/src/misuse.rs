//! Logs what is wrong with calls, once for each pair of call sites. Call all of this shielded.

use std::sync::{LazyLock, Mutex};

use rankscope_guest::os::{clock, lock};
use rankscope_rawlog::definition::{CallSite, Fault, Misuse};
use rustc_hash::FxHashMap;

use crate::handles::Caller;
use crate::tracer::Tracer;

const MOST: usize = 4096;
const TOO_MANY: &str = "a rank misused MPI at over 4,096 call sites; the further ones are left out";

static FOUND: LazyLock<Mutex<FxHashMap<Finding, Misuse>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Finding {
    pub fault: Fault,
    pub call: Caller,
    pub other: Option<Caller>,
}

impl Finding {
    /// It is on its way to the disk when this returns, since MPI may abort next.
    pub fn report(self, tracer: &Tracer, text: impl FnOnce() -> String) {
        let mut found = lock(&FOUND);
        if found.len() >= MOST && !found.contains_key(&self) {
            return tracer.note(TOO_MANY);
        }
        let (id, nobody) = (found.len() as u32, CallSite { function: String::new(), site: 0 });
        let misuse = found.entry(self).or_insert_with(|| Misuse {
            id,
            fault: self.fault,
            call: self.call.into(),
            other: self.other.map_or(nobody, Into::into),
            text: text(),
            ticks: clock::ticks(),
            count: 0,
        });
        misuse.count += 1;
        if misuse.count.is_power_of_two() {
            tracer.define(misuse.clone());
            tracer.log.copy_open_blocks();
        }
    }

    /// Takes the last report back.
    pub fn withdraw(self, tracer: &Tracer) {
        if let Some(misuse) = lock(&FOUND).get_mut(&self) {
            misuse.count = misuse.count.saturating_sub(1);
            tracer.define(misuse.clone());
        }
    }
}

/// Makes the log's counts exact.
pub fn log_all(tracer: &Tracer) {
    let found = lock(&FOUND);
    let stale = found.values().filter(|misuse| !misuse.count.is_power_of_two());
    stale.for_each(|misuse| tracer.define(misuse.clone()));
}
