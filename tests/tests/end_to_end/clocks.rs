//! Logs rewritten as if from a host with a wrong clock give its offset and drift back.

use std::fs;
use std::path::Path;

use rankscope_rawlog::block::{FIRST_THREAD, HEADER_BYTES, Header};
use rankscope_rawlog::definition::Definition;
use rankscope_rawlog::{Decoder, Encoder, Record, files};
use rankscope_tests::{Mpi, Sandbox};

/// Moves the log to another host if it is rank 1's. That host's clock reads
/// `t + offset + drift * (t - start)`, where `start` is the returned wall time.
fn move_to_other_host(path: &Path, offset_ns: i64, drift: f64) -> Option<u64> {
    let (bytes, mut rewritten) = (fs::read(path).unwrap(), Vec::new());
    let (mut rest, mut start, mut rank) = (&bytes[..], None, None);
    while let Some(header) = Header::parse(rest) {
        let (mut payload, mut decoder) =
            (rest[HEADER_BYTES..][..header.length as usize].to_vec(), Decoder::default());
        rest = &rest[HEADER_BYTES + payload.len()..];
        if header.stream < FIRST_THREAD {
            decoder.start_block(std::mem::take(&mut payload), header.ticks, false);
            let mut encoder = Encoder::new(header.ticks);
            while let Some(Record::Words { words, ticks }) = decoder.next_record().unwrap() {
                let mut definition = Definition::from_words(words).unwrap();
                match &mut definition {
                    Definition::World(world) => rank = Some(world.rank),
                    Definition::Process(process) => {
                        assert!(process.cycle_counter, "only then do anchors set the rate");
                        start = Some((process.anchor.monotonic_ns, process.unix_ns));
                        process.host = "other".to_owned();
                        process.unix_ns = process.unix_ns.wrapping_add_signed(offset_ns);
                    }
                    Definition::Anchor(anchor) => {
                        let elapsed = (anchor.monotonic_ns - start.unwrap().0) as f64;
                        anchor.monotonic_ns =
                            anchor.monotonic_ns.wrapping_add_signed((elapsed * drift) as i64);
                    }
                    _ => {}
                }
                let words = definition.to_words();
                let mut pieces: Vec<_> = words.chunks(rankscope_rawlog::MAX_WORDS).collect();
                let last = pieces.pop().unwrap();
                pieces.into_iter().for_each(|piece| encoder.write_prefix(&mut payload, piece));
                encoder.write(&mut payload, last, || ticks);
            }
        }
        rewritten.extend(header.sealed(&payload).to_bytes().into_iter().chain(payload));
    }
    (rank == Some(1)).then(|| fs::write(path, rewritten).unwrap()).and(start).map(|start| start.1)
}

#[test]
fn a_known_offset_and_drift_come_back_within_the_least_latency() {
    let sandbox = Sandbox::default();
    if !sandbox.run("rankscope doctor").stdout.contains("which the kernel trusts") {
        return eprintln!("skipped: this machine does not use the cycle counter");
    }
    sandbox.compile(&Mpi::OPEN_MPI, "basics.c", "");
    let (_, truth) = sandbox.record("", &format!("{} ./app ring 200000", Mpi::OPEN_MPI.run(2)));
    let latencies = truth.messages.iter().map(|message| message.recv_ns.unwrap() - message.send_ns);
    let least_latency = latencies.min().unwrap() as f64;
    for (offset_ns, drift) in [(2_500_000_000, 80e-6), (-7_000_000_000, -200e-6)] {
        sandbox.run("rm -rf moved; mkdir moved; cp -r trace/raw moved");
        let logs = files::list(&sandbox.path("moved/raw")).unwrap();
        let start =
            logs.iter().find_map(|path| move_to_other_host(path, offset_ns, drift)).unwrap();
        let trace = sandbox.open("moved");
        trace.assert_whole();
        let (meta, fit) = (trace.meta(), trace.meta().hosts[1].clock);
        // Two straight lines that agree at both ends of the traffic agree all along it.
        for ns in [trace.messages[0].send_ns, trace.messages.last().unwrap().send_ns] {
            let applied =
                offset_ns as f64 + drift * (meta.start_unix_ns + ns - start as i64) as f64;
            let found = fit.offset_ns as f64 + fit.drift_ppm * 1e-6 * ns as f64;
            assert!(
                (found - applied).abs() <= least_latency,
                "{fit:?}: {found} for {applied}, latency {least_latency}"
            );
        }
        assert!(fit.uncertainty_ns.is_some_and(|ns| ns > 0), "{fit:?}");
    }
}
