//! Folded stacks: a line for each call path, with its microseconds on all ranks together.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rankscope_text::format::printable;
use rankscope_trace::rows::{Frame, ThreadState};
use rankscope_trace::{CallTree, Name, TraceError};
use rustc_hash::FxHashMap;

use super::{blocked_frame, exported};
use crate::Exported;
use crate::export::{Samples, Sums};

pub fn export(samples: &Samples, path: &Path) -> Result<Exported, TraceError> {
    // Paths that differ only in their lines or modules become one.
    let (mut functions, mut names) = (CallTree::default(), FxHashMap::<Name, Name>::default());
    let mut merged = Vec::<u32>::new();
    for &Frame { parent, function, .. } in samples.tree.frames() {
        let function = *names.entry(function).or_insert_with(|| harmless(&function).into());
        let parent = parent.map(|parent| merged[parent as usize]);
        merged.push(functions.add(parent, Frame { function, ..Frame::default() }));
    }
    let (mut times_ns, blocked) = (FxHashMap::<u32, i64>::default(), blocked_frame());
    let (ranks, mut sums, mut asleep) = (&samples.trace.meta().ranks, Sums::default(), 0);
    samples.try_for_each(|sample| {
        let frame = merged[sample.frame as usize];
        let leaf = match sample.state {
            ThreadState::Running => frame,
            // Libraries keep threads that sleep through the whole run, and would fill the graph.
            ThreadState::Blocked if sample.thread >= ranks[sample.rank.index()].threads.max(1) => {
                asleep += 1;
                return Ok(());
            }
            ThreadState::Blocked => functions.add(Some(frame), blocked),
        };
        sums.add(sample);
        let sum_ns = times_ns.entry(leaf).or_default();
        *sum_ns = sum_ns.saturating_add(sample.duration_ns);
        Ok(())
    })?;
    let write = || -> io::Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        for &Frame { frame, .. } in functions.frames() {
            let Some(time_ns) = times_ns.get(&frame) else { continue };
            let mut names = Vec::from_iter(functions.path(frame).map(|it| it.function.as_str()));
            names.reverse();
            writeln!(file, "{} {}", names.join(";"), time_ns.saturating_add(500) / 1000)?;
        }
        file.flush()
    };
    write().map_err(|cause| TraceError::write(path, cause))?;
    let mut exported = exported(sums, Some("the samples' ranks, threads, times and lines"));
    exported.lose(asleep, "the sleeps of threads without calls or regions");
    Ok(exported)
}

/// The format has no escapes. Readers take a number after a space for a second count, and a line that
/// begins with `#` for a comment.
fn harmless(name: &str) -> String {
    let is_odd_space = |letter: char| letter.is_whitespace() && letter != ' ';
    let name = printable(name).replace(';', ",").replace(is_odd_space, " ");
    let name = name.trim();
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let name = match name.rsplit_once(' ') {
        Some((start, last)) if is_number(last) => format!("{start}_{last}"),
        _ => name.to_owned(),
    };
    if name.is_empty() || name.starts_with('#') { format!("_{name}") } else { name }
}
