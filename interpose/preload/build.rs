fn main() {
    // Exit handlers, thread destructors and the heartbeat outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // Zig would link an unwinder of its own, which crashes when the program's passes the tracer's
    // frames: at an exception, or a cancellation in `write`. So `scripts/release` names GCC's.
    if let Ok(library) = std::env::var("RANKSCOPE_LIBGCC") {
        println!("cargo::rustc-cdylib-link-arg={library}");
    }
    println!("cargo::rerun-if-env-changed=RANKSCOPE_LIBGCC");
    println!("cargo::rerun-if-changed=build.rs");
}
