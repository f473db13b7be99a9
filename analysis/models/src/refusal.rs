use crate::{ModelKind, Test};

/// Why the measurements give no model.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no test `{name}`, but only {tests}")]
    NoSuchTest { name: Test, tests: String },
    #[error("nothing was measured on {ranks} ranks, but only on {counts:?}")]
    NoSuchRanks { ranks: u32, counts: Vec<u32> },
    #[error("there is no message time to fit")]
    NoMeasurements,
    #[error("one size only ({bytes} bytes) cannot tell latency from bandwidth")]
    OneSize { bytes: u64 },
    #[error("{found} message sizes are too few to fit a model and test it; {needed} are needed")]
    FewSizes { found: usize, needed: usize },
    #[error(
        "sizes from {min} to {max} bytes are too close together to tell latency from bandwidth"
    )]
    NarrowRange { min: u64, max: u64 },
    #[error("time hardly grows with size up to {max} bytes, so the bandwidth is unknown")]
    BandwidthUnseen { max: u64 },
    #[error("transfer takes nearly all the time from {min} bytes on, so the latency is unknown")]
    LatencyUnseen { min: u64 },
    #[error("the times follow no model: a size left out of the fit is missed by {:.0}%", error * 100.0)]
    Scattered { error: f64 },
    #[error("the times are several curves, one {factor:.1} times as slow as another")]
    Mixed { factor: f64 },
    #[error("too few sizes were measured below the split")]
    FewSizesBelowSplit,
    #[error("too few sizes were measured above the split")]
    FewSizesAboveSplit,
    #[error("no split into two ranges of sizes fits better than one range")]
    NoSplit,
    #[error("{}", few_rank_counts(counts))]
    FewRankCounts { counts: Vec<u32> },
    #[error("{0} does not depend on the number of ranks, and these times are for several")]
    ManyRankCounts(ModelKind),
    #[error("the time of one message does not depend on the number of ranks")]
    NotCollective,
    #[error("{found} combinations of size and ranks are more than the limit of {limit}")]
    TooManyPoints { found: usize, limit: usize },
}

fn few_rank_counts(counts: &[u32]) -> String {
    let measured = match counts {
        [] => "the number of ranks is not stated".to_owned(),
        [only] => format!("only {only} ranks were measured"),
        [first, .., last] => format!("only {first} and {last} ranks were measured"),
    };
    format!("{measured}, so how the time grows with the ranks is unknown")
}

impl Refusal {
    /// An option names something that was not measured.
    pub(crate) fn is_of_option(&self) -> bool {
        matches!(self, Self::NoSuchTest { .. } | Self::NoSuchRanks { .. })
    }

    /// What to do or to measure next.
    pub fn advice(&self) -> String {
        match self {
            Self::NoSuchTest { .. } => "name one of those, or leave --test out",
            Self::NoSuchRanks { .. } => "name one of those, or leave --ranks out",
            Self::NoMeasurements
            | Self::OneSize { .. }
            | Self::FewSizes { .. }
            | Self::NarrowRange { .. } => "measure many sizes, from a few bytes to megabytes",
            Self::BandwidthUnseen { max } => {
                return format!("measure messages far larger than {max} bytes");
            }
            Self::LatencyUnseen { .. } => "measure messages of a few bytes as well",
            Self::Mixed { .. } => {
                "fit each by itself, or tell them apart by a column `ranks` or `test`, or by a line \
                 `== Processes = N` above each OSU table"
            }
            Self::Scattered { .. } => "measure again on idle nodes, with more repetitions",
            Self::FewSizesBelowSplit | Self::FewSizesAboveSplit | Self::NoSplit => {
                "measure sizes from a few bytes to well past a cache's size"
            }
            Self::FewRankCounts { counts } if counts.is_empty() => {
                "measure on three or more numbers of ranks, and state each in a column `ranks` \
                 or in a line `== Processes = N` above its OSU table"
            }
            Self::FewRankCounts { .. } => {
                "measure on three or more numbers of ranks, and fit them together"
            }
            Self::ManyRankCounts(_) => "pick one number of ranks with --ranks",
            Self::NotCollective => "measure a collective on three or more numbers of ranks",
            Self::TooManyPoints { .. } => "keep fewer numbers of ranks",
        }
        .to_owned()
    }
}
