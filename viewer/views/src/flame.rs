//! The looks of a flame graph's boxes, in the terminal and on the page.

use rankscope_profile::code::{Flame, Node, NodeKind};
use ratatui::style::Color::{Blue, DarkGray, Gray, Green, LightBlue, LightRed, Red, Yellow};

use crate::palette::Look;

/// Each kind with its name in the legend.
pub const KINDS: [(NodeKind, &str); 5] = [
    (NodeKind::Native, "compiled code"),
    (NodeKind::Python, "Python"),
    (NodeKind::Mpi, "MPI"),
    (NodeKind::Blocked, "blocked"),
    (NodeKind::Unknown, "unknown callers"),
];

/// For a difference that chance explains.
pub const ALIKE: Look = (' ', DarkGray, 239);
/// From a small difference to a great one.
pub const LONGER: [Look; 3] = [('+', LightRed, 224), ('+', LightRed, 210), ('+', Red, 160)];
pub const SHORTER: [Look; 3] = [('-', LightBlue, 189), ('-', LightBlue, 111), ('-', Blue, 26)];

/// Computation is blue, as in the timeline. The shade only sets neighbours apart.
pub fn look(kind: NodeKind, function: &str) -> Look {
    let number = function.bytes().fold(0_usize, |sum, byte| (sum * 31 + usize::from(byte)) % 1009);
    let shade = |shades: &[u8]| shades[number % shades.len()];
    match kind {
        NodeKind::Root => (' ', DarkGray, 239),
        NodeKind::Native => (' ', Blue, shade(&[24, 25, 31, 61, 67])),
        NodeKind::Python => (':', Green, shade(&[29, 65, 71])),
        NodeKind::Mpi => ('=', Yellow, shade(&[215, 209, 221])),
        NodeKind::Blocked => ('.', Gray, 250),
        NodeKind::Unknown => ('?', DarkGray, 242),
    }
}

/// By what part of the greater side's time the other side lacks.
pub fn difference_look(flame: &Flame, node: &Node) -> Look {
    let excess = flame.excess(node);
    let part = excess.time_s.abs() / node.total.time_s().max(node.other.time_s());
    let level = [0.2, 0.5].iter().filter(|&&bound| part >= bound).count();
    match excess.is_beyond_chance() {
        false => ALIKE,
        true if excess.time_s > 0.0 => LONGER[level],
        true => SHORTER[level],
    }
}
