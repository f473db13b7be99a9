//! Runs a compiler with the thread sanitizer's instrumentation, and links the race detector in
//! place of the sanitizer's runtime.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use object::{Object, ObjectSymbol};

use crate::compiler::{self, Family, Product};
use crate::library::unpack_for_compiler;
use crate::programs::cannot_run;

const DETECTOR: &[u8] = include_bytes!(env!("RANKSCOPE_DETECTOR_OBJECT"));

/// Hides the flag from GCC's driver, which would link its own runtime. Copies that GCC expands
/// itself are not instrumented.
const GNU_SPECS: &str = "*cc1_options:\n\
    + -fsanitize=thread --param=tsan-instrument-func-entry-exit=0 -Wno-tsan \
    %{,c|,c++|,cpp-output|,c++-cpp-output:-fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset}\n";
const CLANG_FLAGS: [&str; 3] =
    ["-fsanitize=thread", "-fno-sanitize-link-runtime", "-fno-sanitize-thread-func-entry-exit"];
/// What instrumented libraries need of the program, even if it opens them later.
const EXPORTS: &str = "{ __tsan_*; __wrap_*; GOMP_*; __kmpc_*; omp_*; ompt_start_tool; };\n";

const STATIC: [&str; 4] = ["-static", "-static-pie", "-static-libstdc++", "-static-openmp"];
const RIVAL_SANITIZERS: [&str; 5] = ["address", "hwaddress", "leak", "memory", "thread"];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankscope instrument mpicc -g -fopenmp x.c -o x\n  \
                        rankscope record -- mpirun -n 4 ./x\n  rankscope check")]
pub struct Args {
    /// gcc, g++, gfortran, clang or an MPI wrapper of one, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER")]
    command: Vec<OsString>,
}

/// Returns only if the compiler could not take over the process.
pub fn run(args: &Args) -> Result<ExitCode> {
    let name = args.command[0].to_string_lossy();
    which::which(&args.command[0]).map_err(|_| cannot_run(&args.command[0], &"no such program"))?;
    let arguments = compiler::expanded(&args.command[1..]);
    arguments.iter().try_for_each(|flag| refuse_conflict(flag))?;
    let Some(family) = compiler::family(&args.command) else {
        bail!(
            "{name}: it is neither GCC nor Clang\n\
             fix: use gcc, g++, gfortran, clang, or an MPI wrapper of one of them"
        );
    };
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    let product = compiler::product(&arguments);
    if product != Product::Nothing {
        add_instrumentation(&mut command, family)?;
        // Its checked copies would pass the detector by.
        command.arg("-Wp,-U_FORTIFY_SOURCE");
        // Every level of debug information has lines, and a later `-g1` would lower it.
        if !arguments.iter().any(|flag| flag.starts_with("-g")) {
            command.arg("-g1");
        }
    }
    if matches!(product, Product::SharedLibrary | Product::Program) {
        command.arg(wrapping_flag()?);
    }
    match product {
        Product::Program => add_detector(&mut command)?,
        // The detector comes with the program, whatever `--no-undefined` asks.
        Product::SharedLibrary => _ = command.arg("-Wl,-z,undefs"),
        Product::Nothing | Product::Objects => {}
    }
    Err(cannot_run(&args.command[0], &command.exec()))
}

fn refuse_conflict(flag: &str) -> Result<()> {
    if STATIC.contains(&flag) {
        bail!("{flag}: the race detector needs shared runtime libraries\nfix: leave that flag out");
    }
    let mut sanitizers = flag.strip_prefix("-fsanitize=").unwrap_or_default().split(',');
    if sanitizers.any(|name| RIVAL_SANITIZERS.contains(&name)) {
        bail!(
            "{flag}: that sanitizer cannot run beside the race detector\nfix: leave that flag out"
        );
    }
    Ok(())
}

fn add_instrumentation(command: &mut Command, family: Family) -> Result<()> {
    match family {
        Family::Clang => command.args(CLANG_FLAGS),
        Family::Gnu => command.arg(with_file("-specs=", "specs", GNU_SPECS.as_bytes())?),
    };
    Ok(())
}

/// Sends the calls of instrumented code to each of the detector's `__wrap_*` functions.
fn wrapping_flag() -> Result<String> {
    let detector = object::File::parse(DETECTOR)?;
    let wrapped =
        detector.symbols().filter_map(|symbol| symbol.name().ok()?.strip_prefix("__wrap_"));
    Ok(wrapped.fold("-Wl".to_owned(), |flag, name| format!("{flag},--wrap={name}")))
}

fn add_detector(command: &mut Command) -> Result<()> {
    // As a plain argument, the object would fall under an earlier `-x`.
    command.arg("-Xlinker").arg(unpack_for_compiler("o", DETECTOR)?);
    command.arg("-Xlinker").arg(with_file("--dynamic-list=", "list", EXPORTS.as_bytes())?);
    // The detector defines OpenMP's entry points, so the runtime would seem needless.
    command.args(["-Wl,--no-as-needed", "-pthread", "-ldl"]);
    Ok(())
}

fn with_file(flag: &str, extension: &str, contents: &[u8]) -> Result<OsString> {
    let mut flag = OsString::from(flag);
    flag.push(unpack_for_compiler(extension, contents)?);
    Ok(flag)
}
