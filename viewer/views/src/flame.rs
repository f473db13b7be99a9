//! The looks of a flame graph's boxes, in the terminal and on the page.

use rankscope_profile::code::{Flame, Node, NodeKind};
use ratatui::style::Color::{Blue, DarkGray, Gray, Green, LightBlue, LightRed, Red, Yellow};

use crate::palette::Look;

/// Each kind with its name in the legend.
const KINDS: [(NodeKind, &str); 5] = [
    (NodeKind::Native, "compiled code"),
    (NodeKind::Python, "Python"),
    (NodeKind::Mpi, "MPI"),
    (NodeKind::Blocked, "blocked"),
    (NodeKind::Unknown, "unknown callers"),
];

/// For a difference that chance explains. Rows take turns, so that they stand apart.
pub const ALIKE: [Look; 2] = [(' ', DarkGray, 238), (' ', DarkGray, 240)];
/// The same from a small difference to a great one.
pub const LONGER: [[Look; 2]; 3] = [
    [('+', LightRed, 224), ('+', LightRed, 217)],
    [('+', LightRed, 210), ('+', LightRed, 203)],
    [('+', Red, 160), ('+', Red, 124)],
];
pub const SHORTER: [[Look; 2]; 3] = [
    [('-', LightBlue, 189), ('-', LightBlue, 153)],
    [('-', LightBlue, 111), ('-', LightBlue, 75)],
    [('-', Blue, 26), ('-', Blue, 25)],
];
/// The shares of the longer side's time from which the two stronger colours begin.
const LEVELS: [f64; 2] = [0.05, 0.2];

/// Computation is blue, as in the timeline. The shades only set rows and neighbours apart.
pub fn look(Node { kind, function, depth, .. }: &Node) -> Look {
    let number = function.bytes().fold(0_usize, |sum, byte| sum.wrapping_add(byte.into()));
    let shade = |shades: [[u8; 2]; 2]| shades[depth % 2][number % 2];
    match kind {
        NodeKind::Root => ALIKE[0],
        NodeKind::Native => (' ', Blue, shade([[24, 25], [31, 67]])),
        NodeKind::Python => (':', Green, shade([[28, 29], [71, 65]])),
        NodeKind::Mpi => ('=', Yellow, 215),
        NodeKind::Blocked => ('.', Gray, 250),
        NodeKind::Unknown => ('?', DarkGray, 242),
    }
}

/// The kinds among these nodes, each with its look and its name.
pub fn legend<'a>(nodes: impl Iterator<Item = &'a Node> + Clone) -> Vec<(Look, &'static str)> {
    let shown = KINDS.into_iter().filter(|(kind, _)| nodes.clone().any(|node| node.kind == *kind));
    shown.map(|(kind, name)| (look(&Node { kind, ..Node::default() }), name)).collect()
}

pub fn difference_look(flame: &Flame, node: &Node) -> Look {
    let (excess, root) = (flame.excess(node), flame.root());
    let share = excess.time_s.abs() / root.total.time_s().max(root.other.time_s());
    let level = LEVELS.iter().filter(|&&bound| share >= bound).count();
    let looks = match excess.is_beyond_chance() {
        false => ALIKE,
        true if excess.time_s > 0.0 => LONGER[level],
        true => SHORTER[level],
    };
    looks[node.depth % 2]
}
