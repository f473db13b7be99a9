//! What a rank's replay leaves for matching. Times are by the rank's own clock, in any unit.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use rankscope_trace::rows::SendMode;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::spill::Spill;
use super::spill_file::{SpillFile, Spilled};

/// For a call that did not happen, and for what was not recorded.
pub const NONE: u64 = u64::MAX;

pub mod flag {
    /// Cancelled or failed: it sent or took no message.
    pub const VOID: u32 = 1;
    pub const UNCERTAIN: u32 = 1 << 1;
    /// Posted with a wildcard.
    pub const ANY_SOURCE: u32 = 1 << 2;
    pub const ANY_TAG: u32 = 1 << 3;
    /// A status has filled in the wildcards.
    pub const RESOLVED: u32 = 1 << 4;
    /// Also of a send that was freed, since no more will be heard of it.
    pub const ENDED: u32 = 1 << 5;
    /// It came from a process outside the trace.
    pub const OUTSIDE: u32 = 1 << 6;
    /// A send whose handle others had too, so that a later call may be the one that completed it.
    pub const END_GUESSED: u32 = 1 << 7;
    /// A receive whose request was freed before it completed.
    pub const FREED: u32 = 1 << 8;
    /// A wildcard receive that took a message, though no status says which.
    pub const UNTOLD: u32 = 1 << 9;
    /// A receive whose call failed in an unknown way, so that it may have taken no message.
    pub const IN_DOUBT: u32 = 1 << 10;
    /// A wildcard receive that a process outside the trace may have answered.
    pub const OPEN_TO_OUTSIDE: u32 = 1 << 11;
}

/// Messages on one channel cannot overtake each other.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[repr(C)]
#[derive(Pod, Zeroable)]
pub struct Channel {
    /// The world rank at the other end.
    pub peer: u32,
    pub comm: u32,
    pub tag: i32,
    /// Partitioned requests match once, when they are made, so each pair has a lane of its own.
    pub lane: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SendOp {
    pub channel: Channel,
    pub time: i64,
    pub bytes: u64,
    pub call: u64,
    pub done_call: u64,
    pub flags: u32,
    /// A [`SendMode`].
    mode: u32,
    /// Its number in the trace, or [`NONE`].
    pub datatype: u64,
    pub init_call: u64,
}

impl SendOp {
    #[inline(always)]
    pub fn new(channel: Channel, time: i64, bytes: u64, call: u64, mode: SendMode) -> Self {
        Self {
            channel,
            time,
            bytes,
            call,
            done_call: NONE,
            flags: 0,
            mode: mode as u32,
            datatype: NONE,
            init_call: NONE,
        }
    }

    #[inline]
    pub fn mode(&self) -> SendMode {
        use SendMode::*;
        let modes = [Standard, Synchronous, Buffered, Ready, Partitioned];
        modes.into_iter().find(|&mode| mode as u32 == self.mode).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ReceiveOp {
    pub channel: Channel,
    pub posted: i64,
    /// Valid with [`flag::ENDED`].
    pub ended: i64,
    pub bytes: u64,
    pub call: u64,
    pub done_call: u64,
    pub flags: u32,
    /// How many calls before `call` a plain probe found its message; 0 if none did.
    pub after_probe: u32,
    /// Its number in the trace, and the most bytes that it takes; or [`NONE`].
    pub datatype: u64,
    pub room: u64,
    pub init_call: u64,
}

impl ReceiveOp {
    #[inline(always)]
    pub fn new(channel: Channel, posted: i64, call: u64, flags: u32) -> Self {
        Self {
            channel,
            posted,
            call,
            done_call: NONE,
            flags,
            datatype: NONE,
            room: NONE,
            init_call: NONE,
            ..Self::zeroed()
        }
    }

    #[inline(always)]
    pub fn end(&self) -> Option<i64> {
        (self.flags & flag::ENDED != 0).then_some(self.ended)
    }
}

/// How much of a rank's run its log holds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// Nothing is missing from its start up to the process's end, be that a kill.
    pub to_the_end: bool,
    /// So its sends have one order, whatever their tags.
    pub has_one_thread: bool,
    /// The size limit dropped what came before this time.
    pub kept_from: Option<i64>,
    /// Then, for each channel that is still in use, how many operations were dropped.
    pub sends_dropped: FxHashMap<Channel, u64>,
    pub receives_dropped: FxHashMap<Channel, u64>,
    /// The first call whose receive has no known end. It may have taken any later one's message.
    pub first_lost_receive: Option<u64>,
}

/// Those of a whole log, or of a stretch of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RankOperations {
    /// By destination, in the order of posting.
    pub(super) sends: BTreeMap<u32, Spilled<SendOp>>,
    pub(super) receives: Spilled<ReceiveOp>,
    pub(super) coverage: Coverage,
}

impl RankOperations {
    pub fn append(&mut self, later: Self) {
        later
            .sends
            .into_iter()
            .for_each(|(dst, more)| self.sends.entry(dst).or_default().append(more));
        self.receives.append(later.receives);
        self.coverage = later.coverage;
    }

    pub fn spilled_bytes(&self) -> u64 {
        self.receives.bytes() + self.sends.values().map(Spilled::bytes).sum::<u64>()
    }
}

/// One rank's operations while it is replayed.
#[derive(Clone, Default)]
pub struct Postings {
    /// Their key is their destination.
    pub sends: Spill<SendOp>,
    /// Their key is 0.
    pub receives: Spill<ReceiveOp>,
}

impl Postings {
    pub fn begin_stretch(&mut self, file: Option<&Arc<SpillFile>>) {
        self.sends.begin_stretch(file);
        self.receives.begin_stretch(file);
    }

    /// Only the last stretch's `coverage` counts.
    pub fn end_stretch(&mut self, coverage: Coverage) -> io::Result<RankOperations> {
        let receives = self.receives.end_stretch()?.remove(&0).unwrap_or_default();
        Ok(RankOperations { sends: self.sends.end_stretch()?, receives, coverage })
    }
}
