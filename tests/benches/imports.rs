//! Importing a large Paraver trace beside `wc`, and an OTF2 archive beside `otf2-print`.
//!
//! `RANKSCOPE_PRV_GB` sets the size of the Paraver traces.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use rankscope_tests::{Ring, Sandbox};

const RANKS: u64 = 256;
const COUNTERS: [u64; 8] =
    [42000050, 42000059, 42000000, 42000002, 42000008, 42000055, 42000046, 42001047];

/// As Extrae writes it: each rank swaps with a neighbour on a ring, and every tenth call is an allreduce.
fn write_prv(path: &Path, bytes: u64, counters: &[u64]) -> std::io::Result<()> {
    let (mut file, mut seed) = (BufWriter::new(File::create(path)?), 1_u64);
    let tasks = (1..=RANKS).map(|task| format!(":{task}")).collect::<String>();
    writeln!(
        file,
        "#Paraver (01/02/2024 at 09:30):0_ns:1({RANKS}):1:{RANKS}({}),1",
        ["1:1"; RANKS as usize].join(",")
    )?;
    writeln!(file, "c:1:1:{RANKS}{tasks}")?;
    let mut readings = || -> String {
        let reading = |kind| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            format!(":{kind}:{}", seed >> 46)
        };
        counters.iter().map(reading).collect()
    };
    for round in 0_u64.. {
        let entry =
            |task: u64| 1_000_000_000 + round * 100_000 + (task * 7919 + round * 104_729) % 20_000;
        let exit = |task: u64| 1_000_000_000 + round * 100_000 + 25_000 + task;
        let (kind, details, state) = if round % 10 == 9 {
            (50000002, "10:50100001:8:50100002:8:50100004:1", 13)
        } else {
            (50000001, "41", 16)
        };
        for task in 1..=RANKS {
            let (place, start, next, site) =
                (format!("{task}:1:{task}:1"), entry(task), task % RANKS + 1, 3 + round % 10);
            writeln!(file, "1:{place}:{start}:{}:{state}", exit(task))?;
            writeln!(
                file,
                "2:{place}:{start}:{kind}:{details}{}:70000001:{site}:80000001:{site}",
                readings()
            )?;
            if kind == 50000001 {
                writeln!(
                    file,
                    "3:{place}:{start}:{start}:{next}:1:{next}:1:{}:{}:8192:0",
                    entry(next),
                    exit(next)
                )?;
            }
        }
        for task in 1..=RANKS {
            writeln!(file, "1:{task}:1:{task}:1:{}:{}:1", exit(task), exit(0) + 75_000)?;
            writeln!(file, "2:{task}:1:{task}:1:{}:{kind}:0{}", exit(task), readings())?;
        }
        if file.get_ref().metadata()?.len() >= bytes {
            break;
        }
    }
    file.flush()
}

fn main() {
    let sandbox = Sandbox::with_timeout(1800);
    let measure = |command: &str| sandbox.measure(command).1;
    let gigabytes: f64 =
        std::env::var("RANKSCOPE_PRV_GB").map_or(5.0, |text| text.parse().unwrap());
    for counters in [0, 2, 8] {
        write_prv(&sandbox.path("run.prv"), (gigabytes * 1e9) as u64, &COUNTERS[..counters])
            .unwrap();
        let ([floor_s, _], [seconds, mebibytes]) =
            (measure("wc run.prv"), measure("rankscope import run.prv -o trace"));
        let (speed, ratio) = (gigabytes * 1e3 / seconds, seconds / floor_s);
        println!(
            "{gigabytes} GB of .prv, {counters} counters: {speed:.0} MB/s, {ratio:.2} times wc, in {mebibytes:.0} MiB"
        );
        sandbox.run("rm -r run.prv trace");
    }
    Ring::with_calls(2_000_000, 64).write(&sandbox.path("ring"));
    let [export_s, _] = measure("rankscope export ring --to otf2 -o otf2");
    let ([peer_s, _], [seconds, mebibytes]) = (
        measure("otf2-print otf2/traces.otf2 > /dev/null"),
        measure("rankscope import otf2 -o trace"),
    );
    println!(
        "OTF2 of 2 million calls: {seconds:.2} s, {:.2} times otf2-print, in {mebibytes:.0} MiB; the export took {export_s:.2} s",
        seconds / peer_s
    );
}
