//! The dependencies of fences and of post-start-complete-wait epochs, which follow from the order
//! of one rank's calls.

use rankscope_calls::{Detail, Function};
use rankscope_trace::rows::Partner;
use rankscope_trace::{Rank, view};
use rustc_hash::FxHashMap;

use super::dependency::{Dependency, SyncPoint};
use super::transfers::among;
use crate::loader::Loader;
use crate::rules::is_fence;
use crate::wait_kind::WaitKind;

view! { pub WindowCall of calls { rank, call, peer, object } }

#[derive(Hash)]
struct Epoch {
    window: u32,
    origin: Rank,
    target: Rank,
    number: u64,
}

#[derive(Default)]
pub struct OneSided {
    /// By the call that names them.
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

    pub fn link(
        &mut self,
        loader: &Loader,
        function: &Function,
        call: WindowCall,
        ends: &mut Vec<Dependency>,
    ) {
        let Some(window) = call.object else { return };
        let posted = |epoch: &Epoch| SyncPoint::named(("post", epoch));
        let completed = |epoch: &Epoch| SyncPoint::named(("complete", epoch));
        if matches!(function.detail, Detail::WinStart | Detail::WinPost) {
            self.begin(call, window, function.detail == Detail::WinStart);
        }
        let open = |is_origin| self.open.get(&(window, is_origin)).into_iter().flatten();
        match function.detail {
            Detail::WinPost => ends.extend(open(false).map(posted).map(Dependency::signal)),
            // A library may block at the start, or in a transfer, or only at the end of the epoch.
            Detail::WinStart | Detail::Put | Detail::Get | Detail::Accumulate | Detail::Fetch => {
                let is_target =
                    |epoch: &&Epoch| call.peer.is_none_or(|to| to as u32 == epoch.target.0);
                let syncs = open(true).filter(is_target).map(posted);
                ends.extend(syncs.map(|sync| Dependency::peek(sync, WaitKind::LatePost)));
            }
            Detail::WinComplete => {
                for epoch in &self.open.remove(&(window, true)).unwrap_or_default() {
                    ends.push(Dependency::signal(completed(epoch)));
                    ends.push(Dependency::wait(posted(epoch), WaitKind::LatePost));
                }
            }
            Detail::WinWait => {
                for epoch in &self.open.remove(&(window, false)).unwrap_or_default() {
                    ends.push(Dependency::wait(completed(epoch), WaitKind::LateComplete));
                }
            }
            _ if is_fence(function) => {
                let Some(comm) = loader.comms.of_object(window) else { return };
                let number = self.fences.entry(window).or_default();
                *number += 1;
                let sync = SyncPoint::named(("fence", window, *number));
                let size = loader.comms.size(comm);
                let among = among(loader, comm, size);
                ends.extend(Dependency::mutual(sync, WaitKind::WaitAtFence, size, among));
            }
            _ => {}
        }
    }

    fn begin(&mut self, call: WindowCall, window: u32, is_origin: bool) {
        let epoch = |peer| {
            let number = self.epochs.entry((window, peer, is_origin)).or_default();
            *number += 1;
            let (origin, target) = if is_origin { (call.rank, peer) } else { (peer, call.rank) };
            Epoch { window, origin, target, number: *number }
        };
        let group = self.groups.remove(&call.call).unwrap_or_default();
        self.open.insert((window, is_origin), group.into_iter().map(epoch).collect());
    }
}
