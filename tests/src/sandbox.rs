use std::any::Any;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Mpi, Recorded};

const TIMEOUT_S: u32 = 180;

/// For root, for more ranks than cores, and for the system's compilers behind any wrapper.
const ENVIRONMENT: [(&str, &str); 16] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("UCX_TLS", "self,sm"),
    ("I_MPI_FABRICS", "shm"),
    ("OMPI_CC", "gcc"),
    ("OMPI_CXX", "g++"),
    ("OMPI_FC", "gfortran"),
    ("MPICH_CC", "gcc"),
    ("MPICH_CXX", "g++"),
    ("MPICH_FC", "gfortran"),
];

/// MPI jobs spin, so a test whose outcome depends on timing runs alone.
static MACHINE: RwLock<()> = RwLock::new(());

pub fn project_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate lies in the workspace")
}

/// The path of a built program.
pub fn built(name: &str) -> PathBuf {
    let path = env::current_exe()
        .expect("the test has a path")
        .ancestors()
        .nth(2)
        .expect("it lies in deps/")
        .join(name);
    assert!(
        path.exists(),
        "{} is missing: run scripts/test, or `cargo build --release --workspace` first",
        path.display()
    );
    path
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A scratch folder in which shell commands find the built programs on their `PATH`.
pub struct Sandbox {
    dir: TempDir,
    commands: AtomicU32,
    timeout_s: u32,
    _machine: Box<dyn Any>,
}

#[derive(Debug)]
pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn count_in_stderr(&self, text: &str) -> usize {
        self.stderr.matches(text).count()
    }

    /// For output whose order among ranks is not fixed.
    pub fn sorted_lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.stdout.lines().collect();
        lines.sort_unstable();
        lines
    }
}

pub struct Running {
    child: Child,
    outputs: [PathBuf; 2],
}

impl Running {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.outputs[0]).unwrap()).into_owned()
    }

    pub fn wait(mut self) -> Finished {
        let status = self.child.wait().unwrap();
        let status = status
            .code()
            .or(std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal))
            .unwrap();
        let stderr = String::from_utf8_lossy(&fs::read(&self.outputs[1]).unwrap()).into_owned();
        Finished { status, stdout: self.stdout(), stderr }
    }
}

/// A failed test leaves no job behind.
impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            let _ = self.child.wait();
        }
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::with_timeout(TIMEOUT_S)
    }
}

impl Sandbox {
    pub fn with_timeout(timeout_s: u32) -> Self {
        Self::holding(Box::new(MACHINE.write().unwrap_or_else(PoisonError::into_inner)), timeout_s)
    }

    /// For a test that others may slow down.
    pub fn sharing() -> Self {
        Self::holding(Box::new(MACHINE.read().unwrap_or_else(PoisonError::into_inner)), TIMEOUT_S)
    }

    fn holding(_machine: Box<dyn Any>, timeout_s: u32) -> Self {
        Self {
            dir: TempDir::with_prefix("rankscope-test-").unwrap(),
            commands: 0.into(),
            timeout_s,
            _machine,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    /// Starts a bash script, which stops at its first failure, under a timeout. `$PROGRAMS` is the
    /// folder of the test programs.
    pub fn start(&self, script: &str) -> Running {
        let number = self.commands.fetch_add(1, Ordering::Relaxed);
        let outputs = ["out", "err"].map(|stream| self.path(&format!(".{number}.{stream}")));
        let first = [built("rankscope").with_file_name(""), project_dir().join("target/venv/bin")];
        let path = env::join_paths(
            first.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())),
        )
        .unwrap();
        let child = Command::new("timeout")
            .args(["-k", "10", &self.timeout_s.to_string(), "bash", "-ec", script])
            .current_dir(self.dir.path())
            .envs(ENVIRONMENT)
            .env("PATH", path)
            .env("PROGRAMS", project_dir().join("tests/programs"))
            .env("PROJECT", project_dir())
            .env("XDG_CACHE_HOME", self.path(".cache"))
            .env_remove("LD_LIBRARY_PATH")
            .stdin(Stdio::null())
            .stdout(File::create(&outputs[0]).unwrap())
            .stderr(File::create(&outputs[1]).unwrap())
            .spawn()
            .unwrap();
        Running { child, outputs }
    }

    pub fn attempt(&self, script: &str) -> Finished {
        let finished = self.start(script).wait();
        assert!(finished.status != 124, "timed out: {script}\n{}", finished.stderr);
        assert!(!finished.stderr.contains("panicked"), "{script}\n{}", finished.stderr);
        finished
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Finished {
        let finished = self.attempt(script);
        assert!(
            finished.status == 0,
            "status {} from: {script}\n{}\n{}",
            finished.status,
            finished.stdout,
            finished.stderr
        );
        finished
    }

    #[track_caller]
    pub fn json(&self, script: &str) -> Value {
        self.run(script).json()
    }

    /// Also returns its seconds, and its most memory in MiB.
    #[track_caller]
    pub fn measure(&self, command: &str) -> (Finished, [f64; 2]) {
        const MEASURE: &str = "python3 -c 'import resource, subprocess, sys, time
start = time.time()
subprocess.run(sys.argv[1:], check=True)
memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(time.time() - start, memory, file=open(\".measured\", \"w\"))'";
        let finished = self.run(&format!("sync; {MEASURE} {command}"));
        let numbers = Vec::from_iter(
            self.read(".measured").split_whitespace().map(|number| number.parse().unwrap()),
        );
        (finished, numbers.try_into().unwrap())
    }

    /// Asserts one error that names `cause` and a fix, and status 2.
    #[track_caller]
    pub fn refuse(&self, script: &str, cause: &str) {
        let finished = self.attempt(script);
        let clear = finished.count_in_stderr("rankscope: error:") == 1
            && finished.stderr.contains(cause)
            && finished.stderr.contains("fix:");
        assert!(finished.status == 2 && clear, "{script}: {finished:?}");
    }

    /// Compiles a test program, with debug information, into `./app`.
    #[track_caller]
    pub fn compile(&self, mpi: &Mpi, source: &str, flags: &str) {
        /// Many tests need the same program. Flags may name a sandbox's own files.
        static WITHOUT_FLAGS: Mutex<BTreeMap<String, Vec<u8>>> = Mutex::new(BTreeMap::new());
        let what = format!("{source} {flags} on {mpi:?}");
        eprintln!("{what}");
        let known = WITHOUT_FLAGS.lock().unwrap().get(&what).cloned();
        if let Some(program) = known {
            // A file that this process has just written may be too busy to run.
            fs::write(self.path(".app"), program).unwrap();
            self.run("install .app app; rm .app");
            return;
        }
        let compiler = match source.rsplit('.').next() {
            Some("F90") => "mpif90",
            Some("cpp") => "mpicxx",
            _ => "mpicc",
        };
        self.run(&format!(
            r#"{} -g -O1 -I"$PROJECT/interpose/include" -o app "$PROGRAMS/{source}" {flags} -fopenmp -lm"#,
            mpi.tool(compiler)
        ));
        if flags.is_empty() {
            WITHOUT_FLAGS.lock().unwrap().insert(what, fs::read(self.path("app")).unwrap());
        }
    }

    /// Records into `./trace`, and expects success.
    #[track_caller]
    pub fn record(&self, flags: &str, command: &str) -> (Finished, Recorded) {
        (
            self.run(&format!("rankscope record --force -o trace {flags} -- {command}")),
            self.open("trace"),
        )
    }

    /// Records one case of a test program on each MPI.
    pub fn each_case(source: &str, ranks: usize, case: &str, check: impl Fn(&Finished, &Recorded)) {
        let sandbox = Self::default();
        for mpi in Mpi::all() {
            sandbox.compile(&mpi, source, "");
            let (run, trace) = sandbox.record("", &format!("{} ./app {case}", mpi.run(ranks)));
            check(&run, &trace);
        }
    }

    #[track_caller]
    pub fn open(&self, dir: &str) -> Recorded {
        let summary = self.run(&format!("rankscope summary --json '{dir}'"));
        Recorded::load(&self.path(dir), &summary.stdout)
    }
}
