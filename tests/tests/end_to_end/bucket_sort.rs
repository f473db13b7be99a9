//! `rankscope-workloads bucket-sort`.

use rankscope_tests::{Mpi, Sandbox};
use rankscope_trace::rows::Region;

#[test]
fn it_agrees_with_the_standard_sort_and_stays_balanced() {
    let sandbox = Sandbox::default();
    let run = |ranks, arguments: &str| {
        sandbox
            .json(&format!("{} rankscope-workloads {arguments} --json", Mpi::OPEN_MPI.run(ranks)))
    };
    for (ranks, keys, device) in [
        (1, "1000", "cpu"),
        (3, "0", "cpu"),
        (4, "2", "cpu"),
        (2, "1M", "auto"),
        (5, "300001 --order reversed", "cpu"),
        (3, "50001 --max-key 1", "gpu"),
    ] {
        let it = run(ranks, &format!("bucket-sort --keys {keys} --device {device}"));
        assert_eq!(
            it["checksum"],
            run(1, &format!("sort --variant std --keys {keys}"))["checksum"],
            "{keys}"
        );
        assert!(
            it["imbalance"].as_f64().unwrap() < 1.1
                && !(device == "auto" && it["device"].to_string().contains("software")),
            "{it}"
        );
    }
    for (ranks, equal) in [(2, 0.9), (5, 0.9), (4, 1.0)] {
        let it = run(ranks, &format!("bucket-sort --keys 1M --equal {equal} --device cpu"));
        assert_eq!(it["imbalance"], 1.0);
    }
}

#[test]
fn its_phases_and_the_devices_time_are_regions() {
    let sandbox = Sandbox::default();
    let (_, trace) = sandbox.record(
        "",
        &format!(
            "{} rankscope-workloads bucket-sort --keys 20k --device gpu",
            Mpi::OPEN_MPI.run(2)
        ),
    );
    let mut own = Vec::from_iter(
        trace
            .table::<Region>()
            .into_iter()
            .filter(|region| region.rank.0 == 1 && region.kind == "user"),
    );
    own.sort_by_key(|region| region.start_ns);
    let names = Vec::from_iter(own.iter().map(|region| &*region.name)).join(", ");
    assert_eq!(
        names,
        "splitters, multisplit, upload, device, download, exchange, radix sort, upload, device, download"
    );
}
