use anyhow::Result;

use crate::output;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    /// rankscope.h, also for C++
    C,
    /// rankscope.f90
    Fortran,
}

#[derive(clap::Args)]
#[command(after_help = "Example: rankscope include c > rankscope.h")]
pub struct Args {
    language: Language,
}

pub fn run(args: &Args) -> Result<()> {
    output::print(match args.language {
        Language::C => include_str!("../../../interpose/include/rankscope.h"),
        Language::Fortran => include_str!("../../../interpose/include/rankscope.f90"),
    })
}
