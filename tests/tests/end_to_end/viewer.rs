//! The viewer in a real terminal.

use rankscope_tests::{Mpi, Sandbox, wait_until};

struct Tmux<'a>(&'a Sandbox);

impl<'a> Tmux<'a> {
    fn start(sandbox: &'a Sandbox, width: u32, height: u32) -> Self {
        let tmux = Self(sandbox);
        tmux.run(&format!("-f /dev/null -u new -d -x {width} -y {height} env PS1=ready: sh"));
        tmux.wait_for("ready:");
        tmux
    }

    fn run(&self, command: &str) -> String {
        self.0.run(&format!("tmux -S socket {command}")).stdout
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        wait_until(&format!("the screen shows `{text}`"), || {
            self.run("capture-pane -pJ").contains(text)
        });
    }

    #[track_caller]
    fn press(&self, keys: &str, expected: &str) {
        self.run(&format!("send-keys {keys}"));
        self.wait_for(expected);
    }

    fn view(&self, trace: &str) {
        self.run(&format!(r#"send-keys 'trap : INT; clear; stty -g > before; sh -c "echo \$\$ > pid; exec rankscope view {trace}"; s=$?; stty -g > after; echo ended $s' Enter"#));
    }

    #[track_caller]
    fn assert_restored(&self, status: i32) {
        self.wait_for(&format!("ended {status}"));
        assert_eq!(self.0.read("before"), self.0.read("after"));
        assert_eq!(
            self.run("display -p '#{alternate_on} #{cursor_flag} #{mouse_any_flag}'"),
            "0 1 0\n"
        );
        self.run("send-keys clear Enter");
        wait_until("the screen is clear", || !self.run("capture-pane -p").contains("ended"));
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.0.attempt("tmux -S socket kill-server");
    }
}

fn with_sort_trace() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.record("", &format!("{} rankscope-workloads sort --keys 400000", Mpi::OPEN_MPI.run(4)));
    sandbox
}

#[test]
fn every_screen_works_in_a_small_and_a_large_terminal() {
    let sandbox = with_sort_trace();
    for (width, height) in [(80, 24), (200, 50)] {
        let tmux = Tmux::start(&sandbox, width, height);
        tmux.view("trace");
        tmux.wait_for("rank 0 at ");
        tmux.press("Down", "rank 1 at ");
        tmux.press("n z", "duration");
        tmux.press("2", "Profile by function");
        tmux.wait_for("Of MPI");
        tmux.press("3", "Bytes sent");
        tmux.press("?", "Keys: every screen");
        tmux.run("send-keys q");
        tmux.assert_restored(0);
    }
}

#[test]
fn an_investigation_leads_from_the_finding_to_the_line_and_a_picture() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "delays.c", "");
    sandbox.record("", &format!("{} ./app chain", Mpi::OPEN_MPI.run(4)));
    let tmux = Tmux::start(&sandbox, 80, 24);
    tmux.view("trace");
    tmux.wait_for("rank 0 at ");
    tmux.press("5", "Load imbalance");
    tmux.press("Enter", "Waits caused by");
    tmux.wait_for("─ rank 3 at ");
    tmux.press("S", "/* chain: cause */");
    tmux.press("S g", "held up by rank 3");
    tmux.press("o", "─ rank 1 at ");
    tmux.press("x", "critical path");
    tmux.press("e Enter", "Wrote timeline-1.png");
    tmux.press("v Enter", "Saved view-1.json");
    // A click on the second tab, as the terminal reports it.
    tmux.press("-l $'\\e[<0;28;1M\\e[<0;28;1m'", "Profile by function");
    for size in ["-x 1 -y 1", "-x 7 -y 3", "-x 80 -y 24"] {
        tmux.run(&format!("resize-window {size}"));
    }
    tmux.press("1", "Waits caused by");
    tmux.run("send-keys q");
    tmux.assert_restored(0);
    sandbox.run("rankscope view trace --view view-1.json --export again.png && cmp again.png timeline-1.png");
    sandbox.run("rankscope view trace trace --keys Cx --export two.svg && python3 -c 'import xml.dom.minidom as m; m.parse(\"two.svg\")'");
    sandbox.refuse("rankscope view trace --view trace/meta.json --export x.png", "rankscope_view");
}

#[test]
fn a_deadlock_leads_to_its_line() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "faults.c", "");
    sandbox.watch(&format!("{} ./app ring", Mpi::OPEN_MPI.run(4)));
    let tmux = Tmux::start(&sandbox, 80, 24);
    tmux.view("trace");
    tmux.wait_for("rank 0 at ");
    tmux.press("5", "Ranks 1-3 wait for each other");
    tmux.press("Enter S", "/* ring */");
    tmux.run("send-keys q");
    tmux.assert_restored(0);
}

#[test]
fn a_running_job_is_followed_to_its_end() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "delays.c", "");
    let job = sandbox
        .start(&format!("rankscope record -o trace -- {} ./app on_signal", Mpi::OPEN_MPI.run(2)));
    wait_until("the job runs", || job.stdout().contains("ready"));
    let tmux = Tmux::start(&sandbox, 80, 24);
    tmux.view("trace");
    tmux.wait_for("Live");
    tmux.press("2", "MPI_Barrier");
    assert!(!tmux.run("capture-pane -p").contains("MPI_Allreduce"));
    sandbox.run("touch first");
    tmux.wait_for("MPI_Allreduce");
    sandbox.run("touch second");
    assert_eq!(job.wait().status, 0);
    wait_until("the banner has gone", || !tmux.run("capture-pane -p").contains("Live"));
    tmux.run("send-keys q");
    tmux.assert_restored(0);
}

#[test]
fn a_live_views_tables_are_private_and_go_however_it_ends() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "delays.c", "");
    let job = sandbox
        .start(&format!("rankscope record -o trace -- {} ./app on_signal", Mpi::OPEN_MPI.run(2)));
    wait_until("the job runs", || job.stdout().contains("ready"));
    let tmux = Tmux::start(&sandbox, 80, 24);
    tmux.run("send-keys 'mkdir tmp; export TMPDIR=$PWD/tmp' Enter");
    let modes = || sandbox.attempt("stat -c %a tmp/* | sort -u").stdout;
    for signal in [0, 1, 2, 15] {
        tmux.view("trace");
        tmux.wait_for("Live");
        wait_until("its folders are private", || modes() == "700\n");
        match signal {
            0 => tmux.run("send-keys q"),
            _ => sandbox.run(&format!("kill -{signal} $(cat pid)")).stdout,
        };
        tmux.assert_restored(if signal == 0 { 0 } else { 128 + signal });
        assert_eq!(modes(), "");
    }
    sandbox.run("touch first second");
    assert_eq!(job.wait().status, 0);
}

#[test]
fn the_terminal_is_restored_after_a_signal_or_an_error() {
    let sandbox = with_sort_trace();
    let tmux = Tmux::start(&sandbox, 80, 24);
    for signal in [1, 2, 15] {
        tmux.view("trace");
        tmux.wait_for("rank 0 at ");
        sandbox.run(&format!("kill -{signal} $(cat pid)"));
        tmux.assert_restored(128 + signal);
    }
    sandbox.run("rm -r trace/raw; for f in trace/calls/*; do dd if=/dev/zero of=$f bs=1 seek=4 count=400 conv=notrunc; done");
    tmux.view("trace");
    tmux.wait_for("damaged");
    tmux.assert_restored(2);
}
