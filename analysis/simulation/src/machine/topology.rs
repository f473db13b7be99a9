//! The links that a message crosses. Each has one direction.

/// A kind, and two numbers that tell the links of that kind apart.
pub type LinkId = (u8, u32, u32);

const OUT_OF_NODE: u8 = 0;
const INTO_NODE: u8 = 1;
const BETWEEN_SWITCHES: u8 = 2;
const UP: u8 = 3;
const DOWN: u8 = 4;
const WHOLE_NODE: u8 = 5;
const BOTH_WAYS: u8 = 6;

#[derive(Debug, Clone, PartialEq)]
pub enum Topology {
    Flat,
    /// The first dimension runs fastest.
    Torus(Vec<u32>),
    FatTree {
        nodes_per_switch: u32,
        uplinks: u32,
    },
    Dragonfly {
        nodes_per_switch: u32,
        switches_per_group: u32,
    },
}

impl Topology {
    /// Stands for both directions between two nodes.
    pub fn both_ways([a, b]: [u32; 2]) -> LinkId {
        (BOTH_WAYS, a.min(b), a.max(b))
    }

    /// Visits the links between two nodes. The first and the last are the nodes' own.
    pub fn route(&self, from: u32, to: u32, mut visit: impl FnMut(LinkId)) {
        visit((OUT_OF_NODE, from, 0));
        match *self {
            Self::Flat => {}
            Self::Torus(ref extents) => {
                let (mut at, mut stride) = (from, 1);
                for &extent in extents {
                    let (mut own, goal) = (at / stride % extent, to / stride % extent);
                    let step =
                        if (goal + extent - own) % extent <= extent / 2 { 1 } else { extent - 1 };
                    while own != goal {
                        let next = (own + step) % extent;
                        visit((BETWEEN_SWITCHES, at, at + next * stride - own * stride));
                        (at, own) = (at + next * stride - own * stride, next);
                    }
                    stride *= extent;
                }
            }
            Self::FatTree { nodes_per_switch, uplinks } => {
                if from / nodes_per_switch != to / nodes_per_switch {
                    visit((UP, from / nodes_per_switch, to % uplinks));
                    visit((DOWN, to / nodes_per_switch, to % uplinks));
                }
            }
            Self::Dragonfly { nodes_per_switch, switches_per_group: size } => {
                let (first, last) = (from / nodes_per_switch, to / nodes_per_switch);
                let gateway = |own: u32, other: u32| own / size * size + other / size % size;
                let stops = match first / size == last / size {
                    true => [first, first, last, last],
                    false => [first, gateway(first, last), gateway(last, first), last],
                };
                for hop in stops.windows(2).filter(|hop| hop[0] != hop[1]) {
                    visit((BETWEEN_SWITCHES, hop[0], hop[1]));
                }
            }
        }
        visit((INTO_NODE, to, 0));
    }

    /// What all of a node's transfers share: those `within` it, or those out and in.
    pub fn whole_node(node: u32, within: bool) -> LinkId {
        (WHOLE_NODE, node, within.into())
    }

    /// The links between switches.
    pub fn hops(&self, from: u32, to: u32) -> u32 {
        let mut links = 0;
        self.route(from, to, |_| links += 1);
        links - 2
    }

    /// How many nodes belong together: at a switch, or in a row of the torus.
    pub fn neighbourhood(&self) -> Option<u32> {
        match *self {
            Self::Flat => None,
            Self::Torus(ref extents) => extents.first().copied(),
            Self::FatTree { nodes_per_switch, .. } | Self::Dragonfly { nodes_per_switch, .. } => {
                Some(nodes_per_switch)
            }
        }
    }
}
