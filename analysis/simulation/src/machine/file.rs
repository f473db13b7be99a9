//! Reads a machine file.

use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use rankscope_models::machine::TOP_KEYS;
use rankscope_models::{Growth, Term, Test};
use rustc_hash::FxHashMap;
use toml_edit::Document;

use super::keys::{Fault, Keys, suggestion};
use super::{Curve, MOST_NODES, Machine, Placement, Topology, Transport};
use crate::SimulationError;
use crate::collectives::test_names;

const MOST_BYTES: u64 = 16 << 20;
const COUNTS: RangeInclusive<u64> = 1..=MOST_NODES as u64;
const SECONDS: RangeInclusive<f64> = 0.0..=1e3;
const RATES: RangeInclusive<f64> = 1.0..=1e30;
const LATENCY: &str = "latency_s";
const BANDWIDTH: &str = "bandwidth_bytes_per_s";
/// `fit --save` writes the first three for people to read.
const CURVE: [&str; 6] = ["model", "holdout_error", "ranks", LATENCY, BANDWIDTH, "segments"];
const SHAPE: [&str; 4] = ["dimensions", "nodes_per_switch", "uplinks", "switches_per_group"];

impl Machine {
    pub fn read(path: &Path) -> Result<Self, SimulationError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| {
                SimulationError::file(
                    path,
                    format!("cannot read it: {}", cause.kind()),
                    "check its name, or make one with `rankscope fit --save`",
                )
            })?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(SimulationError::file(
                path,
                "it is larger than the limit of 16 MiB",
                "name a machine file",
            ));
        }
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self, SimulationError> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
        let fix = "write `key = value`, with text in straight quotes, and numbers like 1.5e-6 without a unit".to_owned();
        let document = Document::parse(&text).map_err(|it| Fault {
            span: it.span(),
            cause: it.message().trim().replace('\n', "; "),
            fix,
        });
        let machine =
            document.and_then(|document| machine(Keys::new(document.as_table(), &TOP_KEYS)?));
        machine.map(|it| Self { path: path.to_owned(), ..it }).map_err(
            |Fault { span, cause, fix }| {
                let line = span.map(|it| {
                    format!(
                        "line {}: ",
                        1 + text.bytes().take(it.start).filter(|&it| it == b'\n').count()
                    )
                });
                SimulationError::file(path, line.unwrap_or_default() + &cause, fix)
            },
        )
    }
}

fn machine(keys: Keys) -> Result<Machine, Fault> {
    let mut it =
        Machine { nodes: keys.whole("nodes", COUNTS)?.map(|it| it as u32), ..Machine::default() };
    it.cores_per_node = keys.whole("cores_per_node", COUNTS)?.map_or(1, |it| it as u32);
    it.cpu_speed = keys.number("cpu_speed", 1e-6..=1e6, "2.0")?.unwrap_or(1.0);
    it.network = transport(keys, "network", &it.network)?.unwrap_or(it.network);
    // Within a node, a message is copies that the processors make.
    let copying = Transport { send_share: 0.5, receive_share: 0.5, ..it.network.clone() };
    it.within_node = transport(keys, "within_node", &copying)?.unwrap_or(it.network.clone());
    let known =
        [&["kind", "contention", "link_bandwidth_bytes_per_s", "hop_latency_s"][..], &SHAPE]
            .concat();
    keys.table("topology", &known)?.map_or(Ok(()), |topology| links(topology, &mut it))?;
    it.placement = placement(keys, &it)?;
    if let Some(table) = keys.open_table("collectives")? {
        let (names, known) = (Vec::from_iter(table.iter().map(|it| it.0)), test_names());
        let all = Keys::new(table, &names)?;
        for name in names {
            let test = Test::new(name).name().to_owned();
            if !known.contains(&test) {
                return Err(all.fault(
                    name,
                    "is no collective",
                    suggestion(name, &Vec::from_iter(known.iter().map(String::as_str))),
                ));
            }
            let own =
                all.table(name, &CURVE)?.map(|keys| curve(keys, &Curve::line(0.0, f64::INFINITY)));
            it.collectives.extend(own.transpose()?.map(|curve| (test, curve)));
        }
    }
    Ok(it)
}

fn transport(top: Keys, name: &str, default: &Transport) -> Result<Option<Transport>, Fault> {
    let Some(keys) = top.table(
        name,
        &[&CURVE[..], &["eager_limit_bytes", "send_share", "receive_share"]].concat(),
    )?
    else {
        return Ok(None);
    };
    let it = Transport {
        curve: curve(keys, &default.curve)?,
        eager_limit_bytes: keys
            .whole("eager_limit_bytes", 0..=1 << 60)?
            .unwrap_or(default.eager_limit_bytes),
        send_share: keys.number("send_share", 0.0..=1.0, "0.5")?.unwrap_or(default.send_share),
        receive_share: keys
            .number("receive_share", 0.0..=1.0, "0.5")?
            .unwrap_or(default.receive_share),
    };
    if it.send_share + it.receive_share > 1.0 + 1e-9 {
        let key = if keys.item("receive_share").is_some() { "receive_share" } else { "send_share" };
        return Err(keys.fault(
            key,
            "and the other share add up to more than 1",
            "set both send_share and receive_share, to at most 1 together",
        ));
    }
    Ok(Some(it))
}

fn line(keys: Keys, default: &Curve) -> Result<Curve, Fault> {
    let (first, last) = (default.law(0), default.law(u64::MAX));
    let latency_s = keys.number(LATENCY, SECONDS, "1e-6")?.unwrap_or(first.latency_s.base);
    Ok(Curve::line(
        latency_s,
        keys.number(BANDWIDTH, RATES, "1e10")?.unwrap_or(1.0 / last.seconds_per_byte.base),
    ))
}

fn curve(keys: Keys, default: &Curve) -> Result<Curve, Fault> {
    let (summary, mut segments) = (line(keys, default)?, Vec::new());
    for segment in keys.tables(
        "segments",
        &["from_bytes", LATENCY, BANDWIDTH, "scaled_latency_s", "scaled_seconds_per_byte"],
    )? {
        let from_bytes = segment.whole("from_bytes", 0..=1 << 60)?.unwrap_or(0);
        if segments.last().map_or(from_bytes > 0, |&(last, _)| from_bytes <= last) {
            return Err(segment.fault(
                "from_bytes",
                "is out of order",
                "begin with 0, and let the sizes rise",
            ));
        }
        segments.push((
            from_bytes,
            (segment, *line(segment, &Curve::line(0.0, f64::INFINITY))?.law(0)),
        ));
    }
    let Some((_, (_, first))) = segments.first() else { return Ok(summary) };
    // A changed summary would have no effect.
    let is_near = |a: f64, b: f64| (a - b).abs() <= 1e-4 * a.max(b);
    let has_rate = segments
        .iter()
        .any(|it| is_near(it.1.1.seconds_per_byte.base, summary.law(0).seconds_per_byte.base));
    for (key, agrees) in [
        (LATENCY, is_near(first.latency_s.base, summary.law(0).latency_s.base)),
        (BANDWIDTH, has_rate),
    ] {
        if keys.item(key).is_some() && !agrees {
            return Err(keys.fault(
                key,
                "differs from the table's segments",
                "change the segments and delete this line, or delete the segments",
            ));
        }
    }
    let scaled = segments.into_iter().map(
        |(from_bytes, (keys, mut law)): (_, (_, rankscope_models::Law))| {
            law.latency_s = term(keys, "scaled_latency_s")?.unwrap_or(law.latency_s);
            law.seconds_per_byte =
                term(keys, "scaled_seconds_per_byte")?.unwrap_or(law.seconds_per_byte);
            Ok((from_bytes, law))
        },
    );
    scaled.collect::<Result<_, _>>().map(Curve)
}

fn term(segment: Keys, name: &str) -> Result<Option<Term>, Fault> {
    let Some(keys) = segment.table(name, &["base", "factor", "growth", "from_ranks"])? else {
        return Ok(None);
    };
    Ok(Some(Term {
        base: keys.number("base", SECONDS, "1e-6")?.unwrap_or(0.0),
        factor: keys.number("factor", SECONDS, "1e-6")?.unwrap_or(0.0),
        growth: Growth::ALL
            [keys.choice("growth", &["constant", "log_p", "sqrt_p", "p", "p_log_p"])?.unwrap_or(0)],
        from_ranks: keys.whole("from_ranks", COUNTS)?.map(|it| it as u32),
    }))
}

fn links(keys: Keys, machine: &mut Machine) -> Result<(), Fault> {
    const KINDS: [&str; 4] = ["flat", "torus", "fat_tree", "dragonfly"];
    let kind = keys.choice("kind", &KINDS)?.unwrap_or(0);
    let own: [&[&str]; 4] = [&[], &SHAPE[..1], &SHAPE[1..3], &[SHAPE[1], SHAPE[3]]];
    if let Some(key) = SHAPE.iter().find(|key| keys.item(key).is_some() && !own[kind].contains(key))
    {
        return Err(keys.fault(
            key,
            format!("has no meaning for the kind `{}`", KINDS[kind]),
            "delete it, or change `kind`",
        ));
    }
    let count = |key, default: u32| {
        keys.whole(key, 1..=1 << 16).map(|it| it.map_or(default, |it| it as u32))
    };
    let nodes_per_switch = count("nodes_per_switch", 16)?;
    machine.topology = match kind {
        0 => Topology::Flat,
        1 => {
            let extents = keys.wholes("dimensions", COUNTS)?.unwrap_or_default();
            let size = extents
                .iter()
                .try_fold(1_u32, |size, &it| size.checked_mul(it))
                .filter(|&it| it <= MOST_NODES);
            match (size.filter(|_| !extents.is_empty()), machine.nodes) {
                (None, _) => {
                    return Err(keys.fault(
                        "dimensions",
                        "must give from 1 to 16,777,216 nodes",
                        "write such as dimensions = [8, 8, 4]",
                    ));
                }
                (Some(size), Some(nodes)) if size != nodes => {
                    return Err(keys.fault(
                        "dimensions",
                        format!("give {size} nodes, but `nodes` is {nodes}"),
                        "delete `nodes`",
                    ));
                }
                (size, _) => machine.nodes = size,
            }
            Topology::Torus(extents)
        }
        2 => Topology::FatTree { nodes_per_switch, uplinks: count("uplinks", nodes_per_switch)? },
        _ => Topology::Dragonfly {
            nodes_per_switch,
            switches_per_group: count("switches_per_group", 16)?,
        },
    };
    machine.hop_latency_s = keys.number("hop_latency_s", SECONDS, "1e-7")?.unwrap_or(0.0);
    // By default, one message alone just fills a link.
    let least_per_byte_s =
        machine.network.curve.law(u64::MAX).seconds_per_byte.base * machine.network.wire_share();
    let rate = keys
        .number("link_bandwidth_bytes_per_s", RATES, "2.5e10")?
        .unwrap_or(1.0 / least_per_byte_s);
    machine.link_bandwidth =
        keys.flag("contention")?.unwrap_or(true).then_some(rate).filter(|it| it.is_finite());
    Ok(())
}

fn placement(keys: Keys, machine: &Machine) -> Result<Placement, Fault> {
    const KEY: &str = "placement";
    let seed = keys.whole("seed", 0..=1 << 53)?.unwrap_or(1);
    if !keys.item(KEY).is_some_and(|it| it.is_array()) {
        return Ok([Placement::Block, Placement::Cyclic, Placement::Random(seed)]
            [keys.choice(KEY, &["block", "cyclic", "random"])?.unwrap_or(0)]
        .clone());
    }
    let (listed, mut ranks) = (
        keys.wholes(KEY, 0..=u64::from(machine.nodes.unwrap_or(MOST_NODES) - 1))?
            .unwrap_or_default(),
        FxHashMap::default(),
    );
    for &node in &listed {
        if *ranks.entry(node).and_modify(|it| *it += 1).or_insert(1) > machine.cores_per_node {
            return Err(keys.fault(
                KEY,
                format!("puts more ranks on node {node} than it has cores"),
                "raise `cores_per_node`",
            ));
        }
    }
    Ok(Placement::Listed(listed))
}
