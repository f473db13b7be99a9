use rankscope_models::from_trace::{Skipped, Usage};
use rankscope_models::{CacheLevel, Inputs, Measurements, ModelKind, Request, Route, Test};
use rankscope_trace::rows::{Call, Matching, Message};
use rankscope_trace::{
    Cache, Category, FORMAT_VERSION, Function, Host, Meta, Rank, RankInfo, Trace, write_table,
};
use tempfile::TempDir;

const CLOCK_COST_NS: i64 = 20;
const L1: Cache = Cache { level: 1, bytes: 32 << 10 };

/// Writes a trace by hand. Each step begins long after the one before has ended.
struct Script {
    meta: Meta,
    calls: Vec<Vec<Call>>,
    messages: Vec<Message>,
    now_ns: i64,
}

impl Script {
    fn new(host_of_rank: &[u32]) -> Self {
        let host =
            Host { caches: vec![L1], clock_cost_ns: CLOCK_COST_NS as f64, ..Host::default() };
        let functions = [
            ("MPI_Recv", Category::Receive),
            ("MPI_Waitall", Category::Wait),
            ("MPI_Test", Category::Poll),
            ("MPI_Sendrecv", Category::SendReceive),
        ];
        let rank = |&host: &u32| RankInfo { host: Some(host), ..RankInfo::default() };
        let meta = Meta {
            format_version: FORMAT_VERSION,
            hosts: vec![host; 2],
            ranks: host_of_rank.iter().map(rank).collect(),
            functions: functions
                .map(|(name, category)| Function { name: name.into(), category })
                .into(),
            ..Meta::default()
        };
        Self { meta, calls: vec![Vec::new(); host_of_rank.len()], messages: Vec::new(), now_ns: 0 }
    }

    /// A message to a receiver that entered `function` `late_ns` after the send.
    fn late(
        &mut self,
        (src, dst): (u32, u32),
        bytes: u64,
        time_ns: i64,
        late_ns: i64,
        function: &str,
    ) {
        self.now_ns += 1_000_000_000;
        let calls = &mut self.calls[dst as usize];
        let (call, start_ns) = (calls.len() as u64, self.now_ns + late_ns);
        let function = function.into();
        calls.push(Call { rank: Rank(dst), call, function, start_ns, bytes, ..Call::default() });
        self.messages.push(Message {
            src: Rank(src),
            dst: Rank(dst),
            bytes,
            send_ns: self.now_ns,
            recv_ns: Some(self.now_ns + time_ns + CLOCK_COST_NS),
            recv_done_call: Some(call),
            ..Message::default()
        });
    }

    fn send(&mut self, pair: (u32, u32), bytes: u64, time_ns: i64) {
        self.late(pair, bytes, time_ns, -5000, "MPI_Recv");
    }

    fn warm_up(&mut self, a: u32, b: u32) {
        self.send((a, b), 8, 900_000);
        self.send((b, a), 8, 900_000);
    }

    /// The last message's call also completes one that was sent earlier.
    fn with_earlier(&mut self, bytes: u64) {
        let last = *self.last();
        self.messages.push(Message { bytes, send_ns: last.send_ns - 700, ..last });
    }

    fn last(&mut self) -> &mut Message {
        self.messages.last_mut().unwrap()
    }

    fn write(mut self) -> (TempDir, Trace) {
        let dir = TempDir::new().unwrap();
        self.messages.sort_by_key(|message| message.dst);
        write_table(dir.path(), self.calls.concat()).unwrap();
        write_table(dir.path(), self.messages).unwrap();
        self.meta.write(dir.path()).unwrap();
        let trace = Trace::open(dir.path()).unwrap();
        (dir, trace)
    }

    fn collect(self) -> Found {
        let (_dir, trace) = self.write();
        let traces = [trace];
        let Inputs { measurements, messages, .. } = Inputs::read(&traces, &[], None).unwrap();
        let usage = messages.usage;
        let points = [Route::WithinNode, Route::BetweenNodes]
            .map(|route| measurements.points(&route.test()))
            .concat();
        assert_eq!(points.iter().map(|point| point.measurements).sum::<u64>(), usage.usable);
        Found { measurements, messages: usage }
    }
}

struct Found {
    measurements: Measurements,
    messages: Usage,
}

fn warm_pair() -> Script {
    let mut script = Script::new(&[0, 0]);
    script.warm_up(0, 1);
    script
}

/// Those within a node first.
fn times_ns(found: &Found) -> Vec<(u64, i64)> {
    let points = [Route::WithinNode, Route::BetweenNodes]
        .map(|route| found.measurements.points(&route.test()))
        .concat();
    points.iter().map(|p| (p.bytes, (p.time_s * 1e9).round() as i64)).collect()
}

#[test]
fn only_a_waiting_receiver_gives_a_time() {
    let mut script = warm_pair();
    script.send((0, 1), 1, 1000);
    script.late((0, 1), 2, 2000, 100, "MPI_Recv");
    script.late((0, 1), 3, 3000, 2900, "MPI_Recv");
    script.late((0, 1), 4, 4000, -10, "MPI_Test");
    let found = script.collect();
    assert_eq!(times_ns(&found), [(1, 1000), (2, 2000)]);
    let skipped = Skipped { warm_up: 2, receiver_not_waiting: 2, ..Skipped::default() };
    assert_eq!(found.messages.skipped, skipped);
}

#[test]
fn a_slow_message_does_not_make_a_late_receiver_punctual() {
    let mut script = warm_pair();
    for time_ns in [300, 300, 50_000] {
        script.late((0, 1), 1024, time_ns, 150, "MPI_Recv");
    }
    let found = script.collect();
    assert_eq!((found.messages.usable, found.messages.skipped.receiver_not_waiting), (0, 3));
}

#[test]
fn only_the_message_that_ended_a_call_gives_a_time() {
    let mut script = warm_pair();
    script.late((0, 1), 100, 1000, -5000, "MPI_Waitall");
    script.with_earlier(64);
    script.late((0, 1), 200, 90_000, -5000, "MPI_Waitall");
    script.with_earlier(1 << 20);
    script.late((0, 1), 300, 3000, -5000, "MPI_Sendrecv");
    script.late((0, 1), 400, 90_000, -5000, "MPI_Sendrecv");
    script.calls[1].last_mut().unwrap().bytes = 1 << 20;
    let found = script.collect();
    assert_eq!(times_ns(&found), [(100, 1000), (300, 3000)]);
    assert_eq!(found.messages.skipped.not_last, 4);
}

#[test]
fn doubtful_messages_are_counted_and_not_used() {
    let mut script = warm_pair();
    script.send((1, 1), 8, 1000);
    script.send((0, 1), 8, 1000);
    script.last().matching = Matching::Uncertain;
    script.send((0, 1), 8, -5);
    script.send((0, 1), 8, 1000);
    script.calls[1].last_mut().unwrap().error = Some(15);
    script.messages.push(Message {
        matching: Matching::Unmatched,
        dst: Rank(1),
        ..Message::default()
    });
    let found = script.collect();
    let skipped =
        Skipped { warm_up: 2, to_self: 1, unmatched: 2, untimed: 2, ..Skipped::default() };
    assert_eq!((found.messages.usable, found.messages.skipped), (0, skipped));
}

#[test]
fn a_clock_error_between_hosts_cancels_and_the_routes_stay_apart() {
    let mut script = Script::new(&[0, 1, 0]);
    script.warm_up(0, 1);
    script.warm_up(0, 2);
    for (bytes, time_ns) in [(8, 2000), (4096, 6000)] {
        script.send((0, 1), bytes, time_ns + 3000);
        script.send((0, 1), bytes, time_ns + 3000);
        script.send((1, 0), bytes, time_ns - 3000);
        script.send((0, 2), bytes, 100);
    }
    script.send((0, 1), 512, 5000);
    let found = script.collect();
    assert_eq!(times_ns(&found), [(8, 100), (4096, 100), (8, 2000), (4096, 6000)]);
    assert_eq!((found.messages.usable, found.messages.skipped.unpaired), (8, 1));
}

#[test]
fn each_route_has_its_model_and_a_slow_pair_is_named() {
    let mut script = Script::new(&[0, 0, 0, 1, 1, 1]);
    let pairs = [
        (0, 1, 500, 1),
        (1, 2, 500, 1),
        (3, 4, 500, 1),
        (0, 3, 4000, 1),
        (1, 4, 4000, 5),
        (2, 5, 4000, 1),
    ];
    for (a, b, latency_ns, slowdown) in pairs {
        script.warm_up(a, b);
        let clock_error_ns = if latency_ns > 500 { 3000 } else { 0 };
        for bytes in (0..24).map(|power| 1 << power) {
            let time_ns = (latency_ns + bytes as i64) * slowdown;
            script.send((a, b), bytes, time_ns + clock_error_ns);
            script.send((b, a), bytes, time_ns - clock_error_ns);
        }
    }
    let (_dir, trace) = script.write();
    let fitted = rankscope_models::fit(&[trace], &[], &Request::default()).unwrap();
    let latencies = fitted.all().map(|route| {
        (route.test.name(), (route.fit.best_model().segments[0].latency_s * 1e9).round())
    });
    assert_eq!(Vec::from_iter(latencies), [("between-nodes", 4000.0), ("within-node", 500.0)]);
    let [slow] = &fitted.slow_pairs[..] else { panic!("{:?}", fitted.slow_pairs) };
    assert!(slow.ranks == [Rank(1), Rank(4)] && (slow.slowdown - 5.0).abs() < 0.01, "{slow:?}");
    assert_eq!(fitted.predicts_ping_pong, Some(true));
}

#[test]
fn a_collective_lasts_from_the_last_entry_to_the_last_exit() {
    let mut draft = rankscope_drafts::Draft::new(3, 10_000);
    for (rank, from, to) in
        [(0, 0, 500), (1, 0, 500), (2, 0, 500), (0, 1000, 5600), (1, 5000, 5400), (2, 3000, 5700)]
    {
        draft.call(rank, "MPI_Barrier", from, to);
    }
    let (_dir, trace) = draft.write();
    let (traces, test) = ([trace], Test::new("barrier"));
    let points = Inputs::read(&traces, &[], Some(&test)).unwrap().measurements.points(&test);
    assert_eq!(
        Vec::from_iter(points.iter().map(|point| (
            point.ranks,
            (point.time_s * 1e9).round(),
            point.measurements
        ))),
        [(Some(3), 700.0, 1)]
    );
}

#[test]
fn a_call_finds_its_messages_in_any_chunk() {
    let mut script = warm_pair();
    let calls = 70_000;
    (0..calls).for_each(|_| script.late((0, 1), 64, 1000, -5000, "MPI_Waitall"));
    // Each call's other receive was posted far away in the table, and in the opposite order.
    let earlier = |last: &Message| Message { send_ns: last.send_ns - 700, ..*last };
    let others: Vec<_> = script.messages[2..].iter().rev().map(earlier).collect();
    script.messages.extend(others);
    let found = script.collect();
    assert_eq!(times_ns(&found), [(64, 1000)]);
    assert_eq!((found.messages.usable, found.messages.skipped.not_last), (calls, calls));
}

#[test]
fn several_traces_make_one_fit() {
    let trace_of = |powers: std::ops::Range<u32>, l2_bytes| {
        let mut script = warm_pair();
        script
            .meta
            .hosts
            .iter_mut()
            .for_each(|host| host.caches.push(Cache { level: 2, bytes: l2_bytes }));
        for bytes in powers.map(|power| 1 << power) {
            let ns_per_byte = if bytes < L1.bytes { 1 } else { 4 };
            script.send((0, 1), bytes, 500 + bytes as i64 * ns_per_byte);
        }
        script.write()
    };
    let ((_a, small), (_b, large)) = (trace_of(0..12, 1 << 20), trace_of(12..27, 2 << 20));
    let fit = rankscope_models::fit(&[small, large], &[], &Request::default()).unwrap().main.fit;
    let model = fit.best_model();
    assert_eq!(
        (fit.measurements, model.name, fit.cache_trials.len()),
        (27, ModelKind::GunawanCai, 1)
    );
    assert_eq!(model.cache, Some(CacheLevel { level: 1, bytes: L1.bytes }));
    assert!((model.segments[0].latency_s / 500e-9 - 1.0).abs() < 1e-6);
    assert!((model.segments[1].bandwidth_bytes_per_s / 0.25e9 - 1.0).abs() < 1e-6);
}

#[test]
fn a_refusal_names_the_trace_the_cause_and_what_to_measure() {
    let mut one_size = warm_pair();
    one_size.send((0, 1), 4096, 1000);
    let cases = [
        (Script::new(&[0, 0]), "no point-to-point message"),
        (warm_pair(), "0 of 2 messages were usable; 2 dropped as warm-up"),
        (one_size, "one size only (4096 bytes)"),
    ];
    for (script, cause) in cases {
        let (dir, trace) = script.write();
        let text =
            rankscope_models::fit(&[trace], &[], &Request::default()).unwrap_err().to_string();
        assert!(text.starts_with(dir.path().to_str().unwrap()), "{text}");
        assert!(text.contains(cause) && text.contains("fix: measure many sizes"), "{text}");
    }
}

#[test]
fn only_several_traces_are_runs_that_may_disagree() {
    // Sweeps through the sizes, each so many times as slow as the fastest.
    let trace = |paces: &[f64]| {
        let mut script = rankscope_drafts::Script::new(2, 100_000);
        let sweep = |&pace| (0..8).map(move |power| (pace, 4_u64.pow(power)));
        for (step, (pace, bytes)) in
            (0..).zip([(1.0, 1)].into_iter().chain(paces.iter().flat_map(sweep)))
        {
            for rank in 0..2 {
                let call = script.call(rank, "MPI_Allreduce", step, step);
                script.row(call).duration_ns = Some((pace * (2000 + bytes) as f64) as i64);
                let part = script.join(call, rankscope_drafts::WORLD, None);
                (part.bytes_sent, part.bytes_received) = (bytes, bytes);
            }
        }
        script.write()
    };
    let request = Request { test: Some(Test::new("allreduce")), ..Request::default() };
    let notes = |runs: &[&[f64]]| {
        let (_dirs, traces): (Vec<_>, Vec<_>) = runs.iter().map(|paces| trace(paces)).unzip();
        rankscope_models::fit(&traces, &[], &request).unwrap().main.notes.concat()
    };
    assert!(!notes(&[&[1.4, 1.0]]).contains("pooled"));
    assert!(!notes(&[&[3.0, 1.0, 1.0]]).contains("pooled"));
    assert!(notes(&[&[1.4], &[1.0]]).contains("pooled that differ by a factor of 1.40"));
}
