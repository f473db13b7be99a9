//! Builds the preloaded library, which `rankscope` embeds so that one file is a whole install.
//! Stable Cargo cannot depend on a `cdylib`, so this runs Cargo again, in a folder of its own.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}"));
    let (target, target_dir) =
        (variable("TARGET"), PathBuf::from(variable("OUT_DIR")).join("tracer"));
    let status = Command::new(variable("CARGO"))
        .args(["build", "--package", "rankscope-interpose", "--profile", "tracer", "--target"])
        .arg(&target)
        .arg("--target-dir")
        .arg(&target_dir)
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        // Under `cargo clippy`, the outer run lints the library already.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "the preloaded library did not build");
    let library = target_dir.join(target).join("tracer/librankscope_interpose.so");
    println!("cargo::rustc-env=RANKSCOPE_TRACER_LIBRARY={}", library.display());
    for input in ["interpose", "rawlog/src", "rawlog/Cargo.toml", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
}
