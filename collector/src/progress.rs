//! Tells cheaply whether a running job gets anywhere.

use std::path::Path;

use rankscope_rawlog::functions::Function;
use rustc_hash::FxHashMap;

use crate::logs::{Cursor, Inventory, Item, ProcessLog};

#[derive(Default)]
pub struct Progress {
    /// By host, process and thread: the ticks of the last event that was no empty poll.
    latest: FxHashMap<(String, u32, u32), u64>,
}

impl Progress {
    /// Whether anything has happened since the last look, or nothing has started yet. It reads
    /// each thread's last blocks only, and so can miss a call among very many polls.
    pub fn has_advanced(&mut self, dir: &Path) -> bool {
        let Ok(inventory) = Inventory::of(dir) else { return true };
        let mut has_advanced = inventory.processes.is_empty();
        for mut log in
            inventory.processes.iter().filter_map(|files| ProcessLog::read(files).ok()?)
        {
            for (&thread, blocks) in &mut log.threads {
                while blocks.blocks.len() > 2 {
                    blocks.blocks.pop_first();
                }
                let latest = self
                    .latest
                    .entry((log.process.host.clone(), log.process.pid, thread))
                    .or_default();
                let mut cursor = Cursor::new(blocks, true);
                while cursor.peek().is_some() {
                    let (Item::Call(call), _, exit) = cursor.take() else { continue };
                    let function = log
                        .defined
                        .functions
                        .get(&call.entry.function.into())
                        .and_then(|it| it.known);
                    let is_idle = function
                        .is_some_and(|it| Function::is_poll(it) || it.is_trivial())
                        && exit.is_none_or(|exit| exit.completions().next().is_none());
                    if !is_idle && call.start.max(call.end) > *latest {
                        (*latest, has_advanced) = (call.start.max(call.end), true);
                    }
                }
            }
        }
        has_advanced
    }
}
