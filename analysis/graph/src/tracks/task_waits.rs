//! Whom a thread waited for, when it waited for an OpenMP task to appear or to end.
//!
//! No trace says so. It is taken to be the thread that worked most during the wait, and above all
//! one that stopped just before the wait ended.

use rankscope_query::Window;

/// A shorter wait may be the sum of many, which the tracer has folded.
pub const LEAST_TASK_WAIT_NS: i64 = 1_000_000;

/// The stretches in which one thread waits for others.
#[derive(Default)]
pub struct Rests {
    /// By start. Each with its span's number, and the length of all before it.
    all: Vec<(Window, usize, i64)>,
}

pub struct Release {
    pub thread: u32,
    /// The span at whose start it stopped working. Otherwise it worked on.
    pub span: Option<usize>,
}

impl Rests {
    pub fn push(&mut self, during: Window, span: usize) {
        let before_ns = self.until(during.start_ns);
        self.all.push((during, span, before_ns));
    }

    fn last_before(&self, time_ns: i64) -> Option<&(Window, usize, i64)> {
        self.all[..self.all.partition_point(|rest| rest.0.start_ns <= time_ns)].last()
    }

    fn until(&self, time_ns: i64) -> i64 {
        self.last_before(time_ns).map_or(0, |(during, _, before_ns)| {
            before_ns + time_ns.min(during.end_ns) - during.start_ns
        })
    }
}

/// `None` if none of the other threads worked meanwhile.
pub fn release<'a>(
    wait: Window,
    others: impl Iterator<Item = (u32, &'a Rests)>,
) -> Option<Release> {
    let near_end_ns = wait.end_ns - wait.length_ns() / 10;
    let candidates = others.filter_map(|(thread, rests)| {
        let worked_ns = wait.length_ns() - (rests.until(wait.end_ns) - rests.until(wait.start_ns));
        let (weight, span) = match rests.last_before(wait.end_ns) {
            Some(&(last, span, _)) if last.start_ns >= near_end_ns => ((true, 2), Some(span)),
            Some(&(last, span, _)) if last.end_ns >= wait.end_ns => ((false, 1), Some(span)),
            _ => ((true, 1), None),
        };
        (worked_ns > 0).then_some(((weight.0, weight.1 * worked_ns), Release { thread, span }))
    });
    candidates.max_by_key(|(weight, _)| *weight).map(|(_, release)| release)
}
