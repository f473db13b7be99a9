//! Looks inside the computation: in which function, line and region some stretches of it take
//! longer than others.

mod difference;
mod place;
mod regions;
mod stretches;
mod tally;
mod walk;

pub use self::difference::{Difference, Part};
pub use self::place::{Called, Place, is_system};
pub use self::stretches::{Contrast, MOST_TRACKS, Stretches};
pub use self::tally::{Tally, USUAL_PERIOD_NS};
pub use self::walk::{Passed, Threads, walk, walk_samples};
