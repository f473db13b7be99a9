//! Shows results as screens, text and plots. It computes nothing itself.

pub mod check;
pub mod diagnosis;
pub mod diff;
pub mod fit;
mod flame;
pub mod page;
mod palette;
pub mod sarif;
mod scales;
pub mod simulation;
pub mod summary;
pub mod terminal;
mod text;
mod words;
