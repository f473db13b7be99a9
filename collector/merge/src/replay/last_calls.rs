//! Where the threads of an unfinished rank are, once its log keeps only totals. Their open blocks
//! still show that, and a hang is found from it.

use rankscope_rawlog::event::Marker;

use crate::logs::{Cursor, Item, LoggedCall, ProcessLog};

pub struct LastCall {
    pub thread: u32,
    pub call: LoggedCall,
    pub arguments: Vec<u64>,
    pub has_returned: bool,
}

/// Each thread's last call that got it anywhere, and the polls after it, in the order of time.
/// Also the threads that have ended, with the ticks at which they did.
pub fn of(log: &ProcessLog, from_ticks: u64) -> (Vec<LastCall>, Vec<(u32, u64)>) {
    let (mut all, mut ended) = (Vec::new(), Vec::new());
    for (&thread, blocks) in &log.threads {
        let ((mut cursor, stream), first) = (Cursor::over_last_block(blocks), all.len());
        let mut end = None;
        while let Some(ticks) = cursor.peek(stream) {
            let (item, arguments, exit) = cursor.take();
            end = matches!(item, Item::Marker(Marker::Ended, _)).then_some((thread, ticks));
            let Item::Call(call) = item else { continue };
            if call.depth == 0 && !call.is_idle(arguments, exit, &log.defined) {
                all.truncate(first);
            }
            if call.start >= from_ticks && !call.entry.hidden {
                let (call, arguments) = (call.clone(), arguments.to_vec());
                all.push(LastCall { thread, call, arguments, has_returned: exit.is_some() });
            }
        }
        ended.extend(end);
    }
    all.sort_by_key(|last| last.call.start);
    (all, ended)
}
