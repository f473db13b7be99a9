//! Whose samples the flame graph shows, and which box is where.

use std::sync::Arc;

use rankscope_profile::code::{Code, Flame};
use rankscope_query::Window;
use rankscope_query::selection::{RankSet, Scope};
use rankscope_trace::{Name, Rank, TraceError};

use super::subject::Subject;
use super::view::{FlameOf, View, step_among};

/// The samples of some ranks of a trace, in a window.
#[derive(Clone)]
pub struct Side {
    subject: Arc<Subject>,
    pub window: Window,
    ranks: Option<RankSet>,
    pub name: String,
}

impl PartialEq for Side {
    fn eq(&self, other: &Self) -> bool {
        let is_same_trace = Arc::ptr_eq(&self.subject, &other.subject);
        is_same_trace
            && (self.window, &self.ranks, &self.name) == (other.window, &other.ranks, &other.name)
    }
}

/// The other of two traces, with the view's window in its time.
pub type OtherTrace = Option<(Arc<Subject>, Window)>;

/// The cursor's rank, and the one that it is compared with.
pub fn ranks(view: &View, subject: &Subject) -> Option<[Rank; 2]> {
    let (chosen, own) = (subject.ranks(&view.filter.ranks), subject.lane(view.lane)?.rank);
    let other = view.flame.other_rank.map(Rank).filter(|it| *it != own && chosen.contains(it));
    (!chosen.is_empty()).then(|| [own, other.unwrap_or_else(|| step_among(&chosen, own, 1))])
}

/// One, or the two of a difference.
pub fn sides(view: &View, subject: &Arc<Subject>, other: OtherTrace) -> Vec<Side> {
    let side = |subject: &Arc<Subject>, window: Window, ranks: Option<RankSet>| {
        // The longer of two runs must not bring the shorter one's shutdown in.
        let run = subject.timeline.run();
        let window =
            if window.start_ns == run.start_ns { window.intersection(run) } else { window };
        let name = ranks.as_ref().map_or("all ranks".to_owned(), RankSet::in_words);
        Side { subject: Arc::clone(subject), window, ranks, name }
    };
    let of_rank = |rank: Rank| side(subject, view.window, Some(RankSet::from_iter([rank.0])));
    let of_run = |subject: &Arc<Subject>, window| Side {
        name: subject.title.clone(),
        ..side(subject, window, view.filter.ranks.clone())
    };
    match (view.flame.of, ranks(view, subject), other) {
        (FlameOf::Rank, Some([own, _]), _) => vec![of_rank(own)],
        (FlameOf::Ranks, Some(both), _) => both.map(of_rank).into(),
        (FlameOf::Runs, _, Some((other, window))) => {
            vec![of_run(subject, view.window), of_run(&other, window)]
        }
        _ => vec![side(subject, view.window, view.filter.ranks.clone())],
    }
}

pub struct Flames {
    /// Of each side.
    pub codes: Vec<Code>,
    difference: Option<Flame>,
}

impl Flames {
    pub fn read(sides: &[Side]) -> Result<Self, TraceError> {
        let code = |Side { subject, window, ranks, .. }: &Side| {
            Code::within(&subject.trace, &Scope::of_window(*window, ranks.clone()), *window)
        };
        let codes: Vec<_> = sides.iter().map(code).collect::<Result<_, _>>()?;
        let difference = codes.get(1).map(|other| codes[0].flame.against(&other.flame));
        Ok(Self { codes, difference })
    }

    pub fn flame(&self) -> &Flame {
        self.difference.as_ref().unwrap_or(&self.codes[0].flame)
    }

    pub fn is_difference(&self) -> bool {
        self.difference.is_some()
    }
}

/// A node that is at least one column wide.
#[derive(Clone, Copy)]
pub struct Placed {
    pub node: usize,
    /// Below the top box.
    pub row: usize,
    pub left: u16,
    pub width: u16,
}

pub struct Boxes {
    /// Row by row, from the left. The first is the top one.
    pub all: Vec<Placed>,
    /// Its place in `all`.
    selected: usize,
}

impl Boxes {
    pub fn new(view: &View, flame: &Flame, width: u16) -> Self {
        let (nodes, top) = (flame.nodes(), flame.follow(&view.flame.zoom));
        let columns_per_ns = f64::from(width) / nodes[top].width_ns().max(1) as f64;
        let mut all = vec![Placed { node: top, row: 0, left: 0, width }];
        let mut starts = vec![0.0];
        let mut next = 0;
        while let Some(&Placed { node, row, .. }) = all.get(next) {
            let mut start: f64 = starts[next];
            for &child in &nodes[node].children {
                let end = start + nodes[child].width_ns() as f64 * columns_per_ns;
                let [left, right] = [start, end].map(|edge| (edge.round() as u16).min(width));
                if left < right {
                    all.push(Placed { node: child, row: row + 1, left, width: right - left });
                    starts.push(start);
                }
                start = end;
            }
            next += 1;
        }
        let mut wanted = flame.upwards(flame.follow(&view.flame.selected));
        let selected = wanted.find_map(|node| all.iter().position(|placed| placed.node == node));
        Self { all, selected: selected.unwrap_or(0) }
    }

    /// The nearest caller stands in for a node that has no box.
    pub fn selected(&self) -> Placed {
        self.all[self.selected]
    }

    /// The selected box's neighbour in its row.
    pub fn beside(&self, by: isize) -> Option<usize> {
        let neighbour = self.all.get(self.selected.checked_add_signed(by)?)?;
        (neighbour.row == self.selected().row).then_some(neighbour.node)
    }

    /// The selected box's costliest line. What has none, such as an MPI call, has its caller's.
    pub fn place(&self, flame: &Flame) -> Option<(Name, u32)> {
        flame.upwards(self.selected().node).find_map(|node| flame.nodes()[node].place)
    }

    pub fn rows(&self) -> usize {
        self.all.last().map_or(0, |last| last.row + 1)
    }
}

/// The file, and the line in the middle of what the source panel shows.
pub fn source_place(view: &View, flame: &Flame, boxes: &Boxes) -> Option<(Name, u32)> {
    let (file, line) = boxes.place(flame)?;
    Some((file, view.flame.source_line.unwrap_or(line)))
}
