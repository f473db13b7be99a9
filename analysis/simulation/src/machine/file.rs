//! What a machine file may hold. Reading, `calibrate` and `fit --save` all go through these types.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rankscope_models::{Growth, Term};
use rankscope_text::decode;
use serde::{Deserialize, Serialize};
use serde_spanned::Spanned;

use super::values::{
    Bytes, Count, Node, Ports, Rate, Seconds, Seed, Share, Speed, Table, Times, Word,
};

const MOST_BYTES: u64 = 16 << 20;

/// A key that must agree with others keeps its place in the text, for the error's line.
pub type Located<T> = Option<Spanned<T>>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MachineFile {
    pub nodes: Option<Count>,
    pub cores_per_node: Option<Count>,
    pub cpu_speed: Option<Speed>,
    pub placement: Located<PlacementKey>,
    pub seed: Option<Seed>,
    pub processor: Option<Table<ProcessorTable>>,
    pub network: Option<Table<ModelTable>>,
    pub within_node: Option<Table<ModelTable>>,
    pub topology: Option<Table<TopologyTable>>,
    pub collectives: Table<BTreeMap<Spanned<String>, Table<ModelTable>>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected \"block\", \"cyclic\", \"random\" or a list of nodes")]
pub enum PlacementKey {
    Named(String),
    Listed(Vec<Node>),
}

/// The time of a message or of a collective.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelTable {
    // `fit --save` writes these three for people to read. With `sizes`, a collective's `ranks` count.
    pub model: Option<String>,
    pub holdout_error: Option<f64>,
    pub ranks: Option<Count>,

    pub latency_s: Located<Seconds>,
    pub bandwidth_bytes_per_s: Located<Rate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub segments: Vec<Spanned<Table<SegmentTable>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<Spanned<Table<SizeTable>>>,

    // Only for messages.
    /// It was measured within a node.
    pub borrowed: Located<bool>,
    pub gap_s: Located<Seconds>,
    pub poll_s: Located<Seconds>,
    pub progress_outside_mpi: Located<bool>,
    pub together: Located<Times>,
    pub together_in_a_row: Located<Times>,
    pub burst_bytes: Located<Bytes>,
    pub latency_noise: Located<Share>,
    pub bandwidth_noise: Located<Share>,
    pub eager_limit_bytes: Located<Bytes>,
    pub send_share: Located<Share>,
    pub receive_share: Located<Share>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SegmentTable {
    pub from_bytes: Bytes,
    pub latency_s: Seconds,
    pub bandwidth_bytes_per_s: Option<Rate>,
    pub scaled_latency_s: Option<Table<TermTable>>,
    pub scaled_seconds_per_byte: Option<Table<TermTable>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SizeTable {
    pub bytes: Bytes,
    pub extra_s: Seconds,
    pub send_s: Option<Seconds>,
    pub receive_s: Option<Seconds>,
}

/// The fields are those of [`super::Processor`].
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProcessorTable {
    #[serde(default)]
    pub hosts: Vec<String>,
    pub busy_ranks: Count,
    pub operations_per_s: [Rate; 2],
    pub memory_bytes_per_s: [Rate; 2],
    #[serde(default)]
    pub noise: Share,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TermTable {
    base: Seconds,
    factor: Seconds,
    growth: Word<Growth>,
    from_ranks: Option<Count>,
}

impl From<Term> for Table<TermTable> {
    fn from(Term { base, factor, growth, from_ranks }: Term) -> Self {
        let (growth, from_ranks) = (Word(growth), from_ranks.map(Count));
        Self(TermTable { base: Seconds(base), factor: Seconds(factor), growth, from_ranks })
    }
}

impl From<Table<TermTable>> for Term {
    fn from(Table(TermTable { base, factor, growth, from_ranks }): Table<TermTable>) -> Self {
        let from_ranks = from_ranks.map(u32::from);
        Self { base: base.0, factor: factor.0, growth: growth.0, from_ranks }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TopologyTable {
    pub kind: Located<Word<Kind>>,
    pub contention: Option<bool>,
    pub link_bandwidth_bytes_per_s: Option<Rate>,
    pub hop_latency_s: Seconds,
    pub dimensions: Located<Vec<Count>>,
    pub nodes_per_switch: Located<Ports>,
    pub uplinks: Located<Ports>,
    pub switches_per_group: Located<Ports>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Flat,
    Torus,
    FatTree,
    Dragonfly,
}

pub fn unlocated<T>(value: T) -> Spanned<T> {
    Spanned::new(0..0, value)
}

impl MachineFile {
    pub fn has_key(key: &str) -> bool {
        serde_json::to_value(Self::default()).is_ok_and(|keys| keys.get(key).is_some())
    }
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(io::Error::other("it is larger than the limit of 16 MiB"));
    }
    Ok(decode(&bytes))
}

/// TOML refuses the line ends of old Macs, and the no-break spaces of text from a web page.
pub fn with_plain_spaces(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ")
}
