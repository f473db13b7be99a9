//! Lists of ranks, such as `0-3,8`.

use std::fmt;
use std::str::FromStr;

/// Never empty when it was parsed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RankSet {
    /// First and last; apart and in order.
    runs: Vec<(u32, u32)>,
}

impl RankSet {
    fn of_runs(mut all: Vec<(u32, u32)>) -> Self {
        all.sort_unstable();
        let mut runs: Vec<(u32, u32)> = Vec::new();
        for (first, last) in all {
            match runs.last_mut() {
                Some(run) if first <= run.1.saturating_add(1) => run.1 = run.1.max(last),
                _ => runs.push((first, last)),
            }
        }
        Self { runs }
    }

    pub fn contains(&self, rank: u32) -> bool {
        let next = self.runs.partition_point(|run| run.1 < rank);
        self.runs.get(next).is_some_and(|run| run.0 <= rank)
    }

    pub fn last(&self) -> u32 {
        self.runs.last().map_or(0, |run| run.1)
    }

    pub fn count(&self) -> u64 {
        self.runs.iter().map(|&(first, last)| u64::from(last - first) + 1).sum()
    }

    /// For a sentence: `rank 2`, `ranks 0, 1 and 3`, `ranks 0-7` or `212 ranks`.
    pub fn in_words(&self) -> String {
        let parts = self.runs.iter().flat_map(|&(first, last)| match last - first {
            0 => vec![first.to_string()],
            1 => vec![first.to_string(), last.to_string()],
            _ => vec![format!("{first}-{last}")],
        });
        match &parts.take(6).collect::<Vec<_>>()[..] {
            [only] if self.count() == 1 => format!("rank {only}"),
            [only] => format!("ranks {only}"),
            [most @ .., last] if most.len() < 5 => format!("ranks {} and {last}", most.join(", ")),
            _ => format!("{} ranks", self.count()),
        }
    }
}

impl FromIterator<u32> for RankSet {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        Self::of_runs(ranks.into_iter().map(|rank| (rank, rank)).collect())
    }
}

impl FromStr for RankSet {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let run = |part: &str| {
            let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
            Some((first.trim().parse().ok()?, last.trim().parse().ok()?)).filter(|(a, b)| a <= b)
        };
        let runs: Option<Vec<_>> = text.trim().trim_end_matches(',').split(',').map(run).collect();
        runs.map(Self::of_runs).ok_or("not a list of ranks; write it as 3 or 0-3,8")
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let run = |&(a, b): &(u32, u32)| if a == b { a.to_string() } else { format!("{a}-{b}") };
        out.write_str(&self.runs.iter().map(run).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_joined_and_worded() {
        let words = |text: &str| text.parse::<RankSet>().unwrap().in_words();
        assert_eq!(
            ["2", "3, 0-1", "4-7,0-3,", "0,2,4,6,8,10,12"].map(words),
            ["rank 2", "ranks 0, 1 and 3", "ranks 0-7", "7 ranks"]
        );
        assert!(["", "3-1", "-1", "a", "1 2"].iter().all(|text| text.parse::<RankSet>().is_err()));
    }
}
