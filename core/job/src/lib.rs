//! What the processes of a traced job agree on: its settings, who is alive, who may replace a trace,
//! and what they know of their launcher and host.

pub mod alive;
mod cgroup;
pub mod claim;
pub mod conductor;
pub mod host;
pub mod launcher;
pub mod process;
pub mod processors;
pub mod settings;
