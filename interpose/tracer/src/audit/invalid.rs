//! What may be wrong with a call's arguments, and the words for it.

use rankscope_calls::{Resource, Role};
use rankscope_guest::mpi::{Arguments, Handle};

use crate::handles::{Caller, Life, life};

#[derive(Clone, Copy)]
pub enum Invalid {
    BeforeInit,
    AfterFinalize,
    SecondInit,
    /// Null, freed or not committed.
    Handle(Resource, Handle),
    Predefined,
    Negative(&'static str, i64),
    /// With the number of ranks that it could name.
    Rank(Role, i32, u32),
    Tag(i32, i32),
    Unit(i32),
    NullBuffer(&'static str),
    NullPointer(&'static str),
    NullRequest,
    InPlace,
    Aliased,
    /// A user's in an accumulate, or one for those in a reduction.
    Operator,
}

impl Invalid {
    /// A clause, and the call that it goes on to name. Call it shielded.
    pub fn explain(self, arguments: &Arguments) -> (String, Option<Caller>) {
        let text = match self {
            Self::BeforeInit => "MPI has not been started with MPI_Init".to_owned(),
            Self::AfterFinalize => "MPI has been shut down with MPI_Finalize".to_owned(),
            Self::SecondInit => "MPI has been started before, and can start only once".to_owned(),
            Self::Handle(resource, handle) => {
                let noun = resource.noun();
                return match life(resource, handle) {
                    Life::FreedBy(by) => (format!("the {noun} was freed by"), Some(by)),
                    Life::Live(made) => {
                        (format!("the {noun} is not committed; it is from"), Some(made.by))
                    }
                    Life::Unknown => {
                        (format!("the handle is null, or not that of any {noun}"), None)
                    }
                };
            }
            Self::Predefined => "a predefined communicator cannot be freed".to_owned(),
            Self::Negative(what, value) => format!("{what} is {value}, and must not be negative"),
            Self::Rank(role, rank, size) => {
                let what = match role {
                    Role::Source => "source",
                    Role::Root => "root",
                    _ if arguments.has(Role::Object) => "target",
                    _ => "destination",
                };
                format!(
                    "the {what} is {rank}, but the ranks go from 0 to {}",
                    size.saturating_sub(1)
                )
            }
            Self::Tag(tag, most) => format!("the tag is {tag}, but tags go from 0 to {most}"),
            Self::Unit(unit) => format!("the displacement unit is {unit}, and must be above 0"),
            Self::NullBuffer(what) => format!("the {what} is a null pointer, but holds data"),
            Self::NullPointer(what) => format!("the pointer to the {what} is null"),
            Self::NullRequest => "the request is MPI_REQUEST_NULL".to_owned(),
            Self::InPlace => "MPI_IN_PLACE is not allowed for this buffer on this rank".to_owned(),
            Self::Aliased => "one buffer is both sent and received; use MPI_IN_PLACE".to_owned(),
            Self::Operator if arguments.has(Role::Object) => {
                "an accumulate takes only predefined operators".to_owned()
            }
            Self::Operator => "MPI_REPLACE and MPI_NO_OP are for one-sided calls alone".to_owned(),
        };
        (text, None)
    }
}
