//! OpenMP's parallel regions and waits, as scopes in each thread's stream.
//!
//! Neither runtime tells a worker when the closing barrier ends, so the thread that started the
//! team writes one `Join` for all of them.

pub mod gnu;
mod llvm;

use rankscope_rawlog::event::{Marker, Scope};

use crate::linking::objects;
use crate::thread::with_current;

/// LLVM's runtime also has GNU's entry points, which then need no wrapping.
pub fn reports_by_itself(entry_point: usize) -> bool {
    objects::containing(entry_point, |runtime| runtime.lookup("__kmpc_fork_call")).is_some()
}

/// `team` counts for a parallel region only. A return address of 0 gives no site.
fn enter(scope: Scope, team: u64, return_address: usize) {
    with_current(|thread| {
        if !thread.tracer.is_paused() {
            let site = if return_address == 0 {
                0
            } else {
                thread.sites.at(thread.tracer, return_address)
            };
            thread.mark(Marker::Enter { scope, key: team, site });
        }
    });
}

fn leave(scope: Scope) {
    end_with(Marker::Leave { scope, key: 0 });
}

fn join(team: u64) {
    end_with(Marker::Join { team });
}

fn end_with(marker: Marker) {
    with_current(|thread| {
        // The collector ends all open scopes where a pause begins.
        if !thread.tracer.is_paused() {
            thread.mark(marker);
            thread.stream.between_calls();
        }
    });
}
