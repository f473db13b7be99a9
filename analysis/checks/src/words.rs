//! Lists and sentences.

use std::collections::BTreeMap;

use rankscope_query::selection::RankSet;
use rankscope_trace::Rank;

/// Sorted, and each once.
pub fn distinct<T: Ord>(all: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut all = Vec::from_iter(all);
    all.sort_unstable();
    all.dedup();
    all
}

/// Such as `ranks 0 and 2`.
pub fn in_words<'r>(ranks: impl IntoIterator<Item = &'r Rank>) -> String {
    RankSet::from_iter(ranks.into_iter().map(|rank| rank.0)).in_words()
}

/// The ranks, and the form of a verb that agrees with them.
pub fn subject(ranks: &[Rank], singular: &str, plural: &str) -> String {
    let is_one = ranks.iter().all(|rank| *rank == ranks[0]);
    format!("{} {}", in_words(ranks), if is_one { singular } else { plural })
}

pub fn capitalised(mut text: String) -> String {
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

pub fn first_three(names: &[String]) -> String {
    names[..names.len().min(3)].join(" and ")
}

/// The first few, and a line for the rest.
pub fn abridged(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    const MOST: usize = 8;
    match lines.len().saturating_sub(MOST) {
        0 | 1 => lines.collect(),
        hidden => lines.take(MOST).chain([format!("… and {hidden} more")]).collect(),
    }
}

/// The values of each key, in the order of the keys.
pub fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    Vec::from_iter(groups)
}
