//! The files of one process, which share a name and differ in their extension.

/// The folder of the logs, inside the trace folder.
pub const RAW_DIR: &str = "raw";
/// Finished blocks, appended.
pub const LOG: &str = "log";
/// The blocks being written, mapped into memory. Removed when the process exits normally.
pub const OPEN: &str = "open";
/// Finished blocks that overwrite the oldest ones, when only the latest part is kept.
pub const RING: &str = "ring";
/// Left, alone, by a process that used MPI without passing through the tracer.
pub const BYPASSED: &str = "bypassed";
