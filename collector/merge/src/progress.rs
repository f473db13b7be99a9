//! Tells cheaply whether a running job gets anywhere.

use std::path::Path;

use rankscope_rawlog::definition::Summed;
use rustc_hash::FxHashMap;

use crate::logs::{Cursor, Definitions, Inventory, Item, LogFolder, ProcessLog, ThreadLog};

/// Nearly every call of a job that gets on shows in this many blocks.
const LAST_BLOCKS: u32 = 2;

#[derive(Default)]
struct Seen {
    /// The ticks of the last event that was no empty poll.
    ticks: u64,
    /// The last block at the previous look.
    block: u32,
}

#[derive(Default)]
pub struct Progress {
    /// By host, process and thread.
    threads: FxHashMap<(String, u32, u32), Seen>,
}

impl Progress {
    /// Whether anything has happened since the last look, or nothing has started yet.
    pub fn has_advanced(&mut self, dir: &Path) -> bool {
        let Ok(processes) = Inventory::of(dir).and_then(|logs| logs.processes()) else {
            return true;
        };
        let folder = LogFolder::of(dir);
        let mut has_advanced = processes.is_empty();
        for mut log in processes.iter().filter_map(|files| ProcessLog::read(files, &folder).ok()?) {
            // Blocks that were only added up are gone.
            let last = log.defined.newest_sums().find(|sum| sum.kind == Summed::LastProgress);
            let in_totals = last.map_or(0, |sum| sum.ticks);
            for (&number, thread) in &mut log.threads {
                let key = (log.process.host.clone(), log.process.pid, number);
                let seen = self.threads.entry(key).or_default();
                thread.blocks.append(&mut thread.later);
                let last = thread.blocks.last_key_value().map_or(0, |(&number, _)| number);
                let blocks = thread.blocks.split_off(&last.saturating_sub(LAST_BLOCKS - 1));
                let recent = ThreadLog { blocks, ..ThreadLog::default() };
                let mut ticks = last_progress(&recent, &log.defined).max(in_totals);
                // Polls that are not folded push a call out of the last blocks at once.
                if ticks <= seen.ticks && !has_advanced {
                    thread.blocks = thread.blocks.split_off(&seen.block);
                    ticks = last_progress(thread, &log.defined);
                }
                has_advanced |= ticks > seen.ticks;
                *seen = Seen { ticks: ticks.max(seen.ticks), block: last };
            }
        }
        has_advanced
    }
}

fn last_progress(thread: &ThreadLog, defined: &Definitions) -> u64 {
    let (mut cursor, mut ticks) = (Cursor::new(thread, true), 0);
    while cursor.peek(&thread.blocks).is_some() {
        let (Item::Call(call), arguments, exit) = cursor.take() else { continue };
        if !call.is_idle(arguments, exit, defined) {
            ticks = ticks.max(call.start).max(call.end);
        }
    }
    ticks
}
