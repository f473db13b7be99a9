//! Secrets on a command line or in a URL reach no file of ours, and no screen.

use rankscope_tests::{Mpi, Sandbox};
use rankscope_trace::rows::Object;
use rankscope_trace::{Meta, Row};

const SECRET: &str = "hunter2";
const SHOW_EVERYWHERE: &str = "rm -rf shown; mkdir shown
    rankscope summary trace > shown/text; rankscope summary trace --json > shown/json
    rankscope report trace -o shown/report.html
    for format in paraver otf2 perfetto csv; do rankscope export trace --to $format -o shown/$format; done
    rankscope predict trace --ideal -o shown/predicted";

#[track_caller]
fn assert_no_secret(sandbox: &Sandbox, folder: &str) {
    let found = sandbox.attempt(&format!("grep -rl {SECRET} {folder}"));
    assert_eq!((found.status, found.stdout.as_str()), (1, ""));
}

#[test]
fn secrets_are_masked_before_they_are_stored() {
    let sandbox = Sandbox::sharing();
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "basics.c", "");
        let (run, trace) = sandbox.record(
            "",
            &format!(
                "{} ./app ring 3 --password={SECRET} --keys 1000 -token 'a {SECRET}' \
                 https://ada:{SECRET}@example.org/in --passes 3",
                mpi.run(2)
            ),
        );
        let masked = "./app ring 3 --password=*** --keys 1000 -token *** \
                      https://ada:***@example.org/in --passes 3";
        assert_eq!(trace.meta().programs, [masked]);
        assert!(!run.stderr.contains(SECRET));
        assert_no_secret(&sandbox, "trace");
    }
}

#[test]
fn a_description_is_written_without_secrets() {
    let sandbox = Sandbox::sharing();
    let programs = vec![format!("./app API_KEY={SECRET}")];
    Meta { programs, ..Meta::default() }.write(&sandbox.path("")).unwrap();
    assert!(sandbox.read("meta.json").contains("./app API_KEY=***"));
}

#[test]
fn an_older_traces_file_names_lose_their_credentials() {
    let sandbox = Sandbox::sharing();
    let table = Object::TABLE;
    sandbox.run(&format!(
        r#"cp -r $PROJECT/tests/traces/format-1 trace; rm -r trace/raw trace/{table}/*
        sed -i 's/"{table}": [0-9]*/"{table}": 1/' trace/meta.json
        python3 -c 'import pyarrow as a, pyarrow.parquet as p
number = a.array([0], a.int32())
row = dict(object=number, kind=["file"], comm=number, name=["s3://ada:{SECRET}@bucket/out"])
p.write_table(a.table(row), "trace/{table}/part-0.parquet", compression="none")'
        rankscope export trace --to csv -o shown"#
    ));
    assert!(sandbox.read("shown/objects.csv").contains("s3://ada:***@bucket/out"));
}

#[test]
fn an_older_traces_secrets_are_not_shown() {
    let sandbox = Sandbox::sharing();
    sandbox.run(&format!(
        "cp -r $PROJECT/tests/traces/format-1 trace; rm -r trace/raw
         sed -i 's|./app ring 300|./app --password {SECRET} -n 4|' trace/meta.json; grep -q {SECRET} trace/meta.json"
    ));
    sandbox.run(SHOW_EVERYWHERE);
    assert_no_secret(&sandbox, "shown");
    assert!(sandbox.read("shown/text").contains("./app --password *** -n 4"));
}
