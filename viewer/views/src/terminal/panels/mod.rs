//! Drawing: a file for each panel. Nothing here changes the view or reads the trace.

pub mod axis;
pub mod bars;
pub mod canvas;
pub mod charts;
pub mod details;
pub mod findings;
pub mod fit;
pub mod flame;
pub mod footer;
pub mod header;
pub mod histogram;
pub mod legend;
pub mod matrix;
pub mod messages;
pub mod overview;
pub mod page;
pub mod path;
pub mod profile;
pub mod source;
