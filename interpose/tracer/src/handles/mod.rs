//! What the handles of communicators, datatypes, operators, windows and files stand for.

mod caches;
pub mod datatypes;
mod lifetimes;
mod registry;

pub use caches::HandleCaches;
pub use lifetimes::{Caller, Life, Made, life, with_lifetimes};
pub use registry::{CommInfo, Creation, IS_MPI_UP, ObjectInfo, registry};
