//! A machine: its nodes, the cost of a message, and the links between nodes.

mod calibration;
mod fault;
mod file;
mod of_trace;
mod processor;
mod read;
mod save;
mod topology;
mod transport;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use rankscope_models::Curve;
use rankscope_text::format::count;
use rustc_hash::FxHashSet;

pub use self::calibration::{
    Calibration, CollectiveTimes, MEASURED_COLLECTIVES, PathTimes, SizeTimes,
};
pub(crate) use self::fault::near_miss;
pub use self::processor::Processor;
pub use self::save::{MachineOutput, Saved};
pub use self::topology::{LinkId, Topology};
pub(crate) use self::transport::Cost;
pub use self::transport::{SizeCost, Sizes, Transport};
pub use self::values::MOST_NODES;
use crate::SimulationError;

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
    /// From a rank to itself, if that is known to differ.
    pub to_self: Option<Transport>,
    pub topology: Topology,
    pub hop_latency_s: f64,
    /// In bytes per second; `None` without contention.
    pub link_bandwidth: Option<f64>,
    /// By a test's name, such as `allreduce`.
    pub collectives: BTreeMap<String, Curve>,
    /// Likewise: the `extra_s` that it takes beyond its messages, each time that the ranks double.
    pub surcharges: BTreeMap<String, Sizes>,
    pub processor: Option<Processor>,
    /// What the file lacks, besides the keys of the transports.
    pub assumed: Vec<&'static str>,
}

impl Default for Machine {
    fn default() -> Self {
        let network = Transport::line(1e-6, 1e10);
        Self {
            path: "the default machine".into(),
            nodes: None,
            cores_per_node: 1,
            cpu_speed: 1.0,
            placement: Placement::Block,
            within_node: network.clone(),
            to_self: None,
            network,
            topology: Topology::Flat,
            hop_latency_s: 0.0,
            link_bandwidth: None,
            collectives: BTreeMap::new(),
            surcharges: BTreeMap::new(),
            processor: None,
            assumed: vec![Self::CPU_SPEED],
        }
    }
}

impl Machine {
    /// With every latency and every time per byte multiplied. Zero makes them vanish.
    pub fn scaled(&self, latency: f64, per_byte: f64) -> Self {
        let mut scaled = self.clone();
        let transports = [&mut scaled.network.curve, &mut scaled.within_node.curve];
        let curves = transports.into_iter().chain(scaled.collectives.values_mut());
        for (_, law) in curves.flat_map(|curve| &mut curve.laws) {
            law.latency_s.scale(latency);
            law.seconds_per_byte.scale(per_byte);
        }
        for transport in [&mut scaled.network, &mut scaled.within_node] {
            transport.sizes.scale(latency, per_byte);
            transport.gap_s *= latency;
            transport.poll_s *= latency;
        }
        scaled.surcharges.values_mut().for_each(|sizes| sizes.scale(latency, per_byte));
        scaled.hop_latency_s *= latency;
        scaled.link_bandwidth =
            self.link_bandwidth.map(|rate| rate / per_byte).filter(|rate| rate.is_finite());
        scaled
    }

    /// The same, where messages take no time.
    pub fn ideal(&self) -> Self {
        let path = format!("{} with an ideal network", self.path.display()).into();
        let mut ideal = Self { path, to_self: None, ..self.scaled(0.0, 0.0) };
        for transport in [&mut ideal.network, &mut ideal.within_node] {
            (transport.progresses_outside_mpi, transport.noise) = (true, [0.0; 2]);
            transport.assumed.clear();
        }
        ideal
    }

    #[inline]
    pub fn transport(&self, [from, to]: [u32; 2]) -> &Transport {
        if from == to { &self.within_node } else { &self.network }
    }

    /// Those that ranks on these nodes may use, each with its table's name.
    pub(crate) fn transports(&self, nodes: &[u32]) -> impl Iterator<Item = (&str, &Transport)> {
        let used = FxHashSet::from_iter(nodes).len();
        let within = (used < nodes.len()).then_some(("within_node", &self.within_node));
        within.into_iter().chain((used > 1).then_some(("network", &self.network)))
    }

    /// Each rank's node.
    pub fn place(&self, ranks: u32) -> Result<Vec<u32>, SimulationError> {
        let cores = self.cores_per_node;
        let needed = ranks.div_ceil(cores);
        let nodes = self.nodes.unwrap_or(needed);
        if nodes < needed {
            let [ranks, needed, nodes] = [ranks, needed, nodes].map(u64::from).map(count);
            let cause = format!("{ranks} ranks need {needed} nodes, and it has {nodes}");
            let fix = "raise `nodes` or `cores_per_node`, or the torus's `dimensions`";
            return Err(SimulationError::file(&self.path, cause, fix));
        }
        Ok(match &self.placement {
            Placement::Block => (0..ranks).map(|rank| rank / cores).collect(),
            Placement::Cyclic => (0..ranks).map(|rank| rank % nodes).collect(),
            Placement::Random(seed) => {
                let mut drawn: Vec<_> = (0..nodes).collect();
                fastrand::Rng::with_seed(*seed).shuffle(&mut drawn);
                (0..ranks).map(|rank| drawn[(rank / cores) as usize]).collect()
            }
            Placement::Listed(list) if list.len() < ranks as usize => {
                let cause =
                    format!("`placement` lists {} ranks, and there are {ranks}", list.len());
                return Err(SimulationError::file(&self.path, cause, "list a node for each rank"));
            }
            Placement::Listed(list) => list[..ranks as usize].to_vec(),
        })
    }
}
