use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_drafts::{Draft, FUNCTIONS};
use rankscope_query::filter::Filter;
use rankscope_query::{Grid, Window};
use rankscope_timeline::{Activity, Class, Colouring, Layer, Meaning, Timeline};
use rankscope_trace::rows::{Region, State};
use rankscope_trace::{Category, Rank};
use tempfile::TempDir;

fn open(draft: Draft) -> (TempDir, Timeline) {
    let (dir, trace) = draft.write();
    (dir, Timeline::open(&trace).unwrap())
}

fn grid(start_ns: i64, end_ns: i64, columns: usize) -> Grid {
    Grid { window: Window::new(start_ns, end_ns), columns }
}

fn by_state(timeline: &Timeline) -> Layer {
    timeline.layer(Colouring::State, &Filter::default(), None)
}

fn letters(timeline: &Timeline, lane: usize, grid: Grid) -> String {
    letters_of(timeline, &by_state(timeline), &[lane], grid)
}

fn letters_of(timeline: &Timeline, layer: &Layer, lanes: &[usize], grid: Grid) -> String {
    let letter = |class| match timeline.meaning(class) {
        Meaning::State(Activity::Computation) => '.',
        Meaning::State(Activity::Unrecorded) => ' ',
        Meaning::State(Activity::Mpi(category)) => format!("{category:?}").remove(0),
        Meaning::State(other) => {
            format!("{other:?}").replace("OpenMp", "").to_lowercase().remove(0)
        }
        Meaning::Size(_, step) | Meaning::Duration(_, step) => step.to_string().remove(0),
        _ => '~',
    };
    timeline
        .strip(layer, lanes, grid)
        .unwrap()
        .shades
        .iter()
        .map(|shade| letter(shade.class))
        .collect()
}

#[test]
fn colourings_and_filters_class_the_same_time_differently() {
    let mut draft = Draft::new(1, 600);
    draft.call(0, "MPI_Send", 0, 100).bytes = 4096;
    draft.call(0, "MPI_Wait", 100, 200);
    draft.call(0, "MPI_Recv", 500, 600).bytes = 63;
    let (_dir, timeline) = open(draft);
    let shown = |colouring, filter: &str| {
        letters_of(
            &timeline,
            &timeline.layer(colouring, &filter.parse().unwrap(), None),
            &[0],
            grid(0, 600, 6),
        )
    };
    assert_eq!(shown(Colouring::Size, ""), "4~...1");
    assert_eq!(shown(Colouring::Computation, ""), "~~222~");
    assert_eq!(
        ["recv", "!recv", ">1K", "mpi <99ns"].map(|filter| shown(Colouring::State, filter)),
        ["~~...R", "SW...~", "S~...~", "~~...~"]
    );
}

#[test]
fn a_row_of_many_ranks_keeps_its_share_and_one_long_call() {
    let mut draft = Draft::new(20, 1_000_000);
    for (rank, at) in (0..20).flat_map(|rank| (0..10_000).map(move |at| (rank, at))) {
        if (rank, at / 10) != (13, 700) {
            draft.call(rank, "MPI_Send", at * 100, at * 100 + 25);
        }
    }
    draft.call(13, "MPI_Recv", 700_000, 701_000);
    let (_dir, timeline) = open(draft);
    let shades = timeline
        .strip(&by_state(&timeline), &Vec::from_iter(0..20), grid(0, 1_000_000, 3))
        .unwrap()
        .shades;
    assert!(shades.iter().all(|shade| (shade.share.unwrap() - 0.25).abs() < 0.01), "{shades:?}");
    assert!(shades.iter().all(|shade| shade.class == Class::state(Activity::Computation)));
    assert_eq!((shades[0].longest_ns, shades[2].longest_ns), (25.0, 1000.0));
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
    assert_eq!(letters(&open(draft).1, 0, grid(0, 500, 5)), ".S.R ");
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
    let (_dir, timeline) = open(hybrid());
    let lanes = [0, 1, 2].map(|lane| letters(&timeline, lane, grid(0, 1000, 10)));
    assert_eq!(lanes, [".....Wf.p.", "i..bbiiipi", "S.......p."]);
}

#[test]
fn a_worker_computes_and_idles_between_its_regions() {
    let (_dir, timeline) = open(hybrid());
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
    let (_dir, timeline) = open(draft);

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
    let (_dir, timeline) = open(draft);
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
    let (dir, timeline) = open(many_calls(140_000));
    let layer = by_state(&timeline);
    timeline.strip(&layer, &[0], grid(0, 1_400_000, 1)).unwrap();
    drop(dir);
    assert_eq!(letters_of(&timeline, &layer, &[0], grid(350_000, 1_400_000, 6)), "SS....");
    assert!(timeline.strip(&layer, &[0], grid(0, 100, 10)).is_err());
}

#[test]
fn a_call_that_began_chunks_ago_is_found_and_evicted_rows_come_back() {
    // More calls than the cache of whole rows holds.
    let (_dir, timeline) = open(many_calls(600_000));
    let layer = by_state(&timeline);
    for start_ns in (0..6_000_000).step_by(500_000).chain([0]) {
        let expected = if start_ns < 3_000_000 { "SSSSSSS..." } else { "SSS......." };
        let grid = grid(start_ns, start_ns + 10, 10);
        assert_eq!(
            [0, 1].map(|lane| letters_of(&timeline, &layer, &[lane], grid)),
            [expected, "RRRRRRRRRR"]
        );
        assert_eq!(
            [0, 1].map(|lane| timeline.spot(lane, start_ns).unwrap().extent.start_ns),
            [start_ns, 0]
        );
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
    let (_dir, timeline) = open(draft);
    let sends = |limit| {
        let flights = timeline
            .flights(&[Rank(0), Rank(1)], Window::new(400, 500), &Filter::default(), limit)
            .unwrap();
        Some(flights?.iter().map(|flight| flight.from.1).collect::<Vec<_>>())
    };
    assert_eq!((sends(2), sends(1)), (Some(vec![450, 0]), None));
}

#[test]
fn a_series_holds_its_value_and_keeps_spikes() {
    let mut draft = Draft::new(1, 1_000_000);
    for at in 0..5000 {
        draft.state(0, State::POSTED_QUEUE, 200_000 + at, if at == 2500 { 9 } else { 2 });
    }
    draft.state(0, State::POSTED_QUEUE, 600_000, 0);
    let (_dir, timeline) = open(draft);
    let series = timeline.series()[0];
    let peaks = |grid| timeline.peaks(0, series, grid).unwrap();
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
        let (_dir, timeline) = open(draft);

        let columns = truth.len() / column_ns;
        let strip = timeline.strip(&by_state(&timeline), &[0], grid(0, (columns * column_ns) as i64, columns)).unwrap();
        for (shown, column) in strip.shades.iter().zip(truth.chunks(column_ns)) {
            let time_in = |class| column.iter().filter(|at| Class::state(**at) == class).count();
            prop_assert_eq!(Some(time_in(shown.class)), column.iter().map(|at| time_in(Class::state(*at))).max());
        }
        for (time_ns, activity) in (0..).zip(truth) {
            let spot = timeline.spot(0, time_ns).unwrap();
            prop_assert_eq!((spot.activity, spot.extent.contains(time_ns)), (activity, true));
        }
    }
}

#[test]
fn a_task_at_a_barrier_is_computation() {
    let mut draft = Draft::new(1, 500);
    draft.meta.ranks[0].threads = 2;
    let rows = [(Region::PARALLEL, 0, 400), (Region::BARRIER, 0, 100), (Region::TASK, 100, 300)];
    for (name, start_ns, end_ns) in rows.into_iter().chain([(Region::BARRIER, 300, 400)]) {
        draft.region((0, 1), (Region::OPENMP, name), start_ns, end_ns);
    }
    let (_dir, timeline) = open(draft);
    assert_eq!(letters(&timeline, 1, grid(0, 500, 5)), "b..bi");
    let spot = timeline.spot(1, 200).unwrap();
    assert_eq!((spot.activity, spot.extent), (Activity::Computation, Window::new(100, 300)));
}

#[test]
fn threads_with_high_numbers_keep_their_own_rows() {
    let mut draft = Draft::new(1, 300);
    draft.meta.ranks[0].threads = 70_000;
    draft.region((0, 1), (Region::OPENMP, Region::PARALLEL), 0, 100);
    draft.call(0, "MPI_Send", 100, 200).thread = 69_999;
    let (_dir, timeline) = open(draft);
    let rows = [65_535, 69_999].map(|lane| letters(&timeline, lane, grid(0, 300, 3)));
    assert_eq!(rows, ["...", ".S."]);
    let activities = [1, 65].map(|lane| timeline.spot(lane, 250).unwrap().activity);
    assert_eq!(activities, [Activity::Idle, Activity::Computation]);
}

#[test]
fn a_series_that_only_a_late_rank_has_is_listed() {
    let mut draft = Draft::new(20, 100);
    draft.state(19, State::POSTED_QUEUE, 10, 3);
    assert_eq!(open(draft).1.series().len(), 1);
}
