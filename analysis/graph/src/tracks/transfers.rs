//! The dependencies of messages and collectives.

use rankscope_trace::{Rank, TraceError, view};
use rankscope_work::Steps;

use super::dependency::{Among, Dependency, SyncPoint};
use crate::loader::Loader;
use crate::pages::{self, Pages};
use crate::rules::{Pattern, Protocol};
use crate::wait_kind::WaitKind;

/// From this size on, a send on the ideal network waits for its receive, as in BSC's tools.
const EAGER_LIMIT: u64 = 32 << 10;

view! {
    Transfer of messages {
        src, dst, bytes, mode, send_call, send_done_call, recv_call, recv_done_call, probe_call
    }
}

view! { Part of collectives { rank, comm, persistent, instance, function, call, done_call, root } }

type Sorter = pages::Sorter<Dependency>;

pub fn sorted(loader: &Loader, steps: &Steps) -> Result<Pages, TraceError> {
    Pages::sort(loader.trace, steps, add_message, |sorter, part| add_part(loader, sorter, part))
}

/// For so many members of a communicator, which all wait for each other.
pub fn among(loader: &Loader, comm: u32, members: u32) -> Among {
    if members as usize == loader.meta.ranks.len() { Among::AllRanks } else { Among::Group(comm) }
}

#[inline(always)]
fn add_message(sorter: &mut Sorter, number: u64, message: &Transfer) {
    let &Transfer { src, dst, send_call, send_done_call, recv_call, recv_done_call, .. } = message;
    let (Some(send), Some(receive), Some(received)) = (send_call, recv_call, recv_done_call) else {
        return;
    };
    let (sent, posted) = (SyncPoint::send_of(number), SyncPoint::receive_of(number));
    let binds = send_done_call.is_some()
        && Protocol::of_message(message.mode).waits_for_receive(message.bytes < EAGER_LIMIT);
    let completion = Dependency::wait(posted, WaitKind::LateReceiver).binding(binds);
    sorter.add(src, send, Dependency::signal(sent));
    sorter.add(src, send_done_call.unwrap_or(send), completion);
    sorter.add(dst, receive, Dependency::signal(posted));
    sorter.add(dst, received, Dependency::wait(sent, WaitKind::LateSender));
    if let Some(probe) = message.probe_call {
        sorter.add(dst, probe, Dependency::peek(sent, WaitKind::LateSender));
    }
}

fn add_part(loader: &Loader, sorter: &mut Sorter, part: &Part) {
    use Dependency as End;
    let (comms, &Part { rank, comm, root, .. }) = (&loader.comms, part);
    let (Some(pattern), size @ 2..) = (loader.pattern(part.function, comm), comms.size(comm))
    else {
        return;
    };
    let mut add = |end: End| {
        let call = if end.is_signal() { Some(part.call) } else { part.done_call };
        call.into_iter().for_each(|call| sorter.add(rank, call, end));
    };
    let named = |role: u64| SyncPoint::numbered((comm, part.persistent, role), part.instance);
    // The roles below these two are a group's or a rank's.
    let sync = named(u64::MAX);
    // With large messages, or inside a tree, any member can hold up any other.
    let mut add_loose = |kind| {
        let sync = named(u64::MAX - 1);
        add(End::signal(sync));
        add(End::wait_for_many(sync, kind, size, size).binding(false));
    };
    match pattern {
        Pattern::AllForAll(kind) => {
            End::mutual(sync, kind, size, among(loader, comm, size)).into_iter().for_each(add)
        }
        Pattern::ForRemoteGroup(kind) => {
            add_loose(kind);
            let remote = comms.remote_side(comm, rank);
            let signals = comms.group_sizes(comm)[remote as usize];
            add(End::signal(named((1 - remote).into())));
            add(End::wait_for_many(named(remote.into()), kind, signals, size - signals));
        }
        Pattern::RootForAll | Pattern::AllForRoot => {
            add_loose(WaitKind::WaitAtCollective);
            let others = match root {
                _ if !comms.is_inter(comm) => size - 1,
                Some(root) => comms.group_sizes(comm)[comms.remote_side(comm, root) as usize],
                None => return,
            };
            add(match (pattern, root == Some(rank)) {
                (Pattern::RootForAll, true) => {
                    End::wait_for_many(sync, WaitKind::EarlyReduce, others, 1)
                }
                (Pattern::AllForRoot, false) => {
                    End::wait_for_many(sync, WaitKind::LateBroadcast, 1, others)
                }
                _ => End::signal(sync),
            });
        }
        Pattern::ForLowerRanks => {
            let among = Among::Ordered(comms.position(comm, rank).unwrap_or(0));
            End::mutual(sync, WaitKind::EarlyScan, size, among).into_iter().for_each(add);
        }
        Pattern::ForNeighbours => {
            let at = |rank: Rank| named(rank.0.into());
            comms.neighbours(comm, rank, true).iter().for_each(|&peer| add(End::signal(at(peer))));
            if let sources @ 1.. = comms.neighbours(comm, rank, false).len() as u32 {
                add(End::wait_for_many(at(rank), WaitKind::WaitAtCollective, sources, 1));
            }
        }
    }
}
