//! The timeline as the data that the page's script draws.
//!
//! A row is a string of runs of equal cells. A run is a letter for its busiest class, a letter for
//! its rest and its busy level, and its length if that is above 1.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use rankscope_text::format::seconds;
use rankscope_timeline::{Activity, Class, Meaning, Mix, Raster, Timeline};
use rankscope_trace::{Category, Meta};
use serde::Serialize;

use super::html::limited;
use crate::palette::{PAPER, name, picture_colour};

const LETTERS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// A cell is busy for so many sixteenths.
const LEVELS: usize = 16;
const RESTS: [Activity; 3] = [Activity::Computation, Activity::Idle, Activity::Unrecorded];

pub struct TimelinePart {
    pub json: String,
    /// Colours for CSS, and names.
    pub legend: Vec<(String, &'static str)>,
    pub resolution: String,
}

#[derive(Serialize)]
struct Data {
    start_s: f64,
    end_s: f64,
    columns: usize,
    levels: usize,
    rests: [Ink; 3],
    classes: Vec<Ink>,
    labels: Vec<String>,
    rows: Vec<String>,
}

#[derive(Serialize)]
struct Ink {
    name: String,
    colour: [u8; 3],
}

impl TimelinePart {
    pub fn new(meta: &Meta, timeline: &Timeline, raster: &Raster) -> Self {
        let cells = || raster.rows.iter().flat_map(|(_, cells)| cells);
        let mut counts = BTreeMap::<Class, usize>::new();
        for mix in cells().filter(|mix| level(mix) > 0) {
            *counts.entry(mix.busiest).or_default() += 1;
        }
        let by_count = counts.keys().copied().sorted_by_key(|class| Reverse(counts[class]));
        // The last letter is for all the others.
        let classes = by_count.take(LETTERS.len() - 1).collect_vec();
        let named = |activity| (activity, name(activity).to_owned());
        let other = || named(Activity::Mpi(Category::Other));
        let meaning = |&class: &Class| match timeline.meaning(class) {
            Meaning::State(activity) => named(activity),
            Meaning::Named(name, _) => {
                let function = meta.functions.iter().find(|function| function.name == *name);
                let category = function.map_or(Category::Other, |function| function.category);
                (
                    timeline.device_activity(class).unwrap_or(Activity::Mpi(category)),
                    limited(&name, 60),
                )
            }
            _ => other(),
        };
        let others = (counts.len() > classes.len()).then(other);
        let meanings = classes.iter().map(meaning).chain(others).collect_vec();
        let is_shown = |activity: &Activity| {
            meanings.iter().any(|(meant, _)| meant == activity)
                || cells().any(|mix| mix.rest == *activity && level(mix) < LEVELS)
        };
        let key = |activity| {
            let [red, green, blue] = picture_colour(activity)?;
            Some((format!("#{red:02x}{green:02x}{blue:02x}"), name(activity)))
        };
        let legend = Activity::ALL.into_iter().filter(is_shown).filter_map(key).collect();
        let ink =
            |(activity, name)| Ink { name, colour: picture_colour(activity).unwrap_or(PAPER) };
        let data = Data {
            start_s: raster.grid.window.start_ns as f64 / 1e9,
            end_s: raster.grid.window.end_ns as f64 / 1e9,
            columns: raster.grid.columns,
            levels: LEVELS,
            rests: RESTS.map(named).map(ink),
            classes: meanings.into_iter().map(ink).collect(),
            labels: raster.rows.iter().map(|(lanes, _)| label(meta, timeline, lanes)).collect(),
            rows: raster.rows.iter().map(|(_, cells)| encoded(cells, &classes)).collect(),
        };
        let json = serde_json::to_string(&data).unwrap_or_default();
        Self { json, legend, resolution: seconds(raster.grid.column_ns() / 1e9) }
    }
}

fn level(mix: &Mix) -> usize {
    (mix.busy * LEVELS as f32).round() as usize
}

fn encoded(cells: &[Mix], classes: &[Class]) -> String {
    let letters = |mix: &Mix| {
        let class = classes.iter().position(|&class| class == mix.busiest).unwrap_or(classes.len());
        let rest = RESTS.iter().position(|&rest| rest == mix.rest).unwrap_or(0);
        let class = if level(mix) == 0 { 0 } else { class };
        let rest = if level(mix) == LEVELS { 0 } else { rest };
        [class, rest * (LEVELS + 1) + level(mix)].map(|number| char::from(LETTERS[number]))
    };
    let mut text = String::new();
    for (length, letters) in cells.iter().map(letters).dedup_with_count() {
        text.extend(letters);
        text.extend((length > 1).then(|| length.to_string()));
    }
    text
}

fn label(meta: &Meta, timeline: &Timeline, lanes: &Range<usize>) -> String {
    let [first, last] = [lanes.start, lanes.end - 1].map(|at| timeline.lanes().all()[at]);
    match lanes.len() {
        _ if first.rank != last.rank => format!("{}–{}", first.rank, last.rank),
        1 if timeline.lanes().of_rank(first.rank).len() > 1 => first.label(meta),
        _ => first.rank.to_string(),
    }
}
