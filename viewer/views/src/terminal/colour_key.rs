//! Which paint each cell of the timeline gets, and the legend that says so.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use rankscope_display::table::shortened;
use rankscope_text::format::{nanoseconds, printable, round_bytes, without_zeros};
use rankscope_timeline::{Activity, Class, Colouring, Meaning, Shade};
use rankscope_trace::Rank;

use super::scene::Bars;
use super::view::{Aggregate, View};
use crate::palette::{self, BACKDROP, DISTINCT, HEAT, OTHERS, Paint, Palette, SCALE, UNCOLOURED};

use crate::words::brief_name;

const LONGEST_NAME: usize = 36;
/// Each level of the longest events is this many times shorter than the one above.
const LONGEST_STEP: f32 = 3.0;
/// Durations start their scale at 100 ns.
const FIRST_DECADE: u32 = 2;
const TOP_LEVEL: usize = HEAT.len() - 1;

pub struct ColourKey<'a> {
    view: &'a View,
    palette: Palette,
    longest_ns: f32,
    /// Places in [`DISTINCT`], by what the class means, which two traces share.
    named: BTreeMap<String, usize>,
    pub legend: Vec<(Paint, String)>,
}

fn label(meaning: &Meaning) -> String {
    match meaning {
        Meaning::State(activity) => palette::name(*activity).to_owned(),
        Meaning::Uncoloured => "other calls".to_owned(),
        Meaning::Named(name, _) => printable(name),
        Meaning::Code { function, is_blocked, .. } => {
            printable(&brief_name(function)) + if *is_blocked { " (blocked)" } else { "" }
        }
        Meaning::Size(bytes, _) => format!("≥ {}", round_bytes(*bytes)),
        Meaning::Duration(_, ..=FIRST_DECADE) => "< 1 µs".to_owned(),
        Meaning::Duration(ns, _) => format!("≥ {}", without_zeros(nanoseconds(*ns))),
        Meaning::Cause(rank) => format!("rank {rank}"),
    }
}

impl<'a> ColourKey<'a> {
    pub fn new(view: &'a View, palette: Palette, panes: &[&Bars]) -> Self {
        let shades = panes.iter().flat_map(|bars| bars.shades());
        let longest_ns = shades.map(|shade| shade.longest_ns).fold(1.0, f32::max);
        let mut key =
            Self { view, palette, longest_ns, named: BTreeMap::new(), legend: Vec::new() };
        let bound = |level: usize| match view.summary {
            Aggregate::Share => format!("≥ {}%", 100 * level / HEAT.len()),
            _ => {
                let below_ns = longest_ns / LONGEST_STEP.powi((TOP_LEVEL - level) as i32);
                format!("≤ {}", nanoseconds(below_ns as i64))
            }
        };
        key.legend = match view.summary {
            Aggregate::Dominant => key.name_classes(panes),
            _ => (0..HEAT.len()).map(|level| (key.heat(level), bound(level))).collect(),
        };
        key
    }

    pub fn title(&self) -> String {
        let (title, subject, event) = match self.view.colouring {
            Colouring::State => ("State", "MPI", "call"),
            Colouring::Function => ("Function", "MPI", "call"),
            Colouring::Site => ("Call site", "MPI", "call"),
            Colouring::Size => ("Message size", "transfers", "transfer"),
            Colouring::Code => ("Sampled code", "sampled code", "sample"),
            Colouring::Computation => ("Computation lasts", "computation", "computation"),
            Colouring::WaitCause => ("Waits caused by", "waits", "wait"),
        };
        match self.view.summary {
            Aggregate::Dominant => title.to_owned(),
            Aggregate::Share => format!("Share of time in {subject}"),
            Aggregate::Longest => format!("Longest {event}"),
        }
    }

    /// The classes that fill most cells get a colour of their own, and keep it where they can.
    fn name_classes(&mut self, panes: &[&Bars]) -> Vec<(Paint, String)> {
        let mut classes = BTreeMap::<String, (Class, &Meaning, usize)>::new();
        for (class, (meaning, cells)) in panes.iter().flat_map(|bars| &bars.classes) {
            classes.entry(label(meaning)).or_insert((*class, meaning, 0)).2 += cells;
        }
        let mut classes = Vec::from_iter(classes);
        classes.sort_by_key(|(_, (_, _, cells))| Reverse(*cells));
        for (name, (_, meaning, _)) in &classes {
            if let Meaning::Named(_, number)
            | Meaning::Code { number, .. }
            | Meaning::Cause(Rank(number)) = **meaning
            {
                let mut slots =
                    (0..DISTINCT.len()).map(|step| (number as usize + step) % DISTINCT.len());
                let free = slots.find(|slot| !self.named.values().contains(slot));
                self.named.extend(free.map(|slot| (name.clone(), slot)));
            }
        }
        classes.sort_by_key(|&(_, (class, meaning, _))| match meaning {
            Meaning::State(Activity::Computation) => (0, class),
            Meaning::State(Activity::Mpi(_)) => (1, class),
            Meaning::Size(..) | Meaning::Duration(..) | Meaning::Cause(_) => (2, class),
            Meaning::Named(..) | Meaning::Code { .. } => (2, Class::default()),
            Meaning::State(_) | Meaning::Uncoloured => (3, class),
        });
        let mut legend = Vec::new();
        for (name, (_, meaning, _)) in classes {
            let name = match (meaning, self.view.colouring) {
                (Meaning::Named(..) | Meaning::Code { .. } | Meaning::Cause(_), _)
                    if !self.named.contains_key(&name) =>
                {
                    "others"
                }
                (Meaning::Uncoloured, Colouring::WaitCause) => "MPI, not waiting",
                (Meaning::Uncoloured, Colouring::Code | Colouring::Computation) => "MPI",
                (Meaning::State(Activity::Computation), Colouring::Code) => "no sample",
                _ => &name,
            };
            let entry = (self.of_meaning(meaning), shortened(name, LONGEST_NAME));
            if !legend.contains(&entry) {
                legend.push(entry);
            }
        }
        legend
    }

    /// Gives the paint of each cell of these bars.
    pub fn painter(&self, bars: &Bars) -> impl Fn(&Shade) -> Paint {
        let paints =
            bars.classes.iter().map(|(&class, (meaning, _))| (class, self.of_meaning(meaning)));
        let paints = BTreeMap::from_iter(paints);
        move |shade| match (self.view.summary, shade.share) {
            (Aggregate::Dominant, _) => paints[&shade.class],
            (_, None) => self.palette.paint(Activity::Unrecorded, false),
            (Aggregate::Share, Some(share)) => self.heat((share * HEAT.len() as f32) as usize),
            (Aggregate::Longest, _) => {
                let steps = (self.longest_ns / shade.longest_ns).log(LONGEST_STEP);
                self.heat(TOP_LEVEL.saturating_sub(steps as usize))
            }
        }
    }

    fn heat(&self, level: usize) -> Paint {
        self.palette.fill(HEAT[level.min(TOP_LEVEL)], self.view.shows_letters)
    }

    fn of_meaning(&self, meaning: &Meaning) -> Paint {
        let letters = self.view.shows_letters;
        let is_by_state = self.view.colouring == Colouring::State;
        let on_scale = |step: u32| SCALE[(step as usize).min(SCALE.len() - 1)];
        let look = match *meaning {
            Meaning::State(Activity::Computation) if !is_by_state => {
                return self.palette.fill(BACKDROP, false);
            }
            Meaning::State(activity) => return self.palette.paint(activity, letters),
            Meaning::Uncoloured => UNCOLOURED,
            Meaning::Size(_, step) => on_scale(step),
            Meaning::Duration(_, decade) => on_scale(decade.saturating_sub(FIRST_DECADE)),
            _ => self.named.get(&label(meaning)).map_or(OTHERS, |&slot| DISTINCT[slot]),
        };
        self.palette.fill(look, letters)
    }
}
