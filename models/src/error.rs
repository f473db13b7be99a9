/// Why the samples cannot support a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("there is no message time to fit")]
    NoSamples,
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
    #[error("no cache size is known")]
    NoCaches,
    #[error("too few sizes were measured below the cache size")]
    FewSizesBelowCache,
    #[error("too few sizes were measured above the cache size")]
    FewSizesAboveCache,
    #[error("no cache level divides the measured sizes into two ranges that can each be fitted")]
    NoCacheDivides,
}

impl Unsupported {
    /// What to measure next.
    pub fn advice(self) -> String {
        match self {
            Self::NoSamples
            | Self::OneSize { .. }
            | Self::FewSizes { .. }
            | Self::NarrowRange { .. } => {
                "measure many sizes, from a few bytes to megabytes".into()
            }
            Self::BandwidthUnseen { max } => {
                format!("measure messages far larger than {max} bytes")
            }
            Self::LatencyUnseen { .. } => "measure messages of a few bytes as well".into(),
            Self::NoCaches => "measure on one kind of host that reports its cache sizes".into(),
            Self::FewSizesBelowCache | Self::FewSizesAboveCache | Self::NoCacheDivides => {
                "measure sizes from a few bytes to well past a cache's size".into()
            }
        }
    }
}
