//! What one thread holds, and the rules that change it.

use crate::{IDENTIFIERS, Stamp, Vector};

/// Every `stride`-th identifier from `first` on. Dealing a share out like cards, instead of cutting
/// it into blocks, keeps the identifiers in use small and the vectors short.
#[derive(Debug, Clone, Copy)]
struct Share {
    first: u32,
    stride: u32,
}

#[derive(Debug, Clone)]
pub struct DvLabel {
    id: u32,
    share: Share,
    /// Its own entry is the thread's version.
    vector: Vector,
}

impl DvLabel {
    /// For the thread that a rank starts with.
    pub fn first() -> Self {
        let share = Share { first: 0, stride: 2 };
        Self::starting(Stamp { id: 0, version: 1 }, share, Vector::default())
    }

    /// For a thread that starts after `past` with a spare identifier, which is all of its share.
    pub fn apart(stamp: Stamp, past: Vector) -> Self {
        Self::starting(stamp, Share { first: stamp.id, stride: IDENTIFIERS }, past)
    }

    fn starting(stamp: Stamp, share: Share, mut vector: Vector) -> Self {
        vector.learn(stamp);
        Self { id: stamp.id, share, vector }
    }

    /// One of the `count` children of a fork; `None` if the share has no part left for it. The
    /// parent must rest until it has received the last vectors of all.
    pub fn child(&self, index: u32, count: u32) -> Option<Self> {
        let first = index.checked_mul(self.share.stride)?.checked_add(self.share.first)?;
        let share = Share { first, stride: self.share.stride.saturating_mul(count) };
        let stamp = Stamp { id: first, version: self.vector.version_of(first).saturating_add(1) };
        (first < IDENTIFIERS).then(|| Self::starting(stamp, share, self.vector.clone()))
    }

    /// Goes on under a spare identifier, as when its own has run out of versions.
    pub fn rename(&mut self, stamp: Stamp) {
        if self.share.first % 2 == 1 {
            self.share.first = stamp.id;
        }
        self.id = stamp.id;
        self.vector.learn(stamp);
    }

    #[inline(always)]
    pub fn stamp(&self) -> Stamp {
        Stamp { id: self.id, version: self.vector.version_of(self.id) }
    }

    #[inline(always)]
    pub fn vector(&self) -> &Vector {
        &self.vector
    }

    /// Adds the thread's past to `message`. What it does next is no part of that.
    pub fn send(&mut self, message: &mut Vector) {
        message.merge(&self.vector);
        self.advance();
    }

    /// Keeps its version if the message brings no news, so that a spinning thread uses none up.
    pub fn receive(&mut self, message: &Vector) {
        if self.vector.merge(message) {
            self.advance();
        }
    }

    pub fn advance(&mut self) {
        let Stamp { id, version } = self.stamp();
        self.vector.learn(Stamp { id, version: version.saturating_add(1) });
    }
}
