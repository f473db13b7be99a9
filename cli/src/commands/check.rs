use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rankscope_checks::{Kind, MOST_REPLAYED, check};
use rankscope_job::settings::DEFAULT_DIR;

use crate::{output, traces};

#[derive(clap::Args)]
#[command(after_help = "The status is 1 if there is a problem. The job may still be running.")]
pub struct Args {
    /// The trace folder, or a .prv or .otf2 file
    #[arg(default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// Silence the problems at a site (pool.c:40), in a file (pool.c, libpool.so) or of a kind (message_race)
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Print every problem, not just the first ones
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print SARIF, for annotations in CI
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut checked = check(&traces::open(&args.dir)?, MOST_REPLAYED)?;
    let patterns: Vec<_> = args.ignore.iter().map(|pattern| pattern.trim()).collect();
    for pattern in checked.ignore(&patterns) {
        if Kind::ALL.iter().all(|kind| kind.name() != pattern) {
            output::warn(&format!("--ignore {pattern}: no problem has this site, file or kind"));
        }
    }
    if args.sarif {
        let root = std::env::current_dir().unwrap_or_default();
        output::print(&output::json(&rankscope_views::sarif::log(&checked, &root))?)?;
    } else {
        output::print_result(args.json, &checked, || {
            rankscope_views::check::text(&checked, args.all)
        })?;
    }
    Ok(ExitCode::from(u8::from(!checked.problems.is_empty())))
}
