//! A merged trace: its description (`meta.json`) and its Parquet tables.
//!
//! Each table has a row type in [`rows`], and [`view!`] declares a row with only some columns.
//! [`TraceWriter`] and [`Table`] stream rows, so nothing here needs a trace to fit in memory.

mod call_tree;
mod call_writer;
mod column;
mod column_reader;
mod column_writer;
mod encodings;
mod error;
mod folder;
mod index;
mod meta;
pub mod polls;
mod race;
mod reader;
pub mod rows;
mod seal;
mod table;
mod values;
mod view;
mod warning;
mod writer;

pub use call_tree::CallTree;
pub use call_writer::{CallWriter, Pattern, Timing};
pub use column::Cell;
#[doc(hidden)]
pub use column_reader::Batch;
pub use error::TraceError;
pub use folder::{Trace, TraceFolder};
pub use index::Chunk;
pub use meta::{
    Cache, Category, ClockFit, Ending, FORMAT_VERSION, Function, Host, LastSample, Meta,
    Processors, RankInfo, Stream, ThreadLevel,
};
pub use race::{Access, DataRace};
pub use reader::Table;
pub use rows::TraceWriter;
pub use table::TableVisitor;
/// An interned string: `Copy`, and compared and hashed in constant time.
pub use ustr::Ustr as Name;
pub use values::Rank;
pub use view::{Column, Has, Row, Stored, View};
pub use warning::{Facts, Warning};
pub use writer::{Part, TableWriter, part_path, write_table};
