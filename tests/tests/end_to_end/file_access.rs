//! File access through POSIX and stdio. `strace` says what the kernel got.

use std::collections::BTreeMap;
use std::fs;

use rankscope_tests::{LAMMPS_MELT, Mpi, Recorded, Sandbox};
use rankscope_trace::rows::{Io, IoOperation};

const FORTIFIED: &str = "-O2 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64";
const STRACE: &str = "strace -ff --seccomp-bpf -y -s 0 -o calls/of \
    -e trace=write,writev,pwrite64,pwritev,pwritev2,sendfile";

type Bytes = BTreeMap<String, u64>;

fn with_program(mpi: &Mpi, source: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::sharing();
    sandbox.run("mkdir data");
    sandbox.compile(mpi, source, flags);
    sandbox
}

fn record_case(flags: &str, case: &str) -> (Sandbox, Recorded) {
    let sandbox = with_program(&Mpi::MPICH, "files.c", FORTIFIED);
    let trace = sandbox.record(flags, &format!("{} ./app {case}", Mpi::MPICH.run(1))).1;
    (sandbox, trace)
}

/// A path below `data/` without its start, and any other in full.
fn short(path: &str) -> &str {
    path.rsplit_once("/data/").map_or(path, |(_, name)| name)
}

fn rows(trace: &Recorded, operation: IoOperation, name: &str) -> Vec<Io> {
    let is_wanted = |row: &Io| row.operation == operation && short(row.path.as_str()) == name;
    trace.table().into_iter().filter(is_wanted).collect()
}

fn written(trace: &Recorded) -> Bytes {
    let mut bytes = Bytes::new();
    for row in trace.table::<Io>().iter().filter(|row| row.operation == IoOperation::Write) {
        *bytes.entry(short(row.path.as_str()).to_owned()).or_default() += row.bytes;
    }
    bytes
}

fn bytes<const N: usize>(files: [(&str, u64); N]) -> Bytes {
    files.into_iter().map(|(name, bytes)| (name.to_owned(), bytes)).collect()
}

/// The command must write exactly `files` files, all below `data/`.
#[track_caller]
fn assert_as_strace(sandbox: &Sandbox, launcher: &str, command: &str, files: usize) -> Recorded {
    sandbox.run("rm -rf calls; mkdir calls");
    let trace = sandbox.record("", &format!("{launcher} {STRACE} sh -c '{command}'")).1;
    let mut expected = Bytes::new();
    for calls in fs::read_dir(sandbox.path("calls")).unwrap() {
        // Such as `write(3</tmp/x/data/name>, ""..., 12) = 12`.
        for line in fs::read_to_string(calls.unwrap().path()).unwrap().lines() {
            let path = line.split(['<', '>']).nth(1).filter(|path| path.contains("/data/"));
            let result = line.rsplit_once("= ").and_then(|(_, bytes)| bytes.parse::<u64>().ok());
            if let Some((path, bytes)) = path.zip(result) {
                *expected.entry(short(path).to_owned()).or_default() += bytes;
            }
        }
    }
    assert_eq!(expected.len(), files, "{expected:?}");
    assert_eq!(written(&trace), expected);
    trace
}

#[test]
fn c_programs_write_what_strace_sees() {
    for (mpi, flags) in [(Mpi::OPEN_MPI, FORTIFIED), (Mpi::MPICH, "-O0")] {
        let sandbox = with_program(&mpi, "files.c", flags);
        let command = "OPEN_EARLY=1 ./app every_way > data/first_stdout";
        sandbox.run(&format!("{} sh -c '{command}'; mv data untraced; mkdir data", mpi.run(1)));
        assert_as_strace(&sandbox, &mpi.run(1), command, 8).assert_whole();
        sandbox.run("diff -r data untraced");
    }
}

#[test]
fn cpp_and_fortran_programs_write_what_strace_sees() {
    for source in ["files.cpp", "files.F90"] {
        let sandbox = with_program(&Mpi::OPEN_MPI, source, "-O2");
        assert_as_strace(&sandbox, &Mpi::OPEN_MPI.run(1), "./app > data/stdout", 3).assert_whole();
    }
}

#[test]
fn python_hdf5_and_lammps_write_what_strace_sees() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.run(&format!(
        "mkdir data; sed 's|^run.*|dump all all atom 10 data/dump\\nrun 30\\nwrite_restart data/restart|' {LAMMPS_MELT} > in"
    ));
    assert_as_strace(&sandbox, &mpi.run(1), "/usr/bin/python3 -B $PROGRAMS/files.py", 3);
    assert_as_strace(&sandbox, &mpi.run(2), "lmp -in in -log data/log -screen none", 3);
}

#[test]
fn every_way_of_reading_adds_up_to_the_file() {
    let (sandbox, trace) = record_case("", "reading");
    let mut reads = rows(&trace, IoOperation::Read, "lines");
    let last = reads.pop().unwrap();
    assert_eq!((last.bytes, last.count, last.offset, last.span_ns), (100_000, 1, Some(12), None));
    let size = sandbox.read("data/lines").len() as u64;
    assert_eq!(reads.iter().map(|row| row.bytes).sum::<u64>(), size);
    assert_eq!(reads[0].offset, Some(0));
}

#[test]
fn a_descriptor_counts_only_for_the_file_that_it_has_at_the_time() {
    let (_sandbox, trace) = record_case("", "reused_numbers");
    assert_eq!(written(&trace), bytes([("first", 1), ("second", 2), ("third", 4), ("parent", 8)]));
    assert!(trace.table::<Io>().iter().all(|row| row.path.as_str().contains("/data/")));
}

#[test]
fn small_operations_are_folded_between_two_calls() {
    let (_sandbox, trace) = record_case("", "folds");
    let (small, mut position) = (rows(&trace, IoOperation::Write, "text"), 0);
    assert!((10..1000).contains(&small.len()), "{}", small.len());
    for row in &small {
        assert_eq!((row.offset, row.bytes), (Some(position), 5 * row.count));
        position += row.bytes;
        assert!(row.start_ns + row.duration_ns <= row.end_ns() && !row.in_mpi);
        let is_apart = |start_ns, end_ns| row.end_ns() <= start_ns || end_ns <= row.start_ns;
        assert!(
            trace
                .calls
                .iter()
                .all(|call| is_apart(call.start_ns, call.start_ns + call.duration_ns.unwrap()))
        );
    }
    assert_eq!(position, 1_000_000);
    let mut path = trace.sites.iter().filter(|frame| Some(frame.site) == small[0].site);
    let line = Recorded::line_with("files.c", "// small");
    assert!(path.any(|frame| frame.line.is_some_and(|number| line == format!("files.c:{number}"))));
    let large = rows(&trace, IoOperation::Write, "blocks");
    assert!(large.iter().map(|row| row.offset).eq((0..20).map(|block| Some(block * 100_000))));
}

#[test]
fn of_mpis_own_access_only_mpi_io_counts() {
    for mpi in Mpi::all() {
        let sandbox = with_program(&mpi, "files.c", "");
        let trace = sandbox.record("", &format!("{} ./app through_mpi", mpi.run(2))).1;
        assert_eq!(written(&trace)["shared"], 2 << 18);
        for row in trace.table::<Io>() {
            let calls = trace.calls_of(row.rank.0);
            let call = calls.iter().rfind(|call| call.start_ns <= row.start_ns).unwrap();
            assert!(row.in_mpi && call.function.starts_with("MPI_File_"), "{row:?}");
            assert!(row.end_ns() <= call.start_ns + call.duration_ns.unwrap(), "{row:?}");
        }
    }
}

#[test]
fn a_pause_and_no_io_leave_access_out() {
    assert_eq!(written(&record_case("", "paused").1), bytes([("paused", 3)]));
    assert_eq!(record_case("--no-io", "paused").1.table::<Io>(), []);
}

#[test]
fn a_kill_loses_no_folded_operation() {
    let sandbox = with_program(&Mpi::MPICH, "files.c", "");
    sandbox.attempt(&format!("rankscope record -o trace -- {} ./app killed", Mpi::MPICH.run(1)));
    assert_eq!(written(&sandbox.open("trace")), bytes([("killed", 3000)]));
}

#[test]
fn totals_keep_the_sums_and_limits_a_part() {
    let writes = rows(&record_case("--profile", "long_run").1, IoOperation::Write, "long");
    assert!(matches!(writes[..], [Io { count: 40_000, bytes: 80_000, duration_ns: 1.., .. }]));
    for (keep, offset) in [("first", 0), ("latest", 79_998)] {
        let (_sandbox, trace) = record_case(&format!("--limit 256K --keep {keep}"), "long_run");
        let writes = rows(&trace, IoOperation::Write, "long");
        assert!(writes.len() < 40_000 && writes.iter().any(|row| row.offset == Some(offset)));
    }
}

#[test]
fn files_beyond_the_room_for_names_count_as_one() {
    let (_sandbox, trace) = record_case("--limit 256K", "many_files");
    let files = written(&trace);
    assert_eq!((files.values().sum::<u64>(), files["0"]), (1000, 1));
    assert!(files["(other files)"] > 500 && trace.warns("(other files)"));
}

#[test]
fn threads_that_only_write_get_no_row_of_their_own() {
    for flags in ["", "--profile"] {
        let (_sandbox, trace) = record_case(flags, "helpers");
        assert_eq!(written(&trace), bytes([("lines", 8 * 20_000 * 6)]));
        assert_eq!((trace.meta().ranks[0].threads, &trace.meta().warnings[..]), (1, &[][..]));
    }
}

#[test]
fn errors_cancellation_and_signals_stay_the_programs() {
    for flags in [FORTIFIED, "-fsanitize=address"] {
        let (mpi, options) = (Mpi::OPEN_MPI, "ASAN_OPTIONS=detect_leaks=0:intercept_strlen=0");
        let sandbox = with_program(&mpi, "files.c", flags);
        let (run, trace) =
            sandbox.record("", &format!("{} env {options} ./app as_a_guest", mpi.run(1)));
        assert_eq!(run.stdout.matches(": 1\n").count(), 6, "{}", run.stdout);
        assert_eq!(written(&trace)["file"], 1001);
        assert_eq!(rows(&trace, IoOperation::Metadata, "(missing files)").len(), 1);
        assert_eq!(sandbox.attempt("grep -rq no-such-name trace").status, 1);
    }
}

#[test]
fn a_librarys_own_functions_and_absent_ones_stay_as_they_are() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::MPICH);
    sandbox.compile(&mpi, "own_names.c", "-DLIBRARY -shared -fPIC -o libown.so");
    sandbox.compile(&mpi, "own_names.c", "-L. -lown -Wl,-rpath,$PWD");
    let command = format!("{} ./app", mpi.run(1));
    let untraced = sandbox.run(&command).stdout;
    assert!(untraced.starts_with("9 3 0\n"));
    assert_eq!(sandbox.record("", &command).0.stdout, untraced);
}
