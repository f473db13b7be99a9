//! What is partial or uncertain about a trace.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// In results and under `warnings` in `meta.json` it is its sentence. [`Facts`] keeps it whole.
#[derive(Debug, Clone, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[serde(remote = "Self", tag = "kind", rename_all = "snake_case")]
pub enum Warning {
    /// From the tracer, or from a trace that holds sentences only.
    #[error("{text}")]
    Note { text: String },
}

impl From<String> for Warning {
    fn from(text: String) -> Self {
        Self::Note { text }
    }
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Warning {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from).map(Self::from)
    }
}

/// A warning as its kind and its fields.
#[derive(Serialize, Deserialize)]
pub struct Facts(#[serde(with = "Warning")] pub Warning);
