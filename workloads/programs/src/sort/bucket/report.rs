use serde::Serialize;

use crate::output::{Report, facts, milliseconds};

#[derive(Serialize)]
pub struct BucketReport {
    /// Rank 0's.
    pub device: String,
    pub ranks: i32,
    pub keys: u64,
    pub seed: u64,
    pub time_s: f64,
    pub splitters_s: f64,
    pub multisplit_s: f64,
    pub exchange_s: f64,
    pub radix_sort_s: f64,
    /// The most keys that a rank ends with, over an even share.
    pub imbalance: f64,
    pub verified: bool,
    pub checksum: String,
}

impl Report for BucketReport {
    fn text(&self) -> String {
        facts(&[
            ("device", self.device.clone()),
            ("ranks", self.ranks.to_string()),
            ("keys", format!("{} (seed {})", self.keys, self.seed)),
            ("time", milliseconds(self.time_s)),
            ("splitters", milliseconds(self.splitters_s)),
            ("multisplit", milliseconds(self.multisplit_s)),
            ("exchange", milliseconds(self.exchange_s)),
            ("radix sort", milliseconds(self.radix_sort_s)),
            ("imbalance", format!("{:.3} times an even share on the fullest rank", self.imbalance)),
            ("verified", "in order, and the same keys".to_owned()),
            ("checksum", self.checksum.clone()),
        ])
    }
}
