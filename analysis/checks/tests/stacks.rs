//! The stacks of a run that has not finished.

use rankscope_checks::{MOST_REPLAYED, StackFrame, check};
use rankscope_drafts::{MS, Script};
use rankscope_trace::rows::PendingKind;
use rankscope_trace::{Ending, LastSample};

const END_MS: i64 = 10_000;

/// Each rank left its last call after a second.
fn outside(ranks: u32) -> Script {
    let mut script = Script::unfinished(ranks, END_MS);
    (0..ranks).for_each(|rank| _ = script.call(rank, "MPI_Send", 0, 1000));
    script
}

fn seen(script: &mut Script, (rank, thread): (u32, u32), path: &str, ms: i64, is_blocked: bool) {
    let sample =
        LastSample { thread, time_ns: ms * MS, is_blocked, frame: script.draft.frame(path) };
    script.draft.meta.ranks[rank as usize].last_samples.push(sample);
}

fn stacks(script: Script) -> Vec<String> {
    let (_dir, trace) = script.write();
    let stacks = check(&trace, MOST_REPLAYED).unwrap().stacks;
    let lines = stacks.iter().map(|stack| {
        let frames = Vec::from_iter(stack.frames.iter().map(StackFrame::describe)).join(" < ");
        format!("{}: {}{frames}", stack.heading(), if stack.varies { "… < " } else { "" })
    });
    lines.collect()
}

#[test]
fn sleepers_are_grouped_by_their_lines() {
    let mut script = outside(3);
    for (rank, line) in [(0, 5), (1, 7), (2, 5)] {
        seen(&mut script, (rank, 0), &format!("main a.c:{line} > libc.so.6!sleep"), 9900, true);
    }
    let expected = [
        "Rank 1, asleep outside MPI: sleep (libc.so.6) < main (a.c:7)",
        "Ranks 0 and 2, asleep outside MPI: sleep (libc.so.6) < main (a.c:5)",
    ];
    assert_eq!(stacks(script), expected);
}

#[test]
fn spinners_are_grouped_by_the_function_that_they_stay_in() {
    let mut script = outside(3);
    let solve =
        ["main a.c:5 > solve a.c:20 > dot a.c:30", "main a.c:5 > solve a.c:21 > add a.c:40"];
    let other = ["main a.c:6 > refine a.c:50"; 2];
    for (rank, [earlier, last]) in [(0, solve), (1, [solve[1], solve[0]]), (2, other)] {
        script.draft.running((rank, 0), "main a.c:4 > read a.c:10", 1000 * MS, 9000 * MS);
        script.draft.running((rank, 0), earlier, 9000 * MS, 9500 * MS);
        script.draft.running((rank, 0), last, 9500 * MS, END_MS * MS);
        seen(&mut script, (rank, 0), last, END_MS, false);
    }
    let expected = [
        "Rank 2, running outside MPI: refine (a.c:50) < main (a.c:6)",
        "Ranks 0 and 1, running outside MPI: … < solve (app) < main (a.c:5)",
    ];
    assert_eq!(stacks(script), expected);
}

#[test]
fn a_sample_that_is_out_of_date_gives_no_stack() {
    let count = |change: fn(&mut Script), sample_ms| {
        let mut script = outside(1);
        seen(&mut script, (0, 0), "main > solve", sample_ms, false);
        change(&mut script);
        stacks(script).len()
    };
    assert_eq!([6900, 7100].map(|ms| count(|_| {}, ms)), [0, 1]);
    assert_eq!(count(|script| _ = script.call(0, "MPI_Send", 9000, 9600), 9500), 0);
    assert_eq!(count(|script| _ = script.block(0, "MPI_Send", 9900), 9500), 0);
    assert_eq!(count(|script| script.draft.meta.ranks[0].ending = Ending::Exited, 9500), 0);
    assert_eq!(count(|script| _ = script.call(0, "MPI_Iprobe", 9600, 9601), 9500), 1);
}

#[test]
fn a_thread_without_calls_is_shown_only_if_it_runs() {
    let mut script = outside(1);
    seen(&mut script, (0, 1), "progress > libc.so.6!epoll_wait", 9900, true);
    seen(&mut script, (0, 2), "worker a.c:3", 9900, false);
    seen(&mut script, (0, 3), "start_up a.c:4", 8500, false);
    assert_eq!(stacks(script), ["Rank 0, thread 2, running outside MPI: worker (a.c:3)"]);
}

#[test]
fn stuck_calls_of_one_wrapper_are_told_apart_by_their_callers() {
    let mut script = Script::unfinished(4, END_MS);
    let [first, second] = [5, 6].map(|line| format!("main a.c:{line} > get a.c:9"));
    for (rank, path) in (0..).zip([&first, &second, &first, "main a.c:7"]) {
        let call = script.block(rank, "MPI_Recv", 10);
        script.row(call).site = script.draft.site_at(path);
        script.pending(call, PendingKind::Receive, 1 - rank as i32 % 2);
    }
    let expected = [
        "Rank 1, waiting in MPI: MPI_Recv < get (a.c:9) < main (a.c:6)",
        "Ranks 0 and 2, waiting in MPI: MPI_Recv < get (a.c:9) < main (a.c:5)",
    ];
    assert_eq!(stacks(script), expected);
}
