//! The merge and the analysis from 10 million calls to a billion, and on 16,384 ranks. The logs are
//! generated, and the largest case needs 25 GB in `TMPDIR`.

use rankscope_tests::{RingLogs, Sandbox, bytes_below, median};

/// Calls, ranks, hosts, and how often to merge.
const CASES: [(u64, u32, u32, usize); 5] = [
    (10_000_000, 256, 1, 7),
    (100_000_000, 256, 1, 3),
    (1_000_000_000, 256, 1, 1),
    (100_000_000, 256, 4, 3),
    (100_000_000, 16_384, 128, 1),
];

fn main() {
    let sandbox = Sandbox::with_timeout(3600);
    println!(
        "| Calls | Ranks | Hosts | Merge, million calls a second | MiB | Over `cksum` of logs and tables | `analyze`, million a second | MiB | Bytes a call |"
    );
    for (calls, ranks, hosts, turns) in CASES {
        let ring = RingLogs::with_calls(calls, ranks, hosts);
        ring.write(&sandbox.path("trace"));
        let measure =
            |command: &str| sandbox.measure(&format!("prlimit --nofile=1024 {command}")).1;
        let merges = Vec::from_iter((0..turns).map(|_| measure("rankscope merge --force trace")));
        let [merge_s, merge_mib] =
            [0, 1].map(|at| median(&Vec::from_iter(merges.iter().map(|merge| merge[at]))));
        let [floor_s, _] = measure("find trace -type f -exec cksum {} +");
        let [analyze_s, analyze_mib] = measure("rankscope analyze trace");
        let [merged, analyzed] =
            [merge_s, analyze_s].map(|seconds| ring.calls() as f64 / seconds / 1e6);
        println!(
            "| {} million | {ranks} | {hosts} | {merged:.1} | {merge_mib:.0} | {:.0} | {analyzed:.1} | {analyze_mib:.0} | {:.1} |",
            calls / 1_000_000,
            merge_s / floor_s,
            bytes_below(&sandbox.path("trace"), ".parquet") as f64 / ring.calls() as f64
        );
        sandbox.run("rm -r trace");
    }
}
