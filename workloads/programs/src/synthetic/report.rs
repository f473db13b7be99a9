//! What every synthetic test prints, in the forms that `rankscope fit` reads.

use mpi::Rank;
use rankscope_display::table::Column::{Number, Text};
use rankscope_job::host::data_caches;
use serde::Serialize;

use crate::output::{Field, Report, commented_table, crowding_note};
use crate::timing::Timing;

#[derive(Serialize)]
pub struct Measurements {
    #[serde(skip)]
    title: String,
    /// Rank 0's.
    caches: Vec<Cache>,
    oversubscribed: bool,
    measurements: Vec<Measurement>,
}

#[derive(Serialize)]
struct Cache {
    level: u64,
    bytes: u64,
}

#[derive(Serialize)]
pub struct Measurement {
    test: String,
    ranks: Rank,
    bytes: usize,
    time_s: f64,
    bandwidth_bytes_per_s: f64,
    repetitions: u64,
}

impl Measurement {
    pub fn new(test: &str, ranks: Rank, bytes: usize, timing: &Timing) -> Self {
        let test = test.to_owned();
        let time_s = timing.time_s();
        let bandwidth_bytes_per_s = bytes as f64 / time_s;
        Self { test, ranks, bytes, time_s, bandwidth_bytes_per_s, repetitions: timing.runs }
    }
}

impl Measurements {
    pub fn new(title: String, measurements: Vec<Measurement>, oversubscribed: bool) -> Self {
        let caches = data_caches().into_iter();
        let caches = caches.map(|cache| Cache { level: cache.level.into(), bytes: cache.bytes });
        Self { title, caches: caches.collect(), oversubscribed, measurements }
    }
}

impl Report for Measurements {
    fn text(&self) -> String {
        let fields: [Field<Measurement>; _] = [
            (Text("test"), |row| row.test.clone()),
            (Number("ranks"), |row| row.ranks.to_string()),
            (Number("bytes"), |row| row.bytes.to_string()),
            (Number("time_us"), |row| format!("{:.3}", row.time_s * 1e6)),
            (Number("MB/s"), |row| format!("{:.1}", row.bandwidth_bytes_per_s / 1e6)),
            (Number("repetitions"), |row| row.repetitions.to_string()),
        ];
        commented_table(&self.title, &fields, &self.measurements)
            + crowding_note(self.oversubscribed)
    }

    fn records(&self) -> impl Iterator<Item = impl Serialize> {
        self.measurements.iter()
    }
}
