//! What each blocked thread needs in order to get on.

use rankscope_calls::Class;
use rankscope_trace::rows::{ANY, Pending, PendingKind};
use rankscope_trace::{Rank, TraceError};

use super::ends::{Blocked, Ends};
use super::meetings::{Essential, Meetings};
use crate::context::Context;
use crate::leftovers::{Leftovers, Open};

/// Who could meet a need.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Partners {
    One(Rank),
    /// On this side of this communicator.
    AnyMember(u32, u32),
    /// Of this meeting.
    AllAbsent(usize),
    AnyAbsent(usize),
}

#[derive(Clone, Copy)]
pub struct Need {
    pub operation: Pending,
    pub partners: Partners,
    pub meeting: Option<usize>,
    /// The other end is posted, and only the transfer is left.
    pub is_met: bool,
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

pub struct Waits {
    /// By rank.
    all: Vec<Vec<Wait>>,
    pub meetings: Meetings,
}

impl Waits {
    pub fn of(context: &Context, ends: &Ends, leftovers: &Leftovers) -> Result<Self, TraceError> {
        let meetings = Meetings::of(context)?;
        let of_rank = |(rank, _)| {
            let wait = |blocked| Wait::of(context, blocked, leftovers.open_on(rank), &meetings);
            ends.of_rank(rank).blocked.iter().copied().map(wait).collect()
        };
        Ok(Self { all: context.ranks().map(of_rank).collect(), meetings })
    }

    pub fn of_rank(&self, rank: Rank) -> &[Wait] {
        &self.all[rank.index()]
    }
}

impl Wait {
    fn of(context: &Context, blocked: Blocked, open: &[Open], meetings: &Meetings) -> Self {
        let (call, function) = (blocked.call.call, blocked.call.function);
        let is_awaited = |it: &&Open| {
            it.row.awaited_by.is_some_and(|by| (blocked.first_call..=call).contains(&by))
        };
        let (mut needs, mut has_unknown, mut last_collective) = (Vec::new(), false, None);
        for open in open.iter().filter(is_awaited) {
            if open.row.kind != PendingKind::Collective {
                let need = Need::of_message(context, open);
                has_unknown |= need.is_none();
                needs.extend(need);
            } else if last_collective.replace(open.row.call) != Some(open.row.call) {
                let begun = meetings.begun_by((open.row.rank, open.row.call));
                has_unknown |= begun.is_empty();
                for (own, number) in begun {
                    let meeting = &meetings.all[*number];
                    let (partners, is_certain) = match meeting.essential(context, own) {
                        _ if meeting.absent.is_empty() => (None, false),
                        Essential::All => (Some(Partners::AllAbsent(*number)), true),
                        Essential::Root(root) => (Some(Partners::One(root)), true),
                        Essential::Unknown if context.comms.has_outsiders(own.comm) => {
                            (None, false)
                        }
                        Essential::Unknown => (Some(Partners::AnyAbsent(*number)), false),
                    };
                    has_unknown |= partners.is_none();
                    needs.extend(partners.map(|partners| Need {
                        operation: open.row,
                        partners,
                        meeting: Some(*number),
                        is_met: false,
                        is_certain,
                    }));
                }
            }
        }
        let knows_requests = context.meta.ranks[blocked.call.rank.index()].totals_from_ns.is_none();
        let polls_nothing =
            blocked.polls && knows_requests && !open.iter().any(|it| is_awaited(&it));
        let takes_any = match blocked.polls {
            true => {
                !function.ends_with("all")
                    || needs.iter().any(|it| it.operation.awaited_by != Some(call))
            }
            false => function.ends_with("any") || function.ends_with("some"),
        };
        let needs_all = !takes_any && needs.iter().any(|need| need.is_certain && !need.is_met);
        if needs_all {
            needs.retain(|need| need.is_certain && !need.is_met);
        } else if has_unknown
            || needs.iter().all(|need| need.is_met)
            || (takes_any && needs.iter().any(|need| need.is_met))
            || context.class(function) == Some(Class::MatchedReceive)
        {
            needs.clear();
        }
        Self { blocked, needs, needs_all, polls_nothing }
    }
}

impl Need {
    /// `None` for what the trace cannot follow.
    fn of_message(context: &Context, open: &Open) -> Option<Self> {
        let (row, comm) = (open.row, open.row.comm?);
        let (partners, is_plain) = match row.peer? {
            ANY if context.comms.has_outsiders(comm) => return None,
            ANY => (Partners::AnyMember(comm, context.comms.remote_side(comm, row.rank)), true),
            peer => {
                let peer = Rank(peer.cast_unsigned());
                context.meta.ranks.get(peer.index())?;
                (Partners::One(peer), context.has_every_call(peer))
            }
        };
        Some(Self {
            operation: row,
            partners,
            meeting: None,
            is_met: open.is_met,
            is_certain: (row.kind != PendingKind::Send || open.is_synchronous)
                && is_plain
                && context.has_every_call(row.rank),
        })
    }
}
