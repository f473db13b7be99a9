use std::fmt;

use serde::Serialize;

use super::rally::Timings;

#[derive(Serialize)]
pub struct Report {
    pub ranks: i32,
    pub partner: i32,
    pub sizes: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    bytes: usize,
    round_trips: u64,
    /// One way: the median over the batches.
    time_s: f64,
    bandwidth_bytes_per_s: f64,
}

impl Row {
    pub fn new(bytes: usize, timings: Timings) -> Self {
        let Timings { round_trips, mut one_way_s } = timings;
        one_way_s.sort_by(f64::total_cmp);
        let time_s = one_way_s[(one_way_s.len() - 1) / 2];
        Self { bytes, round_trips, time_s, bandwidth_bytes_per_s: bytes as f64 / time_s }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Ping-pong between ranks 0 and {} of {}\n", self.partner, self.ranks)?;
        writeln!(
            out,
            "{:>10}  {:>11}  {:>12}  {:>10}",
            "bytes", "round trips", "one way (µs)", "MB/s"
        )?;
        self.sizes.iter().try_for_each(|row| {
            let (micros, rate) = (row.time_s * 1e6, row.bandwidth_bytes_per_s / 1e6);
            writeln!(
                out,
                "{:>10}  {:>11}  {micros:>12.3}  {rate:>10.1}",
                row.bytes, row.round_trips
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_batch_does_not_move_the_time() {
        let row = Row::new(1000, Timings { round_trips: 3, one_way_s: vec![9.0, 0.25, 0.5] });
        assert_eq!((row.time_s, row.bandwidth_bytes_per_s), (0.5, 2000.0));
    }
}
