//! `rankscope instrument`, and the data races that its programs find.

use rankscope_tests::{Mpi, Recorded, Sandbox};
use rankscope_trace::{DataRace, Trace};

const TIMEOUT_S: u32 = 60;

fn instrument(sandbox: &Sandbox, compiler: &str, source: &str) {
    eprintln!("{source} with {compiler}");
    // Variables must come before the prefix.
    let (variables, words): (Vec<_>, Vec<_>) =
        compiler.split(' ').partition(|word| word.contains('=') && !word.starts_with('-'));
    let (variables, compiler) = (variables.join(" "), words.join(" "));
    sandbox.run(&format!(
        "{variables} rankscope instrument {compiler} -g -O1 -fopenmp -o app $PROGRAMS/{source} -lm"
    ));
}

/// The output and the races of a run that must be complete and without warnings.
#[track_caller]
fn record(sandbox: &Sandbox, command: &str) -> (String, Vec<DataRace>) {
    let run = sandbox.run(&format!("rankscope record --force -o trace -- {command}"));
    let meta = Trace::open(&sandbox.path("trace")).unwrap().meta().clone();
    assert!(meta.complete && meta.warnings.is_empty(), "{command}: {:?}", meta.warnings);
    (run.stdout, meta.data_races.expect("the program is instrumented"))
}

/// Each race's lines, the lower first.
fn lines(races: &[DataRace]) -> Vec<[String; 2]> {
    races.iter().map(|race| sorted(race.accesses.clone().map(|access| access.site))).collect()
}

/// The lines marked `<name` and `name>`.
fn marked(source: &str, name: &str) -> [String; 2] {
    sorted(
        [format!("<{name}"), format!("{name}>")].map(|marker| Recorded::line_with(source, &marker)),
    )
}

fn sorted(mut pair: [String; 2]) -> [String; 2] {
    pair.sort();
    pair
}

/// The command is clean, and with `racy` has just the marked race, which is returned.
#[track_caller]
fn assert_only_racy_form_races(
    sandbox: &Sandbox,
    command: &str,
    source: &str,
    name: &str,
) -> DataRace {
    assert_eq!(record(sandbox, command).1, [], "{command}");
    let (_, mut races) = record(sandbox, &format!("{command} racy"));
    assert_eq!(lines(&races), [marked(source, name)], "{command} racy");
    assert!(races[0].first && races[0].rank == 0, "{races:?}");
    races.remove(0)
}

#[test]
fn openmp_orders_accesses_on_both_runtimes() {
    let sandbox = Sandbox::with_timeout(TIMEOUT_S);
    for compiler in ["gcc", "clang"] {
        instrument(&sandbox, compiler, "races.c");
        for case in ["barrier", "nested", "critical", "lock", "atomic", "task", "posix"] {
            assert_only_racy_form_races(&sandbox, &format!("./app {case}"), "races.c", case);
        }
        for (case, output) in
            [("reduction", "3000 1500249\n"), ("reuse", "999 55\n"), ("mixture", "1 39610\n")]
        {
            assert_eq!(record(&sandbox, &format!("./app {case}")), (output.into(), vec![]));
            assert_eq!(sandbox.run(&format!("./app {case}")).stdout, output, "without the tracer");
        }
        let (_, races) = record(&sandbox, "./app affected");
        assert_eq!(lines(&races), ["thousand", "affected"].map(|name| marked("races.c", name)));
        assert_eq!(
            [&races[0], &races[1]].map(|race| (race.count, race.first)),
            [(1000, true), (1, false)]
        );
    }
}

#[test]
fn a_program_without_mpi_is_rank_0_and_keeps_its_races_when_it_crashes() {
    let sandbox = Sandbox::with_timeout(TIMEOUT_S);
    instrument(&sandbox, "gcc", "races.c");
    let (_, trace) = sandbox.record("", "./app barrier racy");
    assert!(trace.summary["ranks"] == 1 && trace.summary["complete"] == true);
    let race = &trace.meta().data_races.as_ref().unwrap()[0];
    assert_eq!(race.accesses.each_ref().map(|access| access.is_write), [true, false]);

    let crashed =
        sandbox.attempt("ulimit -c 0; rankscope record --force -o trace -- ./app killed racy");
    let trace = sandbox.open("trace");
    assert!(crashed.status == 134 && !trace.meta().complete, "{crashed:?}");
    assert_eq!(lines(trace.meta().data_races.as_ref().unwrap()), [marked("races.c", "barrier")]);
}

#[test]
fn objects_and_shared_libraries_are_built_in_steps() {
    let sandbox = Sandbox::with_timeout(TIMEOUT_S);
    for compiler in ["gcc", "clang"] {
        let steps = sandbox.run(&format!(
            "cc='rankscope instrument {compiler} -Werror -fopenmp'
             $cc -O1 -fPIC -Dmain=run -c $PROGRAMS/races.c
             $cc -shared -Wl,--no-undefined races.o -o libraces.so
             echo 'int run(int, char **); int main(int n, char **v) {{ return run(n, v); }}' |
                 $cc -x c - -L. -lraces -Wl,-rpath,$PWD -o app"
        ));
        assert_eq!(steps.stderr, "");
        assert_only_racy_form_races(&sandbox, "./app barrier", "races.c", "barrier");
    }
}

#[test]
fn copies_count_even_if_the_compiler_knows_their_size() {
    let sandbox = Sandbox::with_timeout(TIMEOUT_S);
    for compiler in ["gcc", "clang"] {
        instrument(&sandbox, &format!("{compiler} -D_FORTIFY_SOURCE=2"), "races.c");
        assert_only_racy_form_races(&sandbox, "./app copies", "races.c", "copies");
    }
}

#[test]
fn cpp_threads_are_ordered_by_their_library() {
    let sandbox = Sandbox::with_timeout(TIMEOUT_S);
    instrument(&sandbox, "g++", "races.cpp");
    assert_only_racy_form_races(&sandbox, "./app", "races.cpp", "threads");
}

#[test]
fn messages_order_threads_and_pending_buffers_count_as_accessed() {
    let sandbox = Sandbox::with_timeout(TIMEOUT_S);
    for mpi in Mpi::all() {
        // One runtime with each MPI.
        instrument(&sandbox, &format!("MPICH_CC=clang {}", mpi.tool("mpicc")), "races_mpi.c");
        let case = |ranks, case: &str, marker| {
            let command = format!("{} ./app {case}", mpi.run(ranks));
            assert_only_racy_form_races(&sandbox, &command, "races_mpi.c", marker)
        };
        case(3, "relay", "relay");
        case(2, "communicators", "relay");
        case(2, "collective", "relay");
        let accesses = |race: DataRace| race.accesses.map(|access| (access.call, access.is_write));
        assert_eq!(
            accesses(case(2, "pending", "pending")),
            [(Some("MPI_Irecv".into()), true), (None, false)]
        );
        assert_eq!(
            accesses(case(2, "reduction", "reduction")),
            [(Some("MPI_Iallreduce".into()), false), (None, true)]
        );
        let (_, cautious) = sandbox.record("", &format!("{} ./app synchronous", mpi.run(2)));
        assert!(cautious.warns("without a label") && cautious.meta().data_races == Some(vec![]));

        // The labels are no part of the trace.
        let (_, trace) = sandbox.record("", &format!("{} ./app relay", mpi.run(3)));
        trace.assert_whole();
        assert_eq!(trace.messages.len(), 3);

        sandbox.run(&format!("{} -fopenmp -o plain $PROGRAMS/races_mpi.c", mpi.tool("mpicc")));
        let (_, mixed) =
            sandbox.record("", &format!("{} ./app relay : -n 2 ./plain relay", mpi.run(1)));
        assert!(mixed.meta().complete && mixed.warns("not every rank"));
        assert_eq!(mixed.meta().data_races, Some(vec![]));
    }
}

/// A label that a rank waits for in vain would leave a warning.
#[test]
fn correct_programs_keep_their_results_and_get_every_label() {
    let sandbox = Sandbox::with_timeout(TIMEOUT_S);
    for mpi in Mpi::all() {
        let compiler = format!("{} -I$PROJECT/interpose/include", mpi.tool("mpicc"));
        instrument(&sandbox, &compiler, "whole_api.c");
        for case in ["collectives", "one_sided"] {
            assert_eq!(record(&sandbox, &format!("{} ./app {case}", mpi.run(3))).1, []);
        }
        instrument(&sandbox, &compiler, "basics.c");
        // The size limit ends the recording, but not the labels.
        let ring = format!("{} ./app ring 20000", mpi.run(2));
        let (run, trace) = sandbox.record("--limit 256K", &ring);
        assert!(trace.warns("size limit"), "{:?}", trace.meta().warnings);
        assert_eq!(run.sorted_lines(), sandbox.run(&ring).sorted_lines());
    }
}

#[test]
fn fortran_finds_races_of_threads_and_of_buffers() {
    let sandbox = Sandbox::with_timeout(TIMEOUT_S);
    for mpi in Mpi::native() {
        instrument(&sandbox, &mpi.tool("mpif90"), "races.F90");
        assert_eq!(record(&sandbox, &format!("{} ./app", mpi.run(2))), ("24\n".into(), vec![]));
        let (_, races) = record(&sandbox, &format!("{} ./app racy", mpi.run(2)));
        assert_eq!(lines(&races), ["threads", "pending"].map(|name| marked("races.F90", name)));
    }
}

#[test]
fn what_cannot_be_instrumented_is_refused() {
    let sandbox = Sandbox::with_timeout(TIMEOUT_S);
    sandbox.refuse("rankscope instrument no-such-cc x.c", "no such program");
    sandbox.refuse("rankscope instrument true x.c", "neither GCC nor Clang");
    sandbox.refuse("rankscope instrument gcc -static x.c", "-static");
    sandbox.refuse("rankscope instrument gcc -fsanitize=undefined,address x.c", "sanitizer");
    assert_eq!(sandbox.attempt("rankscope instrument gcc missing.c").status, 1);
    assert!(sandbox.run("rankscope instrument gcc -v").stderr.contains("gcc version"));
}
