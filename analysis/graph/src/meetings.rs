//! The edges of a collective.

use rankscope_trace::rows::Collective;

use super::WaitKind;
use super::edge::{Edge, Gate};
use super::links::Sorter;
use crate::communicators::{Communicators, Pattern};

pub fn link(communicators: &Communicators, row: &Collective, sorter: &mut Sorter) {
    let (Some(pattern), size @ 2..) =
        (communicators.pattern(row.function), communicators.size(row.comm))
    else {
        return;
    };
    let mut add = |edge: Edge| {
        let call = if edge.is_post() { Some(row.call) } else { row.done_call };
        call.into_iter().for_each(|call| sorter.add(row.rank, call, edge));
    };
    let name = (row.comm, row.persistent, row.instance);
    let (gate, is_root) = (Gate::named(name), row.root == Some(row.rank));
    // With large messages, or inside a tree, any member can hold up any other.
    if matches!(pattern, Pattern::RootForAll | Pattern::AllForRoot) {
        let gate = Gate::named((name, "any"));
        add(Edge::post(gate));
        add(Edge::wait_for_many(gate, WaitKind::WaitAtCollective, size, size).binding(false));
    }
    match pattern {
        Pattern::AllForAll(kind) => {
            Edge::meeting(gate, kind, size, row.comm).into_iter().for_each(add)
        }
        Pattern::RootForAll if is_root => {
            add(Edge::wait_for_many(gate, WaitKind::EarlyReduce, size - 1, 1))
        }
        Pattern::AllForRoot if !is_root => {
            add(Edge::wait_for_many(gate, WaitKind::LateBroadcast, 1, size - 1))
        }
        Pattern::RootForAll | Pattern::AllForRoot => add(Edge::post(gate)),
        Pattern::ForLowerRanks => {
            Edge::scan(gate, size, communicators.position(row.comm, row.rank).unwrap_or(0))
                .into_iter()
                .for_each(add);
        }
        Pattern::ForNeighbours => {
            let peers = |outgoing| communicators.neighbours(row.comm, row.rank, outgoing);
            peers(true).iter().for_each(|&peer| add(Edge::post(Gate::named((name, peer)))));
            if let sources @ 1.. = peers(false).len() as u32 {
                add(Edge::wait_for_many(
                    Gate::named((name, row.rank)),
                    WaitKind::WaitAtCollective,
                    sources,
                    1,
                ));
            }
        }
    }
}
