use std::io;

pub const BAD_USE: u8 = 2;
const FAILED: u8 = 1;

/// Every rank reaches the same error, except for `Output`, so none is left waiting for another.
#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    #[error(
        "pingpong needs two ranks, and this job has one\n\
         fix: start it with `mpirun -n 2 rankscope-workloads pingpong`"
    )]
    Alone,
    #[error(
        "--partner {partner}: this job has only {ranks} ranks\n\
         fix: name a rank from 1 to {}, or start more ranks", ranks - 1
    )]
    NoSuchPartner { partner: i32, ranks: i32 },
    #[error("--min-bytes {min} is above --max-bytes {max}\nfix: lower the one or raise the other")]
    NoSizes { min: u32, max: u32 },
    #[error(
        "--keys {keys}: a rank's {block} keys do not fit in one MPI message\n\
         fix: sort fewer keys, or start more ranks"
    )]
    BlockTooLong { keys: u64, block: u64 },
    #[error("a rank cannot allocate {bytes} bytes\nfix: lower {option}")]
    OutOfMemory { bytes: u64, option: &'static str },
    #[error(
        "the sort went wrong: {0}\n\
         fix: check the MPI library and the network, or report this with the command line"
    )]
    WrongResult(&'static str),
    #[error("cannot write the result: {0}\nfix: check where standard output leads")]
    Output(#[from] io::Error),
}

impl WorkloadError {
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::WrongResult(_) | Self::Output(_) => FAILED,
            _ => BAD_USE,
        }
    }
}
