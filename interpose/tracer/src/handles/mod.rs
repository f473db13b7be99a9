//! What the handles of communicators, datatypes, windows and files stand for.

mod caches;
mod registry;

pub use caches::HandleCaches;
pub use registry::{CommInfo, Creation, registry};
