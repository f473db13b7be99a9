//! What the samples say.

use rankscope_drafts::{Draft, MS};
use rankscope_profile::Profile;
use rankscope_profile::code::{Code, CodeRow, NodeKind, OwnTimes, Work};
use rankscope_query::selection::{Scope, Selection};
use rankscope_trace::rows::{Region, ThreadState};
use rankscope_trace::{Rank, Trace};
use serde_json::json;

const S: i64 = 1000 * MS;

fn code(draft: Draft) -> Code {
    Profile::of(&draft.write().1).unwrap().code
}

fn selected(trace: &Trace, selection: Selection) -> Vec<(&'static str, f64)> {
    let scope = Scope::new(trace, &selection, Scope::everything().window).unwrap();
    let rows = Profile::within(trace, &scope).unwrap().code.rows;
    let own = |row: &CodeRow| (row.function.as_str(), row.self_s + row.self_blocked_s);
    rows.iter().map(own).filter(|row| row.1 > 0.0).collect()
}

fn row<'a>(code: &'a Code, function: &str) -> &'a CodeRow {
    code.rows.iter().find(|row| row.function == function).unwrap()
}

#[test]
fn json_has_the_binding_keys() {
    let mut draft = Draft::new(3, 2 * S);
    draft.running((0, 0), "main a.c:1 > /bin/app!solve src/solve.c:80", 0, S / 4);
    draft.running((2, 0), "main a.c:2 > /bin/app!solve src/solve.c:88", 0, S / 2);
    draft.running((2, 0), "main a.c:2 > /bin/app!solve src/solve.c:90 > MPI_Send", S, 2 * S);
    draft.running((1, 0), "main a.c:3 > MPI_Recv", 0, S / 4);
    let found = serde_json::to_value(Profile::of(&draft.write().1).unwrap()).unwrap();
    let expected = json!({
        "function": "solve", "module": "app", "line": "solve.c:88", "self_s": 0.75, "total_s": 1.75,
        "min_s": 0.0, "max_s": 1.5, "max_rank": 2, "samples": 75, "uneven": true,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&found["code"][0][key], value, "{key}");
    }
    assert_eq!(found["code"].as_array().unwrap().len(), 2);
    assert_eq!(
        (&found["code"][1]["total_s"], &found["sampling"]["mpi_s"]),
        (&json!(2.0), &json!(1.25))
    );
}

#[test]
fn recursion_counts_once_for_a_function_and_for_a_line() {
    let mut draft = Draft::new(1, S);
    draft.running((0, 0), "main > f a.c:5 > g > f a.c:5 > f a.c:6", 0, S);
    let code = code(draft);
    assert_eq!((row(&code, "f").self_s, row(&code, "f").total_s), (1.0, 1.0));
    let lines = code.lines.iter().map(|row| (row.line, row.own.running.ns, row.total.running.ns));
    assert_eq!(Vec::from_iter(lines), [(5, 0, S), (6, S, S)]);
}

#[test]
fn blocked_time_is_apart() {
    let mut draft = Draft::new(1, 3 * S);
    draft.running((0, 0), "main > nap", 0, S);
    draft.sample((0, 0), "main > nap > libc!sleep", 3 * S, 2 * S).state = ThreadState::Blocked;
    let code = code(draft);
    let (nap, sleep) = (row(&code, "nap"), row(&code, "sleep"));
    assert_eq!((nap.total_s, nap.blocked_s, nap.self_blocked_s), (1.0, 2.0, 0.0));
    assert_eq!((sleep.self_s, sleep.self_blocked_s, sleep.caller), (0.0, 2.0, Some(nap.function)));
    assert_eq!(sleep.own.blocked.samples, 200);
    let leaf = code.flame.nodes().last().unwrap();
    assert_eq!(
        (leaf.kind, leaf.total.ns, code.flame.root().total.ns),
        (NodeKind::Blocked, 2 * S, 3 * S)
    );
}

#[test]
fn samples_follow_the_run_and_the_selection() {
    let mut draft = Draft::new(2, 4 * S);
    draft.meta.begin_ns = S;
    for rank in 0..2 {
        draft.running((rank, 0), "before", 0, S);
        draft.running((rank, 0), "first", S, 2 * S);
        draft.sample((rank, 0), "asleep", 4 * S, 2 * S).state = ThreadState::Blocked;
    }
    // A region much shorter than a sample gets all of the one that falls into it.
    draft.region((1, 0), (Region::USER, "brief"), S + 9 * MS, S + 11 * MS);
    let (_dir, trace) = draft.write();
    let all = Selection::default;
    assert_eq!(selected(&trace, all()), [("first", 2.0), ("asleep", 4.0)]);
    let times = Selection { start: "1.5s".parse().ok(), end: "3s".parse().ok(), ..all() };
    let one = Selection { ranks: "1".parse().ok(), ..times };
    assert_eq!(selected(&trace, one), [("first", 0.5), ("asleep", 1.0)]);
    let region = Selection { region: Some("brief".into()), ..all() };
    assert_eq!(selected(&trace, region), [("first", 0.01)]);
}

#[test]
fn totals_count_only_if_all_of_their_time_is_selected() {
    let mut draft = Draft::new(1, 4 * S);
    (draft.meta.end_ns, draft.meta.ranks[0].totals_from_ns) = (3 * S, Some(S));
    draft.running((0, 0), "early", 0, S);
    draft.sample((0, 0), "late", 4 * S, 2 * S).count = 200;
    let (_dir, trace) = draft.write();
    assert_eq!(selected(&trace, Selection::default()), [("late", 2.0), ("early", 1.0)]);
    let part = Selection { end: "2s".parse().ok(), ..Selection::default() };
    assert_eq!(selected(&trace, part), [("early", 1.0)]);
    assert_eq!(Profile::of(&trace).unwrap().code.sampling.samples, 300);
}

#[test]
fn a_rank_adds_up_across_chunks() {
    let mut draft = Draft::new(2, S);
    let frame = *draft.sample((0, 0), "f", 1, 1000);
    let sample =
        |rank, time_ns| rankscope_trace::rows::Sample { rank: Rank(rank), time_ns, ..frame };
    draft
        .samples
        .extend((2..=70_000).map(|at| sample(0, at)).chain((1..=80_000).map(|at| sample(1, at))));
    let spread = code(draft).rows[0].spread;
    assert_eq!((spread.min_s, spread.max_s, spread.max_rank), (0.07, 0.08, Rank(1)));
}

/// Each rank draws 300 samples from these functions, with these weights.
fn drawn(ranks: u32, weights: &[(&str, u64)], seed: &mut u64) -> Code {
    let sum: u64 = weights.iter().map(|weight| weight.1).sum();
    let length_ns = 300 * sum as i64 * MS / 10;
    let mut draft = Draft::new(ranks as usize, length_ns);
    for (rank, at) in (0..ranks).flat_map(|rank| (1..=300).map(move |at| (rank, at))) {
        *seed =
            seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let mut all = weights.iter().flat_map(|&(name, weight)| (0..weight).map(move |_| name));
        let name = all.nth(((*seed >> 33) % sum) as usize).unwrap();
        draft.sample((rank, 0), name, at * length_ns / 300, length_ns / 300);
    }
    code(draft)
}

#[test]
fn chance_names_no_function_but_a_real_loss_does() {
    let (mut seed, mut false_alarms) = (1, 0);
    let before = [("hot", 60), ("warm", 20), ("cool", 15), ("cold", 5)];
    let after = [("hot", 60), ("warm", 40), ("cool", 15), ("cold", 5)];
    for _ in 0..25 {
        let [a, same, b] = [before, before, after].map(|weights| drawn(4, &weights, &mut seed));
        let losses = |b| OwnTimes::of(b).losses(&OwnTimes::of(&a), Work::Fixed);
        false_alarms += losses(&same).len() + a.rows.iter().filter(|row| row.uneven).count();
        let first = &losses(&b)[0];
        assert!(first.function == "warm" && (first.loss_s - 0.6).abs() < 4.0 * first.error_s);
    }
    assert!(false_alarms <= 1, "{false_alarms} in 200 chances");
}

#[test]
fn a_nameless_function_that_moved_has_lost_nothing() {
    let [a, b] = ["app+0x1200", "app+0x1240"].map(|name| {
        let mut draft = Draft::new(1, S);
        draft.running((0, 0), name, 0, S);
        OwnTimes::of(&code(draft))
    });
    assert_eq!(b.losses(&a, Work::Fixed), []);
}

#[test]
fn a_comparison_keeps_the_paths_that_one_side_lacks() {
    let [a, b] = [["solve", "dump"], ["solve", "MPI_Wait"]].map(|names| {
        let mut draft = Draft::new(1, 2 * S);
        draft.running((0, 0), &format!("main a.c:1 > {}", names[0]), 0, S);
        draft.running((0, 0), &format!("main a.c:2 > {}", names[1]), S, 2 * S);
        code(draft).flame
    });
    let both = a.against(&b);
    let children = both.nodes()[1].children.iter().map(|&at| &both.nodes()[at]);
    let excesses = children.map(|node| (node.function.as_str(), both.excess(node).time_s));
    assert_eq!(Vec::from_iter(excesses), [("solve", 0.0), ("MPI_Wait", -1.0), ("dump", 1.0)]);
}
