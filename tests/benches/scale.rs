//! The merge and the commands that read a trace, beside one pass of DuckDB over the same tables. The logs
//! are generated. `RANKS` lists the jobs, and `MILLIONS` their sizes in million calls; 300 need 8 GB in `TMPDIR`.

use rankscope_tests::{RingLogs, Sandbox};

/// In a job of more than 256.
const RANKS_ON_HOST: u32 = 128;
const DUCKDB: &str = r#"python -c "import duckdb, time
duckdb.sql('set enable_progress_bar = false')
start = time.time()
duckdb.sql('''select function, sum(duration_ns), sum(bytes) from 'trace/calls/*.parquet' group by 1''').fetchall()
duckdb.sql('''select src, dst, sum(recv_ns - send_ns), sum(bytes) from 'trace/messages/*.parquet' group by 1, 2''').fetchall()
print(time.time() - start)""#;

/// From the lines of `RANKSCOPE_TIMINGS`.
fn print_phases(stderr: &str) {
    let (mut all_s, mut serial_s) = (0.0, 0.0);
    for line in stderr.lines().filter_map(|line| line.strip_prefix("timing:")) {
        let numbers = Vec::from_iter(line.split(' ').filter_map(|word| word.parse::<f64>().ok()));
        (all_s, serial_s) = (all_s + numbers[0], serial_s + numbers[1]);
        println!("{:15}{line}", "");
    }
    println!("{:16}{:.1}% serial", "", 100.0 * serial_s / all_s);
}

fn main() {
    let sandbox = Sandbox::with_timeout(3600);
    let jobs = std::env::var("RANKS").unwrap_or("2 256 16384".to_owned());
    let sizes = std::env::var("MILLIONS").unwrap_or("30 300".to_owned());
    let again = |command: &str| {
        sandbox.measure(&format!("env RANKSCOPE_TIMINGS=1 prlimit --nofile=1024 {command}"))
    };
    let timed = |command: &str| {
        sandbox.run("rm -rf .cache");
        again(command)
    };
    let afresh = |command: &str| timed(command).1;
    for millions in sizes.split_whitespace().map(|size| size.parse::<u64>().unwrap()) {
        for ranks in jobs.split_whitespace().map(|ranks| ranks.parse::<u32>().unwrap()) {
            let hosts = if ranks > 256 { ranks / RANKS_ON_HOST } else { 1 };
            RingLogs::with_calls(millions * 1_000_000, ranks, hosts).write(&sandbox.path("trace"));
            // It packs the logs of many ranks, which later merges are spared.
            let first = timed("rankscope merge trace");
            let first_s = first.1[0];
            let mut merge = Some(first).filter(|_| hosts == 1);
            let duckdb_s = [(); 3].map(|()| sandbox.json(DUCKDB).as_f64().unwrap());
            let duckdb_s = rankscope_tests::median(&duckdb_s);
            println!("{millions} million calls on {ranks} ranks: DuckDB takes {duckdb_s:.2} s");
            let print = |name: &str, [seconds, mib]: [f64; 2], more: String| {
                let ratio = seconds / duckdb_s;
                println!("{name:>14} {seconds:7.2} s {ratio:6.1} times that {mib:6.0} MiB  {more}");
            };
            if merge.is_none() {
                println!("   first merge {first_s:7.2} s, with packing");
            }
            let mut seconds = 0.0;
            for (name, flags) in [("merge", "--force"), ("analyze", "")] {
                let command = format!("rankscope {name} {flags} trace");
                let [alone_s, _] = afresh(&format!("taskset -c 0 {command}"));
                let (timed, both) = merge.take().unwrap_or_else(|| timed(&command));
                seconds = both[0];
                print(name, both, format!("{:.2} times as fast as on one core", alone_s / seconds));
                print_phases(&timed.stderr);
            }
            print("analyze again", again("rankscope analyze trace").1, String::new());
            let report = afresh("rankscope report --force trace -o report.html");
            print("report", report, format!("{:.1} times analyze", report[0] / seconds));
            print("check", afresh("rankscope check trace"), String::new());
            // It has one thread, and would take ten minutes for the largest.
            if hosts == 1 || millions <= 30 {
                print("predict", afresh("rankscope predict --ideal trace"), String::new());
            }
            sandbox.run("rm -r trace");
        }
    }
}
