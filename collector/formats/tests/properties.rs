//! Random runs go out and come back, and random damage to their files panics nowhere.

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use rankscope_checks::{MOST_REPLAYED, check};
use rankscope_formats::{Cut, Format, FormatError, Source, Target, export};
use rankscope_outputs::Rule;
use rankscope_profile::Profile;
use rankscope_query::selection::Scope;
use rankscope_trace::rows::{Call, Collective, Message, Region, Sample};
use rankscope_trace::{Row, Trace};
use rankscope_waits::diagnose;
use support::{Run, actions};
use tempfile::TempDir;

fn config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |text| text.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() }
}

fn exported(trace: &Trace, format: Format, dir: &Path) -> PathBuf {
    let target = Target::claim(format, &dir.join(format!("{format:?}")), &mut Rule::new(true));
    export(trace, &Cut::whole(trace), &target.unwrap()).unwrap().files.remove(0)
}

fn imported(path: &Path) -> Result<Trace, FormatError> {
    let dir = path.with_extension("imported");
    fs::create_dir_all(&dir).unwrap();
    Source::find(path)?.unwrap().import(&dir)
}

fn rows<R: Row>(trace: &Trace) -> Vec<R> {
    trace.table().unwrap().read_all().unwrap()
}

/// Replaces a field, a line or a byte, or cuts the file off.
fn damage(bytes: &mut Vec<u8>, (how, at, word): &(u8, Index, &str)) {
    let at = at.index(bytes.len() + 1);
    let around = |ends: &[u8]| {
        let from =
            bytes[..at].iter().rposition(|byte| ends.contains(byte)).map_or(0, |end| end + 1);
        from..bytes[at..]
            .iter()
            .position(|byte| ends.contains(byte))
            .map_or(bytes.len(), |end| at + end)
    };
    match how {
        0 => bytes.truncate(at),
        1..4 => _ = bytes.drain(around(b"\n")),
        4 => bytes.insert(at, word.len() as u8 ^ 0xf0),
        5 => bytes.extend([&bytes[around(b"\n")], b"\n"].concat()),
        _ => _ = bytes.splice(around(b":\n (),"), word.bytes()),
    }
}

const WORDS: [&str; 26] = [
    "0",
    "1",
    "2",
    "3",
    "9",
    "14",
    "100",
    "-1",
    "",
    "x",
    "4294967295",
    "1152921504606846976",
    "18446744073709551615",
    "99999999999999999999",
    "50000001",
    "50000002",
    "50100004",
    "50990006",
    "60000007",
    "60000018",
    "70000001",
    "42000050",
    "30000000",
    "30000199",
    "50991001",
    "50992001",
];

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn every_call_and_message_comes_back(actions in actions(), gap_ns in 0..3_i64) {
        let (dir, run) = (TempDir::new().unwrap(), Run::of(&actions, gap_ns));
        let trace = run.write(dir.path());
        for format in [Format::Otf2, Format::Paraver] {
            let back = imported(&exported(&trace, format, dir.path())).unwrap();
            prop_assert_eq!(&back.meta().warnings, &[]);
            prop_assert_eq!(&rows::<Call>(&back), &run.calls);
            prop_assert_eq!(&rows::<Collective>(&back), &run.collectives);
            let regions = rows::<Region>(&back).into_iter().filter(|row| row.kind == Region::USER);
            prop_assert_eq!(&Vec::from_iter(regions), &run.regions);
            let mut samples = rows::<Sample>(&back);
            samples.sort_by_key(|row| (row.rank, row.thread));
            prop_assert_eq!(&samples, &run.samples);
            let carried = |messages: &[Message]| {
                // Paraver has only times, and two calls may post their receives at one.
                let in_paraver = |row: Message| Message { comm: 0, send_done_call: None, recv_call: row.recv_call.filter(|_| gap_ns > 0), ..row };
                let mut all: Vec<_> = messages.iter().map(|&row| if format == Format::Paraver { in_paraver(row) } else { row }).collect();
                all.sort_by_key(|row| row.send_ns);
                all
            };
            prop_assert_eq!(carried(&rows(&back)), carried(&run.messages));
        }
    }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn damaged_paraver_files_are_read_or_refused(
        actions in actions(),
        damages in prop::collection::vec((0..8_usize, (0..14_u8, any::<Index>(), prop::sample::select(&WORDS[..]))), 1..5),
    ) {
        let dir = TempDir::new().unwrap();
        let path = exported(&Run::of(&actions, 1).write(dir.path()), Format::Paraver, dir.path());
        for (file, how) in &damages {
            let file = path.with_extension(["pcf", "row"].get(*file).unwrap_or(&"prv"));
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes, how);
            fs::write(file, bytes).unwrap();
        }
        match imported(&path) {
            Err(error) => prop_assert!(error.to_string().contains("Paraver.prv: ") && error.to_string().contains("\nfix: "), "{error}"),
            Ok(trace) => {
                Profile::of(&trace).unwrap();
                diagnose(&trace, &Scope::everything()).unwrap();
                check(&trace, MOST_REPLAYED).unwrap();
                for format in [Format::Paraver, Format::Otf2, Format::Perfetto] {
                    exported(&trace, format, trace.dir());
                }
            }
        }
    }
}
