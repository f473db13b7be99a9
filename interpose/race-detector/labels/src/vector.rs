//! The latest known version of each identifier.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Stamp;

/// Holds only the ranks that it has heard of, and of each only the identifiers up to the last known.
#[derive(Debug, Clone, Default)]
pub struct Vector {
    own: Vec<u32>,
    /// Changes only with messages, so copies share it until then.
    others: Option<Arc<BTreeMap<u32, Vec<u32>>>>,
    /// A mark that passes to everything that happens later.
    pub marked: bool,
}

impl Vector {
    #[inline(always)]
    pub fn version_of(&self, id: u32) -> u32 {
        self.own.get(id as usize).copied().unwrap_or(0)
    }

    /// Whether an event of this rank lies in the past that the vector describes.
    #[inline(always)]
    pub fn covers(&self, stamp: Stamp) -> bool {
        stamp.version <= self.version_of(stamp.id)
    }

    pub fn learn(&mut self, stamp: Stamp) {
        let id = stamp.id as usize;
        if self.own.len() <= id {
            self.own.resize(id + 1, 0);
        }
        self.own[id] = self.own[id].max(stamp.version);
    }

    /// Takes the element-wise maximum. Returns whether that told it anything new of its own rank.
    pub fn merge(&mut self, other: &Self) -> bool {
        self.marked |= other.marked;
        match (&mut self.others, &other.others) {
            (_, None) => {}
            (Some(ours), Some(theirs)) if Arc::ptr_eq(ours, theirs) => {}
            (Some(ours), Some(theirs)) if !includes(theirs, ours) => {
                if !includes(ours, theirs) {
                    let ours = Arc::make_mut(ours);
                    for (&rank, versions) in theirs.iter() {
                        raise(ours.entry(rank).or_default(), versions);
                    }
                }
            }
            (ours, theirs) => ours.clone_from(theirs),
        }
        raise(&mut self.own, &other.own)
    }

    /// For a message from `rank`: the mark, and then each rank's number, length and versions.
    pub fn write_words(&self, rank: u32, words: &mut Vec<u32>) {
        words.push(self.marked.into());
        let others = self.others.iter().flat_map(|others| others.iter());
        for (&rank, versions) in others.chain([(&rank, &self.own)]) {
            words.extend([rank, versions.len() as u32]);
            words.extend(versions);
        }
    }

    /// A message's vector as `rank`, its receiver, sees it.
    pub fn from_words(words: &[u32], rank: u32) -> Option<Self> {
        let (&marked, mut rest) = words.split_first()?;
        let mut ranks = BTreeMap::new();
        while let [rank, length, after @ ..] = rest {
            let (versions, after) = after.split_at_checked(*length as usize)?;
            ranks.insert(*rank, versions.to_vec());
            rest = after;
        }
        let own = ranks.remove(&rank).unwrap_or_default();
        Some(Self { own, others: Some(Arc::new(ranks)), marked: marked != 0 })
    }
}

fn includes(all: &BTreeMap<u32, Vec<u32>>, part: &BTreeMap<u32, Vec<u32>>) -> bool {
    part.iter().all(|(rank, versions)| {
        all.get(rank).is_some_and(|known| {
            known.len() >= versions.len() && known.iter().zip(versions).all(|(a, b)| a >= b)
        })
    })
}

fn raise(ours: &mut Vec<u32>, theirs: &[u32]) -> bool {
    // Without a branch and with signed numbers, so that SSE2 is enough to vectorise it.
    let mut changes = 0;
    for (ours, &theirs) in ours.iter_mut().zip(theirs) {
        let gain = theirs.wrapping_sub(*ours).cast_signed().max(0).cast_unsigned();
        changes |= gain;
        *ours += gain;
    }
    // A vector ends with a version that it knows.
    let beyond = theirs.get(ours.len()..).unwrap_or_default();
    ours.extend_from_slice(beyond);
    changes != 0 || !beyond.is_empty()
}
