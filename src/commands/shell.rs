//! Shell completions and man pages, made from the command line's own definition.

use std::path::PathBuf;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use rankscope_trace::TraceError;

use crate::{Cli, output};

#[derive(clap::Args)]
#[command(after_help = "For bash, put this in ~/.bashrc: source <(rankscope completions bash)")]
pub struct CompletionArgs {
    shell: Shell,
}

pub fn completions(args: &CompletionArgs) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "rankscope", &mut script);
    output::print(&String::from_utf8_lossy(&script))
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// The folder for the pages
    dir: PathBuf,
}

pub fn man_pages(ManArgs { dir }: &ManArgs) -> Result<()> {
    let written =
        std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(Cli::command(), dir));
    Ok(written.map_err(|cause| TraceError::write(dir, cause))?)
}
