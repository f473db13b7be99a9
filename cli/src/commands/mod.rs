//! A file for each command other than `record`.

pub mod analyze;
pub mod calibrate;
pub mod check;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod fit;
pub mod gather;
pub mod import;
pub mod include;
pub mod instrument;
pub mod merge;
pub mod predict;
pub mod preload;
pub mod report;
pub mod schedule;
pub mod shell;
pub mod summary;
pub mod view;
