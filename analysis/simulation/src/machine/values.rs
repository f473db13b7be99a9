//! The kinds of value in a machine file. An error says "expected", and then what would be right.

use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, StringDeserializer};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

pub const MOST_NODES: u32 = 1 << 24;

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
    Times(f64): 0.5..=1e6, "a number from 0.5 to 1e6, without a unit, such as 2.0";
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
        out.write_str("a table of keys, below a line such as [network], or in braces")
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Table<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(keys)).map(Table)
    }
}
