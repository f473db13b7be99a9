//! What a machine file may hold. Reading and `fit --save` both go through these types.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::marker::PhantomData;
use std::path::Path;

use rankscope_models::{Growth, Term};
use rankscope_text::decode;
use serde::de::value::{MapAccessDeserializer, StringDeserializer};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_spanned::Spanned;

pub const MOST_NODES: u32 = 1 << 24;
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
    // `fit --save` writes these three for people to read.
    pub model: Option<String>,
    pub holdout_error: Option<f64>,
    pub ranks: Option<Count>,

    pub latency_s: Located<Seconds>,
    pub bandwidth_bytes_per_s: Located<Rate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub segments: Vec<Spanned<Table<SegmentTable>>>,

    // Only for messages.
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

impl MachineFile {
    pub fn has_key(key: &str) -> bool {
        serde_json::to_value(Self::default()).is_ok_and(|keys| keys.get(key).is_some())
    }
}

/// Numbers with their ranges. A whole number may be written as `1e6`.
macro_rules! numbers {
    ($($name:ident($type:ty): $range:expr, $wanted:literal;)*) => {$(
        #[derive(Clone, Copy, Default, Serialize)]
        pub struct $name(pub $type);

        impl From<$name> for $type {
            fn from(number: $name) -> Self {
                number.0
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
                match f64::deserialize(value).map(|number| (number, number as $type)) {
                    Ok((number, kept)) if kept as f64 == number && $range.contains(&kept) => Ok(Self(kept)),
                    _ => Err(Error::custom(concat!("expected ", $wanted))),
                }
            }
        }
    )*};
}

numbers! {
    Count(u32): 1..=MOST_NODES, "a whole number from 1 to 16,777,216";
    Node(u32): 0..MOST_NODES, "a whole number below 16,777,216";
    Ports(u32): 1..=1 << 16, "a whole number from 1 to 65,536";
    Bytes(u64): 0..=1 << 60, "a whole number from 0 to 2^60, without a unit";
    Seed(u64): 0..=1 << 53, "a whole number from 0 to 2^53";
    Seconds(f64): 0.0..=1e3, "a number from 0 to 1e3, without a unit, such as 1e-6";
    Rate(f64): 1.0..=1e30, "a number from 1 to 1e30, without a unit, such as 1e10";
    Share(f64): 0.0..=1.0, "a number from 0 to 1, without a unit, such as 0.5";
    Speed(f64): 1e-6..=1e6, "a number from 1e-6 to 1e6, without a unit, such as 2.0";
}

/// `Fat tree` and `fat-tree` are `fat_tree`.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Word<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        let word = String::deserialize(value)?.to_lowercase().replace([' ', '-'], "_");
        T::deserialize(StringDeserializer::new(word)).map(Self)
    }
}

/// Refuses a list, which `serde` would take for a struct's fields in their order.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Table<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        value.deserialize_map(Table(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Table<PhantomData<T>> {
    type Value = Table<T>;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a table: write its name in single brackets on a line of its own")
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Table<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(keys)).map(Table)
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
