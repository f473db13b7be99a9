//! How runs on different numbers of ranks compare.

pub use rankscope_profile::code::Work;
use rankscope_profile::code::{Code, Loss, OwnTimes};
use rankscope_text::paths::base_name;
use rankscope_trace::Meta;
use serde::Serialize;

use crate::efficiency::Efficiency;
use crate::findings::WAITING_FOR_CPU;
use crate::report::Diagnosis;

/// Each ratio is to the run with the fewest threads, and `None` where a run has no length.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ScalingRow {
    pub trace: String,
    /// The first program's file name.
    pub program: String,
    pub complete: bool,
    /// Its times come from `predict` or `simulate`.
    pub predicted: bool,
    /// Its threads outnumbered the processors, or waited for them.
    pub oversubscribed: bool,
    pub ranks: usize,
    /// Of all ranks together.
    pub threads: usize,
    pub duration_s: f64,
    /// Work per time.
    pub speedup: Option<f64>,
    /// The speed-up per thread.
    pub scaling_efficiency: Option<f64>,
    /// Below 1 if the same work takes more computation.
    pub computation_scaling: Option<f64>,
    pub efficiency: Option<Efficiency>,
    /// The functions that take longer than ideal scaling would have them, the largest loss first.
    pub code: Vec<Loss>,
    #[serde(skip)]
    own_times: OwnTimes,
    #[serde(skip)]
    useful_s: f64,
}

impl ScalingRow {
    /// Without its ratios, which [`compare`] fills in.
    pub fn new(
        trace: String,
        meta: &Meta,
        threads: usize,
        diagnosis: &Diagnosis,
        code: &Code,
    ) -> Self {
        let path = meta.programs.first().and_then(|command| command.split(' ').next());
        Self {
            trace,
            program: path.map(base_name).unwrap_or_default().to_owned(),
            complete: diagnosis.complete,
            predicted: meta.is_predicted(),
            oversubscribed: meta.is_crowded()
                || diagnosis.findings.iter().any(|finding| finding.kind == WAITING_FOR_CPU),
            ranks: diagnosis.ranks,
            threads,
            duration_s: diagnosis.duration_s,
            speedup: None,
            scaling_efficiency: None,
            computation_scaling: None,
            efficiency: diagnosis.efficiency,
            code: Vec::new(),
            own_times: OwnTimes::of(code),
            useful_s: diagnosis.per_rank.iter().map(|rank| rank.useful_s).sum(),
        }
    }
}

/// By rising number of threads. A run that was cut short has no ratios, and is no reference.
pub fn compare(mut rows: Vec<ScalingRow>, work: Work) -> Vec<ScalingRow> {
    rows.sort_by_key(|row| row.threads);
    let Some(first) = rows.iter().find(|row| row.complete).cloned() else { return rows };
    for row in rows.iter_mut().filter(|row| row.complete) {
        let more_work =
            if work == Work::Fixed { 1.0 } else { row.ranks as f64 / first.ranks as f64 };
        let ratio = |before: f64, now: f64| {
            Some(more_work * before / now).filter(|ratio| ratio.is_normal())
        };
        row.speedup = ratio(first.duration_s, row.duration_s);
        row.scaling_efficiency =
            row.speedup.map(|speedup| speedup * first.threads as f64 / row.threads as f64);
        row.computation_scaling = ratio(first.useful_s, row.useful_s);
        row.code = row.own_times.losses(&first.own_times, work);
        row.code.retain(|function| function.loss_s > 0.0);
    }
    rows
}
