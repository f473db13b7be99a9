//! The types of our own that columns hold.

use std::fmt;

use rankscope_text::secrets::mask_file_name;
use serde::{Deserialize, Serialize};

use crate::Name;

/// A rank of `MPI_COMM_WORLD`: the only kind that tables and output hold.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Rank(pub u32);

impl Rank {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A file's name without the credentials that a URL may hold, wherever it was read from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FileName(pub(crate) Name);

impl FileName {
    pub fn as_str(self) -> &'static str {
        self.0.as_str()
    }
}

impl From<&str> for FileName {
    fn from(name: &str) -> Self {
        Self(Name::from(&mask_file_name(name)))
    }
}
