use std::iter;

use rankscope_drafts::{Draft, MS, Script, WORLD};
use rankscope_graph::Loader;
use rankscope_graph::memory::{CallNumber, OrderedGraph};
use rankscope_graph::scripts::Scripts;
use rankscope_graph::tracks::{Among, StepReader, Tracks};
use rankscope_query::selection::Scope;

fn tracks(script: Script) -> Tracks {
    let (_dir, trace) = script.write();
    let scope = Scope::of_window(Scope::run(trace.meta()), None);
    Tracks::load(&Loader::new(&trace).unwrap(), &scope, &Default::default()).unwrap()
}

#[test]
fn a_reader_can_start_at_any_block() {
    let mut script = Script::new(2, 10_000);
    let post = script.call(0, "MPI_Irecv", 1, 2);
    (1..2000).for_each(|step| _ = script.call(0, "MPI_Wait", 3 * step + 1, 3 * step + 2));
    let send = script.call(1, "MPI_Send", 1, 2);
    script.message(send, post).recv_done_call = Some(1999);
    let tracks = tracks(script);
    let blocks = tracks.all[0].blocks.len();
    assert!(blocks > 2);
    let steps = |mut reader: StepReader| Vec::from_iter(iter::from_fn(|| reader.read().unwrap()));
    let apart: Vec<_> =
        (0..blocks).flat_map(|block| steps(tracks.read(0, block..=block))).collect();
    assert_eq!(apart, steps(tracks.read(0, ..)));
    for (number, step) in (1..).zip(&apart[1..2000]) {
        assert_eq!((step.free_since_ns, step.has_open_requests), ((3 * number - 1) * MS, true));
    }
    assert!(!apart[0].has_open_requests && !apart[2000].has_open_requests);
}

#[test]
fn only_a_collective_in_which_every_rank_waits_for_all_is_a_cut() {
    let mut script = Script::new(3, 100);
    script.group(1, 0, 0..2);
    script.collective("MPI_Allreduce", WORLD, None, &[10; 3], 11);
    script.collective("MPI_Allreduce", 1, None, &[20; 2], 21);
    script.collective("MPI_Bcast", WORLD, Some(1), &[30; 3], 31);
    script.collective("MPI_Barrier", WORLD, None, &[40; 3], 41);
    let tracks = tracks(script);
    let mut reader = tracks.read(0, ..);
    let mut cuts_ms = Vec::new();
    while let Some(step) = reader.read().unwrap() {
        if reader.dependencies.iter().any(|end| end.among == Among::AllRanks) {
            cuts_ms.push(step.span.start_ns / MS);
        }
    }
    assert_eq!(cuts_ms, [10, 40]);
}

#[test]
fn no_slice_ends_while_a_message_is_in_flight() {
    let slices = |receive_ns: i64| {
        let mut draft = Draft::new(2, 400_000);
        for start in (0..400_000).step_by(10_000) {
            draft.call(0, "MPI_Send", start + 1, start + 2);
            draft.call(1, "MPI_Recv", start + receive_ns, start + receive_ns + 1);
            draft.message(0, 1, start + 1, start + receive_ns + 1);
            for rank in 0..2 {
                draft.call(rank, "MPI_Barrier", start + 5, start + 6);
                (start + 10..start + 9000).for_each(|at| _ = draft.call(rank, "MPI_Wait", at, at));
            }
        }
        let (_dir, trace) = draft.write();
        let (loader, scope) =
            (Loader::new(&trace).unwrap(), Scope::of_window(Scope::run(trace.meta()), None));
        Tracks::load(&loader, &scope, &Default::default()).unwrap().slices(&loader.names).len()
    };
    assert_eq!([3, 7].map(|receive_ns| slices(receive_ns) > 1), [true, false]);
}

#[test]
fn a_run_of_polls_ends_with_its_last_poll() {
    let mut script = Script::new(1, 100);
    script.draft.meta.ranks[0].threads = 2;
    let polls = script.call(0, "MPI_Test", 0, 1);
    (script.row(polls).count, script.row(polls).span_ns) = (1000, Some(50 * MS));
    let meanwhile = script.call(0, "MPI_Send", 10, 11);
    script.row(meanwhile).thread = 1;
    let (_dir, trace) = script.write();
    let graph = OrderedGraph::load(&Loader::new(&trace).unwrap()).unwrap();
    assert_eq!([0, 1].map(|call| graph.calls[0].ticks(CallNumber::new(call))), [[1, 4], [2, 3]]);
}

#[test]
fn a_prediction_leaves_out_what_lacks_an_end() {
    let mut script = Script::new(2, 100);
    let [taken, lost] = [10, 20].map(|start| script.call(0, "MPI_Send", start, start + 1));
    let receive = script.call(1, "MPI_Recv", 5, 11);
    script.message(taken, receive);
    script.unreceived(lost, 1);
    script.collective("MPI_Barrier", WORLD, None, &[30, 30], 31);
    script.collective("MPI_Barrier", WORLD, None, &[40], 41);
    let (_dir, trace) = script.write();
    let scripts = Scripts::load(&Loader::new(&trace).unwrap(), None, &|_, _| false).unwrap();
    let mut reader = scripts.read(&scripts.threads[0]);
    let next = || reader.read().unwrap().map(|call| (call.compute_ns / MS, reader.ends.len()));
    assert_eq!(
        (Vec::from_iter(iter::from_fn(next)), scripts.left_out),
        (vec![(10, 2), (9, 0), (9, 1), (9, 0)], 2)
    );
}
