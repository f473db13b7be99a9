//! Traces that are missing, cut, corrupt, newer, older, or half merged.

use std::fs;

use rankscope_tests::{Mpi, Sandbox};
use rankscope_trace::rows::Matching;

/// Leaves unmerged logs in `logs`.
fn with_logs(rounds: u32) -> Sandbox {
    let sandbox = Sandbox::sharing();
    sandbox.compile(&Mpi::OPEN_MPI, "basics.c", "");
    sandbox
        .run(&format!("{} rankscope record -o logs -- ./app ring {rounds}", Mpi::OPEN_MPI.run(2)));
    sandbox
}

#[test]
fn each_reading_command_gives_one_clear_error() {
    let sandbox = with_logs(10);
    sandbox.run(
        r#"mkdir empty; touch file; cp -r logs blank; truncate -s 0 blank/raw/*.rslog
        rankscope merge logs; rm -r logs/raw
        for name in newer cut lost garbled; do cp -r logs $name; done
        sed -i 's/"format_version": 1/"format_version": 99/' newer/meta.json
        truncate -s 100 cut/calls/*.parquet cut/messages/*.parquet
        rm lost/calls/*.parquet lost/messages/*.parquet
        truncate -s 20 garbled/meta.json"#,
    );
    for command in ["summary", "merge", "fit", "check"] {
        for (dir, cause) in [
            ("missing", "missing: no such folder"),
            ("empty", "empty: holds no trace"),
            (
                "file",
                if command == "fit" {
                    "file: this is no output of"
                } else {
                    "file: this is a file"
                },
            ),
            ("blank", "damaged from its start"),
            ("newer", "format 99 is newer"),
            ("cut", "damaged"),
            ("lost", "damaged"),
            ("garbled", "garbled/meta.json: damaged"),
        ] {
            sandbox.refuse(&format!("rankscope {command} {dir}"), cause);
        }
    }
}

#[test]
fn cut_or_corrupt_logs_never_give_a_wrong_match() {
    let sandbox = with_logs(30_000);
    let mut random = fastrand::Rng::with_seed(1);
    for trial in 0..12 {
        sandbox.run("rm -rf trace; cp -r logs trace");
        let path = &rankscope_rawlog::files::list(&sandbox.path("trace/raw")).unwrap()[trial % 2];
        let mut bytes = fs::read(path).unwrap();
        let at = random.usize(..bytes.len());
        if trial % 3 == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 0x55
        }
        fs::write(path, bytes).unwrap();
        let trace = sandbox.open("trace");
        assert!(
            trace.summary["complete"] == false && !trace.meta().warnings.is_empty(),
            "byte {at}"
        );
        for message in trace
            .messages
            .iter()
            .filter(|message| message.matching == Matching::Matched && message.recv_ns.is_some())
        {
            assert_eq!(
                trace.call(message.dst, message.recv_done_call).bytes,
                message.bytes,
                "byte {at}"
            );
        }
    }
}

#[test]
fn cut_tables_are_made_again_from_the_logs() {
    let sandbox = with_logs(10);
    sandbox.run("rankscope merge logs && truncate -s 100 logs/messages/*");
    assert_eq!(sandbox.open("logs").messages.len(), 20);
}

#[test]
fn unmerged_logs_in_a_read_only_folder_open() {
    let sandbox = with_logs(10);
    let run =
        sandbox.run("unshare -rm sh -ec 'mount --bind -o ro logs logs; rankscope summary logs'");
    assert!(run.stdout.contains("MPI_Irecv") && !sandbox.path("logs/meta.json").exists());
}

/// Each folder in `tests/traces` is `basics.c ring 300` on two ranks, as that format stored it.
#[test]
fn every_released_format_opens_whole() {
    let sandbox = Sandbox::sharing();
    let tables = (1..=rankscope_trace::FORMAT_VERSION).map(|version| format!("format-{version}"));
    let logs = (2..=rankscope_rawlog::block::LOG_VERSION).map(|version| format!("log-{version}"));
    for format in tables.chain(logs) {
        for dropped in ["raw", "meta.json"] {
            sandbox.run(&format!(
                "rm -rf trace; cp -r $PROJECT/tests/traces/{format} trace; rm -r trace/{dropped}"
            ));
            let trace = sandbox.open("trace");
            assert_eq!((trace.calls.len(), &trace.summary["complete"]), (2 * 902, &true.into()));
            let sizes: Vec<_> = trace.messages.iter().map(|message| message.bytes).collect();
            assert_eq!(sizes, (0..600).map(|index| 1 + index % 300 % 251).collect::<Vec<_>>());
        }
    }
}
