//! The tables, as other programs read them.

use std::collections::BTreeMap;

use rankscope_tests::Sandbox;
use rankscope_trace::rows::{Call, Collective, Message, Region, State, TABLES};
use rankscope_trace::{Rank, TraceWriter};
use serde_json::json;

#[test]
fn three_readers_agree_on_every_column_across_steps_of_any_length() {
    let (sandbox, mut random) = (Sandbox::sharing(), fastrand::Rng::with_seed(1));
    // Stretches of small steps, each after one long step, and stretches of long steps only.
    let (mut now_ns, mut times_ns) = (0_i64, Vec::new());
    for bits in 1..50 {
        for sign in [1, -1] {
            now_ns += sign << bits;
            let [length, most_ns] = [random.i64(1..150), [300, 1 << bits][random.usize(..2)]];
            for _ in 0..length {
                now_ns += random.i64(-most_ns..=most_ns);
                times_ns.push(now_ns);
            }
        }
    }
    let mut tables = TraceWriter::new(&sandbox.path("trace"), 0);
    for (row, &ns) in (0_u64..).zip(&times_ns) {
        let (rank, maybe) = (Rank(row as u32 / 3000), (random.u8(..5) > 0).then_some(ns));
        let (call, link) = (ns.unsigned_abs(), maybe.map(i64::unsigned_abs));
        let name = ["MPI_Send", "é"][row as usize % 2].into();
        let duration_ns = maybe;
        tables.calls.push(Call {
            rank,
            call,
            function: name,
            start_ns: ns,
            duration_ns,
            ..<_>::default()
        });
        tables.messages.push(Message {
            send_ns: ns,
            recv_ns: maybe,
            send_call: link,
            probe_call: link.filter(|_| row % 500 == 7),
            any_tag: ns % 3 == 0,
            ..<_>::default()
        });
        tables.collectives.push(Collective {
            instance: row,
            call,
            done_call: link,
            ..<_>::default()
        });
        tables.regions.push(Region { name, start_ns: ns, duration_ns, ..<_>::default() });
        tables.states.push(State {
            rank,
            thread: ns as u32 >> 1,
            time_ns: ns,
            value: -ns,
            ..<_>::default()
        });
    }
    tables.finish(&mut BTreeMap::new()).unwrap();
    let read = sandbox.json("python3 $PROGRAMS/read_with_fastparquet.py trace");
    assert_eq!(json!([read["files"], read["differing"]]), json!([TABLES.len(), []]));
    assert!(read["start_ns"] == json!(times_ns));
}
