//! The messages in flight during a window, and the two ends of one.

use rankscope_query::Window;
use rankscope_query::filter::Filter;
use rankscope_trace::Rank;
use rankscope_trace::rows::{Call, Message};
use rayon::prelude::*;

use crate::rows::Timed;
use crate::{Position, Result, Timeline};

/// A receive may be posted this many pieces before its message is sent.
const PIECES_AHEAD: usize = 3;
/// Under a filter, this many messages are looked at before it gives up.
const MOST_TESTED: usize = 1 << 20;

/// A message that was received.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flight {
    pub from: Position,
    pub to: Position,
}

impl Timeline {
    /// The messages that these ranks receive; `None` if there are more than `limit`.
    pub fn flights(
        &self,
        receivers: &[Rank],
        window: Window,
        filter: &Filter,
        limit: usize,
    ) -> Result<Option<Vec<Flight>>> {
        let (mut pieces, mut surely) = (Vec::new(), 0);
        for &rank in receivers {
            for piece in self.messages.pieces(rank)?.filter(|piece| piece.extent.overlaps(window)) {
                let inside_ns = piece.extent.intersection(window).length_ns() as f64;
                let (rows, share) = (piece.rows.len(), inside_ns / piece.extent.length_ns() as f64);
                // Messages come in bursts, so only a large part of a piece says much about their number.
                surely +=
                    if share == 1.0 { rows } else { (rows as f64 * share * share) as usize / 8 };
                pieces.push(piece);
            }
            if surely > if filter.tests_calls() { MOST_TESTED } else { limit + limit / 2 + 8 } {
                return Ok(None);
            }
        }
        let is_shown = |message: &&Message| {
            message.recv_ns.is_some()
                && message.extent().overlaps(window)
                && self.has_sender(message)
                && filter.passes_message([message.src.0, message.dst.0], message.tag, message.bytes)
        };
        let mut found = Vec::new();
        for batch in pieces.chunks(2 * rayon::current_num_threads()) {
            let read: Vec<_> = batch.par_iter().map(|piece| self.messages.rows(piece)).collect();
            for rows in read {
                found.extend(rows?.iter().filter(is_shown));
            }
            if found.len() > limit {
                return Ok(None);
            }
        }
        found.iter().map(|message| self.flight(message)).collect::<Result<_, _>>().map(Some)
    }

    /// Where the call's message was sent or received; of several received, the last to be sent.
    pub fn other_end(&self, call: &Call) -> Result<Option<Position>> {
        let number = Some(call.call);
        let is_received = |row: &Message| row.recv_call == number || row.recv_done_call == number;
        let is_sent = |row: &Message| row.src == call.rank && row.send_call == number;
        let mut incoming = None;
        let pieces = self.messages.pieces(call.rank)?;
        for (ahead, piece) in pieces.filter(|piece| piece.extent.end_ns > call.start_ns).enumerate()
        {
            if ahead < PIECES_AHEAD || piece.extent.overlaps(call.extent()) {
                let rows = self.messages.rows(piece)?;
                let own = rows.iter().filter(|row| is_received(row) && self.has_sender(row));
                incoming = own.copied().chain(incoming).max_by_key(|message| message.send_ns);
            }
        }
        if let Some(message) = incoming {
            return Ok(Some(self.flight(&message)?.from));
        }
        let mut outgoing = None;
        if let Some(peer) = call.peer.and_then(|peer| u32::try_from(peer).ok()) {
            self.messages.visit(Rank(peer), call.extent(), |message| {
                if is_sent(message) && message.recv_ns.is_some() {
                    outgoing.get_or_insert(*message);
                }
            })?;
        }
        outgoing.map(|message| Ok(self.flight(&message)?.to)).transpose()
    }

    fn has_sender(&self, message: &Message) -> bool {
        message.src.index() < self.lanes.ranks()
    }

    /// It arrives in the last moment of the call that completed its receive.
    fn flight(&self, message: &Message) -> Result<Flight> {
        let position = |rank, number: Option<u64>, time_ns| {
            let (lanes, moment) = (self.lanes.of_rank(rank), Window::lasting(time_ns, Some(1)));
            let mut thread = 0;
            if lanes.len() > 1 {
                self.calls.visit(rank, moment, |call| {
                    thread = if Some(call.call) == number { call.thread } else { thread }
                })?;
            }
            Ok(((lanes.start + thread as usize).min(lanes.end - 1), moment.start_ns))
        };
        let arrival_ns = message.recv_ns.unwrap_or(message.send_ns).saturating_sub(1);
        Ok(Flight {
            from: position(message.src, message.send_call, message.send_ns)?,
            to: position(message.dst, message.recv_done_call, arrival_ns)?,
        })
    }
}
