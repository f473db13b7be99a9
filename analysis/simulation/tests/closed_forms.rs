//! Predictions against what can be worked out on paper.

use std::path::Path;

use rankscope_drafts::{self as drafts, MS};
use rankscope_simulation::engine::{Key, Op, Program, Protocol, play};
use rankscope_simulation::machine::Topology;
use rankscope_simulation::{Knob, Machine, Pattern, Replay, Shape, predict, sweeps};
use rankscope_trace::rows::{Io, IoOperation, Sample, SendMode, ThreadState};
use rankscope_trace::{CallTree, LastSample, Trace};

const NETWORK: &str = "[network]\nlatency_s = 1e-6\nbandwidth_bytes_per_s = 1e9\n";

fn machine(text: &str) -> Machine {
    Machine::parse(text, Path::new("m.toml")).unwrap()
}

fn time_s(text: &str, shape: Shape, ranks: u32, bytes: u64) -> f64 {
    predict(&Pattern { shape, ranks, steps: 1, bytes, compute_s: 0.0 }, &machine(text))
        .unwrap()
        .predicted_s
}

fn one_way_s(bytes: u64) -> f64 {
    1e-6 + bytes as f64 / 1e9
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-9, "{found} for {expected}");
}

struct Script(Vec<Vec<Op>>);

impl Program for Script {
    fn starts_s(&self) -> Vec<f64> {
        vec![0.0; self.0.len()]
    }

    fn next(&mut self, actor: usize, _: f64, ops: &mut Vec<Op>) {
        ops.append(&mut self.0[actor]);
    }
}

fn key(src: u32, dst: u32) -> Key {
    Key { src, dst, number: 0 }
}

/// When each message, sent at its time, has arrived.
fn arrivals_s(text: &str, ranks: usize, messages: &[(u32, u32, f64, u64)]) -> Vec<f64> {
    let mut script = vec![Vec::new(); ranks];
    for &(src, dst, at_s, bytes) in messages {
        script[src as usize]
            .extend([Op::Busy(at_s), Op::Send(key(src, dst), bytes, Protocol::Eager)]);
        script[dst as usize].extend([Op::Post(key(src, dst)), Op::EndReceive(key(src, dst))]);
    }
    let machine = machine(text);
    let played = play(&machine, &machine.place(ranks as u32).unwrap(), &mut Script(script));
    messages.iter().map(|message| played.ends_s[message.1 as usize]).collect()
}

#[test]
fn a_ping_pong_and_a_ring_take_the_models_time_whoever_does_the_work() {
    for rest in [
        "",
        "send_share = 0.6\nreceive_share = 0.4",
        "send_share = 0.2\n[topology]",
        "[topology]\nkind = 'fat_tree'",
    ] {
        for bytes in [0, 1000, 1 << 20] {
            assert_near(
                time_s(&format!("{NETWORK}{rest}"), Shape::PingPong, 2, bytes),
                2.0 * one_way_s(bytes),
            );
            assert_near(
                time_s(&format!("{NETWORK}{rest}"), Shape::Ring, 37, bytes),
                37.0 * one_way_s(bytes),
            );
        }
    }
}

#[test]
fn collectives_take_their_rounds() {
    let busy = format!("{NETWORK}send_share = 1.0");
    for text in [NETWORK, &busy] {
        assert_near(time_s(text, Shape::Broadcast, 64, 1000), 6.0 * one_way_s(1000));
        assert_near(time_s(text, Shape::Allreduce, 64, 1000), 6.0 * one_way_s(1000));
        assert_near(
            time_s(text, Shape::Allreduce, 64, 1 << 20),
            12e-6 + 2.0 * 63.0 / 64.0 * f64::from(1 << 20) / 1e9,
        );
    }
    assert_near(time_s(&busy, Shape::Broadcast, 33, 1000), 6.0 * one_way_s(1000));
    assert_near(time_s(&busy, Shape::Allreduce, 12, 1000), 5.0 * one_way_s(1000));
    let fitted = "[[collectives.allreduce.segments]]\nscaled_latency_s = { base = 1e-6, factor = 2e-6, growth = 'log_p' }\nbandwidth_bytes_per_s = 1e9";
    assert_near(time_s(fitted, Shape::Allreduce, 1024, 1000), 22e-6);
    assert_near(time_s(&busy, Shape::Stencil, 60, 1000), 6.0 * one_way_s(1000));
    assert_near(time_s(NETWORK, Shape::Sort, 7, 1000), one_way_s(1000));
}

#[test]
fn two_flows_share_a_link() {
    let tree = format!("{NETWORK}[topology]\nkind = 'fat_tree'\nnodes_per_switch = 2\nuplinks = ");
    // The second comes when the first is half done, and they share for 1 ms.
    let messages = [(0, 2, 0.0, 1_000_000), (1, 3, 5e-4, 1_000_000)];
    for (rest, expected) in
        [("1", [1.5e-3, 2e-3]), ("2", [1e-3, 1.5e-3]), ("1\ncontention = false", [1e-3, 1.5e-3])]
    {
        let found = arrivals_s(&format!("{tree}{rest}"), 4, &messages);
        found
            .into_iter()
            .zip(expected)
            .for_each(|(found, expected)| assert_near(found, expected + 1e-6));
    }
    assert_near(
        time_s(&format!("{NETWORK}[topology]"), Shape::Stencil, 27, 1_000_000),
        1e-6 + 6e-3,
    );
}

#[test]
fn routes_are_shortest_and_nodes_have_their_own_transport() {
    let torus = Topology::Torus(vec![4, 5, 2]);
    for (from, to) in (0..40_u32).flat_map(|from| (0..40).map(move |to| (from, to))) {
        let distance = |stride: u32, extent: u32| {
            let apart = (from / stride % extent).abs_diff(to / stride % extent);
            apart.min(extent - apart)
        };
        assert_eq!(torus.hops(from, to), distance(1, 4) + distance(4, 5) + distance(20, 2));
    }
    let dragonfly = Topology::Dragonfly { nodes_per_switch: 2, switches_per_group: 4 };
    assert_eq!(
        [(0, 1), (0, 2), (2, 8), (0, 12)].map(|(from, to)| dragonfly.hops(from, to)),
        [0, 1, 1, 3]
    );
    let text = format!(
        "{NETWORK}[within_node]\nlatency_s = 1e-7\n[topology]\nkind = 'torus'\ndimensions = [2]\nhop_latency_s = 1e-6"
    );
    assert_near(
        time_s(&format!("cores_per_node = 2\n{text}"), Shape::Ring, 4, 0),
        2.0 * 1e-7 + 2.0 * 2e-6,
    );
    assert_near(
        time_s(&format!("cores_per_node = 2\nplacement = 'cyclic'\n{text}"), Shape::Ring, 4, 0),
        4.0 * 2e-6,
    );
}

#[test]
fn a_rendezvous_waits_for_its_receive_and_overlaps_with_computation() {
    let run = |bytes, script: &dyn Fn(u64) -> Vec<Vec<Op>>| {
        play(&machine(NETWORK), &[0, 1], &mut Script(script(bytes)))
    };
    let (out, back) = (key(0, 1), key(1, 0));
    let late = |bytes| {
        vec![
            vec![Op::Send(out, bytes, Protocol::BySize), Op::EndSend(out)],
            vec![Op::Busy(1.0), Op::Post(out), Op::Busy(1e-4), Op::EndReceive(out)],
        ]
    };
    assert_eq!(run(1000, &late).ends_s, [0.0, 1.0 + 1e-4]);
    assert_eq!(run(1_000_000, &late).ends_s, [1.0 + 1e-3, 1.0 + 1e-3 + 1e-6]);
    let head_to_head = |bytes| {
        [(out, back), (back, out)]
            .map(|(out, into)| {
                vec![
                    Op::Send(out, bytes, Protocol::BySize),
                    Op::EndSend(out),
                    Op::Post(into),
                    Op::EndReceive(into),
                ]
            })
            .into()
    };
    assert_eq!([1000, 1_000_000].map(|bytes| run(bytes, &head_to_head).buffered), [0, 2]);
}

#[test]
fn sweeps_scale_each_term() {
    let pattern =
        Pattern { shape: Shape::Allreduce, ranks: 4, steps: 1, bytes: 3000, compute_s: 5e-6 };
    for sweep in sweeps(&pattern, &machine(NETWORK)).unwrap() {
        for (&factor, &found) in sweep.factors.iter().zip(&sweep.predicted_s) {
            let of = |knob| if sweep.of == knob { factor } else { 1.0 };
            assert_near(
                found,
                5e-6 / of(Knob::CpuSpeed) + 2e-6 * of(Knob::Latency) + 6e-6 / of(Knob::Bandwidth),
            );
        }
    }
}

#[test]
fn a_replayed_send_waits_as_its_mode_says() {
    use SendMode::*;
    // The receive is posted after 40 ms, and the sender computes for 50 ms after its send.
    let predicted_ms = |mode, bytes| {
        let mut script = drafts::Script::new(2, 100);
        let send = script.call(0, "MPI_Send", 0, 50);
        let receive = script.call(1, "MPI_Recv", 40, 50);
        script.call(0, "MPI_Finalize", 100, 100);
        let message = script.message(send, receive);
        (message.mode, message.bytes) = (mode, bytes);
        let (_dir, trace) = script.write();
        let prediction = Replay::of(&trace).unwrap().predict(&machine(NETWORK)).unwrap();
        (prediction.predicted_s * 1e3).round() as i64
    };
    let modes = [Standard, Partitioned, Synchronous, Buffered, Ready];
    assert_eq!(modes.map(|mode| predicted_ms(mode, 8)), [50, 50, 90, 50, 50]);
    assert_eq!(modes.map(|mode| predicted_ms(mode, 1_000_000)), [91, 91, 91, 50, 50]);
}

#[test]
fn samples_and_file_access_move_with_their_computation() {
    let mut script = drafts::Script::new(2, 200);
    script.collective("MPI_Barrier", drafts::WORLD, None, &[40, 100], 100);
    (0..2).for_each(|rank| _ = script.call(rank, "MPI_Finalize", 200, 200));
    let draft = &mut script.draft;
    draft.sample((0, 0), "main > MPI_Barrier", 70 * MS, 10 * MS);
    draft.sample((0, 1), "worker", 120 * MS, 10 * MS);
    draft.sample((1, 0), "main > sleep", 80 * MS, 20 * MS).state = ThreadState::Blocked;
    draft.io(1, IoOperation::Write, "out", 120 * MS, 140 * MS).span_ns = Some(40 * MS);
    draft.meta.ranks[1].last_samples =
        vec![LastSample { thread: 0, time_ns: 80 * MS, is_blocked: true, frame: 0 }];
    let ((_dir, trace), out) = (script.write(), tempfile::tempdir().unwrap());
    let twice = machine(&format!("cpu_speed = 2.0\n{NETWORK}")).ideal();
    let replay = Replay::of(&trace).unwrap();
    replay.write_prediction(&trace, &twice, out.path()).unwrap().1.write(out.path()).unwrap();

    let predicted = Trace::open(out.path()).unwrap();
    let (tree, ms) = (CallTree::of(&predicted).unwrap(), |ns: i64| (ns + MS / 2) / MS);
    let samples = predicted.table::<Sample>().unwrap().read_all().unwrap();
    let samples = samples.iter().map(|row| {
        (tree.get(row.frame).unwrap().function.as_str(), ms(row.time_ns), ms(row.duration_ns))
    });
    assert_eq!(Vec::from_iter(samples), [("worker", 60, 5), ("sleep", 40, 10)]);
    let io = predicted.table::<Io>().unwrap().read_all().unwrap()[0];
    assert_eq!([io.start_ns, io.duration_ns, io.end_ns()].map(ms), [60, 10, 80]);
    let meta = predicted.meta();
    assert!(meta.ranks[1].last_samples.is_empty());
    assert!(meta.warnings.iter().any(|it| it.to_string().contains("samples inside MPI calls")));
}

#[test]
fn both_directions_share_a_node_and_a_rested_link_lets_a_burst_through() {
    for (table, shared) in [
        ("[network]", "[topology]"),
        ("cores_per_node = 2\n[within_node]\nsend_share = 0\nreceive_share = 0", ""),
    ] {
        let text = |keys: &str| {
            format!("{table}\nlatency_s = 0\nbandwidth_bytes_per_s = 1e9\n{keys}\n{shared}")
        };
        assert_near(time_s(&text("together = 1.25"), Shape::Sort, 2, 1_000_000), 2e-3 / 1.25);
        assert_near(
            time_s(&text("together = 1\nburst_bytes = 5e5"), Shape::Sort, 2, 1_000_000),
            1.5e-3,
        );
        // After the first has left, 0.1 ms refill 100,000 bytes.
        let mut script = Script(vec![vec![], vec![]]);
        for number in 0..2 {
            let key = Key { number, ..key(0, 1) };
            script.0[0].extend([
                Op::Post(key),
                Op::Send(key, 1_000_000, Protocol::Rendezvous),
                Op::EndSend(key),
                Op::Busy(1e-4),
            ]);
        }
        let machine = machine(&text("together = 1\nburst_bytes = 5e5"));
        assert_near(
            play(&machine, &machine.place(2).unwrap(), &mut script).ends_s[0],
            0.5e-3 + 0.9e-3 + 2e-4,
        );
    }
}

#[test]
fn measured_sizes_add_to_the_line_and_keep_the_processors_busy() {
    let text = format!(
        "{NETWORK}sizes = [{{ bytes = 0, send_s = 1e-6 }}, {{ bytes = 1000, extra_s = 4e-6, send_s = 5e-6, receive_s = 4e-6 }}]"
    );
    assert_near(time_s(&text, Shape::PingPong, 2, 500), 2.0 * (one_way_s(500) + 2e-6));
    assert_near(time_s(&text, Shape::PingPong, 2, 3000), 2.0 * (one_way_s(3000) + 12e-6));
    assert_near(time_s(&text, Shape::Sort, 2, 1000), 5e-6 + 4e-6);
    let surcharge = format!(
        "{NETWORK}[collectives.allreduce]\nranks = 4\nsizes = [{{ bytes = 8, extra_s = 2e-6 }}]"
    );
    assert_near(time_s(&surcharge, Shape::Allreduce, 64, 8), 6.0 * (one_way_s(8) + 1e-6));
    assert_near(time_s(&format!("{NETWORK}gap_s = 1e-5"), Shape::Stencil, 27, 0), 6e-5);
}

#[test]
fn large_exchanges_without_a_pause_fall_into_turns() {
    let machine = machine(
        "[network]\nlatency_s = 0\nbandwidth_bytes_per_s = 1e9\ntogether_in_a_row = 1\n[topology]",
    );
    for (pause_s, later_s) in [(0.0, 2e-3), (1e-4, 1e-3)] {
        let exchange = |own: u32, number| {
            let [out, into] =
                [key(own, 1 - own), key(1 - own, own)].map(|key| Key { number, ..key });
            let send = Op::Send(out, 1_000_000, Protocol::Rendezvous);
            [Op::Post(into), send, Op::EndSend(out), Op::EndReceive(into), Op::Busy(pause_s)]
        };
        let script = [0, 1].map(|own| (0..3).flat_map(|number| exchange(own, number)).collect());
        let played = play(&machine, &[0, 1], &mut Script(script.into()));
        assert_near(played.ends_s[0], 1e-3 + 2.0 * later_s + 3.0 * pause_s);
    }
}
