use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use rankscope_text::format::printable;
use serde_json::json;

use crate::doctor::{Check, here, launch, probe};
use crate::{output, team};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankscope doctor -- mpirun -n 2")]
pub struct Args {
    /// The folder that traces will go into
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Use the MPI library of this program [default: the launcher's]
    #[arg(long, value_name = "PROGRAM")]
    like: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true)]
    as_probe: bool,
    /// A launcher and its options, without a program, to try a real launch
    #[arg(last = true, value_name = "LAUNCHER")]
    launcher: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<()> {
    let libraries = team::libraries_like(args.like.as_deref())?;
    if args.as_probe {
        probe::run(&args.dir, libraries);
        return Ok(());
    }
    let checks = match args.launcher.is_empty() {
        true => here::checks(&args.dir),
        false => launch::checks(&args.launcher, &args.dir, args.like.as_deref())?,
    };
    let line = |Check { name, ok, text }: &Check| {
        format!("{:<4} {name:<9} {}\n", if *ok { "ok" } else { "note" }, printable(text))
    };
    output::print_result(args.json, &json!({"checks": checks}), || {
        checks.iter().map(line).collect()
    })
}
