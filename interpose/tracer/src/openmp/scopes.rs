//! Writes the markers.

use rankscope_rawlog::event::{Marker, Scope};

use crate::thread::with_current;

/// `team` counts for a parallel region only. A return address of 0 gives no site.
pub fn enter(scope: Scope, team: u64, return_address: usize) {
    with_current(|thread| {
        if !thread.tracer.is_paused() {
            let site = if return_address == 0 { 0 } else { thread.sites.at(return_address) };
            thread.mark(Marker::Enter { scope, key: team, site });
        }
    });
}

pub fn leave(scope: Scope) {
    end_with(Marker::Leave { scope, key: 0 });
}

pub fn join(team: u64) {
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
