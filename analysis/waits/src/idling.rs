//! Charges each GPU's idle time to what the thread did meanwhile that launched its next work.

use std::collections::BTreeMap;

use rankscope_graph::Between;
use rankscope_graph::tracks::Code;
use rankscope_profile::devices::{self, Gap};
use rankscope_query::names::Point;
use rankscope_query::selection::Mask;
use rankscope_query::{Lanes, Window};
use rankscope_trace::{Rank, TraceError};

use crate::facts::Facts;
use crate::path::CriticalPath;

/// In real time.
pub struct Idling {
    /// The longest first.
    pub charges: Vec<Charge>,
    pub gpus: usize,
    /// Over all GPUs, each from its first work to its last.
    pub all_ns: i64,
    pub idle_ns: i64,
    /// The part of that in which the next work was launched already.
    pub queued_ns: i64,
    /// Of the GPU that has most.
    pub busy_ns: i64,
}

pub struct Charge {
    pub code: Code,
    pub ns: i64,
    /// By track: the part that lies on the critical path.
    pub on_path: BTreeMap<u32, i64>,
    /// With its track.
    pub longest: (Window, u32),
    pub late_rank: Option<Rank>,
}

/// Of a thread's GPUs. Where ranks share one, the critical path often runs through another than the first to launch.
#[derive(Default)]
struct Gaps {
    /// Those that its own work ends.
    own: Vec<Window>,
    all: Vec<Window>,
}

impl Charge {
    pub fn on_path_ns(&self) -> i64 {
        self.on_path.values().sum()
    }

    pub fn describe(&self, facts: &Facts) -> String {
        let place = facts.describe(self.code);
        match self.late_rank {
            Some(rank) => format!("waiting {place}, mostly for rank {rank}"),
            None if self.code.is_computation() => format!("computation {place}"),
            None => format!("time {place}"),
        }
    }
}

impl Idling {
    /// `None` without a GPU.
    pub fn find(facts: &Facts, path: &CriticalPath) -> Result<Option<Self>, TraceError> {
        let (lanes, mut gaps) = (Lanes::of(facts.meta), BTreeMap::<usize, Gaps>::new());
        let mut idling =
            Self { charges: Vec::new(), gpus: 0, all_ns: 0, idle_ns: 0, queued_ns: 0, busy_ns: 0 };
        devices::for_each(facts.trace, facts.scope, |device| {
            let (all_ns, busy_ns) = (device.extent.length_ns(), device.busy_ns());
            (idling.gpus, idling.busy_ns) = (idling.gpus + 1, idling.busy_ns.max(busy_ns));
            (idling.all_ns, idling.idle_ns) =
                (idling.all_ns + all_ns, idling.idle_ns + all_ns - busy_ns);
            let track_of = |(rank, thread)| lanes.threads_of(rank).nth(thread as usize);
            let mut all = Vec::new();
            for Gap { during, launcher, queued_ns } in device.gaps() {
                idling.queued_ns += device.extent.overlap(queued_ns, during.end_ns);
                if let Some(track) = launcher.and_then(track_of) {
                    let during = Window::new(during.start_ns, queued_ns);
                    gaps.entry(track).or_default().own.push(during);
                    all.push(during);
                }
            }
            for track in device.launchers().into_iter().filter_map(track_of) {
                gaps.entry(track).or_default().all.extend(&all);
            }
        })?;
        if idling.gpus == 0 {
            return Ok(None);
        }
        let (on_path, mut by_code) = (path.real_times(facts), BTreeMap::new());
        for (track, gaps) in gaps {
            let selected = |gaps| Mask::of(gaps).within(facts.real_mask(track as u32));
            let (idle, critical) = (selected(gaps.own), selected(gaps.all).within(&on_path[track]));
            let mut steps = facts.real_tracks.read(track, ..);
            while let Some(step) = steps.read()? {
                let (span, track) = (step.span, track as u32);
                let parts = [
                    (step.computation(), step.free_since_ns, span.start_ns),
                    (Code::inside(span.point), span.start_ns, span.end_ns),
                ];
                for (code, from_ns, to_ns) in parts {
                    let [ns, on_path_ns] =
                        [&idle, &critical].map(|gaps| gaps.overlap(from_ns, to_ns));
                    if ns + on_path_ns == 0 {
                        continue;
                    }
                    let longest = (Window::new(from_ns, to_ns), track);
                    let new = || Charge {
                        code,
                        ns: 0,
                        on_path: BTreeMap::new(),
                        longest,
                        late_rank: None,
                    };
                    let charge = by_code.entry(code).or_insert_with(new);
                    charge.ns += ns;
                    *charge.on_path.entry(track).or_default() += on_path_ns;
                    if longest.0.length_ns() > charge.longest.0.length_ns() {
                        charge.longest = longest;
                    }
                }
            }
        }
        let late = late_ranks(facts);
        idling.charges.extend(by_code.into_values().map(|charge| {
            let waits = late.get(&charge.code.to()).filter(|_| !charge.code.is_computation());
            let most =
                waits.filter(|by_rank| 2.0 * by_rank.values().sum::<f64>() > charge.ns as f64);
            let late_rank =
                most.and_then(|by_rank| Some(*by_rank.iter().max_by(|a, b| a.1.total_cmp(b.1))?.0));
            Charge { late_rank, ..charge }
        }));
        idling.charges.sort_by_key(|charge| -charge.ns);
        Ok(Some(idling))
    }
}

/// The waiting at each point, by the rank at fault.
fn late_ranks(facts: &Facts) -> BTreeMap<Point, BTreeMap<Rank, f64>> {
    let mut all = BTreeMap::<_, BTreeMap<_, f64>>::new();
    for (key, sum) in facts.selected_waits().filter(|(key, _)| key.kind.between() == Between::Ranks)
    {
        *all.entry(key.point).or_default().entry(facts.rank(key.cause.track)).or_default() +=
            sum.ns;
    }
    all
}
