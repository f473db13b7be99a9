//! Whom a call on a window or a file waits for: a member that has not joined it, the holder of a
//! lock, or the other side of an epoch.

use rankscope_calls::{Class, Detail, Function};
use rankscope_trace::rows::{Call, Collective};
use rankscope_trace::{Rank, TraceError, view};
use rustc_hash::FxHashMap;

use super::ends::RankEnd;
use crate::context::Context;
use crate::epochs::{COMPLETIONS, POSTS, STARTS};

view! { OnObject of calls { rank, call, function, object, comm, duration_ns } }

/// What a window's call needs of another rank.
#[derive(Clone, Copy)]
pub enum Favour {
    /// With the call that took the lock, and its target if it has only one.
    Unlock(u64, Option<Rank>),
    Post,
    Complete,
}

/// The object unless it is a communicator, and the members' calls as if they were a collective's.
type JointCall = (Option<u32>, Vec<Collective>);

/// The calls that all of an object's members must make, and that some has not returned from.
pub fn open_joint_calls(context: &Context, ends: &[RankEnd]) -> Result<Vec<JointCall>, TraceError> {
    let is_joint = |call: &Call| context.function(call.function).is_some_and(Function::is_joint);
    let blocked =
        ends.iter().flat_map(|end| &end.blocked).map(|blocked| blocked.call).filter(is_joint);
    let mut series = FxHashMap::<_, Vec<Collective>>::from_iter(
        blocked.map(|call| ((call.object, call.comm), Vec::new())),
    );
    if series.is_empty() {
        return Ok(Vec::new());
    }
    let joint = context.called(Function::is_joint);
    context.trace.table()?.for_each(
        |&OnObject { rank, call, function, object, comm, duration_ns }| {
            if let (Some(rows), Some(comm), true) =
                (series.get_mut(&(object, comm)), comm, joint.contains(&function))
            {
                let instance = rows
                    .last()
                    .filter(|last| last.rank == rank)
                    .map_or(0, |last| last.instance + 1);
                let done_call = duration_ns.map(|_| call);
                rows.push(Collective {
                    rank,
                    comm,
                    instance,
                    function,
                    call,
                    done_call,
                    ..Collective::default()
                });
            }
        },
    )?;
    let mut open = Vec::new();
    for ((object, _), mut rows) in series {
        if rows.first().is_some_and(|row| {
            context.comms.members(row.comm).all(|(rank, _)| context.has_every_call(rank))
        }) {
            rows.sort_by_key(|row| (row.instance, row.rank));
            let instances = rows.chunk_by(|a, b| a.instance == b.instance);
            open.extend(
                instances
                    .filter(|rows| rows.iter().any(|row| row.done_call.is_none()))
                    .map(|rows| (object, rows.to_vec())),
            );
        }
    }
    Ok(open)
}

/// Of a blocked call on a window that is not joint. It needs all of them.
pub fn favours(context: &Context, ends: &[RankEnd], call: &Call) -> Vec<(Rank, Favour)> {
    let (epochs, rank) = (&context.epochs, call.rank);
    let function = context
        .function(call.function)
        .filter(|known| matches!(known.class, Class::Access(_)) && !known.is_joint());
    let own = call.object.and_then(|object| Some((object, epochs.open.get(&(object, rank))?)));
    let Some((function, (object, own))) = function.zip(own) else { return Vec::new() };
    let rounds =
        |origin, target| epochs.rounds.get(&(object, origin, target)).copied().unwrap_or_default();
    let group = |call: Option<u64>| {
        let peers = call.map_or(&[][..], |call| epochs.group((rank, call)));
        peers.iter().copied().filter(|&peer| context.has_every_call(peer))
    };
    if matches!(function.detail, Detail::WinWait | Detail::WinTest) {
        let late = group(own.post)
            .filter(|&origin| rounds(origin, rank)[COMPLETIONS] < rounds(origin, rank)[POSTS]);
        return late.map(|origin| (origin, Favour::Complete)).collect();
    }
    let late = group(own.start)
        .filter(|&target| rounds(rank, target)[POSTS] < rounds(rank, target)[STARTS]);
    let mut favours = Vec::from_iter(late.map(|target| (target, Favour::Post)));
    let target_of = |call: &Call| call.peer.map(|peer| Rank(peer.cast_unsigned()));
    let meet = |a: Option<Rank>, b: Option<Rank>| a.zip(b).is_none_or(|(a, b)| a == b);
    for (&(_, holder), theirs) in epochs
        .open
        .range((object, Rank(0))..=(object, Rank(u32::MAX)))
        .filter(|((_, other), _)| *other != rank)
    {
        // One that waits at the same target may not have got its lock either.
        let waits_at = |target| {
            let mut blocked = ends[holder.index()].blocked.iter().filter(|blocked| !blocked.polls);
            let is_passive = |call: &Call| {
                context.function(call.function).is_some_and(|known| !known.is_joint())
            };
            blocked.any(|blocked| {
                blocked.call.object == Some(object)
                    && is_passive(&blocked.call)
                    && meet(target_of(&blocked.call), target)
            })
        };
        for (&wanted, lock) in
            own.locks.iter().filter(|(wanted, _)| meet(**wanted, target_of(call)))
        {
            let held = theirs.locks.iter().filter(|(held, other)| {
                meet(**held, wanted) && (lock.is_exclusive || other.is_exclusive)
            });
            let mut held = held
                .map(|(&held, other)| (other.call, held.or(wanted)))
                .filter(|&(_, target)| !waits_at(target));
            favours
                .extend(held.next().map(|(call, target)| (holder, Favour::Unlock(call, target))));
        }
    }
    favours
}
