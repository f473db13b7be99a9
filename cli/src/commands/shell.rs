//! Shell completions and man pages, made from the command line's own definition.

use std::path::PathBuf;

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use rankscope_outputs::{Kind, OutputError, Rule};

use crate::output;

#[derive(clap::Args)]
#[command(after_help = "For bash, put this in ~/.bashrc: source <(rankscope completions bash)")]
pub struct CompletionArgs {
    shell: Shell,
}

pub fn completions(args: &CompletionArgs, mut program: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "rankscope", &mut script);
    output::print(&String::from_utf8_lossy(&script))
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// The folder for the pages
    dir: PathBuf,
    /// Replace files that are not earlier pages
    #[arg(long)]
    force: bool,
}

pub fn man_pages(ManArgs { dir, force }: &ManArgs, program: Command) -> Result<()> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let commands = program.get_subcommands().filter(|command| !command.is_hide_set());
    let pages: Vec<_> = commands.chain([&program]).cloned().map(Man::new).collect();
    let names = pages.iter().map(|page| (page.get_filename().into(), Kind::ManPage));
    let files = Rule::new(*force).files_in(dir, names)?;
    let draft = files.draft()?;
    for page in pages {
        page.generate_to(draft.path()).map_err(OutputError::unwritable(dir))?;
    }
    Ok(files.publish(&draft)?)
}
