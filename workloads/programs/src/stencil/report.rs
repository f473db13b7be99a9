//! The benchmark's result.

use mpi::Rank;
use rankscope_display::table::Column::{Number, Text};
use rankscope_text::format::round_bytes;
use serde::Serialize;

use super::shape::joined;
use super::trial::{Method, Operation};

use crate::output::{Field, Report, commented_table, crowding_note, name_of};

#[derive(Serialize)]
pub struct Comparison {
    pub collective: Operation,
    pub neighbourhood: String,
    pub offsets: usize,
    pub extents: Vec<i32>,
    pub verified: bool,
    pub oversubscribed: bool,
    pub mpi_reverses_parallel_edges: Option<bool>,
    pub crossover: Option<Crossover>,
    pub measurements: Vec<Measurement>,
}

#[derive(Serialize)]
pub struct Measurement {
    pub test: Method,
    pub ranks: Rank,
    pub bytes: usize,
    pub time_s: f64,
    /// Over MPI's own.
    pub speedup: Option<f64>,
    pub rounds: Option<usize>,
    pub volume: Option<usize>,
    pub chosen: Option<String>,
    pub repetitions: u64,
}

/// The last size at which combining beats the straightforward algorithm, and the size after it.
#[derive(Serialize)]
pub struct Crossover {
    wins_at_bytes: Option<usize>,
    loses_from_bytes: Option<usize>,
}

/// `None` unless both were measured, and combining saves a message. The rows are sorted by size.
pub fn crossover(measurements: &[Measurement]) -> Option<Crossover> {
    let rounds = || measurements.iter().filter_map(|row| row.rounds);
    if rounds().min() == rounds().max() {
        return None;
    }
    let mut result = Crossover { wins_at_bytes: None, loses_from_bytes: None };
    for rows in measurements.chunk_by(|a, b| a.bytes == b.bytes) {
        let best = |methods: &[Method]| {
            let own = rows.iter().filter(|row| methods.contains(&row.test));
            own.map(|row| row.time_s).reduce(f64::min)
        };
        if best(&[Method::Torus, Method::TorusDirect])? < best(&[Method::Straightforward])? {
            result = Crossover { wins_at_bytes: Some(rows[0].bytes), loses_from_bytes: None };
        } else {
            result.loses_from_bytes.get_or_insert(rows[0].bytes);
        }
    }
    Some(result)
}

impl Crossover {
    fn note(&self) -> String {
        let size = |bytes: Option<usize>| bytes.map(|bytes| round_bytes(bytes as u64));
        let verdict = match (size(self.wins_at_bytes), size(self.loses_from_bytes)) {
            (Some(wins), Some(loses)) => format!("wins at {wins} and loses from {loses}"),
            (Some(wins), None) => format!("wins at {wins}, the largest size measured"),
            (None, _) => "loses at every size measured".to_owned(),
        };
        format!("# Against straightforward, combining {verdict}.\n")
    }
}

impl Report for Comparison {
    fn text(&self) -> String {
        let fields: [Field<Measurement>; _] = [
            (Text("test"), |row| name_of(&row.test)),
            (Number("bytes"), |row| row.bytes.to_string()),
            (Number("time_us"), |row| format!("{:.3}", row.time_s * 1e6)),
            (Number("speed-up"), |row| row.speedup.map_or("".into(), |gain| format!("{gain:.2}"))),
            (Number("rounds"), |row| row.rounds.map_or("-".into(), |rounds| rounds.to_string())),
            (Number("volume"), |row| row.volume.map_or("-".into(), |volume| volume.to_string())),
            (Text("chosen"), |row| row.chosen.clone().unwrap_or_default()),
        ];
        let reverses = "# This MPI delivers several blocks from one rank in reverse order; the check allows for it.\n";
        let title = format!(
            "{} with {} offsets ({}) on a {} torus: time of one exchange",
            name_of(&self.collective),
            self.offsets,
            self.neighbourhood,
            joined(&self.extents)
        );
        commented_table(&title, &fields, &self.measurements)
            + "# Each algorithm delivered the expected bytes.\n"
            + &self.crossover.as_ref().map(Crossover::note).unwrap_or_default()
            + if self.mpi_reverses_parallel_edges == Some(true) { reverses } else { "" }
            + crowding_note(self.oversubscribed)
    }

    fn records(&self) -> impl Iterator<Item = impl Serialize> {
        self.measurements.iter()
    }
}
