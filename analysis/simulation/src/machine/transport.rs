//! What a message costs on its way between two ranks.

use rankscope_graph::rules::Protocol;
use rankscope_models::Curve;

/// The way between two ranks: within a node, or through the network.
#[derive(Debug, Clone, PartialEq)]
pub struct Transport {
    /// Half of a ping-pong, but for the `extra_s` of `sizes`.
    pub curve: Curve,
    pub eager_limit_bytes: u64,
    /// The parts of that time in which the sender's and the receiver's processors are busy.
    pub send_share: f64,
    pub receive_share: f64,
    /// In place of the shares, unless it is empty.
    pub sizes: Sizes,
    /// The least time between two sends of a rank.
    pub gap_s: f64,
    /// Of a poll that finds nothing.
    pub poll_s: f64,
    /// Whether a message above the eager limit moves while its ranks compute.
    pub progresses_outside_mpi: bool,
    /// What all transfers of a node get together, in times the bandwidth of a link.
    pub together: Option<f64>,
    /// The same for two nodes whose messages above the eager limit follow each other without a pause.
    pub together_in_a_row: Option<f64>,
    /// What a link lets through at once after a rest.
    pub burst_bytes: u64,
    /// How far the times of small messages and the bandwidth may be off, as shares.
    pub noise: [f64; 2],
    /// The keys that its file lacks.
    pub assumed: Vec<&'static str>,
}

impl Transport {
    pub(super) const MAIN_KEYS: [&str; 5] =
        ["latency", "bandwidth", "eager limit", "overheads", "progress"];

    pub(super) fn line(latency_s: f64, bandwidth: f64) -> Self {
        Self {
            curve: Curve::line(latency_s, bandwidth),
            eager_limit_bytes: 64 << 10,
            send_share: 0.0,
            receive_share: 0.0,
            sizes: Sizes::default(),
            gap_s: 0.0,
            poll_s: 0.0,
            progresses_outside_mpi: true,
            together: None,
            together_in_a_row: None,
            burst_bytes: 0,
            noise: [0.0; 2],
            assumed: Self::MAIN_KEYS.into(),
        }
    }

    /// Whether a nonblocking send moves only once its rank waits or polls.
    pub(crate) fn holds_send(&self, protocol: Protocol, bytes: u64) -> bool {
        !self.progresses_outside_mpi && protocol.waits_for_receive(bytes <= self.eager_limit_bytes)
    }

    pub fn wire_share(&self) -> f64 {
        (1.0 - self.send_share - self.receive_share).max(0.0)
    }

    /// Of a large message that is alone.
    pub fn wire_s_per_byte(&self) -> f64 {
        self.wire_share() * self.curve.law(u64::MAX).seconds_per_byte.base
    }

    #[inline]
    pub(crate) fn cost(&self, bytes: u64) -> Cost {
        let law = self.curve.law(bytes);
        let (latency_s, bytes_s) = (law.latency_s.base, law.seconds_per_byte.base * bytes as f64);
        let cost = match self.sizes.at(bytes) {
            // The processors work while the bytes are on the wire.
            Some(SizeCost { extra_s, send_s, receive_s, .. }) => {
                let flight_s = latency_s + extra_s - receive_s;
                Cost { send_s, lead_s: 0.0, transfer_s: bytes_s, flight_s, receive_s }
            }
            None => {
                let [send_s, receive_s] = [self.send_share, self.receive_share]
                    .map(|share| share * (latency_s + bytes_s));
                let [transfer_s, flight_s] =
                    [bytes_s, latency_s].map(|time_s| self.wire_share() * time_s);
                Cost { send_s, lead_s: send_s, transfer_s, flight_s, receive_s }
            }
        };
        Cost { send_s: cost.send_s.max(self.gap_s), ..cost }
    }
}

/// All but `send_s` follow each other, and add up to the one-way time.
pub(crate) struct Cost {
    /// Of the sender's processor.
    pub send_s: f64,
    pub lead_s: f64,
    /// On the links, if it is alone there.
    pub transfer_s: f64,
    /// Negative if the receiver can begin before the last byte has come.
    pub flight_s: f64,
    pub receive_s: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SizeCost {
    pub bytes: u64,
    pub extra_s: f64,
    pub send_s: f64,
    pub receive_s: f64,
}

/// Measured costs, by rising size. They are straight between two sizes, and grow in proportion after the last.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sizes(pub Vec<SizeCost>);

impl Sizes {
    #[inline]
    pub fn at(&self, bytes: u64) -> Option<SizeCost> {
        let (first, last) = self.0.first().zip(self.0.last())?;
        let (low, high) = match self.0.partition_point(|size| size.bytes <= bytes) {
            0 => return Some(*first),
            _ if last.bytes == 0 => return Some(*last),
            all if all == self.0.len() => (&SizeCost::default(), last),
            below => (&self.0[below - 1], &self.0[below]),
        };
        let share = (bytes - low.bytes) as f64 / (high.bytes - low.bytes) as f64;
        let between = |of: fn(&SizeCost) -> f64| of(low) + share * (of(high) - of(low));
        let (extra_s, send_s) = (between(|size| size.extra_s), between(|size| size.send_s));
        Some(SizeCost { bytes, extra_s, send_s, receive_s: between(|size| size.receive_s) })
    }

    /// What the smallest size takes counts as latency, and the rest as time per byte.
    pub(super) fn scale(&mut self, latency: f64, per_byte: f64) {
        let first = self.0.first().copied().unwrap_or_default();
        let scale = |time_s: &mut f64, least_s: f64| {
            *time_s = time_s.min(least_s) * latency + (*time_s - least_s).max(0.0) * per_byte
        };
        for size in &mut self.0 {
            scale(&mut size.extra_s, first.extra_s);
            scale(&mut size.send_s, first.send_s);
            scale(&mut size.receive_s, first.receive_s);
        }
    }
}
