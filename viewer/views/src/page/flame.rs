//! The flame graph as the data that the page's script draws.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankscope_profile::code::{Code, FEWEST_SAMPLES, Flame};
use rankscope_text::format::caller;
use rankscope_text::paths::base_name;
use ratatui::style::Color;
use serde::Serialize;

use super::html::limited;
use crate::flame::{legend, look};
use crate::palette::{Look, is_dark, rgb};
use crate::words::{brief_name, counted, incomplete_stacks};

const LONGEST_NAME: usize = 120;
/// A box's numbers take about so much.
const BOX_BYTES: usize = 40;
/// An escaped character takes up to so many times its own.
const ESCAPING: usize = 6;
/// No real path is as long, and the script follows paths by recursion.
const DEEPEST: usize = 512;

pub struct FlamePart {
    pub json: String,
    /// Colours for CSS, and names.
    pub legend: Vec<(String, &'static str)>,
    pub remark: String,
}

#[derive(Default, Serialize)]
struct Data {
    fewest_samples: u64,
    functions: Vec<Function>,
    /// Each has its caller's box, its function, its total and own microseconds, and its samples.
    /// Callers come first, and of a caller's boxes the widest.
    boxes: Vec<(usize, usize, i64, i64, u64)>,
}

#[derive(Serialize)]
struct Function {
    label: String,
    name: String,
    ground: String,
    is_dark: bool,
}

fn css((.., indexed): Look) -> String {
    let [red, green, blue] = rgb(Color::Indexed(indexed)).unwrap_or_default();
    format!("#{red:02x}{green:02x}{blue:02x}")
}

impl FlamePart {
    /// The widest boxes that fit in about `most_bytes`; `None` without samples.
    pub fn new(Code { flame, sampling, .. }: &Code, most_bytes: usize) -> Option<Self> {
        let data = (flame.root().total.ns > 0).then(|| widest(flame, most_bytes))?;
        let kinds = legend(flame.nodes().iter()).into_iter();
        let mut remark = format!("It rests on {}.", counted(sampling.samples, "sample"));
        let left_out = (flame.nodes().len() - data.boxes.len()) as u64;
        if left_out > 0 {
            remark +=
                &format!(" The page leaves out the {}.", counted(left_out, "shortest call path"));
        }
        remark.extend(incomplete_stacks(sampling).map(|sentence| format!(" {sentence}")));
        Some(Self {
            json: serde_json::to_string(&data).unwrap_or_default(),
            legend: kinds.map(|(look, name)| (css(look), name)).collect(),
            remark,
        })
    }
}

fn widest(flame: &Flame, most_bytes: usize) -> Data {
    let nodes = flame.nodes();
    let mut order = Vec::from_iter((0..nodes.len()).filter(|&at| nodes[at].depth <= DEEPEST));
    // A caller is at least as wide as what it calls, and has a lower number.
    order.sort_by_key(|&at| Reverse(nodes[at].total.ns));
    let (mut data, mut bytes) = (Data { fewest_samples: FEWEST_SAMPLES, ..Data::default() }, 0);
    let (mut functions, mut places) = (BTreeMap::new(), vec![0; nodes.len()]);
    for at in order {
        let node = &nodes[at];
        let function = *functions.entry((node.function, node.module)).or_insert_with(|| {
            let module = Some(base_name(&node.module)).filter(|module| !module.is_empty());
            let mut name = caller(&node.function);
            name.extend(module.map(|module| format!(" in {module}")));
            let [label, name] =
                [brief_name(&node.function), name].map(|it| limited(&it, LONGEST_NAME));
            bytes += ESCAPING * (label.len() + name.len()) + 4 * BOX_BYTES;
            let look = look(node);
            data.functions.push(Function {
                label,
                name,
                ground: css(look),
                is_dark: is_dark(look.2),
            });
            data.functions.len() - 1
        });
        places[at] = data.boxes.len();
        let parent = places[node.parent.unwrap_or(0)];
        data.boxes.push((
            parent,
            function,
            node.total.ns / 1000,
            node.own.ns / 1000,
            node.total.samples,
        ));
        bytes += BOX_BYTES;
        if bytes > most_bytes {
            break;
        }
    }
    data
}
