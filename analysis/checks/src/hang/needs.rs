//! What each blocked thread needs in order to get on.

use rankscope_calls::{Class, Detail, Function};
use rankscope_trace::rows::{ANY, Collective, Pending, PendingKind};
use rankscope_trace::{Rank, TraceError};

use super::collectives::{Essential, OpenCollectives};
use super::ends::{self, Blocked, RankEnd};
use super::objects::{Favour, favours};
use crate::context::Context;
use crate::pending::Open;

/// Who could meet a need.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Partners {
    One(Rank),
    /// On this side of this communicator.
    AnyMember(u32, u32),
    /// Of this collective.
    AllAbsent(usize),
    AnyAbsent(usize),
}

#[derive(Clone, Copy)]
pub struct Need {
    pub operation: Pending,
    pub partners: Partners,
    pub collective: Option<usize>,
    pub favour: Option<Favour>,
    /// The other end is posted, and only the transfer is left.
    is_met: bool,
    /// False if buffering or the collective's algorithm may have let the operation end unseen.
    is_certain: bool,
}

pub struct Wait {
    pub blocked: Blocked,
    /// Empty if the thread may get on for all we know, and in `MPI_Finalize`.
    pub needs: Vec<Need>,
    pub needs_all: bool,
    /// It polls null or inactive requests, as a loop does that has other work.
    pub polls_nothing: bool,
}

/// The state of a run where its logs end.
pub struct Hang<'a> {
    pub context: &'a Context<'a>,
    ranks: Vec<(RankEnd, Vec<Wait>)>,
    pub collectives: OpenCollectives,
}

impl<'a> Hang<'a> {
    pub fn of(context: &'a Context) -> Result<Self, TraceError> {
        let ends = ends::read(context)?;
        let collectives = OpenCollectives::of(context, &ends)?;
        let wait = |&blocked| Wait::of(context, blocked, &collectives, &ends);
        let waits = Vec::from_iter(ends.iter().map(|end| end.blocked.iter().map(wait).collect()));
        Ok(Self { context, ranks: ends.into_iter().zip(waits).collect(), collectives })
    }

    pub fn end(&self, rank: Rank) -> &RankEnd {
        &self.ranks[rank.index()].0
    }

    pub fn waits(&self, rank: Rank) -> &[Wait] {
        &self.ranks[rank.index()].1
    }
}

impl Wait {
    fn of(
        context: &Context,
        blocked: Blocked,
        collectives: &OpenCollectives,
        ends: &[RankEnd],
    ) -> Self {
        let call = &blocked.call;
        let is_awaited = |by| (blocked.first_call..=call.call).contains(&by);
        let open = context.pending.open_on(call.rank).iter();
        let awaited =
            Vec::from_iter(open.filter(|open| open.row.awaited_by.is_some_and(is_awaited)));
        // `None` for what the trace cannot follow.
        let mut needs = Vec::new();
        let mut last_collective = None;
        for open @ Open { row, .. } in &awaited {
            if row.kind != PendingKind::Collective {
                needs.push(Need::of_message(context, open));
            } else if last_collective.replace(row.call) != Some(row.call) {
                let need = |part| Need::of_collective(context, collectives, *row, part);
                match collectives.begun_by.get(&(row.rank, row.call)) {
                    Some(parts) => needs.extend(parts.iter().map(need)),
                    None => needs.push(None),
                }
            }
        }
        let is_on_object = awaited.is_empty()
            && (call.object.is_some() || context.class(call.function) == Some(Class::FreeComm));
        if is_on_object
            && (!blocked.polls || context.function(call.function).is_some_and(Function::is_poll))
        {
            let operation = Pending {
                rank: call.rank,
                call: call.call,
                comm: call.comm,
                awaited_by: Some(call.call),
                ..Pending::default()
            };
            let parts = collectives.begun_by.get(&(call.rank, call.call)).into_iter().flatten();
            needs.extend(
                parts.map(|part| Need::of_collective(context, collectives, operation, part)),
            );
            needs.extend(favours(context, ends, call).into_iter().map(|(rank, favour)| {
                let (partners, favour) = (Partners::One(rank), Some(favour));
                Some(Need {
                    operation,
                    partners,
                    collective: None,
                    favour,
                    is_met: false,
                    is_certain: true,
                })
            }));
        }
        let has_unknown = needs.iter().any(Option::is_none);
        let mut needs: Vec<_> = needs.into_iter().flatten().collect();
        let knows_requests = context.info(call.rank).totals_from_ns.is_none();
        let polls_nothing = blocked.polls && knows_requests && awaited.is_empty() && !is_on_object;
        let function = context.function(call.function);
        let takes_any = if blocked.polls && !is_on_object {
            function.is_none_or(|function| function.detail != Detail::AllOf)
                || needs.iter().any(|need| need.operation.awaited_by != Some(call.call))
        } else {
            function.is_some_and(|function| function.takes_any())
        };
        let needs_all = !takes_any && needs.iter().any(|need| need.is_certain && !need.is_met);
        if needs_all {
            needs.retain(|need| need.is_certain && !need.is_met);
        } else if has_unknown
            || needs.iter().all(|need| need.is_met)
            || (takes_any && needs.iter().any(|need| need.is_met))
            || context.class(call.function) == Some(Class::MatchedReceive)
        {
            needs.clear();
        }
        Self { blocked, needs, needs_all, polls_nothing }
    }

    pub fn unmet(&self) -> impl Iterator<Item = &Need> {
        self.needs.iter().filter(|need| !need.is_met)
    }
}

impl Need {
    fn of_message(context: &Context, &Open { row, is_met, is_synchronous }: &Open) -> Option<Self> {
        let comm = row.comm?;
        let (partners, is_plain) = match row.peer? {
            ANY if context.comms.has_outsiders(comm) => return None,
            ANY => (Partners::AnyMember(comm, context.comms.remote_side(comm, row.rank)), true),
            peer => {
                let peer = Rank(peer.cast_unsigned());
                (Partners::One(peer), context.meta.ranks.get(peer.index())?.has_every_call)
            }
        };
        let must_wait = row.kind != PendingKind::Send || is_synchronous;
        let is_certain = must_wait && is_plain && context.has_every_call(row.rank);
        Some(Self { operation: row, partners, collective: None, favour: None, is_met, is_certain })
    }

    fn of_collective(
        context: &Context,
        collectives: &OpenCollectives,
        operation: Pending,
        &(own, number): &(Collective, usize),
    ) -> Option<Self> {
        let collective = Some(&collectives.all[number]).filter(|open| !open.absent.is_empty())?;
        let (partners, is_certain) = match collective.essential(context, &own) {
            Some(Essential::All) => (Partners::AllAbsent(number), true),
            Some(Essential::Root(root)) => (Partners::One(root), true),
            None if context.comms.has_outsiders(own.comm) => return None,
            None => (Partners::AnyAbsent(number), false),
        };
        Some(Self {
            operation,
            partners,
            collective: Some(number),
            favour: None,
            is_met: false,
            is_certain,
        })
    }
}
