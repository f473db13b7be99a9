//! Totals by kernel, and how each GPU's time splits.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_query::selection::{Mask, Scope};
use rankscope_query::{Window, seconds};
use rankscope_trace::rows::{DeviceEvent, DeviceKind};
use rankscope_trace::{Name, Rank, TraceFolder};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::spread::{RankTimes, Spread};

/// Work that begins within this time after its launch has returned waited for nothing else.
const LATENCY_NS: i64 = 50_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Devices {
    /// With NCCL's. The most time first.
    pub kernels: Vec<WorkRow>,
    pub copies: Vec<WorkRow>,
    pub gpus: Vec<GpuRow>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct WorkRow {
    pub name: Name,
    pub launches: u64,
    pub time_s: f64,
    /// Of copies.
    pub bytes: u64,
    #[serde(flatten)]
    pub spread: Spread,
}

/// The four times add up to that from its first work to its last.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct GpuRow {
    pub name: Name,
    pub ranks: Vec<Rank>,
    pub duration_s: f64,
    pub kernels_s: f64,
    /// NCCL's kernels, while no other ran.
    pub communication_s: f64,
    /// While no kernel of either kind ran.
    pub copies_s: f64,
    pub idle_s: f64,
}

/// A GPU's work for the selected ranks, in the selected time.
pub struct Device {
    name: Name,
    /// By start.
    work: Vec<Work>,
    /// From its first work to its last.
    pub extent: Mask,
}

struct Work {
    during: Window,
    kind: DeviceKind,
    rank: Rank,
    /// The thread, and when its call returned. `None` if that is unknown.
    launch: Option<(u32, i64)>,
}

/// A time without work, and the rank and the thread that ended it.
pub struct Gap {
    pub during: Window,
    pub launcher: Option<(Rank, u32)>,
    /// From then on, the work was launched already and waited for something else.
    pub queued_ns: i64,
}

impl Device {
    fn new(name: Name, mut work: Vec<Work>, scope: &Scope) -> Option<Self> {
        work.sort_by_key(|work| work.during.start_ns);
        let hull = work.iter().map(|work| work.during).reduce(Window::hull)?;
        let ranks = BTreeSet::from_iter(work.iter().map(|work| work.rank));
        let selected = Mask::of(ranks.into_iter().flat_map(|rank| scope.mask(rank).spans()));
        Some(Self { name, work, extent: selected.restricted(hull, &Mask::default()) })
    }

    fn time_ns(&self, kinds: &[DeviceKind]) -> i64 {
        let work = self.work.iter().filter(|work| kinds.contains(&work.kind));
        Mask::of(work.map(|work| work.during)).within(&self.extent).length_ns()
    }

    pub fn busy_ns(&self) -> i64 {
        self.time_ns(DeviceKind::ALL)
    }

    /// The ranks and threads that give it work.
    pub fn launchers(&self) -> BTreeSet<(Rank, u32)> {
        self.work.iter().filter_map(|work| Some((work.rank, work.launch?.0))).collect()
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let gaps = self.work.iter().scan(self.work[0].during.start_ns, |free_ns, work| {
            let during = Window::new(*free_ns, work.during.start_ns);
            *free_ns = work.during.end_ns.max(*free_ns);
            let launched_ns = work.launch.map_or(i64::MAX, |(_, ns)| ns.saturating_add(LATENCY_NS));
            Some(Gap {
                during,
                launcher: work.launch.map(|(thread, _)| (work.rank, thread)),
                queued_ns: launched_ns.max(during.start_ns).min(during.end_ns),
            })
        });
        gaps.filter(|gap| gap.during.length_ns() > 0)
    }

    fn row(&self) -> GpuRow {
        let (all_ns, busy_ns) = (self.extent.length_ns(), self.busy_ns());
        let kernels_ns = self.time_ns(&[DeviceKind::Kernel]);
        let with_nccl_ns = self.time_ns(&[DeviceKind::Kernel, DeviceKind::Communication]);
        GpuRow {
            name: self.name,
            ranks: BTreeSet::from_iter(self.work.iter().map(|work| work.rank))
                .into_iter()
                .collect(),
            duration_s: seconds(all_ns),
            kernels_s: seconds(kernels_ns),
            communication_s: seconds(with_nccl_ns - kernels_ns),
            copies_s: seconds(busy_ns - with_nccl_ns),
            idle_s: seconds(all_ns - busy_ns),
        }
    }
}

fn is_selected(row: &DeviceEvent, scope: &Scope) -> bool {
    row.stream.is_some()
        && scope.has(row.rank)
        && scope.mask(row.rank).touches(row.start_ns, row.end_ns())
}

/// Each is visited, and forgotten, after the last rank that uses it.
pub fn for_each(trace: &TraceFolder, scope: &Scope, mut visit: impl FnMut(&Device)) -> Result<()> {
    let ranks = &trace.meta().ranks;
    let users = (0..)
        .map(Rank)
        .zip(ranks)
        .flat_map(|(rank, info)| info.streams.iter().map(move |stream| (stream.device, rank)));
    let (last_users, mut open) =
        (FxHashMap::from_iter(users), BTreeMap::<(Rank, Name), Vec<Work>>::new());
    let mut close_before = |open: &mut BTreeMap<(Rank, Name), _>, rank| {
        while let Some(first) = open.first_entry().filter(|first| first.key().0 < rank) {
            Device::new(first.key().1, first.remove(), scope).inspect(&mut visit);
        }
    };
    // Of the present rank, by correlation.
    let (mut launches, mut present) = (FxHashMap::default(), Rank(0));
    trace.table()?.for_each(|row @ &DeviceEvent { rank, kind, .. }| {
        if std::mem::replace(&mut present, rank) != rank {
            launches.clear();
        }
        launches.extend(
            row.correlation.filter(|_| kind.is_call()).map(|number| (number, row.end_ns())),
        );
        let stream = || ranks.get(rank.index())?.streams.get(row.stream? as usize);
        let Some(name) = stream().filter(|_| is_selected(row, scope)).map(|stream| stream.device)
        else {
            return;
        };
        close_before(&mut open, rank);
        let during = Window::new(row.start_ns, row.end_ns());
        let launch = row
            .correlation
            .map(|number| (row.thread, *launches.get(&number).unwrap_or(&row.start_ns)));
        open.entry((last_users[&name], name)).or_default().push(Work {
            during,
            kind,
            rank,
            launch,
        });
    })?;
    close_before(&mut open, Rank(u32::MAX));
    Ok(())
}

impl Devices {
    /// `ranks` are those that could have used one.
    pub(crate) fn of(trace: &TraceFolder, scope: &Scope, ranks: usize) -> Result<Self> {
        let (mut sums, mut times) = (FxHashMap::<_, (u64, u64)>::default(), RankTimes::default());
        trace.table()?.for_each(|row: &DeviceEvent| {
            if is_selected(row, scope) {
                let key = (row.kind == DeviceKind::Copy, row.name);
                let (launches, bytes) = sums.entry(key).or_default();
                (*launches, *bytes) = (*launches + 1, bytes.saturating_add(row.bytes));
                times.add(key, row.rank, scope.mask(row.rank).overlap(row.start_ns, row.end_ns()));
            }
        })?;
        let mut all = Self::default();
        for (key @ (is_copy, name), times) in times.extremes() {
            let (launches, bytes) = sums[&key];
            let rows = if is_copy { &mut all.copies } else { &mut all.kernels };
            rows.push(WorkRow {
                name,
                launches,
                time_s: times.sum_s(),
                bytes,
                spread: times.among(ranks),
            });
        }
        for rows in [&mut all.kernels, &mut all.copies] {
            rows.sort_by(|a, b| b.time_s.total_cmp(&a.time_s).then(a.name.cmp(&b.name)));
        }
        for_each(trace, scope, |device| all.gpus.push(device.row()))?;
        Ok(all)
    }
}
