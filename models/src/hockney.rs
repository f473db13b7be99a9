//! T = L + M/R, for all sizes.

use crate::line::Line;
use crate::{Model, ModelKind, Point, Unsupported};

/// Two to fit a line, and one to hold out.
const MIN_SIZES: usize = 3;
/// The least ratio of the largest size to the smallest.
const MIN_SPAN: u64 = 2;
/// A term that never makes up this much of a measured time is lost in the noise.
const MIN_SHARE: f64 = 0.2;

pub(crate) fn fit(points: &[Point]) -> Result<Model, Unsupported> {
    check_sizes(points)?;
    Ok(Model::new(ModelKind::Hockney, &[(0, first_line(points)?, points)]))
}

/// Whether there are enough sizes, far enough apart, for one line.
pub(crate) fn check_sizes(points: &[Point]) -> Result<(), Unsupported> {
    match *points {
        [] => Err(Unsupported::NoSamples),
        [only] => Err(Unsupported::OneSize { bytes: only.bytes }),
        [first, .., last] if last.bytes / MIN_SPAN < first.bytes => {
            Err(Unsupported::NarrowRange { min: first.bytes, max: last.bytes })
        }
        _ if points.len() < MIN_SIZES => {
            Err(Unsupported::FewSizes { found: points.len(), needed: MIN_SIZES })
        }
        _ => Ok(()),
    }
}

/// The line for the smallest sizes, whose latency is the start-up time and must be measured.
pub(crate) fn first_line(points: &[Point]) -> Result<Line, Unsupported> {
    let (line, min) = (later_line(points)?, points[0].bytes);
    if line.latency_share(min) < MIN_SHARE {
        return Err(Unsupported::LatencyUnseen { min });
    }
    Ok(line)
}

/// A line for larger sizes, whose latency is only an intercept and may be zero.
pub(crate) fn later_line(points: &[Point]) -> Result<Line, Unsupported> {
    let (line, max) = (Line::fit(points), points[points.len() - 1].bytes);
    if 1.0 - line.latency_share(max) < MIN_SHARE {
        return Err(Unsupported::BandwidthUnseen { max });
    }
    Ok(line)
}
