//! Picks calls by words such as `send halo.c >1ms peer=3`. All words must hold.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use rankscope_text::{parse_bytes, parse_duration};
use rankscope_trace::{Rank, view};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::names::{Names, Point};
use crate::selection::RankSet;

const HINT: &str = "use a name, >1ms, <4K, peer=3, tag=7 or ranks=0-3";

view! {
    /// What a filter tests.
    pub TestedCall of calls { function, site, duration_ns, bytes, peer, tag }
}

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
            if let (Some(("rank" | "ranks", list)), true) = (plain.split_once('='), wanted) {
                filter.ranks = Some(list.parse()?);
                continue;
            }
            let test = Test::parse(plain).ok_or_else(|| format!("cannot read `{word}`; {HINT}"))?;
            filter.tests.push((test, wanted));
        }
        Ok(filter)
    }
}

impl Test {
    fn parse(word: &str) -> Option<Self> {
        if word.starts_with(['<', '>']) {
            let amount = word.trim_start_matches(['<', '>', '=']);
            return Some(match (parse_duration(amount), word.starts_with('>')) {
                (Some(ns), true) => Self::Duration(ns..=i64::MAX),
                (Some(ns), false) => Self::Duration(0..=ns),
                (None, true) => Self::Bytes(parse_bytes(amount).ok()?..=u64::MAX),
                (None, false) => Self::Bytes(0..=parse_bytes(amount).ok()?),
            });
        }
        match word.split_once('=') {
            Some(("peer", list)) => list.parse().ok().map(Self::Peer),
            Some(("tag", number)) => number.parse().ok().map(Self::Tag),
            Some(_) => None,
            None => Some(Self::Name(word.to_lowercase())),
        }
    }
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn tests_calls(&self) -> bool {
        !self.tests.is_empty()
    }

    #[inline]
    pub fn has_rank(&self, rank: Rank) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank.0))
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
    pub fn passes(&mut self, call: impl Into<TestedCall>) -> bool {
        let (call, names) = (call.into(), self.names);
        self.filter.tests.iter().enumerate().all(|(number, (test, wanted))| {
            let holds = match test {
                Test::Name(part) => {
                    let point = names.point(call.function, call.site);
                    *self.named.entry((point, number)).or_insert_with(|| {
                        let caller = names.frame(call.site).and_then(|frame| frame.function);
                        let text = names.describe(point) + " " + &caller.unwrap_or_default();
                        text.to_lowercase().contains(part)
                    })
                }
                Test::Duration(range) => range.contains(&call.duration_ns.unwrap_or(i64::MAX)),
                Test::Bytes(range) => range.contains(&call.bytes),
                Test::Peer(ranks) => call.peer.is_some_and(|peer| ranks.contains(peer as u32)),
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
