//! The paths that a trace holds, which are text and may be another system's.

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_c_library(path: &str) -> bool {
    let starts = ["libc.", "libc-2.", "libpthread.", "libpthread-2."];
    starts.iter().any(|start| base_name(path).starts_with(start))
}
