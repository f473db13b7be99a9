use serde::Serialize;

/// From here on, a quadratic sort takes about a minute.
const SLOW_QUADRATIC_KEYS: u64 = 300_000;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    /// Serial bubble sort; quadratic
    Bubble,
    /// Serial odd-even transposition sort; quadratic
    OddEven,
    /// Serial: the standard library's sort_unstable, the baseline
    Std,
    /// Both partners call MPI_Send, then MPI_Recv. HANGS when a block is past the eager limit
    Unsafe,
    /// Both partners call MPI_Ssend, then MPI_Recv. Always HANGS on two or more ranks
    Ssend,
    /// Even ranks send first, and odd ranks receive first
    Reordered,
    /// One MPI_Sendrecv per phase
    #[default]
    Sendrecv,
    /// One MPI_Sendrecv_replace per phase, on a copy of the block
    SendrecvReplace,
    /// MPI_Irecv, MPI_Isend and MPI_Waitall
    Nonblocking,
    /// For `sweep`: the `bucket-sort` command's, on one thread a rank
    BucketSort,
}

impl Variant {
    pub fn is_quadratic(self) -> bool {
        matches!(self, Self::Bubble | Self::OddEven)
    }

    pub fn warn_if_slow(self, keys: u64) {
        if self.is_quadratic() && keys > SLOW_QUADRATIC_KEYS {
            let comparisons = (keys as f64).powi(2) / 2.0;
            eprintln!(
                "warning: this variant makes {comparisons:.0e} comparisons, which takes long"
            );
        }
    }

    pub fn is_serial(self) -> bool {
        self.is_quadratic() || self == Self::Std
    }
}
