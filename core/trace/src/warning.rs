//! What is partial or uncertain about a trace.

use rankscope_job::conductor::REAL_TIMES;
use rankscope_text::format::count;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// World ranks, in rising order.
type Ranks = Vec<u32>;

/// In results and under `warnings` in `meta.json` it is its sentence. [`Facts`] keeps it whole.
#[derive(Debug, Clone, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[serde(remote = "Self", tag = "kind", content = "facts", rename_all = "snake_case")]
pub enum Warning {
    /// From the tracer, or from a trace that holds sentences only.
    #[error("{text}")]
    Note { text: String },

    // Of a merge.
    #[error(
        "{}: only totals from {:.3} s on, since the logs had used their share of the free disk space; \
         `summary` counts the later calls, and the other commands show that time as paused",
        list(ranks), *from_ns as f64 / 1e9
    )]
    OnlyTotals { ranks: Ranks, from_ns: i64 },
    #[error("{}: ended without finishing MPI_Finalize (killed, aborted or crashed); the numbers cover the run until then", list(.0))]
    Killed(Ranks),
    #[error("{}: no log (not preloaded, unable to write one, or writing to a folder that was not gathered); calls there are missing", list(.0))]
    NoLog(Ranks),
    /// If a `write_failed`, the tracer said so while the program ran.
    #[error("{}: recording ended early, because {reason}; later calls are missing", list(ranks))]
    RecordingStopped { ranks: Ranks, reason: String, write_failed: bool },
    #[error("{}: regions were not ended in the reverse order of their beginning, or began before MPI_Init", list(.0))]
    MisnestedRegions(Ranks),
    #[error("{}: still running; the numbers cover the run so far", list(.0))]
    StillRunning(Ranks),
    #[error("{}: the calls of the last {} ms may be missing, so one that seems never to have returned may have", list(ranks), ns / 1_000_000)]
    LastCallsUnsaved { ranks: Ranks, ns: u64 },
    #[error("{}: the log is damaged or cut off; calls are missing, and matches after the gap are uncertain", list(.0))]
    DamagedLog(Ranks),
    #[error("{}: the size limit dropped the earlier calls", list(.0))]
    StartDropped(Ranks),
    #[error("{first} {}", match more {
        0 => "is empty, or damaged from its start".to_owned(),
        more => format!("and {more} more logs are empty, or damaged from their start"),
    })]
    UnreadableLogs { first: String, more: usize },
    #[error(
        "{0} separate jobs wrote to this folder; their ranks are numbered one job after the other"
    )]
    SeveralJobs(u64),
    #[error(
        "{processes} processes of one launch each ran as a job of one rank, so none communicated with another: \
         the launcher does not fit the program's MPI, {library}; start the program with that MPI's own mpirun, or with `srun --mpi={}`",
        if library.contains("Open MPI") { "pmix" } else { "pmi2" }
    )]
    WrongLauncher { processes: u64, library: String },
    #[error("{0} processes called MPI without passing through the tracer, as through dlsym")]
    TracerBypassed(u64),
    #[error(
        "sends and receives that involve processes outside the trace are not in `messages` ({0} in all)"
    )]
    PeersOutsideTrace(u64),
    #[error(
        "{0} calls started persistent requests that another thread made; their bytes and messages are missing"
    )]
    ForeignStarts(u64),
    #[error("{0} messages were matched by an order that is not certain; see the column `matching`")]
    UncertainMatches(u64),
    #[error(
        "{0} receives with a wildcard have no message, so waits in them go unseen: MPI gave no status for them, \
         as the MPICH family does for MPI_Isendrecv, and more than one send fits; name the source and the tag"
    )]
    UntoldReceives(u64),
    #[error(
        "{0} messages appear to arrive before they were sent: the hosts' clocks could not be fully aligned"
    )]
    BackwardMessages(u64),
    #[error(
        "{0} hosts exchanged no traffic in both directions with the rest; their times rest on their wall clocks"
    )]
    UnalignedHosts(u64),
    #[error(
        "{path} {}, so its call sites and functions are offsets; for names and lines, put the file that ran back there, and run `rankscope merge --force`",
        if *has_changed { "has changed since the run" } else { "cannot be read" }
    )]
    NoSymbols { path: String, has_changed: bool },

    #[error("{}: over 256 streams did work, so the further ones share a row", list(.0))]
    TooManyStreams(Ranks),

    // Of a simulation or a prediction.
    #[error("{}", REAL_TIMES)]
    RealTimes,
    #[error("these times are a prediction for {machine}")]
    Predicted { machine: String },
    /// One of the prediction's notes.
    #[error("{0}")]
    Assumption(String),

    // Of any import.
    #[error("{}: the file has no records", list(.0))]
    NoRecords(Ranks),
    #[error("{}: the file has no MPI calls", list(.0))]
    NoCalls(Ranks),
    #[error("{}: the file has only counters or other values, so no time is counted there", list(.0))]
    OnlyValues(Ranks),
    #[error("{}: over 64 calls or regions are open inside each other without an end, so some end at the wrong time", list(.0))]
    NestedTooDeep(Ranks),
    #[error("{}: the file has no finished MPI_Finalize, so it may cover only a part of the run", list(.0))]
    NoFinalize(Ranks),
    #[error("{} nonblocking collectives have no completion in the file, so waits for them go unseen", count(*.0))]
    UncompletedCollectives(u64),
    #[error("{} nonblocking receives have no completion in the file, so their messages have no receive, and waits for them go unseen", count(*.0))]
    UncompletedReceives(u64),
    #[error("{} collective calls name no known communicator, so waits in them go unseen", count(*.0))]
    CollectivesWithoutCommunicator(u64),
    #[error("the file names no communicator, so {} collective calls are taken to be among all tasks of their application", count(*.0))]
    AssumedCommunicators(u64),
    #[error("{} sends and receives name no known communicator or rank, and are left out", count(*.0))]
    UnknownPeers(u64),
    #[error("{} MPI_Sendrecv calls have no message in the file; the tracer left it out, or the peer was MPI_PROC_NULL", count(*.0))]
    SendrecvsWithoutMessage(u64),
    #[error("the file does not say how long {} samples stand for, so that is estimated from the gaps between them", count(*.0))]
    UnweighedSamples(u64),
    #[error("{} MPI functions have no label, so their calls are not understood", count(*.0))]
    UnnamedFunctions(u64),
    #[error("{} collective calls do not line up with the other ranks' after a cut or a pause, so waits in them go unseen", count(*.0))]
    MisalignedCollectives(u64),
    #[error("{} receives have no send in the file", count(*.0))]
    ReceivesWithoutSend(u64),
    #[error("{} messages are paired by a guess, since an earlier receive's end is missing", count(*.0))]
    GuessedMatches(u64),
    #[error("{} messages arrive before they were sent: the clocks disagree, and waits may be wrong", count(*.0))]
    ClocksDisagree(u64),

    #[error("{} kernels and copies have no known launch, so the GPU's idling before them has no cause", count(*.0))]
    WorkWithoutLaunch(u64),

    // Of PyTorch's files.
    #[error(
        "the files are those of {given} of the job's {all} ranks, so waits for the others go unseen"
    )]
    SomeRanks { given: usize, all: u64 },
    #[error("{} NCCL kernels have no counterpart at the same time on another rank, so waits in them go unseen", count(*.0))]
    UnmatchedKernels(u64),

    // Of Paraver's files.
    #[error(
        "{file} is missing or empty, so call sites are lost, events have numbers, and MPI calls have Extrae's usual names"
    )]
    NoLabels { file: String },
    #[error(
        "{file}: line {first_line} does not begin with the numbers that its block needs; {all} such labels are left out"
    )]
    UnreadableLabels { file: String, first_line: usize, all: usize },
    #[error("{file} is missing or empty, so nodes have numbers for names")]
    NoNodeNames { file: String },
    #[error("line {line} is cut off, and is left out; the trace may have gone on")]
    LineCutOff { line: u64 },
    #[error("line {line} has no line end; it is kept, but may be cut off in its last number")]
    LineUnended { line: u64 },
    #[error("the compressed file is cut off, so the rest of the trace is missing")]
    GzipCutOff,

    // Of an OTF2 archive.
    #[error("duplicate definitions ({}): the first of each kind counts", count(*.0))]
    DuplicateDefinitions(u64),
    #[error("{} locations that are neither threads nor streams of a rank are left out", count(*.0))]
    LocationsLeftOut(u64),
    #[error("the bytes of collectives are Score-P's, which adds them up over the peers")]
    ScorePBytes,
}

/// Such as `rank 3` or `ranks 0-2, 7`.
fn list(ranks: &[u32]) -> String {
    const SHOWN: usize = 6;
    let runs: Vec<_> = ranks.chunk_by(|a, b| a.wrapping_add(1) == *b).collect();
    let name = |run: &&[u32]| {
        if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
    };
    let list = runs.iter().take(SHOWN).map(name).collect::<Vec<_>>().join(", ");
    match runs.iter().skip(SHOWN).map(|run| run.len()).sum::<usize>() {
        0 if ranks.len() == 1 => format!("rank {list}"),
        0 => format!("ranks {list}"),
        more => format!("ranks {list} and {more} more"),
    }
}

impl Warning {
    /// The user has read it already, if they watched the program run.
    pub fn was_printed_by_tracer(&self) -> bool {
        matches!(self, Self::RecordingStopped { write_failed: true, .. })
    }
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Warning {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from).map(|text| Self::Note { text })
    }
}

/// A warning as its kind and its fields.
#[derive(Serialize, Deserialize)]
pub struct Facts(#[serde(with = "Warning")] pub Warning);
