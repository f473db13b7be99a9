//! Exports and imports of what is larger than usual.

use std::fs;
use std::path::Path;

use rankscope_drafts::Draft;
use rankscope_formats::{Cut, Exported, Format, Source, Target, export};
use rankscope_outputs::Rule;
use rankscope_trace::rows::{Call, Region, SiteFrame};
use rankscope_trace::{Trace, Warning};
use tempfile::TempDir;

fn exported(trace: &Trace, format: Format, dir: &Path) -> Exported {
    let target = Target::claim(format, &dir.join(format!("{format:?}")), &mut Rule::new(true));
    export(trace, &Cut::whole(trace), &target.unwrap()).unwrap()
}

fn through_paraver(draft: Draft) -> (TempDir, Trace) {
    let ((_kept, trace), dir) = (draft.write(), TempDir::new().unwrap());
    let prv = exported(&trace, Format::Paraver, dir.path()).files.remove(0);
    let back = Source::Paraver(prv).import(dir.path()).unwrap();
    (dir, back)
}

#[test]
fn exports_have_every_thread() {
    let draft = || {
        let mut draft = Draft::new(1, 100);
        draft.meta.ranks[0].threads = 4100;
        for thread in [0, 4095, 4096, 4099] {
            draft.call(0, "MPI_Wait", 10, 20).thread = thread;
        }
        draft
    };
    let (dir, trace) = draft().write();
    // OTF2 takes its threads from the same walk, and would need seconds for their 8,200 files.
    assert_eq!(exported(&trace, Format::Perfetto, dir.path()).calls, 4);
    let calls: Vec<Call> = through_paraver(draft()).1.table().unwrap().read_all().unwrap();
    assert_eq!(Vec::from_iter(calls.iter().map(|call| call.thread)), [0, 4095, 4096, 4099]);
}

#[test]
fn a_thread_that_has_ended_is_not_running_in_paraver() {
    let mut draft = Draft::new(1, 100);
    draft.meta.ranks[0].threads = 2;
    draft.call(0, "MPI_Wait", 0, 20).thread = 1;
    draft.region((0, 1), (Region::TRACER, Region::ENDED), 30, 70);
    draft.call(0, "MPI_Wait", 70, 100).thread = 1;
    let regions: Vec<Region> = through_paraver(draft).1.table().unwrap().read_all().unwrap();
    let rows = regions.iter().map(|row| (row.name.as_str(), row.start_ns, row.end_ns()));
    assert_eq!(Vec::from_iter(rows), [("Not created", 30, Some(70))]);
}

#[test]
fn paraver_carries_the_deepest_stack() {
    let mut draft = Draft::new(1, 100);
    let site = draft.site("main", "a.c", 1);
    let first = draft.sites[0];
    draft.sites.extend((1..32).map(|depth| SiteFrame { depth, line: Some(depth + 1), ..first }));
    draft.call(0, "MPI_Wait", 10, 20).site = site;
    let frames: Vec<SiteFrame> = through_paraver(draft).1.table().unwrap().read_all().unwrap();
    assert!(frames.iter().map(|frame| frame.line.unwrap()).eq(1..=32));
}

#[test]
fn a_time_beyond_the_analyses_is_refused() {
    let dir = TempDir::new().unwrap();
    let prv = dir.path().join("run.prv");
    let ten_years_ns = 315_360_000_000_000_000_u64;
    let header = "#Paraver (01/01/2020 at 00:00):9_ns:1(1):1:1(1:1)";
    fs::write(&prv, format!("{header}\n1:1:1:1:1:0:{ten_years_ns}:1\n")).unwrap();
    let error = Source::Paraver(prv).import(dir.path()).err().unwrap();
    assert!(error.to_string().contains("out of range"), "{error}");
}

#[test]
fn calls_that_nest_too_deep_get_a_warning() {
    let warns = |depth: u32| {
        let dir = TempDir::new().unwrap();
        let prv = dir.path().join("run.prv");
        let header = "#Paraver (01/01/2020 at 00:00):99:1(1):1:1(1:1)\n".to_owned();
        let calls = (0..depth).map(|time| format!("2:1:1:1:1:{time}:50000002:8\n"));
        fs::write(&prv, header + &String::from_iter(calls)).unwrap();
        let trace = Source::Paraver(prv).import(dir.path()).unwrap();
        trace.meta().warnings.contains(&Warning::NestedTooDeep(vec![0]))
    };
    assert_eq!([64, 65].map(warns), [false, true]);
}
