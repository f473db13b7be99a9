//! The traces that the summary and the screens are tested on.

// Each test program uses a part.
#![allow(dead_code)]

pub use rankscope_drafts::Draft;
use rankscope_drafts::MS;
use rankscope_trace::rows::{Call, IoOperation, Region, State, StateSource};
use rankscope_trace::{ClockFit, Ending, Host, Warning};

const US: i64 = 1000;

fn note(text: &str) -> Warning {
    Warning::Note { text: text.to_owned() }
}

/// After 100 µs of start-up, two steps of 1 ms: a token goes down the ranks, then all reduce.
pub fn pipeline(ranks: u32) -> Draft {
    let mut draft = Draft::new(ranks as usize, 2200 * US);
    (draft.meta.begin_ns, draft.meta.end_ns) = (100 * US, 2100 * US);
    let recv = draft.site("exchange(Grid&)", "src/halo.c", 81);
    let send = draft.site("exchange(Grid&)", "src/halo.c", 88);
    let reduce = draft.site("main", "src/main.c", 40);
    let turn = 800 * US / i64::from(ranks);
    for rank in 0..ranks {
        draft.meta.ranks[rank as usize].cpus = (rank % 64).to_string();
        draft.call(rank, "MPI_Init", 0, 100 * US);
        for step in [100 * US, 1100 * US] {
            let start = step + turn * i64::from(rank);
            let bytes = 4096 * u64::from(rank + 1);
            if rank > 0 {
                let call = draft.call(rank, "MPI_Recv", step + turn / 4, start + turn / 4);
                let peer = Some(rank as i32 - 1);
                *call = Call { peer, tag: Some(7), bytes: bytes - 4096, site: recv, ..*call };
            }
            if rank + 1 < ranks {
                let call = draft.call(rank, "MPI_Send", start + turn * 3 / 4, start + turn);
                *call =
                    Call { peer: Some(rank as i32 + 1), tag: Some(7), bytes, site: send, ..*call };
                let (send_ns, recv_ns) = (start + turn * 3 / 4, start + turn * 5 / 4);
                draft.message(rank, rank + 1, send_ns, recv_ns).bytes = bytes;
            }
            let call = draft.call(rank, "MPI_Allreduce", start + turn + 100 * US, step + 1000 * US);
            (call.bytes, call.site) = (8, reduce);
        }
        draft.call(rank, "MPI_Finalize", 2100 * US, 2200 * US);
    }
    draft
}

/// Ten steps that end in a barrier. Rank 2 computes 5 ms in each and the others 1 ms; step 6 takes twice that.
pub fn uneven() -> Draft {
    let mut draft = Draft::new(4, 56_000 * US);
    draft.meta.ranks.iter_mut().for_each(|rank| rank.ending = Ending::Finished);
    let site = draft.site("step", "step.c", 52);
    for (rank, step) in (0..4).flat_map(|rank| (0..10).map(move |step| (rank, step))) {
        let (start, scale) =
            ((step * 5100 + if step > 6 { 5000 } else { 0 }) * US, 1 + i64::from(step == 6));
        let work = if rank == 2 { 5000 } else { 1000 } * US;
        draft
            .call(rank, "MPI_Barrier", start + work * scale, start + (5000 * scale + 100) * US)
            .site = site;
    }
    draft
}

/// Four steps of 1 s. In each, rank 0 spends `forces_ms` on the forces and rank 1 a third of that,
/// both 200 ms on their lists, and rank 0 another 100 ms on a file.
pub fn sampled(forces_ms: i64) -> Draft {
    let mut draft = Draft::new(2, 4000 * MS);
    let step = "main src/main.c:12 > md::Verlet::step(int) src/verlet.c";
    let site = draft.site_at(&format!("{step}:44 > sum src/comm.c:7"));
    for (rank, start_ms) in (0..2).flat_map(|rank| [0, 1000, 2000, 3000].map(|ms| (rank, ms))) {
        let (mut now, forces_ms) =
            (start_ms * MS, if rank == 0 { forces_ms } else { forces_ms / 3 });
        let pieces = [
            ("41 > forces src/verlet.c:21", forces_ms * 3 / 4),
            ("41 > forces src/verlet.c:23 > libm.so.6!exp", forces_ms / 4),
            ("42 > lists src/verlet.c:30", 200),
        ];
        for (path, ms) in pieces {
            draft.running((rank, 0), &format!("{step}:{path}"), now, now + ms * MS);
            now += ms * MS;
        }
        if rank == 0 {
            let path = format!("{step}:43 > dump src/verlet.c:35 > libc.so.6!write");
            draft.blocked((rank, 0), &path, now, now + 100 * MS);
            draft.io(rank, IoOperation::Write, "/scratch/dump.xyz", now, now + 100 * MS).bytes =
                8 << 20;
            now += 100 * MS;
        }
        let end_ns = (start_ms + 1000) * MS;
        draft.call(rank, "MPI_Allreduce", now, end_ns).site = site;
        draft.running(
            (rank, 0),
            &format!("{step}:44 > sum src/comm.c:7 > MPI_Allreduce"),
            now,
            end_ns,
        );
    }
    draft
}

/// Messages take 1 µs and 1 ns for each byte.
pub fn ping_pong() -> Draft {
    let (mut draft, mut now) = (Draft::new(2, 0), 0);
    let site = draft.site("main", "pong.c", 9);
    for (bytes, src) in (0..20).flat_map(|power| [0, 1, 0, 1].map(|src| (1_i64 << power, src))) {
        let arrival = now + 100 + US + bytes;
        draft.call(src, "MPI_Send", now + 100, now + 200).site = site;
        draft.call(1 - src, "MPI_Recv", now, arrival);
        draft.message(src, 1 - src, now + 100, arrival).bytes = bytes as u64;
        now = arrival;
    }
    (draft.meta.end_ns, draft.meta.last_ns) = (now, now);
    draft.meta.ranks.iter_mut().for_each(|rank| rank.to_ns = now);
    draft
}

/// Two ranks of three threads on two hosts, with regions, counters, polls and internal states.
pub fn hybrid() -> Draft {
    let mut draft = Draft::new(2, 1000 * US);
    let clock = ClockFit { offset_ns: 5000, drift_ppm: 1.0, uncertainty_ns: Some(1500) };
    draft.meta.hosts.push(Host { name: "node2".to_owned(), clock, ..Host::default() });
    let site = draft.site("solve", "solver.f90", 120);
    for rank in 0..2 {
        let info = &mut draft.meta.ranks[rank as usize];
        (info.threads, info.host) = (3, Some(rank));
        draft.region((rank, 0), (Region::USER, "time step"), 0, 900 * US);
        draft.region((rank, 0), (Region::USER, "solve"), 50 * US, 800 * US);
        for thread in 0..3 {
            let done = (200 + 80 * i64::from(thread)) * US;
            draft.region((rank, thread), (Region::OPENMP, Region::PARALLEL), 100 * US, 400 * US);
            draft.region((rank, thread), (Region::OPENMP, Region::BARRIER), done, 400 * US);
        }
        let call = draft.call(rank, "MPI_Test", 600 * US, 760 * US);
        (call.count, call.span_ns, call.site) = (1500, Some(200 * US), site);
        (call.cpu_ns, call.context_switches) = (Some(480_000), Some(3));
        (call.instructions, call.cycles) = (Some(2_400_000), Some(1_200_000));
        for (at, value) in [(0, 0), (200, 1), (300, 4), (700, 0)] {
            draft.state(rank, State::UNEXPECTED_QUEUE, at * US, value).source = StateSource::Peruse;
            draft.state(rank, State::POSTED_QUEUE, at * US, 4 - value);
            draft.state(rank, State::TRANSFERS, at * US, value.min(1));
        }
    }
    draft.region((1, 0), (Region::TRACER, Region::FLUSH), 820 * US, 850 * US);
    draft.region((1, 0), (Region::TRACER, Region::PAUSED), 900 * US, 960 * US);
    draft
}

/// Rank 0 waits for rank 1, which was killed; rank 2 left no log.
pub fn killed() -> Draft {
    let mut draft = Draft::new(3, 1000 * US);
    draft.meta.complete = false;
    (draft.meta.ranks[1].to_ns, draft.meta.ranks[2].host) = (400 * US, None);
    draft.meta.warnings = vec![
        note(
            "rank 1 ended before MPI_Finalize, so its log stops at 400 µs and the messages sent \
             to it afterwards have no receive",
        ),
        note("rank 2 left no log\nfix: preload the library on every host"),
    ];
    let site = draft.site("main", "ring.c", 31);
    let call = draft.call(0, "MPI_Recv", 300 * US, 0);
    *call = Call { duration_ns: None, peer: Some(1), tag: Some(-1), site, ..*call };
    draft
}

/// Every name is long, wide, and tries to drive the terminal.
pub fn hostile() -> Draft {
    let name = "\x1b[2J\x07\u{9b}\r\u{202e}".to_owned() + &"広い名前".repeat(30);
    let mut draft = Draft::new(2, 1000);
    (draft.meta.programs, draft.meta.warnings) = (vec![name.clone()], vec![note(&name)]);
    draft.meta.hosts = vec![Host { name: name.clone(), ..Host::default() }; 2];
    draft.meta.ranks[0].cpus = name.clone();
    let site = draft.site(&name, &name, 1);
    let call = draft.call(0, &name, 0, 0);
    *call = Call { duration_ns: None, site, cpu_ns: Some(u64::MAX), bytes: u64::MAX, ..*call };
    draft.call(1, "\x1b[2J", 0, i64::MAX);
    draft.call(99, &name, i64::MIN, -1).thread = 99;
    draft.region((0, 0), (Region::USER, &name), 0, 1000);
    draft.region((0, 7), (&name, &name), 0, 1000);
    draft.state(0, &name, 0, i64::MAX);
    draft.state(0, &name, 10, i64::MIN);
    draft.message(0, 1, i64::MAX, i64::MIN);
    let path = format!("{name} > {name}!{name} {name}:1");
    draft.sample((0, 0), &path, 500, i64::MAX).count = u64::MAX;
    draft.sample((1, 0), &path, 900, 800);
    draft.sample((1, 9), &path, i64::MIN, -1).frame = u32::MAX;
    draft.sample((1, 0), &path, 950, 50).frame = 77;
    draft.io(0, IoOperation::Write, &name, 0, i64::MAX).bytes = u64::MAX;
    draft
}
