//! The result. Serialised, it is the output of `analyze --json`: users' scripts depend on the names.

use std::collections::BTreeMap;

use rankscope_graph::WaitKind;
use rankscope_graph::tracks::Code;
use rankscope_query::seconds;
use rankscope_query::selection::Selected;
use rankscope_trace::{Category, Name, Rank, TraceError, Warning};
use rankscope_work::stored::is_printing;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::efficiency::Efficiency;
use crate::facts::Facts;
use crate::findings::{self, Finding};
use crate::idling::Idling;
use crate::iterations::Iterations;
use crate::losses::{self, Loss};
use crate::notes;
use crate::path::CriticalPath;
use crate::unexpected::Searches;
use crate::wait_times::WaitSum;

const MOST_WAIT_ROWS: usize = 20_000;
const MOST_CODE_ROWS: usize = 50;
const WITHOUT_CPU_WAITS: &str = "Threads had to wait for a processor. The waits, the critical path, the iterations and the other findings are those of the run without that.";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub ranks: usize,
    /// Of the selected ranks.
    pub threads: usize,
    pub complete: bool,
    pub selection: Option<Selected>,
    pub duration_s: f64,
    /// Set if waits for a processor were taken out. The other times are then those of that shorter run.
    pub duration_without_cpu_waits_s: Option<f64>,
    /// With no latency and no limit to the bandwidth.
    pub ideal_duration_s: f64,
    /// Before the first return of `MPI_Init`, and after the last entry of `MPI_Finalize`.
    pub startup_s: f64,
    pub shutdown_s: f64,
    pub findings: Vec<Finding>,
    pub efficiency: Option<Efficiency>,
    pub losses: Vec<Loss>,
    /// Without those in `MPI_Finalize`. The longest first, like the other lists of times.
    pub waits: Vec<WaitRow>,
    /// The time of the rows that did not fit in `waits`.
    pub waits_omitted_s: f64,
    pub wait_kinds: Vec<KindRow>,
    pub critical_path: Vec<PathRow>,
    pub critical_path_code: Vec<CodeRow>,
    /// What the hosts did while GPUs idled, summed over the GPUs.
    pub gpu_idle: Vec<IdleRow>,
    pub iterations: Option<Iterations>,
    pub per_rank: Vec<RankTimes>,
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WaitRow {
    pub kind: WaitKind,
    pub rank: Rank,
    pub cause_rank: Rank,
    pub time_s: f64,
    pub count: u64,
    pub function: Name,
    pub site: Option<String>,
    /// The code on the cause's rank that has the largest part in it, and the site at its end.
    pub cause: String,
    pub cause_site: Option<String>,
    /// For a table: the two sites, by their functions where no line is known.
    #[serde(skip_serializing_if = "is_printing")]
    pub labels: [Option<String>; 2],
    #[serde(skip_serializing_if = "is_printing")]
    pub is_caused_by_computation: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KindRow {
    pub kind: WaitKind,
    pub time_s: f64,
    pub count: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PathRow {
    pub rank: Rank,
    pub time_s: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CodeRow {
    pub code: String,
    pub time_s: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IdleRow {
    pub code: String,
    pub time_s: f64,
    /// For a call that mostly waits: the rank at fault.
    pub cause_rank: Option<Rank>,
}

/// Over the rank's threads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RankTimes {
    pub rank: Rank,
    pub useful_s: f64,
    pub waited_s: f64,
    /// The waiting of the selected ranks that it caused.
    pub caused_s: f64,
    pub shutdown_wait_s: f64,
    /// Ready to run, but without a processor.
    pub cpu_wait_s: f64,
}

impl Diagnosis {
    /// `facts` are the `real` ones, or those of the run without its waits for a processor.
    pub(crate) fn new(
        real: &Facts,
        facts: &Facts,
        path: &CriticalPath,
        iterations: Option<Iterations>,
    ) -> Result<Self, TraceError> {
        let (waits, waits_omitted_s) = wait_rows(facts);
        let (mut by_rank, mut by_code) = (BTreeMap::new(), BTreeMap::new());
        for (cause, ns) in &path.times_ns {
            *by_rank.entry(facts.rank(cause.track)).or_default() += ns;
            *by_code.entry(cause.code).or_default() += ns;
        }
        let mut by_name = BTreeMap::new();
        for (&code, ns) in &by_code {
            let what = if code.is_computation() { "computation" } else { "time" };
            *by_name.entry(format!("{what} {}", facts.describe(code))).or_default() += ns;
        }
        let by_rank = longest_first(by_rank).map(|(rank, time_s)| PathRow { rank, time_s });
        let by_name = longest_first(by_name).map(|(code, time_s)| CodeRow { code, time_s });
        let [startup_s, shutdown_s] = lifecycle_s(facts);
        let searches = Searches::find(facts, &by_code)?;
        let idling = Idling::find(facts, path)?;
        let mut findings = findings::find(
            facts,
            path,
            &by_code,
            iterations.as_ref(),
            (searches.as_ref(), idling.as_ref()),
        )?;
        let mut notes = notes::of(real);
        notes.extend(facts.retiming.map(|_| WITHOUT_CPU_WAITS.to_owned()));
        notes.extend(findings::note_on_processors(real, &findings));
        notes.extend(findings::abridge(&mut findings));
        Ok(Self {
            ranks: facts.meta.ranks.len(),
            threads: facts.selected.len(),
            complete: facts.meta.complete,
            selection: facts.scope.selected.clone(),
            duration_s: seconds(real.runtime_ns),
            duration_without_cpu_waits_s: facts.retiming.map(|_| seconds(facts.runtime_ns)),
            ideal_duration_s: seconds(facts.ideal_ns.min(facts.runtime_ns)),
            startup_s,
            shutdown_s,
            findings,
            losses: losses::of(facts),
            efficiency: Efficiency::of(facts),
            waits,
            waits_omitted_s,
            wait_kinds: kind_rows(facts),
            critical_path: by_rank.collect(),
            critical_path_code: by_name.take(MOST_CODE_ROWS).collect(),
            gpu_idle: idling.iter().flat_map(|idling| idle_rows(facts, idling)).collect(),
            iterations,
            per_rank: rank_times(facts),
            notes,
            warnings: facts.meta.warnings.clone(),
        })
    }
}

fn longest_first<K>(times_ns: BTreeMap<K, i64>) -> impl Iterator<Item = (K, f64)> {
    let mut times = Vec::from_iter(times_ns);
    times.sort_by_key(|(_, ns)| -ns);
    times.into_iter().map(|(key, ns)| (key, seconds(ns)))
}

/// Before the run and after it, on the rank that took longest.
fn lifecycle_s(facts: &Facts) -> [f64; 2] {
    // A prediction's tables have those of the machine that it was recorded on. PVM has none.
    if facts.meta.is_predicted() || facts.meta.is_of_pvm() {
        return [0.0; 2];
    }
    let logs = || facts.selected_tracks().map(|track| track.lane.recorded);
    let before = logs().map(|log| facts.meta.begin_ns.saturating_sub(log.start_ns)).max();
    let after =
        logs().map(|log| log.end_ns.saturating_sub(facts.meta.end_ns)).max().filter(|&ns| ns > 1);
    [before, after].map(|ns| seconds(ns.unwrap_or(0).max(0)))
}

fn wait_rows(facts: &Facts) -> (Vec<WaitRow>, f64) {
    let mut sums = FxHashMap::<_, (WaitSum, (f64, Code))>::default();
    for (key, sum) in facts.selected_waits().filter(|(key, _)| key.kind != WaitKind::WaitAtFinalize)
    {
        let row = (key.kind, facts.rank(key.track), facts.rank(key.cause.track), key.point);
        let (total, main) = sums.entry(row).or_insert((WaitSum::default(), (0.0, key.cause.code)));
        total.add(sum);
        *main = if sum.ns > main.0 { (sum.ns, key.cause.code) } else { *main };
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_unstable_by(|a, b| b.1.0.ns.total_cmp(&a.1.0.ns).then(a.0.cmp(&b.0)));
    let omitted = sums.split_off(sums.len().min(MOST_WAIT_ROWS));
    let rows =
        sums.into_iter().map(|((kind, rank, cause_rank, point), (sum, (_, code)))| WaitRow {
            kind,
            rank,
            cause_rank,
            time_s: sum.ns / 1e9,
            count: sum.count,
            function: facts.names.function(point).name,
            site: facts.site(point),
            cause: facts.describe(code),
            cause_site: facts.site(facts.main_point(code)),
            labels: [point, facts.main_point(code)].map(|point| {
                match facts.names.device_kind(point) {
                    Some(kind) if !kind.is_call() => Some(facts.names.brief(point)),
                    _ => facts.names.label(point),
                }
            }),
            is_caused_by_computation: code.is_computation() && facts.work(code).is_none(),
        });
    (rows.collect(), omitted.iter().fold(0.0, |all, (_, (sum, _))| all + sum.ns / 1e9))
}

fn kind_rows(facts: &Facts) -> Vec<KindRow> {
    let mut sums = BTreeMap::<_, WaitSum>::new();
    facts.selected_waits().for_each(|(key, sum)| sums.entry(key.kind).or_default().add(sum));
    sums.remove(&WaitKind::WaitAtFinalize);
    let row = |(kind, sum): (_, WaitSum)| KindRow { kind, time_s: sum.ns / 1e9, count: sum.count };
    let mut rows: Vec<_> = sums.into_iter().map(row).collect();
    rows.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    rows
}

fn idle_rows(facts: &Facts, idling: &Idling) -> Vec<IdleRow> {
    let row = |code, ns, cause_rank| IdleRow { code, time_s: seconds(ns), cause_rank };
    let charges = idling.charges.iter().filter(|charge| charge.ns > 0).take(MOST_CODE_ROWS);
    let mut rows = Vec::from_iter(
        charges.map(|charge| row(charge.describe(facts), charge.ns, charge.late_rank)),
    );
    let queued = "launched work that waits for something outside the trace";
    rows.extend((idling.queued_ns > 0).then(|| row(queued.to_owned(), idling.queued_ns, None)));
    rows.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    rows.truncate(MOST_CODE_ROWS);
    rows
}

fn rank_times(facts: &Facts) -> Vec<RankTimes> {
    let mut rows = BTreeMap::new();
    for &track in &facts.selected {
        let empty = RankTimes { rank: facts.rank(track), ..RankTimes::default() };
        let row = rows.entry(empty.rank).or_insert(empty);
        row.useful_s += seconds(facts.useful_ns(facts.track(track)));
        row.cpu_wait_s += seconds(facts.cpu_wait_ns[track as usize]);
    }
    for (key, sum) in facts.selected_waits().filter(|(key, _)| !key.kind.between().is_with_device())
    {
        let is_shutdown = facts.names.function(key.point).category == Category::Lifecycle;
        if let Some(row) = rows.get_mut(&facts.rank(key.track)) {
            *(if is_shutdown { &mut row.shutdown_wait_s } else { &mut row.waited_s }) +=
                sum.ns / 1e9;
        }
        if let Some(row) = rows.get_mut(&facts.rank(key.cause.track)).filter(|_| !is_shutdown) {
            row.caused_s += sum.ns / 1e9;
        }
    }
    rows.into_values().collect()
}
