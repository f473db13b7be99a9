//! The state that each thread keeps for itself.

mod cell;
mod cpu_waits;
mod file_only;
mod folds;
mod lists;
mod polls;
mod state;
mod stream;
mod waits;

pub use self::waits::Wait;
pub use cell::{ThreadCell, with_current};
pub(crate) use file_only::FileOnlyThread;
pub(crate) use folds::{Done, MAX_GAP_TICKS};
pub(crate) use lists::LONG_LIST;
pub(crate) use state::{
    LIST_MEMO_BITS, ListMemo, MEMO_BITS, MOST_LISTED, Memo, OpenCall, Scratch, TEMPLATES, Template,
    Thread,
};
pub(crate) use stream::Stream;
