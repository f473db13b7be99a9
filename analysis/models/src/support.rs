//! Whether data can carry a model.

use crate::estimate::{Curve, Data, Law};
use crate::{Point, SizeClass, Unsupported};

/// Two to fit a line, and one to hold out.
const LEAST_SIZES: usize = 3;
/// The least ratio of the largest size to the smallest.
const LEAST_SPAN: u64 = 2;
/// A term that never makes up this much of a measured time is lost in the noise.
const LEAST_SHARE: f64 = 0.2;

/// Whether there are enough sizes, far enough apart, for one line. `points` rise in size.
pub fn check_sizes(points: &[Point]) -> Result<(), Unsupported> {
    let sizes = points.chunk_by(|a, b| SizeClass::of(a.bytes) == SizeClass::of(b.bytes)).count();
    let (min, max) = match points {
        [] => return Err(Unsupported::NoSamples),
        [first, ..] if sizes == 1 => return Err(Unsupported::OneSize { bytes: first.bytes }),
        _ => (points[0].bytes, points[points.len() - 1].bytes),
    };
    if max / LEAST_SPAN < min {
        Err(Unsupported::NarrowRange { min, max })
    } else if sizes < LEAST_SIZES {
        Err(Unsupported::FewSizes { found: sizes, needed: LEAST_SIZES })
    } else {
        Ok(())
    }
}

/// The first law's latency is the start-up time, and must show; so must some law's bandwidth.
pub fn check_terms(data: &Data, curve: &Curve) -> Result<(), Unsupported> {
    let (first, last) = (data.all[0], data.all[data.all.len() - 1]);
    let is_seen = |share: f64| share >= LEAST_SHARE;
    let mut smallest = data.sizes().take(1).flatten();
    if !smallest.any(|it| is_seen(latency_share(&curve.laws[0].1, it.bytes, it.ranks))) {
        return Err(Unsupported::LatencyUnseen { min: first.bytes });
    }
    let mut laws = curve.laws.iter().zip(curve.parts(&data.all));
    let shows_bandwidth = laws.any(|((_, law), part)| {
        part.iter().any(|it| is_seen(1.0 - latency_share(law, it.bytes, it.ranks)))
    });
    shows_bandwidth.then_some(()).ok_or(Unsupported::BandwidthUnseen { max: last.bytes })
}

fn latency_share(law: &Law, bytes: u64, ranks: u32) -> f64 {
    law.latency_s.at(ranks.into()) / law.time_s(bytes as f64, ranks.into())
}
