//! The signals so far of the sync points that are open.

use rankscope_graph::tracks::{Among, Dependency, SyncPoint};
use rustc_hash::FxHashMap;

const SLOTS_PER_TRACK: usize = 16;

#[derive(Clone, Copy)]
pub struct Signal {
    pub track: u32,
    /// For [`Among::Ordered`].
    pub position: u32,
    pub time_ns: i64,
    /// The follower's.
    pub clock: i64,
}

const NO_SIGNAL: Signal = Signal { track: 0, position: 0, time_ns: i64::MIN, clock: i64::MIN };

impl Signal {
    fn joined(self, other: Self) -> Self {
        let later = if other.time_ns > self.time_ns { other } else { self };
        Self { clock: self.clock.max(other.clock), ..later }
    }
}

/// A sync point that is not a message's.
struct Group {
    signals: Vec<Signal>,
    latest: Signal,
    used: u32,
    /// Only waits know it.
    uses: u32,
}

impl Group {
    fn joined_until(&self, among: Among, end_ns: i64) -> Signal {
        let below = match among {
            Among::Ordered(position) => position,
            _ if self.latest.time_ns <= end_ns => return self.latest,
            _ => u32::MAX,
        };
        let counts = |signal: &Signal| signal.time_ns <= end_ns && signal.position < below;
        self.signals.iter().copied().filter(counts).fold(NO_SIGNAL, Signal::joined)
    }
}

/// That of a message holds its signal, or [`NO_SIGNAL`] once the wait has passed without it.
#[derive(Clone, Copy)]
struct Slot {
    sync: Option<SyncPoint>,
    signal: Signal,
    /// How many sync points of this slot are in the overflow.
    overflown: u32,
}

pub struct Signals {
    /// Each sync point lives briefly, which a plain table bears better than a map.
    slots: Vec<Slot>,
    overflow: FxHashMap<SyncPoint, Signal>,
    groups: FxHashMap<SyncPoint, Group>,
}

impl Signals {
    pub fn new(tracks: usize) -> Self {
        let count = (SLOTS_PER_TRACK * tracks.max(16)).next_power_of_two();
        let slots = vec![Slot { sync: None, signal: NO_SIGNAL, overflown: 0 }; count];
        Self { slots, overflow: FxHashMap::default(), groups: FxHashMap::default() }
    }

    #[inline(always)]
    fn find(&self, sync: SyncPoint) -> Option<Signal> {
        match &self.slots[sync.hashed() & (self.slots.len() - 1)] {
            slot if slot.sync == Some(sync) => Some(slot.signal),
            slot if slot.overflown > 0 => self.overflow.get(&sync).copied(),
            _ => None,
        }
    }

    /// The first of a message's two uses leaves `signal`, and the second takes what the first left.
    #[inline(always)]
    fn swap(&mut self, sync: SyncPoint, signal: Signal) -> Signal {
        let at = sync.hashed() & (self.slots.len() - 1);
        let slot = &mut self.slots[at];
        if slot.sync == Some(sync) {
            slot.sync = None;
            return slot.signal;
        }
        if slot.overflown > 0
            && let Some(left) = self.overflow.remove(&sync)
        {
            slot.overflown -= 1;
            return left;
        }
        if slot.sync.is_none() {
            (slot.sync, slot.signal) = (Some(sync), signal);
        } else {
            slot.overflown += 1;
            self.overflow.insert(sync, signal);
        }
        NO_SIGNAL
    }

    #[inline(always)]
    pub fn add(&mut self, end: &Dependency, signal: Signal) {
        if end.sync().is_of_message() {
            self.swap(end.sync(), signal);
        } else {
            let position = if let Among::Ordered(position) = end.among { position } else { 0 };
            self.use_group(end.sync(), |group| {
                group.signals.push(Signal { position, ..signal });
                group.latest = group.latest.joined(signal);
            });
        }
    }

    #[inline(always)]
    pub fn are_all_there(&self, wait: &Dependency) -> bool {
        if wait.sync().is_of_message() {
            return self.find(wait.sync()).is_some();
        }
        let signals = self.groups.get(&wait.sync()).map_or(&[][..], |group| &group.signals);
        let present = match wait.among {
            Among::Ordered(own) => signals.iter().filter(|signal| signal.position < own).count(),
            _ => signals.len(),
        };
        present >= wait.signals as usize
    }

    /// The signals until `end_ns`, joined.
    #[inline(always)]
    pub fn pass(&mut self, wait: &Dependency, end_ns: i64) -> Signal {
        let sync = wait.sync();
        let joined = |group: &Group| group.joined_until(wait.among, end_ns);
        let signal = match (sync.is_of_message(), wait.uses) {
            (true, 0) => self.find(sync).unwrap_or(NO_SIGNAL),
            (true, _) => self.swap(sync, NO_SIGNAL),
            (false, 0) => self.groups.get(&sync).map_or(NO_SIGNAL, joined),
            (false, uses) => self.use_group(sync, |group| {
                group.uses = uses;
                joined(group)
            }),
        };
        if signal.time_ns <= end_ns { signal } else { NO_SIGNAL }
    }

    fn use_group<T>(&mut self, sync: SyncPoint, visit: impl FnOnce(&mut Group) -> T) -> T {
        let new = || Group { signals: Vec::new(), latest: NO_SIGNAL, used: 0, uses: u32::MAX };
        let group = self.groups.entry(sync).or_insert_with(new);
        let result = visit(group);
        group.used += 1;
        if group.used >= group.uses {
            self.groups.remove(&sync);
        }
        result
    }
}
