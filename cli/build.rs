//! Builds the preloaded libraries and the race detector, which `rankscope` embeds so that one file is
//! a whole install. Stable Cargo cannot depend on a `cdylib` or a `staticlib`, so this runs Cargo
//! again, in a folder of its own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

fn variable(name: &str) -> OsString {
    env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}"))
}

fn build(package: &str, target_dir: &Path, rustc_flags: &[String]) {
    let status = Command::new(variable("CARGO"))
        .args(["rustc", "--lib", "--package", package, "--profile", "tracer", "--target"])
        .arg(variable("TARGET"))
        .arg("--target-dir")
        .arg(target_dir)
        .arg("--")
        .args(rustc_flags)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "{package} did not build");
}

/// Has the loader run the library's constructor before all others, which may test weak symbols that
/// it must have corrected by then. Zig's linker lacks `-z initfirst`, so the flag is set here.
fn initialised_first(library: &Path) -> PathBuf {
    const DT_FLAGS_1: u64 = 0x6fff_fffb;
    const DF_1_INITFIRST: u8 = 0x20;
    let mut bytes = fs::read(library).expect("the library was built");
    let elf = ElfFile64::<LittleEndian>::parse(&*bytes).expect("it is an ELF file");
    let dynamic = elf.section_by_name(".dynamic").and_then(|section| section.file_range());
    let (start, length) = dynamic.expect("it is a shared library");
    let mut entries = bytes[start as usize..][..length as usize].chunks_exact_mut(16);
    let flags = entries.find(|entry| entry[..8] == DT_FLAGS_1.to_le_bytes());
    flags.expect("it is linked with -z nodelete")[8] |= DF_1_INITFIRST;
    let marked = library.with_extension("first.so");
    fs::write(&marked, bytes).expect("OUT_DIR is writable");
    marked
}

fn main() {
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let target_dir = PathBuf::from(variable("OUT_DIR")).join("tracer");
    // Clippy makes no program, so any file will do.
    if env::var_os("CLIPPY_ARGS").is_some() {
        for name in
            ["RANKSCOPE_TRACER_LIBRARY", "RANKSCOPE_CLOCKS_LIBRARY", "RANKSCOPE_DETECTOR_OBJECT"]
        {
            println!("cargo::rustc-env={name}={}/build.rs", env!("CARGO_MANIFEST_DIR"));
        }
        return;
    }
    for (package, name) in [("preload", "TRACER"), ("libc_clocks", "CLOCKS")] {
        build(&format!("rankscope-{}", package.replace('_', "-")), &target_dir, &[]);
        let library =
            target_dir.join(variable("TARGET")).join(format!("tracer/librankscope_{package}.so"));
        let library = if name == "TRACER" { initialised_first(&library) } else { library };
        println!("cargo::rustc-env=RANKSCOPE_{name}_LIBRARY={}", library.display());
    }

    // Not the archive, whose own `sqrt` and the like would replace those of the program's `libm`.
    let object = target_dir.join("detector.o");
    build("rankscope-race-detector", &target_dir, &[format!("--emit=obj={}", object.display())]);
    // Most of it is the standard library's debug information. It works unstripped too.
    let _ = Command::new("objcopy").arg("--strip-debug").arg(&object).status();
    println!("cargo::rustc-env=RANKSCOPE_DETECTOR_OBJECT={}", object.display());

    let shared = ["core/calls", "core/job", "core/rawlog", "core/text"];
    for input in shared.into_iter().chain(["interpose", "Cargo.toml", "Cargo.lock"]) {
        println!("cargo::rerun-if-changed=../{input}");
    }
}
