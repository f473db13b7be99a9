//! Pairs the two ends of a spawn, a connect and its accept, or a join. Neither end knows who is
//! at the other, only how many there are, when the call ran, and perhaps the port.

use std::collections::BTreeMap;

use rankscope_calls::Origin;

use super::groups::{Group, Groups};

/// How far apart the wall clocks of two hosts may be.
const MAX_SKEW_NS: i128 = 10_000_000_000;

/// The local group, the kind of call, and how many like it came before.
pub type EndKey = (u32, u8, u32);

pub struct End {
    pub origin: Origin,
    pub local: Group,
    pub remote_size: usize,
    /// The hash of the port, or 0.
    pub port: u64,
    pub host: usize,
    /// The call, on the host's wall clock.
    pub during_ns: [i128; 2],
}

#[derive(Default)]
pub struct Bridges {
    waiting: BTreeMap<EndKey, End>,
    far_groups: BTreeMap<EndKey, Group>,
}

impl Bridges {
    /// The group at the other end, once [`Self::pair_up`] has decided on it.
    pub fn far_group(&mut self, key: EndKey, end: End) -> Option<Group> {
        let found = self.far_groups.get(&key).cloned();
        if found.is_none() {
            let port = end.port;
            let waiting = self.waiting.entry(key).or_insert(end);
            waiting.port = waiting.port.max(port);
        }
        found
    }

    /// Settles the closest pair, or else gives the earliest end up as leading out of the trace.
    /// Returns false if no end is waiting.
    pub fn pair_up(&mut self, groups: &mut Groups) -> bool {
        let later = |key| self.waiting.iter().filter(move |(other, _)| key < *other);
        let pairs = self.waiting.iter().flat_map(|a| later(a.0).map(move |b| (a, b)));
        let closest = pairs
            .filter(|(a, b)| a.1.fits(b.1))
            .min_by_key(|(a, b)| (a.1.during_ns[1] - b.1.during_ns[1]).abs());
        let settled = match (closest, self.waiting.iter().min_by_key(|(_, end)| end.during_ns[1])) {
            (Some((a, b)), _) => vec![(*a.0, b.1.local.clone()), (*b.0, a.1.local.clone())],
            (None, Some((key, end))) => vec![(*key, groups.outsiders(end.remote_size))],
            (None, None) => return false,
        };
        for (key, group) in settled {
            self.waiting.remove(&key);
            self.far_groups.insert(key, group);
        }
        true
    }
}

impl End {
    fn fits(&self, other: &Self) -> bool {
        use Origin::*;
        let answers = |a, b| matches!((a, b), (Spawn, Parent) | (Accept, Connect) | (Join, Join));
        let kinds = answers(self.origin, other.origin) || answers(other.origin, self.origin);
        let sizes = (self.remote_size, other.remote_size) == (other.local.len(), self.local.len());
        let ports = self.port == other.port || self.port == 0 || other.port == 0;
        let apart =
            self.during_ns[0].max(other.during_ns[0]) - self.during_ns[1].min(other.during_ns[1]);
        kinds && sizes && ports && apart <= if self.host == other.host { 0 } else { MAX_SKEW_NS }
    }
}
