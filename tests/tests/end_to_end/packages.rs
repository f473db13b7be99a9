//! The wheel, and the Python module in it.

use std::fs;

use rankscope_tests::{Mpi, Recorded, Sandbox};

use crate::manual::blocks;

/// Unpacks the wheel's module beside the sandbox's scripts.
fn with_module() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.run(
        "wheel=$($PROJECT/scripts/wheel $(command -v rankscope) .)
         python3 -m pip install --quiet --no-deps --no-index --target . $wheel
         cp $PROGRAMS/uneven.py .",
    );
    sandbox
}

/// `bin` has rankscope, and `job` runs `uneven.py` on two ranks.
pub fn assert_finds_the_python_line(sandbox: &Sandbox, bin: &str, job: &str) {
    sandbox.run(&format!("{bin}/rankscope record --force -o trace -- {job}"));
    let finding = &sandbox.json(&format!("{bin}/rankscope analyze --json trace"))["findings"][0];
    let line = Recorded::line_with("uneven.py", "the uneven line");
    assert!(finding["kind"] == "imbalance" && finding["region"] == "solve", "{finding}");
    assert!(finding["line"].as_str().unwrap().ends_with(&line), "{finding}");
}

#[test]
fn the_wheel_traces_regions_and_runs_the_manuals_examples() {
    let sandbox = with_module();
    let job = format!("{} python3 uneven.py", Mpi::OPEN_MPI.run(2));
    assert_finds_the_python_line(&sandbox, "bin", &job);
    let regions = &sandbox.open("trace").summary["regions"];
    let halo = regions.as_array().unwrap().iter().find(|row| row["name"] == "halo").unwrap();
    assert_eq!(halo["count"], 20);

    let checks = r#"
assert set(calls.function) >= {"MPI_Barrier"} and len(calls) == len(lazy.collect()) == len(parts)
from xml.etree import ElementTree
def words(picture): return "".join("".join(ElementTree.fromstring(picture._repr_svg_()).itertext()).split())
assert "solve" in words(trace.flame_graph(ranks=[0, 1])) and "Flamegraph" not in words(trace.timeline())
assert rankscope.region("untraced")(len) is len
try:
    rankscope.open("nowhere")
    raise SystemExit("no error")
except rankscope.Error as error:
    assert "fix:" in str(error)
"#;
    fs::write(sandbox.path("manual.py"), blocks("docs/python.md", "python").concat() + checks)
        .unwrap();
    sandbox.run("python3 -W error::UserWarning manual.py");
}
