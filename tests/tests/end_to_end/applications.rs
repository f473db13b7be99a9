//! Packaged programs, unmodified, checked against independent tools.

use std::collections::BTreeMap;

use rankscope_tests::{LAMMPS_MELT, Mpi, Sandbox, bytes_below};
use serde_json::{Value, json};

fn thermodynamics(output: &str) -> Vec<&str> {
    let table = output.lines().skip_while(|line| !line.trim_start().starts_with("Step"));
    table.take_while(|line| !line.starts_with("Loop time")).collect()
}

#[test]
fn lammps_agrees_with_open_mpis_monitoring() {
    let sandbox = Sandbox::default();
    let lammps =
        |flags| format!("{} {flags} lmp -log none -in {LAMMPS_MELT}", Mpi::OPEN_MPI.run(4));
    let untraced = sandbox.run(&lammps(
        "--mca pml ob1,monitoring --mca pml_monitoring_enable 2 --mca pml_monitoring_enable_output 3 --mca pml_monitoring_filename mon",
    ));
    let (traced, trace) = sandbox.record("", &lammps(""));
    assert_eq!(thermodynamics(&untraced.stdout).len(), 7);
    assert_eq!(thermodynamics(&traced.stdout), thermodynamics(&untraced.stdout));
    trace.assert_whole();
    sandbox.check("trace").assert_kinds(&[]);

    let profiles: String = (0..4).map(|rank| sandbox.read(&format!("mon.{rank}.prof"))).collect();
    let pair = |line: &str| {
        let numbers: Vec<u64> =
            line.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        json!({"src": numbers[0], "dst": numbers[1], "bytes": numbers[2], "count": numbers[3]})
    };
    let monitored: Vec<_> =
        profiles.lines().filter_map(|line| line.strip_prefix("E\t")).map(pair).collect();
    assert_eq!(monitored.len(), 8);
    assert_eq!(trace.summary["pairs"], json!(monitored));

    let per_call =
        |suffix| bytes_below(&sandbox.path("trace"), suffix) as f64 / trace.calls.len() as f64;
    assert!(per_call(".rslog") <= 16.0, "{}", per_call(".rslog"));
}

#[test]
fn duckdb_and_pyarrow_agree_with_the_summary() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "traffic.c", "");
    let (_, trace) = sandbox.record("", &format!("{} ./app 7 100", Mpi::OPEN_MPI.run(4)));
    let read: Value =
        serde_json::from_str(&sandbox.run("python3 $PROGRAMS/read_tables.py trace").stdout)
            .unwrap();
    assert_eq!(read["pairs"], trace.summary["pairs"]);
    for key in ["count", "bytes", "unmatched"] {
        assert_eq!(read["messages"][key], trace.summary["messages"][key], "{key}");
    }
    let by_name = |result: &Value| -> BTreeMap<_, _> {
        let row = |row: &Value| {
            let ns = (row["time_s"].as_f64().unwrap() * 1e9).round();
            (row["name"].to_string(), (row["calls"].as_u64(), row["bytes"].as_u64(), ns))
        };
        result["functions"].as_array().unwrap().iter().map(row).collect()
    };
    assert_eq!(by_name(&read), by_name(&trace.summary));
    for (table, numbers, strings) in [
        ("calls", "rank thread call start_ns duration_ns count", "function"),
        ("messages", "src dst tag comm bytes send_ns recv_ns", ""),
        ("regions", "rank thread start_ns duration_ns", "name kind"),
        ("states", "rank thread time_ns value", "source name"),
    ] {
        for (columns, kind) in [(numbers, "int"), (strings, "string")] {
            for column in columns.split_whitespace() {
                let found = read["columns"][table][column].as_str();
                assert!(
                    found.is_some_and(|found| found.starts_with(kind)),
                    "{table}.{column}: {found:?}"
                );
            }
        }
    }
}

#[test]
fn gromacs_leaves_no_message_unmatched() {
    let sandbox = Sandbox::default();
    sandbox.run(
        r#"gmx -quiet solvate -cs spc216 -box 4 -o water.gro > solvate.log 2>&1
        printf '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n[system]\nwater\n[molecules]\nSOL %d\n' \
            "$(grep -c OW water.gro)" > water.top
        printf 'nsteps = 60\ndt = 0.001\ncoulombtype = PME\ngen-vel = yes\n' > water.mdp
        gmx -quiet grompp -f water.mdp -c water.gro -p water.top -o water.tpr -maxwarn 2"#,
    );
    let (_, trace) = sandbox.record(
        "",
        &format!("{} gmx_mpi mdrun -s water.tpr -ntomp 1 -npme 1 -notunepme", Mpi::OPEN_MPI.run(4)),
    );
    trace.assert_whole();
    assert!(trace.messages.len() > 500);
}
