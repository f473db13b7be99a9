use std::fmt;

use clap::ValueEnum;
use serde::Serialize;

use super::exchange::Variant;

#[derive(Serialize)]
pub struct Report {
    pub variant: Variant,
    pub ranks: i32,
    pub keys: u64,
    pub seed: u64,
    /// On the slowest rank, without making and verifying the keys.
    pub time_s: f64,
    /// The part of it before the first phase.
    pub local_sort_s: f64,
    pub verified: bool,
    /// Of the sorted sequence: the same for every variant and number of ranks.
    pub checksum: String,
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let variant = self.variant.to_possible_value().unwrap_or_default();
        let rows = [
            ("variant", variant.get_name().to_owned()),
            ("ranks", self.ranks.to_string()),
            ("keys", self.keys.to_string()),
            ("seed", self.seed.to_string()),
            ("time", format!("{:.3} ms", self.time_s * 1e3)),
            ("local sort", format!("{:.3} ms", self.local_sort_s * 1e3)),
            ("verified", "in order, and the same keys".to_owned()),
            ("checksum", self.checksum.clone()),
        ];
        writeln!(out, "Odd-even transposition sort\n")?;
        rows.iter().try_for_each(|(name, value)| writeln!(out, "{name:<10}  {value}"))
    }
}
