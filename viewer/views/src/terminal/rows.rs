//! Which threads share a row of the timeline.

use std::collections::BTreeMap;

use rankscope_display::table::shortened;
use rankscope_query::selection::RankSet;
use rankscope_text::format::printable;
use rankscope_trace::Rank;
use unicode_width::UnicodeWidthStr;

use super::Subject;
use super::view::RowKind;

const LONGEST_NAME: usize = 16;

pub struct Row {
    pub name: String,
    /// Never empty.
    pub lanes: Vec<usize>,
    /// A thread below its rank's row.
    pub is_detail: bool,
}

/// The kind, the ranks to show, and for fitted rows how many there may be.
pub type RowsKey = (RowKind, Option<RankSet>, usize);

pub struct Rows {
    pub key: RowsKey,
    pub all: Vec<Row>,
    /// By lane: the last row that holds it.
    of_lane: Vec<Option<usize>>,
    pub name_width: u16,
}

impl Rows {
    pub fn new(subject: &Subject, key: RowsKey) -> Self {
        let (lanes, meta) = (subject.lanes(), subject.meta());
        let ranks: Vec<_> = (0..lanes.ranks() as u32)
            .filter(|&it| key.1.as_ref().is_none_or(|set| set.contains(it)))
            .map(Rank)
            .collect();
        let joined = |name: String, ranks: &[Rank]| Row {
            name,
            lanes: ranks.iter().flat_map(|&it| lanes.of_rank(it)).collect(),
            is_detail: false,
        };
        let of_ranks = |ranks: &[Rank]| match ranks {
            [first, .., last] => joined(format!("{first}-{last}"), ranks),
            _ => joined(format!("rank {}", ranks[0]), ranks),
        };
        let of_thread = |lane: usize, is_below_rank: bool| {
            let (rank, thread) = (lanes.all()[lane].rank, lanes.all()[lane].thread);
            let is_detail = is_below_rank || thread > 0;
            Row {
                name: if is_detail { format!("{rank}.{thread}") } else { format!("rank {rank}") },
                lanes: vec![lane],
                is_detail,
            }
        };
        let with_threads = |&rank: &Rank| {
            let threads = lanes.of_rank(rank).filter(move |_| lanes.of_rank(rank).len() > 1);
            [of_ranks(&[rank])].into_iter().chain(threads.map(|lane| of_thread(lane, true)))
        };
        let all: Vec<_> = match key.0 {
            RowKind::Thread => ranks
                .iter()
                .flat_map(|&it| lanes.of_rank(it))
                .map(|lane| of_thread(lane, false))
                .collect(),
            RowKind::Rank => ranks.chunks(1).map(of_ranks).collect(),
            RowKind::RankWithThreads => ranks.iter().flat_map(with_threads).collect(),
            RowKind::Fitted => {
                ranks.chunks(ranks.len().div_ceil(key.2.max(1)).max(1)).map(of_ranks).collect()
            }
            RowKind::Node => {
                let mut hosts = BTreeMap::<_, Vec<_>>::new();
                ranks.iter().for_each(|&rank| {
                    hosts.entry(meta.ranks[rank.index()].host).or_default().push(rank)
                });
                let name = |host: Option<u32>| {
                    host.and_then(|it| meta.hosts.get(it as usize)).map_or("no log", |it| &it.name)
                };
                hosts
                    .iter()
                    .map(|(&host, ranks)| {
                        joined(shortened(&printable(name(host)), LONGEST_NAME), ranks)
                    })
                    .collect()
            }
        };
        let mut of_lane = vec![None; lanes.all().len()];
        for (number, row) in all.iter().enumerate() {
            row.lanes.iter().for_each(|&lane| of_lane[lane] = Some(number));
        }
        let name_width = all
            .iter()
            .map(|row| row.name.width().max("rank 0".len()) as u16 + 3)
            .max()
            .unwrap_or(0);
        Self { key, all, of_lane, name_width }
    }

    pub fn of_lane(&self, lane: usize) -> Option<usize> {
        *self.of_lane.get(lane)?
    }
}
