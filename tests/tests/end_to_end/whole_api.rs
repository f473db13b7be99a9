//! Collectives, one-sided calls, files, spawning, and the calls of MPI 4.

use std::collections::BTreeSet;

use rankscope_tests::{Mpi, Recorded, Sandbox};
use rankscope_trace::Rank;
use rankscope_trace::rows::{Collective, Object, Partner};

/// Local, and nothing that a trace could explain: the tools interface; address arithmetic; facts
/// about the library; and conversions of handles between languages.
fn is_excluded(name: &str) -> bool {
    let prefixes = ["T_", "Abi_", "Aint_"];
    let facts = ["Initialized", "Finalized", "Get_version", "Get_library_version"];
    let conversions =
        ["_c2f", "_f2c", "_c2f08", "_f082c", "_f082f", "_f2f08", "_toint", "_fromint"];
    // Predefined callbacks, and Fortran entry points, which call the C ones.
    let is_capitals = !name.contains(|c: char| c.is_ascii_lowercase());
    prefixes.iter().any(|prefix| name.starts_with(prefix))
        || facts.contains(&name)
        || conversions.iter().any(|suffix| name.ends_with(suffix))
        || is_capitals
}

#[test]
fn every_function_of_each_library_is_wrapped() {
    let sandbox = Sandbox::default();
    let functions = |library: &str| -> BTreeSet<String> {
        let listed = sandbox
            .run(&format!("nm -D --defined-only {library} | awk '$2 ~ /[TW]/ {{ print $3 }}'"));
        listed.stdout.lines().map(str::to_owned).collect()
    };
    let ours = functions("$(rankscope preload)");
    for mpi in Mpi::all() {
        let theirs = functions(&mpi.library().to_string_lossy());
        let names: Vec<_> = theirs.iter().filter_map(|name| name.strip_prefix("MPI_")).collect();
        let is_wrapped =
            |name| ["MPI_", "PMPI_"].iter().all(|prefix| ours.contains(&format!("{prefix}{name}")));
        let missing: Vec<_> =
            names.iter().filter(|&name| !is_excluded(name) && !is_wrapped(name)).collect();
        assert!(names.len() > 400 && missing.is_empty(), "{mpi:?} has {missing:?}");
        let is_collective = |name: &&String| {
            name.contains("MPIX_") && name.ends_with("_init") && !name.contains("Threadcomm")
        };
        assert_eq!(theirs.iter().filter(is_collective).find(|name| !ours.contains(*name)), None);
    }
}

#[test]
fn collectives_have_their_bytes_and_roots() {
    Sandbox::each_case("whole_api.c", 3, "collectives", |run, trace| {
        trace.assert_whole();
        let mut rows: Vec<Collective> = trace.table();
        rows.retain(|row| {
            !row.function.as_str().contains("create") && !row.function.as_str().contains("Comm_")
        });
        let line = |row: &Collective| {
            format!("{} {} {} {}", row.rank, row.function, row.bytes_sent, row.bytes_received)
        };
        let mut found: Vec<_> = rows.iter().map(line).collect();
        found.sort();
        assert_eq!(found, run.sorted_lines());
        for row in &rows {
            let same =
                |other: &&Collective| (other.comm, other.instance) == (row.comm, row.instance);
            assert_eq!(
                rows.iter().filter(same).map(|other| other.function).collect::<Vec<_>>(),
                [row.function; 3]
            );
        }
        let roots: Vec<_> = trace.calls_to("MPI_Bcast").iter().map(|call| call.peer).collect();
        assert_eq!(roots, [Some(1), None, Some(1), Some(2), Some(1), Some(2)]);
    });
}

#[test]
fn one_sided_calls_name_window_target_and_bytes() {
    Sandbox::each_case("whole_api.c", 3, "one_sided", |_, trace| {
        trace.assert_whole();
        let [window] = trace.table::<Object>()[..] else { panic!("one window") };
        for (function, bytes) in [
            ("Put", 4),
            ("Get", 8),
            ("Accumulate", 12),
            ("Get_accumulate", 16),
            ("Fetch_and_op", 8),
            ("Compare_and_swap", 4),
            ("Rget_accumulate", 20),
            ("Win_lock", 0),
        ] {
            let found: Vec<_> = trace
                .calls_to(&format!("MPI_{function}"))
                .iter()
                .map(|call| (call.peer, call.bytes, call.object))
                .collect();
            assert_eq!(
                found,
                [1, 2, 0].map(|peer| (Some(peer), bytes, Some(window.object))),
                "{function}"
            );
        }
        let partners: Vec<_> = trace
            .table::<Partner>()
            .iter()
            .filter(|row| row.rank == Rank(0))
            .map(|row| (row.outgoing, row.peer.0))
            .collect();
        assert_eq!(partners, [(false, 2), (true, 1)]);
    });
}

#[test]
fn file_calls_name_the_file_and_hide_mpis_own_traffic() {
    Sandbox::each_case("whole_api.c", 2, "files", |_, trace| {
        trace.assert_whole();
        let [file] = trace.table::<Object>()[..] else { panic!("one file") };
        assert_eq!(file.name, Some("out.dat".into()));
        for (function, bytes) in [("write_at_all", 40), ("iwrite_at", 12), ("read_at", 16)] {
            let call = trace.calls_to(&format!("MPI_File_{function}"))[0];
            assert_eq!((call.bytes, call.object), (bytes, Some(file.object)), "{function}");
        }
        assert_eq!((trace.calls.len(), trace.messages.len()), (20, 0));
    });
}

fn traffic(trace: &Recorded) -> Vec<(u32, u32, u64)> {
    trace.assert_whole();
    let mut found: Vec<_> = trace
        .messages
        .iter()
        .map(|message| (message.src.0, message.dst.0, message.bytes))
        .collect();
    found.sort();
    found
}

/// Debian's MPICH cannot spawn or connect, traced or not.
fn with_dynamic_processes() -> impl Iterator<Item = Mpi> {
    Mpi::all().into_iter().filter(|mpi| mpi.is_open_mpi)
}

#[test]
fn spawned_processes_follow_the_first_world() {
    let sandbox = Sandbox::default();
    for mpi in with_dynamic_processes() {
        sandbox.compile(&mpi, "whole_api.c", "");
        let (_, trace) = sandbox.record("", &format!("{} ./app spawn", mpi.run(2)));
        assert_eq!(traffic(&trace), [(2, 0, 40), (2, 1, 4), (3, 0, 44), (3, 1, 8)]);
        let (_, trace) = sandbox.record("", &format!("{} ./app two_programs port", mpi.run(2)));
        assert_eq!(traffic(&trace), [(0, 1, 4), (1, 0, 8)]);
    }
}

#[test]
fn messages_to_an_untraced_program_are_no_errors() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "whole_api.c", "");
        let app =
            format!("./app two_programs {}", if mpi.is_open_mpi { "port" } else { "intercomm" });
        let (run, trace) =
            sandbox.record("", &format!("{} {app} : -n 1 env -u LD_PRELOAD {app}", mpi.run(1)));
        assert_eq!(run.sorted_lines(), ["rank 0 done", "rank 1 done"]);
        assert!(
            trace.summary["messages"]["unmatched"] == 0 && trace.meta().receives_without_send == 0
        );
        assert_eq!(trace.calls_to("MPI_Sendrecv")[0].bytes, 4);
    }
}

#[test]
fn partitioned_persistent_and_session_calls_match() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all().into_iter().filter(Mpi::has_mpi_4) {
        sandbox.compile(&mpi, "whole_api.c", "");
        let (_, trace) = sandbox.record("", &format!("{} ./app mpi_4", mpi.run(2)));
        let expected = [4, 12, 24, 24, 40, 40].map(|bytes| (0, 1, bytes));
        assert_eq!(traffic(&trace), [&expected[..], &[(1, 0, 12)]].concat());
        let starts = trace.table::<Collective>().into_iter().filter(|row| row.persistent.is_some());
        assert_eq!(
            starts.map(|row| (row.instance, row.bytes_sent)).collect::<Vec<_>>(),
            [(0, 28), (1, 28)].repeat(2)
        );

        sandbox.compile(&mpi, "sessions.c", "");
        assert_eq!(traffic(&sandbox.record("", &format!("{} ./app", mpi.run(2))).1), [(0, 1, 20)]);
    }
}

#[test]
fn large_counts_keep_all_their_bits() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::all().into_iter().filter(|mpi| !mpi.is_open_mpi) {
        sandbox.compile(&mpi, "whole_api.c", "");
        let (_, trace) = sandbox.record("", &format!("{} ./app large_counts", mpi.run(2)));
        assert_eq!(traffic(&trace), [(0, 1, 24)]);
        assert_eq!(
            ["MPI_Bcast", "MPI_Alltoallv"].map(|name| trace.calls_to(name)[0].bytes),
            [(1 << 32) + 5, 16]
        );
    }
}
