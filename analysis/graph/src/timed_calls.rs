//! Each call with its times, and what those depend on.

use rankscope_calls::Class;
use rankscope_trace::{Category, Function, Meta, Name, TraceError, view};
use rustc_hash::FxHashMap;

use crate::loader::Loader;

view! {
    pub TimedRow of calls {
        rank, call, thread, function, start_ns, duration_ns, span_ns, count, depth, cpu_ns, site
    } with end_ns, computing_ns
}

/// What a call's time depends on, besides its dependencies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CallKind {
    Init,
    Finalize,
    /// The processor.
    Local,
    /// Nothing that the trace shows.
    Fixed,
    Poll,
    /// It lies inside another call.
    Nested,
}

#[derive(Clone, Copy)]
pub struct TimedCall {
    pub thread: u32,
    pub kind: CallKind,
    pub start_ns: i64,
    pub end_ns: i64,
    /// The computation between its polls; under emulation, all before it.
    pub compute_ns: i64,
}

impl CallKind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Init, Self::Finalize, Self::Local, Self::Fixed, Self::Poll, Self::Nested];
}

pub(crate) struct Timer<'a> {
    meta: &'a Meta,
    kinds: FxHashMap<Name, CallKind>,
}

impl<'a> Timer<'a> {
    pub fn new(loader: &Loader<'a>) -> Self {
        let kind = |function: &Function| match (loader.class(function.name), function.category) {
            (Some(Class::Init), _) => CallKind::Init,
            (Some(Class::Finalize), _) => CallKind::Finalize,
            // The receive that follows a probe does its waiting.
            (Some(Class::Probe), _) | (_, Category::Poll) => CallKind::Poll,
            (_, Category::Other) => CallKind::Local,
            _ => CallKind::Fixed,
        };
        let kinds = loader.meta.functions.iter().map(|function| (function.name, kind(function)));
        Self { meta: loader.meta, kinds: kinds.collect() }
    }

    #[inline(always)]
    pub fn time(&self, row: &TimedRow) -> TimedCall {
        let own_ns =
            if self.meta.emulated { row.cpu_ns.unwrap_or(0) as i64 } else { row.computing_ns() };
        let (kind, compute_ns) = match row.depth {
            0 => (self.kinds.get(&row.function).copied().unwrap_or(CallKind::Fixed), own_ns),
            _ => (CallKind::Nested, 0),
        };
        let end_ns =
            row.end_ns().unwrap_or(self.meta.ranks[row.rank.index()].to_ns).max(row.start_ns);
        TimedCall { thread: row.thread, kind, start_ns: row.start_ns, end_ns, compute_ns }
    }
}

impl TimedCall {
    /// All of them in memory, by rank.
    pub fn load(loader: &Loader) -> Result<Vec<Vec<Self>>, TraceError> {
        let (timer, mut all) = (Timer::new(loader), vec![Vec::new(); loader.meta.ranks.len()]);
        loader.trace.table()?.for_each(|row: &TimedRow| {
            all.get_mut(row.rank.index()).into_iter().for_each(|calls| calls.push(timer.time(row)))
        })?;
        Ok(all)
    }
}
