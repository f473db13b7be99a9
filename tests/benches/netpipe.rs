//! `fit` on a trace of NetPIPE for PVM, beside `fit` on the times that NetPIPE has measured in the same run.

use rankscope_tests::{Sandbox, median};

const TURNS: usize = 5;

fn main() {
    let sandbox = Sandbox::default();
    let netpipe = "NPpvm -u 1048576 -n 300 -p 0";
    let pair = format!("{netpipe} & sleep 0.3; {netpipe} -h localhost -o np.out; wait");
    let ratios = [(); TURNS].map(|()| {
        sandbox.run(&format!(
            "unshare -rn $PROGRAMS/with-pvmd rankscope record --force -o trace -- sh -c '{pair}'"
        ));
        let [ours, theirs] = ["trace", "np.out"].map(|input| {
            let fit = sandbox.json(&format!("rankscope fit --json {input}"));
            ["latency_s", "bandwidth_bytes_per_s"]
                .map(|key| fit["models"][0]["segments"][0][key].as_f64().unwrap())
        });
        [0, 1].map(|at| ours[at] / theirs[at])
    });
    for (at, name) in ["Latency", "Bandwidth"].into_iter().enumerate() {
        let all = ratios.map(|turn| turn[at]);
        println!("{name}: {:.2} times NetPIPE's own, as the median of {all:.2?}", median(&all));
    }
}
