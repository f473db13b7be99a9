//! The samples, as the functions that computation is coloured by, and as the path under the cursor.

use rankscope_query::{Lane, Window};
use rankscope_trace::rows::{Frame, FrameKind, Sample, ThreadState};
use rankscope_trace::{CallTree, Name, Table, Trace};
use rustc_hash::FxHashMap;

use crate::Result;
use crate::cells::Stretch;
use crate::colouring::Class;
use crate::rows::Timed;
use crate::store::Store;

/// Where a thread was seen.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sighting {
    pub time_ns: i64,
    pub is_blocked: bool,
    /// Innermost first.
    pub path: Vec<Frame>,
}

pub struct Samples {
    pub table: Table<Sample>,
    store: Store<Sample>,
    tree: CallTree,
    /// Each name once.
    pub functions: Vec<Name>,
    /// For each frame outside MPI, its place in `functions`.
    numbers: Vec<Option<u32>>,
    /// By rank. Later samples were added up, and so have no time of their own.
    totals_from_ns: Vec<Option<i64>>,
}

impl Samples {
    pub fn open(trace: &Trace) -> Result<Self> {
        let (table, tree, ranks) = (trace.table()?, CallTree::of(trace)?, &trace.meta().ranks);
        let (mut functions, mut known) = (Vec::new(), FxHashMap::default());
        let mut number = |function| {
            *known.entry(function).or_insert_with(|| {
                functions.push(function);
                functions.len() as u32 - 1
            })
        };
        let frames = tree.frames().iter();
        let numbers = frames.map(|it| (it.kind != FrameKind::Mpi).then(|| number(it.function)));
        Ok(Self {
            numbers: numbers.collect(),
            store: Store::of_table(&table, ranks.len(), |_: &[Sample]| ()),
            totals_from_ns: ranks.iter().map(|info| info.totals_from_ns).collect(),
            table,
            tree,
            functions,
        })
    }

    /// `None` inside MPI, where the calls themselves say more.
    fn function(&self, sample: &Sample) -> Option<u32> {
        let totals_from_ns = self.totals_from_ns.get(sample.rank.index())?;
        let is_single = totals_from_ns.is_none_or(|ns| sample.time_ns <= ns);
        self.numbers.get(sample.frame as usize)?.filter(|_| is_single)
    }

    pub fn stretches(&self, chunk: usize) -> Result<Vec<Stretch>> {
        let mut stretches = Vec::new();
        self.table.for_each_in(&self.table.chunks()[chunk], |sample| {
            let Some(function) = self.function(sample) else { return };
            let class = Class::code(function, sample.state == ThreadState::Blocked);
            stretches.push(Stretch::new(sample.rank, sample.thread, sample.extent(), class, true));
        })?;
        Ok(stretches)
    }

    /// The sample that stands for this moment.
    pub fn at(&self, lane: Lane, moment: Window) -> Result<Option<Sighting>> {
        let mut found = None;
        self.store.visit(lane.rank, moment, |sample| {
            if sample.thread == lane.thread && self.function(sample).is_some() {
                found = found.or(Some(*sample));
            }
        })?;
        Ok(found.map(|Sample { time_ns, state, frame, .. }| Sighting {
            time_ns,
            is_blocked: state == ThreadState::Blocked,
            path: self.tree.path(frame).copied().collect(),
        }))
    }
}
