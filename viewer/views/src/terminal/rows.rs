//! Which threads share a row of the timeline.

use std::collections::BTreeMap;

use itertools::{Itertools, chain};
use rankscope_display::table::shortened;
use rankscope_query::Lane;
use rankscope_query::selection::RankSet;
use rankscope_text::format::printable;
use rankscope_trace::Rank;
use unicode_width::UnicodeWidthStr;

use super::subject::Subject;
use super::view::RowKind;

const LONGEST_NAME: usize = 16;

pub struct Row {
    pub name: String,
    /// Never empty.
    pub lanes: Vec<usize>,
    /// A thread or a stream below its rank's row.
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

/// Of a row of one rank or more.
pub fn name(ranks: &[Rank]) -> String {
    match ranks {
        [first, .., last] => format!("{first}-{last}"),
        _ => format!("rank {}", ranks[0]),
    }
}

impl Rows {
    pub fn new(subject: &Subject, key: RowsKey) -> Self {
        let lanes = subject.lanes();
        let (kind, shown, most_rows) = &key;
        let ranks = subject.ranks(shown);
        let lanes_of =
            |ranks: &[Rank]| ranks.iter().flat_map(|&rank| lanes.threads_of(rank)).collect();
        let of_ranks =
            |ranks: &[Rank]| Row { name: name(ranks), lanes: lanes_of(ranks), is_detail: false };
        let of_thread = |lane: usize| {
            let own @ Lane { rank, thread, .. } = lanes.all()[lane];
            let is_detail = *kind == RowKind::RankWithThreads || thread > 0;
            let name = if is_detail { own.label(subject.meta()) } else { name(&[rank]) };
            Row { name, lanes: vec![lane], is_detail }
        };
        let with_threads = |&rank: &Rank| {
            let threads = lanes.of_rank(rank).filter(move |_| lanes.of_rank(rank).len() > 1);
            chain!([of_ranks(&[rank])], threads.map(of_thread))
        };
        let of_host = |ranks: &Vec<Rank>| {
            let host = printable(subject.host(ranks[0]).unwrap_or("no log"));
            Row { name: shortened(&host, LONGEST_NAME), ..of_ranks(ranks) }
        };
        let per_row = ranks.len().div_ceil(*most_rows.max(&1)).max(1);
        let all = match kind {
            RowKind::Thread => {
                ranks.iter().flat_map(|&rank| lanes.of_rank(rank)).map(of_thread).collect_vec()
            }
            RowKind::Rank => ranks.chunks(1).map(of_ranks).collect(),
            RowKind::RankWithThreads => ranks.iter().flat_map(with_threads).collect(),
            RowKind::Fitted => ranks.chunks(per_row).map(of_ranks).collect(),
            RowKind::Node => {
                let mut hosts = BTreeMap::<_, Vec<_>>::new();
                for &rank in &ranks {
                    hosts.entry(subject.meta().ranks[rank.index()].host).or_default().push(rank);
                }
                hosts.values().map(of_host).collect()
            }
        };
        let mut of_lane = vec![None; lanes.all().len()];
        for (number, row) in all.iter().enumerate() {
            row.lanes.iter().for_each(|&lane| of_lane[lane] = Some(number));
        }
        // A stream without a row of its own is found under its rank's.
        for (number, lane) in lanes.all().iter().enumerate() {
            of_lane[number] = of_lane[number].or(of_lane[lanes.of_rank(lane.rank).start]);
        }
        let widths = all.iter().map(|row| row.name.width().max("rank 0".len()) as u16 + 3);
        Self { name_width: widths.max().unwrap_or(0), key, all, of_lane }
    }

    pub fn of_lane(&self, lane: usize) -> Option<usize> {
        *self.of_lane.get(lane)?
    }
}
