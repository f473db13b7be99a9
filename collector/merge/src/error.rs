use std::path::PathBuf;

use rankscope_trace::TraceError;

/// Each message names the file, the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error("{0}: no such folder\nfix: give the folder that `rankscope record -o` wrote")]
    NoFolder(PathBuf),
    #[error(
        "{0}: this is a file, and a trace is a folder\nfix: give the folder that holds meta.json or raw/"
    )]
    NotAFolder(PathBuf),
    #[error("{dir}: holds no trace: there is no meta.json, and no log in raw/\nfix: {}", match hint {
        Some(trace) => format!("did you mean {}?", trace.display()),
        None => "give the folder that `rankscope record -o` wrote, or that RANKSCOPE_DIR named".to_owned(),
    })]
    NoTrace { dir: PathBuf, hint: Option<PathBuf> },
    #[error(
        "{0}: its logs are still on the hosts' local disks\nfix: run `rankscope merge {0}` under the job's launcher, or `rankscope gather {0}` on each host"
    )]
    NotGathered(PathBuf),
    #[error(
        "{0}: none of these hosts has a finished log of it on its local disk\n\
         fix: merge on the job's own hosts, after it has ended; if that was so, see `record`'s warnings"
    )]
    NoLocalLogs(PathBuf),
    #[error(
        "{0}: raw logs were removed or truncated after the merge, so new tables would have less than these\n\
         fix: put the logs back, or delete meta.json to merge what is left"
    )]
    LogsShrank(PathBuf),
    #[error(
        "{path}: log format {found} is newer than this rankscope reads ({supported})\n\
         fix: upgrade rankscope, or merge with the one that recorded it"
    )]
    NewerLog { path: PathBuf, found: u32, supported: u32 },
    #[error(
        "{0}: empty, or damaged from its start, and no other log can be read\nfix: copy the trace again, or record it again"
    )]
    Unreadable(PathBuf),
    #[error(
        "{0}: the program used MPI, but never called MPI_Init\nfix: check that the program got that far"
    )]
    NeverStarted(PathBuf),
    #[error(
        "{0}: the program called PVM, but never reached its daemon\nfix: start that first, as with `echo quit | pvm`"
    )]
    NoTask(PathBuf),
    #[error(
        "{0}: is not rankscope's, and the merge would replace it\nfix: move raw/ into a folder of its own"
    )]
    InTheWay(PathBuf),
    #[error(
        "{0}: its tables are of another run than the logs in raw/, and would be lost\nfix: move raw/ into a folder of its own, or delete meta.json to give up the tables"
    )]
    OtherRun(PathBuf),
    #[error(
        "{dir}: its tables might fill the disk, both there and in {cache}\nfix: make room for three times the size of raw/, set XDG_CACHE_HOME to a larger disk, or try `rankscope merge --force`"
    )]
    NoRoom { dir: PathBuf, cache: PathBuf },
}
