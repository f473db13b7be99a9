//! How calls get into the library and on to the real one.

mod absence;
pub mod exports;
mod loader_hooks;
pub mod objects;
pub mod processor;
pub mod routing;
pub mod thread_word;
pub mod trampoline;
