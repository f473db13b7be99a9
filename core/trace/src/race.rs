//! The data races that an instrumented program found as it ran.

use serde::{Deserialize, Serialize};

/// All instances of one pair of lines, on one rank.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DataRace {
    pub rank: u32,
    /// Of the first instance, in the order in which they were made.
    pub accesses: [Access; 2],
    /// When the second of them was made.
    pub time_ns: i64,
    pub count: u64,
    /// For some instance, no access of another race happens before either of its own.
    pub first: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub is_write: bool,
    /// The MPI function whose buffer this is; `None` for the program's own access.
    pub call: Option<String>,
    /// `halo.c:88`, or `app+0x1234` where no line is known.
    pub site: String,
    pub function: Option<String>,
}
