//! Records the program's access to files through POSIX and stdio.

mod call;
mod descriptors;
mod direct;
mod entrance;
mod names;
mod recorder;
mod streams;

pub use entrance::{access, access_items, access_with_list, loaded, pass_through, start, suspend};
pub use streams::count_buffered;
