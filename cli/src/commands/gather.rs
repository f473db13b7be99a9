use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};
use rankscope_merge::raw::{self, noted_local_dir};
use rankscope_outputs::trace_folder::{Holding, holding};
use rankscope_trace::Meta;
use serde_json::json;

use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Run it once on each host: srun --ntasks-per-node 1 rankscope gather DIR")]
pub struct Args {
    /// The trace folder
    dir: PathBuf,
    /// Folders that hold logs [default: the one that `record --local` chose]
    from: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(missing) = args.from.iter().find(|from| !from.is_dir()) {
        bail!(
            "{}: no such folder\nfix: name the folder that the ranks on this host wrote to",
            missing.display()
        );
    }
    if let Some(trace) = args.from.iter().find(|from| from.join(Meta::FILE).exists()) {
        bail!(
            "{}: this is a merged trace, whose logs would be taken away\nfix: name the folder that the ranks on this host wrote to",
            trace.display()
        );
    }
    if matches!(holding(&args.dir), Holding::InTheWay(_) | Holding::Derived) {
        bail!(
            "{}: it holds something else, which the merge of these logs would replace\nfix: name the folder that they were recorded for, or a new one",
            args.dir.display()
        );
    }
    let noted = noted_local_dir(&args.dir);
    let sources = match (args.from.as_slice(), &noted) {
        ([], None) => bail!(
            "{}: was not recorded with --local\nfix: name the folders that hold the logs after it",
            args.dir.display()
        ),
        ([], Some(noted)) => std::slice::from_ref(noted),
        (given, _) => given,
    };
    let files =
        sources.iter().map(|from| raw::gather(from, &args.dir)).sum::<Result<usize, _>>()?;
    if let (true, Some(noted)) = (args.from.is_empty(), noted) {
        let _ = fs::remove_dir(noted);
    }
    output::print_result(args.json, &json!({"files": files}), || {
        format!("files gathered: {files}\n")
    })
}
