//! The merge and the commands that read a trace, beside one pass of DuckDB over the same tables. The logs
//! are generated. `MILLIONS` lists the sizes in million calls; 300 need 8 GB in `TMPDIR`.

use rankscope_tests::{RingLogs, Sandbox};

/// Ranks and hosts.
const JOBS: [(u32, u32); 3] = [(2, 1), (256, 1), (16_384, 128)];
const DUCKDB: &str = r#"python -c "import duckdb, time
start = time.time()
duckdb.sql('''select function, sum(duration_ns), sum(bytes) from 'trace/calls/*.parquet' group by 1''').fetchall()
duckdb.sql('''select src, dst, sum(recv_ns - send_ns), sum(bytes) from 'trace/messages/*.parquet' group by 1, 2''').fetchall()
print(time.time() - start)""#;

fn main() {
    let sandbox = Sandbox::with_timeout(3600);
    let sizes = std::env::var("MILLIONS").unwrap_or("30 300".to_owned());
    let again = |command: &str| sandbox.measure(&format!("prlimit --nofile=1024 {command}")).1;
    let afresh = |command: &str| {
        sandbox.run("rm -rf .cache");
        again(command)
    };
    for millions in sizes.split_whitespace().map(|size| size.parse::<u64>().unwrap()) {
        for (ranks, hosts) in JOBS {
            RingLogs::with_calls(millions * 1_000_000, ranks, hosts).write(&sandbox.path("trace"));
            // Packs the logs of many ranks, which later merges are spared.
            let mut merge = Some(afresh("rankscope merge trace"));
            let duckdb_s = [(); 3].map(|()| sandbox.json(DUCKDB).as_f64().unwrap());
            let duckdb_s = rankscope_tests::median(&duckdb_s);
            println!("{millions} million calls on {ranks} ranks: DuckDB takes {duckdb_s:.2} s");
            let print = |name: &str, [seconds, mib]: [f64; 2], more: String| {
                let ratio = seconds / duckdb_s;
                println!("{name:>14} {seconds:7.2} s {ratio:6.1} times that {mib:6.0} MiB  {more}");
            };
            let mut seconds = 0.0;
            for (name, flags) in [("merge", "--force"), ("analyze", "")] {
                let command = format!("rankscope {name} {flags} trace");
                let [alone_s, _] = afresh(&format!("taskset -c 0 {command}"));
                let both = merge.take().unwrap_or_else(|| afresh(&command));
                seconds = both[0];
                // By Amdahl's law.
                let (gain, serial) = (alone_s / seconds, 2.0 * seconds / alone_s - 1.0);
                let more = format!("{gain:.2} times as fast as on one core, {serial:.2} serial");
                print(name, both, more);
            }
            print("analyze again", again("rankscope analyze trace"), String::new());
            let report = afresh("rankscope report --force trace -o report.html");
            print("report", report, format!("{:.1} times analyze", report[0] / seconds));
            for (name, flags) in [("check", ""), ("predict", "--ideal")] {
                print(name, afresh(&format!("rankscope {name} {flags} trace")), String::new());
            }
            sandbox.run("rm -r trace");
        }
    }
}
