//! Alltoall and allgather among the neighbours of a rank on a torus.
//!
//! Every rank has the same list of offsets. Rank R sends block i to R + offset i, and receives
//! block i from R − offset i. As all ranks do the same, each works out the [`Schedule`] alone, and
//! blocks that travel the same way can share a message: a 27-point stencil needs 6 instead of 26.
//! The algorithms are those of Träff, Carpen-Amarie, Hunold and Rougier (2016).
//!
//! ```no_run
#![doc = include_str!("../examples/halo.rs")]
//! ```
#![warn(missing_docs)]

mod block;
mod error;
mod exchange;
mod ffi;
mod layout;
mod neighbourhood;
mod schedule;
mod torus;
mod transport;
mod tuning;

pub use block::Block;
pub use error::{Error, MAX_DIMENSIONS, MAX_OFFSETS, MAX_VOLUME};
pub use exchange::Exchange;
pub use neighbourhood::Neighbourhood;
pub use schedule::{Algorithm, Collective, Place, Round, Schedule, Transfer};
pub use torus::Torus;
