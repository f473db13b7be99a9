use rankscope_drafts::{Draft, MS, Script, WORLD};
use rankscope_profile::{Matrix, Profile, Spread, Traffic, Transfers};
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::Rank;
use rankscope_trace::rows::{Call, IoOperation, Matching, Region};
use serde_json::json;

fn profile(draft: Draft) -> Profile {
    Profile::of(&draft.write().1).unwrap()
}

fn shares(draft: Draft) -> Vec<Option<f64>> {
    profile(draft).per_rank.iter().map(|rank| rank.mpi_share).collect()
}

#[test]
fn json_has_the_binding_keys() {
    let mut draft = Draft::new(2, 2_000_000_000);
    draft.call(0, "MPI_Send", 0, 500_000_000).bytes = 40;
    for matching in
        [Matching::Matched, Matching::Unmatched, Matching::Uncertain, Matching::Untraced]
    {
        let message = draft.message(0, 1, 0, 1);
        (message.bytes, message.matching) = (10, matching);
    }
    draft.meta.receives_without_send = 2;
    let found = serde_json::to_value(profile(draft)).unwrap();
    let expected = json!({
        "format_version": 1, "ranks": 2, "complete": true, "duration_s": 2.0, "mpi_share": 0.125,
        "functions": [{"name": "MPI_Send", "category": "send", "calls": 1, "time_s": 0.5, "bytes": 40, "share": 1.0,
            "min_s": 0.0, "mean_s": 0.25, "max_s": 0.5, "max_rank": 0}],
        "messages": {"count": 4, "bytes": 40, "unmatched": 3, "uncertain": 1, "untraced": 1},
        "pairs": [{"src": 0, "dst": 1, "count": 4, "bytes": 40}],
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&found[key], value, "{key}");
    }
}

#[test]
fn sums_and_shares_hold_across_chunks() {
    let mut draft = Draft::new(2, 1_000_000);
    draft.meta.ranks[1].threads = 2;
    for at in 0..100_000 {
        draft.call(0, "MPI_Send", at * 10, at * 10 + 3).bytes = 8;
        draft.call(1, "MPI_Recv", at * 10, at * 10 + 2);
    }
    draft.call(1, "MPI_Wait", 0, 500_000).thread = 1;
    let profile = profile(draft);
    let rows: Vec<_> =
        profile.functions.iter().map(|f| (f.cost.calls, f.cost.time_s, f.cost.bytes)).collect();
    assert_eq!(rows, [(1, 5e-4, 0), (100_000, 3e-4, 800_000), (100_000, 2e-4, 0)]);
    // Rank 1 waits throughout the first half, and receives for a fifth of the second.
    let ranks: Vec<_> = profile.per_rank.iter().map(|rank| (rank.calls, rank.mpi_share)).collect();
    assert_eq!(ranks, [(100_000, Some(0.3)), (100_001, Some(0.6))]);
}

#[test]
fn a_share_leaves_out_start_up_callbacks_and_the_time_between_polls() {
    let mut draft = Draft::new(1, 1100);
    draft.meta.begin_ns = 100;
    draft.call(0, "MPI_Init", 0, 300);
    draft.call(0, "MPI_Barrier", 150, 250).depth = 1;
    let polls = draft.call(0, "MPI_Test", 400, 500);
    (polls.count, polls.span_ns) = (50, Some(500));
    let profile = profile(draft);
    assert_eq!((profile.per_rank[0].calls, profile.per_rank[0].mpi_share), (52, Some(0.1)));
    let last = profile.functions.last().unwrap();
    assert_eq!((last.name.as_str(), last.cost.share), ("MPI_Init", None));
}

#[test]
fn a_share_is_of_what_the_log_covers() {
    let mut draft = Draft::new(3, 1000);
    (draft.meta.ranks[0].from_ns, draft.meta.ranks[2].host) = (600, None);
    draft.call(0, "MPI_Send", 500, 700);
    draft.call(1, "MPI_Send", 0, 100);
    draft.region((1, 0), (Region::TRACER, Region::PAUSED), 200, 0).duration_ns = None;
    assert_eq!(shares(draft), [Some(0.25), Some(0.5), None]);
}

#[test]
fn a_call_that_never_returned_is_listed_and_lasts_to_the_end_of_its_log() {
    let mut draft = Draft::new(1, 1000);
    draft.meta.ranks[0].to_ns = 800;
    let site = draft.site("main", "/src/ring.c", 31);
    let call = draft.call(0, "MPI_Recv", 200, 0);
    *call = Call { duration_ns: None, peer: Some(3), site, ..*call };
    let profile = profile(draft);
    assert_eq!((profile.functions[0].cost.time_s, profile.mpi_share), (6e-7, Some(0.75)));
    assert_eq!(
        serde_json::to_value(&profile.never_returned).unwrap(),
        json!([{"rank": 0, "thread": 0, "function": "MPI_Recv", "peer": 3, "site": "ring.c:31", "since_s": 2e-7, "at_least_s": 6e-7}])
    );
}

#[test]
fn sites_on_one_line_are_one_row() {
    let mut draft = Draft::new(1, 1000);
    for (at, line) in [(0, 7), (100, 7), (200, 9)] {
        let site = draft.site("step", "halo.c", line);
        let call = draft.call(0, "MPI_Send", at, at + 10);
        (call.site, call.cpu_ns) = (site, (line == 7).then_some(40));
    }
    let sites = profile(draft).sites;
    let rows: Vec<_> = sites
        .iter()
        .map(|row| (row.site.as_deref(), row.cost.calls, row.counters.cpu_ns))
        .collect();
    assert_eq!(rows, [(Some("halo.c:7"), 2, Some(80)), (Some("halo.c:9"), 1, None)]);
    assert_eq!(sites[0].caller.unwrap(), "step");
}

#[test]
fn regions_add_up_by_kind_and_name() {
    let mut draft = Draft::new(2, 1000);
    draft.region((0, 0), (Region::OPENMP, "barrier"), 0, 900);
    draft.region((0, 0), (Region::USER, "barrier"), 0, 100);
    draft.region((1, 0), (Region::USER, "barrier"), 0, 400);
    let regions = profile(draft).regions;
    let rows: Vec<_> =
        regions.iter().map(|row| (row.kind.as_str(), row.count, row.time_s)).collect();
    assert_eq!(rows, [("user", 2, 5e-7), ("openmp", 1, 9e-7)]);
    let spread = Spread { min_s: 1e-7, mean_s: 2.5e-7, max_s: 4e-7, max_rank: Rank(1) };
    assert_eq!((regions[0].spread, regions[1].spread.min_s), (spread, 0.0));
}

#[test]
fn a_region_inside_one_of_its_name_adds_no_time() {
    let mut draft = Draft::new(1, 1000);
    for (thread, start_ns, end_ns) in [(0, 200, 300), (0, 100, 400), (0, 700, 800), (1, 200, 300)] {
        draft.region((0, thread), (Region::USER, "descend"), start_ns, end_ns);
    }
    draft.region((0, 0), (Region::USER, "descend"), 600, 0).duration_ns = None;
    let row = &profile(draft).regions[0];
    assert_eq!((row.count, row.time_s), (5, 8e-7));
}

#[test]
fn the_matrix_groups_ranks_and_loses_nothing() {
    let mut draft = Draft::new(10, 1000);
    (0..10).for_each(|rank| draft.message(rank, (rank + 1) % 10, 0, 1).bytes = 5);
    let matrix = Matrix::of(&profile(draft), Transfers::Messages, 3);
    assert_eq!((matrix.side(), matrix.ranks(2)), (3, 8..=9));
    let counts = [0, 1, 2].map(|row| [0, 1, 2].map(|column| matrix.cell(row, column).count));
    assert_eq!(counts, [[3, 1, 0], [0, 3, 1], [1, 0, 1]]);
    assert_eq!(matrix.peak(), Traffic { count: 3, bytes: 15 });
}

#[test]
fn ranks_and_ids_out_of_range_still_count_in_the_totals() {
    let mut draft = Draft::new(1, 1000);
    draft.meta.ranks[0].host = Some(9);
    draft.call(u32::MAX, "MPI_Unheard_of", 0, i64::MAX).site = Some(77);
    draft.call(0, "MPI_Unheard_of", 0, i64::MAX);
    draft.region((5, 0), (Region::TRACER, Region::PAUSED), 0, 10);
    draft.message(7, u32::MAX, 0, 1);
    let profile = profile(draft);
    assert_eq!((profile.functions[0].cost.calls, profile.mpi_share), (2, Some(1.0)));
    assert_eq!(
        (profile.pairs.len(), Matrix::of(&profile, Transfers::Both, 4).peak().count),
        (1, 0)
    );
}

#[test]
fn files_add_up_by_path_and_size_and_a_window_cuts_a_folded_run() {
    let mut draft = Draft::new(2, 1000 * MS);
    draft.io(0, IoOperation::Open, "/out.h5", 0, 100 * MS);
    draft.io(0, IoOperation::Read, "/out.h5", 100 * MS, 200 * MS).bytes = 4096;
    let folded = draft.io(1, IoOperation::Write, "/out.h5", 0, 300 * MS);
    (folded.count, folded.bytes, folded.span_ns, folded.in_mpi) = (100, 2000, Some(800 * MS), true);
    draft.io(1, IoOperation::Read, "/in", 900 * MS, 901 * MS);
    let (_dir, trace) = draft.write();
    let expected = json!({
        "path": "/out.h5", "bytes_read": 4096, "bytes_written": 2000, "reads": 1, "writes": 100,
        "other_operations": 1, "time_s": 0.5, "mpi_s": 0.3, "ranks": 2,
        "min_s": 0.2, "mean_s": 0.25, "max_s": 0.3, "max_rank": 1,
        "sizes": [{"from_bytes": 16, "reads": 0, "writes": 100}, {"from_bytes": 4096, "reads": 1, "writes": 0}],
    });
    assert_eq!(serde_json::to_value(Profile::of(&trace).unwrap()).unwrap()["files"][0], expected);
    let part = Scope::of_window(Window::new(400 * MS, 900 * MS), None);
    let files = Profile::within(&trace, &part).unwrap().files;
    let rows = files.iter().map(|row| (row.writes, row.bytes_written, row.reads, row.time_s));
    assert_eq!(Vec::from_iter(rows), [(50, 1000, 0, 0.15)]);
}

#[test]
fn one_wrapper_is_one_site_but_a_call_path_for_each_caller() {
    let mut draft = Draft::new(1, 1000);
    for (start_ns, end_ns, caller) in
        [(0, 100, "setup a.c:2"), (200, 500, "step"), (600, 700, "step")]
    {
        let site = draft.site_at(&format!("main a.c:9 > {caller} > reduce mp.c:5"));
        draft.call(0, "MPI_Allreduce", start_ns, end_ns).site = site;
    }
    let found = serde_json::to_value(profile(draft)).unwrap();
    let path = json!([
        {"function": "main", "line": "a.c:9"},
        {"function": "step", "line": null},
        {"function": "reduce", "line": "mp.c:5"},
    ]);
    let (first, second) = (&found["call_paths"][0], &found["call_paths"][1]);
    assert_eq!(
        (&first["path"], &first["time_s"], &second["calls"]),
        (&path, &json!(4e-7), &json!(1))
    );
    assert_eq!(found["sites"].as_array().unwrap().len(), 1);
}

#[test]
fn collectives_have_a_matrix_of_their_own_and_count_for_their_communicator() {
    let mut script = Script::new(4, 100);
    script.group(1, 0, 0..3);
    script.collective("MPI_Bcast", WORLD, Some(3), &[0; 4], 10);
    script.collective("MPI_Alltoall", WORLD, None, &[20; 4], 30);
    script.collective("MPI_Allreduce", 1, None, &[40; 3], 50);
    script.collective("MPI_Reduce", 1, Some(0), &[60; 3], 70);
    for call in &mut script.draft.calls {
        call.comm = Some(u32::from(call.start_ns >= 40 * MS));
    }
    let (_dir, trace) = script.write();
    let bytes = |profile: &Profile, side| {
        let matrix = Matrix::of(profile, Transfers::Collectives, side);
        Vec::from_iter((0..side * side).map(|at| matrix.cell(at / side, at % side).bytes))
    };
    let whole = Profile::of(&trace).unwrap();
    assert_eq!(bytes(&whole, 4), [0, 10, 10, 2, 18, 0, 10, 2, 18, 10, 0, 2, 10, 10, 10, 0]);
    assert_eq!(bytes(&whole, 2), [28, 24, 48, 12]);
    assert_eq!((whole.pairs.len(), whole.messages.traffic.count), (0, 0));
    let rows = whole.communicators.iter().map(|row| (row.ranks, row.calls, row.time_s));
    assert_eq!(Vec::from_iter(rows), [(4, 8, 0.08), (3, 6, 0.06)]);
    let last = Profile::within(&trace, &Scope::of_window(Window::new(55 * MS, 99 * MS), None));
    assert_eq!(bytes(&last.unwrap(), 2), [8, 0, 8, 0]);
}
