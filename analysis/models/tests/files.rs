//! Files as people save them, and the choice among their tables.

use std::fs;

use rankscope_models::files::{self, Contents, Reading};
use rankscope_models::{Measurements, ModelKind, Options, Request, Test, TestFit};

/// 2 µs and 1 GB/s, as `(bytes, microseconds)`.
const LINE: [(&str, &str); 5] =
    [("0", "2"), ("500", "2.5"), ("4000", "6"), ("64000", "66"), ("1000500", "1002.5")];
const OSU: &str = "# OSU MPI Latency Test v7.0\n# Size          Latency (us)\n";
const IMB: &str =
    "# Benchmarking PingPong\n# #processes = 2\n#---\n  #bytes #repetitions  t[usec]  Mbytes/sec\n";

fn read(content: impl AsRef<[u8]>) -> Result<Contents, String> {
    read_column(content, None)
}

fn read_column(content: impl AsRef<[u8]>, column: Option<&str>) -> Result<Contents, String> {
    let reading = Reading { column: column.map(str::to_owned), decimal: None };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    files::read(file.path(), &reading).map_err(|error| error.to_string())
}

fn fit(content: impl AsRef<[u8]>, test: Option<&str>, at: &str) -> Result<TestFit, String> {
    let mut measurements = Measurements::default();
    read(content)?.add_to(&mut measurements);
    let options = Options { at: at.parse().ok(), ..Options::default() };
    let request = Request { test: test.map(Test::new), ranks: None, options };
    measurements.fit(&request).map_err(|refusal| format!("{refusal}\nfix: {}", refusal.advice()))
}

fn table(header: &str, row: impl Fn(&str, &str) -> String) -> String {
    format!("{header}{}", LINE.map(|(bytes, time)| row(bytes, time)).concat())
}

fn osu(header: &str, factor: f64) -> String {
    table(header, |bytes, time| {
        format!("{bytes:<10} {:>12.2}\n", time.parse::<f64>().unwrap() * factor)
    })
}

#[track_caller]
fn assert_reads_the_line(content: impl AsRef<[u8]>, rows: u64) {
    let shown = String::from_utf8_lossy(content.as_ref()).into_owned();
    let fit = fit(content, None, "8000").unwrap_or_else(|error| panic!("{error}\n{shown}")).fit;
    assert!(
        fit.measurements == rows
            && (fit.best_model().predicted_s.unwrap() / 10e-6 - 1.0).abs() < 1e-4,
        "{shown}"
    );
}

fn netpipe() -> String {
    let row = |bytes: f64| {
        let seconds = 2e-6 + bytes / 1e9;
        format!("{bytes:8} {:.6} {seconds:12.8}\n", bytes * 8.0 / 1_048_576.0 / seconds)
    };
    [10.0, 500.0, 4000.0, 64_000.0, 1_000_500.0].map(row).concat()
}

#[test]
fn each_format_reads_the_same_however_it_was_saved() {
    let csv = table("bytes seconds\n", |bytes, time| format!("{bytes} {time}e-6\n"));
    let imb = table(IMB, |bytes, time| format!("{bytes:>9} 1000 {time:>9} 1.25\n"));
    for clean in [csv, osu(OSU, 1.0), imb, netpipe(), overlapped()] {
        let cells = |separator: &str, cell: &dyn Fn(&str) -> String| -> String {
            clean
                .lines()
                .map(|line| {
                    Vec::from_iter(line.split_whitespace().map(cell)).join(separator) + "\n"
                })
                .collect()
        };
        for text in [
            clean.clone(),
            clean.replace('.', ","),
            cells(",", &str::to_owned),
            cells("\t", &str::to_owned),
            cells(";", &|cell| cell.replace('.', ",")),
            cells(",", &|cell| format!("\"{}\"", cell.replace('.', ","))),
            clean.lines().map(|line| format!(" 0: {line}\n")).collect(),
        ] {
            assert_reads_the_line(&text, 5);
            let titled =
                format!("\u{feff}Run 3, on two nodes\n,\n{text},\n").replace('\n', "\r\n\r\n");
            assert_reads_the_line(&titled, 5);
            assert_reads_the_line(
                Vec::from_iter(titled.encode_utf16().flat_map(u16::to_le_bytes)),
                5,
            );
        }
    }
}

#[test]
fn units_and_columns_come_from_the_header() {
    assert_reads_the_line(
        "Time (µs);Bytes;\n2;0\n2,5;500\n6;4.000\n66;64.000\n1.002,5;1.000.500",
        5,
    );
    assert_reads_the_line(
        "bytes,us\n0,2\n500,2.5\n\"4,000\",6\n64kB,66\n7,NA\n1000500,\"1,002.5\"\nTotal,1079",
        5,
    );
    assert_reads_the_line(
        "Size [kB],min_ns,Avg Latency (ns),std_ns\n0,1,2000,1\n4,1,6000,1\n64,1,66000,1\n",
        3,
    );
    assert_reads_the_line("msg_size,RTT (ms)\n0,0.004\n4000,0.012\n64000,0.132\n", 3);
}

#[test]
fn a_micro_sign_saved_in_windows_1252_is_one() {
    for (name, unit) in [("time [µsec]", ""), ("Latency (µs)", " µs"), ("time_µsecs", "µsec")]
    {
        let text =
            table(&format!("bytes;{name}\n"), |bytes, time| format!("{bytes};{time}{unit}\n"));
        assert_reads_the_line(Vec::from_iter(text.chars().map(|latin| latin as u8)), 5);
    }
}

#[test]
fn names_of_several_words_and_rival_columns_mislead_nobody() {
    for (header, row) in [
        ("Size (bytes)   Mean latency (us)   Stddev (us)", "B T 0.1"),
        ("MessageSize,LatencyUs", "B,T"),
        ("size（bytes）,time（µs）", "B,T"),
        ("size,Number of bytes,Time (micro-seconds)", "1,B,T us # warm"),
        ("Buffer size [B],iterations,time_s,time per message (us)", "B,9,7,T"),
        ("bytes,round trip / 2 (us)", "B,T"),
        ("bytes,p99_us,min_us", "B,9000,T"),
    ] {
        assert_reads_the_line(
            table(&format!("{header}\n"), |bytes, time| {
                row.replace('B', bytes).replace('T', time) + "\n"
            }),
            5,
        );
    }
    assert_reads_the_line("bytes;us\n0;2,000\n4000;6,000\n64000;66,000\nMeasured twice; idle", 3);
}

#[test]
fn different_curves_are_not_pooled() {
    assert!(
        fit(osu(OSU, 1.0) + &osu(OSU, 13.0), None, "").unwrap_err().contains("13.0 times as slow")
    );
    let by_nodes =
        table("nodes,bytes,us\n", |bytes, time| format!("1,{bytes},{time}\n2,{bytes},{time}e1\n"));
    assert!(fit(by_nodes, None, "").unwrap_err().contains("several curves"));
    assert!(
        fit(osu(OSU, 1.0) + &osu(OSU, 1.4), None, "").unwrap().notes[0].contains("factor of 1.40")
    );
}

#[test]
fn a_jobs_other_lines_are_no_rows() {
    let log = osu(OSU, 1.0).replace("\n4000", "\n[node1:77] a warning\n4000");
    assert_reads_the_line(osu(OSU, 1.0) + "2000000             20", 5);
    let stamped: String = osu(OSU, 1.0)
        .lines()
        .map(|line| format!("2024-05-01T10:00:00.1Z \x1b[1m{line}\x1b[0m\n"))
        .collect();
    assert_reads_the_line(stamped + "done\n123456789 12.5\n", 5);
    let later = read(format!(
        "mpirun -np 2 a\n{}{}",
        osu(OSU, 1.0),
        osu(&OSU.replace("MPI", "MPI Reduce"), 1.0)
    ));
    assert_eq!(
        Vec::from_iter(later.unwrap().tables.iter().map(|table| table.ranks)),
        [Some(2), None]
    );
    let log = format!("{{\"job\": 1}}\n10 20\n{log}2000000\nreal 0m3s\n10.12.0.18\n16 32\n");
    assert_reads_the_line(log, 5);
    let cut = read(osu(OSU, 1.0) + "2000000 out-of-mem.; needed X= 1.5 GB\n").unwrap();
    assert_eq!((cut.tables[0].rows.len(), cut.tables[0].failed_rows), (5, 1));
}

#[test]
fn netpipes_rate_gives_the_digits_that_its_time_lacks() {
    let seconds = read("1 62.028 0.00000012\n").unwrap().tables[0].rows[0].seconds.unwrap();
    assert!((seconds / 123e-9 - 1.0).abs() < 1e-4, "{seconds}");
}

#[test]
fn nothing_is_guessed() {
    for (content, cause) in [
        ("bytes,time\n8,1\n", "no line names"),
        ("1 2 3\n4 5 6\n", "no line names"),
        ("", "no line names"),
        (OSU, "no rows"),
        ("bytes,seconds\n8,1\n16,fast\n", "line 3: `fast` is not a time"),
        ("bytes,seconds\n8,0\n", "line 2: `0` is not a time above zero"),
        ("bytes,seconds\n8,1,5\n", "line 2 has 3 cells"),
        ("bytes\tus\n8\t1,234\n", "line 2: `1,234` may have"),
        ("bytes,time (10^-6 s)\n8,1\n", "the unit of `time (10^-6 s)`"),
        ("bytes,us\n8,1 ms\n", "`1 ms` is not a time"),
        ("bytes mean time_us sd_us\n8 2 0.1\n", "line 2 has 3 cells"),
        ("bytes,tcp_us,ib_us\n8,20,1\n", "both `tcp_us` and `ib_us`"),
        ("bytes,seconds\n8,1\n", "one size only"),
        ("{\"measurements\": [", "EOF"),
    ] {
        let error = fit(content, None, "").unwrap_err();
        assert!(error.contains(cause) && error.contains("\nfix: "), "{error}");
    }
}

fn allreduces(counts: &[u32]) -> String {
    let title = OSU.replace("MPI", "MPI Allreduce");
    counts
        .iter()
        .map(|&ranks| osu(&format!("+ srun -n {ranks} osu_allreduce\n{title}"), ranks.into()))
        .collect()
}

#[test]
fn the_ping_pong_is_taken_unless_another_is_named() {
    let bandwidth = "# OSU MPI Bandwidth Test v7.0\n# Size  Bandwidth (MB/s)\n1 1.00\n1000 500.00\n9000 900.00\n";
    let log = format!("{bandwidth}{}mpirun -np 2 osu_latency\n{}", allreduces(&[4]), osu(OSU, 1.0));
    assert_reads_the_line(&log, 5);
    let latency = |test| {
        (fit(&log, Some(test), "").unwrap().fit.best_model().segments[0].latency_s * 1e6).round()
    };
    assert_eq!(["osu_latency", "MPI_Allreduce", "osu_bw"].map(latency), [2.0, 8.0, 1.0]);
    assert!(fit(bandwidth, None, "").unwrap().notes[0].contains("gap between two"));
    assert!(
        fit(&log, Some("bcast"), "")
            .unwrap_err()
            .contains("no test `bcast`, but only bw, allreduce, pingpong")
    );
}

#[test]
fn other_ranks_are_predicted_only_from_three_numbers_of_them() {
    let predicted = |counts: &[u32], at| {
        fit(allreduces(counts), None, at)
            .map(|test| (test.fit.best_model().predicted_s.unwrap() * 1e6).round())
    };
    assert_eq!(
        [
            predicted(&[2, 4, 8], "8000,64"),
            predicted(&[2, 4], "8000,2"),
            predicted(&[2, 4], "8000")
        ],
        [Ok(640.0), Ok(20.0), Ok(40.0)]
    );
    for counts in [&[4][..], &[2, 4]] {
        assert!(
            predicted(counts, "8000,64")
                .unwrap_err()
                .contains("fix: measure on three or more numbers of ranks")
        );
        let left_out = fit(allreduces(counts), None, "").unwrap().fit.left_out;
        assert!(
            left_out[0].name == ModelKind::XuHwang
                && left_out[0].reason.contains("4 ranks were measured")
        );
    }
}

#[test]
fn a_barrier_has_a_latency_that_grows_and_no_bandwidth() {
    let barrier = |ranks: u32| {
        format!(
            "== Processes = {ranks}\n# OSU MPI Barrier Latency Test v5.9\n# Avg Latency(us)\n  {},50\n",
            3 * ranks.ilog2()
        )
    };
    let fit = fit([2, 8, 32, 128].map(barrier).concat(), None, "0,1024").unwrap().fit;
    assert!(
        (fit.best_model().predicted_s.unwrap() / 30.5e-6 - 1.0).abs() < 1e-6
            && fit.best_model().bandwidth().is_infinite(),
        "{fit:?}"
    );
}

#[test]
fn the_usual_spellings_of_units_are_known() {
    let first_row = |size: &str, time: &str| {
        let row = read(format!("{size},{time}\n2,3\n")).unwrap().tables[0].rows[0];
        (row.bytes.unwrap(), (row.seconds.unwrap() * 1e12).round() as u64)
    };
    for (bytes, names) in [
        (1, &["Size (in bytes)", "M (bytes)", "n_bytes", "payload bytes"][..]),
        (1000, &["Size (K Bytes)", "Size (KBytes)", "size_k_bytes", "kilo-bytes", "SizeKB"]),
        (1 << 10, &["Size (K)", "Size [Ki B]", "size in kibibytes", "KiBytes"]),
        (1_000_000, &["Size (M Bytes)", "Size (Megabytes)", "Mbytes", "MB"]),
        (1 << 30, &["Size (GiB)", "size_g"]),
    ] {
        names.iter().for_each(|name| assert_eq!(first_row(name, "us").0, 2 * bytes, "{name}"));
    }
    for (ps, names) in [
        (1_000_000_000_000, &["t_s", "Time (in sec.)"][..]),
        (1_000_000_000, &["Time (m sec)", "msecs", "Time (milli-seconds)"]),
        (1_000_000, &["Time (µ s)", "Time (u sec)", "microsecs", "Latency (avg us)"]),
        (1, &["time_ps", "Time (pico seconds)"]),
    ] {
        names.iter().for_each(|name| assert_eq!(first_row("bytes", name).1, 3 * ps, "{name}"));
    }
    let notes = fit("K Bytes,us\n0,2\n4,6\n64,66\n", None, "").unwrap().notes;
    assert!(notes[0].contains("K Bytes is 1,000 bytes"), "{notes:?}");
}

#[test]
fn a_unit_that_is_not_known_is_an_error_also_in_a_later_table() {
    let sizes = [
        "Size (words)",
        "Size (Kbits)",
        "size_doubles",
        "Size (hecto bytes)",
        "Size (x1024 bytes)",
        "Size (8 bytes)",
        "log2 bytes",
        "thousands of bytes",
    ];
    let times = ["Time (cycles)", "Latency (min)", "Time (kilo seconds)", "centi-seconds"];
    let headers = sizes.map(|name| (format!("{name},us"), name)).into_iter();
    for (header, name) in headers.chain(times.map(|name| (format!("bytes,{name}"), name))) {
        for before in ["", "bytes,us\n1,2\n"] {
            let error = read(format!("{before}{header}\n2,3\n")).unwrap_err();
            assert!(
                error.contains(&format!("the unit of `{name}` is not known\nfix: ")),
                "{error}"
            );
        }
    }
}

/// A nonblocking collective of OSU's, with `-f`.
fn overlapped() -> String {
    let header = "# OSU MPI Non-blocking Broadcast Latency Test v7.0\n\
        # Overall = Coll. Init + Compute + MPI_Test + MPI_Wait\n\
        # Size  Overall(us)  Compute(us)  Coll. Init(us)  Pure Comm.(us)  Max Comm.(us)  Overlap(%)\n";
    table(header, |bytes, time| {
        // A collective's row for 0 bytes does not count.
        let (bytes, time) = if bytes == "0" { ("250", "2.25") } else { (bytes, time) };
        format!("{bytes} 90.5 80.5 70.5 {time} 60.5 0.5\n")
    })
}

fn nccl(operator: &str) -> String {
    let header = "# Collective test starting: all_gather_perf\n\
        #  Rank  0 Group  0 Pid  71 on a device  0 [0x07] A100\n\
        #  Rank  1 Group  0 Pid  71 on a device  1 [0x0f] A100\n\
        #                                  out-of-place                 in-place\n\
        #  size       count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n\
        #   (B)  (elements)                     (us) (GB/s) (GB/s)         (us) (GB/s) (GB/s)\n";
    table(header, |bytes, time| {
        let cut = if bytes == "500" { "a:71:71 [0] NCCL INFO Launch mode Parallel\n" } else { "" };
        format!("{bytes:>9} 2 float {operator} -1 {time} 1.00 0.50 N/A{cut}  33.00 1.00 0.50 N/A\n")
    }) + "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0.5\n"
}

#[test]
fn nccl_tests_give_their_out_of_place_time_and_their_ranks() {
    for operator in ["none", ""] {
        assert_reads_the_line(nccl(operator), 4);
        let table = &read(format!("mpirun -np 1 x\n{}", nccl(operator))).unwrap().tables[0];
        assert_eq!((table.test.name(), table.ranks), ("nccl-allgather", Some(2)));
    }
}

#[test]
fn a_column_can_be_chosen_in_every_format_and_a_missing_one_is_an_error() {
    let imb = "# Benchmarking Bcast\n#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n8 10 1.5 3.5 2.5\n";
    let joined = "bytes,x_us\n8,1.5\nbytes,y_us\n8,7\n";
    for (content, column, last_us) in [
        (&*overlapped(), "Pure Comm.(us)", 1002.5),
        (&overlapped(), "overall", 90.5),
        (&overlapped(), "Max Comm.(us)", 60.5),
        (&nccl("sum"), "in-place", 33.0),
        (imb, "t_max[usec]", 3.5),
        (joined, "x_us", 1.5),
    ] {
        let tables = read_column(content, Some(column)).unwrap().tables;
        let seconds = tables[0].rows.last().unwrap().seconds.unwrap();
        assert!(
            (seconds * 1e6 - last_us).abs() < 1e-9 && tables.len() == 1,
            "{column}: {tables:?}"
        );
    }
    for (content, offered) in [
        (&*overlapped(), "`Pure Comm.(us)` or `Overall(us)`"),
        (&nccl("sum"), "`in-place time (us)`"),
        (imb, "`t_max[usec]`"),
        (&netpipe(), "`seconds`"),
        (joined, "`x_us` or `y_us`"),
        (r#"{"measurements": [{"bytes": 8, "time_s": 1}]}"#, "`time_s`"),
    ] {
        let error = read_column(content, Some("t")).unwrap_err();
        assert!(error.contains("named `t`\nfix: ") && error.contains(offered), "{error}");
    }
}

#[test]
fn imbs_aggregate_mode_is_a_test_of_its_own() {
    let mode = |name: &str, factor: f64| {
        let header =
            IMB.replace("PingPong", "Unidir_Put").replace("#---", &format!("#  MODE: {name} "));
        table(&header, |bytes, time| {
            format!("{bytes} 100 {} 1.25\n", time.parse::<f64>().unwrap() * factor)
        })
    };
    let log = mode("AGGREGATE", 0.5) + &mode("NON-AGGREGATE", 1.0);
    assert_reads_the_line(&log, 5);
    let stream = fit(&log, Some("unidir_put-aggregate"), "8000").unwrap();
    assert!((stream.fit.best_model().predicted_s.unwrap() / 5e-6 - 1.0).abs() < 1e-4);
    assert!(stream.notes[0].contains("gap between two"));
}
