//! The collectives that some rank has not completed, and who has not joined them.

use rankscope_calls::Role;
use rankscope_trace::rows::Collective;
use rankscope_trace::{Label, Rank, TraceError};
use rustc_hash::FxHashMap;

use crate::context::{CallId, Context};
use rankscope_graph::communicators::Pattern;

type Name = (u32, Option<u64>, u64);

/// One operation, as those see it who agree on its function and root.
pub struct Meeting {
    pub function: Label,
    pub comm: u32,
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
    Unknown,
}

#[derive(Default)]
pub struct Meetings {
    pub all: Vec<Meeting>,
    /// A member's own row, and the number of its meeting.
    begun_by: FxHashMap<CallId, Vec<(Collective, usize)>>,
}

fn name(row: &Collective) -> Name {
    (row.comm, row.persistent, row.instance)
}

impl Meetings {
    pub fn of(context: &Context) -> Result<Self, TraceError> {
        let (table, mut open) = (context.trace.table::<Collective>()?, FxHashMap::default());
        table.scan(Some(&["comm", "persistent", "instance", "done_call"]), |row| {
            if row.done_call.is_none() {
                open.insert(name(row), Vec::new());
            }
        })?;
        if !open.is_empty() {
            table.scan(None, |row| {
                open.get_mut(&name(row)).into_iter().for_each(|it| it.push(*row))
            })?;
        }
        let mut meetings = Self::default();
        for rows in open.values() {
            let mut numbers = FxHashMap::default();
            for row in rows.iter().filter(|row| row.done_call.is_none()) {
                let number = *numbers.entry((row.function, row.root)).or_insert_with(|| {
                    meetings.all.push(Meeting::of(context, row, rows));
                    meetings.all.len() - 1
                });
                meetings.begun_by.entry((row.rank, row.call)).or_default().push((*row, number));
            }
        }
        Ok(meetings)
    }

    pub fn begun_by(&self, call: CallId) -> &[(Collective, usize)] {
        self.begun_by.get(&call).map_or(&[], Vec::as_slice)
    }
}

impl Meeting {
    fn of(context: &Context, own: &Collective, rows: &[Collective]) -> Self {
        let agrees = |row: &Collective| {
            row.function == own.function && row.root.zip(own.root).is_none_or(|(a, b)| a == b)
        };
        let (present, others): (Vec<_>, Vec<_>) = rows.iter().copied().partition(agrees);
        let mut absent: Vec<_> = (context.comms.members(own.comm).map(|(rank, _)| rank))
            .filter(|rank| present.binary_search_by_key(rank, |row| row.rank).is_err())
            .collect();
        absent.sort_unstable();
        Self {
            function: own.function,
            comm: own.comm,
            root: own.root,
            is_plain: absent.iter().all(|&rank| context.has_every_call(rank))
                && !context.comms.is_inter(own.comm),
            present: present.len(),
            absent,
            others,
        }
    }

    pub fn essential(&self, context: &Context, own: &Collective) -> Essential {
        let Some(function) = context.function(self.function).filter(|_| self.is_plain) else {
            return Essential::Unknown;
        };
        let gets_from_each = own.bytes_received > 0 && !function.has(Role::RecvCounts);
        match (context.comms.pattern(self.function), self.root) {
            (Some(Pattern::AllForAll(_)), _) if gets_from_each || !function.moves_data() => {
                Essential::All
            }
            (Some(Pattern::RootForAll), _) if gets_from_each => Essential::All,
            (Some(Pattern::AllForRoot), Some(root))
                if own.bytes_received > 0 && self.absent.binary_search(&root).is_ok() =>
            {
                Essential::Root(root)
            }
            _ => Essential::Unknown,
        }
    }
}
