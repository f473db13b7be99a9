//! The rule of `docs/outputs.md`, for every command that writes.

use std::fs;

use rankscope_tests::{Mpi, Sandbox, wait_until};
use rankscope_trace::Meta;

const PICTURES: [&str; 5] = [
    "rankscope fit times.csv --plot",
    "rankscope view trace --export",
    "rankscope predict trace --machine m.toml --plot",
    "rankscope schedule --nodes 8 --jobs 20 --gantt",
    "rankscope schedule --nodes 8 --jobs 20 --load-map",
];
/// Of every file, so that a change anywhere shows.
const CHECKSUMS: &str = "find * -type f -exec cksum {} + | sort";

/// With `trace`, its exports `in.prv` and `archive`, `times.csv` and `m.toml`.
fn with_inputs() -> Sandbox {
    let sandbox = Sandbox::sharing();
    sandbox.compile(&Mpi::OPEN_MPI, "basics.c", "");
    sandbox.record("", &format!("{} ./app ring 20", Mpi::OPEN_MPI.run(2)));
    sandbox.run(
        "rankscope export trace --to paraver -o in.prv; rankscope export trace --to otf2 -o archive
         printf 'bytes,us\\n0,2\\n4000,6\\n64000,66\\n' > times.csv; echo 'cpu_speed = 2.0' > m.toml",
    );
    sandbox
}

#[track_caller]
fn refuse_all_and_change_nothing(sandbox: &Sandbox, commands: &[&str], cause: &str) {
    let before = sandbox.run(CHECKSUMS).stdout;
    commands.iter().for_each(|command| sandbox.refuse(&format!("rankscope {command}"), cause));
    assert_eq!(sandbox.run(CHECKSUMS).stdout, before);
}

#[test]
fn our_own_pictures_are_replaced_and_others_need_force() {
    let sandbox = with_inputs();
    let sweep = format!("{} sweep --keys 1k --repeats 1 --plot", Mpi::OPEN_MPI.workloads(1));
    for command in PICTURES.into_iter().chain([sweep.as_str()]) {
        for (name, theirs) in [
            (
                "x.svg",
                "echo '<svg width=\"9\" xmlns=\"http://www.w3.org/2000/svg\">\n</svg>' > x.svg",
            ),
            (
                "x.png",
                "python3 -c 'from PIL import Image; Image.new(\"RGB\", (3000, 1300)).save(\"x.png\")'",
            ),
        ] {
            sandbox.run(&format!("{theirs} && cp {name} theirs"));
            let refused = sandbox.attempt(&format!("{command} {name}"));
            assert!(refused.status == 2 && refused.stderr.contains("--force"), "{refused:?}");
            sandbox.run(&format!(
                "cmp {name} theirs; {command} {name} --force; echo stale >> {name}
                 {command} {name}; if grep -q stale {name}; then exit 1; fi"
            ));
        }
    }
}

#[test]
fn the_first_releases_unmarked_pictures_are_known() {
    // The folder has the first bytes of each.
    let sandbox = Sandbox::sharing();
    sandbox.run(
        "cp $PROJECT/tests/pictures/*.{svg,png} .; for name in *.svg *.png; do
           rankscope schedule --nodes 8 --jobs 20 --gantt $name; grep -q rankscope $name; done",
    );
}

#[test]
fn an_input_is_never_replaced_under_any_name() {
    let sandbox = with_inputs();
    sandbox.run(
        "ln -s in.prv link; ln in.row hard; ln trace/calls/part-*0.parquet table.svg; mkdir sub
         for name in times.csv m.toml; do ln -s $name $name.svg; done
         rankscope view trace --keys $'vview.json\\n' --export first.svg; ln view.json view.svg",
    );
    let commands = [
        "report in.prv -o in.prv --force",
        "report in.prv -o link --force",
        "report link -o sub/../in.prv --force",
        "report in.prv -o in.pcf --force",
        "report in.prv -o hard --force",
        "report archive -o archive/traces/0.evt --force",
        "report trace -o trace/meta.json --force",
        "export in.prv --to paraver -o in --force",
        "view trace --export table.svg --force",
        "view trace --view view.json --export view.svg --force",
        "fit times.csv --plot times.csv.svg --force",
        "predict trace --machine m.toml --plot m.toml.svg --force",
        "predict trace --ideal -o sub/../trace --force",
        "schedule --machine m.toml --nodes 8 --gantt m.toml.svg --force",
    ];
    refuse_all_and_change_nothing(&sandbox, &commands, "is an input");

    let sort = format!("{} sort --input keys", Mpi::OPEN_MPI.workloads(2));
    sandbox.run("echo 2 1 > keys; echo mine > sorted");
    assert_eq!(sandbox.attempt(&format!("{sort} --output ./keys --force")).status, 2);
    sandbox.run(&format!("{sort} --output sorted --force"));
    assert_eq!([sandbox.read("keys"), sandbox.read("sorted")], ["2 1\n", "1\n2\n"]);
}

#[test]
fn a_recorded_trace_is_never_replaced_or_written_into() {
    let sandbox = with_inputs();
    sandbox.run(&format!(
        "cp -r trace bare; rm -r bare/raw; cp -r bare damaged; truncate -s 400 damaged/meta.json
         rankscope simulate --machine m.toml -o simulated -- {} ./app ring 5; ln -s bare/meta.json link.svg",
        Mpi::OPEN_MPI.run(2)
    ));
    for dir in ["trace", "bare", "damaged", "simulated"] {
        let import = format!("import in.prv -o {dir} --force");
        let predict = format!("predict in.prv --ideal -o {dir} --force");
        refuse_all_and_change_nothing(&sandbox, &[&import, &predict], "recorded trace");
    }
    let commands =
        ["predict trace --ideal -o bare --force", "predict trace --ideal -o simulated --force"];
    refuse_all_and_change_nothing(&sandbox, &commands, "recorded trace");
    let commands = [
        "report in.prv -o bare/meta.json --force",
        "export in.prv --to perfetto -o bare/calls/more.parquet",
        "export in.prv --to csv -o trace/raw --force",
        "import in.prv -o trace/calls --force",
        "fit times.csv --plot link.svg --force",
    ];
    refuse_all_and_change_nothing(&sandbox, &commands, "belongs to the trace");
    sandbox.run("rankscope report trace -o trace/report.html");
}

#[test]
fn force_replaces_an_import_or_a_prediction_but_no_one_elses_files() {
    let sandbox = with_inputs();
    sandbox
        .run("rankscope import in.prv -o out && rankscope import in.prv -o out && touch out/notes");
    for command in ["predict trace --ideal", "predict archive --ideal", "import archive"] {
        sandbox.refuse(&format!("rankscope {command} -o out"), "--force");
        sandbox.run(&format!("rankscope {command} -o out --force"));
        assert_eq!(sandbox.open("out").warns("prediction"), command.starts_with("predict"));
    }
    assert!(sandbox.path("out/notes").exists());

    sandbox.run(
        "rankscope predict trace --ideal -o unmarked; mkdir theirs; echo {} > theirs/meta.json",
    );
    let dir = sandbox.path("unmarked");
    Meta { raw_fingerprint: String::new(), ..Meta::read(&dir).unwrap() }.write(&dir).unwrap();
    sandbox.run("rankscope predict trace --ideal -o unmarked --force");
    refuse_all_and_change_nothing(&sandbox, &["import in.prv -o theirs --force"], "meta.json");
    refuse_all_and_change_nothing(&sandbox, &["gather theirs trace/raw"], "would replace");
}

#[test]
fn refusals_come_before_the_work() {
    let sandbox = Sandbox::sharing();
    sandbox.run(
        "echo mine | tee mine.svg mine.html; printf '[package]\\nname = \"x\"\\n' > Cargo.toml",
    );
    let commands = [
        "report missing -o mine.html",
        "export missing --to perfetto -o mine.html",
        "view missing --export mine.svg",
        "fit missing --plot mine.svg",
        "predict missing --ideal --plot mine.svg",
    ];
    refuse_all_and_change_nothing(&sandbox, &commands, "it exists");
    let commands = ["fit missing --save Cargo.toml --force"];
    refuse_all_and_change_nothing(&sandbox, &commands, "no machine file");
    let commands =
        ["schedule --gantt a.svg --load-map ./a.svg", "fit missing --plot a.svg --save a.svg"];
    refuse_all_and_change_nothing(&sandbox, &commands, "two outputs");

    sandbox
        .run("rankscope man-pages man && rankscope man-pages man && echo mine > man/rankscope.1");
    refuse_all_and_change_nothing(&sandbox, &["man-pages man"], "--force");
}

#[test]
fn links_permissions_and_pipes_stay_what_they_are() {
    let sandbox = with_inputs();
    sandbox.run(
        "umask 022; ln -s real.html link.html; rankscope report trace -o link.html
         test $(stat -c %a real.html) = 644; chmod 640 real.html; rankscope report trace -o link.html
         test -L link.html; test $(stat -c %a real.html) = 640
         mkfifo pipe; cat pipe > piped & rankscope export trace --to perfetto -o pipe; wait; test -p pipe
         rankscope export trace --to perfetto -o plain; cmp plain piped
         rankscope report trace -o /dev/stdout > printed; cmp -n $(stat -c %s real.html) printed real.html",
    );
}

#[test]
fn a_failed_write_keeps_the_old_file() {
    let sandbox = with_inputs();
    sandbox.run("rankscope report trace -o r.html && rankscope fit times.csv --plot x.png");
    let before = sandbox.run(CHECKSUMS).stdout;
    for command in ["report trace -o r.html", "fit times.csv --plot x.png"] {
        sandbox.refuse(&format!("trap '' XFSZ; ulimit -f 4; rankscope {command}"), "cannot write");
    }
    assert_eq!(sandbox.run(CHECKSUMS).stdout, before);
    assert_eq!(sandbox.run("find . -name '.rankscope-*'").stdout, "");
}

#[test]
fn drafts_are_private_and_go_with_a_signal() {
    let sandbox = with_inputs();
    // Each command comes to wait for a pipe.
    sandbox.run("mkdir tmp; rm in.pcf archive/traces.def; mkfifo in.pcf archive/traces.def pipe");
    let drafts = || sandbox.attempt("find . -name '.rankscope-*' -printf '%m'").stdout;
    for command in [
        "summary in.prv",
        "summary archive",
        "import in.prv -o new",
        "export trace --to perfetto -o pipe",
    ] {
        for signal in [1, 2, 15] {
            let running = sandbox.start(&format!(
                "echo $$ > pid; TMPDIR=$PWD/tmp exec env --default-signal rankscope {command}"
            ));
            wait_until("there is a private draft", || drafts() == "700");
            sandbox.run(&format!("kill -{signal} $(cat pid)"));
            assert_eq!(running.wait().status, 128 + signal, "{command}");
            assert_eq!(drafts(), "", "{command}");
        }
    }
    assert!(!sandbox.path("new").exists());
    assert_eq!(fs::read_dir(sandbox.path(".cache/rankscope/imports")).unwrap().count(), 0);

    let running = sandbox.start(
        "echo $$ > pid; TMPDIR=$PWD/tmp exec nohup rankscope export trace --to perfetto -o pipe",
    );
    wait_until("there is a draft", || drafts() == "700");
    sandbox.run("kill -HUP $(cat pid); sleep 0.2; cat pipe > /dev/null");
    assert_eq!(running.wait().status, 0);
}

#[test]
fn the_cache_is_private_and_mends_itself() {
    let sandbox = with_inputs();
    let modes = "rankscope summary in.prv >&2; rankscope summary trace >&2
                 cd .cache/rankscope; stat -c %a . imports tables";
    for start in ["rm -r .cache", "chmod -R go+rX .cache"] {
        assert_eq!(sandbox.run(&format!("umask 022; {start}; {modes}")).stdout, "700\n700\n700\n");
    }
    sandbox.run("truncate -s 400 .cache/rankscope/imports/*/meta.json && rankscope summary in.prv");
}
