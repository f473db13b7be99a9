//! How a function of the C library uses files. `file_functions.rs` says it for each, with these
//! words. Numbers are positions of parameters.

use rankscope_rawlog::file_access::Operation;

#[derive(Clone, Copy)]
pub struct Usage {
    pub action: Action,
    /// For a variadic function, how many parameters have names.
    pub list_at: Option<u8>,
    /// A symbol that the same library must define.
    pub twin: Option<u16>,
    /// The C library locks the stream for the call.
    pub locks: bool,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// Returns a descriptor.
    Open(Name),
    OpenStream(Option<Name>),
    Reopen,
    Close,
    CloseStream,
    CloseRange,
    CloseFrom,
    /// Returns a descriptor, which may have been open.
    Duplicate,
    /// `fcntl`.
    Control,
    OnName(Name),
    OnDescriptor(Operation, Direct),
    OnStream(Operation, Stream, Buffered),
}

#[derive(Clone, Copy)]
pub enum Name {
    Path(u8),
    /// A folder's descriptor, which the path follows.
    PathIn(u8),
}

/// Where the descriptor is, and what the call moves.
#[derive(Clone, Copy)]
pub enum Direct {
    Nothing(u8),
    Returned(u8),
    /// The descriptor is first, and this is the offset.
    ReturnedAt(u8),
    /// As `dprintf`.
    Formatted,
    /// As `copy_file_range`, to its target.
    Copied,
    /// The first parameter is an `aiocb`.
    Requested,
}

#[derive(Clone, Copy)]
pub enum Stream {
    Argument(u8),
    Input,
    Output,
}

/// What a call on a stream moves.
#[derive(Clone, Copy)]
pub enum Buffered {
    Flushed,
    /// Only its position.
    Moved,
    /// Returns how many, and this is their size.
    Items(u8),
    /// The first parameter.
    Text,
    /// The same, and a line's end.
    Line,
    ReturnedText,
    Character,
    /// Returns the bytes as an `int`.
    Printed,
    /// Returns them as a whole word.
    Length,
    /// Only the buffer tells.
    Scanned,
}

impl Action {
    pub const fn plain(self) -> Usage {
        Usage { action: self, list_at: None, twin: None, locks: true }
    }

    pub const fn listing(self, named: u8) -> Usage {
        Usage { list_at: Some(named), ..self.plain() }
    }
}

/// What the table's expressions use.
pub mod words {
    pub use rankscope_rawlog::file_access::Operation::{Metadata, Read, Sync, Write};

    pub use super::Action::*;
    pub use super::Buffered::*;
    pub use super::Direct::*;
    pub use super::Name::*;
    pub use super::Stream::*;
}
