//! The graph in memory, for schedulers that run a rank until it must wait. They pass the calls in
//! another order than the run did, so they need any dependency at any time.

mod calls;
mod collectives;
mod events;
mod messages;
mod ordered;

pub use calls::{CallNumber, Tick, number};
pub use collectives::{Collective, Collectives, Needed, Part, Series};
pub use events::{Act, Event, MOST_ROWS, OrderedGraph};
pub use messages::{Match, Message};
pub use ordered::CallOrder;
