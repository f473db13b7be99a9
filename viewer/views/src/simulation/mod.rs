//! Predictions and job queues, as text and pictures.

pub mod prediction;
pub mod queue;
