//! The ways in which two partners swap blocks.
#![allow(unsafe_code, reason = "the mpi crate cannot address MPI_PROC_NULL")]

use mpi::Rank;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Equivalence;
use serde::Serialize;

use super::keys::Key;

const TAG: mpi::Tag = 0;

#[derive(Clone, Copy, Default, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    /// One MPI_Sendrecv per phase
    #[default]
    Sendrecv,
}

impl Variant {
    /// A rank without a partner makes the same calls, to `MPI_PROC_NULL`.
    pub fn swap(
        self,
        world: &SimpleCommunicator,
        partner: Option<Rank>,
        mine: &[Key],
        theirs: &mut [Key],
    ) {
        match self {
            Self::Sendrecv => sendrecv(world, partner, mine, theirs),
        }
    }
}

fn sendrecv(world: &SimpleCommunicator, partner: Option<Rank>, mine: &[Key], theirs: &mut [Key]) {
    let count = |keys: &[Key]| i32::try_from(keys.len()).expect("the block length was checked");
    let (sent, received) = (count(mine), count(theirs));
    let datatype = Key::equivalent_datatype().as_raw();
    // SAFETY: each pointer comes with its own slice's length and element type, the slices cannot
    // overlap, and the call is done with both when it returns. The statics are constants. MPI
    // aborts on an error, so the return code says nothing.
    unsafe {
        let peer = partner.unwrap_or(mpi_sys::RSMPI_PROC_NULL);
        mpi_sys::MPI_Sendrecv(
            mine.as_ptr().cast(),
            sent,
            datatype,
            peer,
            TAG,
            theirs.as_mut_ptr().cast(),
            received,
            datatype,
            peer,
            TAG,
            world.as_raw(),
            mpi_sys::RSMPI_STATUS_IGNORE,
        );
    }
}
