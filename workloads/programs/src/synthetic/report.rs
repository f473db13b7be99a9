//! What every synthetic test prints, in the forms that `rankscope fit` reads.

use mpi::Rank;
use rankscope_display::table::Column::{Number, Text};
use rankscope_job::host::data_caches;
use serde::Serialize;

use crate::job::CROWDED;
use crate::output::{Report, commented_table};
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
        let time_s = timing.time_s();
        let bandwidth_bytes_per_s = bytes as f64 / time_s;
        Self {
            test: test.into(),
            ranks,
            bytes,
            time_s,
            bandwidth_bytes_per_s,
            repetitions: timing.runs,
        }
    }
}

impl Measurements {
    pub fn new(title: String, measurements: Vec<Measurement>, oversubscribed: bool) -> Self {
        let caches = data_caches().into_iter();
        let caches = caches.map(|it| Cache { level: it.level.into(), bytes: it.bytes }).collect();
        Self { title, caches, oversubscribed, measurements }
    }
}

impl Report for Measurements {
    fn text(&self) -> String {
        let numbers = ["ranks", "bytes", "time_us", "MB/s", "repetitions"].map(Number);
        let row = |it: &Measurement| {
            vec![
                it.test.clone(),
                it.ranks.to_string(),
                it.bytes.to_string(),
                format!("{:.3}", it.time_s * 1e6),
                format!("{:.1}", it.bandwidth_bytes_per_s / 1e6),
                it.repetitions.to_string(),
            ]
        };
        let notes = Vec::from_iter(self.oversubscribed.then(|| CROWDED.to_owned()));
        let columns = [&[Text("test")], &numbers[..]].concat();
        commented_table(&self.title, &columns, self.measurements.iter().map(row), &notes)
    }

    fn records(&self) -> impl Iterator<Item = impl Serialize> {
        self.measurements.iter()
    }
}
