//! What a call begins or ends, with all that playing it needs.

use rankscope_trace::Rank;

use crate::memory::Act;
use crate::pages::End;
use crate::rules::Protocol;
use crate::tape::Varints;

const ACTS: [Act; 6] =
    [Act::Receive, Act::Send, Act::Join, Act::Arrival, Act::Leave, Act::SendDone];
const PROTOCOLS: [Protocol; 3] = [Protocol::BySize, Protocol::Eager, Protocol::Rendezvous];
/// The act, the protocol, and whether it is blocking.
const LOW_BITS: u32 = 6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TimedEnd {
    pub act: Act,
    /// Of its message or its collective, among all.
    pub number: u64,
    /// The rank at the other end; for a collective, its root, if `has_root`.
    pub peer: Rank,
    /// Of a send. For joining a collective, those that it sends and receives.
    pub bytes: [u64; 2],
    pub protocol: Protocol,
    /// The call that joins the collective leaves it too.
    pub is_blocking: bool,
    pub has_root: bool,
    /// The collective's, as [`rankscope_query::names::Names`] numbers them.
    pub function: u32,
}

impl Default for TimedEnd {
    fn default() -> Self {
        let (number, peer, bytes, is_blocking, has_root, function) = Default::default();
        Self {
            act: Act::Receive,
            number,
            peer,
            bytes,
            protocol: Protocol::BySize,
            is_blocking,
            has_root,
            function,
        }
    }
}

impl End for TimedEnd {
    /// By act.
    type Earlier = [u64; 8];

    #[inline(always)]
    fn write(&self, earlier: &mut [u64; 8], out: &mut Varints) {
        let low = self.act as u64 | (self.protocol as u64) << 3 | u64::from(self.is_blocking) << 5;
        out.put_step(self.number, &mut earlier[self.act as usize], (low, LOW_BITS));
        out.put(u64::from(self.peer.0) << 1 | u64::from(self.has_root));
        if matches!(self.act, Act::Send | Act::Join) {
            out.put(self.bytes[0]);
        }
        if self.act == Act::Join {
            out.put(self.bytes[1]);
            out.put(self.function.into());
        }
    }

    #[inline(always)]
    fn read(earlier: &mut [u64; 8], from: &mut Varints) -> Self {
        let (word, peer) = (from.get(), from.get());
        let act = ACTS[word as usize & 7];
        let sent = if matches!(act, Act::Send | Act::Join) { from.get() } else { 0 };
        let (received, function) = if act == Act::Join { (from.get(), from.get()) } else { (0, 0) };
        Self {
            act,
            number: Varints::take_step(word >> LOW_BITS, &mut earlier[act as usize]),
            peer: Rank((peer >> 1) as u32),
            bytes: [sent, received],
            protocol: PROTOCOLS[word as usize >> 3 & 3],
            is_blocking: word >> 5 & 1 == 1,
            has_root: peer & 1 == 1,
            function: function as u32,
        }
    }
}
