//! Numbers, tables and plots, as people read them.

pub mod format;
pub mod markup;
pub mod plot;
pub mod table;
