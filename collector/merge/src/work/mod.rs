//! A merge is a row of steps, each made of tasks whose results are files. A task whose file is
//! there is not done again. That is all that resuming takes, and most of sharing among ranks.

mod meter;
mod note;
mod steps;
mod team;

pub use meter::{Meter, Reading, Share};
pub use steps::{Steps, Task};
pub use team::{Member, Team};
