//! A merged trace: its description (`meta.json`) and its Parquet tables.
//!
//! Each table has a row type in [`rows`]. [`TableWriter`] and [`Table`] stream those rows, so
//! nothing here needs a trace to fit in memory.

mod column;
mod column_writer;
mod encodings;
mod error;
mod meta;
pub mod polls;
mod race;
mod reader;
pub mod rows;
mod seal;
mod table;
mod warning;
mod writer;

pub use column::Cell;
pub use error::TraceError;
pub use meta::{Cache, Category, ClockFit, Ending, FORMAT_VERSION, Function, Host, Meta, RankInfo};
pub use race::{Access, DataRace};
pub use reader::{Chunk, Table, Trace};
pub use rows::Rank;
pub use table::Row;
/// An interned string: `Copy`, and compared and hashed in constant time.
pub use ustr::Ustr as Label;
pub use warning::{Facts, Warning};
pub use writer::{TableWriter, write_table};
