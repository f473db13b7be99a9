//! Numbers, tables and plots, as people read them.

pub mod format;
pub mod plot;
pub mod table;
