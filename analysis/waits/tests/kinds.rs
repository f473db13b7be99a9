//! Each kind of wait and of finding, on a trace whose delays are known.

use rankscope_drafts::{MS, Script, WORLD};
use rankscope_query::selection::Scope;
use rankscope_trace::rows::{Region, SendMode};
use rankscope_waits::WaitKind::{self, *};
use rankscope_waits::{Diagnosis, diagnose};

const INTER: u32 = 1;

fn diagnosed(script: Script) -> Diagnosis {
    let (_dir, trace) = script.write();
    diagnose(&trace, &Scope::of_window(Scope::run(trace.meta()), None)).unwrap().diagnosis
}

fn ms(seconds: f64) -> i64 {
    (seconds * 1e3).round() as i64
}

/// The rank, the kind, the milliseconds, and the rank at fault.
fn waits(script: Script) -> Vec<(u32, WaitKind, i64, u32)> {
    let rows = diagnosed(script).waits;
    let mut waits: Vec<_> =
        rows.iter().map(|row| (row.rank.0, row.kind, ms(row.time_s), row.cause_rank.0)).collect();
    waits.sort();
    waits
}

/// Each with its gain in milliseconds.
fn findings(script: Script) -> Vec<(&'static str, i64)> {
    diagnosed(script)
        .findings
        .iter()
        .map(|finding| (finding.kind.as_str(), ms(finding.gain_s)))
        .collect()
}

fn collective(function: &str, root: Option<u32>, starts_ms: &[i64]) -> Script {
    let mut script = Script::new(starts_ms.len() as u32, 100);
    script.collective(function, WORLD, root, starts_ms, 90);
    script
}

fn two_threads(end_ms: i64) -> Script {
    let mut script = Script::new(1, end_ms);
    script.draft.meta.ranks[0].threads = 2;
    (0..2).for_each(|thread| openmp(&mut script, thread, Region::PARALLEL, 0, end_ms));
    script
}

fn openmp(script: &mut Script, thread: u32, name: &str, start_ms: i64, end_ms: i64) {
    script.draft.region((0, thread), (Region::OPENMP, name), start_ms * MS, end_ms * MS);
}

#[test]
fn a_wait_is_blamed_on_the_start_of_its_chain() {
    let mut script = Script::new(3, 100);
    let first = script.call(0, "MPI_Send", 50, 51);
    let taken = script.call(1, "MPI_Recv", 10, 51);
    let second = script.call(1, "MPI_Send", 51, 52);
    let last = script.call(2, "MPI_Recv", 10, 52);
    script.message(first, taken);
    script.message(second, last);
    assert_eq!(waits(script), [(1, LateSender, 40, 0), (2, LateSender, 41, 0)]);
}

#[test]
fn on_the_ideal_network_a_send_waits_as_its_mode_says() {
    use SendMode::*;
    let ideal_ms = |mode, bytes| {
        let mut script = Script::new(2, 100);
        let send = script.call(0, "MPI_Send", 0, 50);
        let receive = script.call(1, "MPI_Recv", 40, 95);
        let message = script.message(send, receive);
        (message.mode, message.bytes) = (mode, bytes);
        ms(diagnosed(script).ideal_duration_s)
    };
    let modes = [Standard, Partitioned, Synchronous, Buffered, Ready];
    assert_eq!(modes.map(|mode| ideal_ms(mode, 8)), [50, 50, 90, 50, 50]);
    assert_eq!(modes.map(|mode| ideal_ms(mode, 1 << 20)), [90, 90, 90, 50, 50]);
}

#[test]
fn a_transfer_waits_until_a_partner_with_an_open_request_is_back_in_mpi() {
    let mut script = Script::new(2, 100);
    let send = script.call(0, "MPI_Send", 10, 71);
    let receive = script.call(1, "MPI_Irecv", 5, 5);
    script.call(1, "MPI_Wait", 70, 71);
    script.message(send, receive).recv_done_call = Some(1);
    assert_eq!(waits(script), [(0, LateReceiver, 60, 1)]);
}

#[test]
fn a_probe_waits_for_the_message_that_it_found() {
    let probing = |probe_call, first_sender| {
        let mut script = Script::new(3, 100);
        script.call(0, "MPI_Probe", 10, 41);
        let receives = [42, 43].map(|start| script.call(0, "MPI_Recv", start, start + 1));
        let sends = [script.call(1, "MPI_Send", 40, 41), script.call(2, "MPI_Send", 20, 21)];
        script.message(sends[0], receives[first_sender]).probe_call = probe_call;
        script.message(sends[1], receives[1 - first_sender]);
        waits(script)
    };
    assert_eq!(probing(Some(0), 1), [(0, LateSender, 30, 1)]);
    // Where the trace does not say, it is that of the next receive.
    assert_eq!(probing(None, 0), [(0, LateSender, 30, 1)]);
}

#[test]
fn each_collective_waits_along_its_data() {
    let of = |function, root, starts_ms: [i64; 3]| waits(collective(function, root, &starts_ms));
    for (function, kind) in [
        ("MPI_Barrier", WaitAtBarrier),
        ("MPI_Allreduce", WaitAtCollective),
        ("MPI_Comm_dup", WaitAtCollective),
    ] {
        assert_eq!(of(function, None, [10, 50, 30]), [(0, kind, 40, 1), (2, kind, 20, 1)]);
    }
    assert_eq!(
        of("MPI_Bcast", Some(1), [10, 50, 30]),
        [(0, LateBroadcast, 40, 1), (2, LateBroadcast, 20, 1)]
    );
    assert_eq!(
        of("MPI_Reduce", Some(0), [10, 50, 30]),
        [(0, EarlyReduce, 40, 1), (2, WaitAtCollective, 20, 1)]
    );
    for scan in ["MPI_Scan", "MPI_Exscan"] {
        assert_eq!(of(scan, None, [30, 10, 50]), [(1, EarlyScan, 20, 0)]);
    }
}

#[test]
fn a_neighbourhood_collective_waits_only_for_its_sources() {
    let mut script = collective("MPI_Neighbor_alltoall", None, &[10, 30, 50]);
    script.neighbours(1, 0);
    script.neighbours(0, 2);
    assert_eq!(waits(script), [(0, WaitAtCollective, 20, 1)]);
}

#[test]
fn on_an_intercommunicator_only_the_remote_group_is_needed() {
    let two_groups = |end_ms| {
        let mut script = Script::new(3, end_ms);
        script.group(INTER, 0, 0..2);
        script.group(INTER, 1, 2..3);
        script
    };
    // Rank 0 computes for 100 ms afterwards, and on an ideal network need not wait for rank 1.
    let mut script = two_groups(190);
    script.collective("MPI_Barrier", INTER, None, &[10, 80, 30], 90);
    (1..3).for_each(|rank| script.draft.meta.ranks[rank].to_ns = 90 * MS);
    assert_eq!(ms(diagnosed(script).ideal_duration_s), 130);

    // Rank 1 is in the root's group, and passes MPI_PROC_NULL.
    let mut script = two_groups(100);
    for (rank, start_ms, root) in [(0, 50, Some(0)), (1, 20, None), (2, 10, Some(0))] {
        let call = script.call(rank, "MPI_Bcast", start_ms, 90);
        script.join(call, INTER, root);
    }
    assert_eq!(waits(script), [(1, WaitAtCollective, 30, 0), (2, LateBroadcast, 40, 0)]);
}

#[test]
fn all_wait_at_a_fence_and_at_the_end_of_a_window() {
    for function in ["MPI_Win_fence", "MPI_Win_free"] {
        let mut script = Script::new(2, 100);
        script.on_window(0, function, [10, 60], &[]);
        script.on_window(1, function, [50, 60], &[]);
        assert_eq!(waits(script), [(0, WaitAtFence, 40, 1)]);
    }
}

#[test]
fn an_origin_waits_for_the_post_in_whichever_call_blocks() {
    for function in ["MPI_Win_start", "MPI_Put", "MPI_Get", "MPI_Fetch_and_op", "MPI_Win_complete"]
    {
        let mut script = Script::new(2, 100);
        if function != "MPI_Win_start" {
            script.on_window(0, "MPI_Win_start", [5, 5], &[1]);
        }
        script.on_window(0, function, [10, 51], &[1]);
        script.on_window(1, "MPI_Win_post", [50, 50], &[0]);
        assert_eq!(waits(script), [(0, LatePost, 40, 1)], "{function}");
    }
}

#[test]
fn a_target_waits_for_its_origin_to_complete() {
    let mut script = Script::new(2, 100);
    script.on_window(0, "MPI_Win_start", [5, 5], &[1]);
    script.on_window(0, "MPI_Win_complete", [70, 71], &[]);
    script.on_window(1, "MPI_Win_post", [1, 1], &[0]);
    script.on_window(1, "MPI_Win_wait", [10, 71], &[]);
    assert_eq!(waits(script), [(1, LateComplete, 60, 0)]);
}

#[test]
fn the_wait_in_finalize_is_kept_apart() {
    let mut script = Script::new(2, 100);
    script.call(0, "MPI_Finalize", 30, 100);
    script.call(1, "MPI_Finalize", 90, 100);
    let result = diagnosed(script);
    let first = &result.per_rank[0];
    assert_eq!((ms(first.shutdown_wait_s), ms(first.waited_s), result.waits.len()), (60, 0, 0));
}

#[test]
fn threads_wait_at_a_barrier_for_the_slowest() {
    let uneven = || {
        let mut script = two_threads(100);
        openmp(&mut script, 0, Region::BARRIER, 20, 100);
        openmp(&mut script, 1, Region::BARRIER, 90, 100);
        script
    };
    assert_eq!(waits(uneven()), [(0, WaitAtOmpBarrier, 70, 0)]);
    assert_eq!(findings(uneven()), [("thread_imbalance", 35)]);
}

#[test]
fn a_worker_idles_before_and_after_its_region() {
    let mut script = Script::new(1, 100);
    script.draft.meta.ranks[0].threads = 2;
    (0..2).for_each(|thread| openmp(&mut script, thread, Region::PARALLEL, 30, 80));
    let kinds = diagnosed(script).wait_kinds;
    assert_eq!(
        (kinds.len(), kinds[0].kind, ms(kinds[0].time_s), kinds[0].count),
        (1, IdleThread, 50, 2)
    );
}

#[test]
fn time_inside_calls_is_a_finding_above_its_share_of_the_run() {
    let inside = |function, length_ms: i64| {
        let mut script = Script::new(1, 100);
        script.call(0, function, 10, 10 + length_ms);
        findings(script)
    };
    assert_eq!([9, 11].map(|ms| inside("MPI_File_write", ms)), [vec![], vec![("io", 11)]]);
    assert_eq!([24, 26].map(|ms| inside("MPI_Send", ms)), [vec![], vec![("communication", 26)]]);
    assert_eq!(inside("MPI_Init", 50), []);
    let queued = |length_ms: i64| {
        let mut script = Script::new(1, 100);
        openmp(&mut script, 0, Region::CRITICAL, 10, 10 + length_ms);
        findings(script)
    };
    assert_eq!([14, 16].map(queued), [vec![], vec![("contention", 16)]]);
}

#[test]
fn an_iteration_that_is_slow_on_all_ranks_is_a_finding_of_its_own() {
    let with_excess = |excess_ms: i64| {
        let mut script = Script::new(2, 200 + excess_ms);
        for step in 1..=20 {
            let now_ms = 10 * step + if step > 7 { excess_ms } else { 0 };
            script.collective("MPI_Barrier", WORLD, None, &[now_ms; 2], now_ms);
        }
        findings(script)
    };
    assert_eq!([30, 100].map(with_excess), [vec![], vec![("slow_iterations", 100)]]);
}

#[test]
fn the_late_start_of_a_pvm_task_is_not_the_networks_fault() {
    let mut script = Script::new(2, 100);
    script.draft.meta.mpi_library = "PVM 3.4.6".into();
    script.draft.meta.ranks[1].from_ns = 60 * MS;
    let (receive, send) = (script.call(0, "pvm_recv", 10, 75), script.call(1, "pvm_send", 70, 71));
    script.message(send, receive);
    // Rank 1 starts at 60 ms, and computes for 39.
    assert_eq!(ms(diagnosed(script).ideal_duration_s), 99);
}

#[test]
fn a_long_task_from_a_queue_is_no_slow_iteration() {
    // Rank 0 draws a task of 200 ms. The others take 10, but for the same one on rank 1 if it `has_too`.
    let drawn = |function: &str, has_too: bool, has_barriers: bool| {
        let mut script = Script::new(2, 400);
        for now_ms in (10..=400).step_by(10) {
            let is_in_long_one = (80..270).contains(&now_ms);
            for rank in (0..2).filter(|&rank| !is_in_long_one || (rank == 1 && !has_too)) {
                script.call(rank, function, now_ms, now_ms);
            }
            if has_barriers && !is_in_long_one {
                script.collective("MPI_Barrier", WORLD, None, &[now_ms; 2], now_ms);
            }
        }
        findings(script)
    };
    let slow = [("slow_iterations", 190)];
    assert_eq!(drawn("MPI_Fetch_and_op", true, false), []);
    assert_eq!(drawn("MPI_Fetch_and_op", true, true), slow);
    assert_eq!(drawn("MPI_Get", false, false), []);
    assert_eq!(drawn("MPI_Get", true, false), slow);

    // Steps of 12 ms, in three blocks on one rank and four on the other. The last block of step 7 stalls on both.
    let mut script = Script::new(2, 440);
    for step in 0..20 {
        let [start_ms, end_ms] = [step, step + 1].map(|at| 12 * at + if at > 7 { 200 } else { 0 });
        for (rank, blocks) in [(0, 3), (1, 4)] {
            let ends_ms = (1..blocks).map(|block| start_ms + 12 * block / blocks).chain([end_ms]);
            ends_ms.for_each(|now_ms| _ = script.call(rank, "MPI_Get", now_ms, now_ms));
        }
        script.collective("MPI_Barrier", WORLD, None, &[end_ms; 2], end_ms);
    }
    assert_eq!(findings(script), [("slow_iterations", 200)]);
}

#[test]
fn waits_are_found_among_thousands_of_messages_in_flight() {
    let mut script = Script::new(2, 300);
    let early = Vec::from_iter((0..5000).map(|_| script.call(0, "MPI_Send", 0, 0)));
    for start_ms in (0..50).map(|round| 4 * round) {
        let receive = script.call(1, "MPI_Recv", start_ms, start_ms + 3);
        let send = script.call(0, "MPI_Send", start_ms + 2, start_ms + 2);
        script.message(send, receive);
    }
    for send in early {
        let receive = script.call(1, "MPI_Recv", 250, 250);
        script.message(send, receive);
    }
    assert_eq!(waits(script), [(1, LateSender, 100, 0)]);
}

#[test]
fn start_up_and_shutdown_lie_outside_the_useful_time() {
    let mut script = collective("MPI_Barrier", None, &[30, 80]);
    (script.draft.meta.begin_ns, script.draft.meta.end_ns) = (10 * MS, 95 * MS);
    let result = diagnosed(script);
    assert_eq!([result.startup_s, result.duration_s, result.shutdown_s].map(ms), [10, 85, 5]);
    assert_eq!(Vec::from_iter(result.per_rank.iter().map(|rank| ms(rank.useful_s))), [25, 75]);
}

#[test]
fn a_rank_that_is_nearly_as_slow_is_blamed_too_and_a_quick_one_is_not() {
    let mut script = Script::new(4, 1000);
    for step in 0..10 {
        let starts_ms = [20, 100, 20, 98].map(|work_ms| 100 * step + work_ms);
        script.collective("MPI_Barrier", WORLD, None, &starts_ms, 100 * step + 100);
    }
    let finding = &diagnosed(script).findings[0];
    let ranks = Vec::from_iter(finding.cause_ranks.iter().map(|rank| rank.0));
    assert_eq!((finding.kind.as_str(), ranks), ("imbalance", vec![1, 3]));
}

#[test]
fn an_iteration_is_an_outlier_only_well_above_the_median() {
    let lengths_ms = [100, 102, 101, 100, 108, 99, 101, 300, 102, 101, 100];
    let mut script = Script::new(2, lengths_ms.iter().sum());
    let mut now_ms = 0;
    for length_ms in lengths_ms {
        now_ms += length_ms;
        script.collective("MPI_Barrier", WORLD, None, &[now_ms; 2], now_ms);
    }
    let iterations = diagnosed(script).iterations.unwrap();
    let outliers = iterations.outliers.iter().map(|slow| ms(slow.duration_s));
    assert_eq!((ms(iterations.median_s), Vec::from_iter(outliers)), (101, vec![300]));
}

#[test]
fn work_between_polls_is_computation_on_the_critical_path() {
    let mut script = Script::new(1, 100);
    let polls = script.call(0, "MPI_Test", 0, 20);
    let row = script.row(polls);
    (row.count, row.span_ns) = (10, Some(100 * MS));
    let path = diagnosed(script).critical_path_code;
    let times = path.iter().map(|row| (row.code.starts_with("computation"), ms(row.time_s)));
    assert_eq!(Vec::from_iter(times), [(true, 80), (false, 20)]);
}
