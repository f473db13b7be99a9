//! The rows for what is still open where a log ends.

use rankscope_rawlog::event::{ANY, Envelope};
use rankscope_trace::Rank;
use rankscope_trace::rows::{self, Pending, PendingKind};

use super::requests::Open;
use crate::identity::comms::LocalHandles;

pub fn rows(rank: Rank, open: &Open, handles: &LocalHandles) -> Vec<Pending> {
    let &Open { ref work, call, awaited_by, mixed_since } = open;
    let row = Pending { rank, call, awaited_by, mixed_since, ..Pending::default() };
    let send = work.to.map(|to| addressed(Pending { kind: PendingKind::Send, ..row }, to, handles));
    let receive = work
        .receive
        .map(|it| addressed(Pending { kind: PendingKind::Receive, ..row }, it.from, handles));
    let collective = work.collective.as_ref().map(|it| Pending {
        kind: PendingKind::Collective,
        comm: Some(it.comm),
        ..row
    });
    let rows = Vec::from_iter([send, receive, collective].into_iter().flatten());
    if rows.is_empty() { vec![row] } else { rows }
}

pub fn probe(rank: Rank, call: u64, from: Envelope, handles: &LocalHandles) -> Pending {
    let row = Pending {
        rank,
        call,
        kind: PendingKind::Probe,
        awaited_by: Some(call),
        ..Pending::default()
    };
    addressed(row, from, handles)
}

fn addressed(row: Pending, envelope: Envelope, handles: &LocalHandles) -> Pending {
    let Some(comm) = handles.comms.get(&envelope.comm) else { return row };
    let peer = match envelope.peer {
        ANY => Some(rows::ANY),
        peer => comm.peer(peer).map(|rank| rank.0.cast_signed()),
    };
    Pending { peer, tag: Some(envelope.tag), comm: Some(comm.id), ..row }
}
