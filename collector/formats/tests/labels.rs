//! Paraver's labels in their encodings, and what an import says of missing ones.

use std::fs;

use rankscope_formats::Source;
use rankscope_trace::rows::{Region, TABLES};
use rankscope_trace::{Trace, Warning};
use tempfile::TempDir;

const PRV: &str = "#Paraver (01/01/2020 at 00:00):9:1(1):1:1(1:1)\n2:1:1:1:1:1:777:12\n";
const PCF: &str = "EVENT_TYPE\n0 777 Phase\nVALUES\n12 café\n";

fn import(dir: &TempDir, pcf: &[u8]) -> Trace {
    let prv = dir.path().join("run.prv");
    fs::write(&prv, PRV).unwrap();
    fs::write(prv.with_extension("pcf"), pcf).unwrap();
    Source::Paraver(prv).import(dir.path()).unwrap()
}

#[test]
fn labels_are_utf8_or_marked_utf16_and_nothing_is_guessed() {
    let utf16 = "\u{feff}".encode_utf16().chain(PCF.encode_utf16()).flat_map(u16::to_le_bytes);
    let windows_1252 = PCF.chars().map(|char| char as u8);
    for (pcf, name) in [
        (PCF.into(), "café"),
        (Vec::from_iter(utf16), "café"),
        (windows_1252.collect(), "caf\u{fffd}"),
    ] {
        let dir = TempDir::new().unwrap();
        let regions = import(&dir, &pcf).table::<Region>().unwrap().read_all().unwrap();
        assert_eq!(regions[0].name, name);
    }
}

#[test]
fn an_import_stores_every_table_and_the_facts_of_its_warnings() {
    let dir = TempDir::new().unwrap();
    let trace = import(&dir, b"");
    assert!(TABLES.iter().all(|table| dir.path().join(table).join("part-000000.parquet").exists()));
    let expected = [
        Warning::NoLabels { file: "run.pcf".into() },
        Warning::NoNodeNames { file: "run.row".into() },
        Warning::NoCalls(vec![0]),
    ];
    assert_eq!(trace.meta().warnings, expected);
    assert_eq!(expected[2].to_string(), "rank 0: the file has no MPI calls");
}
