mod timeline_support;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_analysis::timeline::{Activity, Grid, Timeline, Window};
use rankscope_trace::rows::{Region, State};
use rankscope_trace::{Category, Rank};
use tempfile::TempDir;
use timeline_support::{Draft, FUNCTIONS};

fn open(draft: Draft) -> (TempDir, Timeline) {
    let (dir, trace) = draft.write();
    (dir, Timeline::open(&trace).unwrap())
}

fn grid(start_ns: i64, end_ns: i64, columns: usize) -> Grid {
    Grid { window: Window::new(start_ns, end_ns), columns }
}

fn letters(timeline: &mut Timeline, lane: usize, grid: Grid) -> String {
    let letter = |activity| match activity {
        Activity::Computation => '.',
        Activity::Unrecorded => ' ',
        Activity::Mpi(category) => format!("{category:?}").remove(0),
        other => format!("{other:?}").replace("OpenMp", "").to_lowercase().remove(0),
    };
    timeline.strip(lane, grid).unwrap().activities.into_iter().map(letter).collect()
}

#[test]
fn a_column_shows_what_took_most_of_it() {
    let mut draft = Draft::new(1, 500);
    draft.meta.ranks[0].to_ns = 440;
    draft.call(0, "MPI_Send", 0, 49);
    draft.call(0, "MPI_Send", 100, 120);
    draft.call(0, "MPI_Recv", 120, 155);
    draft.call(0, "MPI_Send", 155, 175);
    draft.call(0, "MPI_Test", 200, 240).span_ns = Some(100);
    draft.call(0, "MPI_Recv", 300, 0).duration_ns = None;
    assert_eq!(letters(&mut open(draft).1, 0, grid(0, 500, 5)), ".S.R ");
}

fn hybrid() -> Draft {
    let mut draft = Draft::new(1, 1000);
    draft.meta.ranks[0].threads = 3;
    for thread in [0, 1] {
        draft.region((0, thread), (Region::OPENMP, Region::PARALLEL), 100, 500);
    }
    draft.region((0, 1), (Region::OPENMP, Region::BARRIER), 300, 500);
    draft.call(0, "MPI_Wait", 500, 700);
    draft.region((0, 0), (Region::TRACER, Region::FLUSH), 600, 700);
    draft.region((0, 0), (Region::TRACER, Region::PAUSED), 800, 900);
    draft.call(0, "MPI_Send", 0, 100).thread = 2;
    draft
}

#[test]
fn only_openmp_workers_idle_and_a_pause_covers_every_thread() {
    let (_dir, mut timeline) = open(hybrid());
    let lanes = [0, 1, 2].map(|lane| letters(&mut timeline, lane, grid(0, 1000, 10)));
    assert_eq!(lanes, [".....Wf.p.", "i..bbiiipi", "S.......p."]);
}

#[test]
fn a_worker_computes_and_idles_between_its_regions() {
    let (_dir, mut timeline) = open(hybrid());
    let spots = [200, 400, 600].map(|time_ns| timeline.spot(1, time_ns).unwrap());
    assert_eq!(
        spots.map(|spot| (spot.activity, spot.extent.start_ns, spot.extent.end_ns)),
        [
            (Activity::Computation, 100, 300),
            (Activity::OpenMpBarrier, 300, 500),
            (Activity::Idle, 500, 800)
        ]
    );
}

#[test]
fn the_spot_names_the_innermost_call_its_regions_and_its_neighbours() {
    let mut draft = Draft::new(1, 1000);
    let site = draft.site("step", "halo.c", 88);
    draft.call(0, "MPI_Wait", 100, 400);
    draft.call(0, "MPI_Send", 200, 300).depth = 1;
    let last = draft.call(0, "MPI_Recv", 700, 800);
    (last.site, last.cpu_ns) = (site, Some(290));
    draft.region((0, 0), (Region::USER, "inner"), 50, 500);
    draft.region((0, 0), (Region::USER, "outer"), 50, 900);
    let (_dir, mut timeline) = open(draft);

    let inside = timeline.spot(0, 250).unwrap();
    assert_eq!(inside.call.unwrap().function, "MPI_Send");
    assert_eq!(inside.regions, ["outer", "inner"]);
    assert_eq!((inside.previous_call_ns, inside.next_call_ns), (Some(200), Some(700)));
    let between = timeline.spot(0, 600).unwrap();
    assert_eq!((between.activity, between.extent), (Activity::Computation, Window::new(400, 700)));
    assert_eq!((between.counters.cpu_ns, between.frame.unwrap().line), (Some(290), Some(88)));
}

#[test]
fn a_call_entered_at_the_last_moment_of_a_log_is_found() {
    let mut draft = Draft::new(1, 1000);
    draft.meta.ranks[0].complete = false;
    draft.call(0, "MPI_Recv", 1000, 0).duration_ns = None;
    let (_dir, mut timeline) = open(draft);
    assert!(timeline.extent().contains(1000));
    assert_eq!(timeline.spot(0, 1000).unwrap().activity, Activity::Mpi(Category::Receive));
}

/// Rank 0 mostly sends in the first half and mostly computes in the second, while its second
/// thread sits in one call.
fn many_calls(calls: i64) -> Draft {
    let mut draft = Draft::new(1, calls * 10);
    draft.meta.ranks[0].threads = 2;
    draft.call(0, "MPI_Recv", 0, calls * 10).thread = 1;
    for at in 0..calls {
        draft.call(0, "MPI_Send", at * 10, at * 10 + if at < calls / 2 { 7 } else { 3 });
    }
    draft
}

#[test]
fn zoomed_out_frames_read_no_table() {
    let (dir, mut timeline) = open(many_calls(140_000));
    drop(dir);
    assert_eq!(letters(&mut timeline, 0, grid(350_000, 1_400_000, 6)), "SS....");
    assert!(timeline.strip(0, grid(0, 100, 10)).is_err());
}

#[test]
fn a_call_that_began_chunks_ago_is_found_and_evicted_rows_come_back() {
    // More calls than the cache holds.
    let (_dir, mut timeline) = open(many_calls(1_300_000));
    for start_ns in (0..13_000_000).step_by(500_000).chain([0]) {
        let expected = if start_ns < 6_500_000 { "SSSSSSS..." } else { "SSS......." };
        let grid = grid(start_ns, start_ns + 10, 10);
        assert_eq!([0, 1].map(|lane| letters(&mut timeline, lane, grid)), [expected, "RRRRRRRRRR"]);
    }
}

#[test]
fn messages_in_flight_are_listed_up_to_a_limit() {
    let mut draft = Draft::new(2, 1000);
    draft.message(0, 1, 0, 900);
    draft.message(0, 1, 0, 100);
    draft.message(1, 0, 450, 460);
    draft.message(1, 0, 450, 0).recv_ns = None;
    draft.message(9, 0, 450, 460);
    let (_dir, mut timeline) = open(draft);
    let mut sends = |limit| {
        let flights = timeline.flights(Rank(0)..=Rank(1), Window::new(400, 500), limit).unwrap();
        Some(flights?.iter().map(|flight| flight.send_ns).collect::<Vec<_>>())
    };
    assert_eq!((sends(2), sends(1)), (Some(vec![450, 0]), None));
}

#[test]
fn a_track_holds_its_value_and_keeps_spikes() {
    let mut draft = Draft::new(1, 1_000_000);
    for at in 0..5000 {
        draft.state(0, State::POSTED_QUEUE, 200_000 + at, if at == 2500 { 9 } else { 2 });
    }
    draft.state(0, State::POSTED_QUEUE, 600_000, 0);
    let (_dir, mut timeline) = open(draft);
    let series = timeline.series()[0];
    let mut peaks = |grid| timeline.track(0, series, grid).unwrap().peaks;
    assert_eq!(peaks(grid(0, 1_000_000, 5)), [None, Some(9), Some(2), Some(0), Some(0)]);
    assert_eq!(peaks(grid(400_000, 400_002, 2)), [Some(2), Some(2)]);
    let values = [0, 202_500, 202_501].map(|ns| timeline.value_at(0, series, ns).unwrap());
    assert_eq!(values, [None, Some(9), Some(2)]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn columns_and_spots_agree_with_counting_nanoseconds(
        calls in prop::collection::vec((0..20_usize, 1..30_usize, 0..4_usize), 1..12),
        column_ns in 1..25_usize,
    ) {
        let mut draft = Draft::new(1, 600);
        let mut truth = Vec::<Option<Category>>::new();
        for (gap, length, function) in calls {
            let (name, category) = FUNCTIONS[function];
            truth.extend(vec![None; gap]);
            draft.call(0, name, truth.len() as i64, (truth.len() + length) as i64);
            truth.extend(vec![Some(category); length]);
        }
        truth.resize(600, None);
        let truth: Vec<_> = truth.iter().map(|at| at.map_or(Activity::Computation, Activity::Mpi)).collect();
        let (_dir, mut timeline) = open(draft);

        let columns = truth.len() / column_ns;
        let strip = timeline.strip(0, grid(0, (columns * column_ns) as i64, columns)).unwrap();
        for (shown, column) in strip.activities.iter().zip(truth.chunks(column_ns)) {
            let time_in = |activity: &Activity| column.iter().filter(|at| *at == activity).count();
            prop_assert_eq!(Some(time_in(shown)), column.iter().map(time_in).max());
        }
        for (time_ns, activity) in (0..).zip(truth) {
            let spot = timeline.spot(0, time_ns).unwrap();
            prop_assert_eq!((spot.activity, spot.extent.contains(time_ns)), (activity, true));
        }
    }
}
