//! Calibrations, predictions and job queues, as text and pictures.

pub mod calibration;
pub mod extrapolation;
pub mod prediction;
pub mod queue;
