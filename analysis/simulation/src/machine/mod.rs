//! A machine: its nodes, the cost of a message, and the links between nodes.

mod file;
mod keys;
mod topology;

use std::collections::BTreeMap;
use std::path::PathBuf;

use rankscope_models::Law;
use rankscope_text::format::count;

pub use self::topology::{LinkId, Topology};
use crate::SimulationError;

pub const MOST_NODES: u32 = 1 << 24;

/// By rising first size, from 0.
#[derive(Debug, Clone, PartialEq)]
pub struct Curve(pub Vec<(u64, Law)>);

impl Curve {
    pub fn line(latency_s: f64, bandwidth: f64) -> Self {
        let mut law = Law::default();
        (law.latency_s.base, law.seconds_per_byte.base) = (latency_s, 1.0 / bandwidth);
        Self(vec![(0, law)])
    }

    #[inline]
    pub fn law(&self, bytes: u64) -> &Law {
        &self.0[self.0.iter().rposition(|it| it.0 <= bytes).unwrap_or(0)].1
    }

    fn scale(&mut self, latency: f64, per_byte: f64) {
        for (term, factor) in self.0.iter_mut().flat_map(|(_, it)| {
            [(&mut it.latency_s, latency), (&mut it.seconds_per_byte, per_byte)]
        }) {
            (term.base, term.factor) = (term.base * factor, term.factor * factor);
        }
    }
}

/// The way between two ranks: within a node, or through the network.
#[derive(Debug, Clone, PartialEq)]
pub struct Transport {
    /// Half of a ping-pong.
    pub curve: Curve,
    pub eager_limit_bytes: u64,
    /// The parts of that time in which the sender's and the receiver's processors are busy.
    pub send_share: f64,
    pub receive_share: f64,
}

impl Transport {
    pub fn wire_share(&self) -> f64 {
        (1.0 - self.send_share - self.receive_share).max(0.0)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Placement {
    /// Fills one node after the other.
    Block,
    Cyclic,
    /// As a block, on nodes that are drawn with this seed.
    Random(u64),
    /// By rank.
    Listed(Vec<u32>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Machine {
    pub path: PathBuf,
    /// `None` for as many as are needed.
    pub nodes: Option<u32>,
    pub cores_per_node: u32,
    pub cpu_speed: f64,
    pub placement: Placement,
    pub network: Transport,
    pub within_node: Transport,
    pub topology: Topology,
    pub hop_latency_s: f64,
    /// In bytes per second; `None` without contention.
    pub link_bandwidth: Option<f64>,
    /// By a test's name, such as `allreduce`.
    pub collectives: BTreeMap<String, Curve>,
}

impl Default for Machine {
    fn default() -> Self {
        let network = Transport {
            curve: Curve::line(1e-6, 1e10),
            eager_limit_bytes: 64 << 10,
            send_share: 0.0,
            receive_share: 0.0,
        };
        Self {
            path: "the default machine".into(),
            nodes: None,
            cores_per_node: 1,
            cpu_speed: 1.0,
            placement: Placement::Block,
            within_node: network.clone(),
            network,
            topology: Topology::Flat,
            hop_latency_s: 0.0,
            link_bandwidth: None,
            collectives: BTreeMap::new(),
        }
    }
}

impl Machine {
    /// With every latency and every time per byte multiplied. Zero makes them vanish.
    pub fn scaled(&self, latency: f64, per_byte: f64) -> Self {
        let mut it = self.clone();
        let curves = [&mut it.network.curve, &mut it.within_node.curve]
            .into_iter()
            .chain(it.collectives.values_mut());
        curves.for_each(|curve| curve.scale(latency, per_byte));
        it.hop_latency_s *= latency;
        it.link_bandwidth =
            it.link_bandwidth.map(|rate| rate / per_byte).filter(|rate| rate.is_finite());
        it
    }

    /// Each rank's node.
    pub fn place(&self, ranks: u32) -> Result<Vec<u32>, SimulationError> {
        let (cores, needed) = (self.cores_per_node, ranks.div_ceil(self.cores_per_node));
        let nodes = self.nodes.unwrap_or(needed);
        if nodes < needed {
            let cause = format!(
                "{} ranks need {} nodes, and it has {}",
                count(ranks.into()),
                count(needed.into()),
                count(nodes.into())
            );
            return Err(SimulationError::file(
                &self.path,
                cause,
                "raise `nodes` or `cores_per_node`, or the torus's `dimensions`",
            ));
        }
        Ok(match self.placement {
            Placement::Block => (0..ranks).map(|rank| rank / cores).collect(),
            Placement::Cyclic => (0..ranks).map(|rank| rank % nodes).collect(),
            Placement::Random(seed) => {
                let mut drawn: Vec<_> = (0..nodes).collect();
                fastrand::Rng::with_seed(seed).shuffle(&mut drawn);
                (0..ranks).map(|rank| drawn[(rank / cores) as usize]).collect()
            }
            Placement::Listed(ref listed) => {
                let cause =
                    || format!("`placement` lists {} ranks, and there are {ranks}", listed.len());
                listed
                    .get(..ranks as usize)
                    .ok_or_else(|| {
                        SimulationError::file(&self.path, cause(), "list a node for each rank")
                    })?
                    .to_vec()
            }
        })
    }
}
