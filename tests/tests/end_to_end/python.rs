//! Python's functions and lines in call sites and samples.

use std::env;

use rankscope_tests::{Finished, Mpi, Recorded, Sandbox};
use rankscope_trace::rows::{Frame, FrameKind, Sample, SiteFrame, ThreadState};

const NOTE: &str = "have no Python functions";

fn listed(variable: &str) -> Option<Vec<String>> {
    Some(env::var(variable).ok()?.split_terminator(':').map(str::to_owned).collect())
}

/// By default, the one of `target/venv` with mpi4py's wheel, and the system's with its own mpi4py.
fn pythons() -> Vec<String> {
    let usual = || ["python3", "/usr/bin/python3"].map(str::to_owned).to_vec();
    listed("RANKSCOPE_TEST_PYTHONS").unwrap_or_else(usual)
}

fn record(python: &str, flags: &str, case: &str) -> (Finished, Recorded, Sandbox) {
    eprintln!("{python}");
    let sandbox = Sandbox::default();
    sandbox.run("cc -g -O1 -shared -fPIC -pthread -o call_back.so $PROGRAMS/call_back.c");
    let command = format!("env MPI4PY_MPIABI=openmpi {python} $PROGRAMS/frames.py {case}");
    let (run, trace) = sandbox.record(flags, &format!("{} {command}", Mpi::OPEN_MPI.run(1)));
    (run, trace, sandbox)
}

/// Each with its path, outermost frame first.
fn samples(trace: &Recorded) -> Vec<(Sample, Vec<Frame>)> {
    let frames = trace.table::<Frame>();
    let with_path = |sample: Sample| {
        let frame = |number: u32| frames[number as usize];
        let path =
            std::iter::successors(Some(frame(sample.frame)), |inner| inner.parent.map(frame));
        (sample, Vec::from_iter(path).into_iter().rev().collect())
    };
    trace.table().into_iter().map(with_path).collect()
}

/// Those of the test's own code.
fn functions(path: &[Frame]) -> String {
    let is_own = |frame: &&Frame| {
        let is_script = frame.kind == FrameKind::Python && frame.module.ends_with("/frames.py");
        is_script || frame.function == "call_back"
    };
    Vec::from_iter(path.iter().filter(is_own).map(|frame| frame.function.as_str())).join(" ")
}

#[test]
fn call_sites_are_the_interpreters_own_tracebacks() {
    for python in pythons() {
        let (run, trace, _sandbox) = record(&python, "", "sites");
        trace.assert_whole();
        let expected: Vec<Vec<String>> = serde_json::from_str(&run.stdout).unwrap();
        let calls = trace.calls_to("MPI_Barrier");
        assert_eq!((calls.len(), expected.len()), (779, 779));
        let describe = |frame: &SiteFrame| match (frame.function, frame.file, frame.line) {
            (Some(function), Some(file), Some(line)) if file == frame.module => {
                Some(format!("{function} {file}:{line}"))
            }
            (Some(function), ..) if function == "call_back" => Some(function.to_string()),
            _ => None,
        };
        for (call, expected) in calls.iter().zip(expected) {
            let stack = trace.stack(call);
            assert_eq!(Vec::from_iter(stack.iter().filter_map(describe)), expected);
            assert_eq!(describe(&stack[0]).as_ref(), expected.first());
            let is_interpreters = |name: &str| name.starts_with("_PyEval");
            assert!(!stack.iter().any(|frame| frame.function.is_some_and(|f| is_interpreters(&f))));
        }
        let start = trace.stack(&trace.calls_to("MPI_Init_thread")[0])[0];
        assert_eq!(start.location(), Recorded::line_with("frames.py", "from mpi4py import"));
    }
}

#[test]
fn samples_have_python_and_native_frames_in_their_order() {
    for python in pythons() {
        let (_, trace, _sandbox) = record(&python, "", "samples");
        let samples = samples(&trace);
        for (wanted, state, marker) in [
            ("<module> samples direct spin", ThreadState::Running, "# spin"),
            (
                "<module> samples through_c call_back called_back spin",
                ThreadState::Running,
                "# spin",
            ),
            ("threaded spin", ThreadState::Running, "# spin"),
            ("<module> samples nap", ThreadState::Blocked, "# nap"),
        ] {
            let line = Some(Recorded::line_with("frames.py", marker));
            let there = samples.iter().filter(|(sample, path)| {
                let innermost = path.iter().rfind(|frame| frame.kind == FrameKind::Python);
                (sample.state, &*functions(path)) == (state, wanted)
                    && path[0].kind == FrameKind::Python
                    && innermost.unwrap().location() == line
            });
            let ms = there.map(|(sample, _)| sample.duration_ns).sum::<i64>() / 1_000_000;
            assert!((200..400).contains(&ms), "{ms} ms in {wanted}");
        }
    }
}

#[test]
fn samples_at_any_instruction_have_paths_that_exist() {
    let callees = ["", " leaf", " numbers", " numbers leaf", " fail", " fail leaf", " in_thread"];
    let through_c = [" through_c", " through_c call_back", " through_c call_back leaf"];
    for python in pythons() {
        let (_, trace, _sandbox) = record(&python, "--sample 10000", "churn");
        let main = samples(&trace).into_iter().filter(|(sample, _)| sample.thread == 0);
        let paths = Vec::from_iter(main.map(|(_, path)| functions(&path)));
        let is_churn = |path: &String| path.contains("churn");
        let [first, last] = [paths.iter().position(is_churn), paths.iter().rposition(is_churn)];
        let paths = &paths[first.unwrap()..last.unwrap()];
        // For a few instructions of each call from C, the interpreter's own links are half made.
        let exists = |path: &String| {
            let below = path.strip_prefix("<module> churn");
            below.is_some_and(|below| callees.contains(&below) || through_c.contains(&below))
        };
        let torn = Vec::from_iter(paths.iter().filter(|path| is_churn(path) && !exists(path)));
        assert!(torn.len() <= 2 + paths.len() / 1000, "{torn:?}");
        let lost = paths.iter().filter(|path| !is_churn(path)).count();
        eprintln!("{lost} of {} samples have no Python frames", paths.len());
        assert!(paths.len() > 50 && lost <= 2 + paths.len() / 50, "{lost} of {}", paths.len());
    }
}

#[test]
fn an_unknown_python_gets_native_frames_and_one_note() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.run("echo 'long Py_Version = 0x036300f0; void Py_GetVersion(void) {}' > future.c");
    sandbox.compile(&mpi, "same.c", "future.c -rdynamic");
    let (_, trace) = sandbox.record("", &format!("{} ./app", mpi.run(2)));
    assert!(trace.warns("Python 3.99") && trace.warns(NOTE) && trace.meta().warnings.len() == 1);
    assert_eq!(trace.stack(&trace.calls_to("MPI_Gatherv")[0])[0].function.unwrap(), "main");
    // Each of the others waits to have the machine for itself.
    drop(sandbox);

    for python in listed("RANKSCOPE_TEST_UNSUPPORTED_PYTHONS").unwrap_or_default() {
        let (_, trace, _sandbox) = record(&python, "", "sites");
        assert!(trace.warns(NOTE) && trace.meta().warnings.len() == 1);
        assert!(trace.stack(&trace.calls_to("MPI_Barrier")[0])[0].module.contains("mpi4py"));
        assert!(trace.table::<Frame>().iter().all(|frame| frame.kind != FrameKind::Python));
    }
}
