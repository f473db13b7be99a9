//! Machine files as people write them, and as `fit --save` and `calibrate` do.

use std::fs;
use std::path::Path;

use rankscope_models::{Growth, Measurements, Request, Test, TestFit};
use rankscope_outputs::Rule;
use rankscope_simulation::machine::{
    MachineOutput, PathTimes, Placement, Saved, SizeTimes, Topology,
};
use rankscope_simulation::{Machine, SimulationError};
use tempfile::NamedTempFile;

fn parse(text: &str) -> Result<Machine, SimulationError> {
    Machine::parse(text, Path::new("m.toml"))
}

/// 1 GB/s, and a latency for each number of ranks.
fn fitted(test: &str, latencies_us: &[(u32, f64)]) -> TestFit {
    let mut measurements = Measurements::default();
    let series = measurements.series(&Test::new(test));
    for &(ranks, latency_us) in latencies_us {
        for bytes in [1, 500, 4000, 64_000, 1_000_500] {
            series.add_on(Some(ranks), bytes, latency_us * 1e-6 + bytes as f64 / 1e9);
        }
    }
    measurements.fit(&Request::default()).unwrap()
}

fn save(path: &Path, fit: &TestFit) -> Result<Vec<Saved>, SimulationError> {
    MachineOutput::claim(path, &mut Rule::default())?.save(&[fit])
}

#[test]
fn every_key_has_its_effect() {
    let machine = parse(
        "nodes = 1e2\ncores_per_node = 4\ncpu_speed = 2\nplacement = 'Random'\nseed = 7
         network = { latency_s = 3e-6, eager_limit_bytes = 1e3, send_share = 0.25 }
         within_node.bandwidth_bytes_per_s = 4
         [topology]\nkind = 'Fat-tree'\nnodes_per_switch = 8\nhop_latency_s = 0.5
         [collectives.MPI_Bcast]\nlatency_s = 9
         [[collectives.Broadcast.segments]]\nlatency_s = 1
         [[collectives.Broadcast.segments]]\nfrom_bytes = 64
         scaled_latency_s = { base = 2, factor = 3, growth = 'log p', from_ranks = 4 }",
    )
    .unwrap();
    assert_eq!((machine.nodes, machine.cores_per_node, machine.cpu_speed), (Some(100), 4, 2.0));
    assert_eq!(machine.placement, Placement::Random(7));
    assert_eq!(machine.topology, Topology::FatTree { nodes_per_switch: 8, uplinks: 8 });
    assert_eq!(machine.hop_latency_s, 0.5);
    assert!((machine.link_bandwidth.unwrap() * 0.75 / 1e10 - 1.0).abs() < 1e-12);
    let within = &machine.within_node;
    assert_eq!(within.curve.law(8).time_s(8.0, 2.0), 3e-6 + 2.0);
    assert_eq!((within.eager_limit_bytes, within.send_share), (1000, 0.5));
    let bcast = |bytes| machine.collectives["bcast"].law(bytes).time_s(0.0, 16.0);
    assert_eq!([bcast(63), bcast(64)], [1.0, 2.0 + 3.0 * 2.0]);

    let torus = "placement = [5, 0]\n[topology]\nkind = 'torus'\ndimensions = [3, 2]\n";
    let torus = parse(&format!("{torus}contention = false")).unwrap();
    assert_eq!((torus.nodes, torus.link_bandwidth), (Some(6), None));
    assert_eq!(torus.place(2).unwrap(), [5, 0]);
    assert_eq!(parse("").unwrap(), Machine { path: "m.toml".into(), ..Machine::default() });
}

#[test]
fn a_file_reads_however_it_was_saved() {
    let clean = "# 3 µs\n[network]\nlatency_s = 3e-6\n";
    let file = NamedTempFile::new().unwrap();
    for bytes in [
        format!("\u{feff}\n{}", clean.replace('\n', "\r\n\r\n").replace(' ', "\t")).into_bytes(),
        clean.replace('\n', "\r").replace(' ', "\u{a0}").into_bytes(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.chars().map(|latin| latin as u8).collect(),
    ] {
        fs::write(&file, bytes).unwrap();
        assert_eq!(Machine::read(file.path()).unwrap().network.curve.law(0).latency_s.base, 3e-6);
    }
}

#[test]
fn each_fault_has_its_line_its_cause_and_a_fix() {
    let impossible =
        |key: &str, wanted: &str| format!("`{key}` has an impossible value\nfix: give it {wanted}");
    // The fault is in the last line.
    for (text, expected) in [
        ("\ncpu_sped = 2", "`cpu_sped` is no key here\nfix: did you mean `cpu_speed`?"),
        ("[netwrok]", "`netwrok` is no key here\nfix: did you mean `network`?"),
        ("[network]\nlatency = 1", "`latency` is no key here\nfix: did you mean `latency_s`?"),
        ("[topology]\nx = 1", "`x` is no key here\nfix: use one of kind, contention,"),
        ("[network]\n\nnodes = 4", "`nodes` belongs to no table"),
        ("[network]\n\nlatency_s = -1", &impossible("latency_s", "a number from 0 to 1e3")),
        ("[network]\nlatency_s = '1us'", &impossible("latency_s", "a number from 0 to 1e3")),
        ("[network]\nlatency_s = 1us", "fix: write `key = value`"),
        ("network.bandwidth_bytes_per_s = nan", &impossible("bandwidth_bytes_per_s", "a number")),
        ("nodes = 2.5", &impossible("nodes", "a whole number from 1 to 16,777,216")),
        ("nodes = 0", &impossible("nodes", "a whole number")),
        ("seed = -1", &impossible("seed", "a whole number")),
        ("\n[[network]]", &impossible("network", "a table")),
        ("[network.segments]", "or for tables [[double brackets]]"),
        ("network = 'fast'", &impossible("network", "a table")),
        ("[topology]\ncontention = 'no'", &impossible("contention", "true or false")),
        ("[topology]\ndimensions = 8", &impossible("dimensions", "a list")),
        ("[topology]\ndimensions = [8, 0]", &impossible("dimensions", "a whole number")),
        ("[topology]\nkind = 'tours'", "`kind` cannot be `tours`\nfix: did you mean `torus`?"),
        ("[topology]\nkind = 'torus'", "`dimensions` must give from 1"),
        ("[topology]\nkind = 'torus'\ndimensions = [1e5, 1e5]", "`dimensions` must give from 1"),
        ("nodes = 5\n[topology]\nkind = 'torus'\ndimensions = [2, 2]", "`dimensions` give 4 nodes"),
        ("[topology]\nuplinks = 2", "`uplinks` has a meaning only for a fat tree"),
        ("\n[collectives.alreduce]", "`alreduce` is no collective\nfix: did you mean `allreduce`?"),
        ("[collectives.bcast]\nsend_share = 1", "`send_share` has no meaning for a collective"),
        ("[within_node]\nsend_share = 0.6", "add up to more than 1"),
        ("placement = 'blok'", "`placement` cannot be `blok`\nfix: did you mean `block`?"),
        ("placement = [-1]", &impossible("placement", "\"block\", \"cyclic\"")),
        ("placement = [0, 0]", "`placement` puts more ranks on node 0"),
        ("nodes = 2\nplacement = [1, 2]", "`placement` names node 2, and there are 2"),
        ("[network]\nsegments = [{ latency_s = 1 }]\nlatency_s = 2", "`latency_s` differs"),
        ("[network]\nsegments = [{}]\nbandwidth_bytes_per_s = 2", "_per_s` differs"),
        ("[[network.segments]]\n[[network.segments]]", "`from_bytes` is out of order"),
        ("[[network.segments]]\nscaled_latency_s.growth = 'logp'", "did you mean `log_p`?"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        let line = format!("m.toml: line {}: ", text.lines().count());
        assert!(error.starts_with(&line) && error.contains(expected), "{text}\n{error}");
    }
}

#[test]
fn a_growth_that_sets_in_late_is_saved_with_its_start_and_read_back() {
    let fit = fitted("bcast", &[(256, 2.0), (512, 11.0), (1024, 20.0), (2048, 29.0)]);
    let file = NamedTempFile::new().unwrap();
    // The second time, it replaces the first.
    let replaced = [(); 2].map(|()| save(file.path(), &fit).unwrap()[0].replaced);
    assert_eq!(replaced, [false, true]);
    let saved = fs::read_to_string(&file).unwrap();
    let term = "base = 2.00000e-6, factor = 9.00000e-6, growth = \"log_p\", from_ranks = 256";
    assert!(saved.contains(term) && saved.contains("[[collectives.bcast.segments]]"), "{saved}");
    let law = *Machine::read(file.path()).unwrap().collectives["bcast"].law(0);
    assert_eq!(law.latency_s.growth, Growth::LogP);
    assert!((law.time_s(1000.0, 4096.0) / 39e-6 - 1.0).abs() < 1e-5);
}

#[test]
fn saving_keeps_the_rest_of_a_machine_file_and_spares_any_other_file() {
    let file = NamedTempFile::new().unwrap();
    let fit = fitted("pingpong", &[(2, 2.0)]);
    let with = |latency: &str, bandwidth: &str| {
        format!(
            "cpu_speed = 2.0 # new nodes\n[network]\n# Across the spine\nlatency_s = {latency}\n\
             bandwidth_bytes_per_s = {bandwidth} # one rail\ntopology = \"torus\"\n"
        )
    };
    fs::write(&file, with("1.0", "5")).unwrap();
    assert!(save(file.path(), &fit).unwrap()[0].replaced);
    let saved = fs::read_to_string(&file).unwrap();
    assert!(saved.starts_with(&with("2.00000e-6", "1.00000e9")), "{saved}");

    for (other, cause) in [("bytes,seconds\n", "line 1"), ("[package]\n", "`package` is no key")] {
        fs::write(&file, other).unwrap();
        let error = save(file.path(), &fit).unwrap_err().to_string();
        assert!(error.contains(&format!("no machine file: {cause}")), "{error}");
        assert_eq!(fs::read_to_string(&file).unwrap(), other);
    }
}

#[test]
fn a_fit_within_a_node_stands_in_for_the_network_until_that_is_measured() {
    let file = NamedTempFile::new().unwrap();
    let network_us = |test, latency_us| {
        save(file.path(), &fitted(test, &[(2, latency_us)])).unwrap();
        (Machine::read(file.path()).unwrap().network.curve.law(0).latency_s.base * 1e6).round()
    };
    let saves =
        [("within-node", 1.0), ("within-node", 2.0), ("pingpong", 9.0), ("within-node", 3.0)];
    assert_eq!(saves.map(|(test, latency_us)| network_us(test, latency_us)), [1.0, 2.0, 9.0, 9.0]);
}

#[test]
fn only_a_slow_link_frees_the_processors_during_an_exchange() {
    // Alone, each side works 5 µs and 0.1 ns a byte. The second size is the eager limit.
    let overheads_us = |exchanges_us: [f64; 4]| {
        let size = |(bytes, exchange_us): (u64, f64)| {
            let (own_s, time_s) = (5e-6 + 1e-10 * bytes as f64, exchange_us * 1e-6);
            let (send_s, receive_s) = (own_s, own_s);
            SizeTimes {
                bytes,
                one_way_s: time_s,
                exchange_s: time_s,
                send_s,
                receive_s,
                noise: 0.0,
            }
        };
        let sizes = [0, 50_000, 100_000, 4_000_000].into_iter().zip(exchanges_us).map(size);
        let path =
            PathTimes { eager_limit_bytes: 50_000, sizes: sizes.collect(), ..<_>::default() };
        path.overheads_s(&path.sizes[2]).map(|time_s| (time_s * 1e6).round())
    };
    assert_eq!(overheads_us([10.0, 20.0, 140.0, 1000.0]), [70.0; 2]);
    // 15 µs for the data, and 10 for the rendezvous.
    assert_eq!(overheads_us([10.0, 400.0, 800.0, 32_000.0]), [25.0; 2]);
}
