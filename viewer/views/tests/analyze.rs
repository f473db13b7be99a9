//! The words and shares in the text of `analyze` and `check`.

use rankscope_drafts::{MS, Script};
use rankscope_profile::Profile;
use rankscope_query::Window;
use rankscope_query::selection::{Scope, Selection};
use rankscope_trace::rows::{PendingKind, Region};
use rankscope_trace::{Meta, Trace, Warning};
use rankscope_views::{diagnosis, summary};
use rankscope_waits::diagnose;

/// With one space between words.
fn analyzed(trace: &Trace, default: fn(&Meta) -> Window) -> String {
    let scope = Scope::new(trace, &Selection::default(), default(trace.meta())).unwrap();
    let text = diagnosis::text(&diagnose(trace, &scope).unwrap().diagnosis, false);
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[track_caller]
fn assert_has(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "no `{phrase}` in\n{text}");
}

#[test]
fn threads_that_wait_at_once_have_no_more_than_all_of_the_time() {
    let mut script = Script::new(2, 100);
    script.draft.meta.ranks[0].threads = 3;
    for thread in 0..3 {
        let receive = script.call(0, "MPI_Recv", 0, 100);
        script.row(receive).thread = thread;
        let send = script.call(1, "MPI_Send", 80, 80);
        script.message(send, receive);
    }
    let text = analyzed(&script.write().1, Scope::run);
    assert_has(&text, "Per thread late sender 3 240 ms 60.0%");
}

#[test]
fn a_duration_other_than_the_summarys_is_explained() {
    let mut script = Script::new(1, 100);
    script.draft.meta.ranks[0].to_ns = 120 * MS;
    let (_dir, trace) = script.write();
    assert!(!analyzed(&trace, Scope::run).contains("summary"));
    let whole = analyzed(&trace, Scope::whole);
    assert_has(&whole, "100 ms, as `summary` says. This analysis covers 120 ms, with start-up");

    let mut script = Script::new(1, 100);
    script.draft.region((0, 0), (Region::TRACER, Region::PAUSED), 10 * MS, 15 * MS);
    let (_dir, trace) = script.write();
    let paused = analyzed(&trace, Scope::run);
    assert_has(&paused, "100 ms, as `summary` says. This analysis covers 95.0 ms");
    assert_has(
        &summary::text(&Profile::of(&trace).unwrap(), false),
        "100 ms; of the 95.0 ms traced",
    );
}

#[test]
fn only_a_start_up_and_a_shutdown_that_were_measured_are_shown() {
    let text = |warnings: &[Warning]| {
        let mut script = Script::unfinished(1, 100);
        (script.draft.meta.begin_ns, script.draft.meta.warnings) = (30 * MS, warnings.to_vec());
        script.call(0, "MPI_Init", 0, 30);
        analyzed(&script.write().1, Scope::run)
    };
    assert_has(&text(&[]), "Start-up 30.0 ms before MPI_Init returned Efficiency");
    assert!(!text(&[Warning::Predicted { machine: "m.toml".into() }]).contains("Start-up"));
}

#[test]
fn check_says_how_to_silence_a_library_but_not_the_program() {
    let text = |module: &str| {
        let mut script = Script::new(2, 100);
        let receive = script.call(1, "MPI_Irecv", 10, 10);
        script.pending(receive, PendingKind::Receive, 0);
        script.at_line(receive, 1);
        let frame = script.draft.sites.last_mut().unwrap();
        (frame.module, frame.offset, frame.file) = (module.into(), 0x40, None);
        let (_dir, trace) = script.write();
        let mut checked = rankscope_checks::check(&trace, 100).unwrap();
        let text = rankscope_views::check::text(&checked, false);
        checked.ignore(&["libblacs.so"]);
        assert_eq!(checked.problems.is_empty(), module.contains("blacs"));
        text
    };
    assert_has(&text("/lib/libblacs.so.2"), "libblacs.so, give its name to --ignore");
    assert!(text("/heat.solver").contains("leak") && !text("/heat.solver").contains("--ignore"));
}
