//! The schedulers, against paper, queueing theory, and what each of them promises.

use std::fs;
use std::io::Read;

use flate2::Compression;
use flate2::read::GzEncoder;
use rankscope_simulation::Machine;
use rankscope_simulation::jobs::policies::{Conservative, Easy, Fcfs, Gang, ShortestFirst};
use rankscope_simulation::jobs::{Arrivals, Job, Log, Options, Outcome, Policy, read_log, run};

fn play(jobs: &[Job], nodes: u32, mut policy: impl Policy) -> Outcome {
    run(
        jobs,
        &mut policy,
        Options {
            nodes,
            machine: &Machine::default(),
            programs: &[],
            keeps_slices: jobs.len() < 1000,
        },
    )
}

fn job(submit_s: f64, nodes: u32, run_s: f64) -> Job {
    Job { submit_s, nodes, asked_s: run_s, run_s, program: None }
}

#[test]
fn backfilling_goes_as_on_paper() {
    // Job 3 fits beside job 1, so EASY starts it; but it would delay job 2. Job 4 delays nobody.
    let jobs = [
        job(0.0, 3, 10.0),
        job(1.0, 2, 10.0),
        job(2.0, 4, 10.0),
        job(3.0, 1, 30.0),
        job(4.0, 1, 5.0),
    ];
    assert_eq!(play(&jobs, 4, Fcfs::default()).starts_s, [0.0, 10.0, 20.0, 30.0, 30.0]);
    assert_eq!(play(&jobs, 4, Easy::default()).starts_s, [0.0, 10.0, 33.0, 3.0, 10.0]);
    assert_eq!(play(&jobs, 4, Conservative::default()).starts_s, [0.0, 10.0, 20.0, 30.0, 4.0]);
    assert_eq!(play(&jobs, 4, ShortestFirst::default()).starts_s, [0.0, 10.0, 20.0, 30.0, 4.0]);
    let figures = play(&jobs, 4, Easy::default()).figures(&jobs, 4);
    assert_eq!(
        [figures.makespan_s, figures.mean_wait_s, figures.utilisation],
        [43.0, 46.0 / 5.0, 125.0 / 172.0]
    );
    assert!((figures.mean_bounded_slowdown - (1.0 + 1.9 + 4.1 + 1.0 + 1.1) / 5.0).abs() < 1e-12);
    // Turns of 2 s, until the shorter has had its 4 s.
    assert_eq!(
        play(&[job(0.0, 4, 10.0), job(0.0, 4, 4.0)], 4, Gang::new(2, 2.0)).ends_s,
        [14.0, 8.0]
    );
}

#[test]
fn a_long_queue_moves_up_when_jobs_end_early() {
    // Pairs of 3 and 1 nodes fill the machine, one after the other.
    let early = |at: u32| Job { asked_s: 50.0, ..job(0.0, [3, 1][at as usize % 2], 10.0) };
    let jobs = Vec::from_iter((0..800).map(early));
    let starts_s = play(&jobs, 4, Conservative::default()).starts_s;
    assert!(starts_s.into_iter().eq((0..800).map(|at| f64::from(at / 2) * 10.0)));
}

#[test]
fn gang_scheduling_refuses_turns_without_end() {
    let (gang, long) = (Gang::new(2, 1.0), job(0.0, 4, 1e12));
    assert!(gang.admit(&[long, job(0.0, 4, 1e3)]).is_ok());
    assert!(gang.admit(&[long, long]).is_err());
}

#[test]
fn an_m_m_c_queue_waits_as_erlang_says() {
    for (servers, load) in [(1_u32, 0.5), (4, 0.7)] {
        let arrivals = Arrivals { jobs: 1_000_000, load, mean_run_s: 100.0, largest: 1 };
        let jobs = arrivals.draw(servers, &[], 1);
        let offered = load * f64::from(servers);
        let blocked = (1..=servers)
            .fold(1.0, |blocked, n| offered * blocked / (f64::from(n) + offered * blocked));
        let expected =
            blocked / (1.0 - load * (1.0 - blocked)) * 100.0 / (f64::from(servers) - offered);
        let found = play(&jobs, servers, Fcfs::default()).figures(&jobs, servers).mean_wait_s;
        assert!((found / expected - 1.0).abs() < 0.03, "{found} for {expected}");
    }
}

#[test]
fn every_job_runs_whole_on_nodes_of_its_own() {
    for seed in 0..40 {
        let arrivals = Arrivals { jobs: 150, load: 1.1, mean_run_s: 8.0, largest: 8 };
        let mut jobs = arrivals.draw(12, &[], seed);
        // Whole seconds make ties, and jobs of no length.
        jobs.iter_mut().for_each(|job| {
            [job.submit_s, job.run_s, job.asked_s] =
                [job.submit_s, job.run_s, job.asked_s].map(f64::floor)
        });
        let outcomes = [
            play(&jobs, 12, Fcfs::default()),
            play(&jobs, 12, ShortestFirst::default()),
            play(&jobs, 12, Easy::default()),
            play(&jobs, 12, Conservative::default()),
            play(&jobs, 12, Gang::new(3, 2.0)),
        ];
        for outcome in outcomes {
            let (mut free_s, mut done_s) = ([0.0; 12], vec![0.0; jobs.len()]);
            for slice in &outcome.slices {
                assert!(
                    slice.from_s >= jobs[slice.job].submit_s
                        && slice.nodes.len() == jobs[slice.job].nodes as usize
                );
                slice.nodes.iter().for_each(|&node| {
                    assert!(
                        std::mem::replace(&mut free_s[node as usize], slice.to_s) <= slice.from_s
                    )
                });
                done_s[slice.job] += slice.to_s - slice.from_s;
            }
            assert!(
                jobs.iter().zip(done_s).all(|(job, done_s)| (job.run_s - done_s).abs() < 1e-9)
                    && !outcome.ends_s.iter().any(|end_s| end_s.is_nan())
            );
        }
        // With exact times, no later job changes an earlier one's start.
        jobs.iter_mut().for_each(|job| [job.run_s, job.asked_s] = [job.run_s + 1.0; 2]);
        assert_eq!(
            play(&jobs, 12, Conservative::default()).starts_s[..60],
            play(&jobs[..60], 12, Conservative::default()).starts_s
        );
    }
}

#[test]
fn a_log_reads_in_any_encoding_plain_or_gzipped() {
    let text =
        "; Université\r\n; MaxProcs: 4\r\n1 5 -1 10 3 -1 -1 3 10 -1 1 1 1 -1 -1 -1 -1 -1\r\n";
    let utf16 = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let file = tempfile::NamedTempFile::new().unwrap();
    for plain in [
        text.as_bytes().to_vec(),
        text.chars().map(|latin| latin as u8).collect(),
        utf16().flat_map(u16::to_le_bytes).collect(),
        utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        let mut gzipped = Vec::new();
        GzEncoder::new(&plain[..], Compression::fast()).read_to_end(&mut gzipped).unwrap();
        for bytes in [plain, gzipped] {
            fs::write(&file, bytes).unwrap();
            let log = read_log(file.path()).unwrap();
            assert_eq!((log.processors, log.jobs), (Some(4), vec![job(5.0, 3, 10.0)]));
        }
    }
}

/// Each line is a job's number, submit time, run time, processors and status, and what follows column 18.
fn log_of(lines: &[(u32, i32, i32, u32, i32, &str)]) -> Log {
    let line = |&(job, submit, run, size, status, rest): &(_, _, _, _, _, _)| {
        format!(
            "{job} {submit} 0 {run} {size} -1 -1 {size} -1 -1 {status} 1 1 1 1 1 -1 -1 {rest}\n"
        )
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, String::from_iter(lines.iter().map(line))).unwrap();
    read_log(file.path()).unwrap()
}

#[test]
fn further_columns_are_ignored_with_a_warning() {
    let log = log_of(&[(1, 0, 9, 2, 1, ""), (2, 5, 7, 1, 1, "{3,3} batch"), (3, 6, 8, 4, 0, "12")]);
    assert_eq!(log.jobs, [job(0.0, 2, 9.0), job(5.0, 1, 7.0), job(6.0, 4, 8.0)]);
    assert_eq!(log.warnings, ["the columns after the 18th are ignored, in line 2 and 1 more"]);
}

#[test]
fn a_preempted_job_counts_once_with_a_summary_line_or_without() {
    let parts =
        [(1, 3, 50, 4, 2, ""), (2, 8, 5, 1, 1, ""), (1, -1, 20, 4, 2, ""), (1, -1, 10, 4, 3, "")];
    let summary = [(1, 3, 80, 4, 1, "")];
    for lines in [parts.to_vec(), [&summary[..], &parts].concat(), [&parts[..], &summary].concat()]
    {
        let log = log_of(&lines);
        assert_eq!((log.jobs, log.unknown), (vec![job(3.0, 4, 80.0), job(8.0, 1, 5.0)], 0));
    }
    let log = log_of(&[(1, 0, 9, 2, 5, ""), (2, 1, 6, 2, 2, ""), (2, -1, -1, 2, 4, "")]);
    assert_eq!((log.jobs, log.unknown), (vec![job(0.0, 2, 9.0)], 1));
}
