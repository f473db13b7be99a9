//! `rankscope record`, in front of the launcher or inside it, and `rankscope simulate`.

mod args;
mod child;
mod environment;
mod explain;
mod folder;
mod forwarding;
mod processes;
mod recording;
pub mod simulate;
mod tasks;
mod watchdog;

use std::process::ExitCode;

pub use self::args::Args;

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    Ok(recording::record(args, |_| {})?.conclude(args, crate::traces::open_just_recorded))
}
