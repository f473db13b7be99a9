//! Tables and plots, as people read them.

pub mod markup;
pub mod plot;
pub mod table;
