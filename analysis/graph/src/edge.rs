//! Dependencies between steps. Some steps post to a gate as they begin, and others await it.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;

use super::Varints;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    LateSender,
    LateReceiver,
    WaitAtBarrier,
    WaitAtCollective,
    EarlyReduce,
    LateBroadcast,
    EarlyScan,
    WaitAtFence,
    LatePost,
    LateComplete,
    WaitAtOmpBarrier,
    IdleThread,
    WaitAtFinalize,
}

impl WaitKind {
    pub const ALL: [Self; 13] = [
        Self::LateSender,
        Self::LateReceiver,
        Self::WaitAtBarrier,
        Self::WaitAtCollective,
        Self::EarlyReduce,
        Self::LateBroadcast,
        Self::EarlyScan,
        Self::WaitAtFence,
        Self::LatePost,
        Self::LateComplete,
        Self::WaitAtOmpBarrier,
        Self::IdleThread,
        Self::WaitAtFinalize,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::LateSender => "late sender",
            Self::LateReceiver => "late receiver",
            Self::WaitAtBarrier => "wait at barrier",
            Self::WaitAtCollective => "wait at collective",
            Self::EarlyReduce => "early reduce",
            Self::LateBroadcast => "late broadcast",
            Self::EarlyScan => "early scan",
            Self::WaitAtFence => "wait at fence",
            Self::LatePost => "late post",
            Self::LateComplete => "late complete",
            Self::WaitAtOmpBarrier => "wait at OpenMP barrier",
            Self::IdleThread => "idle thread",
            Self::WaitAtFinalize => "wait at shutdown",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Gate(u64);

impl Gate {
    /// Of the message in this row of its table.
    pub fn send_of(message: u64) -> Self {
        Self(message << 2)
    }

    pub fn receive_of(message: u64) -> Self {
        Self(message << 2 | 1)
    }

    /// Only gates that are open at the same time must differ, so 52 bits are plenty.
    pub fn named(name: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        Self(hasher.finish() >> 12 << 2 | 2)
    }

    pub fn hashed(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 36) as usize
    }

    pub fn is_of_message(self) -> bool {
        self.0 & 2 == 0
    }

    /// For the gate of a receive, that of its send.
    pub fn matching_send(self) -> Option<Self> {
        (self.0 & 3 == 1).then_some(Self(self.0 - 1))
    }
}

/// A post or an await. Most are of messages, and take one word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Edge {
    /// The gate, the kind of wait plus 1, and two flags.
    head: u64,
    /// The posts that an await needs.
    pub posts: u32,
    /// For an await, all posts and awaits of the gate; 0 if it only looks, as a probe does.
    pub uses: u32,
    /// In a scan, the rank's position. Where all wait for all, 1 more than their group's number.
    pub tag: u32,
}

const GATE_SHIFT: u32 = 6;
const KIND_SHIFT: u32 = 2;
const KIND_MASK: u64 = 0xf << KIND_SHIFT;
const LOOSE: u64 = 2;
const HAS_COUNTS: u64 = 1;

impl Edge {
    #[inline(always)]
    pub fn post(gate: Gate) -> Self {
        Self { head: gate.0 << GATE_SHIFT, posts: 1, uses: 2, tag: 0 }
    }

    /// For one post, which nobody else awaits.
    #[inline(always)]
    pub fn wait(gate: Gate, kind: WaitKind) -> Self {
        Self { head: gate.0 << GATE_SHIFT | (kind as u64 + 1) << KIND_SHIFT, ..Self::post(gate) }
    }

    pub fn peek(gate: Gate, kind: WaitKind) -> Self {
        Self::wait(gate, kind).counting(1, 0, 0)
    }

    pub fn wait_for_many(gate: Gate, kind: WaitKind, posts: u32, awaits: u32) -> Self {
        Self::wait(gate, kind).counting(posts, posts.saturating_add(awaits), 0)
    }

    /// One of `members` that all wait for each other: its post, and its await.
    pub fn meeting(gate: Gate, kind: WaitKind, members: u32, group: u32) -> [Self; 2] {
        [
            Self::post(gate),
            Self::wait(gate, kind).counting(
                members,
                members.saturating_mul(2),
                group.saturating_add(1),
            ),
        ]
    }

    /// The same for a scan, in which it waits for those before its position.
    pub fn scan(gate: Gate, members: u32, position: u32) -> [Self; 2] {
        [Self::post(gate), Self::wait(gate, WaitKind::EarlyScan)]
            .map(|it| it.counting(position, members.saturating_mul(2), position))
    }

    fn counting(self, posts: u32, uses: u32, tag: u32) -> Self {
        Self { head: self.head | HAS_COUNTS, posts, uses, tag }
    }

    #[inline(always)]
    pub fn binding(self, binds: bool) -> Self {
        Self { head: self.head | if binds { 0 } else { LOOSE }, ..self }
    }

    /// Even on an ideal network, the step could not end before the posts.
    pub fn binds(&self) -> bool {
        self.head & LOOSE == 0
    }

    pub fn gate(&self) -> Gate {
        Gate(self.head >> GATE_SHIFT)
    }

    pub fn is_post(&self) -> bool {
        self.head & KIND_MASK == 0
    }

    pub fn awaits(&self) -> Option<WaitKind> {
        WaitKind::ALL
            .get((((self.head & KIND_MASK) >> KIND_SHIFT) as usize).wrapping_sub(1))
            .copied()
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Varints) {
        out.put(self.head);
        if self.head & HAS_COUNTS != 0 {
            out.put(self.posts.into());
            out.put(self.uses.into());
            out.put(self.tag.into());
        }
    }

    #[inline(always)]
    pub fn read(from: &mut Varints) -> Self {
        match from.get() {
            head if head & HAS_COUNTS == 0 => Self { head, posts: 1, uses: 2, tag: 0 },
            head => Self {
                head,
                posts: from.get() as u32,
                uses: from.get() as u32,
                tag: from.get() as u32,
            },
        }
    }
}
