//! What each function of MPI and PVM does and what its parameters mean. Wrappers, decoding and colours all
//! follow from the one table in `table.rs`.

mod coded;
mod device;
mod function;
mod kinds;
mod names;
mod objects;
pub mod predefined;
mod table;

pub use device::DeviceCall;
pub use function::Function;
pub use kinds::{Category, Class, Detail, Flow, Mode, Role};
pub use names::{find, find_ignoring_case};
pub use objects::{ObjectKind, Origin, Resource};
pub use table::FUNCTIONS;

/// How the name of a traced library begins if that is PVM, and so do those of its contexts.
pub const PVM: &str = "PVM";
