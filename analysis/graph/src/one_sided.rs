//! The edges of fences and of post-start-complete-wait epochs, which follow from the calls' order.

use rankscope_trace::Rank;
use rankscope_trace::rows::{Call, Partner};
use rustc_hash::FxHashMap;

use super::WaitKind;
use super::edge::{Edge, Gate};
use crate::communicators::Communicators;

/// The window, the origin, the target, and the number of their epoch.
type Epoch = (u32, Rank, Rank, u64);

#[derive(Default)]
pub struct OneSided {
    groups: FxHashMap<u64, Vec<Rank>>,
    fences: FxHashMap<u32, u64>,
    /// By window, peer, and whether this rank is the origin.
    epochs: FxHashMap<(u32, Rank, bool), u64>,
    open: FxHashMap<(u32, bool), Vec<Epoch>>,
}

impl OneSided {
    pub fn new(partners: &[Partner]) -> Self {
        let mut groups = FxHashMap::<_, Vec<_>>::default();
        for (call, peer) in partners.iter().filter_map(|row| Some((row.call?, row.peer))) {
            groups.entry(call).or_default().push(peer);
        }
        Self { groups, ..Self::default() }
    }

    pub fn link(&mut self, call: &Call, communicators: &Communicators, edges: &mut Vec<Edge>) {
        let Some(window) = call.object else { return };
        let posted = |epoch: &Epoch| Gate::named(("post", epoch));
        let completed = |epoch: &Epoch| Gate::named(("complete", epoch));
        match call.function.as_str() {
            "MPI_Win_fence" | "MPI_Win_free" => {
                let Some((comm, size)) = communicators.of_object(window) else { return };
                let number = self.fences.entry(window).or_default();
                *number += 1;
                edges.extend(Edge::meeting(
                    Gate::named(("fence", window, *number)),
                    WaitKind::WaitAtFence,
                    size,
                    comm,
                ));
            }
            "MPI_Win_post" => edges
                .extend(self.begin(call, window, false).iter().map(|it| Edge::post(posted(it)))),
            // A library may block here, or in a transfer, or only at the end of the epoch.
            "MPI_Win_start" | "MPI_Put" | "MPI_Get" | "MPI_Accumulate" => {
                if call.function == "MPI_Win_start" {
                    self.begin(call, window, true);
                }
                let epochs = self.open.get(&(window, true)).into_iter().flatten();
                let epochs =
                    epochs.filter(|epoch| call.peer.is_none_or(|peer| peer as u32 == epoch.2.0));
                edges.extend(epochs.map(|it| Edge::peek(posted(it), WaitKind::LatePost)));
            }
            "MPI_Win_complete" => {
                for epoch in &self.open.remove(&(window, true)).unwrap_or_default() {
                    edges.extend([
                        Edge::post(completed(epoch)),
                        Edge::wait(posted(epoch), WaitKind::LatePost),
                    ]);
                }
            }
            "MPI_Win_wait" => {
                let epochs = self.open.remove(&(window, false)).unwrap_or_default();
                edges.extend(
                    epochs.iter().map(|it| Edge::wait(completed(it), WaitKind::LateComplete)),
                );
            }
            _ => {}
        }
    }

    fn begin(&mut self, call: &Call, window: u32, is_origin: bool) -> &[Epoch] {
        let epoch = |peer| {
            let number = self.epochs.entry((window, peer, is_origin)).or_default();
            *number += 1;
            if is_origin {
                (window, call.rank, peer, *number)
            } else {
                (window, peer, call.rank, *number)
            }
        };
        let epochs =
            self.groups.remove(&call.call).unwrap_or_default().into_iter().map(epoch).collect();
        self.open.entry((window, is_origin)).insert_entry(epochs).into_mut()
    }
}
