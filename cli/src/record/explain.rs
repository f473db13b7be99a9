//! Says why a run left no log.

use std::ffi::OsString;
use std::path::Path;

use super::args::Args;
use super::folder::Claimed;
use crate::programs::{self, Obstacle};

/// What the files named on the command line show.
pub fn obstacle(command: &[OsString]) -> Option<String> {
    command.iter().filter(|word| !programs::is_launcher(word)).filter_map(|word| programs::find(word)).find_map(|path| {
        Some(match programs::obstacle(&path)? {
            Obstacle::Static => format!("{} is statically linked, so no library can be preloaded into it\nfix: link it with a shared MPI library", path.display()),
            Obstacle::SetUid => format!("{} is set-user-ID, so the loader ignores LD_PRELOAD\nfix: run a copy without that bit", path.display()),
        })
    })
}

pub fn why_nothing(args: &Args, folder: &Claimed, status: u8) -> String {
    if let Some(program) = folder.bypassers().first() {
        return format!(
            "`{program}` used MPI without passing through the tracer: it looks the functions up with dlsym on its own handle, \
             or has MPI linked into it\nfix: have it call them by name from a shared MPI library, or look them up with RTLD_DEFAULT"
        );
    }
    let is_rankscope =
        |word: &OsString| Path::new(word).file_name().is_some_and(|name| name == "rankscope");
    if args.command.windows(2).any(|pair| is_rankscope(&pair[0]) && pair[1] == "record") {
        return "the inner `rankscope record` took the calls, into its own folder".to_owned();
    }
    obstacle(&args.command).unwrap_or_else(|| match status {
        1.. => format!("the command ended with status {status} before any process that the tracer could record called MPI"),
        0 => format!(
            "no process called a shared MPI or PVM library that the tracer knows, or none could write to {}\n\
             fix: check that the program uses MPI or was compiled with `rankscope instrument`, that no script or launcher option clears LD_PRELOAD, and that all hosts see that folder",
            folder.dir.display()
        ),
    })
}
