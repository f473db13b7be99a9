//! The collectives that some rank has not completed, and who has not joined them.

use rankscope_calls::Role;
use rankscope_graph::CallId;
use rankscope_graph::rules::Pattern;
use rankscope_trace::rows::Collective;
use rankscope_trace::{Name, Rank, TraceError, view};
use rustc_hash::FxHashMap;

use super::ends::RankEnd;
use super::objects::open_joint_calls;
use crate::context::Context;
use crate::words::distinct;

view! { Progress of collectives { comm, persistent, instance, done_call } }

/// One operation, as those see it who agree on its function and root.
pub struct OpenCollective {
    pub function: Name,
    pub comm: u32,
    pub instance: u64,
    /// The window or file, if it is a call on one.
    pub object: Option<u32>,
    pub root: Option<Rank>,
    pub present: usize,
    /// In order.
    pub absent: Vec<Rank>,
    /// The calls that some of those made in its place.
    pub others: Vec<Collective>,
    /// Nothing that the absent did is hidden.
    is_plain: bool,
}

/// Which of the absent a member cannot do without, whatever the algorithm.
pub enum Essential {
    All,
    Root(Rank),
}

#[derive(Default)]
pub struct OpenCollectives {
    pub all: Vec<OpenCollective>,
    /// A member's own row, and the number of its collective.
    pub begun_by: FxHashMap<CallId, Vec<(Collective, usize)>>,
}

impl OpenCollectives {
    pub fn of(context: &Context, ends: &[RankEnd]) -> Result<Self, TraceError> {
        let name = |row: &Progress| (row.comm, row.persistent, row.instance);
        let table = context.trace.table::<Collective>()?;
        let mut open = FxHashMap::default();
        table.view().for_each(|row: &Progress| {
            if row.done_call.is_none() {
                open.insert(name(row), Vec::new());
            }
        })?;
        if !open.is_empty() {
            table.for_each(|row| {
                open.get_mut(&name(&row.into())).into_iter().for_each(|rows| rows.push(*row))
            })?;
        }
        let mut found = Self::default();
        let on_comms = open.into_values().map(|rows| (None, rows));
        for (object, rows) in on_comms.chain(open_joint_calls(context, ends)?) {
            let mut numbers = FxHashMap::default();
            for row in rows.iter().filter(|row| row.done_call.is_none()) {
                let number = *numbers.entry((row.function, row.root)).or_insert_with(|| {
                    found
                        .all
                        .push(OpenCollective { object, ..OpenCollective::of(context, row, &rows) });
                    found.all.len() - 1
                });
                found.begun_by.entry((row.rank, row.call)).or_default().push((*row, number));
            }
        }
        Ok(found)
    }
}

impl OpenCollective {
    fn of(context: &Context, own: &Collective, rows: &[Collective]) -> Self {
        let &Collective { function, comm, root, instance, .. } = own;
        let agrees = |row: &Collective| {
            row.function == function && row.root.zip(root).is_none_or(|(a, b)| a == b)
        };
        let (present, others): (Vec<_>, Vec<_>) = rows.iter().copied().partition(agrees);
        let mut absent = distinct(context.comms.members(comm).map(|(rank, _)| rank));
        absent.retain(|rank| present.binary_search_by_key(rank, |row| row.rank).is_err());
        let is_plain = absent.iter().all(|&rank| context.has_every_call(rank))
            && !context.comms.is_inter(comm);
        Self {
            function,
            comm,
            instance,
            object: None,
            root,
            is_plain,
            present: present.len(),
            absent,
            others,
        }
    }

    /// `None` if the trace cannot tell.
    pub fn essential(&self, context: &Context, own: &Collective) -> Option<Essential> {
        let function = context.function(self.function).filter(|_| self.is_plain)?;
        let gets_from_each = own.bytes_received > 0 && !function.has(Role::RecvCounts);
        let is_absent = |root: &Rank| self.absent.binary_search(root).is_ok();
        match context.pattern(self.function, self.comm)? {
            Pattern::AllForAll(_) if !function.moves_data() => Some(Essential::All),
            Pattern::AllForAll(_) | Pattern::RootForAll if gets_from_each => Some(Essential::All),
            Pattern::AllForRoot if own.bytes_received > 0 => {
                self.root.filter(is_absent).map(Essential::Root)
            }
            _ => None,
        }
    }
}
