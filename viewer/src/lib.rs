//! Shows results as screens, text and plots. It computes nothing itself.

pub mod fit;
pub mod summary;
pub mod terminal;
