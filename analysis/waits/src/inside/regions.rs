//! The user's named regions, along a track.

use rankscope_query::Window;
use rankscope_query::selection::Mask;
use rankscope_trace::rows::Region;
use rankscope_trace::{Name, Rank, TraceError, view};
use rustc_hash::FxHashMap;

use super::walk::Threads;
use crate::facts::Facts;

view! { NamedRegion of regions { rank, name, kind, start_ns, duration_ns } }

/// A rank is in a region while any of its threads is.
pub struct Regions {
    /// By start. Those of one name are apart.
    by_rank: FxHashMap<Rank, Vec<(Window, Name)>>,
    /// By track: how many have begun, and those that have not ended.
    open: FxHashMap<u32, (usize, Vec<(Window, Name)>)>,
}

impl Regions {
    pub fn load(facts: &Facts, tracks: &[u32]) -> Result<Self, TraceError> {
        let mut by_name = FxHashMap::<Rank, FxHashMap<Name, Vec<Window>>>::from_iter(
            tracks.iter().map(|&track| (facts.rank(track), FxHashMap::default())),
        );
        let user = Name::from(Region::USER);
        Threads::of(facts, tracks).table(facts)?.for_each(|region: &NamedRegion| {
            if let Some(of_rank) = by_name.get_mut(&region.rank).filter(|_| region.kind == user) {
                let during = Window::lasting(region.start_ns, region.duration_ns);
                of_rank.entry(region.name).or_default().push(during);
            }
        })?;
        let mut by_rank = FxHashMap::<_, Vec<_>>::default();
        for (rank, of_rank) in by_name {
            for (name, times) in of_rank {
                by_rank.entry(rank).or_default().extend(Mask::of(times).spans().map(|t| (t, name)));
            }
        }
        by_rank.values_mut().for_each(|regions| regions.sort_by_key(|region| region.0.start_ns));
        Ok(Self { by_rank, open: FxHashMap::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.by_rank.is_empty()
    }

    /// Each region's selected time within `during`, which must not go back on a track.
    pub fn during(
        &mut self,
        facts: &Facts,
        track: u32,
        during: Window,
        mut visit: impl FnMut(Name, i64),
    ) {
        let Some(regions) = self.by_rank.get(&facts.rank(track)) else { return };
        let (begun, open) = self.open.entry(track).or_default();
        while let Some(&next) = regions.get(*begun).filter(|next| next.0.start_ns < during.end_ns) {
            open.push(next);
            *begun += 1;
        }
        open.retain(|(region, _)| region.end_ns > during.start_ns);
        for &(region, name) in &*open {
            let Window { start_ns, end_ns } = region.intersection(during);
            visit(name, facts.real_mask(track).overlap(start_ns, end_ns));
        }
    }
}
