//! Picks calls by words such as `send halo.c >1ms peer=3`. All words must hold.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use rankscope_text::parse_bytes;
use rankscope_trace::rows::Call;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::names::{Names, Point};
use crate::selection::{RankSet, parse_duration};

pub const COLUMNS: [&str; 6] = ["function", "site", "duration_ns", "bytes", "peer", "tag"];

#[derive(Debug, Clone, PartialEq, Eq)]
enum Test {
    /// Part of the function's name or of the site, in lower case.
    Name(String),
    Duration(RangeInclusive<i64>),
    Bytes(RangeInclusive<u64>),
    Peer(RankSet),
    Tag(i32),
}

/// The empty one passes everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Filter {
    text: String,
    /// Each with whether it must hold or fail.
    tests: Vec<(Test, bool)>,
    /// From `ranks=`, which picks rows rather than calls.
    pub ranks: Option<RankSet>,
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut filter = Self { text: text.trim().to_owned(), ..Self::default() };
        for word in text.split_whitespace() {
            let (plain, wanted) = word.strip_prefix('!').map_or((word, true), |rest| (rest, false));
            let (is_least, amount) =
                (plain.starts_with('>'), plain.trim_start_matches(['<', '>', '=']));
            let test = match plain.split_once('=') {
                _ if plain.starts_with(['<', '>']) => {
                    match (parse_duration(amount), parse_bytes(amount)) {
                        (Some(ns), _) => {
                            Some(Test::Duration(if is_least { ns..=i64::MAX } else { 0..=ns }))
                        }
                        (_, Ok(bytes)) => {
                            Some(Test::Bytes(if is_least { bytes..=u64::MAX } else { 0..=bytes }))
                        }
                        _ => None,
                    }
                }
                Some(("rank" | "ranks", list)) if wanted => {
                    filter.ranks = Some(list.parse()?);
                    continue;
                }
                Some(("peer", list)) => list.parse().ok().map(Test::Peer),
                Some(("tag", number)) => number.parse().ok().map(Test::Tag),
                Some(_) => None,
                None => Some(Test::Name(plain.to_lowercase())),
            };
            let hint = "use a name, >1ms, <4K, peer=3, tag=7 or ranks=0-3";
            filter
                .tests
                .push((test.ok_or_else(|| format!("cannot read `{word}`; {hint}"))?, wanted));
        }
        Ok(filter)
    }
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn tests_calls(&self) -> bool {
        !self.tests.is_empty()
    }

    pub fn matcher<'a>(&'a self, names: &'a Names) -> Matcher<'a> {
        Matcher { filter: self, names, named: FxHashMap::default() }
    }

    /// Names and durations are for calls, and do not apply.
    pub fn passes_message(&self, ends: [u32; 2], tag: i32, bytes: u64) -> bool {
        self.tests.iter().all(|(test, wanted)| match test {
            Test::Name(_) | Test::Duration(_) => true,
            Test::Bytes(range) => range.contains(&bytes) == *wanted,
            Test::Peer(ranks) => ends.iter().any(|&end| ranks.contains(end)) == *wanted,
            Test::Tag(number) => (*number == tag) == *wanted,
        })
    }
}

/// Remembers the verdicts on names.
pub struct Matcher<'a> {
    filter: &'a Filter,
    names: &'a Names,
    named: FxHashMap<(Point, usize), bool>,
}

impl Matcher<'_> {
    #[inline]
    pub fn passes(&mut self, call: &Call) -> bool {
        self.filter.tests.iter().enumerate().all(|(number, (test, wanted))| {
            let holds = match test {
                Test::Name(part) => *self
                    .named
                    .entry((self.names.point(call.function, call.site), number))
                    .or_insert_with(|| {
                        let caller = self
                            .names
                            .frame(call.site)
                            .and_then(|frame| frame.function)
                            .unwrap_or_default();
                        let place = self.names.describe(self.names.point(call.function, call.site));
                        format!("{place} {caller}").to_lowercase().contains(part)
                    }),
                Test::Duration(range) => range.contains(&call.duration_ns.unwrap_or(i64::MAX)),
                Test::Bytes(range) => range.contains(&call.bytes),
                Test::Peer(ranks) => {
                    call.peer.is_some_and(|peer| ranks.contains(peer.cast_unsigned()))
                }
                Test::Tag(number) => call.tag == Some(*number),
            };
            holds == *wanted
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Filter> for String {
    fn from(filter: Filter) -> Self {
        filter.text
    }
}
