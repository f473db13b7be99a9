//! The values inside the MPI library, as step functions of time.

use std::ops::Range;

use rankscope_query::{Grid, Window};
use rankscope_trace::rows::StateSource;
use rankscope_trace::{Name, Rank, Trace, view};

use rustc_hash::FxHashSet;

use crate::rows::StateValue;
use crate::store::Store;
use crate::{Result, Timeline};

/// More than fit under the cursor.
const MOST_VALUES: usize = 24;

view! { pub Series of states { source, name } }

/// Consecutive values of one series.
#[derive(Clone, Copy)]
struct Run {
    series: Series,
    first_ns: i64,
    last_ns: i64,
    peak: i64,
    last: i64,
}

impl Run {
    fn of(&StateValue { source, name, time_ns, value, .. }: &StateValue) -> Self {
        let series = Series { source, name };
        Self { series, first_ns: time_ns, last_ns: time_ns, peak: value, last: value }
    }
}

pub struct States {
    /// A piece's summary has a run for each series in it.
    store: Store<StateValue, Vec<Run>>,
    series: Vec<Series>,
}

impl States {
    pub fn open(trace: &Trace) -> Result<Self> {
        let table = trace.table::<StateValue>()?;
        let mut all = FxHashSet::default();
        let of_chunk = |chunk: &_| {
            let mut found = FxHashSet::default();
            let add = |row: &Series| _ = found.insert((row.source, row.name));
            table.view().for_each_in(chunk, add).map(|()| found)
        };
        table.fold_chunks(of_chunk, |found| all.extend(found))?;
        let mut series =
            Vec::from_iter(all.into_iter().map(|(source, name)| Series { source, name }));
        series.sort_unstable_by_key(|series| (series.source as u8, series.name));
        Ok(Self { store: Store::of_table(&table, trace.meta().ranks.len(), summarise), series })
    }

    /// Visits the series' values up to the window's end. Pieces are read only where their
    /// summary is too coarse for the grid.
    fn visit(
        &self,
        rank: Rank,
        series: Series,
        grid: Grid,
        mut visit: impl FnMut(Run),
    ) -> Result<()> {
        let Window { start_ns, end_ns } = grid.window;
        for piece in self.store.pieces(rank)?.filter(|piece| piece.extent.start_ns < end_ns) {
            let Some(&run) = piece.summary.iter().find(|run| run.series == series) else {
                continue;
            };
            let brief = (run.last_ns.saturating_sub(run.first_ns) as f64) < grid.column_ns() / 2.0;
            let inside = grid.window.contains(run.first_ns) && grid.window.contains(run.last_ns);
            if run.last_ns < start_ns || (brief && inside) {
                visit(run);
            } else {
                let rows = self.store.rows(piece)?;
                let of_series = rows.iter().map(Run::of).filter(|run| run.series == series);
                of_series.filter(|run| run.first_ns < end_ns).for_each(&mut visit);
            }
        }
        Ok(())
    }
}

fn summarise(states: &[StateValue]) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for next in states.iter().map(Run::of) {
        match runs.iter_mut().find(|run| run.series == next.series) {
            Some(run) => {
                *run = Run { first_ns: run.first_ns, peak: run.peak.max(next.peak), ..next }
            }
            None => runs.push(next),
        }
    }
    runs
}

impl Timeline {
    /// Measured ones first, derived ones last.
    pub fn series(&self) -> &[Series] {
        &self.states.series
    }

    /// The highest value in each column, so that a brief spike stays visible; `None` before the
    /// first value and outside the rank's log.
    pub fn peaks(&self, lane: usize, series: Series, grid: Grid) -> Result<Vec<Option<i64>>> {
        let lane = self.lanes.all()[lane];
        let mut peaks = vec![None; grid.columns];
        let (mut held, mut held_from) = (None, 0);
        self.states.visit(lane.rank, series, grid, |run| {
            if run.last_ns >= grid.window.start_ns {
                let reached = grid.position(run.first_ns).ceil() as usize;
                raise(&mut peaks, held_from..reached, held);
                held_from = grid.column(run.last_ns);
                raise(&mut peaks, grid.column(run.first_ns)..held_from + 1, Some(run.peak));
            }
            held = Some(run.last);
        })?;
        raise(&mut peaks, held_from..grid.position(lane.recorded.end_ns).ceil() as usize, held);
        Ok(peaks)
    }

    pub fn imported_at(&self, lane: usize, time_ns: i64) -> Result<Vec<(Name, i64)>> {
        let imported = self.series().iter().filter(|series| series.source == StateSource::Imported);
        let value = |&series: &Series| {
            let value = self.value_at(lane, series, time_ns).transpose()?;
            Some(value.map(|value| (series.name, value)))
        };
        imported.filter_map(value).take(MOST_VALUES).collect()
    }

    pub fn value_at(&self, lane: usize, series: Series, time_ns: i64) -> Result<Option<i64>> {
        let grid = Grid { window: Window::lasting(time_ns, Some(1)), columns: 1 };
        let lane = self.lanes.all()[lane];
        let mut value = None;
        self.states.visit(lane.rank, series, grid, |run| value = Some(run.last))?;
        Ok(value.filter(|_| lane.recorded.contains(time_ns)))
    }
}

fn raise(peaks: &mut [Option<i64>], columns: Range<usize>, value: Option<i64>) {
    for peak in peaks.iter_mut().take(columns.end).skip(columns.start) {
        *peak = value.max(*peak);
    }
}
