//! From a machine file to a machine: the defaults, and the checks that involve several keys.

use std::path::Path;

use rankscope_calls::{Class, FUNCTIONS};
use rankscope_models::{Curve, Law, Term, Test};
use rustc_hash::FxHashMap;
use serde_spanned::Spanned;
use toml_edit::Document;

use super::fault::{Fault, suggestion};
use super::file::{self, Kind, Located, MachineFile, ModelTable, PlacementKey, TopologyTable};
use super::values::{MOST_NODES, Node, Table};
use super::{Machine, Placement, Processor, SizeCost, Sizes, Topology, Transport};
use crate::SimulationError;

/// An empty message from a rank to itself.
const TO_SELF_S: f64 = 1e-7;

impl Machine {
    pub fn read(path: &Path) -> Result<Self, SimulationError> {
        let text = file::read_text(path).map_err(|cause| {
            let fix =
                "check its name, or make one with `rankscope calibrate` or `rankscope fit --save`";
            SimulationError::file(path, format!("cannot read it: {cause}"), fix)
        })?;
        Self::parse(&text, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self, SimulationError> {
        let text = file::with_plain_spaces(text);
        match machine(&text) {
            Ok(machine) => Ok(Self { path: path.to_owned(), ..machine }),
            Err(fault) => Err(SimulationError::file(path, fault.located(&text), fault.fix)),
        }
    }
}

fn value_or<T, N: Copy + Into<T>>(key: &Located<N>, default: T) -> T {
    key.as_ref().map_or(default, |number| (*number.get_ref()).into())
}

fn machine(text: &str) -> Result<Machine, Fault> {
    let file: MachineFile = toml_edit::de::from_document(Document::parse(text.to_owned())?)?;
    let mut machine = Machine { nodes: file.nodes.map(u32::from), ..Machine::default() };
    machine.cores_per_node = file.cores_per_node.map_or(machine.cores_per_node, u32::from);
    machine.cpu_speed = file.cpu_speed.map_or(machine.cpu_speed, f64::from);
    machine.assumed.retain(|_| file.cpu_speed.is_none());
    machine.processor = file.processor.map(|Table(table)| Processor {
        hosts: table.hosts,
        busy_ranks: table.busy_ranks.0,
        operations_per_s: table.operations_per_s.map(f64::from),
        memory_bytes_per_s: table.memory_bytes_per_s.map(f64::from),
        noise: table.noise.0,
    });
    if let Some(Table(network)) = &file.network {
        machine.network = transport(network, machine.network)?;
    }
    // Within a node, a message is copies that the processors make.
    let Transport { ref curve, eager_limit_bytes, .. } = machine.network;
    let (send_share, receive_share, curve) = (0.5, 0.5, curve.clone());
    let copying =
        Transport { curve, eager_limit_bytes, send_share, receive_share, ..machine.within_node };
    machine.within_node = match &file.within_node {
        Some(Table(within_node)) => transport(within_node, copying)?,
        None => Transport { together: None, ..machine.network.clone() },
    };
    // MPI copies such a message, which reads and writes each byte.
    machine.to_self = machine.processor.as_ref().map(|processor| Transport {
        eager_limit_bytes: machine.within_node.eager_limit_bytes,
        send_share,
        receive_share,
        ..Transport::line(TO_SELF_S, processor.memory_bytes_per_s[1] / 2.0)
    });
    if let Some(Table(topology)) = &file.topology {
        add_links(topology, &mut machine)?;
    }
    if let Some(key) = &file.placement {
        machine.placement = placement(key, file.seed.map_or(1, u64::from), &machine)?;
    }
    // Of two names for one collective, the later counts.
    let mut collectives = Vec::from_iter(file.collectives.0);
    collectives.sort_by_key(|(name, _)| name.span().start);
    for (name, Table(table)) in &collectives {
        let test = collective(name, table)?.to_string();
        machine.collectives.remove(&test);
        let mut surcharge = sizes(table)?;
        if surcharge.0.is_empty() {
            machine.collectives.insert(test, self::curve(table, &Curve::line(0.0, f64::INFINITY))?);
            continue;
        }
        let (cause, fix) = ("cannot stand beside a collective's `sizes`", "delete one of them");
        refuse(&table.latency_s, &format!("`latency_s` {cause}"), fix)?;
        refuse(&table.bandwidth_bytes_per_s, &format!("`bandwidth_bytes_per_s` {cause}"), fix)?;
        let doublings = table.ranks.map_or(1.0, |ranks| f64::from(ranks.0).log2().max(1.0));
        surcharge.0.iter_mut().for_each(|size| size.extra_s /= doublings);
        machine.surcharges.insert(test, surcharge);
    }
    Ok(machine)
}

fn transport(table: &ModelTable, default: Transport) -> Result<Transport, Fault> {
    let (sizes, has_share) =
        (sizes(table)?, table.send_share.as_ref().or(table.receive_share.as_ref()));
    if let Some(share) = has_share.filter(|_| !sizes.0.is_empty()) {
        return Err(Fault::at(
            share,
            "a share has no meaning beside `sizes`",
            "delete one of them",
        ));
    }
    let share = |key, default| if sizes.0.is_empty() { value_or(key, default) } else { 0.0 };
    let send_share = share(&table.send_share, default.send_share);
    let receive_share = share(&table.receive_share, default.receive_share);
    if let Some(share) = table.receive_share.as_ref().or(table.send_share.as_ref())
        && send_share + receive_share > 1.0 + 1e-9
    {
        let cause = "`send_share` and `receive_share` add up to more than 1";
        return Err(Fault::at(share, cause, "set both, to at most 1 together"));
    }
    let are_given = [
        table.latency_s.is_some() || !table.segments.is_empty(),
        table.bandwidth_bytes_per_s.is_some() || !table.segments.is_empty(),
        table.eager_limit_bytes.is_some(),
        has_share.is_some() || !sizes.0.is_empty(),
        table.progress_outside_mpi.is_some(),
    ];
    let keys = Transport::MAIN_KEYS.into_iter().zip(are_given);
    let assumed = keys.filter(|&(_, is_given)| !is_given || value_or(&table.borrowed, false));
    Ok(Transport {
        curve: curve(table, &default.curve)?,
        eager_limit_bytes: value_or(&table.eager_limit_bytes, default.eager_limit_bytes),
        send_share,
        receive_share,
        gap_s: value_or(&table.gap_s, 0.0),
        poll_s: value_or(&table.poll_s, 0.0),
        progresses_outside_mpi: value_or(&table.progress_outside_mpi, true),
        together: table.together.as_ref().map(|times| times.get_ref().0),
        together_in_a_row: table.together_in_a_row.as_ref().map(|times| times.get_ref().0),
        burst_bytes: value_or(&table.burst_bytes, 0),
        noise: [&table.latency_noise, &table.bandwidth_noise].map(|key| value_or(key, 0.0)),
        assumed: assumed.map(|(key, _)| key).collect(),
        sizes,
    })
}

fn sizes(table: &ModelTable) -> Result<Sizes, Fault> {
    let mut all = Vec::<SizeCost>::new();
    for located in &table.sizes {
        let Table(size) = located.get_ref();
        if all.last().is_some_and(|last| size.bytes.0 <= last.bytes) {
            return Err(Fault::at(
                located,
                "this size's `bytes` is out of order",
                "let the sizes rise",
            ));
        }
        let [send_s, receive_s] =
            [size.send_s, size.receive_s].map(|time| time.map_or(0.0, f64::from));
        all.push(SizeCost { bytes: size.bytes.0, extra_s: size.extra_s.0, send_s, receive_s });
    }
    Ok(Sizes(all))
}

fn collective(name: &Spanned<String>, table: &ModelTable) -> Result<Test, Fault> {
    let functions = FUNCTIONS.iter().filter(|row| matches!(row.class, Class::Collective(_)));
    let known = Vec::from_iter(functions.map(|function| Test::new(function.name)));
    let test = Test::new(name.get_ref());
    if !known.contains(&test) {
        let fix = suggestion(name.get_ref(), &Vec::from_iter(known.iter().map(Test::name)));
        return Err(Fault::at(name, format!("`{:.60}` is no collective", name.get_ref()), fix));
    }
    let of_messages = [
        ("eager_limit_bytes", table.eager_limit_bytes.as_ref().map(Spanned::span)),
        ("send_share", table.send_share.as_ref().map(Spanned::span)),
        ("receive_share", table.receive_share.as_ref().map(Spanned::span)),
        ("borrowed", table.borrowed.as_ref().map(Spanned::span)),
        ("gap_s", table.gap_s.as_ref().map(Spanned::span)),
        ("progress_outside_mpi", table.progress_outside_mpi.as_ref().map(Spanned::span)),
        ("together", table.together.as_ref().map(Spanned::span)),
        ("together_in_a_row", table.together_in_a_row.as_ref().map(Spanned::span)),
        ("poll_s", table.poll_s.as_ref().map(Spanned::span)),
        ("burst_bytes", table.burst_bytes.as_ref().map(Spanned::span)),
        ("latency_noise", table.latency_noise.as_ref().map(Spanned::span)),
        ("bandwidth_noise", table.bandwidth_noise.as_ref().map(Spanned::span)),
    ];
    for (key, span) in of_messages {
        let cause = format!("`{key}` has no meaning for a collective");
        refuse(&span.map(|span| Spanned::new(span, ())), &cause, "move it to [network]")?;
    }
    Ok(test)
}

/// Fails if the key is there.
fn refuse<T>(key: &Located<T>, cause: &str, fix: &str) -> Result<(), Fault> {
    key.as_ref().map_or(Ok(()), |value| Err(Fault::at(value, cause, fix)))
}

fn curve(table: &ModelTable, default: &Curve) -> Result<Curve, Fault> {
    let latency_s = value_or(&table.latency_s, default.law(0).latency_s.base);
    let default_rate = 1.0 / default.law(u64::MAX).seconds_per_byte.base;
    let rate = value_or(&table.bandwidth_bytes_per_s, default_rate);
    let Some(first) = table.segments.first() else { return Ok(Curve::line(latency_s, rate)) };
    let is_near = |a: f64, b: f64| (a - b).abs() <= 1e-4 * a.max(b);
    let (mut laws, mut has_rate) = (Vec::new(), false);
    for located in &table.segments {
        let Table(segment) = located.get_ref();
        let from_bytes = segment.from_bytes.0;
        if laws.last().map_or(from_bytes > 0, |&(last, _)| from_bytes <= last) {
            let cause = "this segment's `from_bytes` is out of order";
            return Err(Fault::at(located, cause, "begin with 0, and let the sizes rise"));
        }
        let own_rate = segment.bandwidth_bytes_per_s.map_or(f64::INFINITY, f64::from);
        let mut law = Law::straight(segment.latency_s.0, 1.0 / own_rate);
        has_rate |= is_near(law.seconds_per_byte.base, 1.0 / rate);
        law.latency_s = segment.scaled_latency_s.map_or(law.latency_s, Term::from);
        law.seconds_per_byte =
            segment.scaled_seconds_per_byte.map_or(law.seconds_per_byte, Term::from);
        laws.push((from_bytes, law));
    }
    // A changed summary would have no effect.
    let differs = "differs from the table's segments";
    let fix = "change the segments and delete this line, or delete the segments";
    if !is_near(first.get_ref().0.latency_s.0, latency_s) {
        refuse(&table.latency_s, &format!("`latency_s` {differs}"), fix)?;
    }
    if !has_rate {
        refuse(&table.bandwidth_bytes_per_s, &format!("`bandwidth_bytes_per_s` {differs}"), fix)?;
    }
    Ok(Curve { laws })
}

fn add_links(table: &TopologyTable, machine: &mut Machine) -> Result<(), Fault> {
    let kind = table.kind.as_ref().map_or(Kind::Flat, |kind| kind.get_ref().0);
    let only_for = |key, kinds| format!("`{key}` has a meaning only for {kinds}");
    let fix = "delete it, or change `kind`";
    if kind != Kind::Torus {
        refuse(&table.dimensions, &only_for("dimensions", "a torus"), fix)?;
    }
    if kind != Kind::FatTree {
        refuse(&table.uplinks, &only_for("uplinks", "a fat tree"), fix)?;
    }
    if kind != Kind::Dragonfly {
        refuse(&table.switches_per_group, &only_for("switches_per_group", "a dragonfly"), fix)?;
    }
    if matches!(kind, Kind::Flat | Kind::Torus) {
        let cause = only_for("nodes_per_switch", "a fat tree or a dragonfly");
        refuse(&table.nodes_per_switch, &cause, fix)?;
    }
    let nodes_per_switch = value_or(&table.nodes_per_switch, 16);
    let uplinks = value_or(&table.uplinks, nodes_per_switch);
    let switches_per_group = value_or(&table.switches_per_group, 16);
    machine.topology = match kind {
        Kind::Flat => Topology::Flat,
        Kind::Torus => torus(table, &mut machine.nodes)?,
        Kind::FatTree => Topology::FatTree { nodes_per_switch, uplinks },
        Kind::Dragonfly => Topology::Dragonfly { nodes_per_switch, switches_per_group },
    };
    machine.hop_latency_s = table.hop_latency_s.0;
    // By default, one message alone just fills a link.
    let rate =
        table.link_bandwidth_bytes_per_s.map_or(1.0 / machine.network.wire_s_per_byte(), f64::from);
    machine.link_bandwidth = (table.contention != Some(false) && rate.is_finite()).then_some(rate);
    Ok(())
}

/// It also sets the number of nodes.
fn torus(table: &TopologyTable, nodes: &mut Option<u32>) -> Result<Topology, Fault> {
    let dimensions = table.dimensions.iter().flat_map(Spanned::get_ref);
    let extents = Vec::from_iter(dimensions.map(|extent| extent.0));
    let size = extents.iter().copied().reduce(u32::saturating_mul).unwrap_or(u32::MAX);
    if size > MOST_NODES {
        let cause = "`dimensions` must give from 1 to 16,777,216 nodes";
        let fix = "write such as dimensions = [8, 8, 4]";
        refuse(&table.dimensions, cause, fix)?;
        refuse(&table.kind, cause, fix)?;
    }
    if let Some(stated) = nodes.replace(size).filter(|&stated| stated != size) {
        let cause = format!("`dimensions` give {size} nodes, but `nodes` is {stated}");
        refuse(&table.dimensions, &cause, "delete `nodes`")?;
    }
    Ok(Topology::Torus(extents))
}

fn placement(
    key: &Spanned<PlacementKey>,
    seed: u64,
    machine: &Machine,
) -> Result<Placement, Fault> {
    let fault = |cause: String, fix: &str| Err(Fault::at(key, format!("`placement` {cause}"), fix));
    match key.get_ref() {
        PlacementKey::Named(name) => match name.to_lowercase().as_str() {
            "block" => Ok(Placement::Block),
            "cyclic" => Ok(Placement::Cyclic),
            "random" => Ok(Placement::Random(seed)),
            _ => {
                let fix = suggestion(name, &["block", "cyclic", "random"]);
                fault(format!("cannot be `{name:.60}`"), &fix)
            }
        },
        PlacementKey::Listed(listed) => {
            let mut ranks = FxHashMap::<_, u32>::default();
            for &Node(node) in listed {
                let ranks = ranks.entry(node).or_default();
                *ranks += 1;
                if let Some(nodes) = machine.nodes.filter(|&nodes| node >= nodes) {
                    let cause = format!("names node {node}, and there are {nodes}");
                    return fault(cause, "count the nodes from 0");
                } else if *ranks > machine.cores_per_node {
                    let cause = format!("puts more ranks on node {node} than it has cores");
                    return fault(cause, "raise `cores_per_node`");
                }
            }
            Ok(Placement::Listed(listed.iter().map(|node| node.0).collect()))
        }
    }
}
