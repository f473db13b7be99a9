//! The rows for what is still open where a log ends.

use rankscope_builder::matching::NONE;
use rankscope_rawlog::event::Envelope;
use rankscope_trace::Rank;
use rankscope_trace::rows::{Pending, PendingKind};

use super::requests::Open;
use crate::identity::comms::LocalHandles;

pub fn rows(rank: Rank, open: &Open, handles: &LocalHandles) -> Vec<Pending> {
    let &Open { ref work, call, awaited_by, mixed_since } = open;
    if work.may_be_over {
        return Vec::new();
    }
    let init_call = work.init_call.filter(|&call| call != NONE);
    let row = |kind| Pending {
        rank,
        call,
        kind,
        awaited_by,
        mixed_since,
        init_call,
        ..Pending::default()
    };
    let send = work.to.map(|to| addressed(row(PendingKind::Send), to, handles));
    let receive = work.receive.map(|posted| {
        let row = Pending { recv_bytes: posted.room, ..row(PendingKind::Receive) };
        addressed(row, posted.from, handles)
    });
    let comm = work.collective.as_ref().map(|collective| collective.comm);
    let collective = comm.map(|_| Pending { comm, ..row(PendingKind::Collective) });
    let rows = Vec::from_iter([send, receive, collective].into_iter().flatten());
    if rows.is_empty() { vec![row(PendingKind::Other)] } else { rows }
}

pub fn probe(rank: Rank, call: u64, from: Envelope, handles: &LocalHandles) -> Pending {
    let row = Pending { rank, call, awaited_by: Some(call), ..Pending::default() };
    addressed(Pending { kind: PendingKind::Probe, ..row }, from, handles)
}

fn addressed(
    row: Pending,
    Envelope { comm, peer, tag }: Envelope,
    handles: &LocalHandles,
) -> Pending {
    let Some(comm) = handles.comms.get(&comm) else { return row };
    Pending { peer: comm.peer_or_any(peer), tag: Some(tag), comm: Some(comm.id), ..row }
}
